"""`watch`, `unwatch`, `list` and `repo`."""

import secrets
from contextlib import suppress
from dataclasses import replace

from redis.exceptions import ResponseError

from stackwatch.app.access import resolve, resolve_trunk, still_allowed
from stackwatch.app.commands.call import Call
from stackwatch.app.commands.new_watches import admit_watch, post_card
from stackwatch.app.core import Bot
from stackwatch.app.evidence.stacks import MOST_PULLS, Stacks
from stackwatch.app.ports import Task
from stackwatch.app.watching.ending import end_by_hand
from stackwatch.app.watching.outages import forget_outages
from stackwatch.app.watching.outbox_items import OutboxItems
from stackwatch.app.watching.whole_repo import keep_in_step
from stackwatch.github.admission import admit, charge
from stackwatch.model.chat import Channel
from stackwatch.model.commands import (
    AuthorRef,
    EndWatch,
    ListWatches,
    PullRef,
    SetRepo,
    StartWatch,
    Target,
    Topic,
    TrunkRef,
    WholeRepo,
)
from stackwatch.model.errors import BadCall, NotFound, Problem
from stackwatch.model.github import PullState, Repo
from stackwatch.model.message import Message
from stackwatch.model.report import Report
from stackwatch.model.watch import Scope, Watch
from stackwatch.store.watches import Watched
from stackwatch.views import news, replies

MOST_WATCHES_IN_A_CHANNEL = 100
# A first reading runs in the background, so whoever asked is charged this estimate for each PR, or for a trunk.
REQUESTS_TO_BEGIN = 10


