"""The verdicts, one rule each. The first rule that holds decides; docs/verdicts.md tells it for users."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from stackwatch.model import reasons
from stackwatch.model.findings import Kind, Suite
from stackwatch.model.github import Job, Outcome, Pull
from stackwatch.model.report import Source, Verdict
from stackwatch.triage.blame import (
    behind_trunks_break,
    blame,
    drift,
    identity_of,
    is_mended_below,
    last_good,
    new,
    new_since_last_push,
    no_results,
    unknown,
)
from stackwatch.triage.comparison import Comparison, Seen
from stackwatch.triage.context import OTHER_JOBS_ON_LOWER_PULLS, PullContext
from stackwatch.triage.diffs import may_bring_back
from stackwatch.triage.drci import SECTIONS
from stackwatch.triage.evidence import DiffOf, FilesOf, RequiredOn
from stackwatch.triage.flakes import doubtful_flake, known_flake, may_match, wandering
from stackwatch.triage.groups import Decision, Divided, FailureGroup
from stackwatch.triage.known import known
from stackwatch.triage.likeness import Changes, Likeness, compare
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, Undecided, log_of
from stackwatch.triage.neighbours import comparisons_on, declared_unstable, other_peoples_red_runs
from stackwatch.triage.results import JobResult

TOO_MANY_JOBS_FOR_A_FLAKE = 3
MOST_OTHER_PULLS = 5
FEW_OTHER_PULLS = 3
MOST_DIFFS_COMPARED = 8
UNDECIDED = Decision(Verdict.UNKNOWN, (reasons.NotJudgedYet(),))
CANCELLED = Decision(Verdict.CANCELLED, (reasons.Cancelled(),))
TIMED_OUT = Decision(Verdict.CANCELLED, (reasons.TimedOut(),))
ALLOWED_TO_FAIL = Decision(Verdict.UNSTABLE, (reasons.AllowedToFail(),))
INFRA = Decision(Verdict.INFRA, (reasons.NeverTested(),))


def cancelled(context: PullContext, group: FailureGroup) -> Decision | None:
    """Name a job that was cancelled, or stopped at its time limit."""
    if group.jobs[0].outcome is not Outcome.CANCELLED:
        return None
    return TIMED_OUT if group.failure.kind is Kind.TIMEOUT else CANCELLED


def stated_by_drci(context: PullContext, group: FailureGroup) -> Decision | None:
    """Take Dr. CI's verdict for a job whose log was not read, and find where in the stack its line starts."""
    if group.result.source is not Source.DRCI:
        return None
    decision = drci_decision(group)
    if decision.verdict is not Verdict.NEW:
        return decision
    # Dr. CI compares with trunk alone, so all that a lower PR breaks looks new to it.
    descent = context.descend(group)
    also = [reasons.SameLineOn(descent.lowest.number)] if descent.lowest != context.pull else []
    return blame(context, group, descent, (*decision.evidence, *also, *no_results(descent)))


def flaky(context: PullContext, group: FailureGroup) -> Decision | None:
    """Excuse a cause that failed and then passed on unrelated code, unless it now strikes many jobs."""
    if group.opaque or group.soft or group.failure.kind is Kind.INFRA or group.result.comparable is None:
        return None
    decision = known_flake(group, _flakes_like(context, group), _own_changes(context))
    return None if decision is None or _too_widespread(context, group) else decision


def trunk(context: PullContext, group: FailureGroup) -> Decision | None:
    """Excuse a cause that the merge base has and no lower PR mended, or that a newer trunk commit has."""
    if group.opaque or group.failure.kind is Kind.INFRA:
        return None
    base = context.at_base(group)
    if base and base.may_have_it and is_mended_below(context, group, base):
        return None
    if base and base.seen is Seen.HAS_IT:
        return _also_on_trunk(context, group, base)
    if base and base.seen is Seen.WITHOUT_IT:
        _set_apart_what_the_base_never_ran(context, group, base)
    # Where the base's failure is nearly this one, a newer commit must do better.
    least = Likeness.DECIMALS if base and base.seen is Seen.UNCLEAR else Likeness.SHIFTED
    for newer in context.on_newer(group):
        if newer.seen is Seen.HAS_IT and newer.likeness <= least:
            return _also_on_trunk(context, group, newer)
    return None


