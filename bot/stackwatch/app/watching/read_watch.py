"""Reading all that one watch follows."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from stackwatch.alerts.absence import awaiting_a_fix
from stackwatch.alerts.landings import is_tested, with_what_it_broke
from stackwatch.alerts.outdated import blamed_for, broken_by_trunk, marked_known
from stackwatch.alerts.polling import checks_stamp, has_changed, pull_stamp, slowdown, trunk_stamp
from stackwatch.alerts.snapshot import Subject, WatchSnapshot, subject_of
from stackwatch.app.access import closed_incident_repos
from stackwatch.app.core import Core
from stackwatch.app.evidence.gather import Gathering
from stackwatch.app.evidence.pushes import unfixed_on_last_push, with_last_push
from stackwatch.app.evidence.stacks import MOST_PULLS, Stacks, in_stack_order
from stackwatch.app.watching.members import lately_updated, members_of
from stackwatch.github import NOW, GitHubReader
from stackwatch.model.break_counts import BreakCount
from stackwatch.model.errors import GitHubError
from stackwatch.model.github import TRUNKS_EVENTS, Checks, Provider, Pull, PullState
from stackwatch.model.message import Message
from stackwatch.model.report import Report, TrunkReport, Verdict
from stackwatch.model.watch import TRUNK, Ledger, Member, PollRate, PollState, Scope, Watch
from stackwatch.triage.branch import Branch
from stackwatch.triage.break_counts import counts_of_stack
from stackwatch.triage.evidence import ChecksOf, HistoryOf, RecentRuns
from stackwatch.triage.landing import is_unfinished
from stackwatch.triage.lookup import EvidenceLookup, Triaged
from stackwatch.triage.pull import triage
from stackwatch.triage.steps import with_idle_jobs_marked
from stackwatch.triage.trunk import triage_trunk
from stackwatch.views import answer, news, personal
from stackwatch.views.gaps import gap_text

LANDED_FOLLOWED_FOR = timedelta(hours=12)
RUNS_APPEAR_WITHIN = timedelta(minutes=10)
MOST_SHARED_AGE = timedelta(seconds=30)
UNCHANGED_PULLS_KEPT = timedelta(hours=12)
VERDICT_AWAITED_FOR = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class WatchUpdate:
    """What one reading of a watch found: the snapshot for its ledger, its poll state and its card."""

    snapshot: WatchSnapshot
    poll_state: PollState
    card: Message
    reports: tuple[Report, ...] = ()
    failure: GitHubError | None = None  # Why some job could not be listed, or some log read.
    over: bool = False
    trunk: TrunkReport | None = None
    last_word: Message | None = None  # In place of saying that the watch has ended.


def shared_reader(core: Core) -> GitHubReader:
    return core.github.reader(urgent=False, max_age=min(core.config.poll / 2, MOST_SHARED_AGE))


async def read_watch(core: Core, watch: Watch, poll_state: PollState, ledger: Ledger) -> WatchUpdate:
    """Triage all that a watch follows.

    Its own PRs are read anew, and what many watches share may be half a poll old.
    """
    reader = shared_reader(core)
    if watch.scope is Scope.TRUNK:
        return await _trunk(core, reader, watch)
    now = core.clock()
    kept = UNCHANGED_PULLS_KEPT * slowdown(sum((await core.store.watches.count_members()).values()))
    unchanged = await _are_pulls_unchanged(core, reader, watch, poll_state, now, kept)
    stacks = Stacks(reader.aged(kept if unchanged else NOW), watch.repo)
    pulls, strangers = await members_of(reader, stacks, watch, poll_state)
    followed = [pull for pull in pulls if _is_followed(pull, now) or watch.scope is Scope.VERDICT]
    left_out = max(len(followed) - MOST_PULLS, 0)
    followed = sorted(followed, key=lambda pull: (pull.state is PullState.OPEN, pull.updated_at))[left_out:]
    subjects = await in_stack_order(stacks, followed)
    # A bot rewrites its comment without the PR changing.
    comments = Stacks(reader.aged(NOW), watch.repo) if unchanged else stacks
    gathering = Gathering(core, reader, watch.repo, comments)
    unfixed = {
        pull.number: awaiting_a_fix(ledger, pull.number)
        + await unfixed_on_last_push(core.store.cache, watch.repo, pull)
        for pull, _ in subjects
    }
    found = await gathering.run(
        lambda evidence: [
            with_idle_jobs_marked(evidence, triage(evidence, stack, pull.number), unfixed[pull.number])
            for pull, stack in subjects
        ],
        heads={pull.head for pull in followed},
        thorough=not unchanged,
    )
    found = [await with_last_push(core.store.cache, one) for one in found]
    by_number = {pull.number: pull for pull in followed}
    if watch.scope is Scope.VERDICT:
        return await _verdict(core, watch, gathering, pulls[0], found[0])
    found = [one for one in found if one.report.pull_state is not PullState.CLOSED]
    reports = tuple(one.report for one in found)
    followed = [by_number[report.number or 0] for report in reports]
    members = [_member(gathering, pull, report) for pull, report in zip(followed, reports, strict=True)]
    others = [_member(gathering, pull, None) for pull in pulls if pull not in followed]
    seen = [_subject(gathering, one, member) for one, member in zip(found, members, strict=True)]
    if watch.scope is Scope.QUEUE:
        in_queue = {run.id for run in await reader.runs(watch.repo, event="merge_group")}
        seen = [_only_runs(one, in_queue) for one in seen]
    tested = {member.number for member in poll_state.members if member.landing_tested}
    landings = _Landings(core, reader, watch)
    for place, (pull, report) in enumerate(zip(followed, reports, strict=True)):
        if report.pull_state is PullState.LANDED:
            is_done = pull.number in tested or watch.scope is Scope.BOTS  # Its channel watches trunk itself.
            if not is_done:
                seen[place], is_done = await landings.look(seen[place], report, now - (pull.closed_at or now))
            members[place] = replace(members[place], landing_tested=is_done)
    awaited = any(cause.awaits_trunk for report in reports for cause in report.causes) or any(
        subject.landed and not member.landing_tested for subject, member in zip(seen, members, strict=True)
    )
    snapshot = WatchSnapshot(
        tuple(seen),
        all(one.listed for one in found) and not any(stack.gaps for _, stack in subjects),
        any(one.retry for one in found),
    )
    if snapshot.retry:  # What could not be read anew is still there as it was.
        await doubt_pulls(core, watch.id)
    # A log that is still missing this long after its PR landed is not worth keeping the watch for.
    just_landed = any(now - (pull.closed_at or now) < RUNS_APPEAR_WITHIN for pull in followed)
    may_say_more = snapshot.retry and (just_landed or not snapshot.listed or gathering.failure is not None)
    counts = counts_of_stack(reports) if watch.scope is Scope.STACK else ()
    notes = [f"Only the {MOST_PULLS} PRs updated last are followed."] if left_out else []
    return WatchUpdate(
        snapshot,
        PollState((*others, *members), _poll_rate(snapshot, awaited), strangers, now, _numbers(counts)),
        news.card(watch, reports, notes),
        reports,
        gathering.failure
        or next((GitHubError(gap_text(one.report.gaps[0])) for one in found if not one.listed), None),
        over=watch.scope is Scope.STACK and not (awaited or may_say_more or any(one.open for one in members)),
    )


class _Landings:
    """Looks for landed PRs on trunk, reading each branch once."""

    def __init__(self, core: Core, reader: GitHubReader, watch: Watch) -> None:
        self._gathering = Gathering(core, reader, watch.repo)
        self._read: dict[str, Triaged[TrunkReport]] = {}

    async def look(self, subject: Subject, report: Report, age: timedelta) -> tuple[Subject, bool]:
        """Add what the PR broke on trunk, and say whether trunk has finished testing it."""
        gathering, name = self._gathering, report.trunk
        if name not in self._read:
            [self._read[name]] = await gathering.run(lambda evidence: [triage_trunk(evidence, name)])
        triaged = self._read[name]
        branch = Branch(EvidenceLookup(gathering.evidence, name), name)
        tip = gathering.answer_to(ChecksOf(triaged.report.tip.sha)) if triaged.report.tip else None
        may_say_more = triaged.retry and (age < RUNS_APPEAR_WITHIN or gathering.failure is not None)
        is_done = not may_say_more and is_tested(report.landed_as, branch.commits, branch.runs, tip, age)
        # Nothing is told from a red job whose log may be a minute away.
        causes = tuple(cause for cause in triaged.report.causes if is_done or not cause.may_clear_up)
        trunk = subject_of(TRUNK, causes, triaged, name)
        return with_what_it_broke(subject, report.landed_as, trunk), is_done


async def _verdict(
    core: Core, watch: Watch, gathering: Gathering, pull: Pull, triaged: Triaged[Report]
) -> WatchUpdate:
    """Read for `notify`, whose watch has no ledger to keep and ends with the answer."""
    report, now = triaged.report, core.clock()
    unread = not triaged.listed or gathering.failure is not None
    is_known = report.pull_state is not PullState.OPEN or not (unread or is_unfinished(report))
    closed = await closed_incident_repos(core, watch.channel)
    shown = answer.answer(
        replace(report, sevs=tuple(sev for sev in report.sevs if sev.repo not in closed)), now
    )
    rate = PollRate.EVERY_POLL if triaged.retry else PollRate.NOW_AND_THEN
    return WatchUpdate(
        WatchSnapshot(()),
        PollState((_member(gathering, pull, report),), rate, read_at=now),
        shown,
        failure=gathering.failure,
        over=is_known or now - watch.created_at >= VERDICT_AWAITED_FOR,
        last_word=personal.verdict(shown, watch, gave_up=not is_known),
    )


async def doubt_pulls(core: Core, watch_id: str) -> None:
    """Make a watch's next reading ask for all its PRs anew, as one may have changed."""
    await core.store.cache.drop(f"pulls-read:{watch_id}")


