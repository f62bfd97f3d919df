"""A step's output as clean lines, which readers search and claim."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from stackwatch.logs.patterns import Match, Pattern
from stackwatch.logs.places import Checkout
from stackwatch.logs.prefixes import unprefixed

LINE_LIMIT = 4000

_COLOUR = re.compile(
    r"(?:\x1b|\^\[|␛)(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B|\]8;[^\x1b\x07\n]{0,500}(?:\x07|\x1b\\))"
)
_STAMP = re.compile(r"\n[0-9]{4}-[0-9][0-9]-[0-9][0-9]T[0-9][0-9]:[0-9][0-9]:[0-9][0-9]\.[0-9]+Z ?")
# A byte-order mark, also as a Windows console rewrites it.
BYTE_ORDER_MARKS = ("\ufeff", "´╗┐", "∩╗┐", "ï»¿")
_JOB_AND_STEP = re.compile(r"\n([^\t\n]{1,300}\t[^\t\n]{1,300}\t)\d{4}-\d\d-\d\dT")
_SECONDS = re.compile(r"^\d{1,5}\.\d{1,3}(?: |$)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Translating is quicker than the pattern.
_ASCII_CONTROLS = {code: None for code in range(128) if _CONTROL.match(chr(code))}
_COMMAND = re.compile(r"\s*(?:##\[(error|warning)\]|::(error|warning)(?: [^\n]{0,500}?)?::)")


def clean(raw: bytes) -> str:
    """Without timestamps, colours, control characters or the columns of `gh run view --log`."""
    text = "\n" + raw.decode(errors="replace").replace("\r\n", "\n")
    for mark in () if text.isascii() else BYTE_ORDER_MARKS:
        text = text.replace(mark, "")
    # The later lines of a multi-line message have the columns, but no timestamp to know them by.
    for column in set(_JOB_AND_STEP.findall(text)) if "\t" in text else ():
        text = text.replace(f"\n{column}", "\n")
    text = _STAMP.sub("\n", text)
    if "\x1b" in text or "^[" in text or "␛" in text:
        text = _COLOUR.sub("", text)
    text = text[1:].replace("\r", "\n")
    return text.translate(_ASCII_CONTROLS) if text.isascii() else _CONTROL.sub("", text)


def clean_lines(blocks: Iterable[bytes]) -> list[str]:
    """A block at a time: one emoji would make a string of the whole take four bytes a character."""
    return [line for block in blocks if block for line in clean(block).removesuffix("\n").split("\n")]


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _shorten(line: str) -> str:
    # The reason often comes last, after a long command or path.
    return line if len(line) <= LINE_LIMIT else f"{line[: LINE_LIMIT - 503]} … {line[-500:]}"


class Output:
    """A line that one reader has claimed is hidden from the readers after it."""

    def __init__(self, lines: Iterable[str], checkout: Checkout, script: str = "") -> None:
        self.checkout = checkout
        self.script = script
        self.lines: list[str] = []
        self.errors: list[int] = []  # The lines that the runner marked.
        self.warnings: set[int] = set()
        self.diagnosed: set[int] = set()  # The lines at which a compiler's or a linter's finding was read.
        self.processes: list[tuple[int, str]] = []  # Each line at which another prefix, or none, takes over.
        self.has_unread_findings = False  # A reader stopped at `FINDING_LIMIT`.
        self._claimed = bytearray()
        lines = [_shorten(line.rstrip()) for line in lines]
        if "------" in lines:  # BuildKit repeats a failed stage's last lines, with their times.
            lines = [_SECONDS.sub("", line) for line in lines]
        printing = ""
        for line, process, chatter in unprefixed(lines):
            if process != printing:
                self.processes.append((len(self.lines), printing := process))
            if ("##[" in line or "::" in line) and (command := _COMMAND.match(line)):
                mark = self.errors.append if "error" in command.groups() else self.warnings.add
                mark(len(self.lines))
                line = line[command.end() :].partition("%0A")[0]
            self.lines.append(line)
            self._claimed.append(chatter)
        del lines
        self._index()

    def _index(self) -> None:
        self.text = b"\n".join(map(str.encode, self.lines))
        sizes = map(len, self.lines if self.text.isascii() else map(str.encode, self.lines))
        self._offsets = array("q", accumulate(map((1).__add__, sizes), initial=0))

    def part(self, rows: Sequence[int]) -> "Output":
        """Make an output of these lines alone, with their marks and claims."""
        part = Output((), self.checkout, self.script)
        errors = set(self.errors)
        part.lines = [self.lines[at] for at in rows]
        part.errors = [index for index, at in enumerate(rows) if at in errors]
        part.warnings = {index for index, at in enumerate(rows) if at in self.warnings}
        part._claimed = bytearray(self._claimed[at] for at in rows)
        part._index()
        return part

    def __len__(self) -> int:
        return len(self.lines)

    def line(self, index: int) -> str:
        return self.lines[index] if 0 <= index < len(self.lines) else ""

    def where(self, pattern: Pattern, start: int = 0, end: int | None = None) -> Iterator[int]:
        """Every line that matches, claimed or not."""
        end = len(self) if end is None else min(end, len(self))
        first = self._offsets[min(max(start, 0), end)]
        for offset in pattern.lines_in(self.text, first, self._offsets[end] - 1):
            yield bisect_right(self._offsets, offset) - 1

    def find(self, pattern: Pattern, start: int = 0, end: int | None = None) -> Iterator[tuple[int, Match]]:
        for index in self.where(pattern, start, end):
            if not self._claimed[index] and (found := pattern.search(self.lines[index])):
                yield index, found

    def first(self, pattern: Pattern, start: int = 0, end: int | None = None) -> Match | None:
        return next((found for _, found in self.find(pattern, start, end)), None)

    def has(self, pattern: Pattern) -> bool:
        return next(self.where(pattern), None) is not None

    def until(self, pattern: Pattern, start: int, limit: int) -> int:
        """The next line that matches, at most `limit` lines on."""
        return next(self.where(pattern, start, start + limit), min(start + limit, len(self)))

    def claim(self, start: int, end: int) -> None:
        end = min(end, len(self))
        self._claimed[start:end] = b"\x01" * (end - start)

    def is_claimed(self, index: int) -> bool:
        return bool(self._claimed[index])

    def words(self, start: int, end: int) -> list[str]:
        """The lines of a range that are not blank, stripped."""
        return [line.strip() for line in self.lines[max(start, 0) : end] if line]

    def excerpt(self, start: int, end: int) -> tuple[str, ...]:
        start = max(start, 0)
        return tuple(self.lines[start : min(end, start + 40)])