def wanders_on_trunk(context: PullContext, group: FailureGroup) -> Decision | None:
    """Excuse an exception that strikes other tests in each of trunk's runs."""
    base = context.at_base(group) if group.cases[0].test and not group.failure.per_test else None
    if base is None or base.result is None or group.failure.fingerprint not in base.result.by_fingerprint:
        return None
    commits = context.baseline.nearest_red(group.jobs[0])
    others = (context.finder.look(group, CommitRef(commit.sha)).result for commit in commits)
    runs = wandering(group.cases[0], [base.result, *filter(None, others)])
    if not runs:
        return None
    evidence = (reasons.WandersOnTrunk(tuple(run.where for run in runs[:2]), context.stack.trunk),)
    return Decision(Verdict.TRUNK, evidence)


def trunks_outage(context: PullContext, group: FailureGroup) -> Decision | None:
    """Call an infra error trunk's if the newest run of each of its jobs has it there.

    Runners are lost anywhere, so one job does not speak for another.
    """
    if group.failure.kind is not Kind.INFRA:
        return None
    comparisons = []
    for job in group.jobs:
        comparison = context.baseline.now(group.in_job(job))
        if comparison is None or comparison.seen is not Seen.HAS_IT:
            return None
        comparisons.append(comparison)
    evidence = (reasons.OutageOnTrunk(context.where(comparisons[0])),)
    return Decision(Verdict.TRUNK, evidence, on_trunk=comparisons[0].result)


def infra(context: PullContext, group: FailureGroup) -> Decision | None:
    return INFRA if group.failure.kind is Kind.INFRA else None


def unstable(context: PullContext, group: FailureGroup) -> Decision | None:
    """Excuse a cause whose jobs, here and where it starts, are all declared unstable."""
    drci = context.lookup.drci(context.ref)
    listed = {row.name for row in drci.jobs if row.section == "unstable"} if drci else set()
    decision = unstable_jobs(context.lookup, group.jobs, listed)
    return decision and unstable_jobs(
        context.lookup, [*group.jobs, *context.jobs_where_it_starts(group)[0]], listed
    )


def allowed_to_fail(context: PullContext, group: FailureGroup) -> Decision | None:
    """Take jobs that may fail for unstable ones, unless trunk requires one or the stack edits its workflow."""
    if group.soft or not all(job.allowed_to_fail for job in group.jobs):
        return None
    jobs = [*group.jobs, *context.jobs_where_it_starts(group)[0]]
    required = context.lookup.ask(RequiredOn(context.stack.trunk))
    if not all(job.allowed_to_fail for job in jobs) or (
        required and any(job.short_name in required.names for job in jobs)
    ):
        return None
    paths = {run.path for run in context.finder.here.checks.runs if run.workflow in group.workflows}
    if any(
        context.changes(pull, path) is not False for pull in (*context.below, context.pull) for path in paths
    ):
        return None
    return ALLOWED_TO_FAIL


def elsewhere(context: PullContext, group: FailureGroup) -> Decision | None:
    """Excuse a cause that two other people's PRs have, unless trunk has passed since or the stack changes its file."""
    if group.opaque or group.soft:
        return None
    runs = other_peoples_red_runs(context.lookup, context.stack, group, context.baseline.landed_at)
    if len(runs) < 2:
        return None
    # The scan is the dearest evidence, and what fails for everyone seldom spares the PR below.
    most = FEW_OTHER_PULLS if context.descend(group).floor else MOST_OTHER_PULLS
    after = context.baseline.last_passed(group)
    runs = [run for run in runs if after and run.created_at > after][:most]
    if len(runs) < 2:
        return None
    files = [FilesOf(pull.number) for pull in context.stack.pulls] if group.failure.file else []

    def counts(sha: str) -> bool:
        context.lookup.expect(*files)
        return context.is_unrelated(group, sha)

    found = comparisons_on(context.finder, group, runs, counts)
    if not group.agreed({case: sum(one.has(case) for one in found) >= 2 for case in group.cases}):
        return None
    if path := group.failure.file:
        context.lookup.want(*files)
        if any(context.changes(pull, path) is not False for pull in context.stack.pulls):
            return None
    others = tuple(one.result.where for one in found[:2] if one.result)
    evidence = (reasons.OnOtherPulls(others, context.stack.trunk),)
    return Decision(Verdict.ELSEWHERE, evidence, baseline=last_good(context.at_base(group)))


