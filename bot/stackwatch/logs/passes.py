"""Which tests a log shows to have passed, been skipped or never run. It sees every step, failed or not."""

from collections.abc import Callable
from functools import lru_cache

from stackwatch.logs.early_stops import FAIL_FAST
from stackwatch.logs.ids import exact_test, less_subtest
from stackwatch.logs.output import clean, indent_of
from stackwatch.logs.pass_lines import split_passes
from stackwatch.logs.patterns import Match, Pattern
from stackwatch.logs.retry_places import RetryPlaces
from stackwatch.logs.secrets import mask_secrets
from stackwatch.model.findings import Failure, Kind, Outcomes
from stackwatch.model.name_set import NameSet, hash_of

NAME_LIMIT = 250_000
RETRY_LIMIT = 200  # Also for unloaded files. Both are kept by name.

SIGN = Pattern(
    r"PASS|SKIP|XFAIL|RERUN|FAIL|ERROR|succeeded|collected \d|\[\d+ items?\]|passed|failed|!!! |Ran \d",
    r"\.py \S*[.sxXFER]|[.sxX](?:.{0,20}| +)\[ *\d+%\]| \.\.\. |✓|√|○|●|-fast|--bail|unittest|up nodes",
)
_ID = r"[^\s:]+::[^\s\[]+(?:\[.*\])?"
_RESULT = "PASSED|SKIPPED|XFAIL|XPASS|RERUN"
_SCRIPT = r"\S+\.[cm]?[jt]sx?"
_DURATION = Pattern(r"(?: \(?\d+(?:\.\d+)? ?m?s\)?)?(?: \(retry x\d+\))?$")
_RETRIED_DOT = Pattern(r"R\.")
# A crash, pytest-timeout or the shell writes its last words onto the line of dots.
_TORN_DOTS = Pattern(r"^(?:(?P<file>\S+\.py) )?(?P<dots>[.sxXFER]+?)(?:Fatal Python|\+{3}|/\S+: line \d)")
_QUOTED_ID = Pattern(r"'([^']+::[^']+)'")
_COUNT = Pattern(r"(\d+) (passed|failed|skipped|xfailed|xpassed)")


