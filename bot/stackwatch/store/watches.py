"""Subscriptions, each with its poll state and its ledger. None of it expires."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from stackwatch.model.errors import UnreadableRecord
from stackwatch.model.outbox import OutboxItem
from stackwatch.model.watch import TRUNK, Heard, Ledger, PollState, Watch
from stackwatch.store.codec import PREFIX, decode, decode_if_readable, encode, report_unreadable, text
from stackwatch.store.heard import HeardCauses, heard_key, write_heard
from stackwatch.store.outbox import BUSY, SEQUENCE, Outbox, outbox_key

REPOS = f"{PREFIX}watched-repos"
# A full Redis refuses any transaction, but lets a script write once it has deleted something.
REMOVE = """
local watch, of_repo, of_channel, index, outbox, sequence, busy = unpack(KEYS)
local fence, id, rows, dropped, last_word, channel = unpack(ARGV)
if (redis.call('HGET', watch, 'fence') or '') ~= fence then return 0 end
redis.call('DEL', watch)
redis.call('SREM', of_repo, id)
redis.call('SREM', of_channel, id)
for _, row in ipairs(cjson.decode(rows)) do redis.call('ZREM', index, row) end
for _, number in ipairs(cjson.decode(dropped)) do redis.call('HDEL', outbox, number) end
if last_word ~= '' then
  redis.call('HSET', outbox, redis.call('INCR', sequence), last_word)
  redis.call('SADD', busy, channel)
end
return 1
"""
DIGESTS = """
local digests = {}
for place, key in ipairs(KEYS) do
  local stored = redis.call('HMGET', key, 'fence', 'watch', 'pulse')
  digests[place] = redis.sha1hex((stored[1] or '') .. (stored[2] or '') .. (stored[3] or ''))
