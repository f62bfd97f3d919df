"""What each channel has heard of each repository. The ledgers hold all that matters, so it may expire."""

from collections.abc import Callable
from datetime import timedelta

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from stackwatch.model.watch import Heard, Watch
from stackwatch.store.codec import PREFIX, decode_if_readable, encode
from stackwatch.store.outbox import Outbox

KEPT = timedelta(days=30)


def heard_key(watch: Watch) -> str:
    return f"{PREFIX}heard:{watch.channel.key}:{watch.repo.id}"


def write_heard(pipe: Pipeline, watch: Watch, heard: tuple[Heard, ...]) -> None:
    if heard:
        pipe.set(heard_key(watch), encode(tuple[Heard, ...], heard), ex=KEPT)
    else:
        pipe.delete(heard_key(watch))


class HeardCauses:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def get(self, watch: Watch) -> tuple[Heard, ...]:
        """A record that cannot be read is empty, which at worst repeats an alert."""
        stored = await self._redis.get(heard_key(watch))
        return decode_if_readable(tuple[Heard, ...], stored, heard_key(watch)) or ()

    async def forget(self, watch: Watch) -> None:
        await self._redis.delete(heard_key(watch))

    async def update(self, watch: Watch, change: Callable[[tuple[Heard, ...]], tuple[Heard, ...]]) -> None:
        async def update(pipe: Pipeline) -> None:
            before = await HeardCauses(pipe).get(watch)
            if (after := change(before)) != before:
                await Outbox.begin(pipe, ())
                write_heard(pipe, watch, after)

        await self._redis.transaction(update, heard_key(watch))
