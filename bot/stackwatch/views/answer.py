"""The answer to `/ci PR`: the verdict first, causes and not jobs, one screen."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from stackwatch.model.actions import button
from stackwatch.model.findings import Kind
from stackwatch.model.github import Cla, PullState
from stackwatch.model.message import Button, Line, Message, Section, Tone
from stackwatch.model.report import Cause, Report, Verdict
from stackwatch.model.text import Part, bold, code, commit_link, count, joined, line, link, pull_link
from stackwatch.triage.landing import is_unfinished
from stackwatch.views.blockers import blocker_lines, shown_state
from stackwatch.views.break_counts import report_line
from stackwatch.views.gaps import gap_lines
from stackwatch.views.guesses import guess_note
from stackwatch.views.known import known_causes
from stackwatch.views.notes import broken_on_trunk, missing_secrets, slowest_job, staleness
from stackwatch.views.phrases import (
    TONES,
    brief,
    briefs,
    bullet,
    checked,
    clause,
    facts,
    fold,
    job_count,
    job_links,
    judged,
    likeliest,
    listed,
    not_required,
    pull_ref,
    row,
    section,
    several_jobs,
    start_of,
    whose,
)
from stackwatch.views.progress import since_line
from stackwatch.views.reasons import moved_of, why_of
from stackwatch.views.titles import shorten
from stackwatch.views.verdict import headline

ONE_SCREEN = 24
MOST_BULLETS = 10
MOST_PULLS_IN_A_RUN = 5


def answer(report: Report, now: datetime, *, saved: bool = False, with_repo: bool = False) -> Message:
    """`saved` is a page read from a file: all of it is Dr. CI's word, and there is nothing to drill into."""
    rest = [*_not_its_doing(report), *remarks(report)]
    summary, footer = summary_lines(report, now), footer_lines(report)
    room = ONE_SCREEN - 1 - max(len(summary), 1) - len(rest) - len(footer)
    sections = (
        *([Section(summary, small=True)] if summary else []),
        *_its_doing(report, room, saved=saved),
        *section(None, rest),
    )
    return Message(
        headline(report, saved=saved, with_repo=with_repo),
        sections,
        footer=footer,
        buttons=() if saved else _buttons(report),
        tone=Tone.WARNING if report.broke_trunk else TONES.get(shown_state(report), Tone.NEUTRAL),
    )


def summary_lines(report: Report, now: datetime | None) -> tuple[Line, ...]:
    """The counts that follow the headline. Without `now`, they name no time."""
    return tuple(one for one in (_summary(report, now), *since_line(report)) if one.spans)


def footer_lines(report: Report) -> tuple[Line, ...]:
    return (*gap_lines(report.gaps, 2), *_stack_line(report), *_other_sevs(report), *_drci_line(report))


def _buttons(report: Report) -> tuple[Button, ...]:
    repo, number = report.repo, report.number
    offered = {
        "why": bool(report.causes),
        "stack": len(report.stack) > 1,
        "watch": report.pull_state is PullState.OPEN,
        "notify": report.pull_state is PullState.OPEN and is_unfinished(report),
        "refresh": True,
    }
    return tuple(button(verb, repo, number) for verb in offered if offered[verb]) if repo and number else ()


def _summary(report: Report, now: datetime | None) -> Line:
    parts: list[Part] = []
    if jobs := report.jobs:
        red = [cause for cause in report.causes if not cause.soft and cause.verdict is not Verdict.CANCELLED]
        opaque = [cause for cause in red if cause.failure.kind is Kind.OPAQUE]
        some = f"{job_count(opaque)} " if len(red) > len(opaque) else ""
        unexplained = f" ({some}with no error to show)" if opaque else None
        # As in the headline and the lists, one linter's findings count once.
        explained = len(fold([cause for cause in red if cause.failure.kind is not Kind.OPAQUE]))
        causes = f", {count(explained, 'cause')}" if explained else None
        parts.append(line(count(jobs.failed, "red job"), unexplained, causes) if jobs.failed else None)
        rest = {
            "passed": jobs.passed,
            "running": jobs.pending,
            "cancelled": jobs.cancelled,
            "skipped": jobs.skipped,
        }
        slowest = slowest_job(report, now) if now else None
        notes = {"running": line(" (", slowest, ")")} if slowest else {}
        parts += [line(f"{number} {what}", notes.get(what)) for what, number in rest.items() if number]
    head = commit_link(report.repo, report.head) if report.head else None
    return facts(*parts, head, checked(report.checked_at, now) if now else None)


