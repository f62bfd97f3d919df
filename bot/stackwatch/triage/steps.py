"""Whether a job did its work, by its steps. A job that skips them ends green, and has shown nothing."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile
from typing import TypeVar

from stackwatch.model.github import BAD, Job, Outcome, Step
from stackwatch.model.progress import Unfixed
from stackwatch.triage.evidence import Evidence, StepsOf
from stackwatch.triage.job_names import is_test_step
from stackwatch.triage.lookup import EvidenceLookup, Triaged, Undecided
from stackwatch.triage.reach import proves_gone

T = TypeVar("T")

MOST_FIXES_CHECKED = 40


def skipped_its_tests(lookup: EvidenceLookup, job: Job) -> bool:
    """Whether a job has steps that run tests, and skipped them all."""
    return _are_tests_skipped(_steps(lookup, job))


def ran_its_tests(lookup: EvidenceLookup, job: Job) -> bool:
    return any(is_test_step(step.name) and step.outcome is Outcome.PASSED for step in _steps(lookup, job))


def tests_skipped_after_failing(lookup: EvidenceLookup, job: Job) -> tuple[str, list[str]]:
    """Name the step in which a job first failed, and the steps after it that would have run tests."""
    steps = list(dropwhile(lambda step: step.outcome not in BAD, _steps(lookup, job)))
    skipped = [one.name for one in steps if one.outcome is Outcome.SKIPPED and is_test_step(one.name)]
    return steps[0].name if steps else "", skipped


def skipped_what_failed(lookup: EvidenceLookup, job: Job, red_job_id: int) -> bool:
    """Whether a job is known to have skipped the step in which its counterpart on another commit failed."""
    steps = _steps(lookup, job)
    skipped = {step.name for step in steps if step.outcome is Outcome.SKIPPED}
    if not skipped:
        return False
    red = lookup.ask(StepsOf(red_job_id)) or ()
    failed = {step.name for step in red if step.outcome in BAD}
    if failed.isdisjoint(step.name for step in steps):  # The step was renamed, or is not known.
        return _are_tests_skipped(steps)
    ran = {step.name for step in steps} - skipped
    # A later step, such as an upload, may have failed only because the first did.
    first = next(step.name for step in red if step.name in failed & (skipped | ran))
    return first in skipped


def fails_in_another_step(lookup: EvidenceLookup, job: Job, other: Job) -> bool:
    """Whether a red job failed, or may yet prove to have failed, in a step in which another did not."""
    ours, theirs = (
        {step.name for step in _steps(lookup, one) if step.outcome is Outcome.FAILED} for one in (job, other)
    )
    return bool(theirs and ours - theirs) or any(lookup.may_yet_come(StepsOf(one.id)) for one in (job, other))


def ran_what_failed(lookup: EvidenceLookup, job: Job, red_job_id: int) -> bool:
    """Whether a job's pass is a fix. It is none while its steps cannot be read."""
    return not skipped_what_failed(lookup, job, red_job_id) and not lookup.may_yet_come(StepsOf(job.id))


def with_idle_jobs_marked(evidence: Evidence, triaged: Triaged[T], unfixed: Sequence[Unfixed]) -> Triaged[T]:
    """Mark each job, green or red, that seems to fix a failure but skipped the step in which that was."""
    if not unfixed:
        return triaged
    lookup = EvidenceLookup(evidence)
    by_name = defaultdict(list)
    for one in unfixed:
        by_name[one.job].append(one)
    seeming_fixes = dict.fromkeys(
        (result.job, one.job_id)
        for result in triaged.results
        for one in by_name.get(result.job.name, ())
        if one.job_id != result.job.id
        and one.failure.fingerprint not in result.by_fingerprint
        and proves_gone(result, one.failure)
    )
    idle = set()
    for job, red_job_id in list(seeming_fixes)[:MOST_FIXES_CHECKED]:
        with suppress(Undecided):
            if not ran_what_failed(lookup, job, red_job_id):
                idle.add(job)
    results = (replace(one, is_idle=True) if one.job in idle else one for one in triaged.results)
    retry = triaged.retry or lookup.worth_retrying()
    return replace(triaged, results=tuple(results), wanted=(*triaged.wanted, *lookup.wanted), retry=retry)


def _steps(lookup: EvidenceLookup, job: Job) -> Sequence[Step]:
    return lookup.ask(StepsOf(job.id, job.run_id)) or () if job.has_log else ()


def _are_tests_skipped(steps: Sequence[Step]) -> bool:
    return {step.outcome for step in steps if is_test_step(step.name)} == {Outcome.SKIPPED}
