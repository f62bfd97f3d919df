"""The lines in which `pytest -v` names a pass. They are most of a log, so they are taken in bulk."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

_PASS = re.compile(r"\n(\w[^\s:]*+::[^ \t\n\[]++(?:\[.{0,1000}?\])?) PASSED[ \[\]%.s0-9]*+(?=\n)")
_HEADING = re.compile(rb"= (?:(test session starts)|FAILURES|ERRORS|short test summary info) =")


def split_passes(text: str) -> tuple[list[str], str]:
    """The tests that clean text names as passed, and its other lines."""
    parts = _PASS.split(text) if " PASSED" in text else [text]
    return parts[1::2], "".join(parts[::2])


def less_early_passes(blocks: Sequence[bytes]) -> Iterator[bytes]:
    """Cut each stretch of passes in a step's first session to its last two blocks, which an excerpt may show.

    A pass in a later session may be a failure's retry.
    """
    headings = ((at, found) for at, block in enumerate(blocks) for found in _HEADING.finditer(block))
    end = next((at for count, (at, found) in enumerate(headings) if count or not found[1]), len(blocks))
    for only_passes, stretch in groupby(blocks[:end], key=_has_only_passes):
        yield from list(stretch)[-2 if only_passes else 0 :]
    yield from blocks[end:]


def _has_only_passes(block: bytes) -> bool:
    lines = block.splitlines() if b"FAILED" not in block and b"ERROR" not in block else [b""]
    return all(b"::" in line and (b"PASSED" in line or b"SKIPPED" in line) for line in lines)
