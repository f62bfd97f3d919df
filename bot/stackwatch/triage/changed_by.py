"""Which of several suspects changed the code that fails."""

from collections.abc import Callable, Sequence

from stackwatch.model.diff import FileChange
from stackwatch.model.findings import Failure
from stackwatch.triage.diffs import changes_to, quoted_lines
from stackwatch.triage.evidence import DiffOf
from stackwatch.triage.lookup import EvidenceLookup

MOST_SUSPECTS = 12


def changed_by(lookup: EvidenceLookup, failure: Failure, suspects: Sequence[int]) -> int | None:
    """Name the one suspect whose diff touches the failing line or, failing that, its file.

    CI runs a merge commit, in which lines have moved, so a line is known by its text as well as its number.
    """
    path = failure.file
    if not path or len(suspects) > MOST_SUSPECTS:
        return None
    diffs = {number: lookup.peek(DiffOf(number)) for number in suspects}
    if None in diffs.values():
        return None
    changes = {number: changes_to(path, diff or ()) for number, diff in diffs.items()}
    quoted = quoted_lines(failure)
    signs: list[Callable[[FileChange], bool]] = [
        lambda change: failure.line in change.lines and not quoted.isdisjoint(change.added),
        lambda change: not quoted.isdisjoint(change.added),
        lambda change: failure.line in change.lines,
        lambda change: True,
    ]
    for sign in signs:
        if found := [number for number, own in changes.items() if any(map(sign, own))]:
            if len(found) == 1:
                return found[0]
            changes = {number: changes[number] for number in found}
    return None
