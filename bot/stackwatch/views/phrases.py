"""The pieces that many messages share."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from stackwatch.model.findings import OUT_OF_TIME, Failure, Kind
from stackwatch.model.github import PullState, Repo
from stackwatch.model.message import Line, Message, Section, Style, Tone
from stackwatch.model.reasons import AllowedToFail
from stackwatch.model.report import Cause, JobLink, Report, State, Verdict
from stackwatch.model.text import (
    Part,
    bold,
    code,
    commit_link,
    count,
    cut,
    joined,
    line,
    link,
    moment,
    pull_link,
)
from stackwatch.model.watch import TRUNK
from stackwatch.views.naming_tests import in_tests, short_name
from stackwatch.views.titles import message_of, shorten, shorten_error

T = TypeVar("T")

ICONS = {
    State.FAILING: "🔴",
    State.UNSURE: "🟡",
    State.RUNNING: "⏳",
    State.NO_CI: "⚪",
    State.UNRELATED: "🟢",
    State.GREEN: "🟢",
}
ENDED_ICONS = {PullState.LANDED: "🟣", PullState.CLOSED: "⚫"}
TONES = {
    State.FAILING: Tone.BAD,
    State.UNSURE: Tone.WARNING,
    State.UNRELATED: Tone.GOOD,
    State.GREEN: Tone.GOOD,
}
TITLE_WIDTH = 120
CROWDED_TITLE_WIDTH = 80
ROW_WIDTH = 165  # For all the titles that share a line.
COMMAND = re.compile(r"`(/ci(?: [^`]*)?)`|(?<!\S)(/ci(?: [\w/#:.-]*\w)+)(?=[.,](?: |$))")


def say(*parts: Part, tone: Tone = Tone.NEUTRAL) -> Message:
    return Message(line(*parts), tone=tone)


def prose(text: str) -> Line:
    """Our own sentences, with each command set as code, which is where renderers give `/ci` its local name."""
    return line(
        *(code(piece) if piece and place % 3 else piece for place, piece in enumerate(COMMAND.split(text)))
    )


def sentence(*parts: Part) -> Line:
    text = line(*parts)
    return text if text.text.endswith((".", "…", "!", "?")) else line(text, ".")


def clause(text: Line | None) -> Line | None:
    """Take the full stop off a sentence."""
    if not text or not text.spans:
        return None
    *first, last = text.spans
    return line(*first, replace(last, text=last.text.removesuffix(".")))


def facts(*parts: Part) -> Line:
    """Join the parts that are not empty with dots."""
    return joined((part for part in parts if line(part).text), " · ")


def struck(text: Line) -> Line:
    return replace(text, spans=tuple(replace(span, style=Style.STRUCK) for span in text.spans))


def _unpunctuated(title: str) -> str:
    """Take the full stop off a title, as a line goes on after it."""
    return title if title.endswith("..") else title.removesuffix(".") or title


def full_title(failure: Failure, job: str) -> str:
    """A failure's title, with its job's name where the title alone says nothing."""
    if failure.title == OUT_OF_TIME.title:
        return f"{job} hit its time limit"
    return f"{job}: {failure.title}" if failure.kind is Kind.OPAQUE else failure.title


def title_of(cause: Cause, width: int, among: Sequence[Cause] = ()) -> str:
    """The error's words or, where there are none, the job's name. It stays distinct from those `among`."""

    def words(one: Cause) -> str:
        job = one.jobs[0].name
        return job if one.failure.kind is Kind.OPAQUE else _unpunctuated(full_title(one.failure, job))

    is_error = words(cause) == _unpunctuated(cause.failure.title)
    return (shorten_error if is_error else shorten)(words(cause), width, map(words, among))


def kind_of_break(cause: Cause) -> str | None:
    """Name the kind of a graph break, unless the error's own words do."""
    if cause.soft and cause.failure.kind is Kind.RECOMPILE:
        return "recompile limit"
    if cause.soft:
        return "deliberate graph break" if cause.deliberate else "soft graph break"
    return (
        "graph break"
        if cause.is_graph_break and not cause.failure.title.lower().startswith("graph break")
        else None
    )


