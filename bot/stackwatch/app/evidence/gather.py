"""Fetching the evidence that triage asks for, until it asks for no more or the budget is spent."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic, thread_time
from typing import Any, TypeVar

from redis.exceptions import OutOfMemoryError

from stackwatch.app.core import Core
from stackwatch.app.evidence.fetching import Fetcher, Focus
from stackwatch.app.evidence.repo_files import conventions_of
from stackwatch.app.evidence.scanning import off_the_loop
from stackwatch.app.evidence.stacks import Stacks
from stackwatch.github import GitHubReader
from stackwatch.github.wire import Unreachable
from stackwatch.model.errors import BadCredentials, GitHubError, RateLimited
from stackwatch.model.findings import LogReading
from stackwatch.model.github import Repo
from stackwatch.triage.evidence import (
    ChecksOf,
    Evidence,
    LogOf,
    MarkedFailures,
    NotesOf,
    PastsOf,
    Question,
    ReportsOf,
    RequiredOn,
    StoredFlakes,
    Unavailable,
)
from stackwatch.triage.lookup import Triaged

T = TypeVar("T")

BUDGET = 150
BUDGET_FOR_EACH_FURTHER_PULL = 50
BUDGET_WITHOUT_A_TOKEN = 48
RED_JOBS_WITHIN_BUDGET = 50  # Each red job beyond these adds to the budget, as its log must be read.
MOST_BUDGET = 900
USUAL_COST = {ChecksOf: 3, RequiredOn: 2, NotesOf: 2, StoredFlakes: 0, MarkedFailures: 0, PastsOf: 0}
FOR_FURTHER_PAGES = 4  # A question may cost more than usual.
KEPT_FROM_GUESSES = 25  # Requests that reading ahead leaves for what a verdict turns out to need.
DEADLINE_SECONDS = 240
ROUND_SECONDS = 1  # One slow download holds up the other questions no longer than this, and only once.
MOST_SECONDS_ON_THE_LOOP = 0.05  # Past this, triage moves to a thread, so that commands are acknowledged.
MOST_TESTS_ON_THE_LOOP = 250
SAMPLE = 20  # Tests.
OVER_BUDGET = Unavailable(
    "Some evidence was not read, to spare GitHub's quota. Ask again to read on.", retry=True
)
OUT_OF_TIME = Unavailable(
    "GitHub was too slow for all the evidence to be read. Ask again to read on.", retry=True
)

Triage = Callable[[Evidence], Sequence[Triaged[T]]]


class Gathering:
    """The evidence for one answer or one refresh."""

    def __init__(self, core: Core, reader: GitHubReader, repo: Repo, stacks: Stacks | None = None) -> None:
        self._core = core
        self._reader = reader
        self._repo = repo
        self.stacks = stacks or Stacks(reader, repo)
        self._fetcher = Fetcher(core, reader, repo, self.stacks)
        self._answers = self._fetcher.answers
        self._under_way: dict[Question[Any], asyncio.Task[object]] = {}
        self._derived: dict[object, tuple[object, Any]] = {}
        self._has_settings = self._is_heavy = False
        self._unread: tuple[str, ...] = ()
        self._most_budget = MOST_BUDGET
        self._started_at = core.clock()

    @property
    def evidence(self) -> Evidence:
        return Evidence(
            self._repo,
            self._started_at,
            self._answers,
            self._fetcher.conventions,
            self._unread,
            # A guess may waste quota, which is worth it only while somebody waits.
            reads_ahead=self._reader.usage.urgent and self._core.github.has_token,
            derived=self._derived,
        )

    @property
    def failure(self) -> GitHubError | None:
        return self._fetcher.failure

    def answer_to(self, question: Question[T]) -> T | None:
        answer: Any = self._answers.get(question)
        return None if isinstance(answer, Unavailable) else answer

    async def run(
        self,
        triage: Triage[T],
        *,
        heads: Collection[str] = (),
        live_branch: str | None = None,
        thorough: bool = True,
        progress: Callable[[Sequence[Triaged[T]]], None] | None = None,
    ) -> Sequence[Triaged[T]]:
        """Call `triage`, fetch what it asks for, and repeat until it asks for nothing."""
        self._fetcher.focus = Focus(heads, live_branch, thorough)
        if (share := self._core.config.most_of_quota) and (quota := await self._core.github.quota()):
            self._most_budget = min(int(quota.remaining * share), MOST_BUDGET)
        await self.read_settings()
        deadline = monotonic() + DEADLINE_SECONDS
        try:
            while True:
                began = monotonic()
                outcome = await self._judge(triage)
                if not (wanted := _questions(outcome)):
                    break
                if progress:
                    progress(outcome)
                if monotonic() > deadline:
                    self._answers |= dict.fromkeys(wanted, OUT_OF_TIME)
                    continue
                # A heavy triage would otherwise be repeated for each log that comes in.
                seconds = max(ROUND_SECONDS, min(10 * (monotonic() - began), 60) * self._is_heavy)
                await self._fetch(wanted, [question for one in outcome for question in one.ahead], seconds)
        finally:
            left, self._under_way = self._under_way.values(), {}
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
        with suppress(OutOfMemoryError):
            flakes = [flake for one in outcome for flake in one.flakes]
            await self._core.store.histories.of(self._repo.id).add_found_flakes(flakes)
        return outcome

    async def read_settings(self) -> None:
        """Put the repository's own conventions in place of the defaults. All else depends on them."""
        if self._has_settings:
            return
        self._has_settings, fetcher = True, self._fetcher
        try:
            fetcher.conventions = await conventions_of(self._reader, self._repo, fetcher.conventions)
        except (BadCredentials, RateLimited, Unreachable):
            raise
        except GitHubError as problem:
            self._unread = (str(problem),)

    async def _judge(self, triage: Triage[T]) -> Sequence[Triaged[T]]:
        """Call `triage`. A few tests of each failure ask for nearly all that the rest would, so they go first."""
        logs = (answer for answer in self._answers.values() if isinstance(answer, LogReading))
        tests = [len(failure.tests) for log in logs for failure in log.failures]
        self._is_heavy |= sum(tests) > MOST_TESTS_ON_THE_LOOP
        for most_tests in (SAMPLE, None) if max(tests, default=0) > 2 * SAMPLE else (None,):
            began, work = thread_time(), partial(triage, replace(self.evidence, most_tests=most_tests))
            outcome = await off_the_loop(work) if self._is_heavy else work()
            self._is_heavy |= thread_time() - began > MOST_SECONDS_ON_THE_LOOP
            if _questions(outcome):
                break
        return outcome

    async def _fetch(
        self, wanted: Sequence[Question[Any]], ahead: Sequence[Question[Any]], seconds: float
    ) -> None:
        """Start on the questions that fit the budget, and take in the answers that come within `seconds`.

        The rest come up again in the next round, since cached answers turn out free.
        """
        under_way, earlier = self._under_way, set(self._under_way)
        left, heads = self._left(), set(map(ChecksOf, self._fetcher.focus.heads))
        for questions, reserve in ((wanted, 0), (ahead, KEPT_FROM_GUESSES)):
            for question in (one for one in questions if one not in under_way and one not in self._answers):
                cost = self._cost(question)
                if cost <= left - reserve or (not reserve and (not cost or question in heads)):
                    under_way[question] = asyncio.create_task(self._fetcher.fetch(question))
                    left -= cost
                elif not (under_way or reserve):
                    self._answers[question] = OVER_BUDGET
        new = [one for one in under_way if one not in earlier]
        awaited = new if any(map(self._cost, new)) else [one for one in wanted if one in under_way]
        if awaited or under_way:
            await asyncio.wait([under_way[one] for one in awaited or under_way], timeout=seconds)
        for question in [question for question, task in under_way.items() if task.done()]:
            self._answers[question] = under_way.pop(question).result()

    def _left(self) -> int:
        return self._budget() - FOR_FURTHER_PAGES - self._reader.spent - sum(map(self._cost, self._under_way))

    def _cost(self, question: Question[Any]) -> int:
        refused_unasked = isinstance(question, LogOf | ReportsOf) and not self._core.github.has_token
        return 0 if refused_unasked else USUAL_COST.get(type(question), 1)

    def _budget(self) -> int:
        if not self._core.github.has_token:
            return BUDGET_WITHOUT_A_TOKEN
        further = BUDGET_FOR_EACH_FURTHER_PULL * max(len(self._fetcher.focus.heads) - 1, 0)
        logs = 2 * max(len(self._fetcher.red_jobs()) - RED_JOBS_WITHIN_BUDGET, 0)
        return min(BUDGET + further + logs, self._most_budget)


def _questions(outcome: Sequence[Triaged[Any]]) -> list[Question[Any]]:
    return list(dict.fromkeys(question for one in outcome for question in one.wanted))
