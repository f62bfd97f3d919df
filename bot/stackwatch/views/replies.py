"""Short replies to the verbs that change something, and the lists of watches."""

from collections.abc import Sequence
from datetime import datetime

from stackwatch.model.commands import Topic
from stackwatch.model.github import Repo
from stackwatch.model.message import Line, Message, Section, Tone
from stackwatch.model.report import Cause, JobLink, Report
from stackwatch.model.text import Part, bold, code, count, line, link, moment, pull_link
from stackwatch.model.watch import ChannelState, DigestPlan, Person, PollState, QuietHours, Watch
from stackwatch.views.gaps import gap_lines
from stackwatch.views.news import promise, subject
from stackwatch.views.phrases import at_most, error_at, job_links, listed, prose, say, section

MOST_SO_FAR = 6


def problem(text: str) -> Message:
    return say(prose(text), tone=Tone.WARNING)


def still_reading(found: Sequence[Cause] = ()) -> Message:
    """Whose the causes are may yet change, so only their errors are shown."""
    headline = line("⏳ GitHub is slow to answer. I am still reading, and will finish here.")
    lines = [line(error_at(cause, found[:MOST_SO_FAR]), bullet=True) for cause in found]
    return Message(headline, section("Found so far", at_most(lines, MOST_SO_FAR)))


def still_posting() -> Message:
    return say("⏳ The chat is slow to take my message. I am waiting for it, and will finish here.")


def watching(watch: Watch, *, already: bool) -> Message:
    return say("Already watching " if already else "Watching ", subject(watch), ". ", prose(promise(watch)))


def unwatched(watches: Sequence[Watch | None]) -> Message:
    """None stands for a watch that this channel may no longer see."""
    if len(watches) == 1 and watches[0]:
        return say("No longer watching ", subject(watches[0]), ".")
    return say(f"Ended {count(len(watches), 'watch', 'watches')}.")


def listing(
    state: ChannelState,
    watches: Sequence[tuple[Watch, PollState]],
    hidden: int,
    unreadable: int,
    now: datetime,
) -> Message:
    def one(watch: Watch, poll_state: PollState) -> Line:
        pulls = [member.number for member in poll_state.members if member.open]
        only = f", only {' and '.join(watch.topics)}" if set(watch.topics) != set(Topic) else None
        only = only if watch.topics else ", until its verdict is known"
        read = (
            line(" · last read in full ", moment(poll_state.read_at))
            if poll_state.read_at
            else " · not read yet"
        )
        return line(subject(watch, pulls), only, read, bullet=True)

    total = len(watches) + hidden + unreadable
    headline = line(f"This channel has {count(total, 'watch', 'watches')}.")
    if not total:
        headline = line("This channel watches nothing. Start with ", code("/ci watch"), " and a PR.")
    lines = at_most([one(*pair) for pair in watches], 25)
    return Message(
        headline,
        (
            *section(None, _warnings(state, hidden, unreadable)),
            *section(None, lines),
            *section(None, _settings(state, now)),
        ),
    )


def every_watch(states: Sequence[ChannelState], watches: Sequence[Watch], now: datetime) -> Message:
    """The operator's list: each channel, what holds back its news, and its watches by their ids."""
    sections: list[Section] = []
    for state in states:
        own = (watch for watch in watches if watch.channel.key == state.channel.key)
        rows = [line(code(watch.id), ": ", subject(watch), bullet=True) for watch in own]
        sections += section(state.channel.key, [*_warnings(state, 0, 0), *_settings(state, now), *rows])
    total = count(len(watches), "watch", "watches")
    return Message(line(f"{total} in {count(len(states), 'channel')}."), tuple(sections))


def _warnings(state: ChannelState, hidden: int, unreadable: int) -> list[Line]:
    lines = [prose(f"⚠️ News is waiting. {state.paused} It resumes by itself.")] if state.paused else []
    if unreadable:
        lines.append(
            line(f"⚠️ {unreadable} of them: stored in a form that I can't read. The operator can run doctor.")
        )
    if hidden:
        cure = "Ask the operator, or end everything with /ci unwatch all."
        lines.append(
            prose(f"⚠️ {hidden} of them: paused, as this channel may no longer see the repository. {cure}")
        )
    elif outage := next(iter(state.troubles.values()), None):
        lines.append(line("⚠️ Reading has failed since ", moment(outage.since), ". ", prose(outage.why)))
    return lines


