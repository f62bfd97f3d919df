"""Small print that only some answers need: CI that is slow or old, runs without secrets, a bad landing."""

import re
from datetime import datetime, timedelta

from stackwatch.model.message import Line
from stackwatch.model.report import Report
from stackwatch.model.text import code, count, line, link
from stackwatch.triage.ages import SLOW_AFTER
from stackwatch.views.phrases import briefs, fold, pull_ref, row
from stackwatch.views.titles import shorten

DEPENDABOT = "dependabot[bot]"
# What the Actions toolkit says of an empty input, which is what a withheld secret becomes.
_NO_SECRET = re.compile(r"Input required and not supplied: \S*(?:token|key|secret|password)", re.IGNORECASE)


def slowest_job(report: Report, now: datetime) -> Line | None:
    """Name the job that has been going longest, once that is long."""
    if report.longest_running is None:
        return None
    job, since = report.longest_running
    if now - since < SLOW_AFTER:
        return None
    usual = f"; its workflow usually takes {_length(report.usual_time)}" if report.usual_time else None
    return line(link(shorten(job.name, 50), job.url), f" for {_length(now - since)}", usual)


def _length(time: timedelta) -> str:
    minutes = max(time // timedelta(minutes=1), 1)
    return count(minutes, "minute") if minutes < 120 else count(minutes // 60, "hour")


def broken_on_trunk(report: Report) -> list[Line]:
    """Name what has been red on trunk since a PR landed."""
    more = line("See ", code(f"/ci why {pull_ref(report.repo, None, report.trunk)}"), ".")
    return row(f"Red on {report.trunk} since it landed", briefs(fold(report.broke_trunk)), more)


def staleness(report: Report) -> list[Line]:
    if not (stale := report.stale):
        return []
    commits = f"{'at least ' * stale.more}{count(stale.commits, 'commit')}"
    return [line(f"CI ran {count(stale.days, 'day')} ago, and {report.trunk} has had {commits} since.")]


def missing_secrets(report: Report) -> list[Line]:
    """Say why a run had no secrets. That excuses nothing: the job has still not tested the PR."""
    if not any(_NO_SECRET.search(cause.failure.title) for cause in report.causes):
        return []
    if report.author == DEPENDABOT:
        return [
            line(
                "Dependabot's runs get no Actions secrets. Add the secret to Dependabot's own, or skip the step."
            )
        ]
    return [
        line("A fork's pull_request runs get no Actions secrets. Skip the step for forks.")
    ] * report.from_fork


def other_commit(linked: str, shown: str | None) -> tuple[Line, ...]:
    """Say that an answer is for a newer commit than the link that asked for it."""
    if shown is None or shown.startswith(linked):
        return ()
    return (line(f"That link is for {linked[:7]}. This is how things stand now, at {shown[:7]}."),)
