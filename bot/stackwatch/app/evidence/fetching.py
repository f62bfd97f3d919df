"""How each of triage's questions is answered."""

import asyncio
from collections.abc import Awaitable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any
from weakref import WeakValueDictionary

from stackwatch.app.core import Core
from stackwatch.app.evidence.job_logs import read_job_log, read_job_notes
from stackwatch.app.evidence.job_reports import read_job_reports
from stackwatch.app.evidence.recorder_jobs import recorder_jobs
from stackwatch.app.evidence.repo_files import workflow_of
from stackwatch.app.evidence.stacks import Stacks
from stackwatch.github import NOW, GitHubReader
from stackwatch.model.errors import BadCredentials, Forbidden, GitHubError, LogExpired, NotFound
from stackwatch.model.findings import LogReading
from stackwatch.model.github import Checks, Job, Outcome, Provider, Repo
from stackwatch.triage.evidence import (
    AttemptsOf,
    ChecksOf,
    DiffOf,
    DiscussionOf,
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
from stackwatch.triage.own_job import without_own_job

LOGS_AT_ONCE = 30
SELDOM_CHANGES = timedelta(minutes=10)
NEVER_CHANGES = timedelta(days=7)
LOG_IS_LATE = Unavailable("GitHub does not have it yet.", retry=True)
LOG_HAS_EXPIRED = Unavailable("expired on GitHub.")

_LOG_LOCKS: WeakValueDictionary[tuple[int, int], asyncio.Lock] = WeakValueDictionary()


@dataclass(frozen=True, slots=True)
class Focus:
    """What is being asked about, and so is always read anew."""

    heads: Collection[str] = ()
    branch: str | None = None
    thorough: bool = True  # As in `GitHubReader.checks`.


class Fetcher:
    """Answers questions about one repository. `reader` carries how old a fact outside the focus may be."""

    def __init__(self, core: Core, reader: GitHubReader, repo: Repo, stacks: Stacks) -> None:
        self._core = core
        self._reader = reader
        self._repo = repo
        self._stacks = stacks
        self._past = core.store.histories.of(repo.id)
        self._log_slots = asyncio.Semaphore(LOGS_AT_ONCE)
        self.focus = Focus()
        self.conventions = core.config.conventions
        self.answers: dict[Question[Any], object] = {}
        self.failure: GitHubError | None = None  # The first that asking again might cure.

    def red_jobs(self) -> list[Job]:
        """Those of the heads that have been read."""
        heads = (self.answers.get(ChecksOf(sha)) for sha in self.focus.heads)
        jobs = (job for checks in heads if isinstance(checks, Checks) for job in checks.jobs)
        return [job for job in jobs if job.outcome is Outcome.FAILED]

    async def fetch(self, question: Question[Any]) -> object:
        """Return a question's answer, or why it is `Unavailable`."""
        try:
            answer, own_run = await self._read(question), self._core.config.own_run
            return without_own_job(answer, own_run) if own_run and isinstance(answer, Checks) else answer
        except BadCredentials:
            raise
        except LogExpired:
            return LOG_HAS_EXPIRED
        except NotFound as problem:
            return LOG_IS_LATE if isinstance(question, LogOf) else Unavailable(str(problem))
        except GitHubError as problem:
            retry = not isinstance(problem, Forbidden)
            if retry and self.failure is None:
                self.failure = problem
            return Unavailable(str(problem), retry)

    def _read(self, question: Question[Any]) -> Awaitable[object]:  # noqa: C901 - One case for each question.
        reader, repo = self._reader, self._repo
        match question:
            case ChecksOf(sha):
                return self._checks(sha)
            case LogOf():
                return self._log(question)
            case RecorderJobs(jobs):
                return recorder_jobs(self._core, reader, repo, jobs)
            case NotesOf(job):
                return read_job_notes(reader.aged(NEVER_CHANGES), repo, job)
            case DiscussionOf(pull):
                return self._stacks.discussion(pull)
            case FilesOf(number):
                return self._stacks.files(number)
            case DiffOf(number):
                return self._stacks.diff(number)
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
                return self._history(ref)
            case RecentRuns():
                return self._runs(question)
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

    def _reader_of(self, branch: str | None) -> GitHubReader:
        return self._reader.aged(NOW) if branch and branch == self.focus.branch else self._reader

    async def _checks(self, sha: str) -> Checks:
        """Read a head whole. Of a commit that is only evidence, read what can explain the heads' red jobs."""
        if sha in self.focus.heads:
            return await self._reader.aged(NOW).checks(self._repo, sha, thorough=self.focus.thorough)
        red = {job.provider for job in self.red_jobs()}
        waiting = any(ChecksOf(head) not in self.answers for head in self.focus.heads)
        statuses = waiting or not red or Provider.STATUS in red
        only_actions = self._reader.usage.urgent and not statuses and not any(one.is_outside for one in red)
        reader = self._reader_of(self.focus.branch)
        return await reader.checks(self._repo, sha, statuses=statuses, only_actions=only_actions)

    async def _reports(self, of: ReportsOf) -> LogReading:
        if self._core.github.has_token:
            with suppress(Forbidden, NotFound):
                packages = self.conventions.packages
                return await read_job_reports(self._core, self._reader, self._repo, of.run, of.job, packages)
        return LogReading()

    async def _has_conflict(self, number: int) -> bool:
        """Ask once more. The first request for a PR only makes GitHub start to work it out."""
        reader = self._reader.aged(NOW if self.focus.thorough else NEVER_CHANGES)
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
                self._core.store, self._reader, self._repo, log, self.conventions.packages
            )

    async def _history(self, ref: str) -> object:
        reader = self._reader_of(ref)
        may_be_missing = ref == self.conventions.stable_branch
        if may_be_missing and not await reader.aged(SELDOM_CHANGES).has_branch(self._repo, ref):
            return ()
        return await reader.commits(self._repo, ref)

    async def _runs(self, of: RecentRuns) -> object:
        try:
            return await self._reader_of(of.branch).runs(self._repo, **asdict(of))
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
