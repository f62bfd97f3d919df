"""From evidence to the report on one pull request."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from stackwatch.model.comments import Discussion, DrCI
from stackwatch.model.gaps import DataExpired, Gap, LogsCut, StackTooDeep
from stackwatch.model.github import Checks, Job, Outcome, Pull, PullState
from stackwatch.model.report import Cause, RebaseTarget, Report, Sev, State, Tally
from stackwatch.triage.advice import TrunkFault, rebase_target, rerunnable
from stackwatch.triage.ages import longest_running, staleness, usual_time
from stackwatch.triage.ahead import questions_ahead
from stackwatch.triage.baseline import holds
from stackwatch.triage.blockers import with_required
from stackwatch.triage.break_counts import counts_up_to
from stackwatch.triage.context import PullContext
from stackwatch.triage.evidence import (
    ChecksOf,
    DiscussionOf,
    Evidence,
    HistoryOf,
    IssuesOf,
    MergeBaseOf,
    Stack,
)
from stackwatch.triage.groups import (
    Decision,
    FailureGroup,
    ranked,
)
from stackwatch.triage.judging import Judged, judge_jobs
from stackwatch.triage.landing import state_of
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, JobIndex, Triaged, Undecided
from stackwatch.triage.merge_queue import QueueTry, marked_result, with_queued
from stackwatch.triage.readiness import NOT_KNOWN, Readiness, readiness_of, required_checks
from stackwatch.triage.remarks import tie_sevs
from stackwatch.triage.results import JobResult
from stackwatch.triage.soft_breaks import uses_torch
from stackwatch.triage.untested import tests_not_run

CI_DATA_KEPT = timedelta(days=90)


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
    on_head = judge_jobs(context, drci)
    queued, is_queue_read = None, not is_open
    with suppress(Undecided):
        queued, is_queue_read = QueueTry.of(lookup, stack, pull, checks) if is_open else None, True
    in_queue = judge_jobs(queued.context, None, queued) if queued else Judged()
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
        usual_time=usual_time(lookup, checks),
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


def _expiry(evidence: Evidence, pull: Pull) -> tuple[Gap, ...]:
    checks = evidence.answers.get(ChecksOf(pull.head))
    empty = isinstance(checks, Checks) and not (checks.jobs or checks.runs)
    if empty and evidence.now - pull.opened_at > CI_DATA_KEPT:
        return (DataExpired(CI_DATA_KEPT.days),)
    return ()
