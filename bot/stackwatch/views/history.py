"""What history answers: the flakes that cost most, and when a test or a cause broke and was mended."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby

from stackwatch.model.github import Commit, Repo
from stackwatch.model.history import Episode, FlakeCount, FlakyReport, HistoryReport, Reach, Tested
from stackwatch.model.marks import Mark
from stackwatch.model.message import Grid, GridRow, Line, Message, Tone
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
from stackwatch.views.gaps import gap_lines
from stackwatch.views.naming_tests import in_tests
from stackwatch.views.phrases import facts, full_title, listed, section
from stackwatch.views.titles import shorten

MOST_FLAKES = 8
MOST_EPISODES = 4
MOST_PULLS = 4
MOST_COLUMNS = 10
STALE_AFTER = timedelta(minutes=30)


def reading(done: int, total: int) -> Message:
    return Message(line(f"⏳ Reading the repository's history: {done:,} of {total:,} runs so far."))


def flaky(report: FlakyReport, now: datetime) -> Message:
    repo, total = link(report.repo.name, report.repo.url), len(report.flakes) + report.left_out
    footer = (*gap_lines(report.gaps), _reach(report.reach, now))
    if not total:
        so_far = ", in what I have read so far" * _is_partial(report.reach)
        return Message(
            line("No flakes in ", repo, f": nothing failed and then passed on the same code{so_far}."),
            footer=footer,
        )
    shown = report.flakes[:MOST_FLAKES]
    lines = [line(flake_line(report.repo, one, shown), bullet=True) for one in shown]
    lines += [line(f"…and {total - len(shown)} more", bullet=True)] * (total > len(shown))
    headline = line(
        repo, " has ", bold(count(total, "flake")), ", the costliest first." if total > 1 else "."
    )
    return Message(headline, section(None, lines), footer=footer)


def flake_line(repo: Repo, flake: FlakeCount, among: Sequence[FlakeCount] = ()) -> Line:
    title = shorten(full_title(flake.failure, flake.jobs[0]), 90, (one.failure.title for one in among))
    retried = flake.failures - flake.red_jobs
    aside = f" ({retried} passed on a retry in the job)" if flake.red_jobs and retried else ""
    return facts(
        line(link(title, flake.url), in_tests(flake.failure.tests, title)),
        f"failed {flake.failures:,} of {count(flake.runs, 'run')}{aside}",
        _held_up(repo, flake),
        line("last seen ", moment(flake.times[0])),
    )


def _held_up(repo: Repo, flake: FlakeCount) -> Line | None:
    named = [pull_link(repo, number) for number in flake.pulls[-MOST_PULLS:]]
    if not named:
        return line(f"held up {count(flake.held_up, 'PR')}") if flake.held_up else None
    more = flake.held_up - len(named)
    return line("held up ", joined(named), f" and {more} more" if more else None)


def history(report: HistoryReport, now: datetime) -> Message:
    repo, episodes = report.repo, report.episodes
    lines = [one for episode in episodes[:MOST_EPISODES] for one in _episode(repo, episode, episodes)]
    if earlier := len(episodes[MOST_EPISODES:]):
        lines.append(line(f"…and {count(earlier, 'earlier time')}", bullet=True))
    flakes = [line(flake_line(repo, one, report.flakes), bullet=True) for one in report.flakes[:3]]
    is_red = any(one.fixed_by is None for one in episodes)
    return Message(
        _state(report, now),
        (*section(None, lines), *section("Flakes" if episodes else None, flakes)),
        _grid(report),
        footer=(*gap_lines(report.gaps), facts(link(repo.name, repo.url), _reach(report.reach, now))),
        tone=Tone.BAD if is_red else Tone.NEUTRAL,
    )


def _state(report: HistoryReport, now: datetime) -> Line:
    subject, trunk = code(cut(report.words, 80)), report.repo.default_branch
    times = f" It broke {len(report.episodes)} times." * (len(report.episodes) > 1)
    if red := [one for one in report.episodes if one.fixed_by is None]:
        days = (now - red[-1].first_bad.at).days
        at_least = "" if red[-1].last_good else "at least "
        length = f", and has been for {at_least}{count(days, 'day')}" if days else ""
        return line("🔴 ", subject, " ", bold(f"is red on {trunk}"), f"{length}.{times}")
    if report.episodes:
        return line("🟢 ", subject, " ", bold(f"was mended on {trunk}"), f".{times}")
    if report.flakes:
        return line("🟡 ", subject, " ", bold("is flaky"), f", and has not been broken on {trunk}.")
    return line(
        "Nothing like ",
        subject,
        f" has failed on {trunk} or flaked, in the runs that I have read. Only failures are kept by name, "
        "so check the spelling too.",
    )


def _episode(repo: Repo, episode: Episode, among: Sequence[Episode]) -> list[Line]:
    title = shorten(full_title(episode.failure, episode.jobs[0]), 100, (one.failure.title for one in among))
    if episode.last_good:
        broke = line("broke ", _change(repo, episode.last_good, episode.first_bad, episode.suspects))
    else:
        first = episode.first_bad
        broke = line("red since ", commit_link(repo, first.sha), " or earlier, ", moment(first.at))
    steps, last = [broke], episode.last_bad
    if episode.fixed_by:
        steps.append(line("mended ", _change(repo, last, episode.fixed_by, episode.fixes)))
    elif last != episode.first_bad:
        steps.append(line("last failed on ", commit_link(repo, last.sha), ", ", moment(last.at)))
    heading = line(bold(title), in_tests(episode.failure.tests, title))
    return [heading, *(line(step, bullet=True) for step in steps)]


def _change(repo: Repo, before: Tested, after: Tested, commits: Sequence[Commit]) -> Line:
    """Say where a result changed: at one commit, among several, or with no commit at all."""
    at = commit_link(repo, after.sha)
    where: Part
    if before.sha == after.sha:
        where = line("with no new commit, in a later run on ", at)
    elif len(commits) == 1:
        pulls = [pull_link(repo, number) for number in commits[0].lands[:1]]
        subject = commits[0].subject.removesuffix(f" (#{commits[0].lands[0]})" if pulls else "")
        where = joined([line("at ", at), *pulls, f"“{cut(subject, 60)}”"], " ")
    else:
        landed = [pull_link(repo, number) for commit in commits for number in commit.lands[:1]]
        pulls_in = line(" (", listed(landed, MOST_PULLS), ")") if landed else None
        where = line("after ", commit_link(repo, before.sha), ", by ", at, pulls_in)
    return line(where, ", ", moment(after.at))


def _grid(report: HistoryReport) -> Grid | None:
    """A column for each commit at which a result changes, and one that counts the like results after it."""
    results = (
        (tested, cells)
        for tested, *cells in zip(report.tested, *report.results.values(), strict=True)
        if any(cell is not None for cell in cells)
    )
    columns: list[tuple[str, list[bool | None]]] = []
    for cells, alike in groupby(results, key=lambda result: result[1]):
        first, *rest = (tested.sha[:7] for tested, _ in alike)
        columns += [(label, cells) for label in (first, *(rest if len(rest) < 2 else [f"+{len(rest)}"]))]
    if not columns:
        return None
    rows = []
    for place, job in enumerate(report.results):
        marks, before = [], None
        for _, cells in columns:
            failed = cells[place]
            red = Mark.STARTS if before is False else Mark.HAS
            marks.append(Mark.NO_RESULT if failed is None else red if failed else Mark.CLEAR)
            before = before if failed is None else failed
        rows.append(GridRow(job, tuple(marks[-MOST_COLUMNS:])))
    labels = tuple(label for label, _ in columns[-MOST_COLUMNS:])
    return Grid(labels, tuple(rows), caption=f"{report.repo.default_branch}, oldest first")


def _is_partial(reach: Reach) -> bool:
    return bool(reach.unread or reach.more_to_list)


def _reach(reach: Reach, now: datetime) -> Line:
    """Say how many runs an answer rests on, and what it lacks."""
    shortened = " Older runs were dropped to save room in Redis." * reach.shortened
    if reach.since is None:
        return line(f"No finished run is on record.{shortened}")
    until = line(" until ", moment(reach.until)) if reach.until and now - reach.until > STALE_AFTER else None
    missing = [f"{reach.unread:,} of them are not read yet"] * bool(reach.unread)
    missing += ["older ones are still to be listed"] * reach.more_to_list
    rest = f"; {', and '.join(missing)}. Ask again to read on." if missing else "."
    return line(
        f"From {count(reach.runs, 'run')} since ",
        moment(reach.since),
        until,
        rest,
        shortened,
    )
