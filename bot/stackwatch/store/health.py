"""Whether a Redis that answers can also do the work."""

from redis.asyncio import Redis
from redis.exceptions import NoPermissionError, OutOfMemoryError, ReadOnlyError, ResponseError

from stackwatch.store.codec import PREFIX

TRIAL_KEY = f"{PREFIX}trial"
TRIAL_WRITE = "return redis.call('SET', KEYS[1], '', 'PX', 1)"
# The scheduler's own names, since a user's rights are given by name.
TRIAL_CHANNEL = f"{PREFIX}docket-mail:trial"
TRIAL_PATTERN = f"{PREFIX}docket-mail:cancel:*"
SUBSCRIBING_SECONDS = 3
# A command that changes nothing from each group that we use, since rights are mostly given by group.
TRIAL_COMMANDS = {
    "hashes": ("HLEN", TRIAL_KEY),
    "sets": ("SCARD", TRIAL_KEY),
    "sorted sets": ("ZCARD", TRIAL_KEY),
    "lists": ("LLEN", TRIAL_KEY),
    "strings": ("GET", TRIAL_KEY),
    "key commands": ("EXISTS", TRIAL_KEY),
    "transactions": ("UNWATCH",),
    "scripts": ("EVAL", "return 0", 0),
}

TOO_OLD = "Redis is too old, as it lacks XAUTOCLAIM: use Redis 6.2 or later, or Valkey."
NO_RIGHTS = "This Redis user may not use {what}, so no alert can be sent: give it `~* &* +@all`."
FULL = "Redis is full, and refuses writes: raise its `maxmemory`."
READ_ONLY = "Redis is a read-only replica: point REDIS_URL at the primary."
TOO_FEW_REPLICAS = (
    "Redis refuses writes, as it has too few replicas: mend them, or lower `min-replicas-to-write`."
)
CANNOT_SAVE = "Redis refuses writes, as it cannot save to its disk: check the free space, and its own log."
REFUSED = "Redis refused a trial write ({error}). Use one server, and not a cluster."


class Health:
    """Each method returns what is wrong and how to mend it, or None. It raises if Redis does not answer."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def trouble(self) -> str | None:
        return await self.unfit() or await self.refuses_writes()

    async def unfit(self) -> str | None:
        """What only another server or user can mend."""
        async with self._redis.pipeline(transaction=False) as pipe:
            for command in TRIAL_COMMANDS.values():
                pipe.execute_command(*command)
            answers = await pipe.execute(raise_on_error=False)
        for what, answer in zip(TRIAL_COMMANDS, answers, strict=True):
            if isinstance(answer, NoPermissionError):
                return NO_RIGHTS.format(what=what)
        try:
            await self._redis.xautoclaim(TRIAL_KEY, "nobody", "nobody", 0)
        except NoPermissionError:
            return NO_RIGHTS.format(what="streams")
        except ResponseError as error:  # One that knows the command complains of the missing stream.
            if "unknown command" in str(error).lower():
                return TOO_OLD
        try:
            await self._redis.publish(TRIAL_CHANNEL, "")
            async with self._redis.pubsub() as listener:
                await listener.psubscribe(TRIAL_PATTERN)
                await listener.get_message(timeout=SUBSCRIBING_SECONDS)
        except NoPermissionError:
            return NO_RIGHTS.format(what="pub/sub channels")
        return None

    async def refuses_writes(self) -> str | None:
        """What may pass by itself."""
        try:
            await self._redis.eval(TRIAL_WRITE, 1, TRIAL_KEY)
        except ResponseError as error:
            # Before version 7, a script's error has no class of its own.
            if is_full(error):
                return FULL
            if isinstance(error, ReadOnlyError) or "READONLY" in str(error):
                return READ_ONLY
            if "MISCONF" in str(error):
                return CANNOT_SAVE
            return TOO_FEW_REPLICAS if "NOREPLICAS" in str(error) else REFUSED.format(error=error)
        return None


def is_full(error: Exception) -> bool:
    return isinstance(error, OutOfMemoryError) or "maxmemory" in str(error)
