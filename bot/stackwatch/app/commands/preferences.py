"""`mute`, `quiet`, `mentions`, and the login that `mine` links."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from redis.exceptions import OutOfMemoryError

from stackwatch.alerts.schedule import held_until
from stackwatch.app.access import still_allows
from stackwatch.app.commands.call import Call
from stackwatch.app.commands.cause_ids import remembered
from stackwatch.app.core import Bot
from stackwatch.app.ports import Task
from stackwatch.model.actions import unmute_button
from stackwatch.model.chat import Channel, Request
from stackwatch.model.commands import Mute, QuietOff, SetMentions, SetQuiet, ShowMine, Unmute
from stackwatch.model.errors import BadCall, NotFound
from stackwatch.model.message import Message
from stackwatch.model.report import Cause
from stackwatch.model.watch import ChannelState, Person, QuietHours
from stackwatch.views import replies
from stackwatch.views.phrases import brief

CHANNEL_MUTE = timedelta(hours=8)
CAUSE_MUTE = timedelta(days=7)
MOST_MUTED_CAUSES = 200


async def mute(call: Call, command: Mute) -> Message:
    bot, request = call.bot, call.request
    now, cause = bot.clock(), command.cause
    until = now + (command.duration or (CAUSE_MUTE if cause else CHANNEL_MUTE))
    if cause is None:
        await bot.store.channels.update(request.channel, lambda state: replace(state, muted_until=until))
        await bot.scheduler.wake(Task.DELIVER, request.channel.key)
        return replies.muted(until)
    known = await _watched_cause(bot, request.channel, cause)
    if known is None:
        raise NotFound(
            f"No watch of this channel has the cause {cause} now, so there is nothing to mute. "
            "A cause's id ends its line in an alert or on a watch's card."
        )

    def add(state: ChannelState) -> ChannelState:
        muted = {one: end for one, end in state.muted_causes.items() if end > now} | {cause: until}
        if len(muted) > MOST_MUTED_CAUSES:
            raise BadCall(
                f"A channel can mute {MOST_MUTED_CAUSES} causes at once. Start afresh with /ci unmute."
            )
        return replace(state, muted_causes=muted)

    await bot.store.channels.update(request.channel, add)
    await _wake_those_with_untold_news(bot, request.channel)  # A mute may have been shortened.
    reply = replies.muted(until, cause, brief(known, 70))
    return replace(reply, buttons=(unmute_button(cause),)) if request.channel.user else reply


async def unmute(call: Call, command: Unmute) -> Message:
    bot, request = call.bot, call.request
    entries = (entry for _, entry in await remembered(bot, request.channel) if command.cause in entry.ids)
    ids = {command.cause, *(one for entry in entries for one in entry.ids)}

    def lift(state: ChannelState) -> ChannelState:
        if command.cause is None:
            return replace(state, muted_until=None, muted_causes={})
        if ids.isdisjoint(state.muted_causes):
            raise NotFound(f"The cause {command.cause} is not muted here: see /ci list.")
        return replace(
            state, muted_causes={one: end for one, end in state.muted_causes.items() if one not in ids}
        )

    state = await bot.store.channels.update(request.channel, lift)
    await bot.scheduler.wake(Task.DELIVER, request.channel.key)
    await _wake_those_with_untold_news(bot, request.channel)
    return replies.unmuted(command.cause, held_until(state, bot.clock()))


async def _wake_those_with_untold_news(bot: Bot, channel: Channel) -> None:
    for one in await bot.store.watches.of_channel(channel.key):
        entries = (await bot.store.watches.ledger_or_empty(one.watch.id)).entries
        if any(entry.due_since or (entry.landed_with and not entry.reached_trunk) for entry in entries):
            await bot.scheduler.wake(Task.REFRESH, one.watch.id)


async def set_quiet(call: Call, command: SetQuiet | QuietOff) -> Message:
    bot, request = call.bot, call.request
    quiet = None
    if isinstance(command, SetQuiet):
        example = f"quiet {command.start:%H:%M}-{command.end:%H:%M}"
        quiet = QuietHours(
            command.start, command.end, command.zone or await usual_zone(bot, request, example)
        )
    await bot.store.channels.update(request.channel, lambda state: replace(state, quiet=quiet))
    await bot.scheduler.wake(Task.DELIVER, request.channel.key)
    return replies.quiet_set(quiet)


async def usual_zone(bot: Bot, request: Request, example: str) -> str:
    state = await bot.store.channels.get(request.channel)
    plan = state.digest or state.quiet
    zone = plan.zone if plan else await bot.chats[request.channel.platform].time_zone(request.user)
    try:
        return ZoneInfo(zone or "").key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadCall(f"In which time zone? Add its name, as in /ci {example} Europe/Paris.") from None


async def with_login(bot: Bot, request: Request, query: ShowMine) -> ShowMine:
    person = await bot.store.people.get(request.channel.platform, request.user)
    if query.login is None:
        return ShowMine(person.login if person else None)
    if person is None:  # Looking at a colleague's PRs must not move somebody's link.
        with suppress(OutOfMemoryError):  # A full Redis must not cost the answer.
            await bot.store.people.save(Person(request.channel.platform, request.user, query.login))
    return query


async def set_mentions(call: Call, command: SetMentions) -> Message:
    bot, request = call.bot, call.request
    person = await bot.store.people.get(request.channel.platform, request.user)
    if person is None:
        raise BadCall("I don't know your GitHub login. Link it first: /ci me LOGIN.")
    person = replace(person, mentions=command.on)
    await bot.store.people.save(person)
    return replies.mentions_set(person)


async def _watched_cause(bot: Bot, channel: Channel, cause_id: str) -> Cause | None:
    for watch, entry in await remembered(bot, channel):
        if cause_id in entry.ids and await still_allows(bot, channel, watch.repo, urgent=True):
            return entry.cause
    return None