async def _are_pulls_unchanged(
    core: Core, reader: GitHubReader, watch: Watch, poll_state: PollState, now: datetime, kept: timedelta
) -> bool:
    """Whether nothing has cast doubt on them since they were last read anew.

    Asking is not free: a PR's ETag covers its repository, and so changes with anybody's push.
    """
    cache, key = core.store.cache, f"pulls-read:{watch.id}"
    began = await cache.get_fresh(datetime, key, now)
    if began and poll_state.read_at and began <= poll_state.read_at:
        updated = await lately_updated(reader, watch)
        if updated is not None and not has_changed(
            watch, poll_state, {pull.number: pull for pull in updated}
        ):
            return True
    # Noted before the reading, so that a doubt cast during it stands.
    await cache.put_fresh(datetime, key, now, now, kept)
    return False


def _is_followed(pull: Pull, now: datetime) -> bool:
    """Whether a PR is open or closed lately. A closed one may have landed, and its failures may reach trunk."""
    return pull.state is PullState.OPEN or now - (pull.closed_at or pull.updated_at) < LANDED_FOLLOWED_FOR


def _member(gathering: Gathering, pull: Pull, report: Report | None) -> Member:
    checks = gathering.answer_to(ChecksOf(pull.head)) if report else None
    return Member(
        pull.number,
        pull.title,
        pull.head,
        pull.head_ref,
        open=pull.state is PullState.OPEN,
        state=report.state if report else None,
        # Runs take a moment to appear after a push, so a head with none yet counts as unfinished for a while.
        unfinished=checks is not None
        and (
            checks.unfinished
            or (not checks.jobs and gathering.evidence.now - pull.updated_at < RUNS_APPEAR_WITHIN)
        ),
        pull_stamp=pull_stamp(pull),
        checks_stamp=checks_stamp(checks),
        native_stack=pull.native_stack,
        trunk=report.trunk if report else "",
        blamed_for=blamed_for(report) if report else (),
        known=marked_known(report) if report else (),
        broken_by_trunk=broken_by_trunk(report) if report else (),
        active_at=max([pull.updated_at, *(run.updated_at for run in (checks.runs if checks else ()))]),
    )


