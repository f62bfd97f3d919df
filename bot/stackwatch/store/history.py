"""A repository's history. All of it can be read again, so it expires, and gives way when Redis is nearly full."""

import zlib
from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Generic, TypeVar

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from stackwatch.model.errors import UnreadableRecord
from stackwatch.model.history import HISTORY_KEPT, Day, Flake, Past, Progress, RunRecord, Summary, Unread
from stackwatch.store.codec import PREFIX, decode, encode, text

T = TypeVar("T")

HISTORY = f"{PREFIX}history:"
ASKED = f"{HISTORY}asked"
KEYS_KEPT = HISTORY_KEPT + timedelta(days=2)
ASKING_LASTS = timedelta(days=14)
MOST_ASKED = 20
MOST_FOUND = 200
RANK_STEP = 10**10  # More than any timestamp.

# A full Redis allows a script's writes once it has begun with one that frees memory.
DROP_DAY = """
redis.call('DEL', KEYS[1])
redis.call('HDEL', KEYS[2], ARGV[1])
if (redis.call('GET', KEYS[3]) or '') < ARGV[1] then redis.call('SET', KEYS[3], ARGV[1], 'EX', ARGV[2]) end
"""


@dataclass(frozen=True, slots=True)
class Packed(Generic[T]):
    """Stored records. Opening thousands takes a while, so the caller chooses where that happens."""

    shape: type[T]
    stored: Sequence[Any]

    @property
    def size(self) -> int:
        return sum(map(len, self.stored))

    def opened(self) -> list[T]:
        return [found for one in self.stored if (found := _open(self.shape, one)) is not None]


class Histories:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def of(self, repo_id: int) -> "History":
        return History(self._redis, repo_id)

    async def note_asked(self, repo_id: int, now: datetime) -> None:
        """Have a repository's history kept up for a while, though nobody watches it."""
        async with self._redis.pipeline() as pipe:
            pipe.zadd(ASKED, {str(repo_id): now.timestamp()})
            pipe.zremrangebyrank(ASKED, 0, -MOST_ASKED - 1)
            pipe.expire(ASKED, ASKING_LASTS)
            await pipe.execute()

    async def asked(self, now: datetime) -> list[int]:
        found: list[Any] = await self._redis.zrangebyscore(ASKED, (now - ASKING_LASTS).timestamp(), "+inf")
        return list(map(int, found))

    async def shrink(self) -> AsyncGenerator[None, None]:
        """Free some memory at each step: the oldest day of any repository, and in the end all that is left."""
        days = [text(key).split(":") async for key in self._redis.scan_iter(f"{HISTORY}*:runs:*", count=1000)]
        for *_, repo_id, _, day in sorted(days, key=lambda parts: parts[-1]):
            await self.of(int(repo_id)).drop_day(date.fromisoformat(day))
            yield
        async for key in self._redis.scan_iter(f"{HISTORY}*:*", count=1000):
            if not text(key).endswith(":dropped"):
                await self._redis.delete(key)
        yield


