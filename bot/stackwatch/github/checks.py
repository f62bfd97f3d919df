"""Reading a commit's CI from lists that GitHub updates separately, any of which may fail."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeVar

from stackwatch.github import join, payloads
from stackwatch.github.api import Target, Usage
from stackwatch.github.join import Gap
from stackwatch.github.pages import KEEP, NOW, Pages, Shape, is_fresh
from stackwatch.github.payloads import CheckRow, RunRow
from stackwatch.github.replacing import newest_runs, runs_worth_listing
from stackwatch.github.targets import RepoUrls, quoted
from stackwatch.github.wire import Unreachable
from stackwatch.github.workflows import with_workflow_names
from stackwatch.model.errors import BadCredentials, Forbidden, GitHubError, NotFound, Problem, RateLimited
from stackwatch.model.github import Checks, Cla, Job, Outcome, Repo

T = TypeVar("T")

RUNS = Shape("run", RunRow, payloads.run, "workflow_runs")
JOBS = Shape("job", Job, payloads.job, "jobs")
CHECK_RUNS = Shape("check_run", CheckRow, payloads.check_run, "check_runs")
STATUSES = Shape("status", Job, payloads.status, "statuses")

MOST_PAGES = 30
MOST_RUNS_GITHUB_LISTS = 1000
MOST_RUNS_LISTED_ONE_BY_ONE = 60
LISTS_AGREE_AFTER = timedelta(minutes=5)
LIST_AGAIN_AFTER = timedelta(hours=1)
REFUSAL_LASTS = timedelta(minutes=10)

STILL_CHANGING = Gap("GitHub's lists of runs and jobs were changing while they were read.", retry=True)
NO_CHECKS_PERMISSION = Gap(
    "The GitHub token lacks the permission “Checks: read”, so checks from other apps cannot be seen.",
    retry=False,
)


@dataclass(frozen=True, slots=True)
class StoredChecks:
    checks: Checks
    runs: tuple[RunRow, ...]
    at: datetime
    rests_until: datetime | None  # Until then, an unchanged list of runs stands for the whole.
    has_statuses: bool = True
    generation: str = ""  # Its gaps may be refusals: see `Refusals`.


@dataclass(frozen=True, slots=True)
class ListOutcome:
    """What came of asking for one list."""

    gap: Gap | None = None
    problem: Problem | None = None


class CommitReader:
    """One reading. Its lists are always asked for anew, the runs first.

    Jobs listed after their run was seen to end are all there, which the other order cannot promise.
    """

    def __init__(self, pages: Pages, usage: Usage, repo: Repo, sha: str) -> None:
        self._pages = pages
        self._usage = usage
        self._repo = repo
        self._sha = sha
        self._urls = RepoUrls.of(pages.api.wire, repo.name)
        self._commit = f"/commits/{quoted(sha)}"

    async def read(
        self, max_age: timedelta, *, thorough: bool, statuses: bool, only_actions: bool = False
    ) -> Checks:
        cache, now = self._pages.cache, self._pages.api.clock()
        key, keep = reading_key(self._pages, self._repo.id, self._sha), max(KEEP, max_age)
        before = await cache.get(StoredChecks, key)
        if before and statuses and not before.has_statuses:
            before = None
        generation = self._pages.api.refusals.generation
        if before and before.checks.gaps and before.generation != await generation():
            before = replace(before, checks=replace(before.checks, retry=True), rests_until=None)
        statuses = before.has_statuses if before else statuses
        if before and not before.checks.retry and is_fresh(before.at, now, max_age):
            return before.checks
        runs, listed = await self._runs()
        if isinstance(listed.problem, Unreachable | RateLimited | BadCredentials):
            raise listed.problem
        resting = before and before.rests_until and now < before.rests_until and not thorough
        if before and only_actions:  # Its jobs cannot change unless its runs do.
            resting = bool(runs) and not (before.checks.retry or before.checks.unfinished)
        if before and resting and not listed.gap and runs == before.runs:
            await cache.put(StoredChecks, key, replace(before, at=now), keep)
            return before.checks
        if listed.problem and before:
            runs = before.runs  # Still good for naming jobs, and for telling which were superseded.
        checks = await self._list_jobs(runs, listed, now, with_statuses=statuses)
        stored = StoredChecks(checks, runs, now, _rests_until(checks, before, now), statuses)
        if checks.gaps:
            stored = replace(stored, generation=await generation())
        await cache.put(StoredChecks, key, stored, keep)
        return checks

    async def _list_jobs(
        self, runs: Sequence[RunRow], listed: ListOutcome, now: datetime, *, with_statuses: bool
    ) -> Checks:
        (check_runs, checked), (statuses, stated) = await asyncio.gather(
            self._check_runs(), self._statuses(with_statuses)
        )
        if listed.problem and checked.problem and (stated.problem or not with_statuses):
            raise listed.problem
        strays = join.jobs_of_unlisted_runs(runs, check_runs)
        if not listed.gap and any(_is_recent(job, now) for job in strays):
            strays = join.jobs_of_unlisted_runs([*runs, *await self._runs_of_bots()], check_runs)
        # Where Actions is switched off there is no list of runs, and none is missed.
        without_actions = isinstance(listed.problem, NotFound) and not checked.gap and not strays and not runs
        gaps = [None if without_actions else listed.gap, stated.gap]
        runs = [row for row in runs if not join.is_filed_under_the_tip(row.run, self._repo.default_branch)]
        explained = join.runs_failed_by_a_check(runs, check_runs)
        if isinstance(checked.problem, Forbidden):
            runs = runs_worth_listing(runs)
            doubtful = [row for row in runs if row.conclusion not in join.NEVER_HAS_JOBS]
            # With Actions refused too, no job can be seen: that is an outage, not all that there is to list.
            gaps.append(replace(NO_CHECKS_PERMISSION, retry=isinstance(listed.problem, Forbidden)))
        else:
            doubtful = []
            gaps.append(checked.gap)
        jobs = join.jobs_by_run(runs, check_runs)
        if not checked.gap:
            suspect = {*newest_runs(runs), *(row for row in runs if row.run.attempt > 1)}
            doubtful = [row for row in runs if row in suspect and join.is_in_doubt(row, jobs[row.run.id])]
        others = [*strays, *join.outside_jobs(check_runs, statuses)]
        if doubtful:
            gaps += await self._ask_each_run(doubtful, jobs, explained)
            others += _take_published(jobs, {row.job.id for row in check_runs if row.job.provider.is_outside})
        if not listed.gap and any(_is_recent(job, now) for job in strays):
            gaps.append(STILL_CHANGING)
        url = self._repo.commit_url(self._sha)
        checks = join.join(self._sha, url, runs, jobs, others, [gap for gap in gaps if gap], explained)
        return replace(checks, lacks_only_statuses=[gap for gap in gaps if gap and gap.retry] == [stated.gap])

    async def _ask_each_run(
        self, doubtful: Sequence[RunRow], jobs: dict[int, Sequence[Job]], explained: set[int]
    ) -> list[Gap | None]:
        """Replace these runs' entries in `jobs` with their own lists."""
        gaps: list[Gap | None] = []
        worst_first = sorted(doubtful, key=lambda row: row.run.outcome is not Outcome.FAILED)
        asked = worst_first[:MOST_RUNS_LISTED_ONE_BY_ONE]
        if len(asked) < len(doubtful):
            gaps.append(
                Gap(f"The jobs of only {len(asked)} of {len(doubtful)} workflow runs were read.", False)
            )
        for row, (own, result) in zip(asked, await asyncio.gather(*map(self._jobs, asked)), strict=True):
            gaps.append(result.gap)
            if not result.gap:
                jobs[row.run.id] = own
        # A re-run that began meanwhile empties a run's list, which must not pass for its result.
        asked = [row for row in asked if row.run.id not in explained]
        if unexplained := [row for row in asked if join.is_in_doubt(row, jobs[row.run.id])]:
            again, result = await self._runs()
            if result.gap or any(row not in again for row in unexplained):
                gaps.append(result.gap or STILL_CHANGING)
        return gaps

    async def _runs(self) -> tuple[tuple[RunRow, ...], ListOutcome]:
        target = self._target("/actions/runs", "the workflow runs", "Actions: read", head_sha=self._sha)
        rows, result = await self._list(target, RUNS, lambda row: row.run.id)
        try:
            return await with_workflow_names(rows, self._pages, self._usage, self._urls), result
        except (GitHubError, NotFound) as problem:
            return rows, ListOutcome(result.gap or _gap(problem))

    async def _runs_of_bots(self) -> list[RunRow]:
        """List the runs again, for those that do not count. On a busy tip, one starts between any two requests."""
        runs, _ = await self._runs()
        return [row for row in runs if join.is_filed_under_the_tip(row.run, self._repo.default_branch)]

    async def _check_runs(self) -> tuple[tuple[CheckRow, ...], ListOutcome]:
        target = self._target(f"{self._commit}/check-runs", "the jobs", "Checks: read")
        # Each refusal costs quota, and a fine-grained token would be refused on every poll.
        cache, now, key = (
            self._pages.cache,
            self._pages.api.clock(),
            self._pages.key(f"no checks {self._repo.id} {await self._pages.api.refusals.generation()}"),
        )
        refused_at = None if self._usage.urgent else await cache.get(datetime, key)
        if refused_at and is_fresh(refused_at, now, REFUSAL_LASTS):
            return (), ListOutcome(NO_CHECKS_PERMISSION, Forbidden(NO_CHECKS_PERMISSION.text))
        rows, result = await self._list(target, CHECK_RUNS, lambda row: row.job.id)
        if isinstance(result.problem, Forbidden):
            await cache.put(datetime, key, now, REFUSAL_LASTS)
        return rows, result

    async def _statuses(self, wanted: bool) -> tuple[tuple[Job, ...], ListOutcome]:
        if not wanted:
            return (), ListOutcome()
        target = self._target(f"{self._commit}/status", "the statuses", "Commit statuses: read")
        return await self._list(target, STATUSES, lambda job: job.id)

    async def _jobs(self, row: RunRow) -> tuple[tuple[Job, ...], ListOutcome]:
        target = self._target(f"/actions/runs/{row.run.id}/jobs", "the jobs", "Actions: read")
        return await self._list(target, JOBS, lambda job: job.id)

    def _target(self, path: str, what: str, permission: str, **query: str) -> Target:
        return self._urls.listing(path, f"{what} of {self._sha[:7]}", permission, **query)

    async def _list(
        self, target: Target, shape: Shape[T], id_of: Callable[[T], int]
    ) -> tuple[tuple[T, ...], ListOutcome]:
        try:
            listing = await self._pages.all(target, shape, self._usage, NOW, cap=MOST_PAGES)
        except (GitHubError, NotFound) as problem:
            return (), ListOutcome(_gap(problem), problem)
        # Rows move between pages while CI runs, so one may come twice and another not at all.
        rows = tuple(sorted({id_of(row): row for row in listing.rows}.values(), key=id_of))
        if listing.capped or (
            len(rows) < (listing.total or 0) and len(listing.rows) == MOST_RUNS_GITHUB_LISTS
        ):
            return rows, ListOutcome(
                Gap(f"Only the first {len(rows):,} of {target.what} could be read.", retry=False)
            )
        return rows, ListOutcome(STILL_CHANGING if len(rows) < (listing.total or 0) else None)


