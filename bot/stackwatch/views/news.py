"""What a watch says by itself: its card, alerts, fixes, and that it cannot see."""

from collections.abc import Mapping, Sequence

from stackwatch.model.actions import button, trunk_buttons
from stackwatch.model.commands import Topic
from stackwatch.model.github import PullState, Repo
from stackwatch.model.message import Line, Message, Section, Span, Tone
from stackwatch.model.report import Cause, Report, TrunkReport, Verdict
from stackwatch.model.text import (
    Part,
    bold,
    branch_link,
    commit_link,
    count,
    joined,
    line,
    link,
    moment,
    pull_link,
)
from stackwatch.model.watch import TRUNK, Entry, Outage, Scope, Watch
from stackwatch.triage.landing import open_reports
from stackwatch.views.background import after_fix, background_lines, blamed_pull, pull_name
from stackwatch.views.break_counts import counts_line, counts_of, not_looked_note
from stackwatch.views.gaps import gap_lines
from stackwatch.views.guesses import guess_note
from stackwatch.views.phrases import (
    at_most,
    briefs,
    bullet,
    cause_id,
    culprit,
    facts,
    fix_on_trunk,
    fold,
    folded,
    judged,
    kind_of_break,
    named,
    origin,
    prose,
    say,
    section,
    sentence,
    several_jobs,
    start_of,
    struck,
    whose,
)
from stackwatch.views.reasons import moved_of, why_of
from stackwatch.views.stack import cause_sections, gaps_of, landing_advice, pull_lines, tone_of
from stackwatch.views.trunk import trunk_sections, trunk_state, trunk_tone

MOST_ALERT_LINES = 8
MOST_CATCH_UP_LINES = 20


def subject(watch: Watch, pulls: Sequence[int] = ()) -> Line:
    """Name what a watch follows."""
    repo = watch.repo
    name = link(repo.name, repo.url)
    if watch.scope is Scope.TRUNK:
        return line("all" if watch.whole_repo else branch_link(repo, watch.trunk), " of ", name)
    if watch.scope in (Scope.QUEUE, Scope.BOTS):
        return line("the merge queue of " if watch.scope is Scope.QUEUE else "bots' PRs in ", name)
    if watch.scope is Scope.AUTHOR:
        return line(f"{watch.author}'s PRs in ", name)
    pulls = pulls or watch.pulls
    ends = joined([pull_link(repo, number) for number in dict.fromkeys((pulls[0], pulls[-1]))], " to ")
    return line("the stack " if len(pulls) > 1 else None, ends, " in ", name)


def promise(watch: Watch) -> str:
    """Say which messages a watch will send."""
    own = "failure of its own" if watch.scope is Scope.STACK else "failure of their own"
    words = {
        Topic.BREAKS: "graph break",
        Topic.TRUNK: "failure" if watch.scope is Scope.TRUNK else f"failure from {watch.trunk}",
        Topic.FAILURES: "" if watch.scope is Scope.TRUNK else own,
    }
    *first, last = [words[topic] for topic in Topic if topic in watch.topics and words[topic]] or ["failure"]
    each = f"One message for each new {', '.join(first)}{' or ' * bool(first)}{last}"
    if not watch.whole_repo:
        return f"{each}, and otherwise silence."
    if set(watch.topics) == {Topic.TRUNK}:
        return f"{each} on {watch.trunk}, and otherwise silence."
    places = (
        f"on {watch.trunk}, in the merge queue or on a bot's PR"
        if watch.bots
        else f"on {watch.trunk} or in the merge queue"
    )
    yours = "PRs and drafts" if watch.drafts else "PRs"
    return f"{each} {places}. To hear of your own {yours} in a direct message, type `/ci me LOGIN`."


def first_card(watch: Watch) -> Message:
    reading = Section((line("Reading its CI. This message will keep itself current."),))
    return Message(line("👀 Watching ", subject(watch), "."), (reading,), footer=(prose(promise(watch)),))


def card(watch: Watch, reports: Sequence[Report], notes: Sequence[str] = ()) -> Message:
    """A watch's card. It holds no time of reading, so that it is edited only when something has changed."""
    top = open_reports(reports)[-1:] if watch.scope is Scope.STACK else []
    advice = [] if reports else [line("No open PRs yet.")]
    if watch.scope is Scope.STACK:
        advice = [landing_advice(reports)]
    return Message(
        line("👀 Watching ", subject(watch, [report.number or 0 for report in reports]), "."),
        (
            *section(None, advice),
            *cause_sections(watch.repo, reports, is_stack=watch.scope is Scope.STACK),
            *section(None, pull_lines(reports)),
        ),
        footer=(*gap_lines(notes), *gaps_of(reports), *_small_print(watch, reports)),
        buttons=tuple(button("stack", watch.repo, report.number or 0) for report in top),
        tone=tone_of(reports),
    )


