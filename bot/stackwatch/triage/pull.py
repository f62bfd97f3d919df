"""From evidence to the report on one pull request."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta

from stackwatch.model.comments import Discussion, DrCI
from stackwatch.model.findings import BEING_READ, LogReading
from stackwatch.model.gaps import DataExpired, Gap, LogsCut, StackTooDeep
from stackwatch.model.github import Checks, Job, Outcome, Pull, PullState
from stackwatch.model.reasons import AllowedToFail, Reason, StepAllowedToFail
from stackwatch.model.report import Cause, RebaseTarget, Report, Sev, Source, State, Tally
from stackwatch.triage.advice import TrunkFault, rebase_target, rerunnable
from stackwatch.triage.ages import longest_running, staleness
from stackwatch.triage.ahead import MOST_BASELINES_COMPARED, questions_ahead
from stackwatch.triage.baseline import holds
from stackwatch.triage.blockers import with_required
from stackwatch.triage.break_counts import counts_up_to
from stackwatch.triage.changed_by import changed_by
from stackwatch.triage.context import PullContext
from stackwatch.triage.drift import drift_since, moved_versions
from stackwatch.triage.evidence import (
    ChecksOf,
    DiscussionOf,
    Evidence,
    HistoryOf,
    IssuesOf,
    MergeBaseOf,
    NotesOf,
    Stack,
)
from stackwatch.triage.gates import Gated, set_gates_apart
from stackwatch.triage.groups import (
    Decision,
    FailureGroup,
    cancellations,
    group_failures,
    ranked,
    to_cause,
)
from stackwatch.triage.landing import state_of
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, JobIndex, Triaged, Undecided, log_of
from stackwatch.triage.merge_queue import QueueTry, marked_result, with_queued
from stackwatch.triage.neighbours import flaked_on_an_earlier_push
from stackwatch.triage.past import remarks_from_history
from stackwatch.triage.readiness import NOT_KNOWN, Readiness, readiness_of, required_checks
from stackwatch.triage.remarks import dissent, tie_sevs
from stackwatch.triage.results import JobResult, SourceReading
from stackwatch.triage.rules import UNDECIDED, judge
from stackwatch.triage.soft_breaks import MOST_GREEN_LOGS, green_jobs_that_may_look, uses_torch
from stackwatch.triage.untested import tests_not_run

CI_DATA_KEPT = timedelta(days=90)
RUNS_START_WITHIN = timedelta(minutes=2)


@dataclass(frozen=True, slots=True)
class Judged:
    """One commit's jobs, and the causes among them."""

    results: tuple[JobResult, ...] = ()
    decisions: Sequence[tuple[FailureGroup, Decision]] = ()
    causes: tuple[Cause, ...] = ()
    gated: Gated = field(default_factory=lambda: Gated((), {}))


def triage(evidence: Evidence, stack: Stack, number: int) -> Triaged[Report]:
    """Judge one PR of a stack on the evidence so far, and list the questions that are still open."""
    lookup = EvidenceLookup(evidence, stack.trunk)
    stack = _with_landings(lookup, stack)
    pull = stack.pulls[stack.numbers.index(number)]
    discussion = lookup.peek(DiscussionOf(pull)) or Discussion()
    lookup.want(MergeBaseOf(stack.trunk, pull.head))
    job_index = None
    with suppress(Undecided):
        job_index = lookup.job_index(CommitRef.of(pull))
    checks = job_index.checks if job_index else Checks(pull.head)
    context = PullContext(lookup, stack, pull, job_index or JobIndex(checks))
    drci = discussion.drci if discussion.drci and discussion.drci.describes(pull.head) else None

    is_open = pull.state is PullState.OPEN
    required = required_checks(context) if is_open else NOT_KNOWN
    on_head = _judge_jobs(context, drci)
    queued, is_queue_read = None, not is_open
    with suppress(Undecided):
        queued, is_queue_read = QueueTry.of(lookup, stack, pull, checks) if is_open else None, True
    in_queue = _judge_jobs(queued.context, None, queued) if queued else Judged()
    decisions, results = on_head.decisions, on_head.results
    found = ranked(with_queued(on_head.causes, in_queue.causes))
    jobs = [result.job for result in (*results, *in_queue.results)]
    causes = tuple(with_required(in_queue.gated.joined(on_head.gated.joined(found)), jobs, required))
    sevs = _incidents(lookup, causes, discussion.drci)
    merge_base = landed_as = None
    with suppress(Undecided):
        merge_base = context.baseline.merge_base
        if pull.state is PullState.LANDED:
            landed_as = context.baseline.landing.sha if context.baseline.landing else pull.merge_commit

    cut_logs = _cut_logs((*results, *in_queue.results))
    whole = job_index is not None and not checks.gaps and not cut_logs and not (stack.gaps and causes)
    not_run = tests_not_run(causes, results, lookup.conventions)
    whole = whole and not (not_run and not_run.everywhere)
    is_queue_whole = is_queue_read and not (queued and queued.context.finder.here.checks.retry)
    state = state_of(causes, checks, is_open=is_open, whole=whole)
    state = State.UNSURE if state.can_land and not is_queue_whole else state
    ready = Readiness(state, gaps=(not_run,) if not_run else ())
    ready = readiness_of(context, state, causes, queued, not_run) if is_open and job_index else ready
    rebase_onto = _rebase_advice(context, decisions) if is_open else None
    stale = staleness(lookup, checks, stack.trunk) if is_open and ready.state.can_land else None
    report = Report(
        evidence.repo,
        number,
        State.UNSURE if evidence.most_tests and ready.state.can_land else ready.state,
        title=pull.title,
        author=pull.author,
        draft=pull.draft,
        updated_at=pull.updated_at,
        head=pull.head,
        merge_base=merge_base,
        trunk=stack.trunk,
        pull_state=pull.state,
        landed_as=landed_as,
        stack=stack.numbers,
        jobs=tally(checks.jobs) if job_index else None,
        causes=causes,
        drci=drci,
        sevs=sevs,
        cla=checks.cla or discussion.cla,
        awaiting_approval=checks.awaiting_approval,
        rebase_onto=rebase_onto,
        rerunnable=rerunnable(checks, causes, evidence.now) if is_open else (),
        sees_soft_breaks=any(result.comparable and result.comparable.shows_soft_breaks for result in results),
        uses_torch=uses_torch(results),
        break_counts=counts_up_to(context, results),
        gaps=(
            *ready.gaps,
            *stack.gaps,
            *[StackTooDeep()] * stack.too_deep,
            *_expiry(evidence, pull),
            *cut_logs,
            *lookup.gaps(),
        ),
        checked_at=evidence.now,
        requires_checks=bool(required.names),
        blockers=ready.blockers,
        from_fork=pull.from_fork,
        longest_running=longest_running(checks),
        stale=stale,
    )
    listed = not checks.retry if job_index else not lookup.may_yet_come(ChecksOf(pull.head))
    retry = bool(stack.gaps) or lookup.worth_retrying()
    return Triaged(
        report,
        tuple(lookup.wanted),
        (*results, *map(marked_result, in_queue.results)),
        listed,
        retry,
        tuple(lookup.flakes_found.values()),
        questions_ahead(context, decisions) if evidence.reads_ahead else (),
    )


