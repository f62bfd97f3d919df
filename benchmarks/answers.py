"""What an answer costs, on a stack of seven PRs in a busy repository, with GitHub 100 ms away.

    uv run python benchmarks/answers.py [--scale 1 10]

Exits with 1 when a verdict is wrong or a target is missed.
"""

import argparse
import asyncio
import gc
import json
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from time import monotonic, perf_counter, process_time

import aiohttp
from rig import HOST, LATENCY, Rig, Scores, open_rig, percentile, until
from yarl import URL

from stackwatch.app.access import TERMINAL
from stackwatch.app.commands.dispatch import Dispatcher
from stackwatch.app.commands.queries import Asker
from stackwatch.app.core import Bot
from stackwatch.model.chat import Channel, Request
from stackwatch.model.gaps import StillReading
from stackwatch.model.message import Message
from stackwatch.model.report import Verdict
from stackwatch.views.gaps import gap_text
from stackwatch_adapters.main import open_bot
from stackwatch_adapters.sandbox import (
    DRCI,
    Bug,
    GraphBreak,
    Job,
    Pull,
    Sandbox,
    drci_comment,
    failed,
    installed,
    lint_findings,
    lost_runner,
    passed,
    pytest_run,
)
from stackwatch_adapters.sandbox.customs import require_gate, run_bots, with_gate
from stackwatch_adapters.settings import Settings

REPO = "example/robots"
DEPTH, JOBS, RED = 7, 60, 22
MOST_REQUESTS, FIRST_VERDICT_SECONDS, CACHED_MILLISECONDS = 130, 3, 10
COMPLETE_SECONDS = {1: 4.5, 10: 12}  # By scale.
MOST_CPU_SECONDS = 6
CROWD, CACHED_ANSWERS = 21, 1000
TESTS = [f"tests/test_part{n // 100}.py::test_case_{n}" for n in range(2000)]
ONLY_ON_PULLS = "Preview"
A_VERDICT = re.compile("fix here|lower in the stack")  # In a headline, once a cause is the stack's.


@cache
def tested(*failures: Bug | GraphBreak) -> str:
    return f"{installed(torch='2.13.0')}\n{pytest_run(*failures, passing=TESTS)}"


def raising(error: str, module: str) -> Callable[[str], Job]:
    bug = Bug(f"tests/test_{module}.py::test_{module}", error, f"robots/{module}.py", module)
    return lambda name: failed(name, tested(bug))


@dataclass(frozen=True)
class Planted:
    job: str
    jobs: int
    fail: Callable[[str], Job]
    starts: int  # The lowest PR that has it, counted from 0.
    excuse: Verdict | None = None

    @property
    def names(self) -> list[str]:
        return [f"{self.job} ({shard})" for shard in range(self.jobs)]


def plant(scale: int) -> list[Planted]:
    lint = lint_findings(("robots/imitation.py", 223, "F821 undefined name 'warnings'"))
    graph_break = GraphBreak("benchmarks/test_speed.py::test_update", "robots/value.py", "clip")
    upload = "HTTPError: 403 Forbidden: the upload token has expired"
    return [
        Planted("Lint / flake8", scale, lambda name: failed(name, lint), 6),
        Planted("Benchmark / compile", 2 * scale, lambda name: failed(name, tested(graph_break)), 5),
        Planted("Simulators / arm", scale, raising("AttributeError: no action_spec", "env"), 4),
        Planted("Unit tests / cpu", 10 * scale - 1, raising("RuntimeError: remove me", "specs"), 2),
        Planted("Wheels / upload", 5 * scale, lambda name: failed(name, upload), 0, Verdict.TRUNK),
        # One job at any scale, since what fails in three at once is no flake.
        Planted("Distributed / gloo", 1, raising("EOFError: peer left", "rpc"), 5, Verdict.FLAKY),
        Planted("Windows / test", scale, lost_runner, 6, Verdict.INFRA),
        Planted("Nightly / unstable", scale, raising("KeyError: 'rocm'", "device"), 0, Verdict.UNSTABLE),
        Planted(f"{ONLY_ON_PULLS} / docs", scale, raising("KeyError: 'theme'", "site"), 5, Verdict.ELSEWHERE),
    ]


