"""The read-only verbs, which chat and the terminal share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, assert_never

from stackwatch.app.access import TERMINAL, is_channels_own, resolve, resolve_trunk
from stackwatch.app.collecting.collector import Meter
from stackwatch.app.collecting.on_request import Remembered
from stackwatch.app.commands.cause_ids import named_by, present_id, remembered
from stackwatch.app.commands.finding import note_shown, target_of_cause, target_of_link
from stackwatch.app.core import Core
from stackwatch.app.evidence.reports import Reports
from stackwatch.model.chat import Channel
from stackwatch.model.commands import (
    PullRef,
    Query,
    RepoRef,
    ShowBreaks,
    ShowCause,
    ShowFlaky,
    ShowHistory,
    ShowLink,
    ShowMine,
    ShowPull,
    ShowStack,
    ShowTrunk,
    ShowWhy,
    TrunkRef,
)
from stackwatch.model.errors import BadCall, GitHubError, NotFound
from stackwatch.model.findings import Kind
from stackwatch.model.message import Message
from stackwatch.model.report import Cause, Report, StackReport, TrunkReport
from stackwatch.model.watch import TRUNK
from stackwatch.triage.after_landing import landed_lately, with_broken_trunk
from stackwatch.triage.landing import is_unfinished, passes
from stackwatch.views import answer, breaks, data, history, history_data, replies, stack, trunk, why
from stackwatch.views.experiments import with_rerun_button
from stackwatch.views.notes import other_commit
from stackwatch.views.phrases import pull_ref


@dataclass(frozen=True, slots=True)
class Answer:
    message: Message
    data: Callable[[], dict[str, Any]]
    clear: bool  # For `--exit-status`.
    unfinished: bool = False  # For `--wait`.
    pulls: tuple[Report, ...] = ()  # For the watches that follow them.


@dataclass(frozen=True)
class Asker:
    core: Core
    channel: Channel = TERMINAL
    # Called with a way to render what is known so far, since most of those are never shown.
    progress: Callable[[Callable[[], Message]], None] = lambda render: None
    meter: Meter = lambda done, total: None  # For a progress bar, while history is read.
    has_verdict: Callable[[], None] = lambda: None  # Called once what is known so far is worth showing.

    async def reports(self, ref: RepoRef | None) -> Reports:
        return Reports(self.core, self.channel, await resolve(self.core, self.channel, ref))


async def _reports_for(asker: Asker, target: PullRef | TrunkRef) -> tuple[Reports, str | None]:
    """A target's reports and, for a trunk that is not the default branch, its name."""
    if isinstance(target, PullRef):
        return await asker.reports(target.repo), None
    repo, branch = await resolve_trunk(asker.core, asker.channel, target)
    return Reports(asker.core, asker.channel, repo), branch


async def ask(asker: Asker, query: Query) -> Answer:
    found = await _ask(asker, query)
    await note_shown(asker.core, asker.channel, found.pulls)
    return found


async def _ask(asker: Asker, query: Query) -> Answer:
    match query:
        case ShowCause():
            target = await target_of_cause(asker.core, asker.channel, query.id)
            return await _why(asker, ShowWhy(target, query.id))
        case ShowLink():
            return await _link(asker, query)
        case ShowPull():
            return await _pull(asker, query)
        case ShowStack():
            return await _stack(asker, query)
        case ShowWhy():
            return await _why(asker, query)
        case ShowBreaks():
            return await _breaks(asker, query)
        case ShowTrunk():
            reports, branch = await _reports_for(asker, query.trunk)
            report = await reports.trunk(branch, progress=partial(_show_errors, asker))
            return _answer(trunk.trunk(report, asker.core.clock()), lambda: data.trunk(report), report)
        case ShowMine():
            return await _mine(asker, query)
        case ShowFlaky() | ShowHistory():
            return await _remembered(asker, query)
    assert_never(query)


async def _pull(asker: Asker, query: ShowPull) -> Answer:
    clock = asker.core.clock
    if query.refresh:
        await asker.core.github.forget_refusals()
    reports = await asker.reports(query.pull.repo)
    worded = partial(
        answer.answer, with_repo=not await is_channels_own(asker.core, asker.channel, reports.repo)
    )

    def progress(so_far: Report) -> None:
        asker.progress(lambda: worded(so_far, clock()))
        if any(cause.verdict.blames_stack for cause in so_far.causes):
            asker.has_verdict()

    report = await reports.pull(query.pull.number, anew=query.refresh, progress=progress)
    if landed_lately(report):
        try:
            report = with_broken_trunk(report, await reports.trunk(report.trunk))
        except (GitHubError, NotFound) as problem:
            report = replace(report, gaps=(*report.gaps, str(problem)))
    return _answer(_with_rerun(asker, worded(report, clock()), report), lambda: data.pull(report), report)


async def _stack(asker: Asker, query: ShowStack) -> Answer:
    clock = asker.core.clock
    report = await (await asker.reports(query.pull.repo)).stack(
        query.pull.number, lambda so_far: asker.progress(lambda: stack.stack(so_far, clock()))
    )
    return _answer(stack.stack(report, clock()), lambda: data.stack(report), report)


