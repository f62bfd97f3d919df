"""An answer's first line: whether the PR can land, and the next step."""

from collections import Counter

from stackwatch.model.gaps import TestsNotRun
from stackwatch.model.github import Cla, PullState
from stackwatch.model.message import Line
from stackwatch.model.report import Report, Source, State, Verdict
from stackwatch.model.text import Part, bold, commit_link, count, cut, line, pull_link
from stackwatch.views.blockers import blocker_text, holds, icon_of, in_headline
from stackwatch.views.phrases import ENDED_ICONS, fold, job_count, judged, kind_of_break


def headline(report: Report, *, saved: bool = False, with_repo: bool = False) -> Line:
    icon = icon_of(report)
    if report.pull_state in ENDED_ICONS:
        icon = icon if report.state is State.FAILING else ENDED_ICONS[report.pull_state]
        verdict, step = _ending(report), line(_last_run(report))
        if any(cause.verdict is Verdict.NEW for cause in report.broke_trunk):
            icon, step = "🔴", line(bold(f"It broke {report.trunk}"), ". ", step)
        elif report.broke_trunk:
            icon, step = "🟡", line(f"It may have broken {report.trunk}. ", step)
    else:
        verdict, step = _as_drci_says(report) if saved else _verdict(report)
    number = pull_link(report.repo, report.number) if report.number else "This PR"
    repo = report.repo.name if with_repo and report.repo else None
    title = f" {cut(report.title, 70)}" if report.title else None
    return line(f"{icon} ", repo, number, title, ": ", verdict, ". ", step)


def _verdict(report: Report) -> tuple[Line, Line]:
    step: Part
    match report.state:
        case State.FAILING:
            verdict, step = "not ready", _fixes(report)
        case State.UNSURE if held := in_headline(report):
            verdict, step = "not ready", blocker_text(held[0])
        case State.UNSURE:
            verdict, step = "can't tell yet", _doubt(report)
        case State.RUNNING:
            verdict, step = "still running", "Nothing of its own has failed so far."
        case State.NO_CI if report.awaiting_approval:
            verdict, step = "no CI results", "A maintainer has to approve its workflows."
        case State.NO_CI if in_headline(report):
            verdict, step = "not tested", "It has a merge conflict, so GitHub starts no tests. Rebase it."
        case State.NO_CI if report.jobs and (report.jobs.passed or report.jobs.failed):
            verdict, step = "not tested", "No job that ran tests its code. That is not a pass."
        case State.NO_CI:
            verdict, step = "no CI results", "That is not a pass."
        case _:
            hold = _hold(report)
            return line(bold("CI is clear" if hold else "CI is clear to land"), hold), line(
                _why_clear(report)
            )
    return line(bold(verdict)), line(step)


def _as_drci_says(report: Report) -> tuple[Line, Line]:
    verdict, step = _verdict(report)
    if report.state is State.NO_CI:
        return verdict, step
    if report.state.can_land:
        return line(bold("clear"), ", says Dr. CI", _hold(report)), line("No log was read to check that.")
    if report.state is State.FAILING:
        step = line(f"{count(len(fold(judged(report, Verdict.NEW))), 'thing')} to look at.")
    return line(verdict, ", says Dr. CI" if report.state is not State.UNSURE else None), step


def _hold(report: Report) -> str | None:
    reasons = ["the CLA is unsigned"] * (report.cla is Cla.MISSING) + [holds(report.blockers)] * bool(
        report.blockers
    )
    return f", but {', and '.join(reasons)}" if reasons else None


def _why_clear(report: Report) -> str:
    why = "All that ran passed" if report.state is State.GREEN else "No red job is its doing"
    if any(cause.source is Source.DRCI for cause in report.causes):
        why += ", on Dr. CI's word"
    kinds = Counter(
        kind_of_break(one) or "" for one in report.causes if one.soft and one.verdict is Verdict.NEW
    )
    adds = " and ".join(count(number, kind) for kind, number in kinds.items())
    return f"{why}, but it adds {adds}." if adds else f"{why}."


def _fixes(report: Report) -> Line:
    own, lower = fold(judged(report, Verdict.NEW)), fold(judged(report, Verdict.INHERITED))
    here = f"{count(len(own), 'fix', 'fixes')} here"
    if not lower:
        return line(f"{here}.")
    counts = f"{here}, {len(lower)} lower in the stack" if own else "Nothing starts here"
    return line(counts, ". ", fix_first(report))


def fix_first(report: Report) -> Line:
    """Name the lowest PR in which one of a failing PR's causes starts."""
    blamed = [one for one in judged(report, Verdict.NEW, Verdict.INHERITED) if one.suspects]
    if not blamed:
        return line("Fix ", pull_link(report.repo, report.number or 0), " first.")
    first = min(blamed, key=lambda cause: report.stack.index(cause.suspects[-1]))
    doubt = " (or below)" * (len(first.suspects) > 1 and not first.changed_by)
    return line("Fix ", pull_link(report.repo, first.changed_by or first.suspects[-1]), doubt, " first.")


def _doubt(report: Report) -> str:
    unknown = fold(judged(report, Verdict.UNKNOWN))
    if drift := next((cause.drift for cause in report.causes if cause.drift and not cause.soft), None):
        more = sum(not group[0].drift for group in unknown)
        also = f" Check {count(more, 'more failure')} that may be its own." if more else ""
        return (
            f"{cut(drift.package, 40)} moved from {drift.good} to {drift.bad}, which explains an error.{also}"
        )
    if unknown:
        return f"Check {count(len(unknown), 'failure')} that may be its own."
    if stopped := job_count(judged(report, Verdict.INFRA, Verdict.CANCELLED)):
        return f"{count(stopped, 'job')} did not get to test it{': re-run' if report.rerunnable else ''}."
    if any(isinstance(gap, TestsNotRun) and gap.everywhere for gap in report.gaps):
        return "Somebody else's error stopped its tests, so it is untested."
    return "Some of its CI has not been read."


def _ending(report: Report) -> Line:
    if report.pull_state is PullState.CLOSED:
        return line(bold("closed without landing"))
    commit = line(" as ", commit_link(report.repo, report.landed_as)) if report.landed_as else None
    return line(bold("landed"), commit)


def _last_run(report: Report) -> str:
    if report.state is State.FAILING:
        blamed = fold(judged(report, Verdict.NEW, Verdict.INHERITED))
        whose = "from its stack" if judged(report, Verdict.INHERITED) else "of its own"
        return f"Its last run had {count(len(blamed), 'failure')} {whose}."
    if judged(report, Verdict.INFRA):
        return "Some of its tests never ran. Don't re-run them."
    endings = {
        State.UNSURE: "Its last run leaves some doubt.",
        State.RUNNING: "Its last run is still going.",
        State.NO_CI: "It has no CI results.",
        State.UNRELATED: "No red job was its doing.",
    }
    return endings.get(report.state, "Its last run passed.")
