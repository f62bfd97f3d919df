"""From the jobs of one commit to its causes, each with its verdict and the remarks on it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta

from stackwatch.model.comments import DrCI
from stackwatch.model.findings import BEING_READ, LogReading
from stackwatch.model.github import Job, Outcome, PullState
from stackwatch.model.reasons import AllowedToFail, Reason, StepAllowedToFail
from stackwatch.model.report import Cause, Source
from stackwatch.triage.advice import TrunkFault
from stackwatch.triage.ahead import MOST_BASELINES_COMPARED
from stackwatch.triage.changed_by import changed_by
from stackwatch.triage.context import PullContext
from stackwatch.triage.drift import drift_since, moved_versions
from stackwatch.triage.evidence import (
    NotesOf,
)
from stackwatch.triage.gates import Gated, set_gates_apart
from stackwatch.triage.groups import (
    Decision,
    FailureGroup,
    cancellations,
    group_failures,
    to_cause,
)
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, Undecided, log_of
from stackwatch.triage.merge_queue import QueueTry
from stackwatch.triage.neighbours import flaked_on_an_earlier_push
from stackwatch.triage.past import remarks_from_history
from stackwatch.triage.remarks import dissent
from stackwatch.triage.results import JobResult, SourceReading
from stackwatch.triage.rules import UNDECIDED, judge
from stackwatch.triage.soft_breaks import MOST_GREEN_LOGS, green_jobs_that_may_look

RUNS_START_WITHIN = timedelta(minutes=2)


@dataclass(frozen=True, slots=True)
class Judged:
    """One commit's jobs, and the causes among them."""

    results: tuple[JobResult, ...] = ()
    decisions: Sequence[tuple[FailureGroup, Decision]] = ()
    causes: tuple[Cause, ...] = ()
    gated: Gated = field(default_factory=lambda: Gated((), {}))


def judge_jobs(context: PullContext, drci: DrCI | None, queued: QueueTry | None = None) -> Judged:
    """Read and judge the jobs of one commit: a PR's head, or its try in the merge queue."""
    lookup, here = context.lookup, context.finder.here
    results, all_read = read_results(lookup, [(context.ref, job) for job in here.jobs])
    if any(isinstance(question, NotesOf) for question in lookup.wanted):
        context.want_comparisons_first()
    gated = set_gates_apart(lookup, here.checks, results) if all_read else Gated(tuple(results), {}, False)

    context.finder.gates = frozenset(job.name for job in gated.gates)

    def decide(groups: Iterable[FailureGroup]) -> list[tuple[FailureGroup, Decision]]:
        # A verdict on half of a cause's jobs could be the wrong one, and this PR's logs come first anyway.
        return [
            pair for one in groups for pair in (judge(context, one) if gated.decided else [(one, UNDECIDED)])
        ]

    decisions = decide(group_failures(gated.results, lookup.evidence.most_tests))
    if queued:
        decisions = [(group, queued.behind_others(group, decision)) for group, decision in decisions]
    # What fail-fast cancelled beside the stack's own failure says nothing more.
    blamed = (group for group, decision in decisions if decision.verdict.may_blame_stack and not group.soft)
    failed_fast = {job.run_id for group in blamed for job in group.jobs} - {None}
    stopped = cancellations(lookup, [one for one in gated.results if one.job.run_id not in failed_fast])
    # A queue cancels its tries whenever a PR ahead leaves it.
    decisions += decide(group for group in stopped if not (queued and group.opaque))
    return Judged(tuple(results), decisions, tuple(_with_remarks(context, decisions, drci)), gated)


