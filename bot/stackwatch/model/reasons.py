"""The facts behind a verdict. Triage returns them, `views/reasons.py` words them, and the JSON lists them.

They are stored in ledgers and released as `evidence`, so a `kind` and its fields never change.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Where:
    """A commit that was compared with, and the job there that was read."""

    sha: str
    pull: int | None = None  # Set for the head of a PR in the stack.
    branch: str | None = None  # Set for a commit of trunk.
    job: str | None = None
    job_url: str | None = None


@dataclass(frozen=True, slots=True)
class VersionChange:
    package: str
    good: str
    bad: str


@dataclass(frozen=True, slots=True)
class NotJudgedYet:
    """Some evidence has been asked for and has not come."""

    kind: Literal["not_judged_yet"] = "not_judged_yet"


@dataclass(frozen=True, slots=True)
class Cancelled:
    """The job was cancelled, and no newer result replaced it."""

    kind: Literal["cancelled"] = "cancelled"


@dataclass(frozen=True, slots=True)
class TimedOut:
    """GitHub cancelled the job at its time limit."""

    kind: Literal["timed_out"] = "timed_out"


@dataclass(frozen=True, slots=True)
class NeverTested:
    """The job failed before it could test the code."""

    kind: Literal["never_tested"] = "never_tested"


@dataclass(frozen=True, slots=True)
class DrCISays:
    """The log was not read, so Dr. CI's section stands in."""

    section: str
    never_tested: bool = False  # Its line shows an infra error, which overrules the section.
    kind: Literal["drci_says"] = "drci_says"


@dataclass(frozen=True, slots=True)
class DrCIDiffers:
    """Dr. CI lists the job under a section that means another verdict."""

    section: str
    kind: Literal["drci_differs"] = "drci_differs"


@dataclass(frozen=True, slots=True)
class SameLineOn:
    """Dr. CI shows the same line on a lower PR."""

    pull: int
    kind: Literal["same_line_on"] = "same_line_on"


@dataclass(frozen=True, slots=True)
class AlreadyOn:
    """A lower PR has the cause too."""

    pull: int
    kind: Literal["already_on"] = "already_on"


@dataclass(frozen=True, slots=True)
class NoResultOn:
    """These PRs lie directly under the lowest that has the cause, and have no result."""

    pulls: tuple[int, ...]
    kind: Literal["no_result_on"] = "no_result_on"


@dataclass(frozen=True, slots=True)
class PassedBelow:
    """The job passed below, and fails on `pull`."""

    at: Where
    pull: int
    kind: Literal["passed_below"] = "passed_below"


@dataclass(frozen=True, slots=True)
class AbsentBelow:
    """The job ran without the cause below, and has it on `pull`."""

    at: Where
    pull: int
    soft: bool = False
    kind: Literal["absent_below"] = "absent_below"


@dataclass(frozen=True, slots=True)
class TestedAnew:
    """The PR below was tested after this failure, so it may have been mended without a restack."""

    pull: int
    kind: Literal["tested_anew"] = "tested_anew"


@dataclass(frozen=True, slots=True)
class ChangesFile:
    """The job has no result below, and `pull` changes the file of the error's frame."""

    pull: int
    file: str
    kind: Literal["changes_file"] = "changes_file"


@dataclass(frozen=True, slots=True)
class AlsoOnTrunk:
    """A trunk commit that lacks the stack has the cause."""

    at: Where
    kind: Literal["also_on_trunk"] = "also_on_trunk"


@dataclass(frozen=True, slots=True)
class OutageOnTrunk:
    """Trunk's newest run of the job has the same infra error."""

    at: Where
    kind: Literal["outage_on_trunk"] = "outage_on_trunk"


@dataclass(frozen=True, slots=True)
class KnownFlake:
    """A job failed in this way, and then passed on the same commit."""

    at: Where
    kind: Literal["known_flake"] = "known_flake"


@dataclass(frozen=True, slots=True)
class DeclaredUnstable:
    """Every job that has the cause is declared unstable."""

    by: Literal["name", "issue", "drci", "settings"]
    url: str | None = None
    kind: Literal["declared_unstable"] = "declared_unstable"


