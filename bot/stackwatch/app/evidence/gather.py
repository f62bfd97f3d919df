"""Fetching the evidence that triage asks for, until it asks for no more or the budget is spent."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial
from time import monotonic, thread_time
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from redis.exceptions import OutOfMemoryError

from stackwatch.app.core import Core
from stackwatch.app.evidence.job_logs import read_job_log, read_job_notes
from stackwatch.app.evidence.job_reports import read_job_reports
from stackwatch.app.evidence.recorder_jobs import recorder_jobs
from stackwatch.app.evidence.repo_files import conventions_of, workflow_of
from stackwatch.app.evidence.scanning import off_the_loop
from stackwatch.app.evidence.stacks import Stacks
from stackwatch.github import GitHubReader
from stackwatch.github.wire import Unreachable
from stackwatch.model.errors import BadCredentials, Forbidden, GitHubError, LogExpired, NotFound, RateLimited
from stackwatch.model.findings import LogReading
from stackwatch.model.github import Checks, Outcome, Provider, Repo
from stackwatch.triage.evidence import (
    AttemptsOf,
    ChecksOf,
    DiffOf,
    DiscussionOf,
    Evidence,
    FilesOf,
    HasConflict,
    HistoryOf,
    IssuesOf,
    LogOf,
    MarkedFailures,
    MergeBaseOf,
    NotesOf,
    PastsOf,
    Question,
    RecentRuns,
    RecorderJobs,
    ReportsOf,
    RequiredOn,
    StepsOf,
    StoredFlakes,
    Unavailable,
    WorkflowOf,
)
from stackwatch.triage.lookup import Triaged
from stackwatch.triage.own_job import without_own_job

T = TypeVar("T")

BUDGET = 150
BUDGET_FOR_EACH_FURTHER_PULL = 50
BUDGET_WITHOUT_A_TOKEN = 48
RED_JOBS_WITHIN_BUDGET = 50  # Each red job beyond these adds to the budget, as its log must be read.
MOST_BUDGET = 900
USUAL_COST = {ChecksOf: 3, RequiredOn: 2, NotesOf: 2, StoredFlakes: 0, MarkedFailures: 0, PastsOf: 0}
FOR_FURTHER_PAGES = 4  # A question may cost more than usual.
KEPT_FROM_GUESSES = 25  # Requests that reading ahead leaves for what a verdict turns out to need.
LOGS_AT_ONCE = 30
DEADLINE_SECONDS = 240
ROUND_SECONDS = 1  # One slow download holds up the other questions no longer than this.
MOST_SECONDS_ON_THE_LOOP = 0.05  # Past this, triage moves to a thread, so that commands are acknowledged.
MOST_TESTS_ON_THE_LOOP = 250
SAMPLE = 20  # Tests.
NOW = timedelta(0)
SELDOM_CHANGES = timedelta(minutes=10)
NEVER_CHANGES = timedelta(days=7)
OVER_BUDGET = Unavailable(
    "Some evidence was not read, to spare GitHub's quota. Ask again to read on.", retry=True
)
OUT_OF_TIME = Unavailable(
    "GitHub was too slow for all the evidence to be read. Ask again to read on.", retry=True
)

_LOG_LOCKS: WeakValueDictionary[tuple[int, int], asyncio.Lock] = WeakValueDictionary()


class Gathering:
    """The evidence for one answer or one refresh.

    `reader` carries how old a shared fact may be. The commits in `heads`, and the branch `live_branch`, are
    what is being asked about, so they are always read anew.
    """

    def __init__(self, core: Core, reader: GitHubReader, repo: Repo, stacks: Stacks | None = None) -> None:
        self._core = core
        self._reader = reader
        self._repo = repo
        self._past = core.store.histories.of(repo.id)
        self._conventions = core.config.conventions
        self.stacks = stacks or Stacks(reader, repo)
        self._answers: dict[Question[Any], object] = {}
        self._derived: dict[object, tuple[object, Any]] = {}
        self._heads: Collection[str] = ()
        self._live_branch: str | None = None
        self._thorough = True
        self._has_settings = False
        self._unread: tuple[str, ...] = ()
        self._most_budget = MOST_BUDGET
        self._log_slots = asyncio.Semaphore(LOGS_AT_ONCE)
        self._started_at = core.clock()
        self.failure: GitHubError | None = None  # The first that asking again might cure.

    @property
    def evidence(self) -> Evidence:
        # A guess may waste quota, which is worth it only while somebody waits.
        reads_ahead = self._reader.usage.urgent and self._core.github.has_token
        return Evidence(
            self._repo,
            self._started_at,
            self._answers,
            self._conventions,
            self._unread,
            reads_ahead,
            derived=self._derived,
        )

    def answer_to(self, question: Question[T]) -> T | None:
        answer: Any = self._answers.get(question)
        return None if isinstance(answer, Unavailable) else answer

    async def run(
        self,
        triage: Callable[[Evidence], Sequence[Triaged[T]]],
        *,
        heads: Collection[str] = (),
        live_branch: str | None = None,
        thorough: bool = True,
        progress: Callable[[Sequence[Triaged[T]]], None] | None = None,
    ) -> Sequence[Triaged[T]]:
        """Call `triage`, fetch what it asks for, and repeat until it asks for nothing."""
        self._heads, self._live_branch, self._thorough = heads, live_branch, thorough
        if (share := self._core.config.most_of_quota) and (quota := await self._core.github.quota()):
            self._most_budget = min(int(quota.remaining * share), MOST_BUDGET)
        await self.read_settings()
        deadline, heavy, may_sample = monotonic() + DEADLINE_SECONDS, False, True
        under_way: dict[Question[Any], asyncio.Task[object]] = {}
        try:
            while True:
                began, round_began = thread_time(), monotonic()
                tests = self._failing_tests()
                heavy = heavy or sum(tests) > MOST_TESTS_ON_THE_LOOP
                # A few tests of each failure ask for nearly all that the rest would, so those are judged last.
                sample = SAMPLE if may_sample and max(tests, default=0) > 2 * SAMPLE else None
                work = partial(triage, replace(self.evidence, most_tests=sample))
                outcome = await off_the_loop(work) if heavy else work()
                heavy = heavy or thread_time() - began > MOST_SECONDS_ON_THE_LOOP
                wanted = dict.fromkeys(question for one in outcome for question in one.wanted)
                if sample and not wanted:
                    may_sample = False
                    continue
                if not wanted:
                    with suppress(OutOfMemoryError):
                        await self._past.add_found_flakes([flake for one in outcome for flake in one.flakes])
                    return outcome
                if progress:
                    progress(outcome)
                if monotonic() > deadline:
                    self._answers |= dict.fromkeys(wanted, OUT_OF_TIME)
                    continue
                self._start([question for question in wanted if question not in under_way], under_way)
                self._read_ahead([question for one in outcome for question in one.ahead], under_way)
                # A heavy triage would otherwise be repeated for each log that comes in.
                await self._collect(
                    under_way, max(ROUND_SECONDS, min(10 * (monotonic() - round_began), 60) * heavy)
                )
        finally:
            for task in under_way.values():
                task.cancel()
            await asyncio.gather(*under_way.values(), return_exceptions=True)

    async def read_settings(self) -> None:
        """Put the repository's own conventions in place of the defaults. All else depends on them."""
        if self._has_settings:
            return
        self._has_settings = True
        try:
            self._conventions = await conventions_of(self._reader, self._repo, self._conventions)
        except (BadCredentials, RateLimited, Unreachable):
            raise
        except GitHubError as problem:
            self._unread = (str(problem),)

    def _start(
        self, questions: Sequence[Question[Any]], under_way: dict[Question[Any], asyncio.Task[object]]
    ) -> None:
        """Start fetching the questions that fit the budget.

        The rest come up again in the next round, since cached answers turn out free.
        """
        left = self._left(under_way)
        for question in questions:
            cost = self._cost(question)
            if cost <= max(left, 0) or (isinstance(question, ChecksOf) and question.sha in self._heads):
                under_way[question] = asyncio.create_task(self._answer(question))
                left -= cost
            elif not under_way:
                self._answers[question] = OVER_BUDGET

    def _read_ahead(
        self, questions: Sequence[Question[Any]], under_way: dict[Question[Any], asyncio.Task[object]]
    ) -> None:
        """Start on what is likely to be asked next, as far as the budget has room to spare."""
        spare = self._left(under_way) - KEPT_FROM_GUESSES
        for question in questions:
            if question not in under_way and question not in self._answers and self._cost(question) <= spare:
                under_way[question] = asyncio.create_task(self._answer(question))
                spare -= self._cost(question)

    def _left(self, under_way: Collection[Question[Any]]) -> int:
        return self._budget() - FOR_FURTHER_PAGES - self._reader.spent - sum(map(self._cost, under_way))

    def _cost(self, question: Question[Any]) -> int:
        refused_unasked = isinstance(question, LogOf | ReportsOf) and not self._core.github.has_token
        return 0 if refused_unasked else USUAL_COST.get(type(question), 1)

    def _failing_tests(self) -> list[int]:
        """How many tests each failure has. That foretells a heavy triage, before it has held up the loop."""
        logs = (answer for answer in self._answers.values() if isinstance(answer, LogReading))
        return [len(failure.tests) for log in logs for failure in log.failures]

    async def _collect(self, under_way: dict[Question[Any], asyncio.Task[object]], seconds: float) -> None:
        if under_way:
            await asyncio.wait(under_way.values(), timeout=seconds)
        for question in [question for question, task in under_way.items() if task.done()]:
            self._answers[question] = under_way.pop(question).result()

    def _budget(self) -> int:
        if not self._core.github.has_token:
            return BUDGET_WITHOUT_A_TOKEN
        checks: list[Checks] = [found for sha in self._heads if (found := self.answer_to(ChecksOf(sha)))]
        red = sum(job.outcome is Outcome.FAILED for one in checks for job in one.jobs)
        further = BUDGET_FOR_EACH_FURTHER_PULL * max(len(self._heads) - 1, 0)
        return min(BUDGET + further + 2 * max(red - RED_JOBS_WITHIN_BUDGET, 0), self._most_budget)

    async def _answer(self, question: Question[Any]) -> object:
        is_log = isinstance(question, LogOf)
        try:
            answer, own_run = await self._fetch(question), self._core.config.own_run
            return without_own_job(answer, own_run) if own_run and isinstance(answer, Checks) else answer
        except BadCredentials:
            raise
        except LogExpired:
            return Unavailable("expired on GitHub.")
        except NotFound as problem:
            return (
                Unavailable("GitHub does not have it yet.", retry=True)
                if is_log
                else Unavailable(str(problem))
            )
        except GitHubError as problem:
            retry = not isinstance(problem, Forbidden)
            if retry and self.failure is None:
                self.failure = problem
            return Unavailable(str(problem), retry)

    def _fetch(self, question: Question[Any]) -> Awaitable[object]:  # noqa: C901 - One case for each question.
        reader, repo = self._reader, self._repo
        match question:
            case ChecksOf(sha) if sha in self._heads:
                return reader.aged(NOW).checks(repo, sha, thorough=self._thorough)
            case ChecksOf(sha):
                reader = reader.aged(NOW) if self._live_branch else reader
                return reader.checks(
                    repo, sha, statuses=self._needs_statuses(), only_actions=self._only_actions()
                )
            case LogOf():
                return self._log(question)
            case RecorderJobs(jobs):
                return recorder_jobs(self._core, reader, repo, jobs)
            case NotesOf(job):
                return read_job_notes(reader.aged(NEVER_CHANGES), repo, job)
            case DiscussionOf(pull):
                return self.stacks.discussion(pull)
            case FilesOf(number):
                return self.stacks.files(number)
            case DiffOf(number):
                return self.stacks.diff(number)
            case HasConflict(number):
                return self._has_conflict(number)
            case RequiredOn(branch):
                return reader.at_least(SELDOM_CHANGES).required_checks(repo, branch)
            case StepsOf(job_id, run_id):
                return self._steps(job_id, run_id)
            case WorkflowOf(path, sha):
                return workflow_of(self._core.store.cache, reader, repo, path, sha)
            case MergeBaseOf(ref, sha):
                # Keeping it also keeps the base that a PR had before it was merged.
                return reader.aged(NEVER_CHANGES).merge_base(repo, ref, sha)
            case HistoryOf(ref):
                return self._history(reader.aged(NOW) if ref == self._live_branch else reader, ref)
            case RecentRuns(branch):
                return self._runs(
                    reader.aged(NOW) if branch and branch == self._live_branch else reader, question
                )
            case AttemptsOf(run):
                return reader.attempts(repo, run)
            case MarkedFailures():
                return self._core.store.known.of_repo(repo.id)
            case StoredFlakes():
                return self._past.found_flakes()
            case PastsOf(keys):
                return self._past.pasts(sorted(keys))
            case ReportsOf():
                return self._reports(question)
            case IssuesOf(name, label):
                return self._issues(name, label)
        raise TypeError(question)

    def _needs_statuses(self) -> bool:
        """Whether other commits' statuses matter. They do not where only jobs of Actions are to be explained."""
        heads = (self.answer_to(ChecksOf(sha)) for sha in self._heads)
        red = {job.provider for one in heads if one for job in one.jobs if job.outcome is Outcome.FAILED}
        waiting = any(ChecksOf(sha) not in self._answers for sha in self._heads)
        return waiting or not red or Provider.STATUS in red

    def _only_actions(self) -> bool:
        """Whether only jobs of Actions are to be explained, so that an earlier list of another commit's will do."""
        heads = (self.answer_to(ChecksOf(sha)) for sha in self._heads)
        red = (job for one in heads if one for job in one.jobs if job.outcome is Outcome.FAILED)
        return (
            self._reader.usage.urgent
            and not self._needs_statuses()
            and not any(job.provider.is_outside for job in red)
        )

    async def _reports(self, of: ReportsOf) -> LogReading:
        if self._core.github.has_token:
            with suppress(Forbidden, NotFound):
                packages = self._conventions.packages
                return await read_job_reports(self._core, self._reader, self._repo, of.run, of.job, packages)
        return LogReading()

    async def _has_conflict(self, number: int) -> bool:
        """Ask once more. The first request for a PR only makes GitHub start to work it out."""
        reader = self._reader.aged(NOW if self._thorough else NEVER_CHANGES)
        return (await reader.pull(self._repo, number)).mergeable is False

    async def _steps(self, job_id: int, run_id: int | None) -> object:
        try:
            return await self._reader.aged(NEVER_CHANGES).steps(self._repo, job_id, run_id)
        except (Forbidden, NotFound):
            return ()

    async def _log(self, log: LogOf) -> object:
        """Read a log, a few at a time. Whoever waits for another's download keeps asking Redis."""
        async with self._log_slots, _LOG_LOCKS.setdefault((self._repo.id, log.job_id), asyncio.Lock()):
            return await read_job_log(
                self._core.store, self._reader, self._repo, log, self._conventions.packages
            )

    async def _history(self, reader: GitHubReader, ref: str) -> object:
        if ref == self._conventions.stable_branch and not await reader.aged(SELDOM_CHANGES).has_branch(
            self._repo, ref
        ):
            return ()
        return await reader.commits(self._repo, ref)

    async def _runs(self, reader: GitHubReader, of: RecentRuns) -> object:
        try:
            return await reader.runs(self._repo, **asdict(of))
        except NotFound:
            if of.workflow:
                return ()
            raise

    async def _issues(self, name: str, label: str) -> object:
        try:
            return await self._reader.issues(name, label)
        except NotFound:  # A repository may have its issues switched off.
            if name == self._repo.name:
                return ()
            raise
