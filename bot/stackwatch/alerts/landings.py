"""What trunk's CI says of a PR that has landed. A watch lasts until it has said something."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from stackwatch.alerts.snapshot import Subject
from stackwatch.model.github import Checks, Commit, Outcome, Run
from stackwatch.triage.after_landing import as_its_own
from stackwatch.triage.folding import unfolded

RUNS_START_WITHIN = timedelta(minutes=2)
RAN = (Outcome.PASSED, Outcome.FAILED)


def is_tested(
    landing: str | None, commits: Sequence[Commit], runs: Sequence[Run], tip: Checks | None, age: timedelta
) -> bool:
    """Whether waiting can tell no more of a landing. `commits` and `runs` are trunk's, newest first.

    Its own runs may be superseded or never start, so a run on any later commit will do.
    """
    shas = [commit.sha for commit in commits]
    since = set(shas[: shas.index(landing) + 1]) if landing in shas else set()
    runs = [run for run in runs if run.head in since]
    ran = {run.workflow for run in runs if run.outcome in RAN}
    if any(run.outcome is Outcome.PENDING and run.workflow not in ran for run in runs):
        return False
    outside = [job.outcome for job in tip.jobs if job.provider.is_outside] if tip and since else []
    if Outcome.PENDING in outside and shas[0] == landing:
        return False
    superseded = {run.workflow for run in runs if run.outcome is Outcome.CANCELLED} - ran
    return age >= RUNS_START_WITHIN or (bool(ran or set(outside) & set(RAN)) and not superseded)


def with_what_it_broke(landed: Subject, landing: str | None, trunk: Subject) -> Subject:
    """Give a landed PR the causes that start on trunk with its commit, though its own CI never had them."""
    known = {cause.failure.fingerprint for cause in unfolded(landed.causes) if cause.reached_trunk}
    broke = [
        own
        for cause in unfolded(trunk.causes)
        if cause.failure.fingerprint not in known and (own := as_its_own(cause, landed.number, landing))
    ]
    results = {job.name: trunk.results[job.name] for cause in broke for job in cause.jobs}
    replaced = {cause.failure.fingerprint for cause in broke}
    causes = (cause for cause in unfolded(landed.causes) if cause.failure.fingerprint not in replaced)
    return replace(landed, causes=(*broke, *causes), results={**landed.results, **results})