class Passes:
    """Gathers the results that are no failure, a block of the log at a time."""

    def __init__(self) -> None:
        self._passed: set[int] = set()
        self._skipped: set[int] = set()
        self._finished: set[int] = set()
        self._retried: dict[str, None] = {}
        self._not_loaded: dict[str, None] = {}
        self._places = RetryPlaces()
        self._named = self._counted = self._not_reached = 0
        self._failed_dots = 0  # In a run that has not ended.
        self._failed_totals: list[int] = []  # Of the first two runs that have any.
        self._halted = False
        self._collected: int | None = None
        self._in_file: str | None = None  # The file whose dots pytest is printing.
        self._dotted: str | None = None  # The same, while none of them is a failure.
        self._running: str | None = None  # The test that unittest has started, while it has not failed.
        self._script: str | None = None  # The file whose tests Jest is listing.
        self._headings: list[tuple[int, str]] = []  # Its `describe` blocks, with their indents.

    def read(self, block: bytes) -> None:
        passed, rest = split_passes(clean(block))
        self._named += len(passed)
        self._passed.update(map(_hash_of_test, passed[: max(NAME_LIMIT - len(self._passed), 0)]))
        for line in rest.split("\n"):
            line = line[:2000].rstrip()
            for word, pattern, note in _LINES:
                if word in line and (found := pattern.search(line)):
                    note(self, found)
                    break
            else:
                if self._script:
                    self._heading(line)

    def finish(self, failures: tuple[Failure, ...]) -> Outcomes:
        failed = {exact_test(test) for failure in failures for test in failure.tests} if self._retried else ()
        retried = [test for test in map(mask_secrets, self._retried) if exact_test(test) not in failed]
        ended = not (self._halted or self._not_reached or any(one.kind is Kind.CRASH for one in failures))
        reported = sum(len(one.tests) for one in failures if one.kind not in (Kind.CRASH, Kind.TIMEOUT))
        return Outcomes(
            passed=NameSet.of_hashes(self._passed),
            skipped=NameSet.of_hashes(self._skipped - self._passed),
            finished=NameSet.of_hashes(self._finished),
            names_all=self._named >= max(self._counted, 1) and len(self._passed) < NAME_LIMIT,
            retried=tuple(Failure(Kind.TEST, "Passed on a retry", "", (test,)) for test in retried),
            retried_at=tuple(self._places.passed),
            failed_at=tuple(self._places.failed),
            not_loaded=tuple(mask_secrets(name)[:300] for name in self._not_loaded),
            ran_the_rest=bool(self._not_loaded) and ended and self._counted > len(self._not_loaded),
            not_reached=self._not_reached or None,
            unreported=max(self._failed_dots - reported, 0),
        )

    def unread(self, failures: tuple[Failure, ...]) -> int:
        """How many more failed tests the runner counts than were read.

        Totals tell nothing where a second run may be a retry, or a test is counted beside its subtests.
        """
        if len(self._failed_totals) != 1:
            return 0
        read = sum(max(len(one.tests), sum(each.copies for each in one.symptoms)) for one in failures)
        has_subtests = any(less_subtest(test) != test for one in failures for test in one.tests)
        return max(self._failed_totals[0] - read, 0) if read and not has_subtests else 0

    def _result(self, test: str, *, passed: bool) -> None:
        self._named += passed
        _keep(self._passed if passed else self._skipped, test)

    def _pytest(self, found: Match) -> None:
        result, test = found["result"] or found["lead"], found["before"] or found["after"]
        if result == "RERUN":
            _list(self._retried, test)
        else:
            self._result(test, passed=result in ("PASSED", "XPASS"))

    def _pytest_dots(self, found: Match) -> None:
        """A file has ended once the next one begins."""
        self._in_file = found["file"] or self._in_file
        self._count_failed_dots(found)
        if self._in_file and _RETRIED_DOT.search(found["dots"]):
            _list(self._retried, self._in_file)
        if not self._in_file:
            self._places.add_dots(found["dots"])
        if found["file"] and self._dotted not in (None, found["file"]):
            _keep(self._finished, self._dotted or "")
        self._dotted = None if set(found["dots"]) & {"F", "E", "u"} else found["file"] or self._dotted

    def _count_failed_dots(self, found: Match) -> None:
        if found["file"] or "." in found["dots"]:  # A lone `E` is a line of a report.
            self._failed_dots += found["dots"].count("F") + found["dots"].count("E")

    def _pytest_collected(self, found: Match) -> None:
        self._failed_dots = 0
        self._collected, self._dotted = int((found[2] or found[1] or found[3])[:9]), None
        self._places.is_parallel = bool(found[3])

    def _xdist_starts(self, found: Match) -> None:
        self._places.is_parallel = True

    def _totals(self, found: Match) -> None:
        counts = [(int(count[:9]), word) for count, word in _COUNT.findall(found[0])]
        self._counted += sum(count for count, word in counts if word.endswith("passed"))
        self._failed_totals += [count for count, word in counts if count and word == "failed"]
        del self._failed_totals[2:]
        # A test whose fixture fails is counted as an error, and so is a file that cannot be collected.
        errors = int(found["errors"] or 0) - len(self._not_loaded) if "errors" in found.groupdict() else 0
        ran = sum(count for count, _ in counts) + max(errors, 0)
        self._not_reached += max((self._collected or 0) - ran, 0)
        self._collected = self._in_file = self._dotted = self._script = None
        self._places.end_run()
        self._failed_dots = 0

    def _pytest_summary(self, found: Match) -> None:
        self._places.name_next(found[1][0], found[2])

    def _pytorch_retries(self, found: Match) -> None:
        for test in _QUOTED_ID.findall(found[1]):
            _list(self._retried, test)

    def _unittest(self, found: Match) -> None:
        """What a test prints comes between its name and its result, so it has passed unless it says otherwise."""
        self._end_unittest()
        self._named += 1
        result = found["result"] or ""
        if result.startswith(("skipped", "expected failure")):
            _keep(self._skipped, found["test"])
        elif result not in ("FAIL", "ERROR", "unexpected success"):
            self._running = found["test"]

    def _unittest_totals(self, found: Match) -> None:
        self._end_unittest()
        self._counted += int(found[1][:9])
        self._failed_dots = 0

    def _end_unittest(self) -> None:
        if self._running:
            _keep(self._passed, self._running)
        self._running = None

    def _one_line(self, found: Match) -> None:
        self._result(found["test"], passed=found["result"] in ("PASS", "ok"))

    def _passed_again(self, found: Match) -> None:
        _list(self._retried, found[1])

    def _jest_file(self, found: Match) -> None:
        self._script, self._headings = found[1].removeprefix("./"), []
        _keep(self._finished, self._script)

    def _heading(self, line: str) -> None:
        if line and not line.startswith("  "):
            self._script = None
        elif line:
            self._headings = [*(one for one in self._headings[:20] if one[0] < indent_of(line))]
            self._headings.append((indent_of(line), line.strip()))

    def _jest_test(self, found: Match) -> None:
        if self._script:
            within = (name for indent, name in self._headings if indent < indent_of(found[0]))
            name = _DURATION.sub("", found["name"])
            self._result(" › ".join((self._script, *within, name)), passed=found["mark"] in "✓√")

    def _jest_unloadable(self, found: Match) -> None:
        if self._script:
            self._finished.discard(hash_of(exact_test(self._script)))
            _list(self._not_loaded, self._script)

    def _vitest_file(self, found: Match) -> None:
        _keep(self._finished, found[1])

    def _vitest_test(self, found: Match) -> None:
        test = _DURATION.sub("", found["test"])
        self._result(test, passed=found["mark"] == "✓")
        if found["mark"] == "✓" and "(retry x" in found["test"]:
            _list(self._retried, test)

    def _unloadable(self, found: Match) -> None:
        _list(self._not_loaded, next(filter(None, found.groups())))

    def _halt(self, found: Match) -> None:
        self._halted = True


