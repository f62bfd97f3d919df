"""What every command that starts a watch does first: check that it may, and post its card."""

from datetime import timedelta
from functools import partial

from stackwatch.app.access import is_operators
from stackwatch.app.commands.call import Call
from stackwatch.app.commands.late_posts import shown_late
from stackwatch.app.watching.outbox_items import card_key
from stackwatch.model.errors import BadCall, NotDelivered, Problem
from stackwatch.model.github import Repo
from stackwatch.model.message import Message
from stackwatch.model.watch import Watch
from stackwatch.views import replies

# Each watched repository is polled, and a busy one's lists cost quota every time.
MOST_REPOS_OF_ONE_PERSON = 5
BRINGER_KEPT = timedelta(days=365)


async def admit_watch(call: Call, repo: Repo) -> None:
    """Refuse a watch that Redis could not keep, or that brings in one repository too many."""
    bot, request, store = call.bot, call.request, call.bot.store
    if trouble := await store.health.trouble():
        raise Problem(f"I can't keep a new watch now. Tell the operator this: {trouble}")
    watched = set(await store.watches.repos())
    if repo.id in watched or await is_operators(bot, repo):
        return
    key = f"repos-of:{request.channel.platform}:{request.user}"
    async with store.locks.alone(key):
        earlier = await store.marks.get(tuple[int, ...], key) or ()
        standing = [one for one in earlier if one in watched and await store.watches.of_repo(one)]
        if len(standing) >= MOST_REPOS_OF_ONE_PERSON:
            raise BadCall(
                f"GitHub's quota is shared, so each person may start watches in {MOST_REPOS_OF_ONE_PERSON} "
                "repositories that the operator has not named. End those in one, or ask about STACKWATCH_REPOS."
            )
        await store.marks.put(tuple[int, ...], key, (*standing, repo.id), BRINGER_KEPT)


async def post_card(call: Call, watch: Watch, card: Message) -> str:
    """Post a watch's card before the watch is saved.

    A command also works where the bot may not post, and must promise nothing there.
    """
    chat, channel, key = call.bot.chats[watch.channel.platform], watch.channel.id, card_key(watch)
    call.asker.progress(replies.still_posting)
    try:
        return await chat.post(channel, card, key)
    except NotDelivered as refused:
        # Left alone, a card that comes late would promise a watch that does not exist.
        if found := await shown_late(refused, partial(chat.find, channel, key, watch.created_at)):
            return found
        raise
