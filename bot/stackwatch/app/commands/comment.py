"""Keeping one comment on a PR current."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from stackwatch.app.access import TERMINAL, for_the_public
from stackwatch.app.core import Core
from stackwatch.app.evidence.reports import Reports
from stackwatch.github import NOW
from stackwatch.github.comments import MARKER, MarkedComment, PullComments, Unconfirmed
from stackwatch.model.errors import GitHubError
from stackwatch.model.github import Outcome, Repo
from stackwatch.model.report import Report, State, Verdict
from stackwatch.triage.pull import tally

MOST_TRIES = 3
FINISHED = f"{MARKER} -->"
KEPT_FOR_VERDICTS = 0.8  # The share of the hour's quota that updates during a run may not touch.


class Change(Enum):
    ADDED = auto()
    EDITED = auto()
    UNCHANGED = auto()
    NOT_NEEDED = auto()


@dataclass(frozen=True, slots=True)
class Kept:
    change: Change
    url: str | None = None


def marker_of(report: Report) -> str:
    """The comment's hidden first line."""
    if not (report.jobs and report.jobs.pending):
        return FINISHED
    return _running(report.head, "failing" if report.state is State.FAILING else f"{report.jobs.failed} red")


async def keep_comment(
    core: Core,
    repo: Repo,
    number: int,
    spell: Callable[[Report], str],
    *,
    show: Callable[[str], None],
    thrifty: bool = False,
) -> Kept:
    """Bring a PR's comment up to date. `show` gets its text first, as writing may be refused.

    `thrifty` says that the end of each workflow calls this again, so that a reading may be left to a later call.
    """
    comments = core.github.comments(repo, number)
    if thrifty and await _can_wait(core, repo, number, found := await comments.ours()):
        if not found:
            return Kept(Change.NOT_NEEDED)
        show(found[0].body)
        return Kept(Change.UNCHANGED, found[0].url)
    report = await _of_the_present_head(await for_the_public(core), repo, number)
    body = spell(report)
    show(body)
    return await _write(comments, body, may_add=_is_worth_a_comment(report))


def _running(head: str | None, so_far: str) -> str:
    return f"{MARKER} {head} running, {so_far} -->"


def _is_worth_a_comment(report: Report) -> bool:
    """A first comment notifies everybody on the PR, so it takes a red job, or a graph break that the PR adds."""
    return any(
        cause.verdict is Verdict.NEW and not cause.deliberate
        if cause.soft
        else cause.verdict is not Verdict.CANCELLED
        for cause in report.causes
    )


async def _can_wait(core: Core, repo: Repo, number: int, found: list[MarkedComment]) -> bool:
    """Whether CI still runs, and no further red job may change this head's verdict or the quota is short."""
    said = found[0].body if found else ""
    if found[1:] or said.startswith(FINISHED):
        return False
    reader = core.github.reader(urgent=True, max_age=NOW)
    head = (await reader.pull(repo, number)).head
    checks = await reader.checks(repo, head)
    # Only a workflow's end starts another run, so a check from outside Actions is not waited for.
    if not any(run.outcome is Outcome.PENDING for run in checks.runs):
        return False
    red = tally(checks.jobs).failed
    if not said.startswith(f"{MARKER} {head} "):
        return not (found or red)
    if said.startswith((_running(head, "failing"), _running(head, f"{red} red"))):
        return True
    quota = await core.github.quota()
    return quota is not None and quota.remaining < quota.limit * KEPT_FOR_VERDICTS


async def _of_the_present_head(core: Core, repo: Repo, number: int) -> Report:
    """Read again after a push, so that a slow run does not write over a newer one's comment."""
    for _ in range(MOST_TRIES):
        report = await Reports(core, TERMINAL, repo).pull(number, anew=True)
        if (await core.github.reader(urgent=True, max_age=NOW).pull(repo, number)).head == report.head:
            break
    if report.jobs is None:
        raise GitHubError(
            f"GitHub did not list the jobs of #{number}, so its comment is left as it is. Check that the token "
            "may read Actions, Checks and Commit statuses, and run this again."
        )
    return report


async def _write(comments: PullComments, body: str, *, may_add: bool) -> Kept:
    """Runs that race each add a comment. All of them then keep the oldest, and delete the rest."""
    added = False
    for _ in range(MOST_TRIES):
        found = await comments.ours()
        if not found and not may_add:
            return Kept(Change.NOT_NEEDED)
        if not found and not added:
            found, added = await _add(comments, body), True
        if not found:  # Ours is not listed yet.
            return Kept(Change.ADDED)
        oldest, *others = found
        is_stale = oldest.body.replace("\r\n", "\n").strip() != body.strip()
        if is_stale and not await comments.edit(oldest, body):
            continue
        for other in others:
            await comments.delete(other)
        return Kept(Change.ADDED if added else Change.EDITED if is_stale else Change.UNCHANGED, oldest.url)
    raise GitHubError("GitHub lists the comment but will not edit it. Give the token “Pull requests: write”.")


async def _add(comments: PullComments, body: str) -> list[MarkedComment]:
    try:
        await comments.add(body)
    except Unconfirmed:
        if not (found := await comments.ours()):
            raise
        return found
    return await comments.ours()