@dataclass(frozen=True, slots=True)
class OnOtherPulls:
    """Other people's PRs have the cause, and trunk has not passed the job since."""

    at: tuple[Where, ...]
    branch: str
    kind: Literal["on_other_pulls"] = "on_other_pulls"


@dataclass(frozen=True, slots=True)
class BehindAnotherBreak:
    """The test has another graph break there, which may hide this one."""

    at: Where
    kind: Literal["behind_another_break"] = "behind_another_break"


@dataclass(frozen=True, slots=True)
class NoMergeBase:
    """The merge base is not known."""

    branch: str
    kind: Literal["no_merge_base"] = "no_merge_base"


@dataclass(frozen=True, slots=True)
class RedWithoutError:
    """The job is red there too, and one of the two errors is opaque."""

    at: Where
    kind: Literal["red_without_error"] = "red_without_error"


@dataclass(frozen=True, slots=True)
class ResultNotRead:
    """The job may have a result there, but it could not be read."""

    at: Where
    kind: Literal["result_not_read"] = "result_not_read"


@dataclass(frozen=True, slots=True)
class MayHaveStopped:
    """The job is red there, and does not show whether it got this far."""

    at: Where
    kind: Literal["may_have_stopped"] = "may_have_stopped"


@dataclass(frozen=True, slots=True)
class NoResultOnTrunk:
    """Trunk has no result for the job."""

    branch: str
    kind: Literal["no_result_on_trunk"] = "no_result_on_trunk"


@dataclass(frozen=True, slots=True)
class FirstSeen:
    """The oldest trunk commit on which the cause was seen."""

    sha: str
    bounded: bool  # Whether an earlier commit ran without it.
    no_result_from: str | None = None  # The oldest of the commits in between.
    kind: Literal["first_seen"] = "first_seen"


@dataclass(frozen=True, slots=True)
class VersionsMoved:
    """Dependencies differ from those of the last run without the cause."""

    changes: tuple[VersionChange, ...]
    kind: Literal["versions_moved"] = "versions_moved"


@dataclass(frozen=True, slots=True)
class Drift:
    """A package moved since the last good run, and the error names it or is raised inside it."""

    package: str
    good: str
    bad: str
    kind: Literal["drift"] = "drift"


@dataclass(frozen=True, slots=True)
class RerunSettles:
    """This job ran without the cause, with the older version. Running it again tests the release."""

    at: Where
    kind: Literal["rerun_settles"] = "rerun_settles"


@dataclass(frozen=True, slots=True)
class FailsOtherwiseBelow:
    """The test fails below too, with another exception or at another statement."""

    at: Where
    pull: int
    kind: Literal["fails_otherwise_below"] = "fails_otherwise_below"


@dataclass(frozen=True, slots=True)
class FailsAlike:
    """The test fails there too, with other values or in code that has been edited."""

    at: Where
    edited: bool = False
    kind: Literal["fails_alike"] = "fails_alike"


@dataclass(frozen=True, slots=True)
class MoreErrors:
    """The job there has the same guess at its cause, but lacks other errors that this one has."""

    at: Where
    errors: tuple[str, ...]  # The first few.
    kind: Literal["more_errors"] = "more_errors"


@dataclass(frozen=True, slots=True)
class LogCutShort:
    """The job is red there too, and this one's log stops before the two can be compared."""

    at: Where
    kind: Literal["log_cut_short"] = "log_cut_short"


@dataclass(frozen=True, slots=True)
class InOtherTests:
    """Other tests have this error there, and this one may be new or renamed, or was not reached."""

    at: Where
    kind: Literal["in_other_tests"] = "in_other_tests"


@dataclass(frozen=True, slots=True)
class WandersOnTrunk:
    """Trunk's runs have this error, each in other tests."""

    at: tuple[Where, ...]
    branch: str
    kind: Literal["wanders_on_trunk"] = "wanders_on_trunk"


@dataclass(frozen=True, slots=True)
class FlakyOtherwise:
    """The test failed there and then passed on the same code, with other values or an error that is not shown."""

    at: Where
    kind: Literal["flaky_otherwise"] = "flaky_otherwise"


