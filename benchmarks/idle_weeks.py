"""The quota that idle watches spend over weeks, as what is cached about them expires.

uv run python benchmarks/idle_weeks.py [DAYS]

Ten stacks stand for 5,000, and are slowed down as those would be. Each gets its routine reading every six hours
of a moved clock, between which trunk moves and Redis's keys are aged.
"""

import asyncio
import re
import sys
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

from rig import Scores, age_keys
from watched import BROKEN_ON_TRUNK, KINDS, REPO, build, ci

from stackwatch.alerts import polling
from stackwatch.app.watching.refresh import refresh
from stackwatch.store.connection import connect
from stackwatch.store.embedded import embedded_redis
from tests.harness.clock import Clock
from tests.harness.slack import LoopbackSlack
from tests.harness.world import World

STACKS, DEPTH, STEP, MOST_AN_HOUR = 5000, 3, timedelta(hours=6), 500


async def main(days: int = 16) -> bool:
    scores, paid = Scores(), Counter()
    polling.MOST_FINISHED_HEADS_A_POLL *= KINDS / STACKS
    with tempfile.TemporaryDirectory(prefix="stackwatch-benchmark-") as folder:
        async with (
            embedded_redis(Path(folder)) as url,
            connect(url) as redis,
            World(redis, Clock(), LoopbackSlack()) as world,
        ):
            hub = world.hub
            repo, stacks = build(hub, KINDS, DEPTH, only_probes=False)
            ours = {str(name) for stack in stacks for pull in stack for name in (pull.number, pull.head.sha)}
            ours |= {str(repo.job(pull, job.name).id) for stack in stacks for pull in stack for job in ci()}
            for stack in stacks:
                await world.chat.ask(f"watch {REPO}#{stack[-1].number}", user=f"U{stack[-1].number}")
            for step in range(timedelta(days=days) // STEP + 1):
                hub.requests.clear()
                for one in await world.bot.store.watches.of_repo(repo.id):
                    await refresh(world.bot, one.watch.id)
                for path in (request.path for request in hub.requests if request.paid and step):
                    if not ours.isdisjoint(re.findall(r"(?<=[/=.])\w+", path.replace("per_page=", ""))):
                        paid[re.sub(r"[0-9a-f]{40}|\d+", "…", path.partition("?")[0])] += 1
                world.clock.now += STEP
                await age_keys(redis, STEP)
                repo.commit(*ci(BROKEN_ON_TRUNK))
    hourly = STACKS / KINDS / days / 24
    scores.heading(f"Quota an hour on the PRs of {STACKS:,} idle stacks, over {days} days")
    for route, times in paid.most_common():
        scores.note(route.removeprefix(f"/repos/{REPO}"), f"{times * hourly:.0f}")
    total = paid.total() * hourly
    scores.hold("in all", f"{total:.0f}", "a tenth of a token's", total <= MOST_AN_HOUR)
    return scores.missed


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
