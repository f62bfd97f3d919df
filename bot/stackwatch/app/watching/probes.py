"""Looking at the CI of watched heads, which can change while the list of PRs does not.

That can take more requests than one interval allows, so a repository's running heads and its finished ones
are tasks of their own, which delay no poll. Each counts its own rounds, and so passes over no head.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from stackwatch.alerts.polling import (
    checks_stamp,
    finished_heads,
    heads_run_since,
    lists_runs,
    needs_reading,
    running_heads,
    slowdown,
    trunk_stamp,
    watch_slowdown,
)
from stackwatch.app.access import lasting_reader
from stackwatch.app.core import Bot
from stackwatch.app.ports import Task
from stackwatch.github import GitHubReader
from stackwatch.model.errors import GitHubError, NotFound
from stackwatch.model.github import Repo
from stackwatch.model.watch import TRUNK, Member, PollRate
from stackwatch.store.watches import Watched

RUNNING, FINISHED = "running", "finished"
PROBES_AT_ONCE = 8
MARK_KEPT = timedelta(days=7)


@dataclass(frozen=True, slots=True)
class ProbeMark:
    rounds: int
    at: datetime  # When the last round ended, or the first began.


async def last_probe(bot: Bot, repo_id: int, heads: str) -> ProbeMark | None:
    return await bot.store.marks.get(ProbeMark, f"probe:{repo_id}:{heads}")


async def probe(bot: Bot, repo_id: int, heads: str) -> None:
    """Do one round of a repository's `RUNNING` or `FINISHED` heads."""
    marks, key = bot.store.marks, f"probe:{repo_id}:{heads}"
    if (mark := await last_probe(bot, repo_id, heads)) is None:
        await marks.put(ProbeMark, key, mark := ProbeMark(0, bot.clock()), MARK_KEPT)
    watches = await bot.store.watches.of_repo(repo_id)
    watches = [one for one in watches if one.poll_state.attention is not PollRate.EVERY_POLL]
    if watches:
        await (_probe_running if heads == RUNNING else _probe_finished)(bot, watches, mark.rounds)
    await marks.put(ProbeMark, key, ProbeMark(mark.rounds + 1, bot.clock()), MARK_KEPT)


async def _probe_running(bot: Bot, watches: Sequence[Watched], turn: int) -> None:
    """Probe the heads that were running, and those that the repository's lists show to have run again."""
    reader, repo_id = bot.github.reader(urgent=False), watches[0].watch.repo.id
    await _probe(bot, reader, [(one, running_heads(one.poll_state)) for one in watches])
    followed = await bot.store.watches.count_members()
    if lists_runs(followed.get(repo_id, 0), sum(followed.values()), turn):
        with suppress(GitHubError, NotFound):  # The probes of finished heads meet it too, and account for it.
            runs = await reader.active_runs(await lasting_reader(bot, urgent=False).repo(repo_id))
            moved = heads_run_since([one.poll_state for one in watches], runs)
            await _probe(bot, reader, list(zip(watches, moved, strict=True)))


async def _probe_finished(bot: Bot, watches: Sequence[Watched], turn: int) -> None:
    now, most = bot.clock(), slowdown(sum((await bot.store.watches.count_members()).values()))

    def due(one: Watched) -> Sequence[Member] | None:
        slower = watch_slowdown(one.poll_state, most, now)
        # Routine readings are woken in among the probes, whose pace keeps them from crowding out real news.
        if needs_reading(one.watch, one.poll_state, turn, slower):
            return None
        return finished_heads(one.watch, one.poll_state, turn, slower)

    await _probe(bot, bot.github.idle_reader(), [(one, due(one)) for one in watches])


async def _probe(
    bot: Bot, reader: GitHubReader, heads: Sequence[tuple[Watched, Sequence[Member] | None]]
) -> None:
    """Wake each watch of which a head has changed. With None for its heads, it is woken anyway."""
    stamps: dict[str, str | None] = {}
    waiting = iter(heads)

    async def read_stamp(repo: Repo, member: Member) -> str:
        if member.number == TRUNK:
            branch = member.branch
            return trunk_stamp(await reader.commits(repo, branch), await reader.trunk_runs(repo, branch))
        return checks_stamp(await reader.checks(repo, member.head))

    async def stamp_of(one: Watched, member: Member) -> str | None:
        key = member.branch if member.number == TRUNK else member.head
        if key not in stamps:
            try:
                repo = await lasting_reader(bot, urgent=False).repo(one.watch.repo.id)
                stamps[key] = await read_stamp(repo, member)
            except (GitHubError, NotFound):  # The refresh will meet it too, and account for it.
                stamps[key] = None
        return stamps[key]

    async def has_moved(one: Watched, members: Sequence[Member]) -> bool:
        for member in members:
            if await stamp_of(one, member) != member.checks_stamp:
                return True
        return False

    async def work() -> None:
        for one, members in waiting:
            if members is None or await has_moved(one, members):
                await bot.scheduler.wake(Task.REFRESH, one.watch.id)

    await asyncio.gather(*(work() for _ in range(PROBES_AT_ONCE)))
