"""One budget of GitHub requests for each credential, shared by every replica."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum

from redis.asyncio import Redis

from stackwatch.model.errors import RateLimited
from stackwatch.store.codec import PREFIX

PER_MINUTE = 900
RESERVED_FOR_COMMANDS = 0.3
KEEP_SECONDS = 2 * 3600

# Each script opens with EXPIRE: a full Redis allows that, and then the script's other writes too.
# The pace follows Redis's own clock, as the one that all replicas share.
TAKE = """
redis.call('EXPIRE', KEYS[1], ARGV[1])
local now, reserve, burst, floor, rate =
  tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local stored = redis.call('HMGET', KEYS[1], 'paused', 'remaining', 'limit', 'reset', 'tokens', 'filled')
local paused, remaining, limit, reset =
  tonumber(stored[1]), tonumber(stored[2]), tonumber(stored[3]), tonumber(stored[4])
if paused and now < paused then return {'paused', stored[1]} end
if reset and now < reset then
  if remaining <= 0 then return {'spent', stored[4]} end
  if remaining <= limit * reserve then return {'reserved', stored[4]} end
end
local time = redis.call('TIME')
local instant = time[1] + time[2] / 1e6
local elapsed = math.max(0, instant - (tonumber(stored[6]) or instant))
local tokens = math.min(burst, (tonumber(stored[5]) or burst) + elapsed * rate)
if tokens < floor + 1 then return {'wait', tostring((floor + 1 - tokens) / rate)} end
redis.call('HSET', KEYS[1], 'tokens', tokens - 1, 'filled', string.format('%.6f', instant))
redis.call('EXPIRE', KEYS[1], ARGV[1])
return {'wait', '0'}
"""

# Answers arrive out of order, and each of GitHub's regions counts in a window of its own. So the lowest count
# stands until its window ends.
NOTE = """
redis.call('EXPIRE', KEYS[1], ARGV[1])
local stored = redis.call('HMGET', KEYS[1], 'remaining', 'reset')
local remaining, reset, now = tonumber(ARGV[2]), tonumber(ARGV[4]), tonumber(ARGV[5])
local lowest, ends = tonumber(stored[1]) or remaining, tonumber(stored[2]) or 0
if (ends <= now and reset > ends) or ((reset > now or reset == ends) and remaining <= lowest) then
  redis.call('HSET', KEYS[1], 'remaining', ARGV[2], 'limit', ARGV[3], 'reset', ARGV[4])
  redis.call('EXPIRE', KEYS[1], ARGV[1])
  return remaining
end
return lowest
"""

# Without a retry-after, the pause is a minute, and doubles each time that GitHub objects again soon after.
PAUSE = """
redis.call('EXPIRE', KEYS[1], ARGV[1])
local now, seconds = tonumber(ARGV[2]), tonumber(ARGV[3])
local stored = redis.call('HMGET', KEYS[1], 'paused', 'backoff')
local paused, backoff = tonumber(stored[1]) or 0, tonumber(stored[2]) or 30
if not seconds then
  if now < paused then return stored[1] end
  seconds = now < paused + 300 and math.min(backoff * 2, 900) or 60
  redis.call('HSET', KEYS[1], 'backoff', seconds)
end
paused = string.format('%d', math.max(paused, math.ceil(now + seconds)))
redis.call('HSET', KEYS[1], 'paused', paused)
redis.call('EXPIRE', KEYS[1], ARGV[1])
return paused
"""

REFUSALS = {
    "paused": "GitHub's rate limit asks for a pause in requests. Try again after {until}.",
    "spent": "GitHub's hourly rate limit is used up. Try again after {until}.",
    "reserved": "The rest of GitHub's hourly rate limit is kept for commands. Reading resumes at {until}.",
}


class Priority(Enum):
    """Each leaves this share of the bucket to those above it, which find a burst ready however busy we are."""

    URGENT = 0.0  # Somebody is waiting.
    BACKGROUND = 0.5
    IDLE = 0.9  # Most likely nothing has changed.
    SPARE = 0.95  # History, which can wait.


@dataclass(frozen=True, slots=True)
class Quota:
    remaining: int
    limit: int
    reset: datetime


def refusal(reason: str, until: datetime) -> RateLimited:
    return RateLimited(REFUSALS[reason].format(until=f"{until:%H:%M} UTC"), until)


class Limiter:
    def __init__(self, redis: Redis, clock: Callable[[], datetime], per_minute: int = PER_MINUTE) -> None:
        self._redis = redis
        self._clock = clock
        # A full bucket and a minute's refill together reach the ceiling, so no minute exceeds it.
        self._burst = max(per_minute / 3, 2)
        self._per_second = per_minute * 2 / 3 / 60
        self._take, self._note, self._pause = map(redis.register_script, (TAKE, NOTE, PAUSE))
        self._queues: defaultdict[tuple[str, Priority], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def admit(self, account: str, priority: Priority) -> None:
        """Wait for a slot to send one request, or raise `RateLimited` if none will come soon."""
        queue = self._queues[account, priority]
        if not queue.locked() and not await self.take(account, priority):
            return
        async with queue:
            while wait := await self.take(account, priority):  # noqa: ASYNC110 (the bucket is in Redis)
                await asyncio.sleep(wait)

    async def take(self, account: str, priority: Priority) -> float:
        """Take a slot and return 0, or return the seconds until there may be one."""
        reserve = 0.0 if priority is Priority.URGENT else RESERVED_FOR_COMMANDS
        floor = min(self._burst * priority.value, self._burst - 1)
        arguments = (KEEP_SECONDS, self._clock().timestamp(), reserve, self._burst, floor, self._per_second)
        verdict, number = await self._take([_key(account)], arguments)
        if verdict != b"wait":
            raise refusal(verdict.decode(), _moment(number))
        return float(number)

    async def note(self, account: str, quota: Quota) -> int:
        """Take in what one answer said, and return the requests that are left."""
        reset, now = int(quota.reset.timestamp()), self._clock().timestamp()
        return int(
            await self._note([_key(account)], (KEEP_SECONDS, quota.remaining, quota.limit, reset, now))
        )

    async def pause(self, account: str, seconds: float | None) -> datetime:
        """Stop every replica's requests, and return when they may resume."""
        arguments = (KEEP_SECONDS, self._clock().timestamp(), "" if seconds is None else seconds)
        return _moment(await self._pause([_key(account)], arguments))

    async def quota(self, account: str) -> Quota | None:
        remaining, limit, reset = await self._redis.hmget(_key(account), ["remaining", "limit", "reset"])
        if remaining is None or limit is None or reset is None:
            return None
        return Quota(int(remaining), int(limit), _moment(reset))


def _key(account: str) -> str:
    return f"{PREFIX}limiter:{account}"


def _moment(seconds: bytes | str) -> datetime:
    return datetime.fromtimestamp(float(seconds), UTC)
