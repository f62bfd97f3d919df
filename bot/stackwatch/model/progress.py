"""Where a PR stands between pushes: what the last one changed, and what to do before the next."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from stackwatch.model.findings import Failure


class Do(StrEnum):
    FIX = "fix"
    REBASE = "rebase"
    RERUN = "rerun"
    WAIT = "wait"


@dataclass(frozen=True, slots=True)
class NextStep:
    do: Do
    pull: int | None
    causes: tuple[str, ...] = ()  # The ids of those that it deals with.
    onto: str | None = None  # For a rebase: a branch, or a commit.


@dataclass(frozen=True, slots=True)
class SinceLastPush:
    """Counts of the causes that are, or may be, the stack's own."""

    head: str  # The earlier one.
    fixed: int
    new: int
    same: int
    untested: int  # Not seen now, but their jobs have yet to show that they are gone.


@dataclass(frozen=True, slots=True)
class Unfixed:
    """A failure that waits for a fix, and a job that last showed it."""

    failure: Failure
    job: str
    job_id: int


@dataclass(frozen=True, slots=True)
class EarlierCause:
    keys: tuple[str, ...]  # A later cause that shares one of these is the same.
    # Each failure that it stands for, and its jobs' names.
    parts: tuple[tuple[Failure, tuple[str, ...]], ...]
    comparable: bool  # As `Source.comparable`.


@dataclass(frozen=True, slots=True)
class Push:
    """What was last read of one head."""

    head: str
    read_at: datetime
    causes: tuple[EarlierCause, ...]  # Those that may be the stack's own.
    keys: tuple[str, ...]  # Of every failure, whoever's it is.
    jobs_read: tuple[str, ...] | None  # None once every job had ended and been read.
    job_ids: tuple[tuple[str, int], ...] = ()  # Those of the causes' jobs, by name.


@dataclass(frozen=True, slots=True)
class Pushes:
    latest: Push
    earlier: Push | None = None