def break_label(cause: Cause) -> Line | None:
    """What goes before a graph break's title, in a list that has other causes too."""
    kind = kind_of_break(cause)
    return line("⚡ ", kind and f"{kind.capitalize()}: ") if cause.is_graph_break else None


def place_of(failure: Failure) -> str | None:
    if not failure.file:
        return None
    name = cut(failure.file.replace("\\", "/").rpartition("/")[2], 54)
    return f"{name}:{failure.line}" if failure.line else name


def _place_or_test(failure: Failure) -> str | None:
    return place_of(failure) or next(map(short_name, failure.tests), None)


def error_at(cause: Cause, among: Sequence[Cause] = (), more_tests: Sequence[str] = ()) -> Line:
    """The error, linked to a job that shows it, where it is, and which tests it fails."""
    width = TITLE_WIDTH if len(among) <= 3 else CROWDED_TITLE_WIDTH
    failure, title = cause.failure, title_of(cause, width, among)
    linked = link(title, cause.jobs[0].url)
    if failure.kind is Kind.OPAQUE:
        return line(linked, f": {shorten(_unpunctuated(failure.title), 60)}")
    place = place_of(failure)
    tests = None if cause.soft else in_tests((*failure.tests, *more_tests), title)
    return line(linked, line(", ", code(place)) if place and place not in title else None, tests)


def named(group: Sequence[Cause], among: Sequence[Cause] = (), *, labelled: bool = True) -> Line:
    """A cause, and those folded into it."""
    first, more = group[0], len(group) - 1
    if more and first.failure.kind is Kind.OPAQUE:
        job = link(title_of(first, 70), first.jobs[0].url)
        return line(job, f" and {count(more, 'more job')}: no error to show")
    label = break_label(first) if labelled else None
    if first.folded_in:
        return line(label, error_at(first, among, [test for part in group for test in part.failure.tests]))
    return line(label, error_at(first, among), _and_more(group) if more else None)


def _and_more(group: Sequence[Cause]) -> str:
    """Count a group's other findings. One of another rule in another file is named, as nothing else hints at it."""
    first, *rest = group
    rule = first.failure.title.split()[:1]
    unlike = [one for one in rest if one.failure.title.split()[:1] != rule]
    other = next((one for one in unlike if one.failure.file != first.failure.file), None)
    if other is None:
        return f", and {count(len(rest), 'more finding')}" if unlike else f", and {len(rest)} more like it"
    name = ", ".join(filter(None, (title_of(other, 50), place_of(other.failure))))
    return f", and {len(rest)} more, such as {name}" if rest[1:] else f", and {name}"


def brief(cause: Cause, width: int = 60, *notes: str | None, among: Sequence[Cause] = ()) -> Line:
    """The error alone, with `notes` in brackets."""
    has_namesake = any(other is not cause and other.failure.title == cause.failure.title for other in among)
    is_bare = " " not in cause.failure.title and cause.failure.kind is not Kind.OPAQUE  # Only a type.
    place = _place_or_test(cause.failure) if has_namesake or is_bare else None
    aside = ", ".join(filter(None, (_release(cause), kind_of_break(cause), place, *notes)))
    return line(link(title_of(cause, width, among), cause.jobs[0].url), aside and f" ({aside})")


def _release(cause: Cause) -> str | None:
    return f"since {cause.drift.package} {cause.drift.good} → {cause.drift.bad}" if cause.drift else None


