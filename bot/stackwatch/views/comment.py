"""The answer as a comment on the PR. It names no time, so that it changes only when CI has."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote

from stackwatch.model.document import Block, Document, Fold, Heading, Item, Rule
from stackwatch.model.findings import Kind
from stackwatch.model.message import Line, Section
from stackwatch.model.report import Cause, Report, Verdict
from stackwatch.model.text import Part, bold, code, count, joined, line, pull_link
from stackwatch.triage.next_steps import pull_to_fix
from stackwatch.views.answer import footer_lines, rebase_advice, remarks, summary_lines
from stackwatch.views.guesses import guess_note
from stackwatch.views.phrases import (
    break_label,
    facts,
    fix_on_trunk,
    fold,
    job_count,
    job_links,
    judged,
    likeliest,
    not_required,
    pull_ref,
    whose,
)
from stackwatch.views.reasons import moved_of, why_of
from stackwatch.views.reproduce import reproduce
from stackwatch.views.titles import shorten
from stackwatch.views.verdict import headline
from stackwatch.views.why import excerpt_lines, hint

MOST_LISTED = 20
MOST_IN_FULL = 5
MOST_EXCERPT_LINES = 20


def comment(report: Report, most: int = MOST_LISTED) -> Document:
    """Word a report for the PR's page, with at most `most` entries in each list."""
    inherited = judged(report, Verdict.INHERITED)
    lower = [
        number for number in report.stack if any(pull_to_fix(report, one) == number for one in inherited)
    ]
    soft = [cause for cause in report.causes if cause.soft and cause.verdict.may_blame_stack]
    untested = judged(report, Verdict.INFRA, Verdict.CANCELLED)
    lists: list[tuple[Part, Sequence[Cause]]] = [
        ("Fix in this PR", judged(report, Verdict.NEW)),
        *(
            (
                line("Fix in ", pull_link(report.repo, number), ", lower in the stack"),
                [cause for cause in inherited if pull_to_fix(report, cause) == number],
            )
            for number in lower
        ),
        ("May be this PR's", judged(report, Verdict.UNKNOWN)),
        ("Slower, but not failing", soft),
        ("Never tested", untested),
    ]
    blocks: list[Block] = [Section(summary_lines(report, None))]
    for heading, causes in lists:
        blocks += [Heading(line(heading)), *_entries(report, causes, most)] if causes else []
    shown = {cause.id for _, causes in lists for cause in causes}
    blocks += _not_its_doing(report, [cause for cause in report.causes if cause.id not in shown], most)
    blocks.append(Section((*_rebase(report), *remarks(report))))
    blocks += [Rule(), Section((*footer_lines(report), _signature(report)))]
    return Document(headline(replace(report, title=None)), tuple(blocks))


def _entries(report: Report, causes: Sequence[Cause], most: int) -> list[Block]:
    groups = fold(causes)
    entries: list[Block] = [
        _entry(report, group, most, in_full=place < MOST_IN_FULL and group[0].verdict.may_blame_stack)
        for place, group in enumerate(groups[:most])
    ]
    return [*entries, *_more(len(groups) - most)]


def _entry(report: Report, group: Sequence[Cause], most: int, *, in_full: bool) -> Item:
    """One cause, or the findings of one linter, which share their jobs, evidence and command."""
    first = group[0]
    errors = dict.fromkeys(_error(report, cause) for cause in group[:most])
    more = line(f"…and {len(group) - most} more like these") if group[most:] else None
    evidence = joined([why_of(first, report.repo), moved_of(first), fix_on_trunk(first, report.trunk)], " ")
    advice = hint(first, 300) if in_full else None
    lines = (*errors, more, evidence, advice, facts(_tests(first), _jobs(group), *_notes(report, first)))
    said = Section(tuple(one for one in lines if one))
    return Item((said, *_particulars(first)) if in_full else (said,))


def _particulars(cause: Cause) -> list[Block]:
    """The command and the log's words. Only the command for this PR's own fix is not folded away."""
    failure, command = cause.failure, reproduce(cause)
    run: list[Block] = [Section(code=command)] if command else []
    says_more = failure.excerpt and cause.source.comparable and failure.kind not in (Kind.LINT, Kind.OPAQUE)
    log = [Section(code="\n".join(excerpt_lines(failure.excerpt, MOST_EXCERPT_LINES)))] if says_more else []
    if cause.verdict is Verdict.NEW or not run:
        return [*run, *([Fold("From the log", tuple(log))] if log else [])]
    return [Fold("To reproduce, and from the log" if log else "To reproduce", (*run, *log))]


def _error(report: Report, cause: Cause) -> Line:
    failure = cause.failure
    title = shorten(failure.title, 200)
    if failure.kind is Kind.OPAQUE:
        return line(bold(shorten(cause.jobs[0].name, 100)), ": ", code(title))
    place = line(" at ", _place(report, cause)) if failure.file else None
    return facts(line(break_label(cause), code(title), place), guess_note(cause, 100))


def _place(report: Report, cause: Cause) -> Line:
    file, number = cause.failure.file or "", cause.failure.line
    place = code(shorten(f"{file}:{number}" if number else file, 100))
    # A bare name, as Go prints, or a path on the runner would make a dead link.
    is_in_repo = "/" in file and ":" not in file and not {"", ".", ".."} & set(file.split("/"))
    if not (is_in_repo and report.repo and cause.verdict.may_blame_stack):
        return line(place)
    url = f"{report.repo.url}/blob/{report.head}/{quote(file, errors='replace')}"
    return line(replace(place, url=f"{url}#L{number}" if number else url))


def _tests(cause: Cause) -> Line | None:
    tests = cause.failure.tests
    names = [code(shorten(test.partition("::")[2] or test, 70)) for test in tests[:1]]
    return (
        line(f"{count(len(tests), 'test')}, such as " if tests[1:] else "Test: ", *names) if tests else None
    )


def _jobs(group: Sequence[Cause]) -> Line:
    jobs = list({job.name: job for cause in group for job in cause.jobs}.values())
    return line(f"{count(len(jobs), 'job')}: " if jobs[1:] else "Job: ", job_links(jobs, 2, 70))


def _notes(report: Report, cause: Cause) -> list[Part]:
    return ["in the merge queue" * cause.in_queue, not_required(report, cause), likeliest(report.repo, cause)]


def _not_its_doing(report: Report, causes: Sequence[Cause], most: int) -> list[Block]:
    if not causes:
        return []
    groups = fold(causes)
    red = job_count(cause for cause in causes if not cause.soft)
    kinds = ", ".join(dict.fromkeys(whose(cause, report.trunk) for cause in causes))
    jobs = f" in {count(red, 'red job')}" if red else ""
    summary = f"Not this PR's doing: {count(len(groups), 'cause')}{jobs} ({kinds})"
    return [Fold(summary, tuple(_entries(report, causes, most)))]


def _rebase(report: Report) -> list[Line]:
    fixed = [cause for cause in judged(report, Verdict.TRUNK) if cause.fixed_on_trunk]
    if not (fixed and (advice := rebase_advice(report))):
        return []
    return [line(bold(f"Fixed on {report.trunk}"), f": {count(len(fold(fixed)), 'cause')}. ", advice)]


def _more(left_out: int) -> list[Block]:
    return [Section((line(f"…and {left_out} more, which ", code("/ci --json"), " lists."),))] * (left_out > 0)


def _signature(report: Report) -> Line:
    more = (
        line(" For more: ", code(f"/ci why {pull_ref(report.repo, report.number)}"))
        if report.causes
        else None
    )
    return line("Stackwatch keeps this comment current.", more)
