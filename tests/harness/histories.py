"""Seeded histories of trunk and a stack, with planted bugs, so that every verdict has a known truth.

    python -m tests.harness.histories 10000

A history starts as a `Plan`, which each of `TWISTS` may change, and is then played into a `Table`. To add a
situation, write a twist. To add a promise, write a function for `PROPERTIES`.
"""

import random
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache

from stackwatch.logs import Frame, failure_from
from stackwatch.model.diff import Edit, FileChange
from stackwatch.model.findings import LogReading, Outcomes, Suite
from stackwatch.model.name_set import NameSet
from stackwatch.model.reasons import ChangesFile
from stackwatch.model.report import Verdict
from stackwatch.triage.evidence import DiffOf
from stackwatch.triage.folding import unfolded
from stackwatch.triage.landing import is_clear
from tests.harness.oddities import a_prs_tests_never_run, ci_is_odd
from tests.harness.table import NO_RESULTS, Table

TRUNK = 0  # A level, like a PR's number.
NEVER = 99
FILES = ("tests/test_cart.py", "tests/test_price.py", "tests/test_stock.py")
NAMES = ("test_add", "test_switch[on]", "test_switch[off]", "test_total")
TESTS = tuple((file, name) for file in FILES for name in NAMES)
MATRIX = ("test (3.9)", "test (3.12)", "test (3.13)")


@dataclass(frozen=True)
class Bug:
    name: str
    starts: int
    tests: tuple[tuple[str, str], ...]
    raises: bool  # Otherwise an assertion fails.
    looks_like: str  # Bugs that share this have one frame and one headline.
    line: int  # The statement of the test that it fails. A test stops at its first.
    ends: int = NEVER  # The PR that mends it.
    jobs: tuple[str, ...] = MATRIX
    diff: str = ""
    random_values: bool = False
    flaky: bool = False

    @property
    def file(self):
        return f"shop/{self.looks_like}.py"


@dataclass
class Plan:
    depth: int
    jobs: tuple[str, ...]
    names_passes: bool
    bugs: list[Bug] = field(default_factory=list)
    fail_fast: bool = False
    # What each PR changes, beyond its bugs and renames.
    files: dict[int, set[str]] = field(default_factory=dict)
    renames: dict[str, tuple[int, str]] = field(default_factory=dict)  # From which PR on, and to what.
    no_result: dict[tuple[int, str], str] = field(default_factory=dict)  # For a level and a job.
    afterwards: list = field(default_factory=list)  # Functions that change the finished table.

    @property
    def pulls(self):
        return range(1, self.depth + 1)

    def plant(self, chance, starts, **how):
        """Add a bug, by default in tests that no other fails."""
        name = f"bug{len(self.bugs)}"
        taken = {test for bug in self.bugs for test in bug.tests}
        free = [test for test in TESTS if test not in taken]
        if not (tests := how.pop("tests", None) or chance.sample(free, min(chance.randint(1, 3), len(free)))):
            return
        line = 10 + 10 * chance.randrange(5) + len(self.bugs)
        usual = {"raises": chance.random() < 0.5, "looks_like": name, "line": line}
        self.bugs.append(Bug(name, starts, tuple(tests), **usual | how))

    def steady_bug(self, chance):
        steady = [
            bug for bug in self.bugs if not (bug.flaky or bug.random_values) and bug.starts < self.depth
        ]
        return chance.choice(steady) if steady else None

    def called(self, name, level):
        since, new_name = self.renames.get(name, (NEVER, name))
        return new_name if level >= since else name


def trunk_has_a_bug(chance, plan):
    plan.plant(chance, TRUNK)


def a_pr_has_a_bug(chance, plan):
    plan.plant(chance, chance.choice(plan.pulls))


def values_differ_in_each_run(chance, plan):
    plan.plant(chance, chance.choice([TRUNK, *plan.pulls]), raises=False, random_values=True)


def a_test_is_flaky(chance, plan):
    plan.plant(chance, TRUNK, flaky=True, jobs=plan.jobs[:1])