def _numbers(counts: Iterable[BreakCount]) -> tuple[BreakCount, ...]:
    """Keep what the digest shows. Every poll loads it."""
    kept = tuple(BreakCount(one.pull, one.breaks, one.limits, at_least=one.at_least) for one in counts)
    return kept if any(one.looked for one in kept) else ()


def _subject(gathering: Gathering, triaged: Triaged[Report], member: Member) -> Subject:
    report = triaged.report
    landed = report.pull_state is PullState.LANDED
    checks, finished = gathering.answer_to(ChecksOf(member.head)), not member.unfinished
    if (
        checks and checks.lacks_only_statuses
    ):  # A red job is news all the same, but a missing one proves nothing.
        triaged, finished = replace(triaged, listed=True), False
    return subject_of(
        member.number, report.causes, triaged, report.trunk,
        landed=landed, stack=report.stack, finished=finished,
    )  # fmt: skip


def _only_runs(subject: Subject, runs: Container[int | None]) -> Subject:
    """Keep the causes that one of these runs has."""
    causes = (cause for cause in subject.causes if any(job.run_id in runs for job in cause.jobs))
    return replace(subject, causes=tuple(causes))


def _less_statuses(trunk: Subject) -> Subject:
    """A red job is news while some commit's statuses cannot be listed. An older commit's status may be outdated."""
    results = {name: one for name, one in trunk.results.items() if one.job.provider is not Provider.STATUS}
    causes = (cause for cause in trunk.causes if all(job.name in results for job in cause.jobs))
    return replace(trunk, causes=tuple(causes), results=results)


