"""How one failure compares with one job on another commit. A test is compared with the same test."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum, auto

from stackwatch.logs import name_in_file
from stackwatch.logs.ids import less_subtest
from stackwatch.model.findings import Failure, Kind, Symptom
from stackwatch.triage.drift import own_files
from stackwatch.triage.groups import Case
from stackwatch.triage.results import FailedTest, JobResult, tests_of


class Likeness(IntEnum):
    """What the other job shows, the most alike first."""

    SAME = auto()
    DECIMALS = auto()  # Only decimal or long numbers differ, as measurements and ids do.
    SHIFTED = auto()  # Only the test's line differs, and trunk may have moved it.
    VALUES = auto()  # The same statement fails, with other values or another diff, or fewer times.
    NAMES = auto()  # The same exception there, about something of another name.
    WORDING = auto()  # The same statement fails, in other words.
    EDITED = auto()  # It may be the same failure in code that was edited, or another.
    MORE_ERRORS = auto()  # It has the same guess, and lacks an error that this log has around it.
    CUT_SHORT = auto()  # It fails too, and this log stops before it shows how.
    OTHER_TEST = auto()  # Another test has this error, and this one's result is not known.
    OTHER = auto()  # The test fails in another way, which may hide this one.
    GOT_FURTHER = auto()  # It fails only after this statement.
    PASSED = auto()  # The log names it as passed.
    NOT_FAILED = auto()  # Its suite ran to the end and does not list it as failed.
    NOT_LISTED = auto()  # The log names every test that ran, and not this one.
    STOPPED_EARLIER = auto()  # The test fails before it gets to this statement.
    NO_RESULT = auto()

    @property
    def is_same(self) -> bool:
        return self <= Likeness.SHIFTED

    @property
    def may_be_same(self) -> bool:
        return self <= Likeness.OTHER_TEST

    @property
    def ran_without(self) -> bool:
        return Likeness.OTHER <= self <= Likeness.STOPPED_EARLIER


@dataclass(frozen=True, slots=True)
class Changes:
    """What may differ between the two commits."""

    by_stack: Callable[[str], bool]  # Whether the PRs between them may change a file.
    by_trunk: bool = True  # Whether trunk's own commits may lie between them too.
    moves: Callable[[str, str], bool] = lambda old, new: False  # Whether one of the PRs renames a file.
    # Where the PRs may have put a line of a file. Empty if that is not known.
    lines_after: Callable[[str, int], set[int]] = lambda file, line: set()

    def edit(self, test: FailedTest) -> bool:
        return any(map(self.by_stack, test.files))

    def edit_code_under(self, test: FailedTest) -> bool:
        """Whether the stack changes a file that a test's error passes through, the test's own aside."""
        return any(self.by_stack(file) for file in own_files(test.failure) if file not in test.files)

    def may_touch(self, file: str | None) -> bool:
        return self.by_trunk or not file or self.by_stack(file)


UNKNOWN_CHANGES = Changes(lambda file: False)


def compare(case: Case, there: JobResult, changes: Changes = UNKNOWN_CHANGES) -> Likeness:
    """Compare a failure with a job on another commit. What is no test is never shown to be absent here."""
    likeness = _compare(case, there, changes)
    if likeness.is_same:
        return Likeness.MORE_ERRORS if errors_lacking(case.failure, there) else likeness
    # Half a report may name only the test's file, or its parent.
    fails_there = case.test is not None and bool(there.failed_tests) and likeness is not Likeness.PASSED
    return Likeness.CUT_SHORT if fails_there and is_cut_short(case) else likeness


def errors_lacking(guess: Failure, there: JobResult) -> list[str]:
    """List the errors around a guess that another job lacks. The guess may be the wrong line, and one the cause."""
    failures = there.reading.failures if there.reading and guess.errors else ()
    theirs = {error for failure in failures for error in failure.errors}
    return [error for error in guess.errors if error not in theirs]


def is_cut_short(case: Case) -> bool:
    """Whether a failure is a guess from part of a log, whose rest may show that it is somebody else's."""
    log = case.result.comparable
    return bool(not case.failure.sure and log and log.left_out and not case.result.complete)


