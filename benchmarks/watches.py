"""What watches cost, how soon they tell, and whether killing replicas loses or repeats an alert.

    uv run python benchmarks/watches.py scale [--stacks 5000] [--depth 3] [--polls 3]
    uv run python benchmarks/watches.py overload [--stacks 30]
    uv run python benchmarks/watches.py kills [--stacks 200]

Exits with 1 when a target is missed.
"""

import argparse
import asyncio
import random
import re
import sys
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from time import monotonic

from rig import (
    HOST,
    LATENCY,
    SERVE_UNPACED,
    WEBHOOK_SECRET,
    Rig,
    Scores,
    open_rig,
    percentile,
    spelled,
    until,
)
from watched import ALWAYS_READ, BROKEN_ON_TRUNK, KINDS, RED_KINDS, REPO, UNIT, build, ci, raising, watch_all

from stackwatch.app.collecting.background import LEFT_TO_OTHERS
from stackwatch.app.config import Config
from stackwatch.store.store import Store
from stackwatch_adapters.sandbox import Pull, Repository, Request, Sandbox, gate, running
from stackwatch_adapters.sandbox.customs import GATE, run_bots

POLL, SETTLE = Config().poll.total_seconds(), Config().settle.total_seconds()
QUOTA, PER_MINUTE, MEGABYTES, MOST_CPU = 5000, 900, 400, 0.25
PAST_SETTLING_SECONDS, SECONDS_TO_READ = 2, 10
# A failure costs about 30 requests of quota, so the token could not pay for these rates for long.
BY_WEBHOOK, BY_POLL, SECONDS_APART = 10, 6, 20
POLLS_FOR_THE_DELAYS = 5


@dataclass
class Scene:
    rig: Rig
    repo: Repository
    stacks: list[list[Pull]]
    cards: dict[int, str]  # By the top PR's number.

    async def send_webhooks(self, *, drop: bool = False) -> None:
        due = self.rig.hub.take_webhooks()
        if not drop:
            await self.rig.deliver(due, random.choice(self.rig.replicas))

    async def start_ci(self, pull: Pull, *, rerun: bool = False, webhook: bool = False) -> float:
        """The seconds from a push or a re-run until the card shows that CI is running."""
        timeline, started = self.rig.slack.timeline, monotonic()
        since = len(timeline)

        def edits() -> list[float]:
            of_card = ((at, shown) for at, shown in timeline[since:] if shown.id == self.cards[pull.number])
            return [at for at, shown in of_card if "running" in shown.text]

        if rerun:
            self.repo.rerun(pull, running(UNIT))
        else:
            self.repo.push(pull, *ci(running(UNIT)))
        await self.send_webhooks(drop=not webhook)
        await until(edits, f"CI on #{pull.number} to be noticed", 5 * POLL)
        return edits()[0] - started

    async def fail(self, pull: Pull, *, webhook: bool) -> float:
        """The seconds from the end of the job to its alert."""
        started = monotonic()
        broken = raising(UNIT, f"broke_{spelled(pull.number)}")
        self.repo.finish(pull, broken, gate(f"Unit tests / {GATE}", broken))
        await self.send_webhooks(drop=not webhook)
        await until(lambda: self.alerts(pull), f"the alert on #{pull.number}", 5 * POLL)
        return self.alerts(pull)[0] - started

    def news(self) -> list[tuple[float, str]]:
        """All that was said since the set-up, other than by an edit."""
        return [(at, shown.text) for at, shown in self.rig.slack.timeline if shown.kind != "edit"]

    def alerts(self, pull: Pull) -> list[float]:
        error, blamed = f"broke_{spelled(pull.number)}", f"#{pull.number}"
        return [at for at, text in self.news() if error in text and blamed in text]

    async def bustle(self) -> None:
        """Other people: a PR every 3 s, half of them red, and a commit on trunk every minute."""
        for n in count():
            own = [raising(UNIT, f"other_{spelled(n)}")] * (n % 2)
            run_bots(self.repo, self.repo.open(*ci(*own), author=f"passer-{n}"))
            if n % 20 == 0:
                self.repo.commit(*ci(BROKEN_ON_TRUNK))
            await self.send_webhooks()
            await asyncio.sleep(3)


