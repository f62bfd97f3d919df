"""Which of trunk's causes a landed PR brought there."""

from dataclasses import replace
from datetime import timedelta

from stackwatch.model.report import Cause, Report, TrunkReport, Verdict

TRUNK_READ_FOR = timedelta(days=7)


def landed_lately(report: Report) -> bool:
    """Whether trunk is worth reading for what a PR broke there."""
    changed, now = report.updated_at, report.checked_at
    return bool(report.landed_as and changed and now and now - changed < TRUNK_READ_FOR)


def with_broken_trunk(report: Report, trunk: TrunkReport) -> Report:
    """Add the failures that start on trunk with a PR's commit, and what could not be read of trunk."""
    found = (as_its_own(cause, report.number or 0, report.landed_as) for cause in trunk.causes)
    broke = tuple(cause for cause in found if cause and not cause.soft)
    return replace(report, broke_trunk=broke, gaps=tuple(dict.fromkeys((*report.gaps, *trunk.gaps))))


def as_its_own(cause: Cause, number: int, landing: str | None) -> Cause | None:
    """Judge a cause of trunk for the PR that landed as `landing`. None if it cannot be that PR's."""
    onset = cause.onset
    if not (onset and onset.bounded and cause.verdict is Verdict.TRUNK) or onset.passed_before:
        return None
    if cause.changed_by not in (None, number) or all(commit.sha != landing for commit in onset.commits):
        return None
    is_sure = (len(onset.commits) == 1 and not cause.drift) or cause.changed_by == number
    verdict = Verdict.NEW if is_sure else Verdict.UNKNOWN
    return replace(cause, verdict=verdict, suspects=(number,), reached_trunk=onset.commits[-1].sha)
