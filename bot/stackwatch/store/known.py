"""The failures that are marked as known, for each repository."""

from redis.asyncio import Redis

from stackwatch.model.known import KnownFailure
from stackwatch.store.codec import PREFIX, decode_if_readable, encode, text


def known_key(repo_id: int | str) -> str:
    return f"{PREFIX}known:{repo_id}"


class KnownFailures:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def of_repo(self, repo_id: int) -> tuple[KnownFailure, ...]:
        """Those that have run out too. One that cannot be read excuses nothing."""
        key = known_key(repo_id)
        rows = sorted((await self._redis.hgetall(key)).items())
        found = (decode_if_readable(KnownFailure, stored, f"{key} {text(cause)}") for cause, stored in rows)
        return tuple(filter(None, found))

    async def all(self) -> list[KnownFailure]:
        keys = [text(key) async for key in self._redis.scan_iter(known_key("*"), count=1000)]
        return [one for key in sorted(set(keys)) for one in await self.of_repo(int(key.rpartition(":")[2]))]

    async def save(self, known: KnownFailure) -> None:
        await self._redis.hset(known_key(known.repo), known.id, encode(KnownFailure, known))

    async def remove(self, known: KnownFailure) -> None:
        await self._redis.hdel(known_key(known.repo), known.id)
