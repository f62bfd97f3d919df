"""The graph breaks and recompile limits of a stack or of trunk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from stackwatch.model.break_counts import BreakCount
from stackwatch.model.findings import Kind
from stackwatch.model.message import Line, Message, Section, Tone
from stackwatch.model.report import Cause, Report, StackReport, TrunkReport
from stackwatch.model.text import bold, branch_link, code, count, cut, joined, line, moment, pull_link
from stackwatch.triage.across import Spread, spreads, spreads_of
from stackwatch.triage.landing import open_reports
from stackwatch.views.answer import ONE_SCREEN
from stackwatch.views.break_counts import (
    ADD_THE_RECORDER,
    change_lines,
    counts_line,
    counts_of,
    not_looked_note,
)
from stackwatch.views.gaps import gap_lines
from stackwatch.views.naming_tests import in_tests
from stackwatch.views.phrases import at_most, cause_id, error_at, facts, origin, section
from stackwatch.views.reproduce import reproduce
from stackwatch.views.stack import gaps_of
from stackwatch.views.why import hint

LINES_FOR_EACH = 4
MOST_CHANGES = 5
LIMIT_HINT = (
    "Each time a check like this failed it was compiled anew, until torch gave up. "
    "Keep that value constant, or out of the compiled function."
)


def breaks_of(report: StackReport | TrunkReport) -> list[Spread]:
    """List a report's graph breaks and recompile limits: the most urgent first, and deliberate ones last."""
    if isinstance(report, TrunkReport):
        found = spreads((0, cause) for cause in report.causes)
    else:
        found = spreads_of(open_reports(report.reports) or report.reports)
    found = [spread for spread in found if spread.cause.is_graph_break]
    return sorted(found, key=lambda spread: spread.cause.soft and spread.cause.deliberate)


def is_limit(spread: Spread) -> bool:
    return spread.cause.failure.kind is Kind.RECOMPILE


def breaks(stack: StackReport | None, trunk: TrunkReport, first_seen: Mapping[str, datetime]) -> Message:
    """The answer to `breaks`. `first_seen` is what this channel's watches remember, by the id of the cause."""
    reports = stack.reports if stack else trunk
    counts = counts_of(reports)
    found = _less_removed(breaks_of(stack or trunk), counts)
    on_trunk = {one.cause.failure.fingerprint: one.cause for one in breaks_of(trunk)}
    changes = at_most(change_lines(trunk.repo, counts), MOST_CHANGES)
    gaps = (gaps_of(stack.reports) if stack else ()) or gap_lines(trunk.gaps)
    footer = (*gaps, *(not_looked_note(reports) or _nothing_read(reports)))
    room = (ONE_SCREEN - 2 - len(changes) - len(footer)) // LINES_FOR_EACH
    shown, rest = found[:room], found[room:]
    among = [spread.cause for spread in shown]
    sections = [*section(None, changes)]
    for spread in shown:
        lines = _lines(trunk, spread, on_trunk.get(spread.cause.failure.fingerprint), first_seen, among)
        sections.append(Section(lines, command) if (command := reproduce(spread.cause)) else Section(lines))
    if rest:
        ids = joined([code(spread.cause.id) for spread in rest[:20]], " ")
        sections += section(None, [line(f"…and {len(rest)} more. Ask ", code("/ci why"), " by id: ", ids)])
    if counted := counts_line(trunk.repo, trunk.branch, counts):
        hard = sum(not spread.cause.soft for spread in found)
        headline = line(
            counted[0], f" Not counted: {count(hard, 'break')} that failed a job." if hard else None
        )
    else:
        headline = _uncounted(stack, trunk, found)
    return Message(headline, tuple(sections), footer=footer, tone=Tone.WARNING if found else Tone.NEUTRAL)


def _less_removed(found: Sequence[Spread], counts: Sequence[BreakCount]) -> list[Spread]:
    """Leave out what a PR of the stack has removed for good. It needs no hint."""
    gone: set[str] = set()
    for one in counts:
        gone = (gone | {old.fingerprint for old in one.removed}) - {new.fingerprint for new in one.added}
    return [spread for spread in found if spread.cause.failure.fingerprint not in gone]


def _uncounted(stack: StackReport | None, trunk: TrunkReport, found: Sequence[Spread]) -> Line:
    """The headline where no job looked for soft breaks, so that what was seen may be only a part."""
    limits = sum(map(is_limit, found))
    kinds = {"graph break": len(found) - limits, "recompile limit": limits}
    seen = bold(" and ".join(count(number, kind) for kind, number in kinds.items() if number))
    what = line("⚡ ", seen if found else bold("No graph break failed a job"), " on ")
    branch = branch_link(trunk.repo, trunk.branch)
    if not stack:
        return line(what, branch, ".")
    top = pull_link(stack.repo, stack.reports[-1].number or 0)
    own = f", {sum(spread.cause.verdict.blames_stack for spread in found)} of its own" if found else None
    on_trunk = sum(not is_limit(one) for one in breaks_of(trunk))
    known = line(" ", branch, f" has {on_trunk}.") if on_trunk else None
    return line(what, "the stack of " * (len(stack.reports) > 1), top, own, ".", known)


def _nothing_read(reports: Sequence[Report] | TrunkReport) -> tuple[Line, ...]:
    """Whoever asks is told that nothing looked, even where no log shows torch or CI is still running."""
    if any(one.looked for one in counts_of(reports)):
        return ()
    each = () if isinstance(reports, TrunkReport) else reports
    if any(one.jobs and one.jobs.pending for one in each):
        return (line("No job has looked for soft graph breaks so far. Some are still running."),)
    return (
        line("I read no log that looks for soft graph breaks. If this code uses torch, ", ADD_THE_RECORDER),
    )


def _seen_since(cause: Cause, on_trunk: Cause | None, first_seen: Mapping[str, datetime]) -> datetime | None:
    onset = on_trunk.onset if on_trunk else None
    times: Sequence[datetime | None] = (
        onset.commits[-1].at if onset else None,
        first_seen.get(cause.id),
        cause.seen_at,
    )
    return min(filter(None, times), default=None)


def _lines(
    trunk: TrunkReport,
    spread: Spread,
    on_trunk: Cause | None,
    first_seen: Mapping[str, datetime],
    among: Sequence[Cause],
) -> tuple[Line, ...]:
    cause = spread.cause
    source = on_trunk if on_trunk and not cause.verdict.blames_stack else cause
    where = origin(trunk.repo, source, spread.pull, trunk.branch)
    since = _seen_since(cause, on_trunk, first_seen)
    tests = in_tests(cause.failure.tests, "")
    history = facts(
        line(f"on {trunk.branch}, " if source.onset and spread.pull else None, where),
        line("seen since ", moment(since)) if since else None,
        "deliberate" if cause.deliberate else None,
        "fails nothing" if cause.soft else tests and line("fails", tests),
    )
    function = line(" in ", code(cut(cause.failure.function, 60))) if cause.failure.function else None
    advice = line(LIMIT_HINT) if is_limit(spread) else hint(cause, 200)
    error = error_at(replace(cause, failure=replace(cause.failure, tests=())), among)
    return (
        facts(line(error, function), cause_id(cause)),
        line(history, bullet=True),
        *([line("Hint: ", advice, bullet=True)] if advice.spans else []),
    )
