"""Whether a failure is a known flake: its test failed in this way, and then passed on the same code."""

from collections.abc import Iterable, Sequence

from stackwatch.model import reasons
from stackwatch.model.findings import LogReading, Outcomes
from stackwatch.model.report import Verdict
from stackwatch.triage.groups import Case, Decision, FailureGroup
from stackwatch.triage.likeness import UNKNOWN_CHANGES, Changes, Likeness, compare, compare_tests, counterpart
from stackwatch.triage.results import JobResult


def may_match(group: FailureGroup, flake: JobResult, changes: Changes = UNKNOWN_CHANGES) -> bool:
    """Whether a flake bears on a group at all."""
    if group.job_bound and all(job.short_name != flake.job.short_name for job in group.jobs):
        return False
    return any(
        compare(case, flake, changes).may_be_same or _error_is_unknown(case, flake) for case in group.cases
    )


def known_flake(
    group: FailureGroup, flakes: Iterable[JobResult], changes: Changes = UNKNOWN_CHANGES
) -> Decision | None:
    """Excuse the cases that failed in this way in one of these jobs. Raise `Divided` if only some did."""
    flakes = [flake for flake in flakes if may_match(group, flake, changes)]
    found = {case: _flake_of(case, flakes, changes) for case in group.cases}
    group.agreed({case: flake is None for case, flake in found.items()})
    first = found[group.cases[0]]
    return Decision(Verdict.FLAKY, (reasons.KnownFlake(first.where),)) if first else None


def retries_in(result: JobResult) -> JobResult | None:
    """The tests that a job retried until they passed, as if they had failed it."""
    outcomes = result.comparable.outcomes if result.comparable else Outcomes()
    reading = LogReading(outcomes.retried, outcomes=Outcomes(retried_at=outcomes.retried_at))
    return JobResult.of(result.job, result.sha, reading) if outcomes.retried or outcomes.retried_at else None


def doubtful_flake(case: Case, flakes: Iterable[JobResult], changes: Changes) -> JobResult | None:
    """Find a flake of this test that had other values or another name, or whose error the log does not show."""
    for flake in flakes:
        is_alike = counterpart(case, flake, changes) and compare(case, flake, changes).may_be_same
        if is_alike or _error_is_unknown(case, flake):
            return flake
    return None


def _error_is_unknown(case: Case, flake: JobResult) -> bool:
    """Whether a job retried this test without saying why. pytest's dots tell only its file, or its place in the run."""
    if case.test is None:
        return False
    ours, theirs = case.result.comparable, flake.comparable
    if ours and theirs and (retried_at := theirs.outcomes.retried_at):
        places = (
            place for test, *both in ours.outcomes.failed_at if test == case.test.name for place in both
        )
        if any(place in retried_at for place in places):
            return True
    names = case.test.name, case.test.file or ""
    return any(not one.failure.fingerprint for name in names for one in flake.failed_tests.get(name, ()))


def _flake_of(case: Case, flakes: Sequence[JobResult], changes: Changes) -> JobResult | None:
    likeness = [(compare(case, flake, changes), flake) for flake in flakes]
    if same := next((flake for found, flake in likeness if found.is_same), None):
        return same
    # Other values prove nothing against a flake whose own values differ each time.
    alike = [flake for found, flake in likeness if found in (Likeness.VALUES, Likeness.NAMES)]
    tests = [test for flake in alike if (test := counterpart(case, flake, changes))]
    if any(not compare_tests(one, tests[:1], UNKNOWN_CHANGES).is_same for one in tests[1:]):
        return alike[0]
    return next(iter(wandering(case, flakes)), None)


def wandering(case: Case, runs: Iterable[JobResult]) -> list[JobResult]:
    """The runs that have a case's exception, if two of them have it in tests that the other passed."""
    struck = []
    for run in runs if case.test and not case.failure.per_test else ():
        twins = run.by_fingerprint.get(case.failure.fingerprint, ())
        struck += [(run, {test for twin in twins for test in twin.tests})] if twins else []
    moves = any(
        one - other and other - one
        for (a, one) in struck
        for (b, other) in struck
        if a.job.name == b.job.name
    )
    return [run for run, _ in struck] if moves else []
