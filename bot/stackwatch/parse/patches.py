"""Which lines a file's patch changes."""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from zlib import crc32

from stackwatch.model.diff import Edit, FileChange, line_hash

MOST_LINES = 300  # Of one file. Past them, it counts as changed somewhere.
MOST_EDITS = 60
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d{1,9})? \+(\d{1,9})")


def read_patch(path: str, previous: str | None, patch: str) -> FileChange:
    rows = [text for text in patch.split("\n") if not text.startswith("\\")]
    lines: dict[int, None] = {}
    added: dict[int | None, None] = {}
    number = 0
    for text in rows:
        if hunk := _HUNK.match(text):
            number = int(hunk[2])
        elif text.startswith("-"):
            lines[number] = None
        elif text.startswith("+"):
            lines[number] = added[line_hash(text[1:])] = None
            number += 1
        else:
            number += 1
        if len(lines) >= MOST_LINES:
            break
    edits = tuple(islice(_edits(rows), MOST_EDITS + 1))
    hashes = tuple(one for one in added if one is not None)
    return FileChange(path, previous, tuple(lines), hashes, edits if len(edits) <= MOST_EDITS else ())


def _edits(rows: list[str]) -> Iterator[Edit]:
    number = 0
    for is_changed, run in groupby(rows, key=lambda text: text.startswith(("-", "+"))):
        texts = list(run)
        if is_changed:
            before, after = ([text[1:] for text in texts if text[0] == mark] for mark in "-+")
            yield Edit(number, len(before), len(after), _hash(before), _hash(after))
            number += len(before)
        else:
            for text in texts:
                number = int(hunk[1]) if (hunk := _HUNK.match(text)) else number + 1


def _hash(lines: list[str]) -> int:
    return crc32("".join(sorted(map(str.strip, lines))).encode(errors="replace"))
