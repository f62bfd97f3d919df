"""Each job's present result on trunk. A job is red until it has run and passed, however many commits skip it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from stackwatch.model.conventions import matches
from stackwatch.model.findings import Kind
from stackwatch.model.github import BAD, Job, Outcome, Run
from stackwatch.triage.branch import FINISHED, Branch
from stackwatch.triage.evidence import AttemptsOf, ChecksOf, NotesOf, StepsOf
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, Undecided
from stackwatch.triage.results import JobResult
from stackwatch.triage.steps import skipped_what_failed

MOST_COMMITS_LISTED = 8
MOST_UNFINISHED_COMMITS = 4
MOST_UNLISTED_COMMITS = 8
MOST_BAD_RUNS = 5  # Of one workflow.
MOST_RUNS_BETWEEN = 24
RUNS_AT_ONCE = 4
MOST_MENDED_JOBS = 12
MOST_CANCELLED_JOBS = 10


@dataclass(frozen=True, slots=True)
class Placed:
    """A job on a commit of trunk."""

    place: int
    job: Job

    @property
    def age(self) -> tuple[int, int, bool]:
        """Newest first and, of two jobs of one name in one run, the red one."""
        return self.place, -self.job.order, self.job.outcome is not Outcome.FAILED


class TrunkJobs:
    """The search for each job's newest result. Slow, nightly and filtered workflows have theirs on older commits."""

    def __init__(self, branch: Branch) -> None:
        self.branch, self.lookup = branch, branch.lookup
        self.listed = branch.known  # Whether every job was listed, statuses aside.
        self.is_stale = False  # Whether GitHub's list of runs lacks more than could be read in its place.
        self._runs = {run.id: run for run in branch.runs if run.head in branch.place}
        self._jobs: dict[int, list[Job]] = {}  # By the place of their commit.
        self._by_workflow: dict[str, list[Run]] = defaultdict(list)  # Newest first.
        self._cancelled: set[int] = set()
        self._mended: set[str] = set()

    def newest(self) -> list[tuple[CommitRef, Job]]:
        """List each job's newest pass or failure, by name. A cancelled one among them hit its time limit."""
        self._read_commits()
        by_workflow = self._by_workflow
        for run in sorted(self._runs.values(), key=lambda run: (self._place(run), -run.id)):
            by_workflow[run.workflow].append(run)
        found: dict[str, Placed] = {}
        silent = []
        for one in sorted((Placed(at, job) for at, jobs in self._jobs.items() for job in jobs), key=_age):
            ended = (run for run in by_workflow.get(one.job.workflow, ()) if run.outcome in FINISHED)
            # A job that a newer run of its workflow no longer has was renamed or removed.
            if one.job.name not in found and one.place <= next(map(self._place, ended), one.place):
                if one.job.outcome is Outcome.PASSED or self._is_red(one.job):
                    found[one.job.name] = one
                else:
                    silent.append(one.job)
        for workflow, runs in by_workflow.items():
            waiting = [job for job in silent if job.workflow == workflow and job.name not in found]
            found |= self._still_red(runs, found, waiting)
        for name, one in found.items():
            with suppress(Undecided):
                found[name] = self._behind_an_outage(one) or one
        if self.is_stale:
            self.listed = False
            found = {name: one for name, one in found.items() if one.place < MOST_UNLISTED_COMMITS}
        return [(CommitRef(self.branch.commits[one.place].sha), one.job) for _, one in sorted(found.items())]

    def _read_commits(self) -> None:
        newest: dict[str, int] = {}
        for run in self._runs.values():
            if run.outcome in FINISHED:
                newest[run.workflow] = min(self._place(run), newest.get(run.workflow, self._place(run)))
        places = sorted({0, *newest.values()} if newest else {0, 1, 2})[:MOST_COMMITS_LISTED]
        # On a busy trunk, a job ends on some commit under the tip long before that commit's run does.
        pending = {self._place(run) for run in self._runs.values() if run.outcome is Outcome.PENDING}
        with_runs = set(map(self._place, self._runs.values()))
        self._read([*places, *sorted(pending - set(places))[:MOST_UNFINISHED_COMMITS]])
        # A search index serves the list of runs, and may lag. Only the commits above a failure can show it mended.
        red = [at for at, jobs in self._jobs.items() if any(job.outcome in BAD for job in jobs)]
        unlisted = [at for at in range(max(red, default=0)) if at not in with_runs]
        self._read(unlisted[:MOST_UNLISTED_COMMITS])
        lags = any(self._place(run) in unlisted[1:] for run in self._runs.values())
        self.is_stale = lags and min(with_runs, default=0) > MOST_UNLISTED_COMMITS

    def _read(self, places: Sequence[int]) -> None:
        refs = {at: CommitRef(self.branch.commits[at].sha) for at in places if at < len(self.branch.commits)}
        self.lookup.want(*(ChecksOf(ref.sha) for ref in refs.values()))
        for at, ref in refs.items():
            job_index = self.lookup.job_index(ref)
            checks = job_index.checks if job_index else None
            self.listed = (
                self.listed and checks is not None and (not checks.retry or checks.lacks_only_statuses)
            )
            if job_index:
                self._runs |= {run.id: run for run in job_index.checks.runs if self.branch.has_run(run)}
                self._jobs[at] = self.branch.own_jobs(job_index)

    def _still_red(
        self, runs: Sequence[Run], found: dict[str, Placed], waiting: Sequence[Job]
    ) -> dict[str, Placed]:
        """Look in one workflow's bad runs for the failures that no later run has mended."""
        decided: dict[str, Placed] = {}
        bad = [run for run in runs if run.outcome in BAD]
        failed = [run for run in bad if run.outcome is Outcome.FAILED]
        # A green job may have skipped the step that failed, so the last failure is always looked at.
        for run in sorted(
            {*bad[: MOST_BAD_RUNS * bool(waiting)], *failed[: MOST_BAD_RUNS if waiting else 1]},
            key=runs.index,
        ):
            for job in self._jobs_of(run):
                newest, old = found.get(job.name), Placed(self._place(run), job)
                if job.outcome not in BAD or job.name in decided or (newest and newest.age >= old.age):
                    continue
                is_in_doubt = (
                    newest.job.outcome is Outcome.PASSED if newest else any(map(job.makes_up_for, waiting))
                )
                if is_in_doubt and (job.outcome is Outcome.FAILED or not newest) and self._is_red(job):
                    decided[job.name] = self._mending(old, newest, runs[: runs.index(run)]) or old
        return decided

    def _behind_an_outage(self, newest: Placed) -> Placed | None:
        """Find the failure that a job had just before it met an outage, which mends nothing."""
        run = self._failed_run_before(newest)
        if run is None or not self._met_an_outage(newest):
            return None
        return next((one for one in self._red_in(run, newest.job) if not self._met_an_outage(one)), None)

    def red_before(self, result: JobResult) -> list[tuple[CommitRef, Job]]:
        """Find a job in the run before this one, if it failed there."""
        run = self._failed_run_before(Placed(self.branch.place[result.sha], result.job))
        return [(CommitRef(run.head), one.job) for one in self._red_in(run, result.job)] if run else []

    def _failed_run_before(self, one: Placed) -> Run | None:
        runs = self._by_workflow.get(one.job.workflow, ())
        older = (run for run in runs if (self._place(run), -run.id) > one.age[:2])
        run = next((run for run in older if run.outcome in FINISHED), None)
        return run if run and run.outcome is Outcome.FAILED else None

    def _red_in(self, run: Run, job: Job) -> list[Placed]:
        self._read([self._place(run)])
        red = (one for one in self._jobs_of(run) if one.outcome is Outcome.FAILED)
        return [Placed(self._place(run), one) for one in red if one.name == job.name]

    def _met_an_outage(self, one: Placed) -> bool:
        ref = CommitRef(self.branch.commits[one.place].sha)
        return one.job.outcome is Outcome.FAILED and self.lookup.read(ref, one.job).kinds == {Kind.INFRA}

    def _mending(self, red: Placed, newest: Placed | None, later: Sequence[Run]) -> Placed | None:
        """Find a result after a red one in which the job ran what had failed."""
        self._mended.add(red.job.name)
        if newest and len(self._mended) > MOST_MENDED_JOBS:
            return newest
        for one in self._results_after(red, newest, later):
            if one.job.outcome is Outcome.PASSED and not skipped_what_failed(
                self.lookup, one.job, red.job.id
            ):
                self.listed = self.listed and not self.lookup.may_yet_come(StepsOf(one.job.id))
                return one
        return None

    def _results_after(self, red: Placed, newest: Placed | None, later: Sequence[Run]) -> Iterator[Placed]:
        if newest:
            yield newest
        # A fix mostly comes soon, so the oldest runs are read first.
        runs = [run for run in reversed(later) if run.outcome is not Outcome.SKIPPED]
        half = MOST_RUNS_BETWEEN // 2
        runs = list(dict.fromkeys([*runs[:half], *runs[-half:]]))
        for place, run in enumerate(runs):
            if place % RUNS_AT_ONCE == 1:
                self.lookup.want(
                    *(
                        AttemptsOf(one)
                        for one in runs[place:][:RUNS_AT_ONCE]
                        if self._place(one) not in self._jobs
                    )
                )
            yield from (
                Placed(self._place(run), job) for job in self._jobs_of(run) if job.name == red.job.name
            )

    def _jobs_of(self, run: Run) -> list[Job]:
        if (known := self._jobs.get(self._place(run))) is not None:
            return [job for job in known if job.run_id == run.id]
        jobs = self.lookup.ask(AttemptsOf(run))
        self.listed = self.listed and not self.lookup.may_yet_come(AttemptsOf(run))
        last = max((job.attempt for job in jobs or ()), default=0)
        ignored = self.lookup.conventions.ignored_jobs
        return [job for job in jobs or () if job.attempt == last and not matches(ignored, job.name)]

    def _is_red(self, job: Job) -> bool:
        if job.outcome is not Outcome.CANCELLED:
            return job.outcome is Outcome.FAILED
        if len(self._cancelled) < MOST_CANCELLED_JOBS:
            self._cancelled.add(job.id)
        return job.id in self._cancelled and ran_out_of_time(self.lookup, job)

    def _place(self, run: Run) -> int:
        return self.branch.place[run.head]


def ran_out_of_time(lookup: EvidenceLookup, job: Job) -> bool:
    """GitHub calls such a job cancelled, and only its annotations tell."""
    notes = lookup.ask(NotesOf(job)) if job.outcome is Outcome.CANCELLED and job.has_annotations else None
    return any(note.kind is Kind.TIMEOUT for note in notes or ())


def _age(one: Placed) -> tuple[int, int, bool]:
    return one.age
