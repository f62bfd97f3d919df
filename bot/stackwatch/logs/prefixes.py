"""What launchers, containers and loggers put before each line, and the lines of processes that print at once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from stackwatch.logs.patterns import Pattern

Row = tuple[str, str, bool]  # The text, the process that printed it, and whether it is torch's chatter.

_GLOG = r"(?P<level>[VDIWEC])\d{4} \d\d:\d\d:\d\d\.\d+ +(?P<pid>\d+) \S+\.py:\d+\]"
_COMPILE_ID = r"(?: \[[!\d/_-]+\])?"
_PREFIX = Pattern(
    r"^(?P<process>(?:[\w.-]+[-_]\d+ +\| (?=[\[(]))?(?:(?:\[(?:rank|default)\d+\]: ??)*\[(?:rank|default)\d+\]:"
    r"|\([\w:. -]{1,60} pid=\d+[^)]{0,40}\)(?: \[rank\d+\]:)?|#\d+(?= \d+\.\d+(?: |$))|\[pid \d+\]"
    r"|[\w.-]+[-_]\d+ +\||(?:@[\w.-]+/)?[\w.-]+:(?:build|test|lint|typecheck|check)[\w:-]*:(?= |$)"
    r"|[\w.-]+/[\w./-]+ (?:build|test|lint|typecheck|check)[\w:-]*:(?= |$)))?"
    r"(?:(?<=\d) \d+\.\d+(?= |$))?"
    rf"(?: *{_GLOG}{_COMPILE_ID}(?: \[__\w+\])?"
    rf"| *\[[\d-]+ [\d:,]+\]{_COMPILE_ID} (?P<logger>torch\.[\w.]+): \[[A-Z]+\]"
    r"|(?:DEBUG|INFO|WARNING) +(?P<captured>torch\.[\w.]+):\w+\.py:\d+"
    r"| ?(?:ERROR|WARNING|INFO) \d\d-\d\d [\d:]+ \[?[\w/.]+:\d+\]|INTERNALERROR>"
    r"|(?=.{10}\]) +\[[a-z]+\])?(?: |$)"  # Ant aligns its tasks' names.
)
_HAS_PREFIX = Pattern(
    r"^(?:\[(?:rank|default|pid )\d|\(.* pid=\d|#\d+ \d|[\w.-]+[-_]\d+ +\||INTERNALERROR>)",
    r"^\S+[: ](?:build|test|lint|typecheck|check)[\w:-]*:(?: |$)",
    r"^ *\[[\d-]+ [\d:,]+\].* torch\.",
    r"^Buildfile: ",
    r"^[A-Z]+ +(?:torch\.|\d\d-\d\d )",
    r"[VDIWEC]\d{4} \d\d:\d\d:\d\d\.",
)
_END_OF_LOGGER = Pattern(r"\.py:\d+\]")  # Far quicker to rule out than the whole.
_LOGGER_IN_MID_LINE = Pattern(rf"(?<=[^:)\s]) ?(?=(?:\[rank\d+\]:)?{_GLOG})")
# A tool starts a line with these, so whatever stands before one is a margin.
_OPENING = Pattern(
    r"={3,} (?:test session starts|FAILURES|ERRORS|short test summary info) =",
    r"Traceback \(most recent call last\):$|Graph break in user code at |Graph Break Count: |=== RUN   ",
    r"(?:\[rank\d+\]:)?[VDIWEC]\d{4} \d\d:\d\d:\d\d\.\d+ +\d+ \S+\.py:|\[[\d-]+ [\d:,]+\](?: \[\S+\])? torch\.",
)
_QUOTING = Pattern(r"^E |^[ |+>]*$|WARN|DEBUG|\"$")
_INDENTED_RUN = Pattern(r"^ +={3,} test session starts =")
_RUN = Pattern(r"^={3,} (?:test session starts|FAILURES) =")
_CLOCK = Pattern(r"\d:\d\d|\d\.\d")
_OPENINGS_TRIED, _MARGIN_LIMIT, _MARGIN_WIDTH = 200, 8, 100
_QUIET_LINES_THAT_END_INTERLEAVING = 20


def unprefixed(lines: Sequence[str]) -> Iterator[Row]:
    text = b"\n".join(map(str.encode, lines))
    if margin := _margin(text):
        return _by_process(row for line in lines for row in _less_margin(line, margin))
    if _HAS_PREFIX.occurs_in(text):
        return _by_process(row for line in lines for row in _unprefix(line))
    return ((line, "", False) for line in lines)


def _margin(text: bytes) -> re.Pattern[str] | None:
    """Learns the prefixes that `_PREFIX` does not know, such as Slurm's, MPI's or a wrapper's indent."""
    shapes: dict[str, None] = {}
    for offset in islice(_OPENING.lines_in(text, 0, len(text)), _OPENINGS_TRIED):
        start = text.rfind(b"\n", 0, offset) + 1
        before = text[start:offset].decode(errors="replace")
        known = _PREFIX.search(before)
        if len(before) > _MARGIN_WIDTH or _QUOTING.search(before) or (known and known[0] == before):
            continue
        shape = re.sub(r"\d+", r"\\d+", re.escape(before.rstrip())) + "(?: |$)" * before.endswith(" ")
        following = text[offset : offset + 8000].decode(errors="replace").split("\n")[1:2]
        if following and re.match(shape, following[0]):
            shapes[shape] = None
    if not _RUN.occurs_in(text):  # Or an indented run is one that a test quotes.
        for line in islice(_INDENTED_RUN.whole_lines_in(text), 1):
            shapes[" " * line.index(b"=")] = None
    longest_first = sorted(shapes, key=len, reverse=True)[:_MARGIN_LIMIT]
    return re.compile("|".join(longest_first)) if shapes else None


def _less_margin(line: str, margin: re.Pattern[str]) -> Iterator[Row]:
    found = margin.match(line)
    outer = found[0].strip() if found and not _CLOCK.search(found[0]) else ""
    for text, process, chatter in _unprefix(line[found.end() :] if found else line):
        yield text, outer + process, chatter


def _unprefix(line: str) -> Iterator[Row]:
    found = _PREFIX.search(line)
    if not found or not found[0].strip():
        may_split = _END_OF_LOGGER.search(line) and not line.startswith("E ")
        split = _LOGGER_IN_MID_LINE.search(line) if may_split else None
        yield line[: split.start()] if split else line, "", False
        if not split or not (found := _PREFIX.search(line := line[split.end() :])):
            return
    logger = found["logger"] or found["captured"] or ""
    chatter = found["level"] in ("V", "D", "I", "W") or logger.startswith(("torch._dynamo", "torch.__"))
    yield line[found.end() :], (found["process"] or "") + (found["pid"] or ""), chatter


def _by_process(rows: Iterable[Row]) -> Iterator[Row]:
    """Where processes print at once, puts each one's lines together."""
    waiting: dict[str, list[Row]] = {}
    quiet = 0
    for row in rows:
        text, process, _ = row
        quiet = 0 if process else quiet + 1
        ends = quiet > _QUIET_LINES_THAT_END_INTERLEAVING or text.startswith(("##[", "__", "==", "--"))
        if waiting and not process and (ends or "::" in text):
            for group in waiting.values():
                yield from group
            waiting = {}
        if waiting or process:
            waiting.setdefault(process, []).append(row)
        else:
            yield row
    for group in waiting.values():
        yield from group
