"""Evidence is a table of questions and answers.

Triage never fetches. It reports which questions it would like answered next, and is called again with more
answers, so what is read is exactly what a verdict needs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

from stackwatch.model.comments import Discussion
from stackwatch.model.conventions import Conventions
from stackwatch.model.diff import FileChange
from stackwatch.model.findings import Failure, LogReading
from stackwatch.model.github import Checks, Commit, Issue, Job, Pull, Repo, RequiredChecks, Run, Step
from stackwatch.model.history import Flake, Past
from stackwatch.model.known import KnownFailure
from stackwatch.model.workflow import Workflow

T = TypeVar("T")


class Question(Generic[T]):
    """Something to read from GitHub, whose answer is a `T`."""


@dataclass(frozen=True)
class ChecksOf(Question[Checks]):
    sha: str


@dataclass(frozen=True)
class LogOf(Question[LogReading]):
    job_id: int
    failed: bool


@dataclass(frozen=True)
class NotesOf(Question[tuple[Failure, ...]]):
    """What a job's annotations, or else its failed step, say."""

    job: Job


@dataclass(frozen=True)
class RecorderJobs(Question[frozenset[int]]):
    """The ids of those among these green jobs that ran the recorder."""

    jobs: tuple[Job, ...]


@dataclass(frozen=True)
class DiscussionOf(Question[Discussion]):
    pull: Pull


@dataclass(frozen=True)
class FilesOf(Question[frozenset[str]]):
    number: int


@dataclass(frozen=True)
class DiffOf(Question[tuple[FileChange, ...]]):
    """It shares one reading with `FilesOf`."""

    number: int


@dataclass(frozen=True)
class HasConflict(Question[bool]):
    """For a PR that came without `mergeable`. False also where GitHub still does not know."""

    number: int


@dataclass(frozen=True)
class RequiredOn(Question[RequiredChecks]):
    branch: str


@dataclass(frozen=True)
class StepsOf(Question[tuple[Step, ...]]):
    """Those of a finished job. Empty where they are refused or gone."""

    job_id: int
    run_id: int | None = field(default=None, compare=False)  # Its run's list of jobs may have been read.


@dataclass(frozen=True)
class WorkflowOf(Question[Workflow]):
    path: str
    sha: str


@dataclass(frozen=True)
class MergeBaseOf(Question[str]):
    ref: str
    sha: str


@dataclass(frozen=True)
class HistoryOf(Question[tuple[Commit, ...]]):
    """The newest page of commits, newest first. Empty for a branch that does not exist."""

    ref: str


@dataclass(frozen=True)
class RecentRuns(Question[tuple[Run, ...]]):
    """The newest page of runs, newest first."""

    branch: str | None = None
    event: str | None = None
    status: str | None = None
    workflow: str | None = None  # The name of its file. A workflow that GitHub does not know has no runs.


@dataclass(frozen=True)
class AttemptsOf(Question[tuple[Job, ...]]):
    run: Run


@dataclass(frozen=True)
class IssuesOf(Question[tuple[Issue, ...]]):
    repo: str
    label: str


@dataclass(frozen=True)
class ReportsOf(Question[LogReading]):
    """The test reports that a job uploaded. The reading is blank if it has none."""

    run: Run
    job: Job


@dataclass(frozen=True)
class PastsOf(Question[Mapping[str, Past]]):
    """What history has under these of `history.identity.keys_for`."""

    keys: frozenset[str]


@dataclass(frozen=True)
class StoredFlakes(Question[Sequence[Flake]]):
    """Those that earlier scans found, for a repository whose history is not collected."""


@dataclass(frozen=True)
class MarkedFailures(Question[tuple[KnownFailure, ...]]):
    """The repository's failures that somebody has marked as known."""


PAGE = 100


@dataclass(frozen=True, slots=True)
class Unavailable:
    """The answer to a question that could not be answered."""

    why: str
    retry: bool = False


@dataclass(frozen=True, slots=True)
class Stack:
    pulls: tuple[Pull, ...]  # Bottom first.
    trunk: str
    offshoots: tuple[int, ...] = ()  # PRs that stand on one of these, beside the line.
    gaps: tuple[str, ...] = ()
    too_deep: bool = False  # It has more PRs than were read.

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(pull.number for pull in self.pulls)


@dataclass(frozen=True, slots=True)
class Evidence:
    repo: Repo
    now: datetime
    answers: Mapping[Question[Any], object] = field(default_factory=dict)
    conventions: Conventions = field(default_factory=Conventions)
    unread: tuple[str, ...] = ()  # Why the repository's settings are missing from `conventions`.
    reads_ahead: bool = False  # Whether to list the likely next questions too.
    most_tests: int | None = (
        None  # To judge of each failure. Such a sample finds questions, and clears nothing.
    )
    # What earlier passes made of the answers. See `EvidenceLookup.once`.
    derived: dict[object, tuple[object, Any]] = field(default_factory=dict, compare=False, repr=False)