@asynccontextmanager
async def watched(
    stacks: int, depth: int, scores: Scores, *, only_probes: bool = False, polls: int | None = None
) -> AsyncIterator[Scene]:
    async with Sandbox(quota=None, host=HOST) as hub, open_rig(hub) as rig:
        repo, built = build(hub, stacks, depth, only_probes)
        cards = await watch_all(rig, built, polls, scores)
        rig.slack.timeline.clear()
        hub.requests.clear()
        hub.latency, hub.webhook_secret = LATENCY, WEBHOOK_SECRET
        yield Scene(rig, repo, built, cards)


@asynccontextmanager
async def busy_and_limited(scene: Scene, **settings: object) -> AsyncIterator[None]:
    """One `stackwatch serve` as it is shipped, under one token's quota."""
    scene.rig.hub.accounts.quota = QUOTA
    # History takes this much at once and then paces itself, so that a few minutes can stand for the hour.
    scene.rig.hub.leave_quota(int(QUOTA * 2 * LEFT_TO_OTHERS))
    await scene.rig.start(**settings)
    await scene.rig.connected()
    async with asyncio.TaskGroup() as group:
        others = group.create_task(scene.bustle())
        yield
        others.cancel()


def hold_the_ceiling(requests: Sequence[Request], scores: Scores) -> None:
    most = start = 0
    for end, request in enumerate(requests):
        while request.at - requests[start].at >= timedelta(minutes=1):
            start += 1
        most = max(most, end + 1 - start)
    scores.hold("most requests in any minute", most, f"at most {PER_MINUTE}", most <= PER_MINUTE)


async def scrape(rig: Rig, seconds: float) -> tuple[float, int, float]:
    """For so long: the poll's greatest lag, the most outages on record, and the slowest answer."""
    end, lags, outages, took = monotonic() + seconds, [], [], []
    while (began := monotonic()) < end:
        async with rig.http.get(f"http://127.0.0.1:{rig.replicas[0].port}/metrics") as response:
            lags.append(
                float(re.search(r"^stackwatch_poll_lag_seconds (.+)", await response.text(), re.M)[1])
            )
        took.append(monotonic() - began)
        # The metric counts an outage only after 15 minutes.
        outages.append(sum(len(state.troubles) for state in await Store(rig.redis).channels.all()))
        await asyncio.sleep(min(2, end - monotonic()))
    return max(lags), max(outages), max(took)