def _compare(case: Case, there: JobResult, changes: Changes) -> Likeness:
    if case.test is None or (there.readings and there.comparable is None):
        return Likeness.SAME if has_fingerprint(case, there) else Likeness.NO_RESULT
    if theirs := there.failed_tests.get(case.test.name):
        return compare_tests(case.test, theirs, changes, across_versions=_is_other_setup(case.result, there))
    outcome = outcome_of(case.test.name, case.test.file, there)
    if outcome is Likeness.PASSED:
        return outcome
    return _renamed(case, case.test, there, changes) or _in_other_tests(case.test, there, outcome, changes)


def in_another_job(case: Case, there: JobResult, changes: Changes, *, is_new: bool) -> Likeness:
    """Compare a failure with a job of another name, which may run other tests.

    `is_new` says that no job of the case's name has its test on that commit.
    """
    if case.test is None or case.test.name in there.failed_tests or there.comparable is None:
        return compare(case, there, changes)
    if not is_new or case.failure.per_test or case.test.name in there.comparable.outcomes.passed:
        return Likeness.NO_RESULT
    return _in_other_tests(case.test, there, Likeness.NOT_LISTED, changes)


def has_fingerprint(case: Case, there: JobResult) -> bool:
    """Whether a job shows a failure that cannot be compared test by test."""
    failure = case.failure
    if failure.kind is Kind.OPAQUE or there.reading is None:
        return False
    if case.soft:
        return any(one.fingerprint == failure.fingerprint for one in there.reading.graph_breaks)
    same = there.by_fingerprint.get(failure.fingerprint, [])
    if failure.per_test and failure.tests:
        return tests_of(failure) <= frozenset().union(*map(tests_of, same))
    return bool(same)


def outcome_of(test: str, file: str | None, there: JobResult) -> Likeness:
    """What became of a test that a job does not list as failed."""
    log = there.comparable
    if log and test in log.outcomes.passed:
        return Likeness.PASSED
    if not (there.passed or there.finished(file)):
        return Likeness.NO_RESULT
    # A subtest is named only when it fails.
    is_named = log and (
        (log.outcomes.names_all and less_subtest(test) == test) or test in log.outcomes.skipped
    )
    return Likeness.NOT_LISTED if is_named else Likeness.NOT_FAILED


def compare_tests(
    ours: FailedTest, theirs: Iterable[FailedTest], changes: Changes, *, across_versions: bool = False
) -> Likeness:
    """Compare the errors of one test in two jobs. Each of ours must be among theirs."""
    theirs = list(theirs)
    if any(
        one.symptoms == ours.symptoms and one.failure.fingerprint == ours.failure.fingerprint
        for one in theirs
    ):
        return Likeness.SAME
    known = [(one.failure, symptom) for one in theirs for symptom in one.symptoms]
    if not (ours.symptoms and known):
        same = any(one.failure.fingerprint == ours.failure.fingerprint for one in theirs)
        return Likeness.SAME if same else Likeness.OTHER

    def likeness(symptom: Symptom) -> Likeness:
        pairs = [pair for pair in known if pair[1].text == symptom.text] or known
        return min(_compare_errors(ours.failure, symptom, *pair, changes, across_versions) for pair in pairs)

    worst = max(map(likeness, ours.symptoms))
    if not worst.is_same and {one.text for _, one in known} < {one.text for one in ours.symptoms}:
        # It reports all that it did there, and more. An edit to the test may only have added a log line.
        return Likeness.EDITED if changes.edit(ours) else Likeness.OTHER
    return worst


def _compare_errors(
    here: Failure, ours: Symptom, there: Failure, theirs: Symptom, changes: Changes, across_versions: bool
) -> Likeness:
    if _differ(ours.package, theirs.package):
        return Likeness.EDITED if ours.start_file and changes.by_stack(ours.start_file) else Likeness.OTHER
    if ours.error == theirs.error:
        place = _compare_places(here, ours, there, theirs, changes, across_versions)
        message = _compare_messages(ours, theirs, across_versions)
        if place is Likeness.EDITED and message > Likeness.DECIMALS:
            # A rename shows in the message too, but leaves the statement or the values as they were.
            kept = ours.values == theirs.values or (ours.statement and ours.statement == theirs.statement)
            place = place if kept else Likeness.OTHER
        if place is not Likeness.OTHER:
            return max(place, message)
    goes_on = not ours.start_statement  # As a Go test does after an error.
    if not _differ(ours.start_line, theirs.start_line):
        return Likeness.OTHER
    if (theirs.start_line or 0) > (ours.start_line or 0):
        return Likeness.GOT_FURTHER
    return Likeness.OTHER if goes_on else Likeness.STOPPED_EARLIER


