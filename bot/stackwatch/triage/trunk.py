"""From evidence to the report on trunk itself: what is red, and since which commit."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from stackwatch.model.findings import OUT_OF_TIME, Kind, LogReading, Suite
from stackwatch.model.gaps import StaleRuns
from stackwatch.model.github import Checks, Commit, Job, Outcome
from stackwatch.model.reasons import FirstSeen, Reason
from stackwatch.model.report import Cause, Onset, TrunkReport, Verdict
from stackwatch.triage.branch import FINISHED, Branch
from stackwatch.triage.break_counts import Look, count_of
from stackwatch.triage.changed_by import changed_by
from stackwatch.triage.comparison import Seen
from stackwatch.triage.evidence import Evidence
from stackwatch.triage.finder import CauseFinder
from stackwatch.triage.flakes import known_flake
from stackwatch.triage.gates import Gated, set_gates_apart
from stackwatch.triage.groups import Decision, Divided, FailureGroup, group_failures, ranked, to_cause
from stackwatch.triage.judging import read_results
from stackwatch.triage.landing import breaks_trunk
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, JobIndex, Triaged, Undecided
from stackwatch.triage.neighbours import recent_flakes
from stackwatch.triage.no_commit import Dependencies, earlier_pass
from stackwatch.triage.past import remarks_from_history
from stackwatch.triage.reach import ran_without
from stackwatch.triage.results import JobResult
from stackwatch.triage.reverts import untested_revert
from stackwatch.triage.rules import (
    ALLOWED_TO_FAIL,
    INFRA,
    TOO_MANY_JOBS_FOR_A_FLAKE,
    UNDECIDED,
    unstable_jobs,
)
from stackwatch.triage.soft_breaks import uses_torch
from stackwatch.triage.trunk_jobs import TrunkJobs, ran_out_of_time

MOST_HUNG_JOBS_READ = 2
MOST_COMMITS_WALKED = 10
MOST_SUSPECT_COMMITS = 20


def triage_trunk(evidence: Evidence, name: str) -> Triaged[TrunkReport]:
    """Judge a branch on the evidence so far, and list the questions that are still open."""
    lookup = EvidenceLookup(evidence, name)
    branch = Branch(lookup, name)
    report = TrunkReport(evidence.repo, name, evidence.now)
    try:
        search = TrunkJobs(branch)
        newest = search.newest()
    except Undecided:
        return Triaged(replace(report, gaps=lookup.gaps()), tuple(lookup.wanted), listed=False)
    results, all_read = read_results(lookup, newest)
    finder = CauseFinder(lookup, JobIndex(Checks("", tuple(job for _, job in newest))))
    gated = Gated(tuple(results), {}, decided=False)
    with suppress(Undecided):
        gated = _less_gates(lookup, results) if all_read else gated
    dependencies = Dependencies(lookup)

    def judged(group: FailureGroup) -> Cause:
        with suppress(Undecided):
            if gated.decided:
                return _judge(finder, branch, group, dependencies)
        return to_cause(group, UNDECIDED)

    causes = list(map(judged, (*group_failures(gated.results, evidence.most_tests), *_hangs(results))))
    with suppress(Undecided):
        causes += map(judged, group_failures(_behind_flakes(search, gated.results, causes)))
    with suppress(Undecided):
        # A commit that skips a broken job is no greener for it.
        onsets = (cause.onset for cause in causes if breaks_trunk(cause) and cause.onset)
        start = max((branch.place[onset.commits[0].sha] + 1 for onset in onsets), default=0)
        report = replace(report, newest_green=branch.newest_green(start))
    report = replace(
        report,
        tip=next(iter(branch.commits), None),
        has_results=bool(results),
        causes=tuple(gated.joined(ranked(causes))),
        sees_soft_breaks=any(result.comparable and result.comparable.shows_soft_breaks for result in results),
        uses_torch=uses_torch(results),
        break_count=count_of(None, Look.among(results)),
        gaps=(*[StaleRuns()] * search.is_stale, *lookup.gaps()),
    )
    return Triaged(
        report,
        tuple(lookup.wanted),
        tuple(results),
        search.listed,
        search.is_stale or lookup.worth_retrying(),
        tuple(lookup.flakes_found.values()),
    )


def _behind_flakes(
    search: TrunkJobs, results: Sequence[JobResult], causes: Sequence[Cause]
) -> list[JobResult]:
    """Find what jobs failed just before a flake stopped their tests, as under `-x`. They have not passed it since."""
    flaked = {job.key for cause in causes if cause.verdict is Verdict.FLAKY for job in cause.jobs}
    shown = {cause.failure.fingerprint for cause in causes}
    found = []
    for now in results:
        if now.job.key in flaked and now.comparable and now.comparable.suite is Suite.STOPPED:
            for ref, job in search.red_before(now):
                log = search.lookup.read(ref, job).comparable or LogReading()
                failures = (one for one in log.failures if one.tests and one.fingerprint not in shown)
                if unmended := tuple(one for one in failures if not ran_without(now, one)):
                    found.append(JobResult.of(job, ref.sha, replace(log, failures=unmended, graph_breaks=())))
    return found


def _hangs(results: Sequence[JobResult]) -> list[FailureGroup]:
    """Group the jobs that hit their time limit by matrix. Only its name tells one hang from another."""
    by_name = defaultdict(list)
    for one in results:
        if one.job.outcome is Outcome.CANCELLED:
            by_name[f"{one.job.workflow} / {one.job.matrix}"].append(one)
    groups = []
    for name, hung in by_name.items():
        title = f"{(name if hung[1:] else hung[0].job.name)[:200]} was cancelled at its time limit"
        failure = replace(OUT_OF_TIME, title=title, fingerprint=f"{OUT_OF_TIME.fingerprint}:{name}")
        groups.append(FailureGroup(tuple((one, failure) for one in hung)))
    return groups


def _less_gates(lookup: EvidenceLookup, results: Sequence[JobResult]) -> Gated:
    """Set each commit's gates apart. One may stand on jobs that a newer commit cancelled, or has since passed."""
    kept = {one.job.key: one for one in results}
    gates: dict[Job, frozenset[str]] = {}
    for sha in dict.fromkeys(one.sha for one in results if one.job.outcome is Outcome.FAILED):
        if (job_index := lookup.job_index(CommitRef(sha))) is None:
            continue
        beside = [kept.get(job.key) or JobResult(job, sha, log_awaited=True) for job in job_index.jobs]
        gated = set_gates_apart(lookup, job_index.checks, beside)
        if not gated.decided:
            raise Undecided
        gates |= gated.gates
        kept |= {one.job.key: one for one in gated.results if one.job.key in kept}
    return Gated(tuple(one for one in kept.values() if one.job not in gates), gates)


