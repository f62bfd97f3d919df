"""One cause in full: the log's words, the evidence, and a command that reproduces it."""

import re
import shlex
from collections.abc import Sequence

from stackwatch.model.actions import button
from stackwatch.model.errors import BadCall, NotFound
from stackwatch.model.findings import Kind
from stackwatch.model.gaps import Gap
from stackwatch.model.github import Repo
from stackwatch.model.message import Line, Message, Section, Tone
from stackwatch.model.report import Cause, Source, Verdict
from stackwatch.model.text import Part, bold, branch_link, code, count, cut, joined, line, link, pull_link
from stackwatch.views.answer import ONE_SCREEN
from stackwatch.views.gaps import gap_lines
from stackwatch.views.guesses import is_guess, runners_up
from stackwatch.views.phrases import (
    at_most,
    brief,
    cause_id,
    facts,
    fix_on_trunk,
    fold,
    job_links,
    like_it,
    listed,
    origin,
    pull_ref,
    row,
    section,
    title_of,
    whose,
)
from stackwatch.views.reasons import all_reasons
from stackwatch.views.reproduce import reproduce
from stackwatch.views.titles import shorten

MOST_EXCERPT_LINES = 14
FEWEST_OTHER_CAUSES = 3
MOST_OTHER_CAUSES = 8


def choose(causes: Sequence[Cause], words: str | None, ref: str) -> Cause | None:
    """Find the cause that `words` name: by its id, else by its error, file or test, else by its job."""
    if not words:
        return next(iter(causes), None)
    wanted = words.lower()

    def has(*texts: str | None) -> bool:
        return wanted in " ".join(filter(None, texts)).lower()

    found = (
        [cause for cause in causes if cause.id == wanted]
        or [cause for cause in causes if has(cause.failure.title, cause.failure.file, *cause.failure.tests)]
        or [cause for cause in causes if has(*(job.name for job in cause.jobs))]
    )
    if not found:
        raise NotFound(
            f"{ref} has no cause “{cut(words, 40)}” now: it may be fixed, or its job may be running again. "
            f"See what it has with /ci why {ref}."
        )
    if len(found) > 1:
        options = "; ".join(f"{cause.id} ({title_of(cause, 50, found[:5])})" for cause in found[:5])
        raise BadCall(f"“{cut(words, 40)}” fits {len(found)} causes. Which do you mean? {options}")
    return found[0]


def why(
    repo: Repo,
    number: int,
    trunk: str,
    cause: Cause | None,
    causes: Sequence[Cause],
    gaps: Sequence[Gap],
    *,
    can_mute: bool = False,
) -> Message:
    """Explain a cause of a PR, or of trunk if `number` is 0. `can_mute` says that a watch of the channel has it."""
    subject = pull_link(repo, number) if number else branch_link(repo, trunk)
    if cause is None:
        none = line(subject, " has no failure to explain", ", in what I could read" * bool(gaps), ".")
        return Message(none, footer=gap_lines(gaps))
    is_own = cause.verdict is Verdict.NEW and len(cause.suspects) == 1
    verdict = "its own doing" if is_own else origin(repo, cause, None, trunk)
    headline = line(subject, ", ", verdict, ": ", brief(cause, 200))
    evidence = joined([all_reasons(cause, repo), fix_on_trunk(cause, trunk)], " ")
    sections = [Section((evidence, *_particulars(cause), *_siblings(cause, causes)))]
    footer = (*gap_lines(gaps, 2), facts(link(repo.name, repo.url), cause_id(cause)))
    others = [group for group in fold(causes) if not any(one is cause for one in group)]
    commands = [command] if (command := reproduce(cause)) else []
    if commands and number:
        commands.insert(0, f"gh pr checkout {number} --repo {shlex.quote(repo.name)}")
    headings = 1 + bool(commands) + bool(others)
    room = ONE_SCREEN - headings - len(sections[0].lines) - len(commands) - len(footer)
    if cause.failure.excerpt and cause.source.comparable:
        share = min(room - 1 - min(len(others), FEWEST_OTHER_CAUSES), MOST_EXCERPT_LINES)
        excerpt = excerpt_lines(cause.failure.excerpt, share)
        source = "From the test report" if cause.source is Source.REPORT else "From the log"
        sections.append(Section((line(bold(source)),), "\n".join(excerpt)))
        room -= 1 + len(excerpt)
    if commands:
        sections.append(Section((line(bold("To reproduce")),), "\n".join(commands)))
    among = [group[0] for group in others[:MOST_OTHER_CAUSES]]
    lines = [
        line(
            facts(
                brief(group[0], 70, like_it(group), among=among),
                whose(group[0], trunk) if number else None,
                cause_id(group[0]),
            ),
            bullet=True,
        )
        for group in others
    ]
    heading = line(bold("Other causes"), ": ", code(f"/ci why {pull_ref(repo, number, trunk)} ID"))
    sections += section(heading, at_most(lines, min(room, MOST_OTHER_CAUSES)))
    buttons = (
        *[button("mute", repo, number, cause.id)] * can_mute,
        *[button("stack", repo, number)] * bool(number),
    )
    tone = Tone.BAD if cause.verdict.blames_stack and not cause.soft else Tone.NEUTRAL
    return Message(headline, tuple(sections), footer=footer, buttons=buttons, tone=tone)


