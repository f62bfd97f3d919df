"""What the benchmarks of the whole bot stand on: real processes and a real Redis, between simulated services.

CPU time and memory are read from /proc, so it needs Linux.
"""

import asyncio
import math
import os
import signal
import socket
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path
from time import monotonic
from unittest.mock import ANY

import aiohttp
from redis.asyncio import Redis

from stackwatch.store.connection import connect
from stackwatch.store.embedded import embedded_redis
from stackwatch_adapters.sandbox import Sandbox, Webhook

sys.path.append(str(Path(__file__).parents[1]))

from tests.harness.chat import Shown
from tests.harness.slack import LoopbackSlack

LATENCY = 0.1
HOST = "localhost"  # An address would hide whatever holds up the lookup of a name.
# Below the ports that outgoing connections take, one of which could take a free one first.
PORTS = count(20_000 + os.getpid() % 100 * 100)
WEBHOOK_SECRET = "benchmark"
SERVE = [str(Path(sys.executable).with_name("stackwatch")), "serve"]
# No setting lifts the pace, as nobody should do so against GitHub.
SERVE_UNPACED = [
    sys.executable,
    "-c",
    "from stackwatch.store import limiter; limiter.PER_MINUTE = 10**7\n"
    f"import runpy; runpy.run_path({SERVE[0]!r}, run_name='__main__')",
    "serve",
]
# What expires within a minute, such as a lease, is left to the real clock.
AGE = """
for _, key in ipairs(redis.call('KEYS', '*')) do
  local left = redis.call('TTL', key)
  if left > 60 then redis.call('EXPIRE', key, left - ARGV[1]) end
end
"""


class Slack(LoopbackSlack):
    other_channel = ANY  # Every channel exists.

    def __init__(self) -> None:
        super().__init__()
        self.timeline: list[tuple[float, Shown]] = []

    async def __aenter__(self) -> "Slack":
        await super().__aenter__()
        self.url = self.url.replace("127.0.0.1", HOST)
        return self

    def _show(self, shown: Shown) -> None:
        self.timeline.append((monotonic(), shown))
        self.standing[shown.id] = shown

    async def _despite_faults(self, request, write):
        """A message shows before its sender hears so, and a sender killed in between cannot know."""
        response = await super()._despite_faults(request, write)
        await asyncio.sleep(LATENCY)
        return response


@dataclass
class Replica:
    process: asyncio.subprocess.Process
    port: int

    def cpu_seconds(self) -> float:
        """With that of its workers, whether they still run or not."""
        ticks = 0
        for folder in self._family():
            with suppress(OSError):
                ticks += sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        """Its own peak, plus that of each worker that still runs."""
        return self._megabytes("VmHWM:")

    def megabytes(self) -> float:
        return self._megabytes("VmRSS:")

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def _megabytes(self, field: str) -> float:
        kilobytes = 0
        for folder in self._family():
            with suppress(OSError, IndexError):  # It has just ended.
                kilobytes += int((folder / "status").read_text().partition(field)[2].split()[0])
        return kilobytes * 1024 / 1e6

    def _family(self) -> list[Path]:
        own = Path(f"/proc/{self.process.pid}")
        workers = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                workers += [stat.parent] * (stat.read_text().rpartition(")")[2].split()[1] == own.name)
        # Until it has started its program, a worker shows its parent's memory.
        return [own, *(one for one in workers if _command(one) != _command(own))]


def _command(process: Path) -> bytes:
    with suppress(OSError):
        return (process / "cmdline").read_bytes()
    return b""


@dataclass
class Rig:
    hub: Sandbox
    slack: Slack
    redis: Redis
    redis_url: str
    http: aiohttp.ClientSession
    log: Path
    replicas: list[Replica]

    async def start(self, command: list[str] = SERVE, **settings: object) -> Replica:
        """Returns at once. `settings` are named as in the environment, less STACKWATCH_."""
        port = next(filter(_is_free, PORTS))
        environment = {
            **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
            **{f"STACKWATCH_{name.upper()}": str(value) for name, value in settings.items()},
            **self.slack.settings(),
            "STACKWATCH_PORT": str(port),
            "STACKWATCH_LOG_LEVEL": "warning",
            "GITHUB_TOKEN": self.hub.token,
            "GITHUB_API_URL": self.hub.url,
            "GITHUB_WEBHOOK_SECRET": WEBHOOK_SECRET,
            "REDIS_URL": self.redis_url,
        }
        with self.log.open("ab") as log:
            process = await asyncio.create_subprocess_exec(
                *command, env=environment, cwd=self.log.parent, stdout=log, stderr=log
            )
        self.replicas.append(Replica(process, port))
        return self.replicas[-1]

    async def connected(self) -> None:
        await until(lambda: self.slack.connections == len(self.replicas), "every replica to connect", 60)

    async def stop(self, replica: Replica, *, kill: bool = False) -> None:
        self.replicas.remove(replica)
        with suppress(ProcessLookupError):
            replica.process.kill() if kill else replica.process.terminate()
        await replica.process.wait()

    async def deliver(self, webhooks: Iterable[Webhook], to: Replica) -> None:
        """As on GitHub, a delivery that fails is not tried again."""
        url = f"http://127.0.0.1:{to.port}/github/webhook"
        for webhook in webhooks:
            with suppress(aiohttp.ClientError):
                (await self.http.post(url, data=webhook.body, headers=webhook.headers)).release()


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


@asynccontextmanager
async def open_rig(hub: Sandbox) -> AsyncIterator[Rig]:
    # Without this, being terminated would leave the servers running.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    async with AsyncExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="stackwatch-benchmark-")))
        url = await exits.enter_async_context(embedded_redis(folder))
        rig = Rig(
            hub,
            await exits.enter_async_context(Slack()),
            await exits.enter_async_context(connect(url)),
            url,
            await exits.enter_async_context(aiohttp.ClientSession()),
            folder / "serve.log",
            [],
        )
        rig.log.touch()
        try:
            yield rig
        finally:
            for replica in list(rig.replicas):
                await rig.stop(replica, kill=True)
            for line, times in Counter(rig.log.read_text().splitlines()).most_common(20):
                print(f"  logged {times}×: {line}", file=sys.stderr)


class Scores:
    """Prints each figure, and remembers whether any missed its target."""

    def __init__(self) -> None:
        self.missed = False

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def note(self, name: str, figure: object) -> None:
        print(f"  {name:58}{figure}", flush=True)

    def hold(self, name: str, figure: object, target: str, met: bool) -> None:
        self.missed |= not met
        self.note(name, f"{figure}  ({'met' if met else 'MISSED'}: {target})")

    def load(self) -> None:
        self.note("load average", f"{os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


async def until(look: Callable[[], object], what: str, seconds: float) -> None:
    deadline = monotonic() + seconds
    while not look():
        if monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:.0f} s for {what}.")
        await asyncio.sleep(0.1)


async def age_keys(redis: Redis, by: timedelta) -> None:
    """Redis's clock cannot be moved."""
    await redis.eval(AGE, 0, int(by.total_seconds()))


def spelled(number: int) -> str:
    """In letters, which no fingerprint takes for noise."""
    return "".join("ghjkmnpqrs"[int(digit)] for digit in f"{number:05}")


def percentile(values: Iterable[float], rank: int) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * rank / 100) - 1]
