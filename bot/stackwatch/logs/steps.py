"""Where a step begins and ends, and how much of a long one is kept."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from stackwatch.logs.output import BYTE_ORDER_MARKS, Output, clean, clean_lines
from stackwatch.logs.pass_lines import less_early_passes
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Checkout

WHOLE_END = 768 << 10  # This much of a step's end is always kept.
KEPT_LIMIT = 12 << 20
_LINE_COST = 48  # What a line takes beyond its text, once it is a string in a list.

SIGN = Pattern(r"##\[(?:group\]Run |error\])", r"Post job cleanup\.", "Cleaning up orphan processes")
_BOM = f"(?:{'|'.join(BYTE_ORDER_MARKS)})?".encode()
_MARK = re.compile(
    rb"(?m)^(?:(?P<job>[^\t\n]{1,300})\t[^\t\n]{1,300}\t)?%b(?P<time>\d{4}-[\d:.T-]+Z )?"
    rb"(?:##\[group\]Run (?P<name>.*)(?=\n(?P<next>.*))|(?P<error>##\[error\])"
    rb"|(?P<end>Post job cleanup\.|Cleaning up orphan processes))" % _BOM
)
_HEADER_LINE = re.compile(rb"\[36;1m|(?:^|Z )(?:with:|env:|shell: |##\[endgroup\])|^$")
_ACTION = Pattern(r"^(?:[\w.-]+/[\w./-]+@\S+|\./\S*actions/\S+|docker://\S+)$")
_HEADER_END = Pattern(r"^(?:shell: |with:$|env:$)")


@dataclass(frozen=True, slots=True)
class StepMark:
    offset: int
    job: bytes | None  # Only in the text of `gh run view --log`.
    opens: str | None = None  # The name of the step that starts here.
    is_error: bool = False
    ends_job: bool = False
    at: datetime | None = None  # When the step started, to the second.


def marks_in(block: bytes) -> Iterator[StepMark]:
    for found in _MARK.finditer(block):
        if found["error"]:
            yield StepMark(found.start(), found["job"], is_error=True)
        elif found["end"]:
            yield StepMark(found.start(), found["job"], "Post job", ends_job=True)
        else:
            name, following = found["name"].strip(), found["next"].strip()
            text = clean(name[:1000])
            # A tool may open a group called "Run tests" too, but only the runner echoes a script or inputs.
            if _HEADER_LINE.search(following) or following.endswith(name) or _ACTION.search(text):
                yield StepMark(found.start(), found["job"], text, at=_second_of(found["time"]))


def _second_of(stamp: bytes | None) -> datetime | None:
    try:
        return datetime.fromisoformat(f"{(stamp or b'')[:19].decode()}Z")
    except ValueError:
        return None


class Step:
    """Keeps a step's end whole, and before that only the blocks at or beside a sign of failure."""

    def __init__(self, name: str | None = None, job: bytes | None = None) -> None:
        self.name = name
        self.job = job
        self.is_marked = False
        self.overflowed = False
        self._end: deque[tuple[bytes, bool, Pattern | None]] = deque()
        self._end_size = 0
        self._after_sign = 2  # The header counts as one.
        self._early: list[bytes] = []
        self._late: deque[bytes] = deque()
        self._early_cost = self._late_cost = 0

    def add(self, block: bytes, has_sign: bool, lone: Pattern | None = None) -> None:
        """Of a block that is dropped, the lines that match `lone` stay."""
        self._end.append((block, has_sign, lone))
        self._end_size += len(block)
        while self._end_size > WHOLE_END:
            oldest, had_sign, lone = self._end.popleft()
            self._end_size -= len(oldest)
            if had_sign or self._after_sign or self._end[0][1]:
                self._keep(oldest)
            elif lone:
                self._keep(b"".join(lone.whole_lines_in(oldest)))
            self._after_sign = 1 if had_sign else max(self._after_sign - 1, 0)

    def _keep(self, block: bytes) -> None:
        if self._early_cost < KEPT_LIMIT // 2:
            self._early.append(block)
            self._early_cost += _cost(block)
            return
        # Most of these are dropped again, so their lines are counted only once the step has ended.
        self._late.append(block)
        self._late_cost += len(block)
        self._trim(len)

    def _trim(self, cost: Callable[[bytes], int]) -> None:
        while self._late_cost > KEPT_LIMIT // 2:
            self._late_cost -= cost(self._late.popleft())
            self.overflowed = True

    @property
    def size(self) -> int:
        return self._early_cost + self._late_cost + self._end_size

    @property
    def lines_after_gap(self) -> int:
        """How many of its last lines follow the part that an overflow dropped."""
        return sum(block.count(b"\n") for block in (*self._late, *(block for block, _, _ in self._end)))

    def output(self, checkout: Checkout) -> Output:
        """What the step printed, less the runner's echo of its script and inputs."""
        self._late_cost = sum(map(_cost, self._late))
        self._trim(_cost)
        blocks = [*self._early, *self._late, *(block for block, _, _ in self._end)]
        lines = clean_lines(blocks if self.overflowed else less_early_passes(blocks))
        framing = ("##[group]", "##[endgroup]", "##[error]")
        close = next((at for at, line in enumerate(lines) if at and line.startswith(framing)), len(lines))
        header = lines[:close]
        script = []
        if self.name and lines and lines[0].startswith("##[group]Run "):
            script = list(takewhile(lambda line: not _HEADER_END.search(line), header[1:2000]))
            # A script may echo a line that looks like framing.
            close = lines.index("##[endgroup]") if "##[endgroup]" in lines else close
        elif lines[close : close + 1] != ["##[endgroup]"] or not any(map(_HEADER_END.search, header)):
            close = 0  # A fragment may start within the echo, but this one does not.
        del lines[: close + (lines[close : close + 1] == ["##[endgroup]"])]
        return Output(lines, checkout, "\n".join(script).strip())


def _cost(block: bytes) -> int:
    return len(block) * (1 if block.isascii() else 2) + _LINE_COST * block.count(b"\n")
