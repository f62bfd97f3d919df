"""Whether Redis will keep what it is given, what it holds, and whether large logs have somewhere to wait."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from stackwatch.model.diagnosis import Diagnosis
from stackwatch.model.text import count
from stackwatch.store.cache import NEARLY_FULL
from stackwatch.store.health import Health
from stackwatch.store.inspection import problems
from stackwatch.store.store import Store

Info = Mapping[str, Any]
MOST_TROUBLES = 20
LONG_MUTE = timedelta(days=1)
ROOM_FOR_LOGS = 500 << 20


async def examine_redis(redis: Redis, place: str) -> list[Diagnosis]:
    trouble = await Health(redis).trouble()
    refusal = Diagnosis("Redis", False, trouble) if trouble else None
    try:
        info = await redis.info()
    except ResponseError:
        detail = "The server withholds INFO. Ask its provider for `appendonly yes` and `noeviction`."
        return [
            refusal or Diagnosis("Redis", True, f"It answers {place}."),
            Diagnosis("Redis persistence", True, detail, warning=True),
        ]
    return [refusal or _server(info, place), _persistence(info, await _snapshots(redis)), _memory(info)]


async def _snapshots(redis: Redis) -> bool | None:
    try:
        return bool((await redis.config_get("save")).get("save"))
    except ResponseError:
        return None


def _server(info: Info, place: str) -> Diagnosis:
    version = str(info.get("redis_version", ""))
    name = f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"Redis {version}"
    if info.get("cluster_enabled"):
        return Diagnosis("Redis", False, "It is part of a cluster: point REDIS_URL at a single server.")
    return Diagnosis("Redis", True, f"{name} answers {place}.")


def _persistence(info: Info, snapshots: bool | None) -> Diagnosis:
    name, cure = "Redis persistence", "Set `appendonly yes`."
    if info.get("aof_enabled"):
        if info.get("aof_last_write_status", "ok") != "ok":
            return Diagnosis(name, False, "Its last write to disk failed: check the disk's free space.")
        return Diagnosis(name, True, "Every write goes to the append-only file.")
    if snapshots is False:
        return Diagnosis(name, False, f"Nothing is saved, so a restart loses every watch. {cure}")
    detail = f"A crash loses all since the last snapshot, if any, and alerts may then repeat. {cure}"
    return Diagnosis(name, True, detail, warning=True)


def _memory(info: Info) -> Diagnosis:
    name, cure = "Redis eviction", "Set `maxmemory-policy noeviction`."
    policy, used, limit = info.get("maxmemory_policy"), info.get("used_memory", 0), info.get("maxmemory")
    if limit and str(policy).startswith("allkeys"):
        return Diagnosis(name, False, f"When it is full, {policy} will delete watches. {cure}")
    if policy != "noeviction":
        detail = f"With a memory limit, the policy {policy} may delete keys that are in use. {cure}"
        return Diagnosis(name, True, detail, warning=True)
    usage = f"{used / 2**20:,.0f} MB " + (f"of {limit / 2**20:,.0f} MB" if limit else "with no limit")
    if limit and used / limit >= NEARLY_FULL:
        detail = f"It uses {usage}, which leaves no room for the cache: raise its `maxmemory`."
        return Diagnosis(name, True, detail, warning=True)
    return Diagnosis(name, True, f"Nothing is evicted. It uses {usage}.")


async def examine_data(redis: Redis, now: datetime) -> list[Diagnosis]:
    name, store, found = "Stored data", Store(redis), await problems(redis)
    found += (
        f"{state.channel.key} is muted until {state.muted_until:%d %b %H:%M} UTC. `/ci unmute` there ends that."
        for state in await store.channels.all()
        if state.muted_until and state.muted_until > now + LONG_MUTE
    )
    warnings = found[:MOST_TROUBLES]
    if len(found) > len(warnings):
        warnings.append(f"And {len(found) - len(warnings):,} more.")
    held = Diagnosis(name, True, await _contents(store))
    if lost := await store.losses.count():
        detail = f"Redis was emptied within the last day, which lost {count(lost, 'watch', 'watches')}"
        held = Diagnosis(name, False, f"{detail}: run `stackwatch import` on a backup, or watch them again.")
    return [held, *(Diagnosis(name, True, one, warning=True) for one in warnings)]


async def _contents(store: Store) -> str:
    """A Redis that was emptied while the bot was down looks like a new one, so only the operator can tell."""
    watches, since = await store.watches.count(), await store.losses.data_since()
    age = (
        f", and its data dates from {datetime.fromtimestamp(since, UTC):%d %b %Y %H:%M} UTC" if since else ""
    )
    if watches:
        return f"It holds {count(watches, 'watch', 'watches')}{age}."
    return f"It holds no watch{age}. If it should, it was emptied: run `stackwatch import` on a backup."


def examine_temporary_files() -> Iterator[Diagnosis]:
    name, cure = "Temporary files", "Set TMPDIR to a folder on disk that this user can write to."
    try:
        folder = tempfile.gettempdir()
    except OSError:
        yield Diagnosis(name, False, f"No folder takes them, so no large log can be read. {cure}")
        return
    if (free := shutil.disk_usage(folder).free) < ROOM_FOR_LOGS:
        detail = f"{folder} has {free >> 20} MB free, and large logs wait there to be read. {cure}"
        yield Diagnosis(name, True, detail, warning=True)