def _compare_places(
    here: Failure, ours: Symptom, there: Failure, theirs: Symptom, changes: Changes, across_versions: bool
) -> Likeness:
    """Compare where two errors were raised: the deepest frame, the test's own line, and the way between."""
    moved, renamed = map(_differ, _frame(here), _frame(there))
    if moved or renamed or _differ(ours.statement, theirs.statement):
        if (moved and renamed) or not changes.may_touch(here.file):
            return Likeness.OTHER
        same_error = ours.statement and (ours.statement, ours.text) == (theirs.statement, theirs.text)
        return Likeness.SAME if same_error and not renamed and ours.route == theirs.route else Likeness.EDITED
    if _differ(ours.start_statement, theirs.start_statement):
        return Likeness.EDITED if changes.may_touch(ours.start_file) else Likeness.OTHER
    if ours.route != theirs.route:
        return Likeness.EDITED
    # One statement may stand twice in a test. Versions of a language number a long one differently.
    if across_versions or not _differ(ours.start_line, theirs.start_line):
        return Likeness.SAME
    is_alike = ours.start_statement or ours.wording == theirs.wording
    if ours.start_file and not changes.by_stack(ours.start_file):
        return Likeness.SHIFTED if changes.by_trunk and is_alike else Likeness.OTHER
    if not is_alike:
        return Likeness.EDITED
    lines = changes.lines_after(ours.start_file, theirs.start_line or 0) if ours.start_file else ()
    if not lines or ours.start_line in lines:
        return Likeness.SAME
    return Likeness.SHIFTED if changes.by_trunk else Likeness.EDITED


def compare_messages(ours: FailedTest, theirs: FailedTest, *, across_versions: bool = False) -> Likeness:
    """Compare only what two tests say, wherever they say it."""
    known = {symptom.text: symptom for symptom in theirs.symptoms}
    pairs = ((one, known.get(one.text, first)) for one in ours.symptoms for first in theirs.symptoms[:1])
    return max((_compare_messages(*pair, across_versions) for pair in pairs), default=Likeness.SAME)


def _compare_messages(ours: Symptom, theirs: Symptom, across_versions: bool) -> Likeness:
    if ours.text == theirs.text:
        if ours.copies > theirs.copies and not across_versions:
            return Likeness.VALUES
        return Likeness.SAME if ours.measures == theirs.measures else Likeness.DECIMALS
    if ours.wording != theirs.wording:
        reworded = across_versions and ours.error and ours.statement and ours.values == theirs.values
        return Likeness.SAME if reworded else Likeness.WORDING
    return Likeness.NAMES if ours.error and ours.names != theirs.names else Likeness.VALUES


class _Vanished:
    """The tests that fail with one error in another job, and that neither fail nor are named as passed in this one."""

    def __init__(self, tests: Iterable[FailedTest], here: JobResult) -> None:
        self.by_name_in_file: dict[str, list[FailedTest]] = {}
        self.by_files: dict[frozenset[str], FailedTest] = {}
        # Those that are surely gone, by file, way and message. None stands for any message.
        self.removed: dict[tuple[object, ...], FailedTest] = {}
        for one in (one for one in tests if one.name not in here.failed_tests):
            outcome = outcome_of(one.name, one.file, here)
            if outcome is not Likeness.PASSED:
                self.by_name_in_file.setdefault(name_in_file(one.id), []).append(one)
                self.by_files.setdefault(frozenset(one.files), one)
            for text in (one.symptoms[0].text, None) if outcome is Likeness.NOT_LISTED else ():
                self.removed.setdefault((one.file, _way(one), text), one)

    @classmethod
    def between(cls, here: JobResult, there: JobResult, error: tuple[str, ...]) -> "_Vanished | None":
        """It is made once, as each of a job's thousands of failing tests may ask for it."""
        if not (tests := there.tests_by_error.get(error)):
            return None
        # A test stands for its job here: it is hashed by identity, and the key keeps it alive.
        if tests[0] not in here.derived:
            here.derived[tests[0]] = cls(tests, here)
        vanished: _Vanished = here.derived[tests[0]]
        return vanished if vanished.by_files else None


