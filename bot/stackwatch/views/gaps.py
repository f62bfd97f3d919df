"""What an answer could not take into account, in words."""

from collections.abc import Sequence
from typing import assert_never

from stackwatch.model import gaps
from stackwatch.model.conventions import SETTINGS_FILE, BadSetting
from stackwatch.model.gaps import Gap
from stackwatch.model.message import Line
from stackwatch.model.text import count, cut, line

MOST_GAPS = 3


def gap_lines(found: Sequence[Gap], most: int = MOST_GAPS) -> tuple[Line, ...]:
    """Give each gap a line. Those past the last line are counted on it."""
    lines = [line("⚠️ ", cut(gap_text(gap), 220)) for gap in found[:most]]
    return (*lines[:-1], line(lines[-1], f" (+{len(found) - most} more)")) if found[most:] else tuple(lines)


def gap_text(gap: Gap) -> str:  # noqa: C901 - One case for each gap.
    match gap:
        case str():
            return gap
        case gaps.StillReading():
            return "Still reading from GitHub."
        case gaps.LogsNotRead(logs, why):
            return f"{count(logs, 'log')} not read: {why}"
        case gaps.LogsCut(logs, left_out):
            return f"{count(logs, 'log')} not read whole. Left out: {left_out}."
        case gaps.ReportsNotRead(reports, left_out):
            return f"{count(reports, 'uploaded test report')} not read whole. Left out: {left_out}."
        case gaps.StackTooDeep():
            return "The stack is too deep to be read whole, so a cause may start outside the PRs shown."
        case gaps.DataExpired(days):
            return f"GitHub keeps CI data for {days} days, so this PR's has probably expired."
        case gaps.NoComment():
            return "The file has no comment by Dr. CI, so it says nothing about CI."
        case gaps.CommentIsStub():
            return "Dr. CI has no verdict yet: a push resets its comment."
        case gaps.CommentOnly(stacked):
            lower = " What it calls new may come from a lower PR." * stacked
            return f"Read from Dr. CI's comment alone: one line for each job, and no logs.{lower}"
        case gaps.TestsNotRun():
            return _not_run(gap)
        case gaps.StaleRuns():
            return "GitHub's list of runs is out of date, so only the newest commits were read."
        case BadSetting():
            return f"{SETTINGS_FILE}{f', line {gap.line}' * bool(gap.line)}: {_mistake(gap)}"
        case gaps.TestsLeftOut(jobs):
            more = f" and {count(len(jobs) - 1, 'more job')}" * bool(jobs[1:])
            return f"The tests of {cut(jobs[0], 80)}{more} did not run on this PR."
    assert_never(gap)


def _mistake(gap: BadSetting) -> str:
    meant = f"Did you mean {gap.nearest}?" if gap.nearest else "Remove it."
    return {
        "syntax": f"not valid TOML ({gap.detail}). The file is ignored until that is mended.",
        "too_long": f"it is longer than {gap.detail}, and is ignored. Shorten it.",
        "unknown": f"“{gap.detail}” is no setting. {meant}",
        "not_text": f"{gap.detail} is ignored. Give it one short text in quotes.",
        "not_list": f'{gap.detail} is ignored. Give it a short list of texts, as in ["a", "b"].',
    }[gap.fault]


def _not_run(gap: gaps.TestsNotRun) -> str:
    jobs = cut(gap.jobs[0], 50) + (f" and {count(len(gap.jobs) - 1, 'more job')}" if gap.jobs[1:] else "")
    some = count(gap.not_reached, "test") if gap.not_reached else "the tests"
    if gap.not_loaded:
        others = f", and {count(gap.not_reached, 'other')}" if gap.not_reached else ""
        some = f"the tests of {cut(', '.join(gap.not_loaded), 90)}{others}"
    elif gap.after:
        some += f" after {cut(gap.after.partition('[')[0], 80)}"
    lost = f" The log does not say why {count(gap.unreported, 'test')} failed before that." * bool(
        gap.unreported
    )
    return f"Never ran in {jobs}: {some}. Somebody else's error stopped them.{lost}"
