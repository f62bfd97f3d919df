"""Bringing a repository's history up to date, within a budget. It may stop at any point, and resumes there."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from stackwatch.app.collecting.read_run import RunReader
from stackwatch.app.core import Core
from stackwatch.app.evidence.repo_files import SETTINGS_LAST, conventions_of
from stackwatch.github import GitHubReader
from stackwatch.history.walks import advanced, due_walks
from stackwatch.model.github import Outcome, Repo, Run
from stackwatch.model.history import RunRecord, Unread

RUNS_AT_ONCE = 4
LOOK_AHEAD = 40  # Of the queue, for runs that are not waiting to be tried again.
SHARE_FOR_LISTING = 1 / 3

# Told how many runs have been read, and how many there were to read.
Meter = Callable[[int, int], None]


async def _always() -> bool:
    return True


class Collector:
    """One round, for which the caller holds the repository's lease. A `GitHubError` ends it, and loses nothing."""

    def __init__(
        self,
        core: Core,
        reader: GitHubReader,
        repo: Repo,
        budget: int,
        *,
        may_go_on: Callable[[], Awaitable[bool]] = _always,
        meter: Meter = lambda done, total: None,
    ) -> None:
        self._core = core
        self._reader = reader
        self._repo = repo
        self._budget = budget
        self._may_go_on = may_go_on
        self._meter = meter
        self._history = core.store.histories.of(repo.id)
        self._running: set[str] = set()

    async def run(self) -> bool:
        """Return whether there is more to do at once."""
        more_to_list = await self._list()
        return await self._read() or more_to_list

    async def _list(self) -> bool:
        history, now = self._history, self._core.clock()
        progress, floor = await history.progress(), await history.floor(now)
        walks, pages = due_walks(progress.walks, now), 0
        for place in range(len(walks)):
            while not walks[place].done and pages < self._budget * SHARE_FOR_LISTING:
                if not await self._may_go_on():
                    return False
                walk, pages = walks[place], pages + 1
                # Every walk starts at the top, which one request then serves.
                reader = self._reader.aged(self._core.clock() - now + timedelta(seconds=1) * bool(place))
                runs = await reader.runs_until(self._repo, walk.reached, walk.page)
                await self._note([run for run in runs if run.created_at >= floor])
                walks[place] = advanced(walk, runs, floor)
                progress = replace(
                    progress,
                    walks=tuple(walks),
                    listed_at=walks[0].began if walks[0].done else progress.listed_at,
                    listed_all=progress.listed_all or walks[-1].done,
                )
                await history.save_progress(progress)
        return not all(walk.done for walk in walks)

    async def _note(self, runs: Sequence[Run]) -> None:
        """Queue the runs that have ended since they were last seen."""
        self._running |= {run.head for run in runs if run.outcome is Outcome.PENDING}
        ended = [run for run in runs if run.outcome not in (Outcome.PENDING, Outcome.SKIPPED)]
        known = await self._history.find((run.created_at.date(), run.id) for run in ended)
        changed = []
        for run in ended:
            old = known.get(run.id)
            if old is None:
                changed.append(RunRecord(run))
            elif run.attempt > old.run.attempt or (
                run.attempt == old.run.attempt and run.outcome != old.run.outcome
            ):
                changed.append(replace(old, run=run, unread=Unread.JOBS, tries=0, not_before=None))
        await self._history.save(changed)

    async def _read(self) -> bool:
        history, done = self._history, 0
        runs: RunReader | None = None
        while True:
            now = self._core.clock()
            due = [
                one for one in await history.unread(LOOK_AHEAD) if not one.not_before or one.not_before <= now
            ]
            if not due:
                return False
            runs = runs or await self._run_reader()
            for start in range(0, len(due), RUNS_AT_ONCE):
                self._meter(done, done + await history.count_jobs_unread())
                if self._reader.spent >= self._budget:
                    return True
                if not await self._may_go_on():
                    return False
                done += await self._read_some(runs, due[start : start + RUNS_AT_ONCE])

    async def _run_reader(self) -> RunReader:
        summary = await self._history.summary()
        reader = self._reader.aged(SETTINGS_LAST)  # Its own takes nothing from the cache, not even a 404.
        conventions = await conventions_of(reader, self._repo, self._core.config.conventions)
        retrying = summary.retrying_jobs if summary else ()
        return RunReader(self._core, self._reader, self._repo, conventions.packages, retrying)

    async def _read_some(self, runs: RunReader, records: Sequence[RunRecord]) -> int:
        """Read these runs together, and count those whose jobs were read."""
        results = await asyncio.gather(*map(runs.read, records), return_exceptions=True)
        read = [one for one in results if isinstance(one, RunRecord)]
        await self._history.save(read)
        if error := next((one for one in results if isinstance(one, BaseException)), None):
            raise error
        if not self._reader.usage.urgent:
            await runs.list_commits(
                one.run for one in records if one.unread is Unread.JOBS and one.run.head not in self._running
            )
        unlisted = {one.run.id for one in records if one.unread is Unread.JOBS}
        return sum(one.run.id in unlisted and one.unread is not Unread.JOBS for one in read)
