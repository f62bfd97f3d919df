"""The tests that never ran on a PR, because somebody else's error stopped them."""

import re
from collections.abc import Sequence

from stackwatch.model.conventions import Conventions
from stackwatch.model.findings import Failure, Kind, Suite
from stackwatch.model.gaps import TestsNotRun
from stackwatch.model.report import Cause, Verdict
from stackwatch.triage.job_names import is_chore, runs_tests
from stackwatch.triage.results import JobResult
from stackwatch.triage.soft_breaks import matrix_of

MOST_NAMED = 5
_RUNS_TESTS = re.compile(r"(?<!la)(?<!at)test|\bspecs?\b|\be2e\b|\btox\b|\bunit\b", re.IGNORECASE)
_CANNOT_LOAD = re.compile(r"\b(?:Import|ModuleNotFound|Syntax|Indentation)Error\b|Cannot find module")


def tests_not_run(
    causes: Sequence[Cause], results: Sequence[JobResult], conventions: Conventions
) -> TestsNotRun | None:
    """Find the red jobs whose tests were stopped by a cause that is not the stack's."""
    shown = [(job.key, cause) for cause in causes if not cause.soft for job in cause.jobs]
    excused = {key for key, _ in shown} - {key for key, cause in shown if not _is_anothers(cause)}
    stopped = [one for one in results if one.job.key in excused and _lacks_tests(one)]
    if not stopped:
        return None
    outcomes = [one.comparable.outcomes for one in stopped if one.comparable]
    matrices = {matrix_of(one.job) for one in stopped}
    return TestsNotRun(
        jobs=tuple(one.job.name for one in stopped),
        not_loaded=tuple(dict.fromkeys(name for one in outcomes for name in one.not_loaded))[:MOST_NAMED],
        not_reached=max((one.not_reached or 0 for one in outcomes), default=0) or None,
        after=next((test for one in stopped for test in _stopped_at(one)), None),
        everywhere=not any(_ran_tests_to_the_end(one, matrices, conventions) for one in results),
        unreported=max((one.unreported for one in outcomes), default=0),
    )


def _is_anothers(cause: Cause) -> bool:
    return bool(cause.drift) or not (cause.verdict.may_blame_stack or cause.verdict is Verdict.INFRA)


def _lacks_tests(result: JobResult) -> bool:
    log = result.comparable
    if log is None or log.suite is Suite.FINISHED:
        return False
    if log.outcomes.not_loaded or log.outcomes.not_reached:
        return True
    if log.suite is Suite.STOPPED:  # That is also said of a job whose last step failed after its tests.
        return any(
            one.tests or one.kind in (Kind.CRASH, Kind.TIMEOUT) or _comes_first(one) for one in log.failures
        )
    return bool(_RUNS_TESTS.search(result.job.name)) and any(map(_comes_first, log.failures))


def _comes_first(failure: Failure) -> bool:
    return failure.kind in (Kind.BUILD, Kind.DEPENDENCY) or bool(_CANNOT_LOAD.search(failure.title))


def _stopped_at(result: JobResult) -> list[str]:
    """The test that a run ended on, where only one failed."""
    log = result.comparable
    tests = [test for failure in log.failures for test in failure.tests] if log else []
    return tests if log and len(tests) == 1 and not log.outcomes.not_loaded else []


def _ran_tests_to_the_end(result: JobResult, matrices: set[str], conventions: Conventions) -> bool:
    """A green job's log is seldom read, so its name has to tell whether it runs tests."""
    log = result.comparable
    if log and (log.suite is Suite.FINISHED or log.outcomes.ran_the_rest):
        return True
    job = result.job
    return result.passed and (
        matrix_of(job) in matrices or (runs_tests(job) and not is_chore(conventions, job))
    )
