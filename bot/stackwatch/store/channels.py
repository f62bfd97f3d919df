"""Each channel's settings, and the logins that people have linked."""

from collections.abc import Callable, Sequence

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from stackwatch.model.chat import Channel
from stackwatch.model.errors import UnreadableRecord
from stackwatch.model.outbox import OutboxItem
from stackwatch.model.watch import ChannelState, Person
from stackwatch.store.codec import PREFIX, decode, decode_if_readable, encode, report_unreadable, text
from stackwatch.store.outbox import Outbox

CHANNELS = f"{PREFIX}channels"
PEOPLE = f"{PREFIX}people"


def channel_key(channel: str) -> str:
    return f"{PREFIX}channel:{channel}"


class Channels:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def get(self, channel: Channel) -> ChannelState:
        return await self.find(channel.key) or ChannelState(channel)

    async def get_or_default(self, channel: Channel) -> ChannelState:
        """For sending news, which a damaged record of settings must not stop."""
        try:
            return await self.get(channel)
        except UnreadableRecord as problem:
            report_unreadable(problem)
            return ChannelState(channel)

    async def find(self, channel: str) -> ChannelState | None:
        stored = await self._redis.get(channel_key(channel))
        return decode(ChannelState, stored, channel_key(channel)) if stored else None

    async def all(self) -> list[ChannelState]:
        keys = [channel_key(text(channel)) for channel in sorted(await self._redis.smembers(CHANNELS))]
        rows = zip(keys, await self._redis.mget(keys) if keys else (), strict=True)
        return [one for key, stored in rows if (one := decode_if_readable(ChannelState, stored, key))]

    async def update(self, channel: Channel, change: Callable[[ChannelState], ChannelState]) -> ChannelState:
        state, _ = await self.update_and_send(channel, lambda state: (change(state), ()))
        return state

    async def update_and_send(
        self, channel: Channel, change: Callable[[ChannelState], tuple[ChannelState, Sequence[OutboxItem]]]
    ) -> tuple[ChannelState, Sequence[OutboxItem]]:
        """Change the state and the outbox in one step. `change` runs again if another writer comes between."""
        key = channel_key(channel.key)
        outcome: tuple[ChannelState, Sequence[OutboxItem]] = ChannelState(channel), ()

        async def update(pipe: Pipeline) -> None:
            nonlocal outcome
            stored = await pipe.get(key)
            before = decode(ChannelState, stored, key) if stored else ChannelState(channel)
            outcome = state, items = change(before)
            if state != before or items:
                await Outbox.begin(pipe, items)
                pipe.set(key, encode(ChannelState, state, over=stored))
                pipe.sadd(CHANNELS, channel.key)

        await self._redis.transaction(update, key)
        return outcome


class People:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def get(self, platform: str, user: str) -> Person | None:
        stored = await self._redis.hget(PEOPLE, f"{platform}:{user}")
        return decode(Person, stored, f"{PEOPLE} {platform}:{user}") if stored else None

    async def save(self, person: Person) -> None:
        field = f"{person.platform}:{person.user}"
        await self._redis.hset(PEOPLE, field, encode(Person, person, await self._redis.hget(PEOPLE, field)))

    async def remove(self, person: Person) -> None:
        await self._redis.hdel(PEOPLE, f"{person.platform}:{person.user}")

    async def all(self) -> list[Person]:
        rows = sorted((await self._redis.hgetall(PEOPLE)).items())
        found = (decode_if_readable(Person, stored, f"{PEOPLE} {text(field)}") for field, stored in rows)
        return list(filter(None, found))