def _its_doing(report: Report, room: int, *, saved: bool) -> list[Section]:
    kinds = {
        "New, says Dr. CI" if saved else "This PR": judged(report, Verdict.NEW),
        "Lower in the stack": judged(report, Verdict.INHERITED),
        "Origin unsure": judged(report, Verdict.UNKNOWN),
        "Slower, but not failing": [one for one in report.causes if one.soft and one.verdict.may_blame_stack],
    }
    lists = {heading: fold(causes) for heading, causes in kinds.items() if causes}
    shares = _share(min(room - len(lists), MOST_BULLETS), [len(groups) for groups in lists.values()])
    where = code("--json") if saved else code(f"/ci why {pull_ref(report.repo, report.number)}")
    sections: list[Section] = []
    for (heading, groups), share in zip(lists.items(), shares, strict=True):
        more = line(f" ({share} of {len(groups)}; more with ", where, ")") if groups[share:] else None
        among = [group[0] for group in groups[:share]]
        lines = [
            bullet(group, guess_note(group[0]), *_evidence(report, group[0]), among=among, with_id=not saved)
            for group in groups[:share]
        ]
        sections += section(line(bold(heading), more), lines)
    return sections


def _share(room: int, wants: Sequence[int]) -> list[int]:
    """Deal out lines in turn, so that a flood in one list hides no other."""
    turns = sorted((turn, place) for place, want in enumerate(wants) for turn in range(min(want, room)))
    dealt = [place for _, place in turns[:room]]
    return [dealt.count(place) for place in range(len(wants))]


def _evidence(report: Report, cause: Cause) -> list[Part]:
    optional = not_required(report, cause)
    if cause.verdict is Verdict.UNKNOWN:
        return [clause(why_of(cause, report.repo)), optional]
    starts: Part = None
    if cause.verdict is Verdict.INHERITED:
        starts = start_of(report.repo, cause)
    elif silent := [pull_link(report.repo, number) for number in cause.suspects[-2::-1]]:
        starts = line("may start lower: no result on ", listed(silent, 3))
    return [starts, likeliest(report.repo, cause), clause(moved_of(cause)), optional]


def _not_its_doing(report: Report) -> list[Line]:
    def names(causes: Sequence[Cause]) -> Line:
        return briefs(fold(causes), several_jobs)

    trunk, is_open = report.trunk, report.pull_state is PullState.OPEN
    fixed = [cause for cause in judged(report, Verdict.TRUNK) if cause.fixed_on_trunk]
    unfixed = [cause for cause in judged(report, Verdict.TRUNK) if not cause.fixed_on_trunk]
    rebase = rebase_advice(report)
    no_use = is_open and all(cause.fixed_on_trunk is False for cause in unfixed)
    others = judged(report, Verdict.ELSEWHERE, Verdict.FLAKY, Verdict.UNSTABLE)
    if not report_line(report):  # That line has trunk's soft breaks, as a number.
        others += [cause for cause in report.causes if cause.soft and not cause.verdict.may_blame_stack]
    return [
        *row("Never tested", names(judged(report, Verdict.INFRA))),
        *row("Cancelled", names(_cancelled_apart(report))),
        *row(f"From {trunk}, and fixed there", names(fixed), rebase),
        *row(f"Also on {trunk}", names(unfixed), "Not fixed there yet, so a rebase won't help." * no_use),
        *row("Known", known_causes(judged(report, Verdict.KNOWN))),
        *row("Not its doing", briefs(fold(others), lambda group: whose(group[0], trunk))),
    ]


