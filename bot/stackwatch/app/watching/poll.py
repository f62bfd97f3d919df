"""Finding out, as cheaply as possible, which watches have something to read. Webhooks do the same, sooner.

A repository's poll reads its list of updated PRs, and then sets the probes of its heads going.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from stackwatch.alerts.polling import has_changed, may_concern, names_in, queue_stamp, try_stamps
from stackwatch.app.access import lasting_reader
from stackwatch.app.core import Bot
from stackwatch.app.ports import Task
from stackwatch.app.watching.outages import note_outage, poll_source
from stackwatch.app.watching.outdated import TRUNK_PROBE, probe_trunk, wake_outdated
from stackwatch.app.watching.probes import FINISHED, MARK_KEPT, RUNNING, probe
from stackwatch.app.watching.read_watch import doubt_pulls
from stackwatch.app.watching.whole_repo import keep_in_step
from stackwatch.github.webhooks import Hint
from stackwatch.model.errors import GitHubError, NotFound, Problem
from stackwatch.model.watch import PollRate, Scope
from stackwatch.store.watches import Watched
from stackwatch.triage.evidence import PAGE

MOST_READ_WITHOUT_A_LIST = 10
CLOCKS_DIFFER_BY = timedelta(seconds=5)


@dataclass(frozen=True, slots=True)
class PollMark:
    probed_at: datetime
    listed_at: datetime | None = None  # When the list of updated PRs was last read.
    hurried_at: datetime | None = None  # When a webhook last had it read early.


async def last_poll(bot: Bot, repo_id: int) -> PollMark | None:
    return await bot.store.marks.get(PollMark, f"poll:{repo_id}")


def is_probe(task: Task, key: str) -> bool:
    return task is Task.POLL and ":" in key


async def poll(bot: Bot, key: str) -> datetime | None:
    """Run a repository's poll, or one of its probes. `key` is its id, followed for a probe by which heads it is of."""
    repo_id, _, heads = key.partition(":")
    if not heads:
        return await _poll(bot, int(repo_id))
    if heads.startswith(TRUNK_PROBE):
        await probe_trunk(bot, int(repo_id), heads.removeprefix(TRUNK_PROBE))
    else:
        await probe(bot, int(repo_id), heads)
    return None


async def take_hint(bot: Bot, hint: Hint) -> None:
    """Wake the watches that a webhook concerns."""
    watches = bot.store.watches
    pulls = [f"#{number}" for number in hint.pulls]
    concerned = await watches.concerned_with(
        hint.repo_id, [*hint.shas, *pulls, *[f"@{hint.branch}"] * bool(hint.branch)]
    )
    know_the_commit = await watches.concerned_with(hint.repo_id, hint.shas)
    for sha in hint.shas if know_the_commit else ():
        await bot.github.doubt_checks(hint.repo_id, sha)
    is_about_ci = bool(hint.branch) or not pulls
    for watch_id in concerned:
        if not (is_about_ci and watch_id in know_the_commit):
            await doubt_pulls(bot, watch_id)
        await bot.scheduler.wake(Task.REFRESH, watch_id)
    may_be_new = pulls and hint.repo_id in await watches.repos()
    if may_be_new and await bot.store.locks.first(
        f"hint:{hint.repo_id}:{hint.pulls}:{hint.shas}", bot.config.poll
    ):
        await bot.scheduler.wake(Task.POLL, str(hint.repo_id))


