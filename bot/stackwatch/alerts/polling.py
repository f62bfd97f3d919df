"""Which watches a poll should look at, and how hard."""

import hashlib
import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import fields, replace
from datetime import datetime, timedelta
from typing import Any

from stackwatch.model.github import Checks, Commit, Outcome, Pull, PullState, Run
from stackwatch.model.watch import Member, PollRate, PollState, Scope, Watch

FINISHED_HEADS_EVERY = 10
CLOCKS_MAY_DIFFER_BY = timedelta(minutes=5)
POLLS_BETWEEN = {PollRate.EVERY_POLL: 1, PollRate.NOW_AND_THEN: 10, PollRate.SELDOM: 360}
MOST_POLLS_BETWEEN = 720  # A reading renews what is cached with its ETag, which is kept for a day.
# A probe takes up to three requests, so at the default interval these leave half of the limiter to the rest.
MOST_FINISHED_HEADS_A_POLL = 100
MOST_SLOWDOWN = 32
QUIET_AFTER = timedelta(hours=1)
MOST_REPOS_LISTED_A_POLL = 5


def stamp(value: object) -> str:
    """Hash a value so that equal values agree.

    A `repr` would not: a time that has been through Redis spells UTC otherwise.
    """
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:12]


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        return value.timestamp()
    return [getattr(value, field.name) for field in fields(value)]


def pull_stamp(pull: Pull) -> str:
    # The base branch moves without the PR changing, and a list of PRs lacks `mergeable`.
    return stamp(replace(pull, base="", mergeable=None))


def checks_stamp(checks: Checks | None) -> str:
    return stamp(checks) if checks else ""


def trunk_stamp(commits: Iterable[Commit], runs: Iterable[Run]) -> str:
    return stamp((next(iter(commits), None), tuple(runs)))


def is_due(watch: Watch, poll_number: int, every: int) -> bool:
    """Whether this poll is the one in `every` that looks at a watch. Watches are spread over polls by id."""
    return (poll_number + zlib.crc32(watch.id.encode())) % every == 0


def slowdown(followed: int) -> int:
    """How many times less often quiet watches are looked at, when all watches follow so many PRs.

    It is a power of two, so that what is due at one rate is also due at each faster one, and a change skips nothing.
    """
    needed = followed / FINISHED_HEADS_EVERY / MOST_FINISHED_HEADS_A_POLL
    return min(1 << math.ceil(math.log2(max(needed, 1))), MOST_SLOWDOWN)


def watch_slowdown(poll_state: PollState, most: int, now: datetime) -> int:
    """Late checks and bots' comments come soon after a push or a run, so only a quiet watch is slowed down."""
    is_lively = any(
        one.unfinished or (one.active_at and now - one.active_at < QUIET_AFTER) for one in poll_state.members
    )
    return 1 if is_lively else most


def needs_reading(watch: Watch, poll_state: PollState, poll_number: int, slower: int) -> bool:
    return is_due(watch, poll_number, min(POLLS_BETWEEN[poll_state.attention] * slower, MOST_POLLS_BETWEEN))


def running_heads(poll_state: PollState) -> list[Member]:
    return [member for member in poll_state.members if member.open and member.unfinished]


def finished_heads(watch: Watch, poll_state: PollState, poll_number: int, slower: int) -> list[Member]:
    """List the finished PRs to probe on this poll. Only a re-run or a late check can change them."""
    due = poll_state.members if is_due(watch, poll_number, FINISHED_HEADS_EVERY * slower) else ()
    return [member for member in due if member.open and not member.unfinished]


def lists_runs(in_repo: int, followed: int, poll_number: int) -> bool:
    """Whether this poll reads a repository's lists of runs, given the PRs that are followed there and in all.

    The lists cost quota, so they only make up for probes that are slowed down, and repositories take turns.
    """
    if slowdown(followed) == 1 or not in_repo:
        return False
    return poll_number % math.ceil(followed / in_repo / MOST_REPOS_LISTED_A_POLL) == 0


