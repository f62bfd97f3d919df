"""Finding a test or a cause in history, by what a person typed."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from stackwatch.history.flakes import costliest_first
from stackwatch.history.identity import subjects
from stackwatch.history.summary import all_flakes
from stackwatch.history.timeline import Track, joined, key_of, lengthened
from stackwatch.logs import exact_test, identify_test
from stackwatch.model.findings import Failure
from stackwatch.model.github import Commit
from stackwatch.model.history import Day, HistoryReport, Tested, TrunkFailure

MOST_SUBJECTS = 20
MOST_JOBS = 6
MOST_FLAKES = 5

# What a failure is of the thing that was asked for, such as some of its tests. Empty if it is nothing of it.
Match = Callable[[Failure], list[str]]


def search(
    report: HistoryReport,
    days: Sequence[Day],
    red_since: Mapping[str, Tested],
    has_that_id: Callable[[Failure], bool],
) -> HistoryReport:
    """Fill a report with what its `words` name. The first meaning of them that fits anything counts."""
    timeline, flakes = joined([day.trunk for day in days]), all_flakes(days).values()
    known = [*(one.failure for one in timeline.failures), *(one.failure for one in flakes)]
    match = next((one for one in _meanings(report.words, has_that_id) if any(map(one, known))), None)
    if match is None:
        return report
    by_subject: dict[str, list[TrunkFailure]] = defaultdict(list)
    for one in sorted(timeline.failures, key=lambda one: -max(map(max, one.where.values()))):
        for subject in match(one.failure):
            by_subject[subject].append(_narrowed(one, subject))
    chosen = list(by_subject.values())[:MOST_SUBJECTS]
    episodes = [
        lengthened(episode, _earliest(failures, red_since))
        for failures in chosen
        for episode in Track(timeline, failures).episodes()
    ]
    report = replace(
        report,
        episodes=tuple(sorted(episodes, key=lambda one: one.first_bad.at, reverse=True)),
        flakes=tuple(costliest_first(one for one in flakes if match(one.failure))[:MOST_FLAKES]),
    )
    if not chosen:
        return report
    track = Track(timeline, [one for failures in chosen for one in failures])
    places = range(len(timeline.tested))
    results = {job: tuple(track.failed(job, place) for place in places) for job in track.jobs[:MOST_JOBS]}
    return replace(report, tested=timeline.tested, results=results)


def between(commits: Sequence[Commit], after: Tested, upto: Tested) -> tuple[Commit, ...] | None:
    """Pick the commits after one result up to another, oldest first. None unless `commits` hold both."""
    shas = [commit.sha for commit in commits]
    if after.sha not in shas or upto.sha not in shas:
        return None
    return tuple(reversed(commits[shas.index(upto.sha) : shas.index(after.sha)]))


def _meanings(words: str, has_that_id: Callable[[Failure], bool]) -> list[Match]:
    wanted = words.lower()

    def tests(fits: Callable[[str], bool]) -> Match:
        return lambda failure: list(
            dict.fromkeys(identify_test(test) for test in failure.tests if fits(exact_test(test).lower()))
        )

    def error(fits: Callable[[Failure], bool]) -> Match:
        return lambda failure: [failure.fingerprint or failure.title] * fits(failure)

    def is_named(test: str) -> bool:
        names = (test, identify_test(test))
        return any(name == wanted or name.endswith(tuple(end + wanted for end in ":./ ")) for name in names)

    return [
        error(has_that_id),
        tests(is_named),
        tests(lambda test: wanted in test),
        error(lambda failure: wanted in f"{failure.title} {failure.file or ''}".lower()),
    ]


def _narrowed(one: TrunkFailure, subject: str) -> TrunkFailure:
    tests = tuple(test for test in one.failure.tests if identify_test(test) == subject)
    return replace(one, failure=replace(one.failure, tests=tests)) if tests else one


def _earliest(failures: Sequence[TrunkFailure], red_since: Mapping[str, Tested]) -> Tested | None:
    keys = (subject for one in failures for subject in subjects(key_of(one), one.failure))
    return min((red_since[key] for key in keys if key in red_since), key=lambda one: one.at, default=None)
