"""All that the rules may consult about one PR."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from stackwatch.model.github import Job, Outcome, Pull, PullState, Run
from stackwatch.model.reasons import Where
from stackwatch.triage.baseline import Baseline
from stackwatch.triage.comparison import Comparison, Seen
from stackwatch.triage.diffs import lines_after
from stackwatch.triage.evidence import ChecksOf, DiffOf, FilesOf, MergeBaseOf, Stack
from stackwatch.triage.finder import CauseFinder
from stackwatch.triage.flakes import retries_in
from stackwatch.triage.groups import FailureGroup
from stackwatch.triage.likeness import Changes, Likeness, compare
from stackwatch.triage.lookup import CommitRef, EvidenceLookup, JobIndex, Undecided
from stackwatch.triage.neighbours import PULL_RUNS, is_outside, recent_flakes
from stackwatch.triage.noise import without_noise
from stackwatch.triage.paths import is_same_file
from stackwatch.triage.reach import ran_without
from stackwatch.triage.results import JobResult

OTHER_JOBS_ON_LOWER_PULLS = 2
MOST_LOGS_TO_COUNT_JOBS = 8
MAY_HIDE = (Likeness.OTHER, Likeness.STOPPED_EARLIER)


@dataclass(frozen=True, slots=True)
class Descent:
    """How far down the stack a cause goes."""

    lowest: Pull  # The lowest PR on the way that has it.
    silent: tuple[Pull, ...]  # Those directly under it with no result, bottom first.
    floor: Comparison | None  # What the PR under them shows. None where only trunk lies there.
    origin: Comparison | None = None  # What `lowest` shows, unless it is this PR.

    @property
    def suspects(self) -> tuple[int, ...]:
        return (*(pull.number for pull in self.silent), self.lowest.number)


class PullContext:
    """One PR in its stack, with the searches that the rules share."""

    def __init__(self, lookup: EvidenceLookup, stack: Stack, pull: Pull, job_index: JobIndex) -> None:
        self.lookup = lookup
        self.stack = stack
        self.pull = pull
        self.ref = CommitRef.of(pull)
        self.finder = CauseFinder(lookup, job_index, self._changes_since)
        self.baseline = Baseline(self.finder, stack, pull)
        # Each rule asks again, and a group may have thousands of cases.
        self.descend = cache(self._descend)
        self.at_base = cache(self._at_base)
        self.changes = cache(self._changes)

    @cached_property
    def below(self) -> tuple[Pull, ...]:
        """The PRs under this one, less any that was closed and so will never land."""
        under = self.baseline.pulls[: self.baseline.pulls.index(self.pull)]
        return tuple(pull for pull in under if pull.state is not PullState.CLOSED)

    @cached_property
    def flakes(self) -> list[JobResult]:
        """The jobs outside this stack that failed and then passed on one commit."""
        self.lookup.want(PULL_RUNS)
        commits_without_stack = self.baseline.commits_without_stack
        outside = is_outside(self.stack, self.baseline.landed_at)
        runs = [*self.baseline.branch.runs, *(self.lookup.ask(PULL_RUNS) or ())]
        opened_at = min(pull.opened_at for pull in self.stack.pulls)

        def lacks_stack(run: Run) -> bool:
            if run.for_pull:
                return outside(run)
            # History reaches back past the commits that were listed.
            is_older = run.speaks_for(self.stack.trunk, ()) and run.created_at < opened_at
            return run.head in commits_without_stack or (
                is_older and run.head not in self.baseline.branch.place
            )

        return recent_flakes(self.finder, runs, lacks_stack)

    def _descend(self, group: FailureGroup) -> Descent:
        """Follow a cause down the stack, to the first PR that ran without it."""
        descent = Descent(self.pull, (), None)
        hidden: Descent | None = None  # Ends at a PR where the test fails otherwise, which may only hide it.
        gap: Comparison | None = (
            None  # A PR where the test may have passed, so that none below is surely its start.
        )
        for place, pull in reversed(list(enumerate(self.below))):
            if descent.origin:  # It is inherited, so the next PRs down will probably be needed too.
                self.lookup.want(*(ChecksOf(one.head) for one in self.below[max(place - 3, 0) : place]))
            found = self.finder.look(group, CommitRef.of(pull), other_jobs=OTHER_JOBS_ON_LOWER_PULLS)
            found = self.settled(group, found)
            # Where Dr. CI decides, a lower PR that is red in the same job is not cleared.
            clears = found.seen is Seen.WITHOUT_IT or (
                found.seen is Seen.FAILS_TOO and not group.result.section
            )
            if found.likeness is Likeness.OTHER_TEST and found.result and found.result.finished(None):
                gap = gap or found
            if found.seen is Seen.HAS_IT and not gap:
                descent, hidden = Descent(pull, (), None, found), None
            elif found.likeness is Likeness.OTHER:
                hidden = hidden or replace(descent, floor=found)
            elif clears and found.likeness is not Likeness.STOPPED_EARLIER:
                return hidden or replace(descent, floor=found)
            else:
                descent = replace(descent, silent=(pull, *descent.silent))
        base = self.at_base(group) if hidden or gap else None
        if gap and base and base.seen is Seen.HAS_IT:
            return replace(descent, floor=gap)
        return descent if not hidden or (base and base.seen is Seen.HAS_IT) else hidden

    def _at_base(self, group: FailureGroup) -> Comparison | None:
        found = self.baseline.at_base(group)
        return found and self.settled(group, found)

    def on_newer(self, group: FailureGroup) -> Iterator[Comparison]:
        return (self.settled(group, found) for found in self.baseline.on_newer(group))

    def retries_on_trunk(self, group: FailureGroup) -> list[JobResult]:
        """The tests that passed only on a retry in trunk's run of the group's job, which may have been green."""
        base = self.at_base(group)
        if base is None or base.result is None or not base.result.job.has_log:
            return []
        retries = retries_in(self.lookup.read_log(base.ref, base.result.job))
        return [retries] if retries else []

    def settled(self, group: FailureGroup, found: Comparison) -> Comparison:
        """Decide which differences are noise. Raise `Divided` unless the commit then says one thing of all cases."""
        if not found.matches:
            return found
        matches = {
            case: without_noise(self.baseline, case, match, found.ref)
            for case, match in found.matches.items()
        }
        group.agreed(
            {
                case: (match.seen, match.likeness in MAY_HIDE and match.likeness)
                for case, match in matches.items()
            }
        )
        return replace(Comparison.of(found.ref, matches), gone_everywhere=found.gone_everywhere)

    def _changes_since(self, ref: CommitRef) -> Changes:
        """What may differ between another commit and this PR."""
        pulls = (*self.below, self.pull)
        between = pulls[pulls.index(ref.pull) + 1 :] if ref.pull in pulls else pulls

        def by_stack(path: str) -> bool:
            self.lookup.want(*(FilesOf(pull.number) for pull in between))
            return any(self.changes(pull, path) is not False for pull in between)

        def moves(old: str, new: str) -> bool:
            files = (file for pull in between for file in self.lookup.ask(DiffOf(pull.number)) or ())
            return any(
                is_same_file(old, file.previous) and is_same_file(new, file.path)
                for file in files
                if file.previous
            )

        lines = partial(lines_after, self.lookup, ref, between)
        # A PR is tested merged into the trunk of that moment.
        is_below = ref.pull is not None or ref.sha == self.baseline.merge_base
        return Changes(by_stack, not is_below or bool(self.baseline.after_base), moves, lines)

    def jobs_where_it_starts(self, group: FailureGroup) -> tuple[list[Job], list[Job]]:
        """The jobs that have the cause on the lowest PR, and those that may have but cannot tell."""
        ref = CommitRef.of(self.descend(group).lowest)
        job_index = self.lookup.job_index(ref)
        if ref == self.ref or job_index is None:
            return list(group.jobs), []
        names = {job.name for job in group.jobs}
        red = [job for job in job_index.red if job.has_log]
        red.sort(key=lambda job: (job.name not in names, job.name in self.finder.red_names))
        red = self.finder.less_siblings(group, red)[:MOST_LOGS_TO_COUNT_JOBS]
        self.lookup.want_logs(red)
        results = [self.lookup.read(ref, job) for job in red]
        struck = [one.job for one in results if any(compare(case, one).is_same for case in group.cases)]
        told = {job.name for job in struck} | {
            job.name for job in job_index.jobs if job.outcome is Outcome.PASSED
        }
        told |= {one.job.name for one in results if ran_without(one, group.failure)}
        unread = [one.job for one in results if one.comparable is None]
        return struck, list(
            {job.name: job for job in (*unread, *group.jobs) if job.name not in told}.values()
        )

    def want_comparisons_first(self) -> None:
        """Ask for the jobs below before any annotations.

        Without logs or a token the budget is small, and how the jobs ended below matters more.
        """
        with suppress(Undecided):
            heads = [pull.head for pull in self.below[-1:]]
            self.lookup.want_first(*(ChecksOf(sha) for sha in (*heads, self.baseline.merge_base) if sha))

    def is_unrelated(self, group: FailureGroup, sha: str) -> bool:
        """Whether a commit shares only trunk with the stack. A branch cut from the stack holds its bugs too."""
        if sha in self.baseline.commits_without_stack:
            return True
        pulls = dict.fromkeys((self.descend(group).lowest, self.pull))
        self.lookup.want(*(MergeBaseOf(pull.head, sha) for pull in pulls))
        for pull in pulls:
            shared = self.lookup.ask(MergeBaseOf(pull.head, sha))
            if shared is None or shared == pull.head:
                return False
            if shared not in self.baseline.commits_without_stack and shared != self.lookup.ask(
                MergeBaseOf(self.stack.trunk, sha)
            ):
                return False
        return True

    def _changes(self, pull: Pull, path: str) -> bool | None:
        """Whether a PR changes a file. None if its files could not be read."""
        files = self.lookup.ask(FilesOf(pull.number))
        return None if files is None else any(is_same_file(path, file) for file in files)

    def where(self, comparison: Comparison) -> Where:
        """Name the commit of a comparison, which is a PR of the stack or else trunk's, and its job."""
        ref, job = comparison.ref, comparison.result and comparison.result.job
        pull, branch = (ref.pull.number, None) if ref.pull else (None, self.stack.trunk)
        return Where(ref.sha, pull, branch, job.name if job else None, job.url if job else None)
