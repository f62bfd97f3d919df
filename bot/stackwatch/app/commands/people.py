"""`me`, `notify` and `take`: what one person asks for themselves."""

import secrets
from dataclasses import replace
from datetime import timedelta

from stackwatch.app.access import may_see_private, still_allows
from stackwatch.app.commands.call import Call
from stackwatch.app.commands.cause_ids import remembered
from stackwatch.app.commands.new_watches import admit_watch
from stackwatch.app.core import Bot
from stackwatch.app.ports import Task
from stackwatch.app.watching.deliver import resume
from stackwatch.app.watching.ending import end_by_hand
from stackwatch.app.watching.whole_repo import keep_in_step
from stackwatch.github.admission import admit, charge
from stackwatch.model.chat import Channel, Request
from stackwatch.model.commands import LinkMe, Notify, NotifyOff, Take, UnlinkMe
from stackwatch.model.errors import BadCall, NotDelivered, NotFound, Refusal
from stackwatch.model.github import PullState, Repo
from stackwatch.model.message import Message
from stackwatch.model.watch import TRUNK, ChannelState, Person, Scope, Taken, Watch
from stackwatch.triage.landing import is_unfinished
from stackwatch.views import answer, personal

MOST_AWAITED = 25
REQUESTS_TO_BEGIN = 100  # An estimate of reading one author's PRs, which happens in the background.
TAKEN_KEPT = timedelta(days=30)


async def link(call: Call, command: LinkMe) -> Message:
    bot, request = call.bot, call.request
    person = await bot.store.people.get(request.channel.platform, request.user)
    login = command.login or (person and person.login)
    if not login:
        raise BadCall("Which GitHub login is yours? Type /ci me LOGIN.")
    is_new = not (person and person.direct and person.login.lower() == login.lower())
    person = replace(person, login=login) if person else Person(request.channel.platform, request.user, login)
    if is_new:
        await admit()
        person = replace(person, direct=None)  # What they may see was granted for another login.
    try:
        direct = await _open_direct(bot, request)
    except NotDelivered as refused:
        await bot.store.people.save(person)
        await _update_watches(bot, person)
        return personal.linked_without_messages(login, str(refused))
    if person.direct and may_see_private(bot, person.direct) and not may_see_private(bot, direct):
        direct = person.direct  # Trying them again from another channel takes nothing away.
    person = replace(person, direct=direct)
    await bot.store.people.save(person)
    repos = await _update_watches(bot, person)
    charge(REQUESTS_TO_BEGIN * len(repos) * is_new)
    shown = [repo for repo in repos if await still_allows(bot, request.channel, repo, urgent=True)]
    return personal.linked(login, shown, await _greet(bot, direct, login))


async def unlink(call: Call, command: UnlinkMe) -> Message:
    bot, request = call.bot, call.request
    person = await bot.store.people.get(request.channel.platform, request.user)
    if person is None:
        raise NotFound("No GitHub login is linked to you, so there is nothing to end.")
    await bot.store.people.remove(person)
    await _update_watches(bot, person)
    return personal.unlinked(person.login)


async def notify(call: Call, command: Notify) -> Message:
    bot, request = call.bot, call.request
    reports, number = await call.asker.reports(command.pull.repo), command.pull.number
    report = await reports.pull(number, anew=True)
    if report.pull_state is not PullState.OPEN or not is_unfinished(report):
        return personal.already_known(answer.answer(report, bot.clock()))
    direct = await _open_direct(bot, request)
    watch = Watch(secrets.token_hex(5), direct, reports.repo, Scope.VERDICT, (), "", bot.clock(), (number,))
    async with bot.store.locks.alone(f"watching:{direct.key}"):
        awaited = await _awaited(bot, direct)
        if not any((one.repo.id, one.pulls) == (watch.repo.id, watch.pulls) for one in awaited):
            if len(awaited) >= MOST_AWAITED:
                raise BadCall(
                    f"You can wait for {MOST_AWAITED} PRs at once. Start afresh with /ci notify off."
                )
            await admit_watch(call, watch.repo)
            await bot.store.watches.save(watch)
            await bot.scheduler.wake(Task.REFRESH, watch.id)
    await bot.scheduler.ensure(Task.POLL, str(watch.repo.id))
    return personal.will_notify(watch, (await bot.store.channels.get_or_default(direct)).paused)