def trunk_card(watch: Watch, report: TrunkReport) -> Message:
    return Message(
        line("👀 Watching ", subject(watch), "."),
        (
            Section((trunk_state(report), *counts_line(watch.repo, report.branch, counts_of(report)))),
            *trunk_sections(report),
        ),
        footer=(*gap_lines(report.gaps), *_small_print(watch, report)),
        buttons=trunk_buttons(["why"], watch.repo, watch.trunk) if report.causes else (),
        tone=trunk_tone(report),
    )


def _small_print(watch: Watch, reports: Sequence[Report] | TrunkReport) -> tuple[Line, ...]:
    return prose(promise(watch)), *(not_looked_note(reports) if Topic.BREAKS in watch.topics else ())


def ended(watch: Watch, why: Part) -> Message:
    return say("No longer watching ", subject(watch), ": ", why)


def how_it_ended(reports: Sequence[Report]) -> Line:
    landed = (report for report in reports if report.pull_state is PullState.LANDED)
    unfixed = fold([cause for report in landed for cause in judged(report, Verdict.NEW)])
    red = sentence(" Red on its last run: ", briefs(unfixed)) if unfixed else None
    return line("every PR has landed or closed.", red)


def alert(
    watch: Watch, entries: Sequence[Entry], mentions: Mapping[int, Sequence[str]] | None = None
) -> Message:
    """An alert. `mentions` holds, for each PR, the chat users who asked to be pinged for its own causes."""
    repo = watch.repo
    entries = sorted(entries, key=lambda entry: (_is_over(entry), _rank(entry), entry.cause.id))
    groups = folded(entries, lambda entry: entry.cause, lambda entry: (entry.pull, _is_over(entry)))
    first, causes = entries[0], _causes(groups[0])
    among = [group[0].cause for group in groups[:MOST_ALERT_LINES]]
    name = named(causes, among, labelled=_is_over(first))
    others = at_most([_alert_line(repo, group, among) for group in groups[1:]], MOST_ALERT_LINES)
    around = [after_fix(repo, entries)] if _is_over(first) else background_lines(repo, first)
    sections = (*section(None, [*filter(None, around), _evidence(repo, first)]), *section("Also", others))
    guess = None if _is_over(first) else guess_note(first.cause)
    footer = (facts(link(repo.name, repo.url), several_jobs(causes), guess, cause_id(first.cause)),)
    if _is_over(first):
        headline = line("✅ ", bold(_outcome(entries)), ": ", struck(name), _others(len(groups) - 1))
        return Message(headline, sections, footer=footer, tone=Tone.GOOD)

    is_red = first.cause.verdict.blames_stack or first.cause.onset is not None
    icon = "⚡" if first.cause.is_graph_break else "🔴" if is_red else "🟡"
    live = sum(not _is_over(group[0]) for group in groups)
    blamed = filter(None, (blamed_pull(entry.cause) for entry in entries if not entry.comes_and_goes))
    users = dict.fromkeys(user for number in blamed for user in (mentions or {}).get(number, ()))
    pings = (Span(f"@{user}", mention=user) for user in users)
    verbs = [("why", first.cause.id), ("stack", None), ("mute", first.cause.id)]
    buttons = tuple(button(verb, repo, first.pull, cause) for verb, cause in verbs)
    if first.pull == TRUNK:
        buttons = trunk_buttons(["why", "take", "mute"], repo, first.trunk, first.cause.id)
    return Message(
        joined([icon, line(_what_and_whose(repo, first), ": ", name, _others(live - 1)), *pings], " "),
        sections,
        footer=footer,
        buttons=buttons,
        tone=Tone.BAD if icon == "🔴" else Tone.WARNING,
    )


def fixed(watch: Watch, entries: Sequence[Entry]) -> Message:
    where = bold(f"Fixed on {watch.trunk}" if watch.scope is Scope.TRUNK else "Fixed")
    what, advice = line("✅ ", where, ": ", briefs(fold(_causes(entries)))), after_fix(watch.repo, entries)
    return say(joined([sentence(what), advice], " ") if advice else what, tone=Tone.GOOD)


def reached_trunk(watch: Watch, entries: Sequence[Entry]) -> Message:
    first, repo = entries[0], watch.repo
    groups = fold(_causes(entries))
    name = next((pull for pull in first.background.pulls if pull.number == first.pull), None)
    is_sure = first.cause.onset is None or first.cause.verdict.blames_stack
    landed = line("It landed with " if is_sure else "It may have landed with ", pull_link(repo, first.pull))
    headline = line(
        "🚨 ",
        bold(f"A {'graph break' if first.cause.is_graph_break else 'failure'} reached {first.trunk}"),
        ": ",
        named(groups[0], labelled=False),
        _others(len(groups) - 1),
    )
    shows = line(
        landed,
        ", and shows on ",
        commit_link(repo, first.cause.reached_trunk or ""),
        ". Fix it or revert." if is_sure else ". Other commits were tested along with it.",
    )
    others = at_most([bullet(group, guess_note(group[0])) for group in groups[1:]], MOST_ALERT_LINES)
    return Message(
        headline,
        (Section((shows, pull_name(repo, name)) if name else (shows,)), *section("Also", others)),
        footer=(facts(link(repo.name, repo.url), guess_note(first.cause), cause_id(first.cause)),),
        # Where the PR's own CI never had it, only trunk can show it.
        buttons=trunk_buttons(["why"], repo, first.trunk, first.cause.id)
        if first.cause.onset
        else (button("why", repo, first.pull, first.cause.id),),
        tone=Tone.BAD,
    )