def one_version_has_a_bug(chance, plan):
    plan.plant(chance, chance.choice([TRUNK, *plan.pulls]), jobs=(chance.choice(plan.jobs),))


def the_same_error_in_other_tests(chance, plan):
    """Another parameter, or another caller of one helper."""
    if old := plan.steady_bug(chance):
        starts = chance.randint(old.starts + 1, plan.depth)
        plan.plant(chance, starts, raises=old.raises, looks_like=old.looks_like, line=old.line)


def another_error_in_the_same_tests(chance, plan):
    if plan.bugs and (old := chance.choice(plan.bugs)).starts < plan.depth:
        plan.plant(chance, chance.randint(old.starts + 1, plan.depth), tests=old.tests)


def the_same_headline_over_another_diff(chance, plan):
    if (old := plan.steady_bug(chance)) and not old.raises:
        starts = chance.randint(old.starts + 1, plan.depth)
        plan.bugs.append(replace(old, name=f"bug{len(plan.bugs)}", starts=starts, diff="- 1\n+ 2"))


def a_bug_is_mended_and_may_come_back(chance, plan):
    # Behind another failure, or with a twin in the same statement, no log could show that it was mended.
    old = plan.steady_bug(chance)
    if (
        old
        and not plan.fail_fast
        and not any(set(old.tests) & set(one.tests) for one in plan.bugs if one is not old)
    ):
        mended = replace(old, ends=chance.randint(old.starts + 1, plan.depth))
        plan.bugs[plan.bugs.index(old)] = mended
        if mended.ends < plan.depth:
            starts = chance.randint(mended.ends + 1, plan.depth)
            plan.bugs.append(replace(old, name=f"bug{len(plan.bugs)}", starts=starts))


def runs_stop_at_the_first_failure(chance, plan):
    plan.fail_fast = True


def a_pr_renames_something(chance, plan):
    helpers = [bug.looks_like for bug in plan.bugs if bug.raises]
    old = chance.choice([*FILES, "test_add", "test_total", *helpers])
    plan.renames[old] = (
        chance.choice(plan.pulls),
        old.replace(".py", "_more.py") if "/" in old else f"{old}_more",
    )


def a_pr_edits_tests_or_prose(chance, plan):
    plan.files[chance.choice(plan.pulls)] = {chance.choice([*FILES, "README.md"])}


def results_are_missing(chance, plan):
    """Not on a PR that mends a lower one's bug. Where it mends trunk's, the diffs must tell."""
    for level in (TRUNK, *plan.pulls):
        for job in plan.jobs:
            if chance.random() < 0.3 and all(bug.ends != level for bug in plan.bugs if bug.starts):
                plan.no_result[level, job] = chance.choice([one for one in NO_RESULTS if one != "cancelled"])


def the_matrix_cancels_its_slower_jobs(chance, plan):
    """A sibling speaks for a cancelled job, which is true only of bugs that all versions have."""
    if all(bug.jobs == MATRIX for bug in plan.bugs):
        for level in (TRUNK, *plan.pulls):
            if any(bug.starts <= level < bug.ends for bug in plan.bugs):
                for job in chance.sample(plan.jobs, len(plan.jobs) - 1):
                    plan.no_result[level, job] = "cancelled"


# Each with its probability, in the order in which they apply.
TWISTS = [
    (0.6, trunk_has_a_bug),
    (0.7, a_pr_has_a_bug),
    (0.3, a_pr_has_a_bug),
    (0.2, values_differ_in_each_run),
    (0.2, a_test_is_flaky),
    (0.2, one_version_has_a_bug),
    (0.3, the_same_error_in_other_tests),
    (0.3, another_error_in_the_same_tests),
    (0.2, the_same_headline_over_another_diff),
    (0.2, runs_stop_at_the_first_failure),
    (0.3, a_bug_is_mended_and_may_come_back),
    (0.3, a_pr_renames_something),
    (0.3, a_pr_edits_tests_or_prose),
    (0.3, results_are_missing),
    (0.2, the_matrix_cancels_its_slower_jobs),
    (0.2, a_prs_tests_never_run),
    (0.8, ci_is_odd),
]