async def idle(scene: Scene, polls: int, scores: Scores) -> None:
    """Watches are spread evenly over the polls, so a few polls stand for the hour."""
    rig, seconds = scene.rig, polls * POLL
    [replica] = rig.replicas

    async def redis_cpu() -> float:
        used = await rig.redis.info("cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    await asyncio.sleep(POLL - 5)  # The first poll finds all that is shared three hours old.
    since, cpu, of_redis = len(rig.hub.requests), replica.cpu_seconds(), await redis_cpu()
    lag, blind, slowest = await scrape(rig, seconds)
    requests, hourly = rig.hub.requests[since:], 3600 / seconds
    cpu, of_redis = replica.cpu_seconds() - cpu, await redis_cpu() - of_redis
    paid = [request.path for request in requests if request.paid]
    ours = {name for stack in scene.stacks for pull in stack for name in (str(pull.number), pull.head.sha)}
    named = re.compile(r"(?<=/pulls/)\d+|(?<=/issues/)\d+|[0-9a-f]{40}")
    own = sum(not ours.isdisjoint(named.findall(path)) for path in paid)
    shared = (len(paid) - own) * hourly
    scores.note("idle: requests a minute", f"{len(requests) * hourly / 60:,.0f}")
    scores.hold("idle: quota an hour, on watched PRs", f"{own * hourly:,.0f}", "none", not own)
    scores.hold(
        "idle: quota an hour, on the repository and its history",
        f"{shared:,.0f}",
        "70% of a token's",
        shared < QUOTA * 0.7,
    )
    for route, times in Counter(re.sub(r"[0-9a-f]{40}|\d{3,}", "…", path) for path in paid).most_common(8):
        scores.note("", f"{times * hourly:5.0f} {route.removeprefix(f'/repos/{REPO}') or '/'}")
    used = f"{cpu / seconds:.1%}, {of_redis / seconds:.1%} of a core"
    scores.hold("idle: CPU of the process, of Redis", used, f"{MOST_CPU:.0%}", cpu / seconds <= MOST_CPU)
    scores.hold("idle: most lag of the poll", f"{lag:.0f} s", "under one interval", lag < POLL)
    scores.hold("idle: watches that cannot read", blind, "none", not blind)
    scores.note("idle: slowest answer of /metrics", f"{slowest:.2f} s")
    scores.hold("idle: messages", len(scene.news()), "none", not scene.news())


async def delays(scene: Scene, scores: Scores) -> None:
    """Half of the stacks get a push and half a re-run. Then the job fails."""
    tops = [stack[-1] for n, stack in enumerate(scene.stacks[:ALWAYS_READ]) if n % KINDS >= RED_KINDS]

    async def by_webhook(n: int) -> tuple[float, float]:
        await asyncio.sleep(SECONDS_APART * n + random.random())
        started = await scene.start_ci(tops[n], rerun=bool(n % 2), webhook=True)
        await asyncio.sleep(10)
        return started, await scene.fail(tops[n], webhook=True) - SETTLE

    async def by_poll(n: int) -> tuple[float, float]:
        """CI starts and ends at even steps through the interval between polls."""
        await asyncio.sleep(POLL * n / BY_POLL)
        started = await scene.start_ci(tops[-1 - n], rerun=bool(n % 2))
        await asyncio.sleep(POLL * n / BY_POLL)
        return started, await scene.fail(tops[-1 - n], webhook=False) - SETTLE

    hooked, polled = await asyncio.gather(
        asyncio.gather(*map(by_webhook, range(BY_WEBHOOK))), asyncio.gather(*map(by_poll, range(BY_POLL)))
    )
    for way, took, rank, limits in (
        ("webhook", hooked, 95, (SECONDS_TO_READ, SECONDS_TO_READ, PAST_SETTLING_SECONDS)),
        ("poll", polled, 100, [POLL + 2 * SECONDS_TO_READ] * 3),
    ):
        started, ended = zip(*took, strict=True)
        news = {
            "push to card": started[::2],
            "re-run to card": started[1::2],
            "job to alert, past settling": ended,
        }
        for (name, seconds), limit in zip(news.items(), limits, strict=True):
            worst = percentile(seconds, rank)
            figure = f"{percentile(seconds, 50):.1f} s, {worst:.1f} s"
            scores.hold(f"by {way}, {name}: p50, p{rank}", figure, f"{limit:g} s", worst <= limit)
    told = len(scene.news())
    scores.hold("messages", told, "one for each failure", told == BY_WEBHOOK + BY_POLL)


async def scale(options: argparse.Namespace, scores: Scores) -> None:
    """Under 1,000 PRs, a re-run that no webhook reports waits for up to ten polls, which this does not allow for."""
    for stacks in options.stacks or [5000]:
        scores.heading(f"{stacks:,} stacks of {options.depth} PRs, with default settings")
        polls = 1 + options.polls + POLLS_FOR_THE_DELAYS
        async with watched(stacks, options.depth, scores, polls=polls) as scene, busy_and_limited(scene):
            await idle(scene, options.polls, scores)
            scores.load()
            await delays(scene, scores)
            hold_the_ceiling(scene.rig.hub.requests, scores)
            peak = scene.rig.replicas[0].peak_megabytes()
            scores.hold("peak memory", f"{peak:.0f} MB", f"under {MEGABYTES}", peak < MEGABYTES)
            scores.load()


async def overload(options: argparse.Namespace, scores: Scores) -> None:
    """The interval shrinks with the stacks, so the limiter is asked for as much as by 1,000 at the default."""
    [stacks] = options.stacks or [30]
    poll, reading = POLL * stacks / 1000, 4
    scores.heading(
        f"{stacks} green stacks of 7 PRs with an outside check, polled every {poll:g} s, with no webhooks"
    )
    async with watched(stacks, 7, scores, only_probes=True) as scene:
        scene.rig.hub.webhook_secret = None
        async with busy_and_limited(scene, poll_seconds=poll, settle_seconds=0):
            await asyncio.sleep(15)  # Until the limiter's burst is spent.
            tops = [stack[-1] for stack in scene.stacks[4::5]][:6]
            pushes, failures = [], []
            for pull in tops:
                pushes.append(await scene.start_ci(pull))
                await asyncio.sleep(random.uniform(0, poll))
                failures.append(await scene.fail(pull, webhook=False))
                await asyncio.sleep(random.uniform(0, poll))
    for name, took in (("push to card", pushes), ("job to alert", failures)):
        figure = f"{percentile(took, 50):.1f} s, {max(took):.1f} s"
        target = f"one interval and {reading} s to read"
        scores.hold(f"{name}: p50, most", figure, target, max(took) <= poll + reading)
    hold_the_ceiling(scene.rig.hub.requests, scores)
    scores.load()


async def kills(options: argparse.Namespace, scores: Scores) -> None:
    [stacks], settings = options.stacks or [200], {"poll_seconds": 10, "settle_seconds": 2}
    scores.heading(f"{stacks} stacks of {options.depth} PRs break, while one of three replicas keeps dying")
    async with watched(stacks, options.depth, scores) as scene:
        rig, tops, killed = scene.rig, [stack[-1] for stack in scene.stacks], 0
        for _ in range(3):
            await rig.start(SERVE_UNPACED, **settings)
        await rig.connected()

        # Stacks that are ten apart share a channel. In every other such pair, both get the same error at once.
        pairs = [(tops[n], tops[n + 10]) for n in range(stacks - 10) if n // 10 % 2 == 0]
        errors = {
            pull: f"broke_{spelled((pair[0] if n % 2 else pull).number)}"
            for n, pair in enumerate(pairs)
            for pull in pair
        }

        async def break_them() -> None:
            for n, pair in enumerate(pairs):
                for pull in pair:
                    scene.repo.push(pull, *ci(raising(UNIT, errors[pull])))
                    await scene.send_webhooks(drop=n % 4 < 2)
                await asyncio.sleep(0.8)

        def times_told() -> list[int]:
            news = scene.news()
            return [sum(error in text for _, text in news) for error in set(errors.values())]

        def untold() -> int:
            return times_told().count(0)

        breaking, started = asyncio.create_task(break_them()), monotonic()
        while untold() and monotonic() - started < stacks * 0.4 + 120:
            await asyncio.sleep(random.uniform(0, 2))
            # The oldest is the one most surely at work.
            await rig.stop(rig.replicas[0], kill=True)
            await rig.start(SERVE_UNPACED, **settings)
            killed += 1
            await rig.connected()  # On a slow machine, all three would otherwise die while still starting.
        await breaking
        took = monotonic() - started
        with suppress(TimeoutError):
            await until(lambda: not untold(), "the last alerts", 120)
        await asyncio.sleep(25)  # Time for a dead replica's tasks to be taken over, and to repeat themselves.
        repeated = sum(max(times - 1, 0) for times in times_told())
        others = len(scene.news()) - sum(times_told())
        scores.note(
            "errors, and those that two watches of a channel met", f"{len(times_told())}, {len(pairs) // 2}"
        )
        scores.note("kills", f"{killed} in {took:.0f} s")
        scores.note(
            "sends of unknown outcome, looked for in the channel", rig.slack.count("conversations.history")
        )
        scores.note("requests", f"{len(rig.hub.requests):,}, {rig.hub.quota_used:,} paid")
        scores.hold("alerts lost", untold(), "none", not untold())
        scores.hold("alerts repeated", repeated, "none", not repeated)
        scores.hold("other messages", others, "none", not others)
        scores.load()


def main() -> int:
    parts = {part.__name__: part for part in (scale, overload, kills)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--stacks", type=int, nargs="+")
    parser.add_argument("--depth", type=int, default=3, help="PRs in a stack")
    parser.add_argument("--polls", type=int, default=3, help="how many the idle figures are taken over")
    options, scores = parser.parse_args(), Scores()
    random.seed(0)
    asyncio.run(parts[options.part](options, scores))
    return int(scores.missed)


if __name__ == "__main__":
    sys.exit(main())