async def _why(asker: Asker, query: ShowWhy) -> Answer:
    reports, name = await _reports_for(asker, query.target)
    number = query.target.number if isinstance(query.target, PullRef) else TRUNK
    progress = partial(_show_errors, asker)
    report = await (reports.pull(number, progress=progress) if number else reports.trunk(name, progress))
    branch = report.trunk if isinstance(report, Report) else report.branch
    words = query.cause and await present_id(
        asker.core, asker.channel, reports.repo, query.cause, report.causes
    )
    cause = why.choose(report.causes, words, pull_ref(reports.repo, number))
    known = await remembered(asker.core, asker.channel)
    can_mute = cause is not None and any(cause.id in entry.ids for _, entry in known)
    message = why.why(reports.repo, number, branch, cause, report.causes, report.gaps, can_mute=can_mute)
    return _answer(
        _with_rerun(asker, message, report, cause) if cause and isinstance(report, Report) else message,
        lambda: data.why(reports.repo, number, cause, report.gaps),
        report,
    )


async def _link(asker: Asker, link: ShowLink) -> Answer:
    """A job that failed gets `why` for its cause. Anything else gets the answer for its PR or its branch."""
    target, commit = await target_of_link(asker.core, asker.channel, link)
    reports, branch = await _reports_for(asker, target)
    report: Report | TrunkReport
    if isinstance(target, PullRef):
        report = await reports.pull(target.number)
        query: Query = ShowPull(target)
        head = report.head
    else:
        report = await reports.trunk(branch)
        query, head = ShowTrunk(target), report.tip.sha if report.tip else None
    of_run = [
        (job.id, cause)
        for cause in report.causes
        for job in cause.jobs
        if link.run and job.run_id == link.run
    ]
    cause = next((cause.id for job, cause in of_run if job == link.job or (link.why and not link.job)), None)
    found = await _ask(asker, ShowWhy(target, cause) if cause or link.why else query)
    note = other_commit(commit, head) if commit else ()
    return replace(found, message=replace(found.message, footer=(*note, *found.message.footer)))


async def _breaks(asker: Asker, query: ShowBreaks) -> Answer:
    reports, branch = await _reports_for(asker, query.target)

    def progress(so_far: StackReport | TrunkReport) -> None:
        asker.progress(lambda: replies.still_reading([one.cause for one in breaks.breaks_of(so_far)]))

    of_stack = None
    if isinstance(query.target, PullRef):
        of_stack = await reports.stack(query.target.number, progress)
        progress(of_stack)
    of_trunk = await (reports.trunk(of_stack.trunk) if of_stack else reports.trunk(branch, progress))
    first_seen = {
        entry.cause.id: entry.first_seen
        for watch, entry in await remembered(asker.core, asker.channel)
        if watch.repo.id == reports.repo.id and not entry.fixed_at
    }
    message = breaks.breaks(of_stack, of_trunk, first_seen)
    return _answer(message, lambda: data.breaks(of_stack, of_trunk), of_stack or of_trunk)


async def _mine(asker: Asker, query: ShowMine) -> Answer:
    login = query.login
    if login is None:
        raise BadCall("I don't know your GitHub login. Give it once: /ci mine LOGIN.")
    reports = await asker.reports(None)
    found = await reports.authored(login)
    return _answer(
        stack.mine(reports.repo, login, found.reports, found.left_out, asker.core.clock()),
        lambda: data.mine(reports.repo, login, found.reports, found.left_out),
        *found.reports,
    )


async def _remembered(asker: Asker, query: ShowFlaky | ShowHistory) -> Answer:
    core, repo = asker.core, await resolve(asker.core, asker.channel, query.repo)

    def meter(done: int, total: int) -> None:
        asker.meter(done, total)
        asker.progress(lambda: history.reading(done, total))

    source = Remembered(core, repo, meter, in_chat=asker.channel != TERMINAL)
    if isinstance(query, ShowFlaky):
        flakes = await source.flaky()
        return Answer(
            history.flaky(flakes, core.clock()), lambda: history_data.flaky(flakes), not flakes.flakes
        )
    past = await source.history(query.words, await named_by(core, asker.channel, repo, query.words))
    is_mended = all(episode.fixed_by for episode in past.episodes)
    return Answer(history.history(past, core.clock()), lambda: history_data.history(past), is_mended)


def _with_rerun(asker: Asker, message: Message, report: Report, cause: Cause | None = None) -> Message:
    return with_rerun_button(message, report, cause) if asker.core.config.rerun_users else message


def _answer(
    message: Message, as_json: Callable[[], dict[str, Any]], *about: Report | StackReport | TrunkReport
) -> Answer:
    pulls = [pull for one in about for pull in (one.reports if isinstance(one, StackReport) else (one,))]
    reports = tuple(one for one in pulls if isinstance(one, Report))
    return Answer(message, as_json, all(map(passes, about)), any(map(is_unfinished, about)), reports)


def _show_errors(asker: Asker, so_far: Report | TrunkReport) -> None:
    found = [cause for cause in so_far.causes if cause.failure.kind is not Kind.OPAQUE]
    asker.progress(lambda: replies.still_reading(found))