@cache
def _failure(test, message, *frames):
    return failure_from(test, message, [Frame(*frame) for frame in frames])


class History:
    """A plan, played. `truth` says which bug failed each test, by PR, job and test."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.plan = plan = Plan(chance.randint(1, 5), MATRIX[: chance.randint(1, 3)], chance.random() < 0.5)
        for probability, twist in TWISTS:
            if chance.random() < probability:
                twist(chance, plan)
        self.table, self.truth, self.stopped = Table(), {}, set()
        for bug in (bug for bug in plan.bugs if bug.flaky):
            self.table.flake(self._reading(TRUNK, plan.jobs[0], [bug]), plan.jobs[0])
        for _ in range(chance.randint(1, 2)):
            self.table.commit(self._jobs(TRUNK, {}))
        self.table.base = self.table.commit(self._jobs(TRUNK, plan.no_result))
        for number in plan.pulls:
            self.table.push(number, self._jobs(number, plan.no_result))
            self.table.files[number] = self._files(number)
            self.table.answers[DiffOf(number)] = self._diff(number)
        for _ in range(chance.randint(0, 1)):
            self.table.commit(self._jobs(TRUNK, {}))
        for change in plan.afterwards:
            change(self.table)

    def _diff(self, number):
        previous = {new: old for old, (since, new) in self.plan.renames.items() if since == number}
        files = sorted(self._files(number) - set(previous.values()))
        edits = dict.fromkeys(files, ())
        for bug in self.plan.bugs:
            if number in (bug.starts, bug.ends):
                sound, broken = 0, bug.line
                edits[bug.file] += (
                    Edit(7, 1, 1, *((sound, broken) if number == bug.starts else (broken, sound))),
                )
        return tuple(FileChange(file, previous.get(file), edits=edits[file]) for file in files)

    def _files(self, number):
        plan = self.plan
        files = {bug.file for bug in plan.bugs if number in (bug.starts, bug.ends)}
        files |= {plan.called(file, number) for file in plan.files.get(number, ())}
        for old, (since, new) in plan.renames.items():
            if since == number:
                files |= {old, new} if "/" in old else {*FILES, f"shop/{old}.py"}
        return files or {"shop/other.py"}

    def _jobs(self, level, no_result):
        present = [bug for bug in self.plan.bugs if bug.starts <= level < bug.ends]
        shown = {}
        for job in self.plan.jobs:
            bugs = [
                bug for bug in present if job in bug.jobs and not (bug.flaky and self.chance.random() < 0.7)
            ]
            shown[job] = no_result.get((level, job)) or self._reading(level, job, bugs)
        return shown

    def _reading(self, level, job, bugs):
        plan, failures, passed, ran = self.plan, {}, [], []
        for file, name in TESTS:
            ran.append(plan.called(file, level))
            test = f"{ran[-1]}::{plan.called(name, level)}"
            bug = min((bug for bug in bugs if (file, name) in bug.tests), key=_comes_first, default=None)
            if bug is None:
                passed.append(test)
                continue
            self.truth[level, job, test] = bug
            one = self._failure(bug, test, level, job)
            known = failures.get(one.fingerprint, replace(one, tests=(), symptoms=()))
            failures[one.fingerprint] = replace(
                known, tests=known.tests + one.tests, symptoms=known.symptoms + one.symptoms
            )
            if plan.fail_fast:
                break
        left = len(TESTS) - len(ran)
        self.stopped |= {(level, job)} if left else set()
        outcomes = Outcomes(finished=NameSet.of(set(ran) - {ran[-1]}), not_reached=left or None)
        if plan.names_passes:
            outcomes = replace(outcomes, passed=NameSet.of(passed), names_all=True, finished=NameSet())
        suite = Suite.STOPPED if plan.fail_fast and failures else Suite.FINISHED
        return LogReading(tuple(failures.values()), suite=suite, outcomes=outcomes)

    def _failure(self, bug, test, level, job):
        file, _, name = test.partition("::")
        helper = self.plan.called(bug.looks_like, level)
        start = file, bug.line, name.partition("[")[0], f"assert {helper}(cart, {bug.line}) == wanted"
        if bug.raises:
            words = (
                "local variable 'cart' is unset" if "3.9" in job else "cannot access local variable 'cart'"
            )
            return _failure(test, f"UnboundLocalError: {words}", start, (bug.file, 7, helper, "return cart"))
        value = self.chance.randrange(10_000) if bug.random_values else 3
        return _failure(test, f"assert {value} == 4\n{bug.diff}", start)

    def verdicts(self, number, report):
        """Yield each failing test of a PR as its bug and the cause that it is shown in."""
        shown = {
            (job.name.partition(" / ")[2], test): cause
            for cause in unfolded(report.causes)
            for job in cause.jobs
            for test in cause.failure.tests
        }
        for (level, job, test), bug in self.truth.items():
            if level == number:
                yield bug, shown[job, test]


def _comes_first(bug):
    return bug.line, -bug.starts


def no_bug_is_excused(history, number, report):
    return all(cause.verdict.may_blame_stack for bug, cause in history.verdicts(number, report) if bug.starts)


def a_bugs_pr_is_a_suspect(history, number, report):
    blamed = ((bug, cause) for bug, cause in history.verdicts(number, report) if cause.verdict.blames_stack)
    return all(bug.starts in cause.suspects for bug, cause in blamed if bug.starts)


def no_pr_is_blamed_for_anothers_failure(history, number, report):
    """One rule may be wrong by design: with no result below, a PR that changes the error's file is blamed."""
    others = (cause for bug, cause in history.verdicts(number, report) if not bug.starts)
    return all(
        any(isinstance(reason, ChangesFile) for reason in cause.evidence)
        for cause in others
        if cause.verdict.blames_stack
    )


