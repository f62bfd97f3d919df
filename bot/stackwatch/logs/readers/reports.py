"""What the reports of most test runners share: a test's name, then a message and a stack."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from stackwatch.logs.classify import headline, kind_of
from stackwatch.logs.finding import Finding, Proof, sections
from stackwatch.logs.output import Output
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Frame
from stackwatch.logs.python_errors import MESSAGE_LINES, failed_without_a_message
from stackwatch.model.findings import Kind

EXCEPTION = Pattern(r"^(?:[\w$]+(?:\.|::))*(?:[A-Z]\w*)?(?:Error|Exception)(?: \[\w+\])?(?::|$)")
_ASSERTION = Pattern(r"assert|expect|comparison|should|snapshot|^Error\b", ignore_case=True)
_FAULT = Pattern(r"\b(?:error|fatal|panic(?:ked)?|fail(?:ed|ure)?|expected|assert\w*)\b", ignore_case=True)
_COMPARES = Pattern(r"^(?:# +)?(?:[Ee]xpected|Received|[Aa]ctual|left|right|got|but was)\b[\w ]{0,12}:")
_DIFF = Pattern(r"^(?:@@ |Diff:|[-+]{1,3} (?i:expected|actual)\b)")
_STACK_LINE = Pattern(r"^(?:at |❯ |# \S+:\d|>? *\d+ ?\||\|)")
_FRAME = Pattern(
    r"^(?:at|❯) (?:async )?(?:(?P<function>[^\s(]+)(?: \[as \w+\])? \(?)?"
    r"(?P<file>(?:\w+:)?[^\s():]+):(?P<line>\d{1,9}):\d+\)?(?: \{)?$"
)
_JVM_FRAME = Pattern(
    r"^at (?:\S+/)?(?P<package>[\w.]+)\.[\w$]+\.(?P<function>[^(]+)\((?P<file>\w+\.\w+):(?P<line>\d{1,9})\)"
)
_JVM_LIBRARY = Pattern(
    r"^(?:javax?|jdk|sun|kotlinx?|scala|junit|org\.(?:junit|assertj|opentest4j|hamcrest|mockito|testng))\b"
)
_PLACE = Pattern(r"(?:^|[\s(\[])(?P<file>(?:[A-Za-z]:)?[\w./\\-]+\.[a-z]{1,5}):(?:line )?(?P<line>\d{1,9})\b")


@dataclass(frozen=True, slots=True)
class Format:
    """A report that starts at `heading`, whose first group that matched is the test."""

    heading: Pattern
    end: Pattern
    only_with: Pattern | None = None  # Needed where other tools print such a heading too.
    limit: int = 80
    after: Pattern | None = None  # Headings before this line are not failures.


def _fault_in(lines: Sequence[str]) -> int:
    starts = (
        at for pattern in (EXCEPTION, _FAULT) for at, line in enumerate(lines) if pattern.search(line[:500])
    )
    return next(starts, 0)


def _whole_message(title: str, body: Sequence[str]) -> tuple[str, ...]:
    """What a report says from its error to its stack. Without a stack only a diff counts, as the rest may be a log."""
    lines = body[_fault_in(body[:40]) :][:MESSAGE_LINES]
    ends = (at for at, line in enumerate(lines) if _STACK_LINE.search(line) or line == "Call log:")
    if (end := next(ends, None)) is not None:
        return title, *lines[1:end]
    diff = dropwhile(lambda line: not _DIFF.search(line), lines)
    return title, *(line for line in diff if line.startswith(("-", "+")))


def message_in(lines: Iterable[str]) -> str:
    """The line of a report that says what went wrong, with the values that were compared."""
    words = [line for line in lines if not _STACK_LINE.search(line)][:40]
    start = _fault_in(words)
    first = headline(words[start:])
    return " ".join(
        [
            first,
            *(line for line in words[start + 1 : start + 6] if _COMPARES.search(line) and line not in first),
        ]
    )


def frame_in(line: str) -> Frame | None:
    """The frame on a line of a JavaScript stack."""
    found = _FRAME.search(line[:500])
    return Frame(found["file"], int(found["line"]), found["function"]) if found else None


def place_in(output: Output, lines: Sequence[str]) -> Frame | None:
    """The first frame that is the repository's, in a stack that has the innermost first."""
    mentioned = None
    for line in lines[:80]:
        if found := _JVM_FRAME.search(line):
            if not _JVM_LIBRARY.search(found["package"]):
                file = f"{found['package'].replace('.', '/')}/{found['file']}"
                return Frame(file, int(found["line"]), found["function"])
        elif frame := frame_in(line):
            if output.checkout.owns(frame.file):
                return frame
        elif not mentioned and (found := _PLACE.search(line[:500])) and output.checkout.owns(found["file"]):
            mentioned = Frame(found["file"], int(found["line"]))
    return mentioned


def report(output: Output, rows: range, test: str, message: str = "", place: Frame | None = None) -> Finding:
    """Claims the rows. The message and the place are looked for in them, unless given."""
    body = output.words(rows.start + 1, rows.stop)
    output.claim(rows.start, rows.stop)
    message = message or message_in(body)
    if not message:
        return failed_without_a_message(test, rows.start)
    place = place or place_in(output, body)
    is_exception = bool(place and EXCEPTION.search(message)) and not _ASSERTION.search(message[:200])
    kind = kind_of(message, may_be_infra=False, otherwise=Kind.TEST)
    excerpt = output.excerpt(rows.start, rows.stop)
    whole = _whole_message(message, body)
    return Finding(
        kind,
        message,
        Proof.REPORT,
        rows.start,
        excerpt,
        place,
        test,
        per_test=not is_exception,
        message=whole,
    )


def read_format(output: Output, form: Format) -> Iterator[Finding]:
    """Many runners name a failed test twice. The first report with a message counts, and any at another place."""
    start = next(output.where(form.after), len(output)) if form.after else 0
    headings = {
        at: next(filter(None, found.groups()), "").strip() for at, found in output.find(form.heading, start)
    }
    if not headings or (form.only_with and not output.has(form.only_with)):
        return
    by_test: dict[str, dict[Frame | None, Finding]] = {}
    for rows in sections(output, list(headings), form.end, form.limit):
        test = headings[rows.start]
        finding, known = report(output, rows, test), by_test.setdefault(test, {})
        if None in known and known[None].title == f"{test} failed":
            known.clear()
        if not known or (
            finding.place and None not in known
        ):  # Two suites may each have a test of this name.
            known.setdefault(finding.place, finding)
    yield from (finding for known in by_test.values() for finding in known.values())
