"""What stands between an open PR and trunk, beyond its causes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stackwatch.model.gaps import Gap, TestsLeftOut, TestsNotRun
from stackwatch.model.github import RequiredChecks
from stackwatch.model.report import Blocker, BlockerKind, Cause, State
from stackwatch.triage.blockers import blockers_of
from stackwatch.triage.branch import QUEUE_RUNS
from stackwatch.triage.context import PullContext
from stackwatch.triage.evidence import HasConflict, Question, RequiredOn, StepsOf
from stackwatch.triage.lookup import Undecided
from stackwatch.triage.merge_queue import QueueTry
from stackwatch.triage.tested import testing_of
from stackwatch.triage.unstarted import with_unstarted_tests

NOT_KNOWN = RequiredChecks(whole=False)


@dataclass(frozen=True, slots=True)
class Readiness:
    state: State
    blockers: tuple[Blocker, ...] = ()
    gaps: tuple[Gap, ...] = ()


def required_checks(context: PullContext) -> RequiredChecks:
    """Those of the stack's trunk, which every PR of it must meet in the end."""
    return context.lookup.peek(RequiredOn(context.stack.trunk)) or NOT_KNOWN


def readiness_of(
    context: PullContext,
    state: State,
    causes: Sequence[Cause],
    queued: QueueTry | None,
    not_run: TestsNotRun | None = None,
) -> Readiness:
    """Find a PR's blockers, and let it keep a `state` that can land only with proof that it was tested."""
    lookup, required, checks = context.lookup, required_checks(context), context.finder.here.checks
    may_be_clear = state.can_land or state is State.NO_CI
    blockers = blockers_of(lookup, context.pull, checks, required, may_be_clear=may_be_clear)
    if queued:
        blockers = queued.blockers(causes, required) + blockers
        if may_be_clear and queued.context.finder.here.checks.unfinished:
            state = State.RUNNING
    gaps = [not_run] if not_run else []
    if not state.can_land:
        return Readiness(state, tuple(blockers), tuple(gaps))
    try:
        gaps = with_unstarted_tests(lookup, context.ref, checks, not_run)
        if any(gap.everywhere or gap.unreported for gap in gaps):
            return Readiness(State.UNSURE, tuple(blockers), tuple(gaps))
        testing = testing_of(context)
    except Undecided:
        return Readiness(State.UNSURE, tuple(blockers), tuple(gaps))
    needed: list[Question[Any]] = [
        RequiredOn(context.stack.trunk),
        QUEUE_RUNS,
        HasConflict(context.pull.number),
    ]
    needed += [StepsOf(job.id) for job in checks.jobs]
    if not testing.tested:
        state = State.NO_CI
    elif any(one.kind is BlockerKind.NOT_STARTED for one in blockers) or any(
        map(lookup.may_yet_come, needed)
    ):
        state = State.UNSURE
    left_out = [TestsLeftOut(testing.left_out)] if testing.left_out else []
    return Readiness(state, tuple(blockers), (*gaps, *left_out))