end
return table.concat(digests, ' ')
"""
LOADED_AT_ONCE = 200  # So neither Redis nor the event loop is held for long.


def watch_key(watch_id: str) -> str:
    return f"{PREFIX}watch:{watch_id}"


def _of_repo(repo_id: int) -> str:
    return f"{PREFIX}repo:{repo_id}:watches"


def _of_channel(channel: str) -> str:
    return f"{PREFIX}channel-watches:{channel}"


def _index(repo_id: int) -> str:
    """What a webhook may name, joined to the id of each watch that cares."""
    return f"{PREFIX}repo:{repo_id}:index"


def _index_rows(watch: Watch, poll_state: PollState) -> set[str]:
    names = (
        name
        for member in poll_state.members
        for name in ((f"@{member.branch}",) if member.number == TRUNK else (member.head, f"#{member.number}"))
    )
    return {f"{name} {watch.id}" for name in names}


@dataclass(frozen=True, slots=True)
class Watched:
    watch: Watch
    poll_state: PollState
    readable: bool = True  # False if `poll_state` only stands in for one that cannot be read.


@dataclass(frozen=True, slots=True)
class Claim:
    """The right to commit one refresh. A later claim voids it, so a stalled worker cannot commit."""

    watch: Watch
    poll_state: PollState
    ledger: Ledger
    fence: int


class Watches:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        # By repository, and by the digest of what is stored.
        self._loaded: dict[int, dict[str, Watched]] = {}

    async def save(self, watch: Watch, restored: tuple[PollState, Ledger] | None = None) -> None:
        stored = await self._redis.hget(watch_key(watch.id), "watch")
        async with self._redis.pipeline() as pipe:
            if restored:
                _write(pipe, watch, PollState(), *restored)
            pipe.hset(watch_key(watch.id), "watch", encode(Watch, watch, over=stored))
            pipe.hincrby(watch_key(watch.id), "fence")
            pipe.sadd(_of_repo(watch.repo.id), watch.id)
            pipe.sadd(_of_channel(watch.channel.key), watch.id)
            pipe.sadd(REPOS, watch.repo.id)
            await pipe.execute()

    async def remove(
        self,
        watch: Watch,
        last_word: OutboxItem | None = None,
        *,
        drops: Callable[[OutboxItem], bool] = lambda item: False,
    ) -> None:
        """End a watch, drop the waiting items that `drops` picks, and send its `last_word`. A full Redis allows it."""
        channel, repo_id, key = watch.channel.key, watch.repo.id, watch_key(watch.id)
        keys = [
            key,
            _of_repo(repo_id),
            _of_channel(channel),
            _index(repo_id),
            outbox_key(channel),
            SEQUENCE,
            BUSY,
        ]
        word = encode(OutboxItem, last_word) if last_word else ""
        while True:
            fence = await self._redis.hget(key, "fence") or ""
            rows = json.dumps(list(map(text, await self._rows_of(repo_id, watch.id))))
            waiting = await Outbox(self._redis).queued(channel)
            dropped = json.dumps([str(number) for number, item in waiting.items() if drops(item)])
            if await self._redis.eval(
                REMOVE, len(keys), *keys, fence, watch.id, rows, dropped, word, channel
            ):
                return

    async def remove_unreadable(self, channel: str) -> int:
        """End the channel's watches whose own record cannot be read, and count them."""
        ids = set(map(text, await self._redis.smembers(_of_channel(channel))))
        ids -= {one.watch.id for one in await self.load(ids)}
        for watch_id in ids:
            async with self._redis.pipeline(transaction=False) as pipe:  # A full Redis refuses a transaction.
                pipe.delete(watch_key(watch_id))
                for repo_id in await self.repos():
                    pipe.srem(_of_repo(repo_id), watch_id)
                    for row in await self._rows_of(repo_id, watch_id):
                        pipe.zrem(_index(repo_id), row)
                pipe.srem(_of_channel(channel), watch_id)
                await pipe.execute()
        return len(ids)

    async def _rows_of(self, repo_id: int, watch_id: str) -> list[bytes]:
        """Search the index for a watch's rows, since its poll state may be unreadable."""
        return [row async for row, _ in self._redis.zscan_iter(_index(repo_id), f"* {watch_id}", count=5000)]

    async def get(self, watch_id: str) -> Watched | None:
        return next(iter(await self.load([watch_id])), None)

    async def exists(self, watch_id: str) -> bool:
        return bool(await self._redis.exists(watch_key(watch_id)))

    async def of_repo(self, repo_id: int) -> list[Watched]:
        """Each poll and probe needs them all, so only those that have changed since the last call are loaded."""
        before, found = self._loaded.get(repo_id, {}), dict[str, Watched]()
        for ids in _batches(map(text, await self._redis.smembers(_of_repo(repo_id)))):
            digests = text(await self._redis.eval(DIGESTS, len(ids), *map(watch_key, ids))).split()
            by_id = dict(zip(ids, digests, strict=True))
            changed = await self.load(one for one in ids if by_id[one] not in before)
            found |= {digest: before[digest] for digest in digests if digest in before}
            found |= {by_id[one.watch.id]: one for one in changed}
        self._loaded[repo_id] = found
        return sorted(found.values(), key=lambda one: one.watch.id)

    async def of_channel(self, channel: str) -> list[Watched]:
        """Oldest first."""
        found = await self.load(map(text, await self._redis.smembers(_of_channel(channel))))
        return sorted(found, key=lambda one: (one.watch.created_at, one.watch.id))

    async def count_in_channel(self, channel: str) -> int:
        return await self._redis.scard(_of_channel(channel))

    async def count(self) -> int:
        return sum([await self._redis.scard(_of_repo(repo_id)) for repo_id in await self.repos()])

    async def ids(self) -> set[str]:
        sets = list(map(_of_repo, await self.repos()))
        return set(map(text, await self._redis.sunion(sets))) if sets else set()

    async def repos(self) -> list[int]:
        repos = set(map(int, await self._redis.smembers(REPOS)))
        self._loaded = {repo_id: watches for repo_id, watches in self._loaded.items() if repo_id in repos}
        return sorted(repos)

    async def count_members(self) -> dict[int, int]:
        """Count the PRs that each repository's watches follow. Each has two rows in the index."""
        repos = await self.repos()
        async with self._redis.pipeline(transaction=False) as pipe:
            for repo_id in repos:
                pipe.zcard(_index(repo_id))
            return {repo_id: rows // 2 for repo_id, rows in zip(repos, await pipe.execute(), strict=True)}

    async def forget_repo_if_unwatched(self, repo_id: int) -> bool:
        async def forget(pipe: Pipeline) -> None:
            if not await pipe.exists(_of_repo(repo_id)):
                await Outbox.begin(pipe, ())
                pipe.srem(REPOS, repo_id)

        return bool(await self._redis.transaction(forget, _of_repo(repo_id)))

    async def concerned_with(self, repo_id: int, names: Iterable[str]) -> set[str]:
        """Find the watches that follow any of these `names`: commits, "#number" and "@branch"."""
        async with self._redis.pipeline(transaction=False) as pipe:
            for name in names:
                pipe.zrangebylex(_index(repo_id), f"[{name} ", f"({name}!")
            return {text(row).rpartition(" ")[2] for rows in await pipe.execute() for row in rows}

    async def ledger_or_empty(self, watch_id: str) -> Ledger:
        """Read a ledger for showing. An unreadable one is empty, like that of a watch that has not been read."""
        stored = await self._redis.hget(watch_key(watch_id), "ledger")
        return decode_if_readable(Ledger, stored, watch_key(watch_id)) or Ledger()

    async def claim(self, watch_id: str) -> Claim | None:
        key = watch_key(watch_id)

        async def claim(pipe: Pipeline) -> Claim | None:
            watch, poll_state, ledger, fence = await pipe.hmget(key, ["watch", "pulse", "ledger", "fence"])
            if watch is None:
                return None
            claimed = Claim(
                decode(Watch, watch, key),
                decode(PollState, poll_state, key) if poll_state else PollState(),
                decode(Ledger, ledger, key) if ledger else Ledger(),
                int(fence or 0) + 1,
            )
            await Outbox.begin(pipe, ())
            pipe.hset(key, "fence", claimed.fence)
            return claimed

        claimed: Claim | None = await self._redis.transaction(claim, key, value_from_callable=True)
        return claimed

    async def commit(
        self,
        claim: Claim,
        poll_state: PollState,
        ledger: Ledger,
        items: Sequence[OutboxItem],
        *,
        end: bool = False,
        absorbed: Sequence[Claim] = (),
        heard: tuple[tuple[Heard, ...], tuple[Heard, ...]] | None = None,
    ) -> bool:
        """Change the ledger, the outbox and what the channel has heard, and end the `absorbed`, in one step.

        `heard` is as it was read, and as it is to be. False when a claim is void, or that has changed since.
        """
        watch, key = claim.watch, watch_key(claim.watch.id)
        fences = {watch_key(one.watch.id): one.fence for one in (claim, *absorbed)}

        async def commit(pipe: Pipeline) -> None:
            if [int(await pipe.hget(one, "fence") or 0) for one in fences] != list(fences.values()):
                return
            if heard and await HeardCauses(pipe).get(watch) != heard[0]:
                return
            stored = await pipe.hmget(key, ["watch", "pulse", "ledger"])
            await Outbox.begin(pipe, items)
            if heard:
                write_heard(pipe, watch, heard[1])
            for other in absorbed:
                _erase(pipe, other.watch, other.poll_state)
            if end:
                _erase(pipe, watch, claim.poll_state)
                return
            _write(pipe, watch, claim.poll_state, poll_state, ledger, stored[1:])
            pipe.hset(key, "watch", encode(Watch, watch, over=stored[0]))
            # If the answer to this commit is lost, a second try finds the claim spent and writes nothing twice.
            pipe.hincrby(key, "fence")

        return bool(await self._redis.transaction(commit, *fences, *[heard_key(watch)] * bool(heard)))

    async def load(self, watch_ids: Iterable[str]) -> list[Watched]:
        return [one for ids in _batches(watch_ids) for one in await self._load(ids)]

    async def _load(self, watch_ids: Sequence[str]) -> list[Watched]:
        keys = list(map(watch_key, watch_ids))
        async with self._redis.pipeline(transaction=False) as pipe:
            for key in keys:
                pipe.hmget(key, ["watch", "pulse"])
            rows = await pipe.execute()
        found = []
        for key, (watch, poll_state) in zip(keys, rows, strict=True):
            try:
                if watch:
                    found.append(Watched(decode(Watch, watch, key), PollState(), readable=not poll_state))
                if watch and poll_state:
                    found[-1] = Watched(found[-1].watch, decode(PollState, poll_state, key))
            except UnreadableRecord as problem:
                report_unreadable(problem)
        return found


def _batches(watch_ids: Iterable[str]) -> list[list[str]]:
    ids = sorted(watch_ids)
    return [ids[start : start + LOADED_AT_ONCE] for start in range(0, len(ids), LOADED_AT_ONCE)]


def _write(
    pipe: Pipeline,
    watch: Watch,
    old: PollState,
    poll_state: PollState,
    ledger: Ledger,
    over: Sequence[bytes | str | None] = (None, None),
) -> None:
    pipe.hset(
        watch_key(watch.id),
        mapping={"pulse": encode(PollState, poll_state, over[0]), "ledger": encode(Ledger, ledger, over[1])},
    )
    before, after = _index_rows(watch, old), _index_rows(watch, poll_state)
    if before - after:
        pipe.zrem(_index(watch.repo.id), *before - after)
    if after - before:
        pipe.zadd(_index(watch.repo.id), dict.fromkeys(after - before, 0))


def _erase(pipe: Pipeline, watch: Watch, poll_state: PollState) -> None:
    pipe.delete(watch_key(watch.id))
    pipe.srem(_of_repo(watch.repo.id), watch.id)
    pipe.srem(_of_channel(watch.channel.key), watch.id)
    if rows := _index_rows(watch, poll_state):
        pipe.zrem(_index(watch.repo.id), *rows)
