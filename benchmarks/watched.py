"""The set-up of the watch benchmarks: a repository of stacks, each watched and read three hours ago.

The first readings run in this process, with no latency, pace or quota. One takes a third of a CPU second, so in a
large set-up only the watches that the bot is due to look at are read. The others are stored as copies of those,
with their own PRs. Nothing of theirs is cached, so a look at one shows as quota spent on a watched PR.
"""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from rig import Rig, Scores, spelled

from stackwatch.alerts.polling import (
    FINISHED_HEADS_EVERY,
    MOST_POLLS_BETWEEN,
    POLLS_BETWEEN,
    is_due,
    slowdown,
)
from stackwatch.app.commands.subscriptions import MOST_WATCHES_IN_A_CHANNEL
from stackwatch.app.config import Config
from stackwatch.app.core import Bot
from stackwatch.app.watching.deliver import deliver
from stackwatch.app.watching.outbox_items import card_key
from stackwatch.app.watching.refresh import refresh
from stackwatch.github import Credentials, GitHub
from stackwatch.model.chat import Channel
from stackwatch.model.commands import Topic
from stackwatch.model.watch import PollRate, Scope, Watch
from stackwatch.store.cache import Cache
from stackwatch.store.store import Store
from stackwatch.triage.evidence import PAGE
from stackwatch.views import news
from stackwatch_adapters.sandbox import Bug, Job, Pull, Repository, Sandbox, failed, passed, pytest_run
from stackwatch_adapters.sandbox.customs import require_gate, with_gate
from tests.harness.world import ManualScheduler

REPO = "example/robots"
UNIT, WHEEL, UNSTABLE = "Unit tests / cpu", "Wheels / upload", "Nightly / unstable"
NAMES = [UNIT, WHEEL, UNSTABLE, "Benchmark / compile", *(f"Unit tests / gpu ({n})" for n in range(56))]
GREEN = {name: passed(name, pytest_run()) for name in NAMES}
BROKEN_ON_TRUNK = failed(WHEEL, "HTTPError: 403 Forbidden: the upload token has expired")
KINDS, RED_KINDS = 10, 4
ALWAYS_READ = 30  # The oldest stacks, on which the benchmarks make news.
READ_AT_ONCE = 12


def ci(*unlike_green: Job) -> list[Job]:
    return with_gate("Unit tests", list((GREEN | {job.name: job for job in unlike_green}).values()))


def raising(job: str, word: str) -> Job:
    return failed(job, pytest_run(Bug(f"tests/test_{word}.py::test_it", f"KeyError: '{word}'", f"{word}.py")))


def build(hub: Sandbox, stacks: int, depth: int, only_probes: bool) -> tuple[Repository, list[list[Pull]]]:
    """Of every ten stacks, two have a failure of their own, one has trunk's, and one an unstable job's.

    With `only_probes` all are green, so none is read again, and an outside check triples each head's probe.
    """
    repo = hub.repo(REPO)
    repo.shows_last_push = True
    require_gate(repo, "Unit tests", "cpu", "gpu")
    built = []
    with hub.ago(days=4):
        repo.commit(*ci(BROKEN_ON_TRUNK))
    for n in range(stacks):
        own = raising(UNIT, f"old_{spelled(n)}")
        red = {0: [own], 1: [own], 2: [BROKEN_ON_TRUNK], 3: [raising(UNSTABLE, "rocm")]}.get(n % KINDS, [])
        red = [] if only_probes else red
        with hub.ago(days=3 - n / stacks):
            bottom = ci(*red) if red == [BROKEN_ON_TRUNK] else ci()
            built.append(repo.ghstack(bottom, *[ci(*red)] * (depth - 1), author=f"author-{n}"))
            for pull in built[-1] if only_probes else ():
                repo.status(pull, "coverage", "success")
    return repo, built