async def start_watch(call: Call, command: StartWatch) -> Message:
    bot, request = call.bot, call.request
    channel, target = request.channel, command.target
    await admit()  # Even if nothing is read until the watch is.
    repo, branch = await _repo_and_branch(bot, channel, target)
    topics = tuple(topic for topic in Topic if topic in command.topics)
    watch = Watch(secrets.token_hex(5), channel, repo, Scope.TRUNK, topics, "", bot.clock(), branch=branch)
    if isinstance(target, WholeRepo):
        watch = replace(watch, whole_repo=True, drafts=target.drafts, bots=target.bots)
    if isinstance(target, PullRef):
        watch = replace(watch, scope=Scope.STACK, pulls=await _open_stack(bot, repo, target.number))
    elif isinstance(target, AuthorRef):
        watch = replace(watch, scope=Scope.AUTHOR, author=target.login)
    elif Topic.FAILURES in topics:  # On trunk, its own failures are trunk failures.
        watch = replace(watch, topics=tuple(topic for topic in Topic if topic in (*topics, Topic.TRUNK)))

    async with bot.store.locks.alone(f"watching:{channel.key}"):
        existing = await _asked_for(bot, channel)
        same = next((one.watch for one in existing if _covers(one, watch)), None)
        if same:
            if watch.whole_repo:
                same = replace(same, whole_repo=True, drafts=watch.drafts, bots=watch.bots)
            watch = same if request.clicked else replace(same, topics=watch.topics)
        elif len(existing) >= MOST_WATCHES_IN_A_CHANNEL:
            raise BadCall(
                f"A channel can have {MOST_WATCHES_IN_A_CHANNEL} watches, and this one does. "
                "End one with /ci unwatch, or use another channel."
            )
        else:
            await admit_watch(call, repo)
            charge(REQUESTS_TO_BEGIN * (MOST_PULLS // 3 if watch.author else len(watch.pulls) or 1))
            watch = replace(watch, card=await post_card(call, watch, news.first_card(watch)))
        await bot.store.watches.save(watch)
    await bot.scheduler.wake(Task.REFRESH, watch.id)
    await bot.scheduler.ensure(Task.POLL, str(repo.id))
    if watch.whole_repo:
        await keep_in_step(bot, repo.id)
    return replies.watching(
        watch,
        already=any(
            one.watch.id == watch.id and one.watch.whole_repo == watch.whole_repo for one in existing
        ),
    )


async def _repo_and_branch(bot: Bot, channel: Channel, target: Target) -> tuple[Repo, str | None]:
    if isinstance(target, TrunkRef):
        return await resolve_trunk(bot, channel, target)
    return await resolve(bot, channel, target.repo), None


async def _asked_for(bot: Bot, channel: Channel) -> list[Watched]:
    """A channel's watches, less those that only serve `watch repo`."""
    return [one for one in await bot.store.watches.of_channel(channel.key) if not one.watch.serves_repo]


def _covers(existing: Watched, wanted: Watch) -> bool:
    watch = existing.watch
    if (watch.repo.id, watch.scope, watch.branch) != (wanted.repo.id, wanted.scope, wanted.branch):
        return False
    if watch.scope is Scope.STACK:
        members = [member.number for member in existing.poll_state.members] or watch.pulls
        return not set(members).isdisjoint(wanted.pulls)
    return (watch.author or "").lower() == (wanted.author or "").lower()


async def _open_stack(bot: Bot, repo: Repo, number: int) -> tuple[int, ...]:
    stacks = Stacks(bot.github.reader(urgent=True), repo)
    pull = await stacks.pull(number)
    stack = await stacks.of(pull)
    if still_open := tuple(one.number for one in stack.pulls if one.state is PullState.OPEN):
        return still_open
    ended = "landed" if bot.config.conventions.has_landed(pull) else "been closed"
    raise BadCall(f"#{number} has {ended}, so there is nothing to watch. To follow trunk: /ci watch trunk.")


async def end_watch(call: Call, command: EndWatch) -> Message:
    bot, request = call.bot, call.request
    channel = request.channel
    watches = await _asked_for(bot, channel)
    if command.target:
        watches = await _matching(bot, channel, watches, command.target)
    unreadable = 0 if command.target else await bot.store.watches.remove_unreadable(channel.key)
    if not watches and not unreadable:
        raise NotFound(
            f"This channel {'does not watch that' if command.target else 'watches nothing'}: see /ci list."
        )
    for one in watches:
        card = news.ended(one.watch, "someone here ended it.")
        last_word = OutboxItems(one.watch, bot.clock()).card(card) if one.watch.has_card else None
        await end_by_hand(bot, one.watch, last_word)
    with suppress(ResponseError):  # On a full Redis, the poll and the sweep see to these later.
        for repo_id in {one.watch.repo.id for one in watches if one.watch.whole_repo}:
            await keep_in_step(bot, repo_id)
        await forget_outages(bot, channel)
        await bot.scheduler.wake(Task.DELIVER, channel.key)
    allowed = await still_allowed(bot, channel, (one.watch.repo for one in watches), urgent=True)
    ended = [one.watch if one.watch.repo in allowed else None for one in watches]
    return replies.unwatched([*ended, *[None] * unreadable])


async def _matching(bot: Bot, channel: Channel, watches: list[Watched], target: Target) -> list[Watched]:
    if isinstance(target, TrunkRef) and any(
        one.watch.branch == target.repo for one in watches if target.repo
    ):
        target = TrunkRef(None, str(target.repo))
    try:
        repo_id: int | None = (await resolve(bot, channel, target.repo)).id
    except Problem:  # Ending a watch must work while GitHub does not.
        repo_id = None

    def in_repo(repo: Repo) -> bool:
        named = str(target.repo or "").lower()
        return repo.id == repo_id if repo_id else not named or f"/{repo.name.lower()}".endswith(f"/{named}")

    def fits(one: Watched) -> bool:
        watch = one.watch
        if isinstance(target, PullRef):
            numbers = {*watch.pulls, *(member.number for member in one.poll_state.members)}
            return watch.scope is Scope.STACK and target.number in numbers
        if isinstance(target, AuthorRef):
            return (watch.author or "").lower() == target.login.lower()
        if isinstance(target, WholeRepo):
            return watch.whole_repo
        return watch.scope is Scope.TRUNK and watch.trunk == (target.branch or watch.repo.default_branch)

    fitting = [one for one in watches if fits(one)]
    found = [one for one in fitting if in_repo(one.watch.repo)] or (fitting if target.repo is None else [])
    if len({one.watch.repo.id for one in found}) > 1:
        raise BadCall("That fits watches in several repositories. Which do you mean? Add its OWNER/NAME.")
    return found


async def refresh_cards(bot: Bot, report: Report) -> None:
    """Have a PR's watches read it again, since a card may show a refusal that has just been mended."""
    ids = await bot.store.watches.concerned_with(report.repo.id, [f"#{report.number}"]) if report.repo else ()
    with suppress(ResponseError):  # A full Redis must not cost the answer.
        for watch_id in sorted(ids):
            await bot.scheduler.wake(Task.REFRESH, watch_id)


async def list_watches(call: Call, command: ListWatches) -> Message:
    bot, request = call.bot, call.request
    channel = request.channel
    watches = [one for one in await bot.store.watches.of_channel(channel.key) if one.readable]
    unreadable = await bot.store.watches.count_in_channel(channel.key) - len(watches)
    watches = [one for one in watches if one.watch.channel.user or not one.watch.serves_repo]
    allowed = await still_allowed(bot, channel, (one.watch.repo for one in watches), urgent=True)
    shown = [(one.watch, one.poll_state) for one in watches if one.watch.repo in allowed]
    state = await bot.store.channels.get(channel)
    return replies.listing(state, shown, len(watches) - len(shown), unreadable, bot.clock())


async def set_repo(call: Call, command: SetRepo) -> Message:
    bot, request = call.bot, call.request
    repo = await resolve(bot, request.channel, command.name)
    if command.name:
        await bot.store.channels.update(request.channel, lambda state: replace(state, repo=repo))
    return replies.repo_is(repo, changed=bool(command.name))
