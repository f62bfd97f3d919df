"""From a run's jobs and their readings to the record that is kept of it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from stackwatch.history.identity import MOST_TESTS
from stackwatch.logs import FINGERPRINT_VERSION, exact_test
from stackwatch.model.findings import NO_MESSAGE, Failure, Kind, LogReading, Suite
from stackwatch.model.github import Job, Outcome, Pull, Run
from stackwatch.model.history import JobState, RedJob, RunRecord, Unread

MOST_FAILURES = 30
MOST_GREEN_LOGS = 4


def executions(jobs: Iterable[Job]) -> list[Job]:
    """Pick the jobs that passed or failed, in order. A partial re-run lists copies of the jobs that it left alone."""
    first_attempt: dict[object, int] = {}
    return [
        job
        for job in sorted(jobs, key=lambda job: (job.attempt, job.id))
        if job.outcome in (Outcome.PASSED, Outcome.FAILED)
        and first_attempt.setdefault((job.name, job.outcome, job.finished_at), job.attempt) == job.attempt
    ]


def with_jobs(record: RunRecord, jobs: Sequence[Job], readings: Mapping[int, LogReading]) -> RunRecord:
    """Record a run's `executions`. `readings` are those of its red jobs, as far as they could be had."""
    by_name = defaultdict(list)
    for job in jobs:
        by_name[job.name].append(job)
    red = [_red(job, by_name[job.name], readings) for job in jobs if job.outcome is Outcome.FAILED]
    retried = (_retried(job, readings[job.id]) for job in jobs if job.id in readings)
    passed = tuple(job.short_name for job in jobs if job.outcome is Outcome.PASSED)
    return RunRecord(
        record.run,
        Unread.RETRIES if passed else Unread.NOTHING,
        record.pulls,
        passed,
        tuple(red),
        retried=tuple(filter(None, retried)),
        version=FINGERPRINT_VERSION,
    )


def worth_searching(run: Run, jobs: Sequence[Job], retrying: Collection[str]) -> list[Job]:
    """Pick the green jobs to read for retries: some that are known to retry, and the others in turn."""
    green = sorted((job for job in jobs if job.outcome is Outcome.PASSED), key=lambda job: job.name)
    turn = run.id % len(green) if green else 0
    green = green[turn:] + green[:turn]
    known = [job for job in green if job.name in retrying][: MOST_GREEN_LOGS - 1]
    return list(dict.fromkeys([*known, *green]))[:MOST_GREEN_LOGS]


def with_retries(record: RunRecord, readings: Mapping[Job, LogReading]) -> RunRecord:
    retried = (_retried(job, reading) for job, reading in readings.items())
    return replace(
        record,
        unread=Unread.NOTHING,
        searched=tuple(job.short_name for job in readings),
        retried=(*record.retried, *filter(None, retried)),
        tries=0,
        not_before=None,
    )


def pulls_of(run: Run, recent: Iterable[Pull] = ()) -> tuple[int, ...]:
    """Find the PRs that a run was for. GitHub names none for a fork, or once they are closed."""
    if run.queued_pull:
        return (run.queued_pull,)
    if not run.for_pull:
        return ()
    same = (
        pull.number
        for pull in recent
        if pull.head == run.head
        or ((pull.head_ref, pull.author) == (run.branch, run.actor) and _was_open(pull, run))
    )
    return run.pulls or tuple(same)[:1]


def slim(failures: Iterable[Failure]) -> tuple[Failure, ...]:
    """Cut failures down to what tells them apart."""
    few = (_in_tests(one, one.tests[:MOST_TESTS]) for one in list(failures)[:MOST_FAILURES])
    return tuple(replace(one, excerpt="", command=None, ingredients=(), runners_up=()) for one in few)


def _was_open(pull: Pull, run: Run) -> bool:
    return pull.opened_at <= run.updated_at and (pull.closed_at is None or run.created_at <= pull.closed_at)


def _retried(job: Job, reading: LogReading) -> RedJob | None:
    return RedJob(job, (), slim(reading.outcomes.retried)) if reading.outcomes.retried else None


def _red(job: Job, namesakes: Sequence[Job], readings: Mapping[int, LogReading]) -> RedJob:
    reading = readings.get(job.id) or LogReading((NO_MESSAGE,))
    later = defaultdict(list)
    for one in namesakes:
        if one.attempt > job.attempt:
            later[one.attempt].append(one)

    def passed_later(test: str | None) -> bool:
        # Two jobs of one attempt may share a name, and then both must pass.
        return any(all(_passes(one, readings.get(one.id), test) for one in jobs) for jobs in later.values())

    stayed, flaked = [], []
    for failure in slim(reading.failures):
        cured = tuple(filter(passed_later, failure.tests))
        if failure.kind is Kind.INFRA or not (cured or passed_later(None)):
            stayed.append(failure)
            continue
        flaked.append(_in_tests(failure, cured))
        if rest := tuple(test for test in failure.tests if test not in cured):
            stayed.append(_in_tests(failure, rest))
    return RedJob(job, tuple(stayed), tuple(flaked), _state(reading))


def _in_tests(failure: Failure, tests: tuple[str, ...]) -> Failure:
    return replace(failure, tests=tests, symptoms=tuple(one for one in failure.symptoms if one.test in tests))


def _passes(job: Job, reading: LogReading | None, test: str | None) -> bool:
    """Whether a job passed or, though it is red, is known to have passed this test."""
    if job.outcome is Outcome.PASSED or not (reading and test):
        return job.outcome is Outcome.PASSED
    name, outcomes = exact_test(test), reading.outcomes
    if any(name == exact_test(other) for failure in reading.failures for other in failure.tests):
        return False
    return name in outcomes.passed or (_ran_every_test(reading) and name not in outcomes.skipped)


def _ran_every_test(reading: LogReading) -> bool:
    is_whole = not (reading.left_out or reading.cut_short)
    return is_whole and reading.suite is Suite.FINISHED and all(one.tests for one in reading.failures)


def _state(reading: LogReading) -> JobState:
    failures = reading.failures
    if len(failures) > MOST_FAILURES or any(len(one.tests) > MOST_TESTS for one in failures):
        return JobState.FAILED
    if _ran_every_test(reading):
        return JobState.TESTS_FINISHED
    only_lint = all(one.kind is Kind.LINT for one in failures) and not (reading.left_out or reading.cut_short)
    return JobState.LINT_FINISHED if only_lint else JobState.FAILED
