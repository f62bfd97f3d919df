"""What a PR changes."""

from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

SHORTEST_TELLING_LINE = 8


class Edit(NamedTuple):
    """Lines in a row that a patch replaces, adds or removes."""

    line: int  # In the old file: the first that goes, or the one that an addition pushes down.
    removed: int
    added: int
    before: int  # Hashes of the two texts, whatever their order and indentation.
    after: int


@dataclass(frozen=True, slots=True)
class FileChange:
    """One file of a diff. A huge or binary file comes without its lines."""

    path: str
    previous: str | None = None  # Its name before a rename.
    lines: tuple[int, ...] = ()  # In the new file: those added, and those that follow a deletion.
    added: tuple[int, ...] = ()  # The `line_hash` of each added line, since line numbers move.
    edits: tuple[Edit, ...] = ()  # All of them, or none if there are too many.

    def line_after(self, line: int) -> int | None:
        """The new number of a line. None if it was rewritten, or the edits are not known."""
        above = [edit for edit in self.edits if edit.line <= line]
        if not self.edits or any(line < edit.line + edit.removed for edit in above):
            return None
        return line + sum(edit.added - edit.removed for edit in above)


def line_hash(text: str) -> int | None:
    """Hash a line of source. None for one that is too short to tell from others."""
    text = text.strip()
    return crc32(text.encode(errors="replace")) if len(text) >= SHORTEST_TELLING_LINE else None