def _cancelled_apart(report: Report) -> list[Cause]:
    """Leave out jobs that were stopped beside a failure of the stack's in their matrix. Its fix runs them again."""

    def matrices(causes: Sequence[Cause]) -> set[tuple[int | None, str]]:
        return {(job.run_id, job.name.partition(" (")[0]) for cause in causes for job in cause.jobs}

    failed = {one for one in matrices(judged(report, Verdict.NEW, Verdict.INHERITED)) if one[0]}
    return [cause for cause in judged(report, Verdict.CANCELLED) if not matrices([cause]) <= failed]


def rebase_advice(report: Report) -> Line | None:
    repo, target = report.repo, report.rebase_onto
    if repo is None or target is None:
        return None
    branch = link(target.ref, f"{repo.url}/tree/{target.ref}")
    return line("Rebase onto ", branch if target.is_branch else commit_link(repo, target.ref), ".")


def remarks(report: Report) -> list[Line]:
    """The advice and notes that follow the causes."""
    jobs = [job for run in report.rerunnable for job in run.jobs]
    causes = {cause.id: cause for cause in report.causes}
    incidents = [
        line(link(shorten(sev.title, 80), sev.url), " matches ", brief(causes[sev.causes[0]]))
        for sev in report.sevs
        if sev.causes
    ]
    unsigned = report.cla is Cla.MISSING and not report.state.can_land  # Otherwise the headline says it.
    return [
        *broken_on_trunk(report),
        *report_line(report),
        *blocker_lines(report),
        *staleness(report),
        *missing_secrets(report),
        *row("Worth a re-run", job_links(jobs, 2, 50)),
        *row("Known incident", listed(incidents, 2)),
        *[line("The author has yet to sign the CLA. That is no CI failure.")] * unsigned,
    ]


def _stack_line(report: Report) -> tuple[Line, ...]:
    """Marked by this PR's causes alone: the other PRs' own failures have not been read."""
    stack = report.stack
    if len(stack) < 2:
        return ()
    blamed = judged(report, Verdict.NEW, Verdict.INHERITED) if report.pull_state else []
    starts = {cause.suspects[-1] for cause in blamed if cause.suspects}
    maybe = {number for cause in blamed for number in cause.suspects}
    here = stack.index(report.number) if report.number in stack else -1
    carried = stack[min(map(stack.index, starts), default=len(stack)) : here + 1]

    def mark(number: int) -> tuple[str, str]:
        if number in starts:
            return "🔴 ", " (adds a failure)"
        if number in carried:
            return "🟠 ", " (inherits)"
        return ("🟡 ", " (no result)") if number in maybe else ("", "")

    def run(numbers: Sequence[int]) -> Line:
        links: list[Part] = [pull_link(report.repo, number) for number in numbers]
        if len(stack) > 2 * MOST_PULLS_IN_A_RUN and len(links) > MOST_PULLS_IN_A_RUN:
            links = [links[0], "…", links[-1]]
        return joined(links, " ")

    runs = (line(icon, run(list(numbers)), word) for (icon, word), numbers in groupby(stack, mark))
    return (line("Stack, bottom first: ", facts(*runs)),)


def _other_sevs(report: Report) -> tuple[Line, ...]:
    sevs = [link(shorten(sev.title, 70), sev.url) for sev in report.sevs if not sev.causes]
    return (
        (line(f"{count(len(sevs), 'active SEV')}, matching no error here: ", listed(sevs, 2)),)
        if sevs
        else ()
    )


def _drci_line(report: Report) -> tuple[Line, ...]:
    if not (drci := report.drci):
        return ()
    new = sum(job.section == "new" for job in drci.jobs)
    one_page = drci.links.artifacts == drci.links.hud
    links = {
        "HUD and artifacts" if one_page else "HUD": drci.links.hud,
        "artifacts": None if one_page else drci.links.artifacts,
        "docs preview": drci.links.docs,
    }
    said = facts(
        f"Dr. CI counts {count(new, 'new failure')}" if drci.head else None,
        *(link(label, url) for label, url in links.items() if url),
    )
    return (said,) if said.spans else ()
