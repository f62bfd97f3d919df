"""`stackwatch export` and `stackwatch import`."""

import re
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redis.asyncio import Redis

from stackwatch.model.text import count
from stackwatch.parse.text import decode_text
from stackwatch.store import backup
from stackwatch.store.inspection import unreadable
from stackwatch_adapters.logs_setup import configure_logging
from stackwatch_adapters.main import open_redis
from stackwatch_adapters.settings import load_settings
from stackwatch_adapters.terminal.files import opened
from stackwatch_adapters.terminal.session import shell_errors
from stackwatch_adapters.terminal.signals import run_tidily

T = TypeVar("T")

START_BYTES = 4096
EXPORT_START = re.compile(r'\s*\{\s*"(format|data)"')


def export() -> int:
    async def read(redis: Redis) -> tuple[backup.Backup, list[str]]:
        return await backup.export(redis), await unreadable(redis)

    found, left_out = _with_redis(read)
    sys.stdout.buffer.write(backup.to_text(found).encode() + b"\n")
    print(
        f"Exported {_summary(found)}.", *(f"Left out: {why}" for why in left_out), sep="\n", file=sys.stderr
    )
    return 1 if left_out else 0


def restore(path: str) -> None:
    with opened(path) as (file, name):
        # An export may be of any size, so another file is told by its start, and is not read on.
        data = file.read(START_BYTES)
        if EXPORT_START.match(decode_text(data)):
            data += file.read()
    found = backup.from_text(decode_text(data), name)
    added = _with_redis(lambda redis: backup.restore(redis, found))
    print(f"Imported {_summary(added)}." + " The rest was already there." * (added != found))


def _with_redis(use: Callable[[Redis], Awaitable[T]]) -> T:
    settings = load_settings()
    configure_logging(settings, quiet=True)

    async def run() -> T:
        async with open_redis(settings) as (_, redis):
            return await use(redis)

    with shell_errors():
        return run_tidily(run())


def _summary(found: backup.Backup) -> str:
    watches = count(len(found.watches), "watch", "watches")
    return f"{watches}, the settings of {count(len(found.channels), 'channel')} and {count(len(found.people), 'login')}"
