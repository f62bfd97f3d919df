"""What GitHub says, cut down to the fields that we use."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

TRUNKS_EVENTS = ("push", "schedule")
# It ends with the commit that the PR was put on: trunk's tip, or the PR ahead of it in the queue.
QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-(?P<pull>[0-9]{1,9})-(?P<parent>[0-9a-f]{7,64})")


@dataclass(frozen=True, slots=True)
class Repo:
    id: int
    name: str  # "owner/name" as GitHub spells it today. State is keyed on `id`, which survives a rename.
    url: str
    default_branch: str
    private: bool

    def pull_url(self, number: int) -> str:
        return f"{self.url}/pull/{number}"

    def commit_url(self, sha: str) -> str:
        return f"{self.url}/commit/{sha}"


class PullState(StrEnum):
    OPEN = "open"
    LANDED = "landed"  # Merged. Triage also gives it to a PR that a merge bot closed.
    CLOSED = "closed"


@dataclass(frozen=True, slots=True)
class Pull:
    number: int
    title: str
    author: str
    state: PullState
    head: str
    head_ref: str
    base_ref: str
    base: str  # The tip of `base_ref`, which is not the merge base.
    opened_at: datetime
    updated_at: datetime
    closed_at: datetime | None = None
    merge_commit: str | None = None  # Only once merged.
    listed_stack: tuple[int, ...] = ()  # What its body claims, bottom first.
    native_stack: int | None = None  # The number of its GitHub stack.
    labels: tuple[str, ...] = ()
    draft: bool = False
    from_fork: bool = False
    # Whether it is free of conflicts. None in a list of PRs, and while GitHub works it out.
    mergeable: bool | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    subject: str
    at: datetime  # When it was committed.
    lands: tuple[int, ...] = ()  # PRs that its message says it lands.
    reverts: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Issue:
    title: str
    url: str
    body: str = ""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # Also timed out, and any conclusion that we do not know.
    PENDING = "pending"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"  # Also neutral.


BAD = (Outcome.FAILED, Outcome.CANCELLED)


@dataclass(frozen=True, slots=True)
class Run:
    """One run of an Actions workflow, at its newest attempt."""

    id: int
    workflow: str
    event: str
    head: str
    branch: str
    actor: str
    outcome: Outcome
    attempt: int
    created_at: datetime
    updated_at: datetime
    url: str
    pulls: tuple[int, ...] = ()  # Empty for forks and closed PRs.
    bases: tuple[str, ...] = ()  # The branches that those PRs target.
    title: str = ""  # Of the PR that started it. Kept only where `pulls` has several.
    path: str = ""  # Of its workflow's file.

    @property
    def tested(self) -> tuple[str, ...]:
        """What it tested. Two runs with one head tested the same code only if they merged it into one base."""
        if not self.event.startswith("pull_request"):
            return (self.head,)
        return (self.head, self.title, *(self.bases or (self.branch,)))

    @property
    def queued_pull(self) -> int | None:
        """The PR that a merge queue started it for."""
        found = QUEUE_BRANCH.fullmatch(self.branch) if self.event == "merge_group" else None
        return int(found["pull"]) if found else None

    @property
    def for_pull(self) -> bool:
        return self.event.startswith("pull_request") or self.event == "merge_group"

    @property
    def tests_its_commit(self) -> bool:
        """Whether its event makes it test the commit that GitHub files it under.

        A run for a comment, a bot, a button or another workflow is filed under the default branch's tip,
        whatever it checks out.
        """
        return self.event in ("push", "schedule", "merge_group", "pull_request", "pull_request_target")

    def speaks_for(self, branch: str, commits: Container[str]) -> bool:
        """Whether it tested a trunk. `commits` are that branch's: a merge queue tests one before it lands."""
        if self.event == "merge_group":
            return self.head in commits
        return self.event in TRUNKS_EVENTS and self.branch == branch


class Provider(StrEnum):
    """Who reports a job. Each numbers its jobs apart."""

    ACTIONS = "actions"
    WORKFLOW = "workflow"  # A run that ended badly with no job to show for it.
    CHECK = "check"  # Another app's check run.
    STATUS = "status"  # A commit status.
    DRCI = "drci"  # A row of Dr. CI's comment, for a job that GitHub no longer has.

    @property
    def is_outside(self) -> bool:
        return self not in (Provider.ACTIONS, Provider.WORKFLOW)


