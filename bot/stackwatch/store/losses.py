"""Noticing that Redis has been emptied. Only a process that ran before can know what it held."""

import math
from collections import Counter
from datetime import datetime, timedelta

from redis.asyncio import Redis

from stackwatch.model.chat import Channel
from stackwatch.store.codec import PREFIX, text
from stackwatch.store.watches import Watches

DATA_SINCE = f"{PREFIX}data-since"
LOST = f"{PREFIX}lost"  # The channel of each lost watch, by its id.
LOSS_KEPT = timedelta(days=1)


class Losses:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._watches = Watches(redis)
        self._since: float | None = None
        self._channels: dict[str, Channel] = {}  # By watch id, as of the last look.

    async def look(self, now: datetime) -> list[Channel]:
        """Record the watches that were lost since the last look, and return their channels. One replica gets each."""
        ids = await self._watches.ids()
        if (since := await self.data_since()) is None:
            await self._redis.set(DATA_SINCE, now.timestamp(), nx=True)
            since = await self.data_since()
        bereft = {}
        if since and since > (self._since or 0):
            ids = await self._watches.ids()  # The first list may be from before the loss.
            for watch_id in sorted(self._channels.keys() - ids):
                if await self._redis.hsetnx(LOST, watch_id, self._channels[watch_id].key):
                    await self._redis.expire(LOST, LOSS_KEPT)
                    bereft[self._channels[watch_id].key] = self._channels[watch_id]
        new = {
            one.watch.id: one.watch.channel for one in await self._watches.load(ids - self._channels.keys())
        }
        self._channels = {watch_id: one for watch_id, one in self._channels.items() if watch_id in ids} | new
        self._since = since
        return list(bereft.values())

    async def data_since(self) -> float | None:
        """When this Redis was first seen to hold our data, as a Unix time."""
        stored = await self._redis.get(DATA_SINCE)
        return float(stored) if stored else None

    async def restore_data_since(self, since: float) -> None:
        """After an import, the data is as old as the export's."""
        if since < (await self.data_since() or math.inf):
            await self._redis.set(DATA_SINCE, since)

    async def count(self) -> int:
        """Count the watches lost within the last day, in channels that have had no import and no new watch."""
        lost = Counter(map(text, await self._redis.hvals(LOST)))
        return sum([count for key, count in lost.items() if not await self._watches.count_in_channel(key)])