def may_be_a_flake(context: PullContext, group: FailureGroup) -> Decision | None:
    """Blame nobody for a test that is known to fail by chance, though not known to in this very way.

    A retry in trunk's own run of the job that shows the same error is an excuse like any other flake.
    """
    if not group.cases[0].test or group.failure.kind in (Kind.INFRA, Kind.GRAPH_BREAK):
        return None
    retries = context.retries_on_trunk(group) if len(group.jobs) < TOO_MANY_JOBS_FOR_A_FLAKE else []
    flakes = [*retries, *_flakes_like(context, group)]
    if not flakes:
        return None
    changes = _own_changes(context)
    found = {case: doubtful_flake(case, flakes, changes) for case in group.cases}
    group.agreed({case: flake is None for case, flake in found.items()})
    if (flake := found[group.cases[0]]) is None or _too_widespread(context, group):
        return None
    return known_flake(group, retries) or Decision(Verdict.UNKNOWN, (reasons.FlakyOtherwise(flake.where),))


RULES: tuple[Callable[[PullContext, FailureGroup], Decision | None], ...] = (
    cancelled,
    stated_by_drci,
    flaky,
    trunk,
    wanders_on_trunk,
    trunks_outage,
    infra,
    unstable,
    allowed_to_fail,
    elsewhere,
    behind_trunks_break,
    drift,
    may_be_a_flake,
    new,
    new_since_last_push,
    known,
)


def judge(context: PullContext, group: FailureGroup) -> list[tuple[FailureGroup, Decision]]:
    """Apply the first rule that holds. Cases with other evidence are judged apart, and rejoined if they end alike."""
    try:
        decision = next(filter(None, (rule(context, group) for rule in RULES)), None)
        return [(group, decision or unknown(context, group))]
    except Undecided:
        return [(group, UNDECIDED)]
    except Divided as divided:
        judged = [pair for cases in divided.parts for pair in judge(context, group.only(cases))]
    alike: dict[object, tuple[FailureGroup, Decision]] = {}
    for part, decision in judged:
        key = decision.verdict, decision.suspects
        if key in alike:
            part, decision = alike[key][0].joined(part), alike[key][1]
        alike[key] = part, decision
    return list(alike.values())


def drci_decision(group: FailureGroup) -> Decision:
    """Take the verdict from Dr. CI's section, unless that blames the PR for an infra error."""
    section = group.result.section or ""
    verdict = SECTIONS.get(section, Verdict.UNKNOWN)
    if verdict.may_blame_stack and group.failure.kind is Kind.INFRA:
        return Decision(Verdict.INFRA, (reasons.DrCISays(section, never_tested=True),))
    return Decision(verdict, (reasons.DrCISays(section),))


def unstable_jobs(lookup: EvidenceLookup, jobs: Sequence[Job], listed_by_drci: set[str]) -> Decision | None:
    """Excuse a cause if every one of these jobs is declared unstable."""
    said = [
        reasons.DeclaredUnstable("drci") if job.name in listed_by_drci else declared_unstable(lookup, job)
        for job in jobs
    ]
    return Decision(Verdict.UNSTABLE, (said[0],)) if said[0] and all(said) else None


def _own_changes(context: PullContext) -> Changes:
    """What may differ between this PR and any commit outside its stack."""
    return context.finder.changes_since(CommitRef(""))


def _flakes_like(context: PullContext, group: FailureGroup) -> list[JobResult]:
    """Find the unrelated flakes that bear on a group, and stop once each case has one: proof costs requests."""
    found: list[JobResult] = []
    changes, open_cases = _own_changes(context), group.cases
    for flake in context.flakes:
        if open_cases and may_match(group, flake, changes) and context.is_unrelated(group, flake.sha):
            found.append(flake)
            open_cases = tuple(case for case in open_cases if not compare(case, flake, changes).is_same)
    return found