def heads_run_since(poll_states: Iterable[PollState], runs: Iterable[Run]) -> Iterator[list[Member]]:
    """For each watch, the finished PRs on which one of these runs is under way, or has moved since they were read."""
    ordered = sorted(runs, key=lambda run: (run.outcome is Outcome.PENDING, run.updated_at))
    latest = {run.head: run for run in ordered}

    def has_moved(member: Member, run: Run) -> bool:
        return run.outcome is Outcome.PENDING or not member.active_at or run.updated_at > member.active_at

    for poll_state in poll_states:
        yield [
            one
            for one in poll_state.members
            if one.head in latest and one.open and not one.unfinished and has_moved(one, latest[one.head])
        ]


def is_wanted(watch: Watch, pull: Pull) -> bool:
    """Whether a watch of an author, or of the bots, takes this PR."""
    author = pull.author.lower()
    is_theirs = (
        author.endswith("[bot]") if watch.scope is Scope.BOTS else author == (watch.author or "").lower()
    )
    return is_theirs and (watch.drafts or not pull.draft)


def failed_in_queue(watch: Watch, runs: Iterable[Run]) -> dict[int, Run]:
    """The PRs that have failed in the merge queue since a watch began, each with its newest such run."""
    failed = (
        run
        for run in runs
        if run.outcome is Outcome.FAILED and run.updated_at >= watch.created_at - CLOCKS_MAY_DIFFER_BY
    )
    return {run.queued_pull: run for run in sorted(failed, key=lambda run: run.id) if run.queued_pull}


def queue_stamp(watch: Watch, runs: Iterable[Run]) -> str:
    return stamp(list(failed_in_queue(watch, runs).values()))


def try_stamps(runs: Sequence[Run]) -> dict[int, str]:
    """Stamp each PR's newest try in the merge queue. `runs` are newest first."""
    heads = {run.queued_pull: run.head for run in reversed(runs) if run.queued_pull}
    return {number: stamp([run for run in runs if run.head == head]) for number, head in heads.items()}


def newcomers(watch: Watch, members: Iterable[Member], updated: Iterable[Pull]) -> list[Pull]:
    """Open PRs that may belong to this watch and are not yet known to it."""
    members = list(members)
    numbers = {member.number for member in members}
    unknown = (pull for pull in updated if pull.state is PullState.OPEN and pull.number not in numbers)
    if watch.scope is not Scope.STACK:
        return [pull for pull in unknown if is_wanted(watch, pull)]
    branches = {member.branch for member in members if member.open} - {watch.repo.default_branch}
    stacks = {member.native_stack for member in members} - {None}
    return [
        pull
        for pull in unknown
        if not numbers.isdisjoint(pull.listed_stack)
        or pull.base_ref in branches
        or pull.native_stack in stacks
    ]


def names_in(updated: Iterable[Pull]) -> set[int | str]:
    """All by which these PRs could belong to a stack."""
    names = ((pull.number, *pull.listed_stack, pull.base_ref, pull.native_stack) for pull in updated)
    return {name for of_pull in names for name in of_pull if name is not None}


def may_concern(watch: Watch, poll_state: PollState, names: Set[int | str]) -> bool:
    """False where `has_changed` is sure to be, which spares comparing each stack with each updated PR."""
    return watch.scope is not Scope.STACK or any(
        one.number in names or one.branch in names or one.native_stack in names for one in poll_state.members
    )


def has_changed(watch: Watch, poll_state: PollState, updated: dict[int, Pull]) -> bool:
    return any(
        member.number in updated and pull_stamp(updated[member.number]) != member.pull_stamp
        for member in poll_state.members
    ) or any(
        pull_stamp(pull) not in poll_state.strangers
        for pull in newcomers(watch, poll_state.members, updated.values())
    )
