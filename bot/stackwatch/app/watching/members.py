"""Which PRs a watch follows."""

from collections.abc import Sequence

from stackwatch.alerts.polling import failed_in_queue, is_wanted, newcomers, pull_stamp, queue_stamp
from stackwatch.app.evidence.stacks import MOST_PULLS, Stacks
from stackwatch.github import NOW, GitHubReader
from stackwatch.model.errors import GitHubError, NotFound
from stackwatch.model.github import Pull, PullState
from stackwatch.model.watch import PollState, Scope, Watch


async def lately_updated(reader: GitHubReader, watch: Watch) -> Sequence[Pull] | None:
    """None if GitHub answers with an error. The PRs that are known can still be read, and the poll tells of it."""
    try:
        return await reader.updated_pulls(watch.repo)
    except GitHubError as problem:
        if type(problem) is not GitHubError:
            raise
        return None


async def members_of(
    reader: GitHubReader, stacks: Stacks, watch: Watch, poll_state: PollState
) -> tuple[list[Pull], tuple[str, ...]]:
    """The watch's PRs, and the stamps of what looked like a new member and has been dealt with."""
    known = [one.number for one in poll_state.members if one.open or one.state] or list(watch.pulls)
    updated = await lately_updated(reader, watch)
    candidates = newcomers(watch, poll_state.members, updated or ())
    if watch.scope is Scope.STACK:
        pulls, strangers = await _of_stack(stacks, known, candidates)
        if updated is None and not any(pull.state is PullState.OPEN for pull in pulls):
            raise GitHubError("GitHub cannot list the pull requests, so the stack may have a new one.")
        return pulls, strangers
    if watch.scope is Scope.VERDICT:
        return [await stacks.pull(watch.pulls[0])], ()
    if watch.scope is Scope.QUEUE:
        runs = await reader.runs(watch.repo, event="merge_group")
        found = await stacks.existing(dict.fromkeys([*known, *failed_in_queue(watch, runs)]))
        return [pull for pull in found if pull.state is PullState.OPEN], (queue_stamp(watch, runs),)
    if watch.scope is Scope.BOTS:
        numbers = [pull.number for pull in await reader.open_pulls(watch.repo) if is_wanted(watch, pull)]
    else:
        numbers = list(await reader.aged(NOW).authored(watch.repo, watch.author or ""))
    numbers = [*known, *sorted(numbers)[-2 * MOST_PULLS :], *(pull.number for pull in candidates)]
    found = await stacks.existing(dict.fromkeys(numbers))
    return [pull for pull in found if watch.drafts or not pull.draft or pull.number in known], ()


async def _of_stack(
    stacks: Stacks, known: Sequence[int], candidates: Sequence[Pull]
) -> tuple[list[Pull], tuple[str, ...]]:
    members = {pull.number: pull for pull in await stacks.existing(known)}
    if not members:
        raise NotFound(
            "GitHub no longer shows the watched PRs. Check that the token can still see the repository."
        )
    strangers = []
    for candidate in candidates[:MOST_PULLS]:
        pull = await stacks.pull(candidate.number)
        stack = await stacks.of(pull)
        if not members.keys().isdisjoint(stack.numbers):
            members[pull.number] = pull
        elif not stack.gaps:
            strangers.append(pull_stamp(candidate))
    unvisited = [pull for pull in members.values() if pull.state is PullState.OPEN]
    while unvisited and len(members) < 2 * MOST_PULLS:
        stack = await stacks.of(unvisited.pop())
        beside = await stacks.existing(number for number in stack.offshoots if number not in members)
        added = [
            pull
            for pull in (*stack.pulls, *beside)
            if pull.number not in members and pull.state is PullState.OPEN
        ]
        members |= {pull.number: pull for pull in added}
        unvisited += added
    return list(members.values()), (*strangers, *map(pull_stamp, candidates[MOST_PULLS:]))