def read_results(
    lookup: EvidenceLookup, jobs: Sequence[tuple[CommitRef, Job]]
) -> tuple[list[JobResult], bool]:
    """Read the jobs that are worth it. Return a result for every job, and whether each red one has been tried."""
    chosen = {job for _, job in jobs if job.outcome is Outcome.FAILED}
    chosen.update(green_jobs_that_may_look(lookup, (job for _, job in jobs))[:MOST_GREEN_LOGS])
    results, all_read = [], True
    for ref, job in jobs:
        result = JobResult(job, ref.sha)
        try:
            result = lookup.read(ref, job) if job in chosen else result
        except Undecided:
            if job.outcome is Outcome.FAILED:
                all_read = False
                unread = SourceReading(Source.GITHUB, LogReading((BEING_READ,)))
                result = JobResult(job, ref.sha, (unread,), log_awaited=True)
        results.append(result)
    return results, all_read


def _with_remarks(
    context: PullContext, decisions: Sequence[tuple[FailureGroup, Decision]], drci: DrCI | None
) -> Iterable[Cause]:
    compared: set[int] = set()
    # The versions only add to a verdict, so they wait for all that may change one.
    is_judged = all(decision is not UNDECIDED for _, decision in decisions)
    for group, decision in decisions:
        cause = to_cause(group, decision)
        moved = None
        own, baseline = group.result.comparable, decision.baseline
        if is_judged and own and own.versions and baseline and baseline.job.has_log:
            if len(compared) < MOST_BASELINES_COMPARED:
                compared.add(baseline.job.id)
            if baseline.job.id in compared:
                moved = moved_versions(context.lookup.peek(log_of(baseline.job)), own, context.lookup.repo)
        if baseline and moved and not cause.verdict.may_blame_stack:
            with suppress(Undecided):
                drift = drift_since(context.lookup, baseline.job, group.result, group.failure, ())
                cause = replace(cause, evidence=(drift, *cause.evidence)) if drift else cause
        if decision.on_trunk:
            with suppress(Undecided):
                cause = replace(
                    cause, fixed_on_trunk=TrunkFault(context.baseline, group, decision.on_trunk).is_fixed()
                )
        if context.pull.state is PullState.LANDED and cause.verdict.may_blame_stack:
            with suppress(Undecided):
                cause = _after_landing(context, group, cause)
        past = _past(context, group, decision) if decision is not UNDECIDED else ()
        remarks = [one for one in (*past, moved, dissent(cause, drci)) if one]
        if cause.verdict.blames_stack and cause.suspects[1:]:
            cause = replace(cause, changed_by=changed_by(context.lookup, cause.failure, cause.suspects))
        yield replace(cause, evidence=tuple(dict.fromkeys((*cause.evidence, *remarks, *_allowances(group)))))


def _past(context: PullContext, group: FailureGroup, decision: Decision) -> Iterable[Reason | None]:
    if decision.verdict.may_blame_stack and not (group.soft or group.opaque) and group.result.comparable:
        with suppress(Undecided):
            yield flaked_on_an_earlier_push(context.finder, context.pull, group)
    yield from remarks_from_history(context.finder, group, context.stack.trunk)


def _allowances(group: FailureGroup) -> Iterable[Reason]:
    """Note the jobs and steps that were allowed to fail, which their logs show as plainly red."""
    if group.soft:
        return
    if all(job.allowed_to_fail for job in group.jobs):
        yield AllowedToFail()
    if log := group.result.comparable:
        yield from map(StepAllowedToFail, log.allowed_to_fail[:1])


def _after_landing(context: PullContext, group: FailureGroup, cause: Cause) -> Cause:
    """Note whether a landed PR's cause has reached trunk, or trunk is still testing it."""
    after = context.baseline.since_landing(group)
    if after and after.may_have_it:
        return replace(cause, reached_trunk=after.ref.sha)
    if after and after.conclusive:
        return cause
    landing = context.baseline.landing
    job_index = context.lookup.job_index(CommitRef(landing.sha)) if landing else None
    just_landed = (
        context.lookup.evidence.now - (context.pull.closed_at or context.pull.updated_at) < RUNS_START_WITHIN
    )
    return replace(
        cause, awaits_trunk=job_index.checks.unfinished if job_index and job_index.jobs else just_landed
    )