def build(hub: Sandbox, scale: int) -> list[Pull]:
    """150 commits on trunk, 30 of them after the merge base, and 120 other PRs, of which 60 were red."""
    repo, planted = hub.repo(REPO), plant(scale)
    excused = {one.excuse: one for one in planted}
    on_trunk, flake = excused[Verdict.TRUNK], excused[Verdict.FLAKY]
    names = [name for one in planted for name in one.names]
    kinds = ("Unit tests / gpu", "Benchmark / inductor", "Libraries / import", "Wheels / build")
    names += [f"{kinds[n % len(kinds)]} ({n})" for n in range((JOBS - RED) * scale)]

    def ci(broken: Collection[Planted], *, pull: bool = True) -> list[Job]:
        red = {name: one.fail(name) for one in broken for name in one.names}
        ran = (name for name in names if pull or not name.startswith(ONLY_ON_PULLS))
        return with_gate("Unit tests", [red.get(name) or passed(name, tested()) for name in ran])

    require_gate(repo, "Unit tests", "cpu", "gpu")
    for age in range(150, 0, -1):
        with hub.ago(minutes=20 * age):
            commit = repo.commit(*ci([on_trunk], pull=False))
        if age == 31:
            base = commit
    for n in range(120):
        own = Planted("Unit tests / cpu", 2, raising(f"ValueError: size of part{n}", f"part{n}"), 0)
        broken = {0: [own], 1: [excused[Verdict.ELSEWHERE], own], 5: [flake]}.get(n % 6, [])
        with hub.ago(minutes=5 * (125 - n)):
            other = repo.open(*ci([on_trunk, *broken]), author=f"author-{n}")
            if n % 4 == 0:
                run_bots(repo, other)
            if flake in broken:
                repo.rerun(other, *map(passed, flake.names))
    stack: list[Pull] = []
    with hub.ago(minutes=20):
        for level in range(DEPTH):
            jobs = ci([one for one in planted if one.starts <= level])
            stack.append(repo.open(*jobs, on=stack[-1] if stack else base, ghstack=True))
            run_bots(repo, stack[-1])
            red = {
                job.name: "Process completed with exit code 1." for job in jobs if job.conclusion != "success"
            }
            repo.comment(stack[-1], DRCI, drci_comment(repo, stack[-1], new=red))
        repo.list_stack(*stack)
    return stack


async def wrong_verdicts(bot: Bot, stack: list[Pull], level: int, scale: int) -> list[str]:
    """Of the report that the chat was just shown."""
    report = await (await Asker(bot, TERMINAL).reports(REPO)).pull(stack[level].number)
    expected = {
        (frozenset(one.names), one.excuse, ())
        if one.excuse
        else (
            frozenset(one.names),
            Verdict.NEW if one.starts == level else Verdict.INHERITED,
            (stack[one.starts].number,),
        )
        for one in plant(scale)
        if one.starts <= level
    }
    found = {(frozenset(job.name for job in one.jobs), one.verdict, one.suspects) for one in report.causes}
    return [
        *(f"{min(jobs)} is {verdict} {suspects}" for jobs, verdict, suspects in found - expected),
        *(f"{min(jobs)} should be {verdict} {suspects}" for jobs, verdict, suspects in expected - found),
        *map(str, report.gaps),
    ]


async def ask_in_chat(rig: Rig, pull: Pull, who: int) -> tuple[float, float]:
    """The seconds until the first message with a verdict, and until the whole answer."""
    channel, started = f"C{who}", monotonic()

    def times(*, whole: bool) -> list[float]:
        here = ((at, shown) for at, shown in rig.slack.timeline if shown.channel == channel)
        return [at - started for at, shown in here if (is_whole if whole else A_VERDICT.search)(shown.text)]

    def is_whole(text: str) -> bool:
        return f"#{pull.number}" in text and gap_text(StillReading()) not in text

    await rig.slack.type(f"{REPO}#{pull.number}", channel=channel, user=f"U{who}")
    await until(lambda: times(whole=True), f"the answer on #{pull.number}", 300)
    return times(whole=False)[0], times(whole=True)[0]


async def time_cached(bot: Bot, pull: Pull) -> list[float]:
    """In milliseconds, from the command's text to the finished message."""
    commands, took = Dispatcher(bot), []

    async def reply(message: Message, **_: bool) -> None:
        if f"#{pull.number}" not in message.headline.text:
            raise RuntimeError(f"That is no answer: {message.headline.text}")

    for n in range(CACHED_ANSWERS):
        started = perf_counter()
        await commands.handle(Request(Channel("slack", "C0"), f"U{n}", f"{REPO}#{pull.number}"), reply)
        took.append((perf_counter() - started) * 1000)
    return took