def reading_key(pages: Pages, repo_id: int, sha: str) -> str:
    return pages.key(f"checks {repo_id} {sha}")


def _take_published(jobs: dict[int, Sequence[Job]], known: set[int]) -> list[Job]:
    """Take the checks that workflows published out of the runs' own lists, and return those not yet known."""
    listed = [job for own in jobs.values() for job in own]
    for run_id, own in jobs.items():
        jobs[run_id] = [job for job in own if not job.provider.is_outside and job.id not in known]
    unknown = (job for job in listed if job.provider.is_outside and not known)
    return list({job.short_name: job for job in sorted(unknown, key=lambda job: job.id)}.values())


def _gap(problem: Problem) -> Gap:
    return Gap(str(problem), retry=not isinstance(problem, Forbidden))


def _is_recent(job: Job, now: datetime) -> bool:
    return job.finished_at is None or now - job.finished_at < LISTS_AGREE_AFTER


def _rests_until(checks: Checks, before: StoredChecks | None, now: datetime) -> datetime | None:
    """Only Actions shows in the list of runs, so a commit on which anything else reports never rests."""
    has_others = checks.cla is Cla.MISSING or any(job.provider.is_outside for job in checks.jobs)
    if checks.retry or checks.unfinished or has_others or not checks.runs:
        return None
    settles_at = max(run.updated_at for run in checks.runs) + LISTS_AGREE_AFTER
    if now >= settles_at:
        return now + LIST_AGAIN_AFTER
    # Outside checks such as coverage report just after the last job, so look once more by then.
    return settles_at if before and before.checks == checks else None
