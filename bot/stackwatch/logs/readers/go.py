"""`go test`, with testify, gotestsum and Ginkgo; and panics."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from stackwatch.logs.classify import headline
from stackwatch.logs.finding import Finding, Proof, Reader, sections
from stackwatch.logs.output import Output, indent_of
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Frame, place_at
from stackwatch.logs.readers.reports import message_in, report
from stackwatch.model.findings import Kind

_ERROR_LIMIT = 200  # For one test.

_FAILED = Pattern(r"^\s*(?:--- FAIL:|=== FAIL: \S+) (\S+)(?: \(re-run \d+\))? \(")
_PACKAGE_END = Pattern(r"^FAIL\t\S+\t")
_PACKAGE = Pattern(r"^(?:FAIL\t|=== FAIL: )(\S+)")
_MAJOR_VERSION = Pattern(r"/v\d+$")
_PASSED_AGAIN = Pattern(r"^PASS \S*?\.(Test\S+) \(re-run \d")
_TURN = Pattern(r"^=== (?:RUN|CONT|NAME) +(\S+)")
_BOUNDARY = Pattern(r"^\s*--- (?:FAIL|PASS|SKIP)|^=== [A-Z]|^(?:FAIL|PASS|ok|DONE|panic:)(?:\s|$)")
_LOGGED = Pattern(r"^\s+(?P<file>[\w.-]+\.go):(?P<line>\d+):(?: (?P<message>.*))?$")
_TESTIFY = Pattern(r"^Error:\s+(.*)")
_TESTIFY_END = Pattern(r"^(?:Test:|Diff:|Messages:)")
_COMPLAINT = Pattern(r"\b(?:want|got|expected|unexpected|fail|error|mismatch|timed out)", ignore_case=True)
_PANIC = Pattern(r"^(?:panic|fatal error): .+")
_GOROUTINE = Pattern(r"^goroutine \d+ .*\[")
_FRAME = Pattern(r"^\s+(\S+\.go):(\d+)(?: |$)")
_RUNNING = Pattern(r"^\s+((?:Test|Example|Fuzz)\S*) \(\d")
_STANDARD_LIBRARY = Pattern(r"/src/(?:runtime|testing|reflect|sync|time|internal)/|_testmain\.go")
_GINKGO = Pattern(r"^\s*(?:•|\S+) \[(?:FAILED|PANICKED|TIMEDOUT)!?\] \[[\d.]+ seconds\]")
_GINKGO_END = Pattern(r"^\s*-{20,}$")
_GINKGO_MESSAGE = Pattern(r"^\s+\[(?:FAILED|PANICKED|TIMEDOUT)\] (.*)")
_GINKGO_PLACE = Pattern(r"In \[.*\] at: (\S+):(\d+)")


def read(output: Output) -> Iterator[Finding]:
    specs = list(_ginkgo(output))
    panics = list(_panics(output))
    yield from specs + panics
    failed = {at: found[1] for at, found in output.find(_FAILED)}
    parents = {test.rsplit("/", cut)[0] for test in failed.values() for cut in range(1, test.count("/") + 1)}
    done = {one.test for one in panics} | {found[1] for _, found in output.find(_PASSED_AGAIN)}
    turns: dict[str, list[int]] = {}
    for at, found in output.find(_TURN) if failed else ():
        turns.setdefault(found[1], []).append(at)
    reported: dict[str, set[tuple[str, str]]] = {}  # Two packages may each have a test of one name.
    ends = list(output.where(_PACKAGE_END)) if failed else []
    last_result: dict[str, int] = {}
    for at, test in failed.items():
        parts = [_own_lines(output, at)]
        if not any(map(_LOGGED.search, output.lines[at : parts[0].stop])):
            # With -v a test's lines come before its result, after each line that gives it the turn.
            own_turns = (turn for turn in turns.get(test, ())[-20:] if last_result.get(test, -1) < turn < at)
            parts = [rows for turn in own_turns if len(rows := _own_lines(output, turn)) > 1] or parts
        last_result[test] = at
        errors = [error for rows in parts for error in _entries(output, rows)]
        complaints = [error for error in errors if _COMPLAINT.search(error.title)]
        first = _headline(errors, complaints)
        file = first.place.file if first and first.place else ""
        package = _package_of(output, at, ends)
        is_repeat = any(
            file in ("", its_file) and (package == its_package or not (package and its_package))
            for its_file, its_package in reported.get(test, ())
        )
        # A parent fails with its subtests, and Ginkgo's specs all run inside one Go test.
        if test in done or is_repeat or (test in parents and not complaints) or (specs and not first):
            continue
        reported.setdefault(test, set()).add((file, package))
        finding = report(
            output, parts[-1], test, first.title if first else "", first.place if first else None
        )
        for rows in parts:
            output.claim(rows.start, rows.stop)
        further = tuple(error for error in errors if error is not first)[:_ERROR_LIMIT]
        yield replace(
            finding, at=at, message=first.message if first else (), further=further, package=package
        )


def _package_of(output: Output, at: int, ends: list[int]) -> str:
    """The last word of a failed test's package. gotestsum has it in the heading, and `go test` after its tests."""
    after = bisect_left(ends, at)
    found = _PACKAGE.search(output.lines[at]) or _PACKAGE.search(
        output.line(ends[after] if ends[after : after + 1] else -1)
    )
    return _MAJOR_VERSION.sub("", found[1]).rpartition("/")[2].strip(".") if found else ""