def hint(cause: Cause, width: int) -> Line:
    docs = link("torch's docs", cause.docs_url) if cause.docs_url else None
    pieces = re.split(r"`([^`]+)`", cut(cause.hint or "", width))
    words = line(*(code(piece) if place % 2 else piece for place, piece in enumerate(pieces)))
    return facts(words, docs)


def _particulars(cause: Cause) -> list[Line]:
    def label(noun: str, number: int) -> str:
        return count(number, noun) if number > 1 else noun.capitalize()

    failure = cause.failure
    place = shorten(f"{failure.file}:{failure.line}" if failure.line else failure.file or "", 150)
    function = failure.function and f" in {cut(failure.function, 60)}"
    tests = [code(shorten(test, 110, failure.tests[:2])) for test in failure.tests]
    rows: dict[str, Part] = {
        "Error": shorten(failure.title, 200) if failure.kind is Kind.OPAQUE else None,
        "A guess": _guess(cause),
        "Hint": hint(cause, 300),
        "Where": line(code(place), function) if failure.file else None,
        label("test", len(tests)): listed(tests, 2),
        label("job", len(cause.jobs)): job_links(cause.jobs, 3),
    }
    return [line(bold(name), ": ", value) for name, value in rows.items() if line(value).spans]


def _siblings(cause: Cause, causes: Sequence[Cause]) -> list[Line]:
    """Name the findings that share a cause's line in the answer, and that its excerpt does not show."""
    group = next((group for group in fold(causes) if any(one is cause for one in group)), [])
    unseen = [
        one
        for one in group
        if one is not cause
        and (one.failure.kind is Kind.OPAQUE or one.failure.title not in cause.failure.excerpt)
    ]
    return row(
        "With it", listed([line(brief(one, 50, among=unseen[:3]), " ", code(one.id)) for one in unseen], 3)
    )


def _guess(cause: Cause) -> Line | None:
    others = runners_up(cause, 150)
    if not (others or is_guess(cause)):
        return None
    rest = line(" It may also be ", joined(others, " or "), ".") if others else None
    return line("no test report or compiler states the cause.", rest)


def excerpt_lines(text: str, most: int) -> list[str]:
    """Cut an excerpt to `most` lines. The error is at the end, so more of the end is kept."""
    lines = [one if len(one) <= 160 else one[:159] + "…" for one in text.splitlines()]
    first = most // 3
    return lines if len(lines) <= most else [*lines[:first], "…", *lines[first + 1 - most :]]