def a_pr_whose_tests_were_stopped_is_not_clear(history, number, report):
    return not (report.state.can_land and all((number, job) in history.stopped for job in history.plan.jobs))


def no_pr_is_clear_unless_its_tests_ran(history, number, report):
    return not (
        is_clear(report) and all((number, job) in history.plan.no_result for job in history.plan.jobs)
    )


def no_pr_that_github_refuses_is_clear(history, number, report):
    return not (is_clear(report) and number in history.table.refused)


def only_tests_are_blamed_and_a_sound_pr_is_clear(history, number, report):
    """That is, where each of the PR's jobs ran. Gates, reports and bots must then add no cause and no doubt."""
    if number in history.table.refused or any(
        (number, job) in history.plan.no_result for job in history.plan.jobs
    ):
        return True
    return all(cause.failure.tests for cause in report.causes) and (bool(report.causes) or is_clear(report))


PROPERTIES = [
    no_bug_is_excused,
    a_bugs_pr_is_a_suspect,
    no_pr_is_blamed_for_anothers_failure,
    a_pr_whose_tests_were_stopped_is_not_clear,
    no_pr_is_clear_unless_its_tests_ran,
    no_pr_that_github_refuses_is_clear,
    only_tests_are_blamed_and_a_sound_pr_is_clear,
]


def check(seeds):
    """Return the broken properties, each with its seed and PR, and a count of the verdicts on failing tests."""
    broken, tally = [], Counter()
    for seed in seeds:
        history = History(seed)
        for number in history.plan.pulls:
            report = history.table.triage_at_once(number).report
            broken += [(one.__name__, seed, number) for one in PROPERTIES if not one(history, number, report)]
            for bug, cause in history.verdicts(number, report):
                tally["the stack's" if bug.starts else "another's", cause.verdict is not Verdict.UNKNOWN] += 1
    return broken, tally


if __name__ == "__main__":
    broken, tally = check(range(*map(int, sys.argv[1:])))
    for whose in ("the stack's", "another's"):
        print(
            f"Failing tests that are {whose}: {tally[whose, True]:,} placed, {tally[whose, False]:,} unknown"
        )
    for name, seed, number in broken:
        print(f"Broken: {name}, seed {seed}, PR {number}")
    sys.exit(bool(broken))
