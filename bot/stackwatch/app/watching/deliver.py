"""Emptying one channel's outbox. At least once; and a send whose outcome is unknown is looked for first."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import structlog
from redis.exceptions import RedisError

from stackwatch.alerts.outbox import backed_off, next_to_send, tidy, to_merge
from stackwatch.alerts.schedule import held_until
from stackwatch.app.access import still_allows
from stackwatch.app.core import Bot
from stackwatch.app.metrics import DELIVERIES
from stackwatch.app.ports import Chat
from stackwatch.app.watching.outages import forget_outages
from stackwatch.model.chat import Channel
from stackwatch.model.errors import NotDelivered, Refusal, UnreadableRecord
from stackwatch.model.outbox import DeadLetter, Delivery, OutboxItem, Sent
from stackwatch.model.watch import ChannelState
from stackwatch.views import news, personal

GIVE_UP_AFTER = timedelta(days=7)
DIRECT_GIVEN_UP_AFTER = timedelta(days=60)  # Only their owner can open them, and may be away.
MOST_CRASHES = 3
# How late a post may yet appear. For so long it is looked for, and not sent again.
SHOWS_IF_UNANSWERED = timedelta(seconds=60)  # From when it was sent. This covers a sender that died, too.
SHOWS_AFTER_AN_ERROR = timedelta(seconds=10)
LOOK_EVERY = timedelta(seconds=10)
PAUSES = (Refusal.CHANNEL_CLOSED, Refusal.BAD_TOKEN)

log = structlog.get_logger()


async def deliver(bot: Bot, channel: str) -> datetime | None:
    """Send a channel's waiting items in order, and return when to try again, if any are left."""
    outbox = bot.store.outbox
    while queue := await outbox.queued(channel):
        state = await bot.store.channels.get_or_default(next(iter(queue.values())).channel)
        now = bot.clock()
        release = held_until(state, now)
        if revision := tidy(queue, holding=bool(release or state.paused)):
            await outbox.revise(channel, revision.expected, revision.revised)
            continue
        if not release and (held := to_merge(queue)):
            await _merge(bot, state, held)
            continue
        number = next_to_send(queue, holding=bool(release))
        if number is None:
            return release
        not_before = queue[number].not_before
        if not_before and not_before > now:
            return min(not_before, release or not_before)
        await _Attempt(bot, state, number, queue[number]).make()
    await outbox.close_if_empty(channel)
    return None


async def resume(bot: Bot, channel: Channel) -> None:
    """Try a paused channel's news again without waiting out the back-off."""
    queue = await bot.store.outbox.queued(channel.key)
    if waiting := {number: item for number, item in queue.items() if item.not_before}:
        revised = {number: replace(item, not_before=None) for number, item in waiting.items()}
        await bot.store.outbox.revise(channel.key, waiting, revised)


async def _merge(bot: Bot, state: ChannelState, held: Mapping[int, OutboxItem]) -> None:
    channel = state.channel
    for number, item in held.items():
        if not await _is_allowed(bot, item):  # It is given up, and the rest come round again.
            await _Attempt(bot, state, number, item).make()
            return
    wanted, place, merged = list(held.values()), min(held), {}
    keys = {item.key for item in wanted}
    # A fix is left out beside its alert, which has been edited to show it.
    wanted = [item for item in wanted if item.parent not in keys]
    if len(wanted) == 1:
        merged[place] = wanted[0]
    elif wanted:
        parts = tuple(part for item in wanted for part in item.parts or (item.message,))
        first = wanted[0]
        repos = tuple(dict.fromkeys(repo for item in wanted for repo in item.repos))
        item = OutboxItem(
            channel, Delivery.POST, f"catch-up-{place}", news.catch_up(parts), first.written_at, repos
        )
        merged[place] = replace(
            item, parts=parts, held=True, attempts=first.attempts, not_before=first.not_before
        )
    await bot.store.outbox.revise(channel.key, held, merged)


async def _is_allowed(bot: Bot, item: OutboxItem) -> bool:
    return all([await still_allows(bot, item.channel, repo) for repo in item.repos])