def _judge(finder: CauseFinder, branch: Branch, group: FailureGroup, dependencies: Dependencies) -> Cause:
    lookup = finder.lookup
    onset, runs_in_a_row, good = _onset(finder, branch, group)
    onset = replace(onset, revert=untested_revert(onset, branch.commits, {one.sha for one, _ in group.seen}))
    oldest = onset.commits[0].sha if onset.commits[1:] else None
    first_seen: Reason = FirstSeen(onset.commits[-1].sha, onset.bounded, oldest)
    if not group.soft and (earlier := earlier_pass(branch, group, onset.commits[-1].sha)):
        onset, (good, first_seen) = Onset(onset.commits[-1:], True, passed_before=True), earlier
    decision: Decision | None = None
    if group.failure.kind is Kind.INFRA:
        decision = INFRA if runs_in_a_row < 2 else None
    elif all(job.allowed_to_fail for job in group.jobs) and not group.soft:
        decision = ALLOWED_TO_FAIL
    elif runs_in_a_row < 2 and len(group.jobs) < TOO_MANY_JOBS_FOR_A_FLAKE and not group.soft:
        flakes = recent_flakes(finder, branch.runs, lambda run: not run.for_pull and run.head in branch.place)
        with suppress(Divided):  # One test that is no flake makes trunk red.
            decision = known_flake(group, flakes)
    decision = decision or unstable_jobs(lookup, group.jobs, set()) or Decision(Verdict.TRUNK, (first_seen,))
    landed = (
        () if onset.passed_before else (number for commit in onset.commits for number in commit.lands[:1])
    )
    suspects = tuple(dict.fromkeys(landed))
    drift, moved = (
        dependencies.moved(group, good, suspects) if decision.verdict is Verdict.TRUNK else (None, None)
    )
    evidence = (drift, *decision.evidence, *remarks_from_history(finder, group, branch.name), moved)
    cause = replace(to_cause(group, decision), onset=onset, evidence=tuple(filter(None, evidence)))
    if drift or not onset.bounded or onset.passed_before or not breaks_trunk(replace(cause, soft=False)):
        return cause
    likeliest = changed_by(lookup, cause.failure, suspects) if onset.commits[1:] else None
    return replace(cause, suspects=suspects, changed_by=likeliest)


def _onset(finder: CauseFinder, branch: Branch, group: FailureGroup) -> tuple[Onset, int, Job | None]:
    """Walk back to where a cause starts. Count the runs in a row that have it, and find the job before them."""
    places = {branch.place[result.sha] for result, _ in group.seen}
    first, runs_in_a_row = max(places), len(places)
    earlier = branch.that_may_have_run(
        group.workflows,
        branch.commits[first + 1 :],
        finder.here.workflows,
        (*FINISHED, Outcome.PENDING, Outcome.CANCELLED),
    )
    for commit in islice(earlier, MOST_COMMITS_WALKED):
        seen = _seen_on(finder, group, CommitRef(commit.sha))
        if seen is Seen.WITHOUT_IT:
            suspects: tuple[Commit, ...] = branch.commits[first : branch.place[commit.sha]][::-1]
            onset = Onset(suspects[:1] + suspects[1:][-MOST_SUSPECT_COMMITS:], True)
            job_index = finder.lookup.job_index(CommitRef(commit.sha))
            same = finder.same_jobs(job_index, group.jobs[0]) if job_index else []
            return onset, runs_in_a_row, next((job for job in same if job.outcome in FINISHED), None)
        if seen in (Seen.HAS_IT, Seen.UNCLEAR, Seen.FAILS_TOO):
            first, runs_in_a_row = branch.place[commit.sha], runs_in_a_row + 1
    return Onset((branch.commits[first],), False), runs_in_a_row, None


def _seen_on(finder: CauseFinder, group: FailureGroup, ref: CommitRef) -> Seen:
    if group.jobs[0].outcome is not Outcome.CANCELLED:
        return finder.look(group, ref).seen
    job_index = finder.lookup.job_index(ref)
    same = [one for job in group.jobs for one in finder.same_jobs(job_index, job)] if job_index else []
    if any(ran_out_of_time(finder.lookup, job) for job in same[:MOST_HUNG_JOBS_READ]):
        return Seen.HAS_IT
    return Seen.WITHOUT_IT if any(job.outcome is Outcome.PASSED for job in same) else Seen.NO_RESULT
