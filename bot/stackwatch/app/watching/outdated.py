"""Waking the watches whose verdicts trunk, a flake, an answer or a setting has put in doubt.

Trunk is read once for all of a repository's watches, and only those with a matching cause are read again.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from redis.exceptions import OutOfMemoryError

from stackwatch.alerts.outdated import disagrees, doubts
from stackwatch.alerts.polling import stamp
from stackwatch.app.access import lasting_reader
from stackwatch.app.core import Bot
from stackwatch.app.evidence.gather import Gathering
from stackwatch.app.ports import Task
from stackwatch.app.watching.read_watch import doubt_pulls
from stackwatch.model.errors import GitHubError, NotFound
from stackwatch.model.github import Outcome
from stackwatch.model.report import Report
from stackwatch.model.watch import Member
from stackwatch.store.watches import Watched
from stackwatch.triage.folding import unfolded
from stackwatch.triage.trunk import triage_trunk

TRUNK_PROBE = "trunk:"
KEPT = timedelta(days=7)
SETTINGS_KEPT = timedelta(days=365)
PAID_REQUESTS_A_POLL = 10  # On average, however busy trunk is.
MOST_WOKEN_AT_ONCE = 20  # The rest follow with the next polls, as news would have to wait behind them.


@dataclass(frozen=True, slots=True)
class TrunkMark:
    runs: str  # A stamp of its finished runs.
    causes: Mapping[str, str]  # By fingerprint: a stamp of the tests and jobs that have it.
    not_before: datetime


@dataclass(frozen=True, slots=True)
class SettingsMark:
    settings: str  # A stamp.
    changed_at: datetime | None = None


async def note_settings(bot: Bot) -> None:
    """Keep the time of the last change to the settings that a reading depends on."""
    marks, settings = bot.store.marks, stamp([bot.config.break_jobs, bot.config.sev_repos])
    mark = await marks.get(SettingsMark, "settings") or SettingsMark(settings)
    if mark.settings != settings:
        mark = SettingsMark(settings, bot.clock())
    await marks.put(SettingsMark, "settings", mark, SETTINGS_KEPT)


async def wake_outdated(bot: Bot, repo_id: int, watches: Sequence[Watched]) -> set[str]:
    """Wake each watch once for each new doubt. Return the branches that the watches' verdicts depend on."""
    cache = bot.store.marks  # If these gave way in a full Redis, each poll would wake the same watches.
    members = [
        (one.watch.id, member)
        for one in watches
        for member in one.poll_state.members
        if member.open and (member.blamed_for or member.broken_by_trunk)
    ]
    branches = {member.trunk for _, member in members}
    found = await _doubts(bot, repo_id, members, branches) if members else set()
    if (mark := await cache.get(SettingsMark, "settings")) and (since := mark.changed_at):
        older = (one for one in watches if (one.poll_state.read_at or since) < since)
        found |= {(one.watch.id, f"settings {mark.settings}") for one in older}
    known = await cache.get(frozenset[tuple[str, str]], f"doubts:{repo_id}") or frozenset()
    woken = sorted({watch_id for watch_id, _ in found - known})[:MOST_WOKEN_AT_ONCE]
    for watch_id in woken:
        await bot.scheduler.wake(Task.REFRESH, watch_id)
    if (dealt_with := frozenset(one for one in found if one in known or one[0] in woken)) != known:
        await cache.put(frozenset[tuple[str, str]], f"doubts:{repo_id}", dealt_with, KEPT)
    return branches


async def _doubts(
    bot: Bot, repo_id: int, members: Sequence[tuple[str, Member]], branches: Iterable[str]
) -> set[tuple[str, str]]:
    marks = {name: await bot.store.marks.get(TrunkMark, _key(repo_id, name)) for name in branches}
    history = bot.store.histories.of(repo_id)
    summary = await history.summary()
    flaked = [failure for flake in await history.found_flakes() for failure in flake.failures]
    flaked += (flake.failure for flake in (summary.flakes if summary else ()))
    return doubts(
        members,
        {name: mark.causes for name, mark in marks.items() if mark},
        {failure.fingerprint for failure in flaked},
    )


async def probe_trunk(bot: Bot, repo_id: int, branch: str) -> None:
    """Read a branch's causes again if one of its runs has ended."""
    cache, now = bot.store.marks, bot.clock()
    mark = await cache.get(TrunkMark, _key(repo_id, branch))
    if mark and now < mark.not_before:
        return
    reader = bot.github.reader(urgent=False, max_age=min(bot.config.poll / 2, timedelta(seconds=30)))
    with suppress(GitHubError, NotFound):  # The poll meets it too, and accounts for it.
        repo = await lasting_reader(bot, urgent=False).repo(repo_id)
        listed = await reader.trunk_runs(repo, branch)
        runs = stamp([run for run in listed if run.outcome is not Outcome.PENDING])
        if mark and mark.runs == runs:
            return
        [triaged] = await Gathering(bot, reader, repo).run(
            lambda evidence: [triage_trunk(evidence, branch)], live_branch=branch
        )
        causes = {
            cause.failure.fingerprint: stamp([cause.failure.tests, [job.name for job in cause.jobs]])
            for cause in unfolded(triaged.report.causes)
        }
        # What could not be read may still be there, and is tried again.
        whole = triaged.listed and not triaged.retry
        causes = causes if whole or not mark else {**mark.causes, **causes}
        rest = bot.config.poll * (reader.spent // PAID_REQUESTS_A_POLL + (0 if whole else 5))
        await cache.put(TrunkMark, _key(repo_id, branch), TrunkMark(runs * whole, causes, now + rest), KEPT)
        if not mark or mark.causes != causes:
            await wake_outdated(bot, repo_id, await bot.store.watches.of_repo(repo_id))


async def follow_answer(bot: Bot, reports: Iterable[Report]) -> None:
    """Wake the watches that remember a PR otherwise than somebody has just been told."""
    watches = bot.store.watches
    for report in reports:
        ids = await watches.concerned_with(report.repo.id, [f"#{report.number}"]) if report.repo else ()
        for one in filter(None, [await watches.get(watch_id) for watch_id in sorted(ids)]):
            members = (member for member in one.poll_state.members if member.number == report.number)
            if any(member.open and member.state and disagrees(member, report) for member in members):
                with suppress(OutOfMemoryError):  # A full Redis must not cost the answer.
                    await doubt_pulls(bot, one.watch.id)
                    await bot.scheduler.wake(Task.REFRESH, one.watch.id)


def _key(repo_id: int, branch: str) -> str:
    return f"trunk-causes:{repo_id}:{branch}"
