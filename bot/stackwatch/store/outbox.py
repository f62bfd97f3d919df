"""Messages that are decided on and not yet delivered, in order for each channel."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import WatchError

from stackwatch.model.outbox import DeadLetter, OutboxItem, Sent
from stackwatch.store.codec import PREFIX, decode, decode_if_readable, encode, text

BUSY = f"{PREFIX}outboxes"
SEQUENCE = f"{PREFIX}outbox-sequence"
DEAD = f"{PREFIX}dead-letters"
MOST_DEAD_LETTERS = 1000
SENT_KEPT = timedelta(days=90)


def outbox_key(channel: str) -> str:
    return f"{PREFIX}outbox:{channel}"


def _sent_key(channel: str, key: str) -> str:
    return f"{PREFIX}sent:{channel}:{key}"


class Outbox:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    @staticmethod
    async def begin(pipe: Pipeline, items: Sequence[OutboxItem]) -> None:
        """Start a watching pipeline's transaction, with these items in it."""
        last = await pipe.incrby(SEQUENCE, len(items)) if items else 0
        pipe.multi()  # type: ignore[no-untyped-call]
        for number, item in enumerate(items, last - len(items) + 1):
            pipe.hset(outbox_key(item.channel.key), str(number), encode(OutboxItem, item))
            pipe.sadd(BUSY, item.channel.key)

    async def add(self, items: Sequence[OutboxItem]) -> None:
        await self._redis.transaction(lambda pipe: self.begin(pipe, items), BUSY)

    async def busy_channels(self) -> list[str]:
        return sorted(map(text, await self._redis.smembers(BUSY)))

    async def queued(self, channel: str) -> dict[int, OutboxItem]:
        found = {}
        for number, stored in (await self._redis.hgetall(outbox_key(channel))).items():
            if item := decode_if_readable(OutboxItem, stored, f"{outbox_key(channel)} {text(number)}"):
                found[int(number)] = item
        return dict(sorted(found.items()))

    async def revise(
        self,
        channel: str,
        expected: Mapping[int, OutboxItem],
        revised: Mapping[int, OutboxItem],
        *,
        sent: tuple[str, Sent] | None = None,
        dead: DeadLetter | None = None,
    ) -> bool:
        """Replace the `expected` items with the `revised`, unless another sender has touched one of them."""
        key = outbox_key(channel)
        async with self._redis.pipeline() as pipe:
            while True:
                await pipe.watch(key)
                stored = await pipe.hmget(key, [str(number) for number in expected])
                if [one and decode(OutboxItem, one, key) for one in stored] != list(expected.values()):
                    return False
                await self.begin(pipe, ())
                pipe.hdel(key, *map(str, expected))
                before = dict(zip(expected, stored, strict=True))
                for number, item in revised.items():
                    pipe.hset(key, str(number), encode(OutboxItem, item, over=before.get(number)))
                if sent:
                    pipe.set(_sent_key(channel, sent[0]), encode(Sent, sent[1]), ex=SENT_KEPT)
                if dead:
                    pipe.lpush(DEAD, encode(DeadLetter, dead))
                    pipe.ltrim(DEAD, 0, MOST_DEAD_LETTERS - 1)
                try:
                    await pipe.execute()
                except WatchError:
                    continue
                return True

    async def close_if_empty(self, channel: str) -> None:
        async def close(pipe: Pipeline) -> None:
            if not await pipe.exists(outbox_key(channel)):
                await self.begin(pipe, ())
                pipe.srem(BUSY, channel)

        await self._redis.transaction(close, outbox_key(channel))

    async def sent(self, channel: str, key: str) -> Sent | None:
        stored = await self._redis.get(_sent_key(channel, key))
        return decode_if_readable(Sent, stored, _sent_key(channel, key))

    async def count_dead(self) -> int:
        return await self._redis.llen(DEAD)