@dataclass(frozen=True, slots=True)
class Job:
    id: int  # Unique only for its provider: see `key`.
    workflow: str  # Empty outside Actions.
    short_name: str  # Empty for a `Provider.WORKFLOW`.
    outcome: Outcome
    url: str
    provider: Provider = Provider.ACTIONS
    run_id: int | None = None
    attempt: int = 1  # Known only in a listing of one run's attempts.
    finished_at: datetime | None = None
    summary: str = ""  # What an outside check says of itself, or why a workflow has no jobs.
    order: int = 0  # Among jobs of one name, a later run's is higher. A re-run keeps it.
    has_log: bool = False
    has_annotations: bool = False
    annotations: int = 0  # How many it is known to have.
    can_rerun: bool = False
    allowed_to_fail: bool = False  # It is red in a run that succeeded, as with `continue-on-error`.
    started_at: datetime | None = field(default=None, compare=False)  # Kept only while it runs.
    from_another_app: bool = False  # A check that no workflow published, such as another CI's.

    def __hash__(self) -> int:
        return hash(self.id)  # Triage looks a job up for each failing test.

    @property
    def name(self) -> str:
        if self.workflow and self.short_name:
            return f"{self.workflow} / {self.short_name}"
        return self.workflow or self.short_name

    @property
    def key(self) -> str:
        return f"{self.provider}:{self.id}"

    @property
    def stands_for_workflow(self) -> bool:
        return self.provider is Provider.WORKFLOW

    @property
    def never_ran(self) -> bool:
        return self.outcome in (Outcome.SKIPPED, Outcome.CANCELLED)

    @property
    def matrix(self) -> str:
        """The name that it shares with the other jobs of its matrix."""
        return self.short_name.partition(" (")[0]

    def makes_up_for(self, other: "Job") -> bool:
        """Whether it is the job that another one of its workflow would have been, had that one run."""
        return other.stands_for_workflow or names_job(other.short_name, self.short_name)


def names_job(written: str, short_name: str) -> bool:
    """Whether a job's name may have come from the one in its workflow's file.

    A matrix or a called workflow adds to that name. GitHub leaves it as it is written if the job never starts.
    """
    start, expression, _ = written.partition("${{")
    if expression:
        end = written.rpartition("}}")[2]
        return bool(start or end) and short_name.startswith(start) and end in short_name[len(start) :]
    return short_name == written or short_name.startswith((f"{written} (", f"{written} / "))


@dataclass(frozen=True, slots=True)
class Step:
    """One step of a job. GitHub lists one that failed and was allowed to as passed."""

    name: str
    outcome: Outcome
    started_at: datetime | None = None
    finished_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class RequiredChecks:
    """The names of the checks that a branch's rulesets and protection require."""

    names: tuple[str, ...] = ()
    whole: bool = True  # False if the token was refused either.


@dataclass(frozen=True, slots=True)
class Artifact:
    """Files that some job of a run uploaded."""

    id: int
    name: str
    size: int
    created_at: datetime
    expired: bool = False


class Cla(StrEnum):
    MISSING = "missing"
    SIGNED = "signed"


@dataclass(frozen=True, slots=True)
class Checks:
    """Everything that counts as CI on one commit. Superseded runs and attempts are left out."""

    sha: str
    jobs: tuple[Job, ...] = ()  # Sorted by name.
    runs: tuple[Run, ...] = ()
    awaiting_approval: bool = False
    cla: Cla | None = None
    gaps: tuple[str, ...] = ()  # Why `jobs` may not be the whole list.
    retry: bool = False  # Whether asking again might close the gaps.
    # With `retry`: the other lists were read whole, so what is here is current.
    lacks_only_statuses: bool = False
    # Checks that test nothing, such as a CLA's. A branch may still require them.
    not_ci: tuple[Job, ...] = ()

    @property
    def unfinished(self) -> bool:
        return any(one.outcome is Outcome.PENDING for one in self.jobs) or any(
            run.outcome is Outcome.PENDING for run in self.runs
        )
