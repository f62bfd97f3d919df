"""What an answer could not take into account. `views/gaps.py` words each."""

from dataclasses import dataclass
from typing import Literal

from stackwatch.model.conventions import BadSetting


@dataclass(frozen=True, slots=True)
class StillReading:
    """Some evidence has been asked for and has not come."""

    kind: Literal["still_reading"] = "still_reading"


@dataclass(frozen=True, slots=True)
class LogsNotRead:
    """These logs could not be fetched, all for one reason."""

    count: int
    why: str
    kind: Literal["logs_not_read"] = "logs_not_read"


@dataclass(frozen=True, slots=True)
class LogsCut:
    """These red logs were read only in part."""

    count: int
    left_out: str  # Of the first.
    kind: Literal["logs_cut"] = "logs_cut"


@dataclass(frozen=True, slots=True)
class StackTooDeep:
    """The stack has more PRs than were read."""

    kind: Literal["stack_too_deep"] = "stack_too_deep"


@dataclass(frozen=True, slots=True)
class DataExpired:
    """The PR has no CI data, and is older than GitHub keeps it."""

    days: int
    kind: Literal["data_expired"] = "data_expired"


@dataclass(frozen=True, slots=True)
class NoComment:
    """A saved page has no comment by Dr. CI."""

    kind: Literal["no_comment"] = "no_comment"


@dataclass(frozen=True, slots=True)
class CommentIsStub:
    """A push has reset Dr. CI's comment on a saved page."""

    kind: Literal["comment_is_stub"] = "comment_is_stub"


@dataclass(frozen=True, slots=True)
class CommentOnly:
    """A saved page was judged by Dr. CI's comment alone."""

    stacked: bool  # It has failures, and PRs below it that they may come from.
    kind: Literal["comment_only"] = "comment_only"


@dataclass(frozen=True, slots=True)
class TestsNotRun:
    """In these jobs, somebody else's error kept tests from running."""

    jobs: tuple[str, ...]
    not_loaded: tuple[str, ...] = ()  # Files, modules or packages.
    not_reached: int | None = None
    after: str | None = None  # The test that the run stopped at.
    everywhere: bool = False  # No job ran its tests to the end.
    unreported: int = 0  # Tests that had failed by then, with errors that no log shows.
    kind: Literal["tests_not_run"] = "tests_not_run"


@dataclass(frozen=True, slots=True)
class TestsLeftOut:
    """These test jobs ran below the PR, and were skipped or never started on it."""

    jobs: tuple[str, ...]
    kind: Literal["tests_left_out"] = "tests_left_out"


@dataclass(frozen=True, slots=True)
class StaleRuns:
    """GitHub's list of trunk's runs lacks those of many newer commits."""

    kind: Literal["stale_runs"] = "stale_runs"


@dataclass(frozen=True, slots=True)
class ReportsNotRead:
    """These jobs' test reports are damaged, empty or too large."""

    count: int
    left_out: str  # Of the first.
    kind: Literal["reports_not_read"] = "reports_not_read"


# A `str` is the message of an error that was met while fetching.
Gap = (
    str
    | StillReading
    | LogsNotRead
    | LogsCut
    | StackTooDeep
    | DataExpired
    | NoComment
    | CommentIsStub
    | CommentOnly
    | BadSetting
    | ReportsNotRead
    | StaleRuns
    | TestsLeftOut
    | TestsNotRun
)
