"""Subscriptions as one file, for backups and for moving to another server."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from redis.asyncio import Redis

from stackwatch.model.errors import BadCall, UnreadableRecord
from stackwatch.model.known import KnownFailure
from stackwatch.model.outbox import OutboxItem
from stackwatch.model.watch import ChannelState, Ledger, Person, PollState, Watch
from stackwatch.store.codec import decode, encode
from stackwatch.store.store import Store


@dataclass(frozen=True, slots=True)
class SavedWatch:
    watch: Watch
    pulse: PollState
    ledger: Ledger  # Without it, whatever broke during the move would never be told.


@dataclass(frozen=True, slots=True)
class Backup:
    watches: tuple[SavedWatch, ...]
    channels: tuple[ChannelState, ...]
    people: tuple[Person, ...]
    letters: tuple[OutboxItem, ...] = ()  # The ledgers count these as told.
    known: tuple[KnownFailure, ...] = ()
    since: float | None = None  # See `Losses.data_since`.


async def export(redis: Redis) -> Backup:
    """All that can be read. `inspection.problems` lists what cannot."""
    store = Store(redis)
    watches = []
    for repo_id in await store.watches.repos():
        for one in await store.watches.of_repo(repo_id):
            ledger = await store.watches.ledger_or_empty(one.watch.id)
            watches.append(SavedWatch(one.watch, one.poll_state, ledger))
    outboxes = [await store.outbox.queued(channel) for channel in await store.outbox.busy_channels()]
    items = tuple(item for outbox in outboxes for item in outbox.values())
    return Backup(
        tuple(watches),
        tuple(await store.channels.all()),
        tuple(await store.people.all()),
        items,
        tuple(await store.known.all()),
        await store.losses.data_since(),
    )


async def restore(redis: Redis, backup: Backup) -> Backup:
    """Add what is not there, and return just that. What is there is newer, so it stays."""
    store = Store(redis)
    watches = await _missing(store, backup.watches)
    channels = [state for state in backup.channels if not await store.channels.find(state.channel.key)]
    people = [one for one in backup.people if not await store.people.get(one.platform, one.user)]
    keys = {one.watch.channel.key for one in watches} | {state.channel.key for state in channels}
    new = {channel for channel in keys if not await store.watches.count_in_channel(channel)}
    queues = {key: await store.outbox.queued(key) for key in new}  # An import that broke off has filled them.
    items = [
        one
        for one in backup.letters
        if one.channel.key in new and one not in queues[one.channel.key].values()
    ]
    for state in channels:
        await store.channels.update(state.channel, partial(_restored, state))
    await store.outbox.add(items)
    for one in watches:
        await store.watches.save(one.watch, (one.pulse, one.ledger))
    for person in people:
        await store.people.save(person)
    marked = {(one.repo, one.id) for one in await store.known.all()}
    known = tuple(one for one in backup.known if (one.repo, one.id) not in marked)
    for mark in known:
        await store.known.save(mark)
    if backup.since:
        await store.losses.restore_data_since(backup.since)
    return Backup(tuple(watches), tuple(channels), tuple(people), tuple(items), known, backup.since)


async def _missing(store: Store, saved: Sequence[SavedWatch]) -> list[SavedWatch]:
    """Leave out the watches that are there, and those that a channel has started again under a new id."""
    ids = {one.watch.id for one in saved}
    anew = await store.watches.load(await store.watches.ids() - ids)
    taken = {subject for one in anew for subject in _subjects(one.watch)}
    return [
        one
        for one in saved
        if taken.isdisjoint(_subjects(one.watch)) and not await store.watches.exists(one.watch.id)
    ]


def _subjects(watch: Watch) -> set[object]:
    what = watch.scope, watch.branch, (watch.author or "").lower(), watch.serves_repo
    return {(watch.channel.key, watch.repo.id, what, number) for number in watch.pulls or (None,)}


def _restored(saved: ChannelState, _: ChannelState) -> ChannelState:
    return replace(saved, troubles={})


def to_text(backup: Backup) -> str:
    return encode(Backup, backup).decode()


def from_text(text: str, name: str) -> Backup:
    try:
        return decode(Backup, text, name)
    except UnreadableRecord as problem:
        if problem.__cause__ is None:
            raise BadCall(f"{name} was exported by a newer Stackwatch. Upgrade this one first.") from problem
        raise BadCall(f"{name} is not a whole export. Make one with `stackwatch export > FILE`.") from problem
