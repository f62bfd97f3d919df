"""Reports for someone who is waiting: from Redis while they are fresh, else from GitHub."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeVar

from stackwatch.alerts.polling import stamp
from stackwatch.app.access import closed_incident_repos, resolve
from stackwatch.app.core import Core
from stackwatch.app.evidence.gather import Gathering
from stackwatch.app.evidence.pushes import unfixed_on_last_push, with_last_push
from stackwatch.app.evidence.stacks import Stacks, in_stack_order
from stackwatch.app.single_flight import Progress, SingleFlight
from stackwatch.github import NOW, GitHubReader
from stackwatch.github.admission import admit
from stackwatch.model.chat import Channel
from stackwatch.model.github import Pull, Repo
from stackwatch.model.report import Report, StackReport, TrunkReport
from stackwatch.triage.across import stack_report
from stackwatch.triage.evidence import Stack
from stackwatch.triage.lookup import Triaged
from stackwatch.triage.pull import triage
from stackwatch.triage.steps import with_idle_jobs_marked
from stackwatch.triage.trunk import triage_trunk

T = TypeVar("T")

MOST_OF_MINE = 15
INCOMPLETE_KEPT = timedelta(seconds=30)
TITLES_KEPT = timedelta(days=7)
MOST_TITLES = 50


@dataclass(frozen=True, slots=True)
class Authored:
    reports: tuple[Report, ...]
    left_out: int


class Reports:
    """One repository's reports for one channel."""

    def __init__(self, core: Core, channel: Channel, repo: Repo) -> None:
        self._core = core
        self._channel = channel
        self.repo = repo

    async def pull(
        self, number: int, *, anew: bool = False, progress: Progress[Report] | None = None
    ) -> Report:
        async def read(reader: GitHubReader, tell: Progress[Report]) -> tuple[Report, bool]:
            gathering = Gathering(self._core, reader, self.repo, Stacks(reader.aged(NOW), self.repo))
            pull = await gathering.stacks.pull(number)
            stack, _ = await asyncio.gather(gathering.stacks.of(pull), gathering.read_settings())
            [triaged] = await self._triage(gathering, [(pull, stack)], lambda found: tell(found[0].report))
            await self._remember_title(pull)
            return triaged.report, triaged.retry

        shown = await self._as_shown()
        tell = (lambda so_far: progress(shown(so_far))) if progress else None
        return shown(await self._cached(Report, f"pull:{number}", read, tell, anew=anew))

    async def stack(self, number: int, progress: Progress[StackReport] | None = None) -> StackReport:
        async def read(reader: GitHubReader, tell: Progress[StackReport]) -> tuple[StackReport, bool]:
            gathering = Gathering(self._core, reader, self.repo, Stacks(reader.aged(NOW), self.repo))
            stack = await gathering.stacks.of(await gathering.stacks.pull(number))

            def whole(found: Sequence[Triaged[Report]]) -> StackReport:
                return stack_report(self.repo, stack.trunk, found, self._core.clock())

            found = await self._triage(
                gathering, [(pull, stack) for pull in stack.pulls], lambda found: tell(whole(found))
            )
            return whole(found), any(one.retry for one in found)

        shown = await self._as_shown()

        def all_shown(report: StackReport) -> StackReport:
            return replace(report, reports=tuple(map(shown, report.reports)))

        tell = (lambda so_far: progress(all_shown(so_far))) if progress else None
        return all_shown(await self._cached(StackReport, f"stack:{number}", read, tell))

    async def trunk(
        self, branch: str | None = None, progress: Progress[TrunkReport] | None = None
    ) -> TrunkReport:
        name = branch or self.repo.default_branch

        async def read(reader: GitHubReader, tell: Progress[TrunkReport]) -> tuple[TrunkReport, bool]:
            gathering = Gathering(self._core, reader, self.repo)
            [triaged] = await gathering.run(
                lambda evidence: [triage_trunk(evidence, name)],
                live_branch=name,
                progress=lambda found: tell(found[0].report),
            )
            if gathering.failure and not triaged.report.has_results:
                raise gathering.failure
            return triaged.report, triaged.retry

        return await self._cached(TrunkReport, f"trunk:{name}", read, progress)

    async def authored(self, login: str) -> Authored:
        async def read(reader: GitHubReader, _: Progress[Authored]) -> tuple[Authored, bool]:
            stacks = Stacks(reader.aged(NOW), self.repo)
            numbers = sorted(await reader.aged(NOW).authored(self.repo, login))
            pulls = await stacks.existing(numbers[-MOST_OF_MINE:])
            gathering = Gathering(self._core, reader, self.repo, stacks)
            found = await self._triage(gathering, await in_stack_order(stacks, pulls), None)
            authored = Authored(tuple(one.report for one in found), len(numbers) - len(pulls))
            return authored, any(one.retry for one in found)

        authored = await self._cached(Authored, f"author:{login.lower()}", read)
        return replace(authored, reports=tuple(map(await self._as_shown(), authored.reports)))

    async def forget(self, number: int) -> None:
        await self._core.store.cache.drop(self._key(f"pull:{number}"))

    async def _as_shown(self) -> Callable[[Report], Report]:
        """Make the filter that drops incidents which this channel may not see. Channels share cached reports."""
        closed = await closed_incident_repos(self._core, self._channel)
        return lambda report: replace(
            report, sevs=tuple(sev for sev in report.sevs if sev.repo not in closed)
        )

    async def _triage(
        self,
        gathering: Gathering,
        subjects: Sequence[tuple[Pull, Stack]],
        progress: Callable[[Sequence[Triaged[Report]]], None] | None,
    ) -> Sequence[Triaged[Report]]:
        cache = self._core.store.cache
        unfixed = {pull.number: await unfixed_on_last_push(cache, self.repo, pull) for pull, _ in subjects}
        found = await gathering.run(
            lambda evidence: [
                with_idle_jobs_marked(evidence, triage(evidence, stack, pull.number), unfixed[pull.number])
                for pull, stack in subjects
            ],
            heads={pull.head for pull, _ in subjects},
            progress=progress,
        )
        return [await with_last_push(cache, one) for one in found]

    async def _cached(
        self,
        shape: type[T],
        name: str,
        read: Callable[[GitHubReader, Progress[T]], Awaitable[tuple[T, bool]]],
        progress: Progress[T] | None = None,
        *,
        anew: bool = False,
    ) -> T:
        core, fresh = self._core, self._core.config.fresh
        key = self._key(name)
        stored = None if anew or not fresh else await core.store.cache.get_fresh(shape, key, core.clock())
        if stored is not None and not (_has_gaps(stored) and await self._may_be_mended(key)):
            return stored
        reader = core.github.reader(urgent=True, max_age=NOW if anew else min(fresh, INCOMPLETE_KEPT))

        async def read_and_keep(tell: Progress[T]) -> T:
            generation = await core.github.refusals_generation()
            report, incomplete = await read(reader, tell)
            if fresh:
                keep = min(fresh, INCOMPLETE_KEPT) if incomplete else fresh
                await core.store.cache.put_fresh(shape, key, report, core.clock(), keep)
                if _has_gaps(report):
                    await core.store.cache.put(str, f"{key}:refusals", generation, keep + INCOMPLETE_KEPT)
            return report

        await admit()
        self.repo = await resolve(core, self._channel, self.repo.name, reader)
        shared: SingleFlight[T] | None = core.readings.get(key)
        if anew or shared is None or not shared.is_open:
            shared = core.readings[key] = SingleFlight(read_and_keep)
        return await shared.wait(progress)

    async def _may_be_mended(self, key: str) -> bool:
        """Whether `refresh` or `doctor` has voided GitHub's refusals since this report was read."""
        then = await self._core.store.cache.get(str, f"{key}:refusals")
        return then != await self._core.github.refusals_generation()

    def _key(self, name: str) -> str:
        """It includes the settings that shape a report, so that a change of one counts at once."""
        config = self._core.config
        settings = stamp((config.fresh.total_seconds(), config.break_jobs, config.sev_repos))
        return f"report:{self.repo.id}:{settings}:{name}"

    async def _remember_title(self, pull: Pull) -> None:
        titles = [one for one in await recent_titles(self._core, self.repo) if one[0] != pull.number]
        newest = ((pull.number, pull.title), *titles)[:MOST_TITLES]
        await self._core.store.cache.put(
            tuple[tuple[int, str], ...], f"titles:{self.repo.id}", newest, TITLES_KEPT
        )


def _has_gaps(report: object) -> bool:
    parts = report.reports if isinstance(report, StackReport | Authored) else (report,)
    return any(one.gaps for one in parts if isinstance(one, Report | TrunkReport))


async def recent_titles(core: Core, repo: Repo) -> tuple[tuple[int, str], ...]:
    """The PRs lately asked about, for completion."""
    return await core.store.cache.get(tuple[tuple[int, str], ...], f"titles:{repo.id}") or ()
