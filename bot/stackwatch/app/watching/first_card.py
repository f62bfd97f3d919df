"""Posting a watch's card, which comes before the watch is saved."""

from dataclasses import replace

from stackwatch.app.core import Bot
from stackwatch.app.ports import Task
from stackwatch.app.watching.deliver import SHOWS_IF_UNANSWERED
from stackwatch.app.watching.outbox_items import OutboxItems, card_key
from stackwatch.model.errors import NotDelivered, Refusal
from stackwatch.model.message import Message
from stackwatch.model.watch import Watch
from stackwatch.views import news


async def post_card(bot: Bot, watch: Watch, card: Message) -> str:
    """Return the card's id. A command also works where the bot may not post, and must promise nothing there."""
    chat, channel, key = bot.chats[watch.channel.platform], watch.channel.id, card_key(watch)
    try:
        return await chat.post(channel, card, key)
    except NotDelivered as refused:
        if refused.refusal is not Refusal.UNKNOWN:
            raise
        found = None
        try:
            found = await chat.find(channel, key, watch.created_at)
        finally:
            if not found:
                await _take_back(bot, watch)
        if found:
            return found
        raise


async def _take_back(bot: Bot, watch: Watch) -> None:
    """Correct the card if it shows late, when it would promise a watch that does not exist."""
    now = bot.clock()
    edit = OutboxItems(watch, now).card(
        news.ended(watch, "this message was not confirmed in time. Ask again.")
    )
    await bot.store.outbox.add(
        [replace(edit, maybe_sent_at=watch.created_at, may_show_until=now + SHOWS_IF_UNANSWERED)]
    )
    await bot.scheduler.wake(Task.DELIVER, watch.channel.key)