def _settings(state: ChannelState, now: datetime) -> list[Line]:
    causes: list[Part] = [
        line(code(cause), " until ", moment(until))
        for cause, until in state.muted_causes.items()
        if until > now
    ]
    muted = state.muted_until if state.muted_until and state.muted_until > now else None
    rows: list[tuple[str, Part]] = [
        ("Digest", _plan(state.digest) if state.digest else None),
        ("Quiet", _hours(state.quiet) if state.quiet else None),
        ("Muted", line("until ", moment(muted)) if muted else None),
        ("Muted causes", listed(causes, 8) if causes else None),
    ]
    return [line(bold(label), ": ", value) for label, value in rows if value]


def _plan(plan: DigestPlan) -> str:
    return f"{'weekdays' if plan.weekdays else 'every day'} at {plan.at:%H:%M} {plan.zone}"


def _hours(quiet: QuietHours) -> str:
    return f"from {quiet.start:%H:%M} to {quiet.end:%H:%M} {quiet.zone}"


def digest_scheduled(plan: DigestPlan, due: datetime) -> Message:
    return say(f"The digest will come here {_plan(plan)}. The next: ", moment(due), ".")


def digest_off() -> Message:
    return say("No more digests here.")


def quiet_set(quiet: QuietHours | None) -> Message:
    if quiet is None:
        return say("Quiet hours are off.")
    return say(f"Quiet here {_hours(quiet)}, with one catch-up afterwards.")


def muted(until: datetime, cause: str | None = None, name: Part = None) -> Message:
    if cause is None:
        return say(
            "🔕 Muted until ",
            moment(until),
            ", with one catch-up afterwards. ",
            code("/ci unmute"),
            " ends it early.",
        )
    return say(
        "🔕 ",
        name or code(cause),
        " is muted here until ",
        moment(until),
        ". Undo with ",
        code(f"/ci unmute {cause}"),
        ".",
    )


def unmuted(cause: str | None, quiet_until: datetime | None) -> Message:
    if cause:
        return say("🔔 ", code(cause), " is no longer muted.")
    return say(
        "🔔 Unmuted. ",
        line("Quiet hours last until ", moment(quiet_until), ".")
        if quiet_until
        else "Any news that waited follows.",
    )


def repo_is(repo: Repo, *, changed: bool) -> Message:
    return say("A bare PR number here ", "now " * changed, "means ", link(repo.name, repo.url), ".")


def mentions_set(person: Person) -> Message:
    if person.mentions:
        return say(f"I will mention you when a failure starts in a watched PR by {person.login}.")
    return say("I will not mention you.")


def rerun(
    report: Report, started: Sequence[JobLink], waiting: Sequence[JobLink], refusals: Sequence[str]
) -> Message:
    pull = pull_link(report.repo, report.number or 0)
    headline = line(f"🔁 Re-running {count(len(started), 'job')} of ", pull, ": ", job_links(started, 4), ".")
    if not started:
        headline = line("Nothing of ", pull, " was re-run.")
    again = " GitHub re-runs one job of a run at a time, so ask again when that one ends."
    lines = [line(refusal) for refusal in dict.fromkeys(refusals)]
    lines += [line("Not yet: ", job_links(waiting, 4), ".", again)] if waiting else []
    return Message(headline, (Section(tuple(lines)),) if lines else ())


def nothing_to_rerun(report: Report) -> Message:
    why = "A re-run helps only with flaky, cancelled or never tested jobs, of an open PR, once their run has ended."
    why += " To test whether a failure is a flake, add its id or some of its words."
    pull = pull_link(report.repo, report.number or 0)
    headline = line("Nothing to re-run on ", pull, ", in what I could read" * bool(report.gaps), f". {why}")
    return Message(headline, footer=gap_lines(report.gaps))
