"""Which of a commit's runs, check runs and statuses count as its CI. Pure."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stackwatch.github.payloads import CheckRow, RunRow
from stackwatch.github.replacing import newest_runs, series_of, standing_jobs
from stackwatch.model.github import BAD, Checks, Cla, Job, Outcome, Provider, Run

# Matched only against outside checks, so that no Actions job can be hidden by its name.
CLA = re.compile(
    r"(?i)((meta|facebook) )?cla( check| assistant|-?bot)?|easycla"
    r"|license/cla|cla/[\w-]+|verification/cla-signed"
)
NOT_CI = re.compile(r"(?i)dr\. ?ci|(meta|facebook) internal-only changes check")
NEVER_HAS_JOBS = ("startup_failure", "action_required")


@dataclass(frozen=True, slots=True)
class Gap:
    text: str
    retry: bool


def is_filed_under_the_tip(run: Run, default_branch: str) -> bool:
    """Whether a run is on this commit only because that was the tip when a comment or a bot started it."""
    return not run.tests_its_commit and run.branch == default_branch


def jobs_by_run(runs: Iterable[RunRow], checks: Iterable[CheckRow]) -> dict[int, Sequence[Job]]:
    by_suite = defaultdict(list)
    for check in checks:
        if check.job.provider is Provider.ACTIONS:
            by_suite[check.suite].append(check.job)
    return {row.run.id: by_suite[row.suite] if row.suite else [] for row in runs}


def jobs_of_unlisted_runs(runs: Iterable[RunRow], checks: Iterable[CheckRow]) -> list[Job]:
    suites = {row.suite for row in runs if row.suite}
    return [
        check.job for check in checks if check.job.provider is Provider.ACTIONS and check.suite not in suites
    ]


def outside_jobs(checks: Iterable[CheckRow], statuses: Iterable[Job]) -> list[Job]:
    newest = {
        (check.app, check.job.short_name): check.job
        for check in sorted(checks, key=lambda check: check.job.id)
        if check.job.provider.is_outside
    }
    by_context = {job.short_name.lower(): job for job in sorted(statuses, key=lambda job: job.order)}
    return [*newest.values(), *by_context.values()]


def is_in_doubt(row: RunRow, jobs: Sequence[Job]) -> bool:
    """Whether a run's check runs fail to add up to it, so that its own list of jobs must decide."""
    run = row.run
    if run.attempt > 1 and len({job.short_name for job in jobs}) < len(jobs):
        return True
    if run.outcome in (Outcome.PENDING, Outcome.SKIPPED) or row.conclusion in NEVER_HAS_JOBS:
        return False
    if not jobs or any(job.outcome is Outcome.PENDING for job in jobs):
        return True
    return run.outcome in BAD and not any(job.outcome is run.outcome for job in jobs)


def in_run(run: Run, job: Job, **changes: Any) -> Job:
    return replace(job, workflow=run.workflow, run_id=run.id, order=run.id, url=job.url or run.url, **changes)


def runs_failed_by_a_check(runs: Iterable[RunRow], checks: Iterable[CheckRow]) -> set[int]:
    """Find the runs under which GitHub filed a red check that is no job. It may have turned them red."""
    suites = {
        one.suite for one in checks if one.job.provider.is_outside and one.job.outcome is Outcome.FAILED
    }
    return {row.run.id for row in runs if row.suite in suites - {None} and row.conclusion == "failure"}


def join(
    sha: str,
    commit_url: str,
    runs: Sequence[RunRow],
    jobs: Mapping[int, Sequence[Job]],
    others: Iterable[Job],
    gaps: Sequence[Gap],
    explained: Container[int],
) -> Checks:
    """`others` are the jobs that belong to no run that we know. `explained` are runs that need no red job."""
    retry = any(gap.retry for gap in gaps)
    placed: dict[int, list[Job]] = {}
    for row in runs:
        run, own = row.run, jobs.get(row.run.id, ())
        placed[run.id] = [_as_result(run, job) for job in own]
        # While a list is missing, a run's failed job may be on it.
        listed = run.id in jobs and (not retry or row.conclusion in NEVER_HAS_JOBS)
        if listed and run.id not in explained and _has_nothing_to_show(run, own):
            placed[run.id].append(_stand_in(row, has_jobs=bool(own)))
    found = [job for rows in series_of(runs) for job in standing_jobs([row.run for row in rows], placed)]
    newest = newest_runs(runs)
    counted = {job.run_id for job in found} | {row.run.id for row in newest}
    agreements, bots = [], []
    for job in others:
        if job.provider.is_outside and CLA.fullmatch(job.short_name.strip()):
            agreements.append(job)
        elif job.provider.is_outside and NOT_CI.fullmatch(job.short_name.strip()):
            bots.append(job)
        else:
            found.append(replace(job, url=job.url or commit_url))
    kept = (row.run for row in runs if row.run.id in counted or row.run.outcome is Outcome.PENDING)
    return Checks(
        sha=sha,
        jobs=tuple(sorted(found, key=lambda job: (job.name, job.order, job.id))),
        runs=tuple(sorted(kept, key=lambda run: (run.workflow, run.id))),
        awaiting_approval=any(row.conclusion == "action_required" for row in newest),
        cla=_cla(agreements),
        gaps=tuple(sorted({gap.text for gap in gaps})),
        retry=retry,
        # A bot that reports anew every few minutes must not look like a change.
        not_ci=tuple(
            Job(0, "", job.short_name, job.outcome, "", job.provider) for job in (*agreements, *bots)
        ),
    )


def _as_result(run: Run, job: Job) -> Job:
    allowed = job.outcome is Outcome.FAILED and run.outcome is Outcome.PASSED
    return in_run(run, job, attempt=1, allowed_to_fail=allowed)


def _has_nothing_to_show(run: Run, jobs: Sequence[Job]) -> bool:
    return run.outcome in BAD and not any(job.outcome in (*BAD, Outcome.PENDING) for job in jobs)


def _stand_in(row: RunRow, *, has_jobs: bool) -> Job:
    run = row.run
    if row.conclusion == "startup_failure":
        summary = "The workflow could not start"
    else:
        ended = "was cancelled" if run.outcome is Outcome.CANCELLED else "failed"
        summary = f"The workflow {ended} " + ("outside its jobs" if has_jobs else "before any job started")
    return Job(
        run.id, run.workflow, "", run.outcome, run.url, Provider.WORKFLOW, run.id,
        finished_at=run.updated_at, summary=summary, order=run.id,
    )  # fmt: skip


def _cla(agreements: Sequence[Job]) -> Cla | None:
    # A CLA bot's status stays pending until the signature. Its check run is merely running.
    if any(
        job.outcome is Outcome.FAILED or (job.outcome is Outcome.PENDING and job.provider is Provider.STATUS)
        for job in agreements
    ):
        return Cla.MISSING
    return Cla.SIGNED if any(job.outcome is Outcome.PASSED for job in agreements) else None