async def notify_off(call: Call, command: NotifyOff) -> Message:
    awaited = await _awaited(call.bot, await _open_direct(call.bot, call.request))
    for watch in awaited:
        await end_by_hand(call.bot, watch, None)
    return personal.will_not_notify(len(awaited))


async def take(call: Call, command: Take) -> Message:
    """Say who is on one of trunk's causes. The same person's second time gives it back."""
    bot, request, now = call.bot, call.request, call.bot.clock()
    found = [
        (watch, entry)
        for watch, entry in await remembered(bot, request.channel)
        if entry.pull == TRUNK and command.cause in entry.ids and entry.open and not entry.fixed_at
        if command.repo in (None, watch.repo.id)
        and await still_allows(bot, request.channel, watch.repo, urgent=True)
    ]
    if not found:
        raise NotFound(
            f"No trunk that this channel watches has the cause {command.cause} now: see /ci trunk."
        )
    cause, since = found[0][1].cause, min(entry.first_seen for _, entry in found)

    def toggle(state: ChannelState) -> ChannelState:
        taken = {one: who for one, who in state.taken.items() if now - who.at < TAKEN_KEPT}
        before = taken.pop(cause.id, None)
        gives_back = before is not None and before.user == request.user and before.at >= since
        return replace(state, taken=taken if gives_back else taken | {cause.id: Taken(request.user, now)})

    state = await bot.store.channels.update(request.channel, toggle)
    for watch, _ in found:
        await bot.scheduler.wake(Task.REFRESH, watch.id)
    return personal.taken(cause, is_taken=cause.id in state.taken)


async def _open_direct(bot: Bot, request: Request) -> Channel:
    """Open the asker's direct messages, which may see what the channel that they asked in may."""
    here = request.channel
    opened = await bot.chats[here.platform].open_direct(request.user)
    direct = Channel(here.platform, opened, here.server, request.user, here.asked_in or here.id)

    # A click there is judged by this, so asking in a public channel must not break earlier buttons.
    def note(state: ChannelState) -> ChannelState:
        narrows = may_see_private(bot, state.channel) and not may_see_private(bot, direct)
        return state if narrows else replace(state, channel=direct)

    await bot.store.channels.update(Channel(here.platform, opened), note)
    return direct


async def _greet(bot: Bot, direct: Channel, login: str) -> str | None:
    """Try a person's direct messages, and return why they are closed, if they are."""
    closed = None
    try:
        await bot.chats[direct.platform].post(direct.id, personal.greeting(login), secrets.token_hex(8))
    except NotDelivered as refused:
        if refused.refusal not in (Refusal.CHANNEL_CLOSED, Refusal.BAD_TOKEN):
            return None
        closed = str(refused)
    await bot.store.channels.update(direct, lambda state: replace(state, paused=closed))
    await resume(bot, direct)
    await bot.scheduler.wake(Task.DELIVER, direct.key)
    return closed


async def _update_watches(bot: Bot, person: Person) -> list[Repo]:
    """Bring every repository's watches in step with the links, and list those where this person is told."""
    watches = bot.store.watches
    serving = [
        watch
        for repo_id in await watches.repos()
        for watch in await keep_in_step(bot, repo_id, await watches.of_repo(repo_id))
    ]
    return [watch.repo for watch in serving if watch.channel == person.direct]


async def _awaited(bot: Bot, direct: Channel) -> list[Watch]:
    watches = await bot.store.watches.of_channel(direct.key)
    return [one.watch for one in watches if one.watch.scope is Scope.VERDICT]
