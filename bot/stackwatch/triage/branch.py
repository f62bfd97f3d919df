"""A trunk's recent commits and runs, and which of them are worth a look."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from stackwatch.model.github import Commit, Job, Outcome, Run
from stackwatch.triage.evidence import PAGE, HistoryOf, RecentRuns
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, JobIndex

MOST_GREEN_CANDIDATES = 3
MOST_FINISHED = 3
MOST_OF_A_KIND = 2
MOST_RARE_WORKFLOWS = 4
WORKFLOW_FILE = re.compile(r"\.github/workflows/([\w.-]+)")
QUEUE_RUNS = RecentRuns(event="merge_group")
FINISHED = (Outcome.PASSED, Outcome.FAILED)


class Branch:
    """A trunk's recent commits and runs, each fetched when first needed."""

    def __init__(self, lookup: EvidenceLookup, name: str, sought: Iterable[Run] = ()) -> None:
        """`sought` are runs on another commit, whose workflows will be looked for here."""
        self.lookup = lookup
        self.name = name
        self._files = {run.workflow: file[1] for run in sought if (file := WORKFLOW_FILE.fullmatch(run.path))}
        self._questions = HistoryOf(name), RecentRuns(name, "push"), RecentRuns(name, "schedule")

    def prefetch(self) -> None:
        self.lookup.want(*self._questions, QUEUE_RUNS)

    @cached_property
    def known(self) -> bool:
        self.prefetch()
        history, *runs = self._questions
        return self.lookup.ask(history) is not None and None not in map(self.lookup.ask, runs)

    @cached_property
    def commits(self) -> tuple[Commit, ...]:
        """The newest page of commits, newest first."""
        self.prefetch()
        return self.lookup.ask(self._questions[0]) or ()

    @cached_property
    def place(self) -> dict[str, int]:
        return {commit.sha: place for place, commit in enumerate(self.commits)}

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The runs that tested this branch, newest first."""
        rare = (run for page in self._own_pages.values() for run in page)
        ours = {run.id: run for run in (*self._listed, *rare) if run.speaks_for(self.name, self.place)}
        return tuple(sorted(ours.values(), key=lambda run: (run.created_at, run.id), reverse=True))

    @cached_property
    def _listed(self) -> tuple[Run, ...]:
        self.prefetch()
        pages = (self.lookup.ask(question) or () for question in (*self._questions[1:], QUEUE_RUNS))
        return tuple(run for page in pages for run in page if run.speaks_for(self.name, self.place))

    @cached_property
    def _own_pages(self) -> dict[str, tuple[Run, ...]]:
        """The runs of each sought workflow that a full page lacks. It may run only for some paths, or never."""
        listed = {run.workflow for run in self._listed}
        if all(len(self.lookup.ask(question) or ()) < PAGE for question in self._questions[1:]):
            return {}
        rare = [name for name in self._files if name not in listed][:MOST_RARE_WORKFLOWS]
        questions = {name: RecentRuns(self.name, workflow=self._files[name]) for name in rare}
        self.lookup.want(*questions.values())
        pages = {name: self.lookup.ask(question) for name, question in questions.items()}
        return {name: page for name, page in pages.items() if page is not None}

    def has_run(self, run: Run) -> bool:
        return run.head in self.place and run.speaks_for(self.name, self.place)

    def own_jobs(self, job_index: JobIndex) -> list[Job]:
        """The jobs that tested a commit as this branch. A merge brings in commits that ran as a PR."""
        others = {run.id for run in job_index.checks.runs if not self.has_run(run)}
        return [job for job in job_index.jobs if job.run_id not in others]

    @cached_property
    def runs_on(self) -> dict[str, list[Run]]:
        index = defaultdict(list)
        for run in self.runs:
            index[run.head].append(run)
        return dict(index)

    def fully_listed(self, commit: Commit) -> bool:
        """Whether the one page of runs that we read reaches back far enough to hold all of this commit's."""
        return _reaches(self.lookup.ask(self._questions[1]), commit)

    def _is_listed(self, commit: Commit, workflows: frozenset[str], foreign_to: frozenset[str]) -> bool:
        """Whether we know all of a commit's runs of these workflows, and of any twin."""
        if self.fully_listed(commit):
            return True
        may_have_twins = not self._workflows <= foreign_to | workflows
        return not may_have_twins and all(_reaches(self._own_pages.get(name), commit) for name in workflows)

    def has_passed(self, commit: Commit, workflows: frozenset[str]) -> bool:
        """Whether a commit is known to have passed all these workflows."""
        runs = [run for run in self.runs_on.get(commit.sha, ()) if run.workflow in workflows]
        return {(run.workflow, run.outcome) for run in runs} == {(name, Outcome.PASSED) for name in workflows}

    def that_may_have_run(
        self,
        workflows: frozenset[str],
        commits: Iterable[Commit],
        foreign_to: frozenset[str],
        outcomes: tuple[Outcome, ...] = (*FINISHED, Outcome.PENDING),
    ) -> Iterator[Commit]:
        """Yield the commits that may have run these workflows or, outside `foreign_to`, a twin of one."""
        for commit in commits:
            runs = [run for run in self.runs_on.get(commit.sha, ()) if run.outcome in outcomes]
            relevant = any(run.workflow in workflows or run.workflow not in foreign_to for run in runs)
            if relevant or "" in workflows or not self._is_listed(commit, workflows, foreign_to):
                yield commit

    def that_ran(
        self,
        workflows: frozenset[str],
        commits: Iterable[Commit],
        outcomes: tuple[Outcome, ...],
        event: str | None = None,
    ) -> Iterator[Commit]:
        """The commits with a listed run of these workflows, or of one that is named like them."""
        kin = {name for name in self._workflows if any(_alike(name, ours) for ours in workflows)}
        for commit in commits:
            runs = self.runs_on.get(commit.sha, ())
            if any(
                run.workflow in kin and run.outcome in outcomes and event in (None, run.event) for run in runs
            ):
                yield commit

    def worth_a_look(
        self, workflows: frozenset[str], commits: Sequence[Commit], foreign_to: frozenset[str]
    ) -> list[Commit]:
        """The first few of these commits that may have a result for these workflows' jobs, in their order.

        A job may run on every push or only at night, while other workflows run on every commit or every hour.
        """
        likely = list(self.that_may_have_run(workflows, commits, foreign_to))
        nightly = list(islice(self.that_ran(workflows, likely, FINISHED, "schedule"), MOST_OF_A_KIND))
        twins = {run.head for run in self.runs if run.event == "schedule" and run.workflow not in foreign_to}
        chosen = {
            *likely[:1],
            *islice(self.that_may_have_run(workflows, likely, foreign_to, FINISHED), MOST_FINISHED),
            *islice(self.that_ran(workflows, likely, FINISHED), MOST_OF_A_KIND),
            *(nightly or [commit for commit in likely if commit.sha in twins][:MOST_OF_A_KIND]),
        }
        return [commit for commit in likely if commit in chosen]

    @cached_property
    def _workflows(self) -> frozenset[str]:
        return frozenset(run.workflow for run in self.runs)

    def newest_green(self, start: int = 0) -> Commit | None:
        """Find the newest commit, from this place on, on which every job has passed."""

        def looks_green(commit: Commit) -> bool:
            outcomes = {run.outcome for run in self.runs_on.get(commit.sha, ())}
            return not self.runs or outcomes - {Outcome.SKIPPED} == {Outcome.PASSED}

        for commit in list(filter(looks_green, self.commits[start:]))[:MOST_GREEN_CANDIDATES]:
            job_index = self.lookup.job_index(CommitRef(commit.sha))
            whole = job_index and not job_index.checks.retry and not job_index.checks.unfinished
            if (
                job_index
                and whole
                and {job.outcome for job in job_index.jobs} - {Outcome.SKIPPED} == {Outcome.PASSED}
            ):
                return commit
        return None


def _reaches(page: Sequence[Run] | None, commit: Commit) -> bool:
    return page is not None and (len(page) < PAGE or commit.at > page[-1].created_at)


def _alike(one: str, other: str) -> bool:
    return bool(one and other) and (one.lower() in other.lower() or other.lower() in one.lower())