async def watch_all(
    rig: Rig, stacks: Sequence[Sequence[Pull]], polls: int | None, scores: Scores
) -> dict[int, str]:
    """Watch each stack, and return the cards by the top PR's number. With `polls`, read only what so many need."""

    def clock() -> datetime:
        return datetime.now(UTC) - timedelta(hours=3)

    store, chat, hub = Store(rig.redis), rig.slack.adapter(), rig.hub
    async with GitHub(
        rig.redis, Cache(rig.redis), Credentials(hub.token), hub.url, clock, per_minute=10**7
    ) as github:
        bot = Bot(Config(), clock, github, store, {"slack": chat}, ManualScheduler(clock))
        repo = await github.reader(urgent=True).repo(REPO)
        # History begins today, so the collector only keeps up, as it does once it has read its 30 days.
        await store.histories.of(repo.id).drop_day(hub.now().date() - timedelta(days=1))
        count = max(10, -(-len(stacks) // MOST_WATCHES_IN_A_CHANNEL))
        channels = [Channel("slack", f"C{n}") for n in range(count)]
        watches = [
            Watch(
                random.randbytes(5).hex(), channels[n % count], repo, Scope.STACK, tuple(Topic), "", clock(),
                tuple(pull.number for pull in stack),
            )
            for n, stack in enumerate(stacks)
        ]  # fmt: skip
        to_read = _looked_at(watches, polls) if polls else range(len(watches))
        waiting, before = iter(to_read), await _redis_bytes(rig)

        async def read() -> None:
            for n in waiting:
                card = await chat.post(
                    watches[n].channel.id, news.first_card(watches[n]), card_key(watches[n])
                )
                watches[n] = replace(watches[n], card=card)
                await store.watches.save(watches[n])
                await refresh(bot, watches[n].id)

        await asyncio.gather(*(read() for _ in range(READ_AT_ONCE)))
        await asyncio.gather(*(deliver(bot, channel.key) for channel in channels))
        await chat.close()
    each = (await _redis_bytes(rig) - before) / len(to_read)
    scores.note(
        "stacks read; for each, quota and Redis",
        f"{len(to_read)}; {hub.quota_used / len(to_read):.0f}, {each / 1000:.0f} KB",
    )
    for n in sorted(set(range(len(watches))) - set(to_read)):
        await _copy(store, watches[n % KINDS], watches[n], stacks[n])
    if await store.watches.count_members() != {repo.id: sum(map(len, stacks))}:
        raise RuntimeError("The watches do not follow every PR.")
    return {watch.pulls[-1]: watch.card for watch in watches}


def _looked_at(watches: Sequence[Watch], polls: int) -> list[int]:
    """The places of the oldest, of those on the first page of PRs, and of those with a probe or reading due."""
    depth = len(watches[0].pulls)
    slower = slowdown(depth * len(watches))
    rates = FINISHED_HEADS_EVERY * slower, min(POLLS_BETWEEN[PollRate.SELDOM] * slower, MOST_POLLS_BETWEEN)
    return [
        n
        for n, watch in enumerate(watches)
        if not ALWAYS_READ <= n < len(watches) - PAGE / depth - 1
        or any(is_due(watch, turn, every) for turn in range(polls) for every in rates)
    ]


async def _copy(store: Store, original: Watch, watch: Watch, stack: Sequence[Pull]) -> None:
    poll_state = (await store.watches.get(original.id)).poll_state
    members = tuple(
        replace(
            member, number=pull.number, title=pull.title, head=pull.head.sha, branch=pull.head_ref,
            blamed_for=tuple(f"{one}-{watch.id}" for one in member.blamed_for),
        )
        for member, pull in zip(poll_state.members, stack, strict=True)
    )  # fmt: skip
    ledger = await store.watches.ledger_or_empty(original.id)
    await store.watches.save(watch, (replace(poll_state, members=members), ledger))


async def _redis_bytes(rig: Rig) -> int:
    return (await rig.redis.info("memory"))["used_memory"]