class _Attempt:
    def __init__(self, bot: Bot, state: ChannelState, number: int, item: OutboxItem) -> None:
        self._bot = bot
        self._state = state
        self._number = number
        self._item = item
        self._channel = item.channel

    async def make(self) -> None:
        before = self._item
        if not await _is_allowed(self._bot, before):
            await self._give_up(
                "The channel may no longer see its repository: see STACKWATCH_PRIVATE_CHANNELS."
            )
            return
        try:
            await self._send()
        except NotDelivered as refused:
            await self._take_refusal(refused, before.maybe_sent_at)
        except RedisError:
            raise
        except Exception:  # One item that cannot be sent must not stop all those behind it.
            log.exception("a send crashed", channel=self._channel.key)
            refusal = Refusal.UNKNOWN if before.attempts + 1 < MOST_CRASHES else Refusal.BAD_MESSAGE
            crashed = NotDelivered("Sending it crashed: the log has the details.", refusal)
            await self._take_refusal(crashed, before.maybe_sent_at)

    async def _send(self) -> None:
        item, channel = self._item, self._channel
        chat = self._bot.chats.get(channel.platform)
        if chat is None:
            raise NotDelivered(f"There is no token for {channel.platform}: set it again.", Refusal.BAD_TOKEN)
        if item.delivery is Delivery.EDIT:
            await self._edit(chat)
            return
        thread, now = await self._thread(), self._bot.clock()
        if item.maybe_sent_at and (
            found := await chat.find(channel.id, item.key, item.maybe_sent_at, thread)
        ):
            await self._settle("reconciled", sent=Sent(found, thread))
        elif item.may_show_until and now < item.may_show_until:
            await self._revise(replace(item, not_before=min(now + LOOK_EVERY, item.may_show_until)))
            return
        elif posted := await self._post(chat, thread):
            await self._settle("sent", sent=Sent(posted, thread))
        else:
            return
        await self._set_pause(None)

    async def _post(self, chat: Chat, thread: str | None) -> str | None:
        """Post the item, and return the message's id. None if another sender has taken it over."""
        item, now = self._item, self._bot.clock()
        marked = replace(
            item, maybe_sent_at=item.maybe_sent_at or now, may_show_until=now + SHOWS_IF_UNANSWERED
        )
        if not await self._revise(marked):
            return None
        try:
            return await chat.post(self._channel.id, item.message, item.key, thread)
        except Exception as error:
            if not (isinstance(error, NotDelivered) and error.unanswered):
                is_sure = isinstance(error, NotDelivered) and error.refusal is not Refusal.UNKNOWN
                until = None if is_sure else self._bot.clock() + SHOWS_AFTER_AN_ERROR
                await self._revise(replace(marked, may_show_until=until))
            raise

    async def _edit(self, chat: Chat) -> None:
        item = self._item
        sent = (
            Sent(item.card) if item.card else await self._bot.store.outbox.sent(self._channel.key, item.key)
        )
        if sent:
            await chat.edit(self._channel.id, sent.id, item.message, item.key)
            await self._set_pause(None)
        await self._settle("edited" if sent else "dropped")

    async def _thread(self) -> str | None:
        item = self._item
        if item.delivery is not Delivery.REPLY:
            return None
        parent = await self._bot.store.outbox.sent(self._channel.key, item.parent) if item.parent else None
        return (parent.thread or parent.id) if parent else item.card

    async def _take_refusal(self, refused: NotDelivered, unsure_since: datetime | None) -> None:
        refusal, item, now = refused.refusal, self._item, self._bot.clock()
        if refusal is not Refusal.UNKNOWN:  # This send surely failed, though an earlier one may not have.
            item = replace(item, maybe_sent_at=unsure_since)
        patience = DIRECT_GIVEN_UP_AFTER if self._channel.user else GIVE_UP_AFTER
        if refusal is Refusal.TARGET_GONE and item.delivery is Delivery.EDIT:
            await self._settle("dropped")
        elif refusal is Refusal.TARGET_GONE and item.delivery is Delivery.REPLY:
            await self._revise(replace(item, delivery=Delivery.POST, maybe_sent_at=None))
        elif refusal is Refusal.CHANNEL_GONE:
            await self._give_up(str(refused))
            await self._end_subscriptions()
        elif refusal is Refusal.BAD_MESSAGE or (item.attempts > 10 and now - item.written_at > patience):
            await self._give_up(str(refused))
        else:
            DELIVERIES.labels(self._channel.platform, refusal).inc()
            log.warning("not delivered yet", channel=self._channel.key, why=str(refused))
            await self._revise(backed_off(item, now, refused.retry_after))
            if refusal in PAUSES:
                await self._set_pause(str(refused), tell_owner=refusal is Refusal.CHANNEL_CLOSED)

    async def _revise(self, item: OutboxItem) -> bool:
        outbox = self._bot.store.outbox
        done = await outbox.revise(self._channel.key, {self._number: self._item}, {self._number: item})
        self._item = item
        return done

    async def _settle(
        self, outcome: str, *, sent: Sent | None = None, dead: DeadLetter | None = None
    ) -> None:
        record = (self._item.key, sent) if sent else None
        await self._bot.store.outbox.revise(
            self._channel.key, {self._number: self._item}, {}, sent=record, dead=dead
        )
        DELIVERIES.labels(self._channel.platform, outcome).inc()

    async def _give_up(self, why: str) -> None:
        if self._item.delivery is Delivery.EDIT:
            await self._settle("dropped")
            return
        log.error("never delivered", channel=self._channel.key, why=why)
        await self._settle("dead", dead=DeadLetter(self._item, why, self._bot.clock()))

    async def _set_pause(self, why: str | None, *, tell_owner: bool = False) -> None:
        """The owner of closed direct messages is told once, in the channel where they asked for them."""
        channel, now = self._channel, self._bot.clock()

        def pause(state: ChannelState) -> tuple[ChannelState, list[OutboxItem]]:
            notices = []
            if why and tell_owner and not state.paused and channel.user and channel.asked_in != channel.id:
                asked_in = Channel(channel.platform, channel.asked_in or "", channel.server)
                key, message = (
                    f"closed-{channel.id}-{now.timestamp():.0f}",
                    personal.cannot_reach(channel.user, why),
                )
                notices.append(OutboxItem(asked_in, Delivery.POST, key, message, now))
            return replace(state, paused=why), notices

        if self._state.paused != why:
            with suppress(UnreadableRecord):
                await self._bot.store.channels.update_and_send(channel, pause)

    async def _end_subscriptions(self) -> None:
        for one in await self._bot.store.watches.of_channel(self._channel.key):
            await self._bot.store.watches.remove(one.watch)
        await forget_outages(self._bot, self._channel)
        with suppress(UnreadableRecord):
            await self._bot.store.channels.update(
                self._channel, lambda state: replace(state, digest=None, paused=None)
            )