def cannot_read(outage: Outage) -> Message:
    headline = line(
        "⚠️ ", bold("I can't read CI for what this channel watches"), ", since ", moment(outage.since), "."
    )
    lines = (prose(outage.why), line("Until I say so here, silence does not mean that all is well."))
    return Message(headline, (Section(lines),), tone=Tone.WARNING)


def recovered() -> Message:
    return say(
        "✅ ", bold("I can read CI again"), ". Whatever broke meanwhile gets its own message.", tone=Tone.GOOD
    )


def catch_up(held: Sequence[Message]) -> Message:
    # What is still broken comes first, so that it is not what gets cut.
    ordered = sorted(held, key=lambda message: message.tone is Tone.GOOD)
    lines: list[Line] = []
    for place, message in enumerate(ordered):
        bullets = [one for part in message.sections for one in part.lines if one.bullet]
        gist = [message.headline, *at_most(bullets, 4)]
        if len(lines) + len(gist) > MOST_CATCH_UP_LINES:
            lines.append(line(f"…and {len(held) - place} more. Each watch's card shows how things stand."))
            break
        lines += gist
    headline = line("🔔 ", bold("Catching up"), f": {count(len(held), 'message')} waited for this channel.")
    return Message(headline, section(None, lines), tone=ordered[0].tone)


def _causes(entries: Sequence[Entry]) -> list[Cause]:
    return [entry.cause for entry in entries]


def _is_over(entry: Entry) -> bool:
    return entry.fixed_at is not None or (entry.passed_on_rerun and not entry.open)


def _rank(entry: Entry) -> tuple[bool, bool, bool]:
    cause = entry.cause
    # On trunk, whoever is on call needs what is red before what is only slow.
    leads = not cause.soft if entry.pull == TRUNK else cause.is_graph_break
    return not cause.verdict.blames_stack, not leads, not cause.verdict.may_blame_stack


def _others(number: int) -> str | None:
    return f" (+{count(number, 'other cause')})" if number else None


def _outcome(entries: Sequence[Entry]) -> str:
    if all(entry.fixed_at for entry in entries):
        return "Fixed"
    return "Fixed or flaky" if any(entry.fixed_at for entry in entries) else "Passed on a re-run, so flaky"


def _what_and_whose(repo: Repo, entry: Entry) -> Line:
    cause = entry.cause
    kind, start = kind_of_break(cause), start_of(repo, cause)
    new = bold(f"{kind or 'failure'} is back".capitalize() if entry.returns else f"New {kind or 'failure'}")
    if entry.comes_and_goes:
        times = f", so it comes and goes ({entry.returns + 1} times in a week)"
        return line(new, f" on {entry.trunk}{times}")
    if entry.pull == TRUNK:
        return line(new, f" on {entry.trunk}, ", start or whose(cause, entry.trunk))
    queue = " in the merge queue" * cause.in_queue
    if start:
        return line(new, queue, ", ", start)
    on = line(" on ", pull_link(repo, entry.pull), queue, ", ")
    if cause.verdict is Verdict.TRUNK and not (kind or cause.in_queue):
        return line(bold(f"New failure from {entry.trunk}"), on, "not its doing")
    return line(new, on, whose(cause, entry.trunk))


def _evidence(repo: Repo, entry: Entry) -> Line:
    cause = entry.cause
    if _is_over(entry):
        return line("It was on ", entry.trunk if entry.pull == TRUNK else pull_link(repo, entry.pull), ".")
    is_unnamed = not (entry.background.pulls or entry.comes_and_goes)
    commit = f"That commit is {subject}." if (subject := culprit(cause)) and is_unnamed else None
    landed = sentence("Now ", _on_trunk(repo, entry)) if entry.reached_trunk else None
    return joined(
        [commit, why_of(cause, repo), moved_of(cause), fix_on_trunk(cause, entry.trunk), landed], " "
    )


def _on_trunk(repo: Repo, entry: Entry) -> Line | None:
    return (
        line(f"on {entry.trunk} at ", commit_link(repo, entry.reached_trunk)) if entry.reached_trunk else None
    )


def _alert_line(repo: Repo, group: Sequence[Entry], among: Sequence[Cause]) -> Line:
    entry = group[0]
    if _is_over(entry):
        outcome = "fixed" if entry.fixed_at else "passed on a re-run"
        return line(facts(struck(named(_causes(group), among)), outcome), bullet=True)
    start = None if entry.comes_and_goes else origin(repo, entry.cause, entry.pull, entry.trunk)
    back = "back again" if entry.returns else None
    return bullet(_causes(group), guess_note(entry.cause), back, start, _on_trunk(repo, entry), among=among)