def _poll_rate(snapshot: WatchSnapshot, awaits_trunk: bool) -> PollRate:
    if snapshot.retry or not snapshot.listed or awaits_trunk:
        return PollRate.EVERY_POLL
    causes = [cause for subject in snapshot.subjects for cause in subject.causes]
    # These rest on Dr. CI's comment, on trunk or on other PRs, which change with no sign on the stack itself.
    unsettled = (Verdict.UNKNOWN, Verdict.ELSEWHERE, Verdict.UNSTABLE, Verdict.KNOWN)
    if any(not cause.source.comparable or cause.verdict in unsettled for cause in causes):
        return PollRate.NOW_AND_THEN
    return PollRate.SELDOM


async def _trunk(core: Core, reader: GitHubReader, watch: Watch) -> WatchUpdate:
    name = watch.trunk
    gathering = Gathering(core, reader, watch.repo)
    [triaged] = await gathering.run(lambda evidence: [triage_trunk(evidence, name)], live_branch=name)
    report = triaged.report
    subject = subject_of(TRUNK, report.causes, triaged, name)
    if any(
        isinstance(one, Checks) and one.lacks_only_statuses for one in gathering.evidence.answers.values()
    ):
        subject, triaged = _less_statuses(subject), replace(triaged, listed=False)
    snapshot = WatchSnapshot((subject,), triaged.listed, triaged.retry)
    commits = gathering.answer_to(HistoryOf(name)) or ()
    runs = [run for event in TRUNKS_EVENTS for run in gathering.answer_to(RecentRuns(name, event)) or ()]
    tip = report.tip.sha if report.tip else ""
    checks = gathering.answer_to(ChecksOf(tip))
    member = Member(
        TRUNK, name, tip, name, open=True, unfinished=True, checks_stamp=trunk_stamp(commits, runs)
    )
    # A job can fail long before its run ends, and the list of runs does not show that.
    busy = triaged.retry or not triaged.listed or (checks is not None and checks.unfinished)
    poll_state = PollState(
        (member,),
        PollRate.EVERY_POLL if busy else PollRate.NOW_AND_THEN,
        read_at=core.clock(),
        break_counts=_numbers(filter(None, [report.break_count])),
    )
    unlisted = (
        None if triaged.listed else GitHubError(next(map(gap_text, report.gaps), "GitHub could not be read."))
    )
    return WatchUpdate(
        snapshot,
        poll_state,
        news.trunk_card(watch, report),
        failure=gathering.failure or unlisted,
        trunk=report,
    )