def under_another_name(case: Case, there: JobResult, changes: Changes) -> tuple[FailedTest | None, bool]:
    """Find a test that fails there much as this one does, and may have become it. Say whether that is certain."""
    ours, here = case.test, case.result
    vanished = _Vanished.between(here, there, ours.error) if ours else None
    if not (ours and vanished and changes.edit(ours)):
        return None, False
    # An edit may have moved a test to another file, or renamed it within its own.
    moved, way = vanished.by_name_in_file.get(name_in_file(ours.id), []), _way(ours)
    is_new = outcome_of(ours.name, ours.file, there) is Likeness.NOT_LISTED
    for one in (one for one in moved if _way(one) == way):
        is_removed = outcome_of(one.name, one.file, here) is Likeness.NOT_LISTED
        if (is_new and is_removed) or changes.moves(one.file or "", ours.file or ""):
            return one, True
    for text in (ours.symptoms[0].text, None) if is_new else ():
        if renamed := vanished.removed.get((ours.file, way, text)):
            return renamed, True
    in_its_file = vanished.by_files.get(frozenset(ours.files))
    edited = filter(changes.edit, vanished.by_files.values())
    return next(iter(moved), None) or in_its_file or next(edited, None), False


def _way(test: FailedTest) -> object:
    """The statement of its own at which a test fails, and the way from there through the code."""
    first = test.symptoms[0]
    is_in_the_test = first.start_file == test.failure.file and first.start_statement == first.statement
    return first.start_statement, first.route, None if is_in_the_test else _frame(test.failure)


def counterpart(case: Case, there: JobResult, changes: Changes) -> FailedTest | None:
    """A case's test as it fails in another job, under its name there."""
    same = there.failed_tests.get(case.test.name) if case.test else None
    return same[0] if same else under_another_name(case, there, changes)[0]


def _renamed(case: Case, ours: FailedTest, there: JobResult, changes: Changes) -> Likeness | None:
    theirs, is_certain = under_another_name(case, there, changes)
    if theirs is None or not is_certain:
        return Likeness.OTHER_TEST if theirs else None
    return compare_messages(ours, theirs, across_versions=_is_other_setup(case.result, there))


def _in_other_tests(ours: FailedTest, there: JobResult, outcome: Likeness, changes: Changes) -> Likeness:
    """Judge by fingerprint a test that may have no result there. An assertion says nothing of another test."""
    twins = there.by_fingerprint.get(ours.failure.fingerprint, [])
    if not twins:
        return outcome
    if outcome is Likeness.NOT_FAILED and not changes.edit(ours):
        return outcome  # The test was there, so it passed.
    if ours.failure.per_test:
        return Likeness.OTHER_TEST if outcome is not Likeness.NO_RESULT and changes.edit(ours) else outcome
    routes = {symptom.route for twin in twins for symptom in twin.symptoms}
    same_route = all(symptom.route in routes for symptom in ours.symptoms)
    is_old_bug = outcome is Likeness.NOT_LISTED and same_route and not changes.edit_code_under(ours)
    return Likeness.SAME if is_old_bug else Likeness.OTHER_TEST


def _is_other_setup(here: JobResult, there: JobResult) -> bool:
    pythons = [one.comparable.versions.get("python") for one in (here, there) if one.comparable]
    return here.job.short_name != there.job.short_name or _differ(*pythons[:1], *pythons[-1:])


def _frame(failure: Failure) -> tuple[str, str]:
    """A file and a function. A comprehension has a frame of its own only before Python 3.12, so it is none."""
    function = failure.function or ""
    return "/".join((failure.file or "").split("/")[-2:]), "" if function.startswith("<") else function


def _differ(one: object, other: object) -> bool:
    """Whether two things are both known, and differ."""
    return bool(one and other and one != other)
