"""The tests that never started on a PR, because a step or a job before them failed. No log shows that."""

from collections.abc import Sequence
from dataclasses import replace

from stackwatch.model.findings import Kind, Suite
from stackwatch.model.gaps import TestsNotRun
from stackwatch.model.github import Checks, Job, Outcome, names_job
from stackwatch.model.workflow import Workflow
from stackwatch.triage.evidence import StepsOf, WorkflowOf
from stackwatch.triage.job_names import is_chore, runs_tests
from stackwatch.triage.lookup import CommitRef, EvidenceLookup
from stackwatch.triage.steps import ran_its_tests, skipped_its_tests, tests_skipped_after_failing
from stackwatch.triage.tested import MOST_JOBS_TRIED, likeliest_to_tell


def with_unstarted_tests(
    lookup: EvidenceLookup, ref: CommitRef, checks: Checks, in_logs: TestsNotRun | None
) -> list[TestsNotRun]:
    """Add the tests that never started to those that logs show stopped, and ask for proof that any others ran."""
    work = [job for job in checks.jobs if not is_chore(lookup.conventions, job)]
    red = [job for job in work if job.outcome is Outcome.FAILED]
    halted = [job for job in red if in_logs and job.name in in_logs.jobs]
    others = [job for job in red if job not in halted]
    tried = likeliest_to_tell(sorted(others, key=lambda job: _shows_tests(lookup, job)))
    lookup.want(*(StepsOf(job.id, job.run_id) for job in tried if job.has_log))
    skipped = likeliest_to_tell(job for job in work if job.outcome is Outcome.SKIPPED and runs_tests(job))
    unstarted = [job for job in tried if not _shows_tests(lookup, job) and _never_tested(lookup, ref, job)]
    unstarted += [job for job in skipped if _waited_for(lookup, checks, job, red)]
    cut = {job: step for job in tried if job not in unstarted and (step := _cut_off_at(lookup, checks, job))}
    gaps = [in_logs] if in_logs else []
    if unstarted or cut:
        after = None if unstarted else next(iter(cut.values()))
        gaps.append(TestsNotRun(tuple(job.name for job in (*unstarted, *cut)), after=after))
    if (halted or unstarted) and not _any_ran_tests(lookup, work, halted, unstarted):
        return [replace(gap, everywhere=True) for gap in gaps]
    return gaps


def _any_ran_tests(
    lookup: EvidenceLookup, work: Sequence[Job], halted: Sequence[Job], unstarted: Sequence[Job]
) -> bool:
    matrices = {(job.workflow, job.matrix) for job in (*halted, *unstarted)}
    for job in (job for job in work if job.outcome is Outcome.FAILED):
        if job in halted:
            if (log := lookup.logged(job)) and log.outcomes.ran_the_rest:
                return True
        elif _shows_tests(lookup, job) or (runs_tests(job) and (job.workflow, job.matrix) not in matrices):
            return True
    green = [job for job in work if job.outcome is Outcome.PASSED]
    tests = [job for job in green if runs_tests(job) or (job.workflow, job.matrix) in matrices]
    tests = list(dict.fromkeys((*likeliest_to_tell(tests), *tests)))[:MOST_JOBS_TRIED]
    return not all(skipped_its_tests(lookup, job) for job in tests) or any(
        ran_its_tests(lookup, job) for job in likeliest_to_tell(green)
    )


def _cut_off_at(lookup: EvidenceLookup, checks: Checks, red: Job) -> str | None:
    """Name the step whose failure kept a later one from running tests. One with an `if` may not have been due."""
    failed, skipped = tests_skipped_after_failing(lookup, red)
    declared = _workflow_of(lookup, checks, red).declaring(red.short_name) if skipped else None
    conditional = declared.conditional_steps if declared else ()
    return failed if any(not any(names_job(one, step) for one in conditional) for step in skipped) else None


def _workflow_of(lookup: EvidenceLookup, checks: Checks, job: Job) -> Workflow:
    path = next((run.path for run in checks.runs if run.id == job.run_id), "")
    return (lookup.ask(WorkflowOf(path, checks.sha)) if path else None) or Workflow()


def _shows_tests(lookup: EvidenceLookup, job: Job) -> bool:
    log = lookup.logged(job)
    return log is not None and (log.suite is Suite.FINISHED or any(one.tests for one in log.failures))


def _never_tested(lookup: EvidenceLookup, ref: CommitRef, red: Job) -> bool:
    met_an_outage = Kind.INFRA in lookup.read(ref, red).kinds
    return (met_an_outage and runs_tests(red)) or skipped_its_tests(lookup, red)


def _waited_for(lookup: EvidenceLookup, checks: Checks, skipped: Job, red: Sequence[Job]) -> bool:
    """Whether a job may have been skipped because it needs a red one. Only its workflow's file can deny that."""
    beside = [job for job in red if job.run_id == skipped.run_id and not job.allowed_to_fail]
    workflow = _workflow_of(lookup, checks, skipped) if beside else Workflow()
    declared = workflow.declaring(skipped.short_name)
    if declared is None or not declared.needs:
        return bool(beside) and declared is None
    return any(workflow.declaring(job.short_name) in (*workflow.needed_by(declared), None) for job in beside)
