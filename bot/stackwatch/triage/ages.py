"""How long a PR's jobs have been running, and how long ago they ended."""

from datetime import datetime, timedelta

from stackwatch.model.github import Checks, Outcome
from stackwatch.model.report import JobLink, Stale
from stackwatch.triage.branch import WORKFLOW_FILE
from stackwatch.triage.evidence import HistoryOf, RecentRuns
from stackwatch.triage.lookup import EvidenceLookup

SLOW_AFTER = timedelta(hours=1)
STALE_AFTER = timedelta(days=7)
COMMITS_LISTED = 100


def longest_running(checks: Checks) -> tuple[JobLink, datetime] | None:
    running = [
        (job, job.started_at) for job in checks.jobs if job.outcome is Outcome.PENDING and job.started_at
    ]
    if not running:
        return None
    job, since = min(running, key=lambda pair: pair[1])
    return JobLink(job.id, job.name, job.url, job.run_id, job.key), since


def usual_time(lookup: EvidenceLookup, checks: Checks) -> timedelta | None:
    """The median time that the workflow of a slow job takes to pass. Only for a slow job are its runs listed."""
    job, since = longest_running(checks) or (None, lookup.evidence.now)
    path = next((run.path for run in checks.runs if job and run.id == job.run_id), "")
    if not (file := WORKFLOW_FILE.fullmatch(path)) or lookup.evidence.now - since < SLOW_AFTER:
        return None
    runs = lookup.peek(RecentRuns(status="success", workflow=file[1])) or ()
    times = sorted(run.updated_at - run.created_at for run in runs if run.attempt == 1)
    return times[len(times) // 2] if times else None


def staleness(lookup: EvidenceLookup, checks: Checks, trunk: str) -> Stale | None:
    """Count trunk's commits since a PR's CI ended, if that was long ago. Only then are they read."""
    ended = max((job.finished_at for job in checks.jobs if job.finished_at), default=None)
    if ended is None or lookup.evidence.now - ended < STALE_AFTER:
        return None
    commits = sum(commit.at > ended for commit in lookup.peek(HistoryOf(trunk)) or ())
    return Stale((lookup.evidence.now - ended).days, commits, commits >= COMMITS_LISTED) if commits else None