def _own_lines(output: Output, at: int) -> range:
    return range(at, output.until(_BOUNDARY, at + 1, 2000))


def _entries(output: Output, rows: range) -> Iterator[Finding]:
    """Yield what a test logged, one finding for each call of `t.Error`, `t.Log` or testify."""
    starts = list(output.where(_LOGGED, rows.start, rows.stop))
    for start, end in zip(starts, [*starts[1:], rows.stop], strict=False):
        if found := _LOGGED.search(output.lines[start]):
            more, said = _indented_under(output.lines[start : min(end, start + 200)]), found["message"] or ""
            title = headline([said, *more[:30]], 1 if said else 4)
            testify = next((at for at, line in enumerate(more) if _TESTIFY.search(line)), None)
            if testify is not None:
                stop = next((at for at, line in enumerate(more) if _TESTIFY_END.search(line)), None)
                title, more = (
                    " ".join(more[testify:stop][:4]),
                    [line for line in more[testify:] if not line.startswith("Test:")],
                )
            place = place_at(found["file"], found["line"])
            yield Finding(Kind.TEST, title, Proof.REPORT, start, place=place, message=(said, *more))


def _indented_under(lines: list[str]) -> list[str]:
    under = takewhile(lambda line: indent_of(line) > indent_of(lines[0]), filter(None, lines[1:]))
    return [line.strip() for line in under]


def _headline(errors: list[Finding], complaints: list[Finding]) -> Finding | None:
    """`t.Log` and `t.Error` print alike, so this takes the first entry that complains, or else the last."""
    if testify := next((error for error in errors if _TESTIFY.search(error.title)), None):
        return testify
    return (complaints or errors)[-1 if not complaints or len(errors) > 5 else 0] if errors else None


def _panics(output: Output) -> Iterator[Finding]:
    for at, found in output.find(_PANIC):
        stack = next(output.where(_GOROUTINE, at, at + 60), None)
        if stack is None:
            continue
        end = output.until(_BOUNDARY, stack, 20_000)
        title, excerpt = found[0].partition(" [recovered")[0], output.excerpt(at, at + 20)
        if "test timed out" in title:
            running = [row[1] for _, row in output.find(_RUNNING, at, stack)]
            for test in running or [None]:
                yield Finding(Kind.TIMEOUT, title, Proof.REPORT, at, excerpt, test=test, per_test=True)
        else:
            failed = _FAILED.search(output.line(at - 1))
            proof = Proof.REPORT if failed or output.line(end).startswith("FAIL") else Proof.CLUE
            place = _panic_place(output, stack, end)
            yield Finding(
                Kind.CRASH, title, proof, at, excerpt, place, failed[1] if failed else None, score=11
            )
        output.claim(at, end if output.line(end).startswith("FAIL") else min(end, stack + 12))


def _panic_place(output: Output, start: int, end: int) -> Frame | None:
    for at, found in output.find(_FRAME, start, min(end, start + 80)):
        if output.checkout.owns(found[1]) and not _STANDARD_LIBRARY.search(found[1]):
            function = output.lines[at - 1].rpartition("(")[0].rpartition("/")[2]
            return Frame(found[1], int(found[2][:9]), function)
    return None


def _ginkgo(output: Output) -> Iterator[Finding]:
    for rows in sections(output, [at for at, _ in output.find(_GINKGO)], _GINKGO_END, limit=2000):
        said = [(at, found[1]) for at, found in output.find(_GINKGO_MESSAGE, rows.start + 1, rows.stop)]
        at, first = next((pair for pair in said if not pair[1].startswith("in [")), (rows.start + 2, ""))
        where = output.first(_GINKGO_PLACE, at, rows.stop)
        following = output.words(at + 1, output.until(_GINKGO_PLACE, at, 6))
        message = " ".join([first, *following[:3]]) if first else message_in(following)
        place = place_at(where[1], where[2]) if where else None
        yield report(output, rows, output.line(rows.start + 1).strip(), message, place)


READER = Reader(
    Pattern(
        r"(?:---|===) FAIL: |FAIL\t|panic: |fatal error: |\[(?:FAILED|PANICKED|TIMEDOUT)!?\]|Error Trace:"
    ),
    read,
)
