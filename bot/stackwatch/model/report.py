"""What triage concludes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from stackwatch.model.break_counts import BreakCount
from stackwatch.model.comments import DrCI
from stackwatch.model.findings import Failure, Kind
from stackwatch.model.gaps import Gap
from stackwatch.model.github import Cla, Commit, PullState, Repo
from stackwatch.model.marks import Mark
from stackwatch.model.message import Line
from stackwatch.model.progress import SinceLastPush
from stackwatch.model.reasons import Drift, InMergeQueue, Reason

NO_WORDS = Line(())


class Verdict(StrEnum):
    """Most urgent first."""

    NEW = "new"
    INHERITED = "inherited"
    UNKNOWN = "unknown"
    INFRA = "infra"
    CANCELLED = "cancelled"
    TRUNK = "trunk"
    ELSEWHERE = "elsewhere"
    FLAKY = "flaky"
    UNSTABLE = "unstable"
    KNOWN = "known"

    @property
    def blames_stack(self) -> bool:
        return self in (Verdict.NEW, Verdict.INHERITED)

    @property
    def may_blame_stack(self) -> bool:
        return self.blames_stack or self is Verdict.UNKNOWN


class State(StrEnum):
    FAILING = "failing"
    UNSURE = "unsure"
    RUNNING = "running"
    NO_CI = "no_ci"
    UNRELATED = "unrelated"
    GREEN = "green"

    @property
    def can_land(self) -> bool:
        return self in (State.GREEN, State.UNRELATED)


class Source(StrEnum):
    """Where a failure's text comes from. All but a log or a report show only a sample of what went wrong."""

    LOG = "log"
    REPORT = "report"  # JUnit XML or pytest-json-report, which the job uploaded.
    DRCI = "drci"
    GITHUB = "github"  # Annotations, the failed step's name, or an outside check's summary.

    @property
    def comparable(self) -> bool:
        """Whether it lists all that failed in the job, with the fingerprints that a log would give."""
        return self in (Source.LOG, Source.REPORT)


@dataclass(frozen=True, slots=True)
class JobLink:
    id: int
    name: str
    url: str
    run_id: int | None = None
    key: str = ""  # As `Job.key`.


@dataclass(frozen=True, slots=True)
class Onset:
    """Where a cause starts on trunk."""

    commits: tuple[Commit, ...]  # Oldest first. The last has the cause; those before it have no result.
    bounded: bool  # Whether the commit before these ran without it.
    revert: str | None = None  # A later commit that reverts one of them, and has no result yet.
    passed_before: bool = False  # Its one commit had passed, so no commit brought it.


@dataclass(frozen=True, slots=True)
class Cause:
    id: str
    failure: Failure  # With the tests of all its jobs.
    jobs: tuple[JobLink, ...]
    verdict: Verdict
    evidence: tuple[Reason, ...] = ()
    source: Source = Source.LOG
    suspects: tuple[int, ...] = ()  # Bottom first.
    soft: bool = False  # A graph break or a recompile limit that failed nothing.
    deliberate: bool = False  # As in `GraphBreak`.
    hint: str | None = None
    docs_url: str | None = None
    fixed_on_trunk: bool | None = None
    reached_trunk: str | None = None  # The commit, for a cause that landed with its PR.
    awaits_trunk: bool = False  # Its PR has landed, and trunk is still testing that commit.
    seen_at: datetime | None = None  # When the first of its jobs ended.
    onset: Onset | None = None
    may_clear_up: bool = False  # Its log, or a line by Dr. CI, may be a minute away.
    gates: tuple[JobLink, ...] = ()  # Jobs that are red only because they sum up `jobs`.
    required: bool | None = None  # Whether a required check has it. None where the rules are not known.
    changed_by: int | None = None  # The one of several suspects whose diff touches the failing code.
    site: str = ""  # What stays the same while its values change. Empty for what is no test's.
    parts: tuple["Cause", ...] = ()  # The causes that it stands for, where several look like one bug.
    folded_in: str | None = None  # For one of those: the id of the whole.
    # A ledger's entry from before `evidence` has these sentences in its place.
    why: Line = NO_WORDS
    moved: Line | None = None
    dissent: Line | None = None

    @property
    def drift(self) -> Drift | None:
        return next((reason for reason in self.evidence if isinstance(reason, Drift)), None)

    @property
    def in_queue(self) -> bool:
        return InMergeQueue() in self.evidence

    @property
    def is_graph_break(self) -> bool:
        """A soft recompile limit counts as one, since it too only makes the code slower."""
        return self.soft or self.failure.kind is Kind.GRAPH_BREAK


