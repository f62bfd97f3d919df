"""The lines of an alert that say whose PR it is, whom else it hits, and what is being done about it."""

from collections.abc import Sequence

from stackwatch.model.github import Repo
from stackwatch.model.message import Line, Span
from stackwatch.model.report import Cause
from stackwatch.model.text import code, commit_link, count, cut, joined, line, pull_link
from stackwatch.model.watch import TRUNK, Entry, PullName
from stackwatch.views.phrases import listed

MOST_PULLS_LISTED = 12


def blamed_pull(cause: Cause) -> int | None:
    """The one PR that is blamed for a cause, if there is one."""
    is_alone = len(cause.suspects) == 1 and (not cause.onset or len(cause.onset.commits) == 1)
    return cause.changed_by or (cause.suspects[0] if is_alone else None)


def pull_name(repo: Repo, pull: PullName, width: int = 70) -> Line:
    return line(pull_link(repo, pull.number), f" “{cut(pull.title, width)}” by {pull.author}")


def background_lines(repo: Repo, entry: Entry) -> list[Line]:
    """The lines around the alert of a cause that still stands."""
    background = entry.background
    if entry.pull != TRUNK:
        also = line("Also on ", _pulls(repo, background.also_on), ".") if background.also_on else None
        return list(filter(None, (*(pull_name(repo, pull) for pull in background.pulls), also)))
    user = background.taken_by
    taken = line("🙋 ", Span(f"@{user}", mention=user), " is on it.") if user else None
    progress = joined([_blocks(repo, entry), _revert(repo, entry), taken], " ")
    suspects = [] if entry.comes_and_goes else _suspects(repo, entry)
    return [*suspects, *[progress] * bool(progress.spans)]


def after_fix(repo: Repo, entries: Sequence[Entry]) -> Line | None:
    """What the PRs that still have these fixed causes should do."""
    pulls = sorted({number for entry in entries for number in entry.background.also_on})
    if not pulls:
        return None
    latest = max(entries, key=lambda entry: max((place.run for place in entry.places), default=0))
    more = (
        ", and any other PR that has it," if any(entry.background.more_unread for entry in entries) else None
    )
    if onto := latest.background.rebase_onto:
        target = code(onto.ref) if onto.is_branch else commit_link(repo, onto.ref)
        return line("Rebase ", _pulls(repo, pulls), more, " onto ", target, ".")
    return line("Still on ", _pulls(repo, pulls), ".")


def running_revert(repo: Repo, cause: Cause, opening: str) -> Line | None:
    revert = cause.onset and cause.onset.revert
    return line(f"{opening}, ", commit_link(repo, revert), ", is being tested") if revert else None


def _suspects(repo: Repo, entry: Entry) -> list[Line]:
    cause, pulls = entry.cause, entry.background.pulls
    lines, likely = [], next((pull for pull in pulls if pull.number == blamed_pull(cause)), None)
    if likely:
        file = cause.failure.file
        is_alone = not (cause.onset and cause.onset.commits[1:] and file)
        why = (
            line("the only change since it last passed")
            if is_alone
            else line("it changes ", code(cut(file or "", 80)))
        )
        lines.append(line("Likely ", pull_name(repo, likely), ": ", why, "."))
    if others := [pull_name(repo, pull, 40) for pull in pulls if pull is not likely]:
        more = len(cause.suspects) - len(pulls)
        rest = f"; and {more} more" if more > 0 else None
        lines.append(line("Also in range: " if likely else "In range: ", joined(others, "; "), rest, "."))
    return lines


def _blocks(repo: Repo, entry: Entry) -> Line | None:
    pulls = entry.background.also_on
    how_many = "at least " * entry.background.more_unread + count(len(pulls), "open PR")
    return line(f"It blocks {how_many}: ", _pulls(repo, pulls), ".") if pulls else None


def _revert(repo: Repo, entry: Entry) -> Line | None:
    if running := running_revert(repo, entry.cause, "A revert"):
        return line(running, ".")
    number = entry.background.revert_pull
    return line("A revert is open: ", pull_link(repo, number), ".") if number else None


def _pulls(repo: Repo, numbers: Sequence[int]) -> Line:
    return listed([pull_link(repo, number) for number in numbers], MOST_PULLS_LISTED)