def briefs(
    groups: Sequence[Sequence[Cause]], note: Callable[[Sequence[Cause]], str | None] = lambda group: None
) -> Line:
    """Several causes on one line."""
    groups = _by_opening(groups) if groups[3:] else groups
    shown = groups[:3]
    firsts = [group[0] for group in shown]
    width = min(ROW_WIDTH // max(len(shown), 1), 90)
    names = (brief(group[0], width, like_it(group), note(group), among=firsts) for group in shown)
    return joined([*names, f"and {len(groups) - 3} more" if groups[3:] else None], "; ")


def _by_opening(groups: Sequence[Sequence[Cause]]) -> list[list[Cause]]:
    """Join errors that open with the same words, so that they do not crowd out one that differs."""
    joint: dict[object, list[Cause]] = {}
    for place, group in enumerate(groups):
        first = group[0]
        opening = tuple(message_of(first.failure.title).split()[:3])
        key = (first.failure.kind, first.verdict, first.drift, opening) if opening[2:] else place
        joint.setdefault(key, []).extend(group)
    return list(joint.values()) if len(joint) > 1 else list(map(list, groups))


def like_it(group: Sequence[Cause]) -> str | None:
    return f"and {len(group) - 1} like it" if group[1:] and group[0].failure.kind is not Kind.OPAQUE else None


def cause_id(cause: Cause) -> Line:
    return line("id ", code(cause.id))


def bullet(group: Sequence[Cause], *about: Part, among: Sequence[Cause] = (), with_id: bool = True) -> Line:
    """A cause's line, which ends with the id that `why` and `mute` take."""
    jobs = None if group[1:] and group[0].failure.kind is Kind.OPAQUE else several_jobs(group)
    return line(
        facts(
            named(group, among),
            jobs,
            "in the merge queue" * group[0].in_queue,
            *about,
            cause_id(group[0]) if with_id else None,
        ),
        bullet=True,
    )


def job_links(jobs: Sequence[JobLink], most: int, width: int = 60) -> Line:
    """Link the first few jobs by name, and count the rest."""
    names = [job.name for job in jobs[:most]]
    return listed([link(shorten(job.name, width, names), job.url) for job in jobs], most)


def not_required(report: Report, cause: Cause) -> str | None:
    return "not required" if report.requires_checks and cause.required is False and not cause.soft else None


def job_count(causes: Iterable[Cause]) -> int:
    return len({job.name for cause in causes for job in cause.jobs})


def several_jobs(causes: Iterable[Cause]) -> str | None:
    return f"{jobs} jobs" if (jobs := job_count(causes)) > 1 else None


def judged(report: Report, *verdicts: Verdict) -> list[Cause]:
    """The causes with one of these verdicts that failed a job."""
    return [cause for cause in report.causes if cause.verdict in verdicts and not cause.soft]


def folded(items: Sequence[T], cause_of: Callable[[T], Cause], alike: Callable[[T], object]) -> list[list[T]]:
    """Group the items that share a line: one linter's or compiler's findings, or jobs with no error to show."""
    groups: dict[object, list[T]] = {}
    for place, item in enumerate(items):
        cause = cause_of(item)
        folds = cause.failure.kind in (Kind.LINT, Kind.BUILD, Kind.OPAQUE)
        key: object = (cause.failure.kind, cause.verdict, cause.suspects, alike(item)) if folds else place
        if cause.folded_in:  # A ledger keeps the parts of a cause apart.
            key = cause.folded_in, alike(item)
        groups.setdefault(key, []).append(item)
    return list(groups.values())


def fold(causes: Sequence[Cause]) -> list[list[Cause]]:
    return folded(causes, lambda cause: cause, lambda cause: cause.fixed_on_trunk)


def at_most(lines: Sequence[Line], most: int) -> tuple[Line, ...]:
    if len(lines) <= most:
        return tuple(lines)
    return (*lines[: most - 1], line(f"…and {len(lines) - most + 1} more", bullet=lines[0].bullet))


def listed(parts: Sequence[Part], most: int) -> Line:
    """Name the first few parts, and count the rest."""
    return line(joined(parts[:most]), f" and {len(parts) - most} more" if len(parts) > most else None)


def section(heading: Part, lines: Sequence[Line]) -> tuple[Section, ...]:
    """A section under a heading, or none if there are no lines."""
    title = line(bold(heading)) if isinstance(heading, str) else line(heading)
    return (Section((title, *lines) if title.spans else tuple(lines)),) if lines else ()


def row(label: str, value: Line, *advice: Part) -> list[Line]:
    """The line "Label: value. Advice", or none if there is no value."""
    return [joined([sentence(bold(label), ": ", value), *advice], " ")] if value.spans else []


def start_of(repo: Repo | None, cause: Cause) -> Line | None:
    """The commit or the PR where a cause starts, if that is known."""
    if onset := cause.onset:
        first = commit_link(repo, onset.commits[-1].sha)
        if onset.passed_before:
            return line("began with no new commit, on ", first)
        if not onset.bounded:
            return line("since ", first, " or earlier")
        if len(onset.commits) > 1:
            return line("starts between ", commit_link(repo, onset.commits[0].sha), " and ", first)
        return line("starts at ", first)
    if cause.verdict.blames_stack and cause.suspects:
        where = "starts at " if len(cause.suspects) == 1 else "starts at or below "
        return line(where, pull_link(repo, cause.suspects[-1]))
    return None


def likeliest(repo: Repo | None, cause: Cause) -> Line | None:
    """The one of several suspects that changes the failing code."""
    return (
        line("likely ", pull_link(repo, cause.changed_by), ", which changes that code")
        if cause.changed_by
        else None
    )


def culprit(cause: Cause) -> str | None:
    """The subject of the one commit that brought a cause to trunk."""
    onset = cause.onset
    return (
        f"“{cut(onset.commits[0].subject, 50)}”"
        if onset and onset.bounded and not (onset.commits[1:] or onset.passed_before)
        else None
    )


def origin(repo: Repo | None, cause: Cause, pull: int | None, trunk: str) -> Line:
    """Where a cause starts or else whose it is, in a few words that follow its name."""
    if start := start_of(repo, cause):
        return joined([start, culprit(cause)], " ")
    return line(
        whose(cause, trunk), line(", seen on ", pull_link(repo, pull)) if pull and pull != TRUNK else None
    )


def whose(cause: Cause, trunk: str) -> str:
    words = {
        Verdict.NEW: "starts here",
        Verdict.INHERITED: "from lower in the stack",
        Verdict.UNKNOWN: "origin unsure",
        Verdict.INFRA: "tests never ran",
        Verdict.CANCELLED: "cancelled",
        Verdict.TRUNK: f"from {trunk}",
        Verdict.ELSEWHERE: "on other people's PRs too",
        Verdict.FLAKY: "flaky",
        Verdict.UNSTABLE: "unstable job",
        Verdict.KNOWN: "marked as known",
    }
    is_allowed = cause.verdict is Verdict.UNSTABLE and AllowedToFail() in cause.evidence
    return _release(cause) or ("allowed to fail" if is_allowed else words[cause.verdict])


def fix_on_trunk(cause: Cause, trunk: str) -> str | None:
    if cause.fixed_on_trunk is None:
        return None
    return f"It is fixed on {trunk}." if cause.fixed_on_trunk else f"It is not fixed on {trunk} yet."


def checked(at: datetime | None, now: datetime) -> Part:
    if at is None:
        return None
    return "checked just now" if now - at < timedelta(minutes=1) else line("checked ", moment(at))


def pull_ref(repo: Repo | None, number: int | None, trunk: str | None = None) -> str:
    """Name a PR, or else a trunk, as a command in any channel would."""
    if repo is None:
        return str(number or "trunk")
    branch = "" if trunk in (None, repo.default_branch) else f" branch {trunk}"
    return f"{repo.name}#{number}" if number else f"trunk {repo.name}{branch}"