@dataclass(frozen=True, slots=True)
class Tally:
    passed: int | None = None  # Dr. CI does not count these.
    failed: int = 0
    pending: int = 0
    cancelled: int = 0
    skipped: int | None = None


@dataclass(frozen=True, slots=True)
class Sev:
    title: str
    url: str | None
    causes: tuple[str, ...] = ()
    repo: str | None = None  # Where it was read, if not in the PR's own repository.


@dataclass(frozen=True, slots=True)
class Rerunnable:
    """Jobs of one finished run that a re-run can fix."""

    run_id: int
    jobs: tuple[JobLink, ...]
    all_its_red_jobs: bool


@dataclass(frozen=True, slots=True)
class RebaseTarget:
    ref: str  # A branch's name, or a commit.
    is_branch: bool = False


class BlockerKind(StrEnum):
    CONFLICT = "conflict"
    QUEUE = "queue"  # Its latest run in the merge queue failed.
    REQUIRED_RED = "required_red"
    NOT_STARTED = "not_started"
    DRAFT = "draft"


@dataclass(frozen=True, slots=True)
class Blocker:
    """A reason why GitHub will refuse to merge a PR, whoever is at fault."""

    kind: BlockerKind
    checks: tuple[str, ...] = ()  # The names of the checks that it is about.
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Stale:
    """How far trunk has moved since a PR's CI ended."""

    days: int
    commits: int
    more: bool = False  # Whether trunk may have more of them than were listed.


@dataclass(frozen=True, slots=True)
class Report:
    """One pull request. Read from a saved page, much of it is unknown."""

    repo: Repo | None
    number: int | None
    state: State
    title: str | None = None
    author: str | None = None
    draft: bool = False
    head: str | None = None
    merge_base: str | None = None
    trunk: str = "trunk"
    pull_state: PullState | None = None
    landed_as: str | None = None
    stack: tuple[int, ...] = ()
    jobs: Tally | None = None
    causes: tuple[Cause, ...] = ()
    drci: DrCI | None = None
    sevs: tuple[Sev, ...] = ()
    cla: Cla | None = None
    awaiting_approval: bool = False
    rebase_onto: RebaseTarget | None = None
    rerunnable: tuple[Rerunnable, ...] = ()
    sees_soft_breaks: bool = False
    uses_torch: bool = False  # As far as the logs that were read show.
    break_counts: tuple[BreakCount, ...] = ()  # Trunk, then each PR up to this. Empty unless this one looked.
    gaps: tuple[Gap, ...] = ()
    checked_at: datetime | None = None
    since_last_push: SinceLastPush | None = None
    requires_checks: bool = False  # Whether its trunk does.
    blockers: tuple[Blocker, ...] = ()  # Empty once the PR is closed.
    updated_at: datetime | None = None  # When the PR last changed, as by a push.
    from_fork: bool = False
    longest_running: tuple[JobLink, datetime] | None = None  # With its start.
    usual_time: timedelta | None = None  # Of that job's workflow, once the job is slow.
    stale: Stale | None = None  # Only where CI is clear.
    # For a landed PR: trunk's causes that start, or may, with its commit.
    broke_trunk: tuple[Cause, ...] = ()


@dataclass(frozen=True, slots=True)
class StackReport:
    repo: Repo
    trunk: str
    reports: tuple[Report, ...]  # Bottom first.
    # A row for each of `spreads_of(reports)`, and a column for each report.
    grid: tuple[tuple[Mark, ...], ...]
    checked_at: datetime


@dataclass(frozen=True, slots=True)
class TrunkReport:
    repo: Repo
    branch: str
    checked_at: datetime
    tip: Commit | None = None
    newest_green: Commit | None = None
    has_results: bool = False
    causes: tuple[Cause, ...] = ()
    sees_soft_breaks: bool = False
    uses_torch: bool = False
    break_count: BreakCount | None = None
    gaps: tuple[Gap, ...] = ()
