"""What the diffs of a stack's PRs tell about a failure that is below them too."""

from collections.abc import Sequence

from stackwatch.model.diff import FileChange, line_hash
from stackwatch.model.findings import Failure
from stackwatch.model.github import Pull
from stackwatch.triage.evidence import DiffOf
from stackwatch.triage.lookup import CommitRef, EvidenceLookup
from stackwatch.triage.paths import is_prose, is_same_file

MOST_LINES_FOLLOWED = 64


def changes_to(path: str, diff: Sequence[FileChange]) -> list[FileChange]:
    """Pick the file that a log names, under its old name or its new one."""
    return [one for one in diff if any(is_same_file(path, name) for name in (one.path, one.previous) if name)]


def quoted_lines(failure: Failure) -> set[int | None]:
    """The hashes of the lines that a failure's excerpt shows."""
    return {line_hash(text.lstrip("> ")) for text in failure.excerpt.splitlines()}


def lines_after(
    lookup: EvidenceLookup, since: CommitRef, pulls: Sequence[Pull], path: str, line: int
) -> set[int]:
    """Where a line of another commit may be once these PRs have changed its file. Empty if that is not known.

    The diff of a PR that targets trunk includes those below it, so each diff may or may not add to the others.
    """
    if since.pull and any(pull.base_ref == lookup.trunk for pull in pulls):
        return set()
    lookup.want(*(DiffOf(pull.number) for pull in pulls))
    lines = {line}
    for pull in pulls:
        changes = _changes_by(lookup, pull, path)
        moved = {change.line_after(one) for change in changes for one in lines}
        if None in moved or len(lines) > MOST_LINES_FOLLOWED:
            return set()
        lines.update(filter(None, moved))
    return lines


def _changes_by(lookup: EvidenceLookup, pull: Pull, path: str) -> list[FileChange]:
    diff = lookup.ask(DiffOf(pull.number))
    if diff is None:
        return [FileChange(path)]
    return lookup.once(("changes to", pull.number, path), diff, lambda: changes_to(path, diff))


def may_bring_back(lookup: EvidenceLookup, lower: Pull, upper: Pull, failure: Failure) -> bool:
    """Whether a PR undoes an edit of a lower one, or writes the failing statement where that one removed lines."""
    below, above = (lookup.ask(DiffOf(pull.number)) or () for pull in (lower, upper))
    undone = lookup.once(
        ("undone", lower.number, upper.number, id(below)), above, lambda: _undone(below, above)
    )
    if not failure.file:
        return bool(undone and failure.tests)
    # The bug behind a test's failure need not be in its traceback. A linter's finding is where it says.
    if any(failure.tests or is_same_file(failure.file, path) for path in undone):
        return True
    theirs, ours = (_changes_by(lookup, pull, failure.file) for pull in (lower, upper))
    removes = any(edit.removed for change in theirs for edit in change.edits)
    # A diff that repeats the lower one's edits includes it, as where both PRs target trunk.
    added = {line for change in ours for line in change.added}
    return removes and not quoted_lines(failure).isdisjoint(added.difference(*(one.added for one in theirs)))


def _undone(below: Sequence[FileChange], above: Sequence[FileChange]) -> set[str]:
    """The files of code in which one diff has the reverse of an edit of another."""
    made = {(one.path, edit.before, edit.after) for one in below for edit in one.edits}
    return {
        one.path
        for one in above
        for edit in one.edits
        if edit.before != edit.after and (one.previous or one.path, edit.after, edit.before) in made
        if not is_prose(one.path)
    }
