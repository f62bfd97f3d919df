"""The body of one pytest failure, in any `--tb` style."""

from collections.abc import Sequence
from dataclasses import replace

from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Frame
from stackwatch.logs.python_errors import CHAIN, Raised, dedent, link, parse_message, parse_tracebacks

_CAPTURED = Pattern(r"^-+ (?:Captured \w+|generated xml|coverage:|Hypothesis)")
_PLACE = Pattern(
    r"^(?P<file>(?:[A-Za-z]:)?[^\s:][^:]*?\.\w+|<[^>]+>):(?P<line>\d{1,9}):(?: in (?P<function>\S+)| [\w.]+|)$"
)
_DEFINITION = Pattern(r"^>? {3,}(?:async )?def (\w+)")
_ONE_LINE = Pattern(r"^(?P<file>\S+\.\w+):(?P<line>\d{1,9}): (?P<message>.+)")
_NUMBERED = Pattern(r"^\d{3,}(?: |$)")
_EXAMPLE = Pattern(r"^(?:\d+|\?\?\?) +(>>> .*)")
_DOCTEST = Pattern(r"^(?:Expected(?: nothing|:)|Differences \(|UNEXPECTED EXCEPTION: )")


def parse_report(body: Sequence[str]) -> Raised | None:
    captured = next((at for at, line in enumerate(body) if line[:1] == "-" and _CAPTURED.search(line)), None)
    lines = body[:captured]
    raised = _parse_doctest(lines) or _parse_styled(lines) or parse_tracebacks(lines)
    if raised and raised.is_wrapper and captured and (quoted := parse_tracebacks(body[captured:])):
        return replace(quoted, frames=raised.frames + quoted.frames)
    return raised


def _parse_styled(lines: Sequence[str]) -> Raised | None:
    """The long and short styles, in which `E` marks the exception."""
    raised: Raised | None = None
    start = 0
    joints = [at for at, line in enumerate(lines) if line[:3] in ("The", "Dur") and CHAIN.search(line)]
    for end in [*joints, len(lines)]:
        if part := _parse_one(lines[start:end]):
            raised = link(part, raised, lines[start : start + 1])
        start = end
    return raised


def _parse_one(lines: Sequence[str]) -> Raised | None:
    frames: list[Frame] = []
    message: list[str] = []
    function, source = None, ""
    for at, line in enumerate(lines):
        if line == "E" or line.startswith("E  "):
            message.append(line[1:])
        elif line.startswith((" ", ">")):
            if not source and not function and (defined := _DEFINITION.search(line)):
                function = defined[1]
            source = line[1:].strip() if line[0] == ">" else source
        elif ":" in line and (found := _PLACE.search(line[:500])):
            if found["function"]:
                function, source = found["function"], "".join(lines[at + 1 : at + 2]).strip()
            frames.append(Frame(found["file"], int(found["line"]), function, source))
            function, source = None, ""
    return parse_message(dedent(message), frames) if any(message) else None


def _parse_doctest(lines: Sequence[str]) -> Raised | None:
    place = next(filter(None, (_PLACE.search(line[:500]) for line in lines[-4:])), None)
    if not place or not place[0].endswith(("DocTestFailure", "UnexpectedException")):
        return None
    start = next((at for at, line in enumerate(lines) if _DOCTEST.search(line)), 0)
    words = " ".join(line.strip() for line in lines[start : start + 8] if line != place[0])
    name = place[0].rpartition(" ")[2]
    message = f"{name}: {words.partition(' Traceback (')[0].removeprefix('UNEXPECTED EXCEPTION: ')}"
    # The docstring is quoted with its line numbers, up to the example that failed.
    example = next((found[1] for line in reversed(lines) if (found := _EXAMPLE.search(line))), "")
    said = (line for line in lines[start:][:200] if not (_NUMBERED.search(line) or _PLACE.search(line[:500])))
    return Raised(name, (message, *said), (Frame(place["file"], int(place["line"]), source=example),))


def parse_one_line_reports(lines: Sequence[str]) -> list[Raised]:
    """`--tb=line` has no headings. Each failure ends in `file:line: message`, after any `E` lines."""
    reports = []
    message: list[str] = []
    is_open = False
    for line in lines:
        if line.startswith("E   "):
            message, is_open = [line[4:]], True
        elif found := _ONE_LINE.search(line):
            reports.append(
                parse_message(message or [found["message"]], [Frame(found["file"], int(found["line"]))])
            )
            message, is_open = [], False
        elif is_open := is_open and not _CAPTURED.search(line):
            message.append(line[4:])
    return reports