@dataclass(frozen=True, slots=True)
class PassedOnLastPush:
    """Only PRs run the job, and an earlier head of `pull` ran it without the cause, on the same base."""

    at: Where
    pull: int
    kind: Literal["passed_on_last_push"] = "passed_on_last_push"


@dataclass(frozen=True, slots=True)
class AllowedToFail:
    """The job is red in a run that succeeded."""

    kind: Literal["allowed_to_fail"] = "allowed_to_fail"


@dataclass(frozen=True, slots=True)
class StepAllowedToFail:
    """The log has another error, in a step that was allowed to fail."""

    title: str
    kind: Literal["step_allowed_to_fail"] = "step_allowed_to_fail"


@dataclass(frozen=True, slots=True)
class InMergeQueue:
    """It failed the PR's try in the merge queue, and not its head."""

    kind: Literal["in_merge_queue"] = "in_merge_queue"


@dataclass(frozen=True, slots=True)
class AheadInQueue:
    """The try held the PRs that were ahead in the queue, whose own try has the cause or no result."""

    sha: str
    has_it: bool
    kind: Literal["ahead_in_queue"] = "ahead_in_queue"


@dataclass(frozen=True, slots=True)
class FlakedBefore:
    """History has seen this error fail and then pass on the same code."""

    failures: int
    runs: int
    kind: Literal["flaked_before"] = "flaked_before"


@dataclass(frozen=True, slots=True)
class FailedLately:
    """The cause comes and goes on trunk, or was there a few commits ago."""

    branch: str
    failed: int
    commits: int  # The newest that have a result for it.
    kind: Literal["failed_lately"] = "failed_lately"


@dataclass(frozen=True, slots=True)
class RedFor:
    """The cause has been on trunk for days."""

    branch: str
    days: int
    sha: str
    or_longer: bool
    kind: Literal["red_for"] = "red_for"


@dataclass(frozen=True, slots=True)
class PassedOnRerun:
    """An earlier push of this PR failed in the same way, and passed on a re-run."""

    at: Where
    pushes_ago: int | None
    kind: Literal["passed_on_rerun"] = "passed_on_rerun"


@dataclass(frozen=True, slots=True)
class PassedOnSameCommit:
    """The trunk commit where the cause starts had passed this job in an earlier run."""

    at: Where
    hours_earlier: int
    kind: Literal["passed_on_same_commit"] = "passed_on_same_commit"


@dataclass(frozen=True, slots=True)
class MarkedKnown:
    """Somebody has marked it as known, and trunk fails its jobs too."""

    by: str
    note: str
    until: str  # In ISO 8601.
    kind: Literal["marked_known"] = "marked_known"


@dataclass(frozen=True, slots=True)
class MayBeBack:
    """Trunk has the cause, but `mended_by` has no result for it, and `undone_by` undoes a change of that PR."""

    mended_by: int
    undone_by: int
    kind: Literal["may_be_back"] = "may_be_back"


Reason = (
    NotJudgedYet
    | Cancelled
    | TimedOut
    | NeverTested
    | DrCISays
    | DrCIDiffers
    | SameLineOn
    | AlreadyOn
    | NoResultOn
    | PassedBelow
    | AbsentBelow
    | TestedAnew
    | ChangesFile
    | AlsoOnTrunk
    | OutageOnTrunk
    | KnownFlake
    | DeclaredUnstable
    | OnOtherPulls
    | BehindAnotherBreak
    | NoMergeBase
    | RedWithoutError
    | ResultNotRead
    | MayHaveStopped
    | NoResultOnTrunk
    | PassedOnLastPush
    | AllowedToFail
    | StepAllowedToFail
    | InMergeQueue
    | AheadInQueue
    | FirstSeen
    | VersionsMoved
    | MarkedKnown
    | Drift
    | FlakedBefore
    | FailedLately
    | RedFor
    | PassedOnRerun
    | PassedOnSameCommit
    | RerunSettles
    | FailsOtherwiseBelow
    | FailsAlike
    | MoreErrors
    | LogCutShort
    | InOtherTests
    | WandersOnTrunk
    | FlakyOtherwise
    | MayBeBack
)
