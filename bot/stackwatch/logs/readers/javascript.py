"""Jest, Vitest, Mocha and Playwright; and errors that nothing caught."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from stackwatch.logs.classify import WRAPPER, headline, kind_of
from stackwatch.logs.finding import Finding, Reader, sections
from stackwatch.logs.output import Output
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.readers.known_lines import clue
from stackwatch.logs.readers.reports import (
    EXCEPTION,
    Format,
    frame_in,
    message_in,
    place_in,
    read_format,
    report,
)
from stackwatch.model.findings import Kind

_JEST_FILE = Pattern(r"^\s*FAIL +(?:\S+ +)??(\S+\.[cm]?[jt]sx?)(?: \(.*\))?$")
_JEST_TEST = Pattern(r"^\s*● (.+)")
_JEST_SUMMARY = Pattern(r"^\s*Summary of all failing tests")
_JEST_TOTALS = Pattern(r"^\s*Test Suites:")
_JEST_OTHER = Pattern(r"^(?:Console|Deprecation Warning|Validation Warning|Cannot log after)")
_JEST_END = Pattern(
    r"^\s*(?:PASS|FAIL) |^\s*(?:Test Suites:|Summary of all failing|Snapshot Summary|Test Files )"
)
_VITEST = Pattern(r"^\s*FAIL +(?:\|?[\w@/:() -]+\|? +)??(\S+\.\w+(?: > .+| \[ .+ \]))$")
_VITEST_END = Pattern(r"^⎯{3}|^\s*Test Files ")
_VITEST_UNHANDLED = Pattern(r"^⎯+ (?:Unhandled Rejection|Uncaught Exception|Unhandled Error|Startup Error) ⎯")
_MOCHA_TOTAL = Pattern(r"^\s*(\d{1,9}) failing$")
_MOCHA_TEST = Pattern(r"^\s*(\d{1,9})\)(?: |$)")
_MOCHA_END = Pattern(r"^[^\s]")
_PLAYWRIGHT = Format(
    Pattern(r"^\s*\d+\) ((?:\[.+?\] › )?\S+:\d+:\d+ › .*?)[ ─]*$"),
    Pattern(r"^\s*(?:\d+ (?:failed|flaky)$|Retry #\d)"),
)
_FLAKY = Pattern(r"^\s*\d+ flaky$")
_TALLY = Pattern(r"^\s*\d+ (?:passed|skipped|did not run|interrupted)")
_LINE_AND_COLUMN = Pattern(r":\d+:\d+(?= › )")
_SOURCE = Pattern(r"^>? *(\d{1,9}) ?\|(.*)")
_STACK = Pattern(r"^\s+at \S.*:\d+:\d+\)?$")


def read(output: Output) -> Iterator[Finding]:
    yield from _vitest(output)
    yield from _jest(output)
    yield from _playwright(output)
    yield from _mocha(output)
    yield from _uncaught(output)


def _jest(output: Output) -> Iterator[Finding]:
    files = {at: found[1].removeprefix("./") for at, found in output.find(_JEST_FILE)}
    summaries, totals = list(output.where(_JEST_SUMMARY)), list(output.where(_JEST_TOTALS))
    summaries_before: dict[tuple[str, int], int] = {}
    for section in sections(output, list(files), _JEST_END, limit=20_000):
        file, before = files[section.start], bisect_left(summaries, section.start)
        in_run = file, bisect_left(totals, section.start)  # A later run may have a file of this name.
        is_repeat = summaries_before.get(in_run, before) < before
        summaries_before[in_run] = before
        tests = {at: found[1] for at, found in output.find(_JEST_TEST, section.start, section.stop)}
        if is_repeat:
            output.claim(section.start, section.stop)
            continue
        if not tests:
            yield report(output, section[:80], file)
        for rows in sections(output, list(tests), _JEST_END):
            if not _JEST_OTHER.search(tests[rows.start]):
                yield _with_diff(output, rows, f"{file} › {tests[rows.start]}")


def _with_diff(output: Output, rows: range, test: str) -> Finding:
    """Read a report of Jest's or Vitest's: a message and a diff, then a few lines of source and the stack."""
    finding = report(output, rows, test, _first_words(output, rows))
    lines = output.words(rows.start + 1, rows.stop)
    message = takewhile(lambda line: not _SOURCE.search(line) and not frame_in(line), lines)
    source = {int(found[1]): found[2] for line in lines if (found := _SOURCE.search(line))}
    frames = [frame for line in lines[-60:] if (frame := frame_in(line))]
    place = finding.place and replace(finding.place, source=source.get(finding.place.line or 0, ""))
    frames = [place if place and one == finding.place else one for one in reversed(frames)]
    return replace(finding, message=tuple(message), frames=tuple(frames), place=place)


def _first_words(output: Output, rows: range) -> str:
    return message_in(output.words(rows.start + 1, min(rows.stop, rows.start + 8)))


def _vitest(output: Output) -> Iterator[Finding]:
    tests = {at: found[1] for at, found in output.find(_VITEST)}
    waiting: list[str] = []  # Tests that failed alike share one report.
    for at, test in tests.items():
        waiting.append(test.partition(" [ ")[0])
        if at + 1 not in tests:
            rows = range(at, output.until(_VITEST_END, at + 1, 400))
            shared = _with_diff(output, rows, waiting[0])
            yield from (replace(shared, test=name) for name in waiting)
            waiting = []
    for at, _ in output.find(_VITEST_UNHANDLED):
        rows = range(at, output.until(_VITEST_END, at + 1, 40))
        yield replace(report(output, rows, "", _first_words(output, rows)), test=None, per_test=False)


def _playwright(output: Output) -> Iterator[Finding]:
    flaky = {
        line.rstrip(" ─")
        for at in list(output.where(_FLAKY))[-20:]
        for line in output.words(at + 1, output.until(_TALLY, at + 1, 200))
    }
    for finding in read_format(output, _PLAYWRIGHT):
        if finding.test not in flaky:
            yield replace(finding, test=_LINE_AND_COLUMN.sub("", finding.test or ""))


def _mocha_reports(output: Output) -> Iterator[range]:
    """Find the numbered reports under each count. A message may reach the margin, so only a stack ends one."""
    totals = dict(output.find(_MOCHA_TOTAL))
    for (total, count), end in zip(totals.items(), [*totals, len(output)][1:], strict=False):
        starts: list[int] = []
        for at, found in output.find(_MOCHA_TEST, total, end):
            if len(starts) < int(count[1]) and int(found[1]) == len(starts) + 1:
                starts.append(at)
        for start, following in zip(starts, [*starts[1:], end], strict=False):
            stop = min(following, start + 400)
            stack = next(output.where(_STACK, start, stop), start)
            yield range(start, output.until(_MOCHA_END, stack + 1, stop - stack - 1))


def _mocha(output: Output) -> Iterator[Finding]:
    for rows in _mocha_reports(output):
        lines = output.words(rows.start, rows.stop)
        named = next((at + 1 for at, line in enumerate(lines[:8]) if line.endswith(":")), 1)
        test = " ".join(lines[:named]).partition(")")[2].strip(" :")
        yield report(output, rows, test, message_in(lines[named:]))


def _uncaught(output: Output) -> Iterator[Finding]:
    starts = [at - 1 for at, _ in output.find(_STACK) if at and not _STACK.search(output.lines[at - 1])]
    for last in starts[-60:]:
        named = (
            at for at in range(last, max(last - 8, -1), -1) if EXCEPTION.search(output.lines[at].strip())
        )
        if (at := next(named, None)) is not None and not WRAPPER.search(headline([output.lines[at][:500]])):
            place = place_in(output, output.words(last + 1, last + 12))
            # Node names its version when an error ends it. Any other may have been caught and logged.
            is_fatal = any(line.startswith("Node.js v") for line in output.lines[last : last + 40])
            finding = clue(output, at, 10 if is_fatal else 7.5)
            # With a frame in the repository, the job got to the code.
            is_own = place and not output.checkout.relative(place.file).startswith("/")
            finding = replace(finding, kind=kind_of(finding.title, may_be_infra=not is_own))
            yield finding if finding.kind is Kind.INFRA else replace(finding, place=place)


READER = Reader(
    Pattern(r"FAIL\S{0,20} .*\.[cm]?[jt]sx?|● |⎯⎯⎯|\d failing|\d\) .* › |  at \S.*:\d+:\d+"), read
)