class History:
    """One repository's. A run's record is replaced as a whole, so reading a run twice counts it once."""

    def __init__(self, redis: Redis, repo_id: int) -> None:
        self._redis = redis
        self._prefix = f"{HISTORY}{repo_id}:"

    async def progress(self) -> Progress:
        return _open(Progress, await self._redis.get(self._key("progress"))) or Progress()

    async def save_progress(self, progress: Progress) -> None:
        await self._redis.set(self._key("progress"), pack(Progress, progress), ex=KEYS_KEPT)

    async def floor(self, now: datetime) -> datetime:
        """When the oldest runs that are kept began. What has given way is not read again."""
        dropped = await self._redis.get(self._key("dropped"))
        after = date.fromisoformat(text(dropped)) + timedelta(days=1) if dropped else date.min
        return datetime.combine(max(after, (now - HISTORY_KEPT).date()), time(), UTC)

    async def find(self, runs: Iterable[tuple[date, int]]) -> dict[int, RunRecord]:
        """Look up records by their days and their runs' ids."""
        by_day = defaultdict(list)
        for day, run_id in runs:
            by_day[day].append(str(run_id))
        stored = [one for day, ids in by_day.items() for one in await self._redis.hmget(self._runs(day), ids)]
        return {record.run.id: record for record in Packed(RunRecord, stored).opened()}

    async def save(self, records: Collection[RunRecord]) -> None:
        """Store records, queue those that are unread, and mark their days as changed, all in one step."""
        if not records:
            return
        async with self._redis.pipeline() as pipe:
            for record in records:
                member = f"{record.day}:{record.run.id}"
                pipe.hset(self._runs(record.day), str(record.run.id), pack(RunRecord, record))
                if record.unread is Unread.NOTHING:
                    pipe.zrem(self._key("unread"), member)
                else:
                    pipe.zadd(self._key("unread"), {member: _rank(record)})
            days = {record.day for record in records}
            pipe.sadd(self._key("changed"), *map(str, days))
            self._renew(pipe, "unread", "changed", *(f"runs:{day}" for day in days))
            await pipe.execute()

    async def unread(self, most: int) -> list[RunRecord]:
        """The records that are most worth reading next."""
        members: list[Any] = await self._redis.zrevrange(self._key("unread"), 0, most - 1)
        places = {one: (date.fromisoformat(text(one)[:10]), int(text(one)[11:])) for one in members}
        found = await self.find(places.values())
        if gone := [member for member, (_, run_id) in places.items() if run_id not in found]:
            await self._redis.zrem(self._key("unread"), *gone)
        if gone and not found:
            return await self.unread(most)
        return [found[run_id] for _, run_id in places.values() if run_id in found]

    async def count_unread(self) -> int:
        return await self._redis.zcard(self._key("unread"))

    async def count_jobs_unread(self) -> int:
        """Count the runs whose jobs are still to be read, less those that wait for another try."""
        return int(await self._redis.zcount(self._key("unread"), RANK_STEP, "+inf"))

    async def changed_days(self) -> set[date]:
        return {date.fromisoformat(text(day)) for day in await self._redis.smembers(self._key("changed"))}

    async def records(self, day: date) -> Packed[RunRecord]:
        return Packed(RunRecord, await self._redis.hvals(self._runs(day)))

    async def days(self) -> dict[date, Any]:
        """Each day's packed sums, oldest first."""
        stored = await self._redis.hgetall(self._key("days"))
        return dict(sorted((date.fromisoformat(text(day)), one) for day, one in stored.items()))

    async def all_days(self) -> Packed[Day]:
        return Packed(Day, list((await self.days()).values()))

    async def save_day(self, day: date, packed: bytes) -> None:
        async with self._redis.pipeline() as pipe:
            pipe.hset(self._key("days"), str(day), packed)
            self._renew(pipe, "days")
            await pipe.execute()

    async def drop_day(self, day: date) -> None:
        keys = self._runs(day), self._key("days"), self._key("dropped")
        await self._redis.eval(DROP_DAY, len(keys), *keys, str(day), int(KEYS_KEPT.total_seconds()))

    async def summary(self) -> Summary | None:
        return _open(Summary, await self._redis.get(self._key("summary")))

    async def save_summary(self, summary: Summary, packed_pasts: Mapping[Any, bytes]) -> None:
        async with self._redis.pipeline() as pipe:
            pipe.set(self._key("summary"), pack(Summary, summary), ex=KEYS_KEPT)
            pipe.delete(self._key("pasts"), self._key("changed"))
            if packed_pasts:
                pipe.hset(self._key("pasts"), mapping=packed_pasts)
                self._renew(pipe, "pasts")
            await pipe.execute()

    async def pasts(self, keys: Sequence[str]) -> dict[str, Past]:
        stored = await self._redis.hmget(self._key("pasts"), list(keys)) if keys else []
        return {key: past for key, one in zip(keys, stored, strict=True) if (past := _open(Past, one))}

    async def found_flakes(self) -> list[Flake]:
        """The flakes that triage came across. They are evidence, but too biased a sample to be counted."""
        return Packed(Flake, await self._redis.hvals(self._key("found"))).opened()

    async def add_found_flakes(self, flakes: Collection[Flake]) -> None:
        if not flakes:
            return
        key = self._key("found")
        async with self._redis.pipeline() as pipe:
            pipe.hset(key, mapping={str(flake.job.id): pack(Flake, flake) for flake in flakes})
            self._renew(pipe, "found")
            pipe.hkeys(key)
            *_, job_ids = await pipe.execute()
        if oldest := sorted(job_ids, key=int)[:-MOST_FOUND]:
            await self._redis.hdel(key, *oldest)

    def _key(self, name: str) -> str:
        return self._prefix + name

    def _runs(self, day: date) -> str:
        return self._key(f"runs:{day}")

    def _renew(self, pipe: Pipeline, *names: str) -> None:
        for name in names:
            pipe.expire(self._key(name), KEYS_KEPT)


def pack(shape: type[T], value: T) -> bytes:
    return zlib.compress(encode(shape, value))


def _open(shape: type[T], stored: Any) -> T | None:
    if isinstance(stored, bytes):
        with suppress(UnreadableRecord, zlib.error):
            return decode(shape, zlib.decompress(stored), "of history")
    return None


def _rank(record: RunRecord) -> float:
    """Re-runs hold the flakes and trunk's runs the episodes, so they come first. Within a rank, the newest do."""
    run = record.run
    if record.unread is Unread.RETRIES or record.tries:
        rank = 0
    else:
        rank = 3 if run.attempt > 1 else 1 if run.for_pull or not run.tests_its_commit else 2
    return rank * RANK_STEP + run.created_at.timestamp()
