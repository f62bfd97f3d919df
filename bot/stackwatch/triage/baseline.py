"""What trunk shows of a PR's cause: at the merge base, near it, after it, and now."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from itertools import accumulate, islice, takewhile

from stackwatch.model.github import Commit, Job, Outcome, Pull, PullState
from stackwatch.triage.branch import FINISHED, Branch
from stackwatch.triage.comparison import Comparison, Seen
from stackwatch.triage.evidence import ChecksOf, HistoryOf, MergeBaseOf, Stack
from stackwatch.triage.finder import CauseFinder
from stackwatch.triage.groups import FailureGroup
from stackwatch.triage.lookup import CommitRef

MOST_COMMITS = 3
MOST_NEAR = 20
MOST_RED_NEIGHBOURS = 2
OTHER_JOBS_ON_BASE = 4
OTHER_JOBS_ON_NEWER = 1
CLOSED_AFTER_LANDING = timedelta(hours=1)
LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Baseline:
    """Trunk's commits around one PR's merge base, and the search for a cause among them."""

    def __init__(self, finder: CauseFinder, stack: Stack, pull: Pull) -> None:
        self.finder = finder
        self.lookup = finder.lookup
        red = {job.run_id for job in finder.here.red}
        self.branch = Branch(
            finder.lookup, stack.trunk, (run for run in finder.here.checks.runs if run.id in red)
        )
        self.stack = stack
        self.pull = pull
        # Many causes share a workflow, and so the commits to look at.
        self._worth_a_look = cache(self.branch.worth_a_look)
        self._suspicious = cache(self._newer_commits_to_read)

    @cached_property
    def merge_base(self) -> str | None:
        found = self.lookup.ask(MergeBaseOf(self.stack.trunk, self.pull.head))
        if found == self.pull.head:  # Merged with a merge commit, so its head is now part of trunk.
            found = self.lookup.ask(MergeBaseOf(self.pull.base, self.pull.head))
        return None if found == self.pull.head else found

    @cached_property
    def landing(self) -> Commit | None:
        landings = (commit for commit in self.branch.commits if _lands(commit, self.pull))
        return next(landings, None) if self.pull.state is PullState.LANDED else None

    @cached_property
    def up_to_base(self) -> tuple[Commit, ...]:
        """The merge base and the commits before it, newest first."""
        if self.merge_base is None:
            return ()
        if self.merge_base in self.branch.place:
            return self.branch.commits[self.branch.place[self.merge_base] :]
        return self.lookup.ask(HistoryOf(self.merge_base)) or ()

    @cached_property
    def after_base(self) -> tuple[Commit, ...]:
        """Trunk's commits after the merge base, newest first."""
        if not self.up_to_base:
            return ()
        base = self.up_to_base[0]
        if base.sha in self.branch.place:
            return self.branch.commits[: self.branch.place[base.sha]]
        # Either the base is older than the page of commits, or that page was read before it was pushed.
        return tuple(commit for commit in self.branch.commits if commit.at > base.at)

    @cached_property
    def pulls(self) -> tuple[Pull, ...]:
        """The stack, less the PRs that landed before the merge base: those are simply part of trunk."""

        def in_base(pull: Pull) -> bool:
            if pull == self.pull or pull.state is not PullState.LANDED or not self.up_to_base:
                return False
            if any(_lands(commit, pull) for commit in (*self.after_base, *self.up_to_base)):
                return holds(self.up_to_base, pull)
            return pull.closed_at is not None and pull.closed_at < self.up_to_base[0].at

        return tuple(pull for pull in self.stack.pulls if not in_base(pull))

    @cached_property
    def older(self) -> tuple[Commit, ...]:
        """The merge base and what came before it, less any commit that holds a since reverted landing."""
        held: set[int] = set()
        clean = []
        for commit in reversed(self.up_to_base):
            held |= {pull.number for pull in self.pulls if _lands(commit, pull)}
            held -= {pull.number for pull in self.pulls if _reverts(commit, pull)}
            if not held:
                clean.append(commit)
        return tuple(reversed(clean))

    @cached_property
    def newer(self) -> tuple[Commit, ...]:
        """Commits after the merge base that lack this stack, oldest first."""
        commits = self.after_base[::-1]
        if self.up_to_base and self.up_to_base[0] not in self.older:
            return ()
        # A landing may name no PR, or be among the commits that we cannot see.
        sees_all = self.merge_base in self.branch.place
        closings = []
        for pull in self.pulls:
            first = _first_mention(commits, pull)
            if first and not _reverts(first, pull):
                continue
            if (
                first
                or pull.state is PullState.LANDED
                or (self.lookup.conventions.was_reverted(pull) and not sees_all)
            ):
                return ()
            closings += [pull.closed_at - CLOSED_AFTER_LANDING] if pull.closed_at else []

        def lacks_stack(commit: Commit) -> bool:
            lands = any(_lands(commit, pull) for pull in self.pulls)
            return not lands and all(commit.at < closed for closed in closings)

        return tuple(takewhile(lacks_stack, commits))

    @cached_property
    def commits_without_stack(self) -> frozenset[str]:
        """The trunk commits known to lack this stack. Only these can excuse it."""
        return frozenset(commit.sha for commit in (*self.older, *self.newer))

    @cached_property
    def landed_at(self) -> datetime | None:
        """When part of the stack first reached trunk. From then on, other people's PRs may hold its bugs."""
        # After a revert and a rebase, the landing lies before the merge base.
        commits = (*self.after_base, *self.up_to_base)
        landings = [commit.at for commit in commits if any(_lands(commit, one) for one in self.pulls)]
        closings = [one.closed_at for one in self.pulls if one.state is PullState.LANDED and one.closed_at]
        return min(landings + closings, default=None)

    @cached_property
    def _nearest(self) -> list[Commit]:
        older = [commit for commit in self.older if commit.sha != self.merge_base]
        unseen_between = 0 if self.merge_base in self.branch.place else len(older)
        distances = [*enumerate(older), *enumerate(self.newer, unseen_between)]
        return [commit for _, commit in sorted(distances, key=lambda pair: pair[0])]

    def at_base(self, group: FailureGroup) -> Comparison | None:
        """Look for a cause on the merge base.

        If its jobs have no result there, use the nearest trunk commit that has one.
        """
        self.branch.prefetch()
        if self.merge_base is None:
            return None
        base = CommitRef(self.merge_base)
        comparison = self.finder.look(group, base, other_jobs=OTHER_JOBS_ON_BASE, by_steps=False)
        if comparison.seen is Seen.WITHOUT_IT and self._rests_on_base(group):
            comparison = self.finder.look(group, base, other_jobs=OTHER_JOBS_ON_BASE)
        if self.up_to_base and base.sha not in self.commits_without_stack:
            comparison = Comparison(Seen.NO_RESULT, base)
        if comparison.seen is not Seen.NO_RESULT:
            return comparison
        # A workflow that ran to its end on the base and lacks the job is no twin.
        no_twins = {run.workflow for run in self.branch.runs_on.get(base.sha, ()) if run.outcome in FINISHED}
        if comparison.result or base.sha not in self.commits_without_stack:
            no_twins.clear()
        found = self._first_result(group, self._nearest, frozenset(no_twins), OTHER_JOBS_ON_NEWER)
        return found if found and (found.seen is not Seen.NO_RESULT or not comparison.result) else comparison

    def _rests_on_base(self, group: FailureGroup) -> bool:
        """Whether it matters if the base's job skipped its work: trunk was red near it, or no lower PR passed."""
        if any(self.branch.that_ran(group.workflows, self._nearest[:MOST_NEAR], (Outcome.FAILED,))):
            return True
        for pull in reversed(self.pulls[: self.pulls.index(self.pull)]):
            job_index = self.lookup.job_index(CommitRef.of(pull))
            same = self.finder.same_jobs(job_index, group.jobs[0]) if job_index else []
            if any(job.outcome is Outcome.PASSED for job in same):
                return False
        return True

    def on_newer(self, group: FailureGroup) -> Iterator[Comparison]:
        """Yield the commits after the merge base that lack this stack, and may have a cause."""
        commits = self._suspicious(group.workflows, group.soft)
        self.lookup.expect(*(ChecksOf(commit.sha) for commit in commits))
        for commit in commits:
            comparison = self._look(group, commit, OTHER_JOBS_ON_NEWER, by_steps=False)
            if comparison.may_have_it:
                yield comparison

    def nearest_red(self, job: Job) -> list[Commit]:
        """The commits around the merge base on which a job's workflow failed."""
        red = self.branch.that_ran(frozenset([job.workflow]), self._nearest, (Outcome.FAILED,))
        return list(islice(red, MOST_RED_NEIGHBOURS))

    def _newer_commits_to_read(self, workflows: frozenset[str], soft: bool) -> list[Commit]:
        """Pick the newer commits that most likely have a cause.

        A PR is tested merged into the trunk of that moment, so the commits of that time come first.
        """
        started = [run.created_at for run in self.finder.here.checks.runs if run.workflow in workflows]
        tested = max(started, default=self.lookup.evidence.now)
        by_time = sorted(self.newer, key=lambda commit: (commit.at > tested, abs(commit.at - tested)))
        outcomes = (*FINISHED, Outcome.PENDING) if soft else (Outcome.FAILED, Outcome.PENDING)
        # Past a few commits that passed, only one that is listed as red is worth its requests.
        passes = accumulate(not soft and self.branch.has_passed(commit, workflows) for commit in by_time)
        near = [commit for commit, passed in zip(by_time, passes, strict=True) if passed < MOST_COMMITS]
        by_time = [*near, *filter(self.branch.fully_listed, by_time[len(near) :])]
        likely = self.branch.that_may_have_run(workflows, by_time, self.finder.here.workflows, outcomes)
        any_red = self.branch.that_may_have_run(workflows, by_time, frozenset(), (Outcome.FAILED,))
        # A dependency's release breaks the PR at once, and trunk only at its next run.
        newest_red = self.branch.that_ran(workflows, self.newer[::-1], (Outcome.FAILED,))
        return list(
            dict.fromkeys([*islice(likely, MOST_COMMITS), *islice(any_red, 1), *islice(newest_red, 1)])
        )

    def now(self, group: FailureGroup) -> Comparison | None:
        """Look for a cause in trunk's newest result for its jobs."""
        if not self.branch.known:
            return Comparison(Seen.UNREAD, CommitRef(""))
        return self._first_result(group, self.branch.commits)

    def last_passed(self, group: FailureGroup) -> datetime | None:
        """When trunk last ran without the cause: long ago if it never runs the job, None if that is not known."""
        lacking_stack = [commit for commit in self.branch.commits if commit.sha in self.commits_without_stack]
        if not self.branch.known or self.merge_base is None:
            return None
        passed = LONG_AGO
        for comparison in (self.now(group), self._first_result(group, lacking_stack), self.at_base(group)):
            job = comparison.result.job if comparison and comparison.result else None
            if comparison and comparison.seen is Seen.WITHOUT_IT and job and job.finished_at:
                passed = max(passed, job.finished_at)
            elif comparison and (
                comparison.seen is Seen.UNREAD or (job and job.outcome is not Outcome.SKIPPED)
            ):
                return None
        return passed

    def since_landing(self, group: FailureGroup) -> Comparison | None:
        """Look for a cause in trunk's first result from the PR's landing on."""
        if self.landing is None:
            return None
        return self._first_result(group, self.branch.commits[self.branch.place[self.landing.sha] :: -1])

    def _first_result(
        self,
        group: FailureGroup,
        commits: Sequence[Commit],
        no_twins: frozenset[str] = frozenset(),
        other_jobs: int = 0,
    ) -> Comparison | None:
        """Look for a cause on these commits in turn, until one has a result for its jobs."""
        silent = None
        likely = self._worth_a_look(group.workflows, tuple(commits), self.finder.here.workflows | no_twins)
        for commit in likely:
            comparison = self._look(group, commit, other_jobs)
            if comparison.seen is not Seen.NO_RESULT:
                return comparison
            silent = silent or (comparison if comparison.result else None)
            if silent is None:  # Trunk may never run the job.
                self.lookup.expect(*(ChecksOf(one.sha) for one in likely))
        return silent

    def _look(
        self, group: FailureGroup, commit: Commit, other_jobs: int, *, by_steps: bool = True
    ) -> Comparison:
        """Look for a cause on one commit of trunk, unless only PRs ran there.

        A merge commit brings a PR's own commits into trunk's history, with the results that they had.
        """
        ref = CommitRef(commit.sha)
        job_index = self.lookup.job_index(ref)
        runs = job_index.checks.runs if job_index else ()
        if runs and all(run.event.startswith("pull_request") for run in runs):
            return Comparison(Seen.NO_RESULT, ref)
        return self.finder.look(group, ref, other_jobs=other_jobs, by_steps=by_steps)


def holds(history: Iterable[Commit], pull: Pull) -> bool:
    """Whether the newest of these commits to mention the PR lands it. They are given newest first."""
    last = _first_mention(history, pull)
    return last is not None and not _reverts(last, pull)


def _first_mention(commits: Iterable[Commit], pull: Pull) -> Commit | None:
    return next((commit for commit in commits if _lands(commit, pull) or _reverts(commit, pull)), None)


def _lands(commit: Commit, pull: Pull) -> bool:
    return pull.number in commit.lands or commit.sha in (pull.merge_commit, pull.head)


def _reverts(commit: Commit, pull: Pull) -> bool:
    return pull.number in commit.reverts or commit.subject == f'Revert "{pull.title}"'
