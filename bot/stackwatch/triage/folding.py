"""One bug is one line: causes that start together are shown as one."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from stackwatch.logs import exact_test, file_of
from stackwatch.model.findings import Kind
from stackwatch.model.report import Cause, Verdict

MOST_TESTS_KEPT = 200


def fold(causes: Iterable[Cause]) -> list[Cause]:
    """Join the causes that look like one bug. Each keeps its own id, and is among the joined cause's `parts`."""
    causes = list(causes)
    leaders = list(range(len(causes)))

    def leader(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = place = leaders[leaders[place]]
        return place

    first_with: dict[Hashable, int] = {}
    for place, cause in enumerate(causes):
        for sign in _signs(cause):
            leaders[leader(place)] = leader(first_with.setdefault((_start(cause), sign), place))
    bugs: dict[int, list[Cause]] = {}
    for place, cause in enumerate(causes):
        bugs.setdefault(leader(place), []).append(cause)
    return [_joined(parts) if parts[1:] else parts[0] for parts in bugs.values()]


def unfolded(causes: Iterable[Cause]) -> Iterator[Cause]:
    for cause in causes:
        yield from cause.parts or (cause,)


def keys_of(cause: Cause) -> list[str]:
    """Two causes that are one bug share one of these."""
    return [cause.failure.fingerprint, *filter(None, [cause.site])]


def is_one_bug(one: Cause, other: Cause) -> bool:
    """Whether two causes, on two PRs or at two times, are the same.

    One fingerprint can be trunk's in one test and a PR's in another, and one test's values can differ in each run.
    """
    if one.soft != other.soft:
        return False
    shares_a_test = not _tests(one).isdisjoint(_tests(other))
    same_side = one.verdict.may_blame_stack == other.verdict.may_blame_stack
    if one.failure.fingerprint != other.failure.fingerprint:
        return shares_a_test and same_side and _same_start(one, other) and one.site == other.site != ""
    if one.soft or not (one.failure.tests and other.failure.tests):
        return True
    if shares_a_test and not {job.name for job in one.jobs}.isdisjoint(job.name for job in other.jobs):
        return True
    return same_side and (shares_a_test or _same_start(one, other))


def _same_start(one: Cause, other: Cause) -> bool:
    return not (one.suspects and other.suspects and set(one.suspects).isdisjoint(other.suspects))


def _tests(cause: Cause) -> set[str]:
    return set(map(exact_test, cause.failure.tests))


def _start(cause: Cause) -> Hashable:
    """What must be equal in two causes for one line to be true of both."""
    doubts = tuple(reason.kind for reason in cause.evidence[-1:] if cause.verdict is Verdict.UNKNOWN)
    after = cause.fixed_on_trunk, bool(cause.reached_trunk), cause.awaits_trunk
    return cause.verdict, cause.suspects, doubts, cause.drift, cause.onset, after, cause.source


def _signs(cause: Cause) -> Iterator[Hashable]:
    """Yield what a cause shares with the others of its bug."""
    failure = cause.failure
    if cause.soft or not failure.tests or failure.kind in (Kind.GRAPH_BREAK, Kind.OPAQUE, Kind.INFRA):
        return
    if cause.verdict in (Verdict.FLAKY, Verdict.UNSTABLE) and not failure.per_test:
        yield failure.fingerprint
    elif not failure.per_test:
        yield failure.title
        if failure.file and failure.line:
            yield failure.title.partition(":")[0], failure.file, failure.line
    elif not cause.source.comparable:  # One line of Dr. CI's does not show how a test failed.
        return
    elif failure.kind is Kind.TEST and (
        cause.suspects or cause.drift or (cause.onset and cause.onset.bounded)
    ):
        yield "assertions"
    else:  # Where they start is not known, so only neighbours are taken for one bug.
        for test in failure.tests:
            yield failure.kind, file_of(test) or failure.file or test


def _joined(parts: Sequence[Cause]) -> Cause:
    """The first test's failure speaks for all, so that every PR and push that has them all gives one id."""
    parts = sorted(parts, key=lambda part: (min(_tests(part)), part.failure.fingerprint))
    tests = tuple(dict.fromkeys(test for part in parts for test in part.failure.tests))
    jobs = {job.key: job for part in parts for job in part.jobs}
    first = parts[0]
    return replace(
        first,
        failure=replace(first.failure, tests=tests[:MOST_TESTS_KEPT]),
        jobs=tuple(jobs.values()),
        seen_at=min((part.seen_at for part in parts if part.seen_at), default=None),
        parts=tuple(
            replace(part, failure=replace(part.failure, excerpt=""), folded_in=first.id) for part in parts
        ),
    )
