"""Whether a job that lacks a failure got far enough to have shown it."""

from stackwatch.model.findings import Failure, Kind, Suite, Symptom
from stackwatch.triage.likeness import outcome_of
from stackwatch.triage.results import FailedTest, JobResult, failed_tests_of, tests_of
from stackwatch.triage.soft_breaks import ran_without_soft

# A job that fails in one of these stages never reaches the later ones.
STAGE = {Kind.INFRA: 0, Kind.DEPENDENCY: 1, Kind.BUILD: 2}
LAST_STAGE = 3


def ran_without(result: JobResult, failure: Failure, *, soft: bool = False) -> bool:
    """Whether a job that does not show `failure` got far enough to have shown it."""

    def has_result(test: FailedTest) -> bool:
        return test.name in result.failed_tests or outcome_of(test.name, test.file, result).ran_without

    if soft:
        return ran_without_soft(result, failure)
    log = result.comparable
    if result.passed:
        return True
    if log is None or not result.complete or failure.kind is Kind.OPAQUE:
        return False
    if Kind.OPAQUE in result.kinds:
        return False
    if failure.tests and all(map(has_result, failed_tests_of(failure))):
        return True
    if any(STAGE.get(kind, LAST_STAGE) < STAGE.get(failure.kind, LAST_STAGE) for kind in result.kinds):
        return log.suite is Suite.FINISHED and bool(failure.tests)
    if failure.tests:
        return log.suite is Suite.FINISHED
    return log.suite is not Suite.STOPPED or failure.kind in (*STAGE, Kind.LINT)


def proves_gone(result: JobResult, failure: Failure, *, soft: bool = False) -> bool:
    """Whether a job proves a cause fixed.

    This is stricter than `ran_without`, as another error may only have come first.
    """
    if result.is_idle or not ran_without(result, failure, soft=soft):
        return False
    if soft or result.passed or result.comparable is None:
        return True
    if failure.kind is Kind.LINT:
        return result.kinds <= {Kind.LINT}
    return bool(failure.tests) and not hidden_by_another_break(result, failure) and _got_past(result, failure)


def _got_past(result: JobResult, failure: Failure) -> bool:
    """Whether those of a failure's tests that still fail do so only after its statement.

    A stored cause knows how far its first few tests got, and those speak for the others.
    """
    failing = [test for test in failed_tests_of(failure) if test.name in result.failed_tests]
    if failure.kind is Kind.GRAPH_BREAK:  # It has no statement. An assertion is about what was compiled.
        return all(now.failure.per_test for test in failing for now in result.failed_tests[test.name])
    known = [test for test in failing if test.symptoms]
    if failing and not failure.symptoms:
        return False
    return all(
        any(
            _is_later(symptom, test.symptoms[-1], now.file)
            for now in result.failed_tests[test.name]
            for symptom in now.symptoms
        )
        for test in known
    )


def _is_later(now: Symptom, before: Symptom, tests_file: str | None) -> bool:
    if now.start_file != before.start_file:  # One of the two is in a fixture.
        return now.start_file == tests_file
    if now.start_statement and now.start_statement == before.start_statement:
        return bool(before.error and not now.error)  # The call that raised now returns.
    return (now.start_line or 0) > (before.start_line or 0)


def hidden_by_another_break(result: JobResult, failure: Failure, *, in_every_test: bool = False) -> bool:
    """Whether a job has another graph break in the same tests.

    Tracing stops at a test's first break, so a later one may be there unseen.
    """
    others = result.reading.failures if result.reading and failure.kind is Kind.GRAPH_BREAK else ()
    breaks = [
        one for one in others if one.kind is Kind.GRAPH_BREAK and one.fingerprint != failure.fingerprint
    ]
    if not (failure.tests and all(other.tests for other in breaks)):
        return bool(breaks)
    hidden = tests_of(failure) & frozenset().union(*map(tests_of, breaks))
    return hidden == tests_of(failure) if in_every_test else bool(hidden)