async def one_at_a_time(rig: Rig, stack: list[Pull], scale: int, scores: Scores) -> None:
    hub = rig.hub
    # A slow machine must not see the report go stale while it is being timed.
    replica = await rig.start(fresh_seconds=300)
    await rig.connected()
    chosen = {"github_token": hub.token, "github_api_url": hub.url, "redis_url": rig.redis_url}
    async with open_bot(Settings.model_validate(chosen | {"fresh_seconds": 300}), {}) as (bot, _):
        for name, level in (("cold", DEPTH - 1), ("next PR down", DEPTH - 2)):
            hub.requests.clear()
            cpu, logs = replica.cpu_seconds(), hub.downloads.total()
            first, whole = await ask_in_chat(rig, stack[level], level)
            sent = len(hub.requests)
            requests = f"{sent}, {hub.quota_used} paid, {hub.downloads.total() - logs} for logs"
            is_cold = level == DEPTH - 1  # The next answer starts with the limiter's burst used up.
            if scale == 1:
                scores.hold(f"{name}: requests", requests, f"at most {MOST_REQUESTS}", sent <= MOST_REQUESTS)
            else:
                scores.note(f"{name}: requests", requests)
            for what, seconds, most in (
                ("first verdict", first, FIRST_VERDICT_SECONDS if scale == 1 else None),
                ("whole answer", whole, COMPLETE_SECONDS.get(scale)),
                ("CPU", replica.cpu_seconds() - cpu, MOST_CPU_SECONDS if scale in COMPLETE_SECONDS else None),
            ):
                if most and is_cold:
                    scores.hold(f"{name}: {what}", f"{seconds:.1f} s", f"within {most} s", seconds <= most)
                else:
                    scores.note(f"{name}: {what}", f"{seconds:.1f} s")
            wrong = await wrong_verdicts(bot, stack, level, scale)
            scores.hold(f"{name}: wrong verdicts and gaps", wrong or 0, "none", not wrong)
        most = max(hub.downloads.values())
        scores.hold("most downloads of one log", most, "1", most == 1)
        hub.requests.clear()
        gc.freeze()  # The simulated repository is in this process too.
        cpu = process_time()
        took = await time_cached(bot, stack[-1])
        scores.note("cached: CPU", f"{(process_time() - cpu) * 1000 / CACHED_ANSWERS:.1f} ms")
    p50, p99 = percentile(took, 50), percentile(took, 99)
    target = f"p99 under {CACHED_MILLISECONDS} ms"
    scores.hold("cached: p50, p99", f"{p50:.1f} ms, {p99:.1f} ms", target, p99 < CACHED_MILLISECONDS)
    scores.hold("cached: requests", len(hub.requests), "none", not hub.requests)
    scores.note("peak memory", f"{replica.peak_megabytes():.0f} MB")


async def by_hand(hub: Sandbox, http: aiohttp.ClientSession, stack: list[Pull], scores: Scores) -> None:
    """The baseline: list the checks of the stack and its base, and download each red log, one after another."""
    hub.requests.clear()
    size, started = 0, monotonic()

    async def get(url: str) -> tuple[bytes, str | None]:
        nonlocal size
        token = {"Authorization": f"Bearer {hub.token}"}
        async with http.get(url, headers=token, allow_redirects=False, raise_for_status=True) as response:
            body, following = await response.read(), response.links.get("next")
        if signed := response.headers.get("Location"):
            async with http.get(URL(signed, encoded=True), raise_for_status=True) as response:
                body = await response.read()
        size += len(body)
        return body, str(following["url"]) if following else None

    root, heads = f"{hub.url}/repos/{REPO}", [pull.head.sha for pull in stack]
    base = json.loads((await get(f"{root}/compare/main...{heads[0]}?per_page=1"))[0])["merge_base_commit"][
        "sha"
    ]
    for sha in (base, *heads):
        url = f"{root}/commits/{sha}/check-runs?per_page=100"
        while url:
            body, url = await get(url)
            for job in json.loads(body)["check_runs"]:
                if job["conclusion"] == "failure" and job["app"]["slug"] == "github-actions":
                    await get(f"{root}/actions/jobs/{job['id']}/logs")
    took = f"{len(hub.requests)}, {size / 1e6:.0f} MB, {monotonic() - started:.1f} s"
    scores.note("by hand: requests, bytes, time", took)


async def all_at_once(rig: Rig, stack: list[Pull], scores: Scores) -> None:
    hub = rig.hub
    hub.requests.clear()
    hub.downloads.clear()
    for _ in range(2):
        await rig.start()
    await rig.connected()
    times = await asyncio.gather(*(ask_in_chat(rig, stack[-1], who) for who in range(CROWD)))
    name, most = f"{CROWD} at once on 2 replicas", max(hub.downloads.values())
    scores.note(f"{name}: requests", f"{len(hub.requests)}, {hub.quota_used} paid")
    scores.note(f"{name}: last whole answer", f"{max(whole for _, whole in times):.1f} s")
    scores.hold(f"{name}: most downloads of one log", f"{most}, of {len(hub.downloads)} logs", "1", most == 1)


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10], help="times the jobs")
    scores = Scores()
    for scale in parser.parse_args().scale:
        scores.heading(f"{DEPTH} PRs, {JOBS * scale} jobs each, {RED * scale} red on the top one")
        async with Sandbox(latency=LATENCY, host=HOST) as hub:
            stack = build(hub, scale)
            async with open_rig(hub) as rig:
                await one_at_a_time(rig, stack, scale, scores)
            async with open_rig(hub) as rig:
                await all_at_once(rig, stack, scores)
                if scale == 1:  # Ten times the logs would take minutes.
                    await by_hand(hub, rig.http, stack, scores)
        scores.load()
    return int(scores.missed)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