def _keep(hashes: set[int], name: str) -> None:
    if len(hashes) < NAME_LIMIT:
        hashes.add(_hash_of_test(name))


@lru_cache(maxsize=1 << 13)  # The logs of one stack name the same tests.
def _hash_of_test(name: str) -> int:
    return hash_of(exact_test(name))


def _list(names: dict[str, None], name: str) -> None:
    if len(names) < RETRY_LIMIT:
        names[name] = None


# A word that is quick to look for, the line that has it, and what that tells. The first to match counts.
_LINES: tuple[tuple[str, Pattern, Callable[[Passes, Match], None]], ...] = (
    (
        "::",
        Pattern(
            rf"^(?P<before>{_ID})(?: <- \S+)? (?P<result>{_RESULT})\b",
            rf"^(?:\[gw\d+\] (?:\[ *[\d%/]+\] )?)?(?P<lead>{_RESULT}) (?:\[[\d.]+s\] )?(?P<after>{_ID})",
        ),
        Passes._pytest,
    ),
    ("::", Pattern(r"^(FAILED|ERROR) ([^\s:]+::.+)"), Passes._pytest_summary),
    (
        "",
        Pattern(r"^(?:(?P<file>\S+\.py) )?(?P<dots>[.sxXFERu,y-]+) *(?:\[ *[\d%/]+\])?$"),
        Passes._pytest_dots,
    ),
    (
        " item",
        Pattern(r"collected (\d+) items?(?:.* / (\d+) selected)?|^\d+ workers? \[(\d+) items?\]"),
        Passes._pytest_collected,
    ),
    (
        " in ",
        Pattern(r"^=* ?(?:(?:(?P<errors>\d{1,9}) errors?|\d+ \w+(?: \w+)?),? )+in \d+\.\d+s"),
        Passes._totals,
    ),
    (" passed", Pattern(r"^\s*Tests:? +\d.*|^test result: .*"), Passes._totals),
    (
        "succeeded",
        Pattern(r"^The following tests failed and then succeeded.*?(\[.*)"),
        Passes._pytorch_retries,
    ),
    (" (", Pattern(r"^(?P<test>\w+ \(\w+\.[\w.<>]+\))(?: \.\.\. ?(?P<result>.*))?$"), Passes._unittest),
    ("Ran ", Pattern(r"^Ran (\d+) tests? in "), Passes._unittest_totals),
    ("--- ", Pattern(r"^\s*--- (?P<result>PASS|SKIP): (?P<test>\S+) \("), Passes._one_line),
    (
        " ... ",
        Pattern(r"^test (?P<test>\S+)(?: - should panic)? \.\.\. (?P<result>ok|ignored)\b"),
        Passes._one_line,
    ),
    (
        "  PASS",
        Pattern(r"^(?P<test>\S+) {2,}(?P<result>PASS)$"),
        Passes._one_line,
    ),  # A model of torch's benchmarks.
    ("(re-run ", Pattern(r"^PASS \S*?\.(Test\S+) \(re-run \d"), Passes._passed_again),
    (" PASS [", Pattern(r"^\s+TRY \d+ PASS \[[ \d.]+s\] (?:\([ \d/─]+\) )?(.+)"), Passes._passed_again),
    ("✓", Pattern(rf"^ ?✓ (?:\|\S+\| )?({_SCRIPT}) \(\d+ tests?"), Passes._vitest_file),
    (" > ", Pattern(rf"^ ?(?P<mark>[✓↓]) (?:\|\S+\| )?(?P<test>{_SCRIPT} > .+)"), Passes._vitest_test),
    ("  ", Pattern(r"^ +(?P<mark>[✓√]|○ skipped) (?P<name>.+)"), Passes._jest_test),
    ("● ", Pattern(r"● Test suite failed to run"), Passes._jest_unloadable),
    (".", Pattern(rf"^ ?(?:PASS|FAIL) +(?:\S+ +)??({_SCRIPT})(?: \(.*\))?$"), Passes._jest_file),
    (
        "ERROR",
        Pattern(
            r"^_+ ERROR collecting (\S+)|^ERROR (\S+\.py)(?: - |$)",
            r"^ERROR: (\S+) \(unittest\.loader\._FailedTest|^ERROR: setUp(?:Class|Module) \((\S+)\)",
        ),
        Passes._unloadable,
    ),
    (
        "FAIL",
        Pattern(rf"^ FAIL +({_SCRIPT}) \[ |^FAIL\t(\S+) \[(?:build|setup) failed\]"),
        Passes._unloadable,
    ),
    ("Fatal Python", _TORN_DOTS, Passes._count_failed_dots),
    ("+++", _TORN_DOTS, Passes._count_failed_dots),
    (": line ", _TORN_DOTS, Passes._count_failed_dots),
    ("nodes...", Pattern(r"^bringing up nodes\.\.\.$"), Passes._xdist_starts),
    ("!!! ", Pattern(r"^!+ "), Passes._halt),
    ("-", FAIL_FAST, Passes._halt),
)
