"""`cargo test`, nextest and panics. rustc's errors are read with the linters, whose layout they share."""

from collections.abc import Iterator
from dataclasses import replace

from stackwatch.logs.finding import Finding, Proof, Reader, sections
from stackwatch.logs.output import Output
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Frame, place_at
from stackwatch.logs.python_errors import MESSAGE_LINES
from stackwatch.logs.readers.reports import message_in, report
from stackwatch.model.findings import Kind

_CAPTURED = Pattern(r"^\s*---- (.+) stdout ----$")
_CAPTURED_END = Pattern(r"^\s*(?:failures:$|successes:$|test result: )")
_FAILED = Pattern(r"^test (.+?)(?: - should panic)? \.\.\. FAILED$")
_STATUS = r"^\s+(?:TRY \d+ )?(?P<status>{}) \[[ >\d.]+s\] (?:\([ \d/─]+\) )?(?P<test>.+)"
_NEXTEST_FAILED = Pattern(_STATUS.format(r"FAIL|TIMEOUT|TMT|ABORT|SIG[A-Z]+"))
_NEXTEST_ANY = Pattern(_STATUS.format(r"[A-Z]+"), r"^\s+Summary \[")
_NEXTEST_PASSED_AGAIN = Pattern(r"^\s+TRY \d+ PASS \[[ \d.]+s\] (?:\([ \d/─]+\) )?(.+)")
_PANIC = Pattern(
    r"thread '(?P<thread>.*?)'(?: \(\d+\))? panicked at (?:'(?P<old>.*)', )?(?P<file>\S+?):(?P<line>\d+):\d+"
)
_PANIC_END = Pattern(r"^\s*(?:note: run with|stack backtrace:|test |$)")
_MESSAGE_END = Pattern(r"^\s*(?:note: run with|stack backtrace:|thread '|Cancel\w+ due to |[-─]{10})")
_DOCTEST_LINE = Pattern(r" \(line \d+\)$")


def read(output: Output) -> Iterator[Finding]:
    yield from _nextest(output)
    headings = {at: found[1] for at, found in output.find(_CAPTURED)}
    for rows in sections(output, list(headings), _CAPTURED_END, limit=4000):
        said = _said_in(output, rows)
        finding = report(output, rows, _DOCTEST_LINE.sub("", headings[rows.start]), *_panic_in(output, rows))
        yield replace(finding, message=(finding.title, *said))
    reported = set(headings.values())
    panics = {found["thread"]: at for at, found in output.find(_PANIC)}
    for at, found in output.find(_FAILED):
        if found[1] not in reported:  # With --nocapture the panic comes by itself.
            start = panics.pop(found[1], at)
            yield report(output, range(at, at + 1), found[1], *_panic_in(output, range(start, start + 1)))
    for at in panics.values():
        message, place = _panic_in(output, range(at, at + 1))
        yield Finding(Kind.CRASH, message, Proof.CLUE, at, output.excerpt(at, at + 12), place, score=9)


def _panic_in(output: Output, rows: range) -> tuple[str, Frame | None]:
    for at, found in output.find(_PANIC, rows.start, rows.stop):
        words = output.words(at + 1, output.until(_PANIC_END, at + 1, 3))
        return found["old"] or " ".join(words) or found[0], place_at(found["file"], found["line"])
    return "", None


def _said_in(output: Output, rows: range) -> list[str]:
    """A panic's whole message, which may have blank lines."""
    at = next(output.where(_PANIC, rows.start, rows.stop), rows.stop) + 1
    return output.words(at, min(output.until(_MESSAGE_END, at, MESSAGE_LINES), rows.stop))


def _nextest(output: Output) -> Iterator[Finding]:
    failed = dict(output.find(_NEXTEST_FAILED))
    done = {found[1] for _, found in output.find(_NEXTEST_PASSED_AGAIN)}
    for rows in sections(output, list(failed), _NEXTEST_ANY, limit=4000):
        status, test = failed[rows.start].group("status", "test")
        message, place = _panic_in(output, rows)
        if status != "FAIL":
            message = message or f"{status} {test}"
        if test not in done:
            done.add(test)
            said = _said_in(output, rows)
            message = message or message_in(output.words(rows.start + 1, rows.stop))
            finding = report(output, rows, test, message, place)
            yield replace(finding, message=(finding.title, *said))
        output.claim(rows.start, min(rows.stop, rows.start + (1 if rows.stop == len(output) else len(rows))))


READER = Reader(
    Pattern(r" stdout ----|\.\.\. FAILED|panicked at |(?:FAIL|TIMEOUT|TMT|ABORT|SIG[A-Z]+) \[[ >\d.]+s\]"),
    read,
)