def _too_widespread(context: PullContext, group: FailureGroup) -> bool:
    """Whether a cause strikes too many jobs at once to be a flake. A job counts unless it is known to fail on trunk."""
    struck, maybe = context.jobs_where_it_starts(group)
    at_first = struck + maybe
    names = {job.name for job in at_first}
    spread_to = [job for job in group.jobs if job.name not in names]
    return any(
        sum(not _fails_on_base(context, job) for job in jobs) >= TOO_MANY_JOBS_FOR_A_FLAKE
        for jobs in (at_first, spread_to)
        if len(jobs) >= TOO_MANY_JOBS_FOR_A_FLAKE
    )


def _fails_on_base(context: PullContext, job: Job) -> bool:
    ref = CommitRef(context.baseline.merge_base or "")
    job_index = context.lookup.job_index(ref) if ref.sha else None
    red = (
        [same for same in context.finder.same_jobs(job_index, job) if same in job_index.red]
        if job_index
        else []
    )
    log = context.lookup.read(ref, red[0]).comparable if red else None
    return log is not None and log.suite is Suite.FINISHED


def _set_apart_what_the_base_never_ran(context: PullContext, group: FailureGroup, base: Comparison) -> None:
    """Raise `Divided` for the tests that only other tests cleared on the base, if trunk fails them near it."""
    job_index = context.lookup.job_index(base.ref)
    if job_index is None or not group.jobs[1:]:
        return
    heard = {
        job.key
        for job in group.jobs
        if any(_may_have_run_tests(context.lookup, one) for one in context.finder.same_jobs(job_index, job))
    }
    if len(heard) == len(group.jobs):
        return
    ran = {case.test.name for case in group.cases if case.test and case.result.job.key in heard}
    unheard = dict.fromkeys(case for case in group.cases if case.test and case.test.name not in ran)
    for commit in context.baseline.nearest_red(next(iter(unheard)).result.job) if unheard else ():
        near = context.finder.look(group, CommitRef(commit.sha), by_steps=False)
        group.agreed({case: case in unheard and near.has(case) for case in group.cases})


def _may_have_run_tests(lookup: EvidenceLookup, job: Job) -> bool:
    if job.outcome is not Outcome.FAILED:
        return job.outcome is Outcome.PASSED
    if log_of(job) not in lookup.evidence.answers:
        return True
    log = lookup.peek(log_of(job))
    return log is not None and log.suite is Suite.FINISHED


def _may_be_back(context: PullContext, group: FailureGroup) -> reasons.MayBeBack | None:
    """Find a lower PR that may have mended trunk's bug unseen, by a higher one that undoes its change."""
    floor = context.descend(group).floor
    pulls = (*context.below, context.pull)
    pulls = pulls[pulls.index(floor.ref.pull) + 1 :] if floor and floor.ref.pull else pulls
    if group.soft or not (group.failure.tests or group.failure.file):
        return None
    pairs: list[tuple[Pull, Pull]] = []
    silent: list[Pull] = []
    for lower, upper in pairwise(pulls[-MOST_DIFFS_COMPARED:]):
        found = context.finder.look(group, CommitRef.of(lower), other_jobs=OTHER_JOBS_ON_LOWER_PULLS)
        silent = [] if found.may_have_it else [*silent, lower]
        pairs += ((one, upper) for one in silent)
    context.lookup.want(*(DiffOf(pull.number) for pair in pairs for pull in pair))
    undoing = (pair for pair in pairs if may_bring_back(context.lookup, *pair, group.failure))
    return next((reasons.MayBeBack(lower.number, upper.number) for lower, upper in undoing), None)


def _also_on_trunk(context: PullContext, group: FailureGroup, found: Comparison) -> Decision:
    base, also = context.at_base(group), reasons.AlsoOnTrunk(context.where(found))
    if back := _may_be_back(context, group):
        identity = f"{identity_of(group, found)} from {back.undone_by}"
        doubt = Decision(Verdict.UNKNOWN, (also, back), identity=identity)
        return unstable(context, group) or allowed_to_fail(context, group) or doubt
    return Decision(
        Verdict.TRUNK,
        (also,),
        baseline=last_good(base),
        on_trunk=found.result,
        identity=identity_of(group, found),
    )
