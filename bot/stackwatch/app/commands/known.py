"""`known`: marking one of trunk's failures for the whole repository, so that it stops clouding every PR."""

from datetime import timedelta

from stackwatch.app.commands.call import Call
from stackwatch.app.commands.cause_ids import remembered
from stackwatch.app.evidence.reports import Reports, recent_titles
from stackwatch.app.ports import Task
from stackwatch.model.commands import ListKnown, MarkKnown, UnmarkKnown
from stackwatch.model.errors import BadCall, NotFound
from stackwatch.model.findings import Kind
from stackwatch.model.known import KnownFailure
from stackwatch.model.message import Message
from stackwatch.model.report import Cause, Verdict
from stackwatch.triage.landing import breaks_trunk
from stackwatch.views import known as words

MARKED_FOR = timedelta(days=14)
MOST_MARKS = 50
MOST_RECENT_PULLS_READ = 2


async def mark(call: Call, command: MarkKnown) -> Message:
    bot, request, now = call.bot, call.request, call.bot.clock()
    _refuse_strangers(call)
    reports = await call.asker.reports(None)
    cause = await _of_trunk(call, reports, command.cause)
    others = [one for one in await _current(call, reports) if one.id != cause.id]
    if len(others) >= MOST_MARKS:
        raise BadCall(f"A repository can have {MOST_MARKS} known failures. End one first: see /ci known.")
    person = await bot.store.people.get(request.channel.platform, request.user)
    failure = cause.failure
    known = KnownFailure(
        reports.repo.id,
        cause.id,
        failure.fingerprint,
        failure.title,
        failure.tests,
        tuple(job.name for job in cause.jobs),
        person.login if person else f"{request.channel.platform.capitalize()} user {request.user}",
        command.note,
        now + (command.duration or MARKED_FOR),
    )
    await bot.store.known.save(known)
    await _judge_again(call, reports, known)
    return words.marked(reports.repo, known)


async def unmark(call: Call, command: UnmarkKnown) -> Message:
    _refuse_strangers(call)
    reports = await call.asker.reports(None)
    known = next((one for one in await _current(call, reports) if one.id == command.cause), None)
    if known is None:
        raise NotFound(
            f"The cause {command.cause} is not marked as known in {reports.repo.name}: see /ci known."
        )
    await call.bot.store.known.remove(known)
    await _judge_again(call, reports, known)
    return words.unmarked(known)


async def list_known(call: Call, command: ListKnown) -> Message:
    reports = await call.asker.reports(None)
    return words.listing(reports.repo, await _current(call, reports))


def _refuse_strangers(call: Call) -> None:
    if call.request.may_be_a_stranger:
        raise BadCall(
            "A mark counts in every server that has invited me, so I take none until the operator has named "
            "their own in DISCORD_GUILDS."
        )


async def _current(call: Call, reports: Reports) -> list[KnownFailure]:
    """A repository's marks. Those that have run out are deleted on the way."""
    store, now = call.bot.store.known, call.bot.clock()
    marks = await store.of_repo(reports.repo.id)
    for one in marks:
        if one.until <= now:
            await store.remove(one)
    return [one for one in marks if one.until > now]


async def _of_trunk(call: Call, reports: Reports, cause_id: str) -> Cause:
    """Find a cause that trunk has, or that shows no error of its own in jobs that trunk fails."""
    red = [cause for cause in (await reports.trunk()).causes if breaks_trunk(cause)]
    if found := next((cause for cause in red if cause.id == cause_id), None):
        return found
    seen = await _on_a_pull(call, reports, cause_id)
    if seen and seen.verdict.blames_stack:
        raise BadCall(
            f"The cause {cause_id} starts in a PR, and only a failure of trunk can be marked as known."
        )
    red_jobs = {_short_name(job.name) for cause in red for job in cause.jobs}
    if (
        seen
        and seen.verdict in (Verdict.UNKNOWN, Verdict.KNOWN)
        and seen.failure.kind is Kind.OPAQUE
        and {_short_name(job.name) for job in seen.jobs} <= red_jobs
    ):
        return seen
    raise NotFound(
        f"{reports.repo.default_branch} has no cause {cause_id} now, and only a failure of trunk can be marked "
        "as known: see /ci trunk."
    )


async def _on_a_pull(call: Call, reports: Reports, cause_id: str) -> Cause | None:
    for watch, entry in await remembered(call.bot, call.request.channel):
        if (
            watch.repo.id == reports.repo.id
            and entry.cause.id == cause_id
            and entry.open
            and not entry.fixed_at
        ):
            return entry.cause
    for number, _ in (await recent_titles(call.bot, reports.repo))[:MOST_RECENT_PULLS_READ]:
        if found := next((one for one in (await reports.pull(number)).causes if one.id == cause_id), None):
            return found
    return None


async def _judge_again(call: Call, reports: Reports, known: KnownFailure) -> None:
    """Drop the cached answers, and wake the watches, that a mark may change."""
    bot = call.bot
    for number, _ in await recent_titles(bot, reports.repo):
        await reports.forget(number)
    for one in await bot.store.watches.of_repo(reports.repo.id):
        if any(known.fingerprint in (*member.blamed_for, *member.known) for member in one.poll_state.members):
            await bot.scheduler.wake(Task.REFRESH, one.watch.id)


def _short_name(job: str) -> str:
    return job.partition(" / ")[2] or job
