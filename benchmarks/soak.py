"""Whether one process, and Redis, level off over months of pushes.

uv run python benchmarks/soak.py [PUSHES]

One channel watches ten PRs. Each is broken by a new cause and mended in turn, and after twenty pushes gives way
to a new PR. After each ten pushes a day passes: the bot's clock and GitHub's move on, and Redis's keys are aged.
What is kept longest is kept for 90 days, so under 1,800 pushes Redis is still growing, and the run fails.
"""

import asyncio
import re
import signal
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from rig import HOST, WEBHOOK_SECRET, Rig, Scores, age_keys, open_rig, spelled, until

from stackwatch_adapters.sandbox import Bug, Pull, Sandbox, failed, passed, pytest_run

REPO, JOB, CHANNEL = "example/robots", "CI / test", "C1"
AT_ONCE, PUSHES_TO_EACH, SAMPLES = 10, 20, 10
MOST_GROWTH = {"megabytes": 0.05, "blocks": 0.02, "descriptors": 0.25, "redis_bytes": 0.05, "keys": 0.05}
SERVE = [sys.executable, str(Path(__file__).with_name("soak_serve.py").resolve()), "serve"]
SIZES = """
local sizes = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  table.insert(sizes, {key, redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)})
end
return sizes
"""


@dataclass(frozen=True)
class Sample:
    megabytes: float
    blocks: int
    descriptors: int
    by_kind: Counter[str]  # Redis's bytes.
    keys: int
    lasting_keys: int

    @property
    def redis_bytes(self) -> int:
        return self.by_kind.total()


class Clock:
    ahead = timedelta(0)

    def __call__(self) -> datetime:
        return datetime.now(UTC) + self.ahead


class Team:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.repo = rig.hub.repo(REPO)
        self.repo.commit(passed(JOB, pytest_run()))
        self.pulls: list[Pull] = []
        self.causes = count()
        self.expected = 0

    def heard(self) -> int:
        return sum(shown.kind in ("post", "thread") for _, shown in self.rig.slack.timeline)

    async def hear(self, messages: int) -> None:
        self.expected += messages
        one_for_each = [hook for hook in self.rig.hub.take_webhooks() if hook.event == "pull_request"]
        await self.rig.deliver(one_for_each, self.rig.replicas[0])
        await until(lambda: self.heard() >= self.expected, f"message {self.expected}", 120)

    async def replace_pulls(self) -> None:
        for pull in self.pulls:
            self.repo.close(pull)
        await self.hear(len(self.pulls))
        self.pulls = [self.repo.open(passed(JOB, pytest_run())) for _ in range(AT_ONCE)]
        timeline = self.rig.slack.timeline
        since = len(timeline)
        for pull in self.pulls:
            await self.rig.slack.type(f"watch {REPO}#{pull.number}", channel=CHANNEL, user=f"U{pull.number}")
        await self.hear(AT_ONCE)
        cards = {shown.id for _, shown in timeline[since:] if shown.kind == "post"}
        await until(
            lambda: cards <= {one.id for _, one in timeline[since:] if one.kind == "edit"}, "cards", 120
        )

    async def push(self, *, breaking: bool) -> None:
        for pull in self.pulls:
            word = spelled(next(self.causes))
            bug = Bug(f"tests/test_{word}.py::test_it", f"KeyError: '{word}'", f"{word}.py")
            self.repo.push(pull, failed(JOB, pytest_run(bug)) if breaking else passed(JOB, pytest_run()))
        await self.hear(AT_ONCE)


async def ask(rig: Rig, number: signal.Signals, file: str) -> int:
    answer = rig.log.with_name(file)
    answer.write_text("")
    rig.replicas[0].process.send_signal(number)
    await until(answer.read_text, f"the bot's {file}", 60)
    return int(answer.read_text())


async def sample(rig: Rig) -> Sample:
    await asyncio.sleep(3)  # For the last edits, the history and the keys that were aged.
    replica, keys, by_kind = rig.replicas[0], (await rig.redis.info())["db0"], Counter()
    for key, size in await rig.redis.eval(SIZES, 0):
        by_kind[re.sub(r"[0-9a-f-]{10,}|\d+", "…", key.decode())] += size
    blocks = await ask(rig, signal.SIGUSR2, "blocks")
    lasting = keys["keys"] - keys["expires"]
    return Sample(replica.megabytes(), blocks, replica.descriptors(), by_kind, keys["keys"], lasting)


async def main(pushes: int = 2000) -> bool:
    scores, samples, days, clock = Scores(), [], pushes // AT_ONCE, Clock()
    sandbox = Sandbox(clock, quota=None, webhook_secret=WEBHOOK_SECRET, host=HOST)
    async with sandbox as hub, open_rig(hub) as rig:
        team = Team(rig)
        replica = await rig.start(SERVE, settle_seconds=0, poll_seconds=5)
        await rig.connected()
        scores.heading(
            "After so many pushes: memory, Python's blocks, descriptors, Redis's data, keys, lasting keys"
        )
        for day in range(days):
            if day % PUSHES_TO_EACH == 0:
                await team.replace_pulls()
            await team.push(breaking=day % 2 == 0)
            clock.ahead = timedelta(days=await ask(rig, signal.SIGUSR1, "days"))
            await age_keys(rig.redis, timedelta(days=1))
            if (day + 1) % max(days // SAMPLES, 1) == 0:
                samples.append(one := await sample(rig))
                figures = f"{one.megabytes:.1f} MB, {one.blocks:,}, {one.descriptors}, {one.redis_bytes / 1e6:.2f} MB"
                scores.note(f"{(day + 1) * AT_ONCE:,}", f"{figures}, {one.keys:,}, {one.lasting_keys}")
        scores.heading("In all")
        scores.hold("messages", f"{team.heard():,}", f"{team.expected:,}", team.heard() == team.expected)
        middle, last = samples[len(samples) // 2 - 1], samples[-1]
        for field, most in MOST_GROWTH.items():
            growth = getattr(last, field) / getattr(middle, field) - 1
            scores.hold(
                f"growth in the second half: {field}", f"{growth:+.1%}", f"{most:.0%}", growth <= most
            )
        for kind, grown in (last.by_kind - middle.by_kind).most_common(5):
            scores.note("", f"{grown:+7,} bytes {kind}")
        scores.note("CPU of the process", f"{replica.cpu_seconds():.0f} s")
        scores.load()
    return scores.missed


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