async def _poll(bot: Bot, repo_id: int) -> datetime | None:
    now, every = bot.clock(), bot.config.poll
    mark = await last_poll(bot, repo_id) or PollMark(now - every)
    # A webhook for a PR that no watch knows brings a poll forward, but only for the list of PRs.
    on_time = not timedelta(0) <= now - mark.probed_at < every
    # A busy repository sends them all day, and its list costs quota each time.
    if not on_time and mark.hurried_at and timedelta(0) <= now - mark.hurried_at < bot.config.settle:
        return min(mark.hurried_at + bot.config.settle, mark.probed_at + every)
    watches = await bot.store.watches.of_repo(repo_id)
    if not watches and await bot.store.watches.forget_repo_if_unwatched(repo_id):
        return None
    mark = replace(mark, probed_at=now) if on_time else replace(mark, hurried_at=now)
    problem: Problem | None = None
    try:
        unchanged = await _wake_changed(bot, repo_id, watches, mark)
        mark = replace(mark, listed_at=now)
        if on_time:
            await _wake_due(bot, repo_id, unchanged)
            await _wake_queue_watches(bot, unchanged)
    except (GitHubError, NotFound) as failure:
        problem = failure
        if on_time and type(failure) is GitHubError:  # GitHub answers, so perhaps only that list is failing.
            await _wake_without_a_list(bot, watches)
    await bot.store.marks.put(PollMark, f"poll:{repo_id}", mark, MARK_KEPT)
    await keep_in_step(bot, repo_id, watches)
    for branch in sorted(await wake_outdated(bot, repo_id, watches)) if on_time and not problem else ():
        await bot.scheduler.ensure(Task.POLL, f"{repo_id}:{TRUNK_PROBE}{branch}")
    for channel in {one.watch.channel.key: one.watch.channel for one in watches}.values():
        await note_outage(bot, channel, poll_source(repo_id), problem)
    return mark.probed_at + every


async def _wake_changed(bot: Bot, repo_id: int, watches: Sequence[Watched], mark: PollMark) -> list[Watched]:
    """Wake the watches whose PRs have changed, and return the others."""
    # A reading takes the poll's word for its PRs, so it counts as a look only when there has been no poll.
    looks = [
        max(mark.listed_at, one.watch.created_at) if mark.listed_at else one.poll_state.read_at
        for one in watches
    ]
    since = min((looked - CLOCKS_DIFFER_BY for looked in looks if looked), default=None)
    repo = await lasting_reader(bot, urgent=False).repo(repo_id)
    updated = await bot.github.reader(urgent=False).updated_pulls(repo, since)
    by_number, names = {pull.number: pull for pull in updated}, names_in(updated)
    horizon = updated[-1].updated_at if len(updated) >= PAGE else None
    unchanged = []
    for one, looked in zip(watches, looks, strict=True):
        # More has changed since we last looked than the list holds, so anything may have.
        overflowed = horizon is not None and (looked is None or looked < horizon)
        if overflowed or (
            may_concern(one.watch, one.poll_state, names)
            and has_changed(one.watch, one.poll_state, by_number)
        ):
            await doubt_pulls(bot, one.watch.id)
            await bot.scheduler.wake(Task.REFRESH, one.watch.id)
        else:
            unchanged.append(one)
    return unchanged


async def _wake_due(bot: Bot, repo_id: int, unchanged: Sequence[Watched]) -> None:
    for one in unchanged:
        if one.poll_state.attention is PollRate.EVERY_POLL:
            await bot.scheduler.wake(Task.REFRESH, one.watch.id)
    for heads in (RUNNING, FINISHED):
        await bot.scheduler.ensure(Task.POLL, f"{repo_id}:{heads}")


async def _wake_without_a_list(bot: Bot, watches: Sequence[Watched]) -> None:
    """Have the watches that were read longest ago ask for their own PRs. That costs quota, so only a few do."""
    oldest_first = sorted(watches, key=lambda one: one.poll_state.read_at or one.watch.created_at)
    for one in oldest_first[:MOST_READ_WITHOUT_A_LIST]:
        await doubt_pulls(bot, one.watch.id)
        await bot.scheduler.wake(Task.REFRESH, one.watch.id)


async def _wake_queue_watches(bot: Bot, unchanged: Sequence[Watched]) -> None:
    """Wake the watches for which the merge queue has news. Its runs are on commits that no probe looks at."""
    watches = [one for one in unchanged if one.watch.scope is not Scope.TRUNK]
    if not watches:
        return
    repo = watches[0].watch.repo
    runs = await bot.github.reader(urgent=False).runs(repo, event="merge_group")
    key, tries = f"queue-tries:{repo.id}", try_stamps(runs)
    known = await bot.store.cache.get(dict[int, str], key) or {}
    changed = {number for number, seen in tries.items() if known.get(number) != seen}
    for one in watches:
        is_behind = (
            one.watch.scope is Scope.QUEUE and queue_stamp(one.watch, runs) not in one.poll_state.strangers
        )
        if is_behind or any(member.open and member.number in changed for member in one.poll_state.members):
            await bot.scheduler.wake(Task.REFRESH, one.watch.id)
    if tries != known:
        await bot.store.cache.put(dict[int, str], key, tries, MARK_KEPT)
