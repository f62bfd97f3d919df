"""What is red on trunk, since which commit, and the newest green commit."""

from datetime import datetime

from stackwatch.model.actions import trunk_buttons
from stackwatch.model.message import Line, Message, Section, Tone
from stackwatch.model.report import Cause, TrunkReport
from stackwatch.model.text import Part, bold, branch_link, commit_link, count, line, link, moment
from stackwatch.triage.landing import breaks_trunk, is_clear, is_read_whole
from stackwatch.views.background import running_revert
from stackwatch.views.gaps import gap_lines
from stackwatch.views.phrases import (
    at_most,
    briefs,
    bullet,
    checked,
    facts,
    fold,
    folded,
    origin,
    row,
    section,
    whose,
)

MOST_LINES = 8


def trunk(report: TrunkReport, now: datetime) -> Message:
    tip = line("tip ", commit_link(report.repo, report.tip.sha)) if report.tip else None
    summary = Section(
        (facts(link(report.repo.name, report.repo.url), tip, checked(report.checked_at, now)),), small=True
    )
    verbs = ["why"] * bool(report.causes) + ["watch"]
    return Message(
        trunk_state(report),
        (summary, *trunk_sections(report)),
        footer=gap_lines(report.gaps),
        buttons=trunk_buttons(verbs, report.repo, report.branch),
        tone=trunk_tone(report),
    )


def trunk_tone(report: TrunkReport) -> Tone:
    return Tone.BAD if _broken(report) else Tone.GOOD if is_clear(report) else Tone.NEUTRAL


def trunk_state(report: TrunkReport) -> Line:
    name, green = branch_link(report.repo, report.branch), report.newest_green
    newest = (
        line(" Newest green commit: ", commit_link(report.repo, green.sha), ", ", moment(green.at), ".")
        if green
        else None
    )
    if broken := _broken(report):
        state = line(bold("is red"), f": {count(len(broken), 'cause')}.")
        return line("🔴 ", name, " ", state, newest or " No recent commit is green.")
    if not report.has_results:
        return line("⚪ ", name, " ", bold("has no CI results"), " on its newest commits.")
    if not is_read_whole(report):
        return line("🟡 ", name, " ", bold("could not be read whole"), ".", newest)
    hard = any(not cause.soft for cause in report.causes)
    state = (
        line(bold("is not broken"), ", though some jobs are red.") if hard else line(bold("is green"), ".")
    )
    return line("🟢 ", name, " ", state, newest)


def trunk_sections(report: TrunkReport) -> tuple[Section, ...]:
    shown = [*_broken(report), *([cause] for cause in report.causes if cause.soft)]
    among = [group[0] for group in shown[:MOST_LINES]]
    lines = [
        bullet(
            group,
            origin(report.repo, group[0], None, report.branch),
            _since(group[0]),
            running_revert(report.repo, group[0], "a revert"),
            among=among,
        )
        for group in shown
    ]
    passing = [one for one in report.causes if not (one.soft or breaks_trunk(one))]
    rest = row("Also red", briefs(fold(passing), lambda group: whose(group[0], report.branch)))
    return (*section(None, at_most(lines, MOST_LINES)), *section(None, rest))


def _since(cause: Cause) -> Part:
    return moment(cause.onset.commits[-1].at) if cause.onset else None


def _broken(report: TrunkReport) -> list[list[Cause]]:
    causes = [one for one in report.causes if breaks_trunk(one)]
    return folded(causes, lambda cause: cause, lambda cause: cause.onset)