def _judge_jobs(context: PullContext, drci: DrCI | None, queued: QueueTry | None = None) -> Judged:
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


def tally(jobs: Iterable[Job]) -> Tally:
    return Tally(**dict.fromkeys(map(str, Outcome), 0) | Counter(str(job.outcome) for job in jobs))


def _with_landings(lookup: EvidenceLookup, stack: Stack) -> Stack:
    """Mark the PRs that a tool landed and closed unmerged. A label tells, or else only trunk's commits do."""

    def has_landed(pull: Pull) -> bool:
        if lookup.conventions.has_landed(pull):
            return True
        return pull.state is PullState.CLOSED and holds(lookup.peek(HistoryOf(stack.trunk)) or (), pull)

    landed = {pull.number for pull in stack.pulls if has_landed(pull)}
    branches = {pull.head_ref for pull in stack.pulls if pull.number not in landed and not pull.from_fork}

    def marked(pull: Pull) -> Pull:
        if pull.state is PullState.LANDED and pull.base_ref in branches:  # It is now part of a lower PR.
            return replace(pull, state=PullState.CLOSED, closed_at=None, merge_commit=None)
        return replace(pull, state=PullState.LANDED) if pull.number in landed else pull

    pulls = map(marked, stack.pulls)
    return replace(stack, pulls=tuple(pulls))


def _incidents(lookup: EvidenceLookup, causes: Sequence[Cause], drci: DrCI | None) -> tuple[Sev, ...]:
    """List the open incidents, each once. They are looked up only for a PR that has a cause."""
    own, conventions = lookup.repo.name, lookup.conventions
    found: list[Sev] = []
    for repo in dict.fromkeys((own, *conventions.incident_repos)) if causes else ():
        issues = lookup.peek(IssuesOf(repo, conventions.incident_label)) or ()
        found += tie_sevs(issues, causes, None if repo == own else repo)
    by_title: dict[str, Sev] = {}
    for sev in (*found, *tie_sevs(drci.sevs if drci else (), causes)):
        by_title.setdefault(sev.title, sev)
    return tuple(by_title.values())


def _cut_logs(results: Iterable[JobResult]) -> tuple[Gap, ...]:
    """Name the red logs that were read only in part. One may hide the PR's own failure behind excused ones."""
    cut = [
        one.comparable.left_out[0]
        for one in results
        if one.job.outcome is Outcome.FAILED
        and one.comparable
        and one.comparable.left_out
        and not one.complete
    ]
    return (LogsCut(len(cut), cut[0]),) if cut else ()


def _rebase_advice(
    context: PullContext, decisions: Sequence[tuple[FailureGroup, Decision]]
) -> RebaseTarget | None:
    faults = (
        TrunkFault(context.baseline, group, decision.on_trunk)
        for group, decision in decisions
        if decision.on_trunk
    )
    with suppress(Undecided):
        return rebase_target(context.baseline, [fault for fault in faults if fault.is_fixed()])
    return None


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


def _expiry(evidence: Evidence, pull: Pull) -> tuple[Gap, ...]:
    checks = evidence.answers.get(ChecksOf(pull.head))
    empty = isinstance(checks, Checks) and not (checks.jobs or checks.runs)
    if empty and evidence.now - pull.opened_at > CI_DATA_KEPT:
        return (DataExpired(CI_DATA_KEPT.days),)
    return ()
