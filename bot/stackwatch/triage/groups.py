"""From the failures of many jobs to the few causes that are to be judged."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TypeVar

from stackwatch.model.findings import CANCELLATION, OUT_OF_TIME, Failure, GraphBreak, Kind
from stackwatch.model.github import Job, Outcome
from stackwatch.model.reasons import Reason
from stackwatch.model.report import Cause, JobLink, Source, Verdict
from stackwatch.triage.evidence import NotesOf
from stackwatch.triage.folding import MOST_TESTS_KEPT, fold
from stackwatch.triage.lookup import EvidenceLookup
from stackwatch.triage.results import FailedTest, JobResult, failed_tests_of

T = TypeVar("T")

MOST_CANCELLED_READ = 5
MOST_SYMPTOMS_KEPT = 3  # They tell a fix from an earlier failure in the same test.
URGENCY = {verdict: place for place, verdict in enumerate(Verdict)}


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """The unit of judgement: one failing test in one job, or a failure that cannot be followed by test."""

    result: JobResult
    failure: Failure
    test: FailedTest | None = None
    soft: bool = False


@dataclass(frozen=True, eq=False)
class FailureGroup:
    """Failures that share a fingerprint, awaiting a verdict. It is split where the evidence on its cases differs."""

    seen: tuple[tuple[JobResult, Failure], ...]
    soft: bool = False
    job_bound: bool = False  # The same failure in a job of another name says nothing about it.

    @cached_property
    def failure(self) -> Failure:
        tests = dict.fromkeys(test for _, failure in self.seen for test in failure.tests)
        return replace(self.seen[0][1], tests=tuple(tests))

    @property
    def result(self) -> JobResult:
        return self.seen[0][0]

    @cached_property
    def jobs(self) -> tuple[Job, ...]:
        return tuple(dict.fromkeys(result.job for result, _ in self.seen))

    @cached_property
    def workflows(self) -> frozenset[str]:
        return frozenset(job.workflow for job in self.jobs)

    @cached_property
    def cases(self) -> tuple[Case, ...]:
        cases: list[Case] = []
        for result, failure in self.seen:
            if self.soft or self.opaque or not failure.tests or not result.source.comparable:
                cases.append(Case(result, failure, soft=self.soft))
            else:
                cases += (Case(result, failure, test) for test in failed_tests_of(failure))
        return tuple(cases)

    @property
    def opaque(self) -> bool:
        return self.failure.kind is Kind.OPAQUE

    def in_job(self, job: Job) -> "FailureGroup":
        return FailureGroup(
            tuple(pair for pair in self.seen if pair[0].job == job), self.soft, job_bound=True
        )

    def only(self, cases: Collection[Case]) -> "FailureGroup":
        """The part of this group that has these of its cases."""
        tests: dict[tuple[int, int], list[FailedTest]] = defaultdict(list)
        for case in cases:
            tests[id(case.result), id(case.failure)] += [case.test] if case.test else []
        seen = (
            (result, _with_tests(failure, tests[id(result), id(failure)]))
            for result, failure in self.seen
            if (id(result), id(failure)) in tests
        )
        return replace(self, seen=tuple(seen))

    def joined(self, other: "FailureGroup") -> "FailureGroup":
        """Put two parts of one group together again."""
        by_job: dict[int, tuple[JobResult, Failure]] = {}
        for result, failure in sorted((*self.seen, *other.seen), key=lambda pair: pair[0].job.name):
            if id(result) in by_job:
                known = by_job[id(result)][1]
                failure = replace(
                    known, tests=known.tests + failure.tests, symptoms=known.symptoms + failure.symptoms
                )
            by_job[id(result)] = result, failure
        return replace(self, seen=tuple(by_job.values()))

    def agreed(self, answers: Mapping[Case, T]) -> T:
        """The answer that all its cases have. Raise `Divided` if they differ."""
        parts = defaultdict(list)
        for case in self.cases:
            parts[answers[case]].append(case)
        if len(parts) > 1:
            raise Divided(tuple(parts.values()))
        return next(iter(parts))


class Divided(Exception):
    """The evidence differs among a group's cases, so each part is to be judged by itself."""

    def __init__(self, parts: Sequence[Sequence[Case]]) -> None:
        self.parts = parts


def _with_tests(failure: Failure, tests: Sequence[FailedTest]) -> Failure:
    symptoms = tuple(symptom for test in tests for symptom in test.symptoms)
    return replace(failure, tests=tuple(test.id for test in tests), symptoms=symptoms) if tests else failure


@dataclass(frozen=True, slots=True)
class Decision:
    """A rule's verdict on a group of failures, with its evidence."""

    verdict: Verdict
    evidence: tuple[Reason, ...]
    suspects: tuple[int, ...] = ()
    baseline: JobResult | None = None  # The job that ran without the cause.
    on_trunk: JobResult | None = None  # The job there that has the cause.
    identity: str | None = None  # What the cause's id is made of, where its own fingerprint will not do.


def as_failure(found: GraphBreak) -> Failure:
    tests = (found.test,) if found.test else ()
    place = found.file, found.line, found.function
    return Failure(
        found.kind,
        found.reason,
        found.fingerprint,
        tests,
        *place,
        found.excerpt,
        needs_recorder=found.needs_recorder,
    )


def group_failures(results: Sequence[JobResult], most_tests: int | None = None) -> list[FailureGroup]:
    """Group the failures and soft breaks of many jobs by fingerprint. `most_tests` keeps a sample of each."""
    results = sorted(results, key=lambda one: (not one.source.comparable, one.job.name, one.job.id))
    logged = {failure.fingerprint for one in results if one.comparable for failure in one.comparable.failures}
    hard: dict[tuple[str, str | None, str | None], list[tuple[JobResult, Failure]]] = defaultdict(list)
    soft: dict[str, list[tuple[JobResult, Failure]]] = defaultdict(list)
    for result in results:
        for failure in result.reading.failures if result.reading else ():
            if failure.kind is Kind.OPAQUE:
                failure = replace(failure, fingerprint=f"opaque:{result.job.name}")
            if most_tests and failure.tests[most_tests:]:
                failure = _with_tests(failure, list(islice(failed_tests_of(failure), most_tests)))
            # Dr. CI's word on one job excuses no other, so its sections stay apart.
            section = None if failure.fingerprint in logged else result.section
            # A timeout that names no test has only its job to tell it from another.
            hung = result.job.name if failure.kind is Kind.TIMEOUT and not failure.tests else None
            hard[failure.fingerprint, section, hung].append((result, failure))
        for found in result.comparable.graph_breaks if result.comparable else ():
            if not found.hard and found.fingerprint not in logged:
                soft[found.fingerprint].append((result, as_failure(found)))
    return [
        *(FailureGroup(tuple(seen), job_bound=hung is not None) for (_, _, hung), seen in hard.items()),
        *(FailureGroup(tuple(seen), soft=True) for seen in soft.values()),
    ]


def cancellations(lookup: EvidenceLookup, results: Sequence[JobResult]) -> list[FailureGroup]:
    """Group the cancelled jobs.

    GitHub also calls a job that ran out of time cancelled, and only its annotations tell.
    """
    stopped = [result for result in results if result.job.outcome is Outcome.CANCELLED]
    failed_fast = {result.job.run_id for result in results if result.job.outcome is Outcome.FAILED}
    unexplained = [
        one.job for one in stopped if one.job.has_annotations and one.job.run_id not in failed_fast
    ]
    notes = {job: lookup.peek(NotesOf(job)) or () for job in unexplained[:MOST_CANCELLED_READ]}
    groups = defaultdict(list)
    for result in stopped:
        timed_out = any(note.kind is Kind.TIMEOUT for note in notes.get(result.job, ()))
        groups[OUT_OF_TIME if timed_out else CANCELLATION].append(result)
    return [FailureGroup(tuple((result, failure) for result in found)) for failure, found in groups.items()]


def to_cause(group: FailureGroup, decision: Decision) -> Cause:
    breaks = group.result.reading.graph_breaks if group.result.reading else ()
    details = next((found for found in breaks if found.fingerprint == group.failure.fingerprint), None)
    progress = tuple(one.progress for one in group.failure.symptoms[:MOST_SYMPTOMS_KEPT])
    drci_may_know = group.opaque and group.jobs[0].has_log
    return Cause(
        id=short_id(decision.identity or group.failure.fingerprint),
        failure=replace(
            group.failure,
            tests=group.failure.tests[:MOST_TESTS_KEPT],
            symptoms=progress,
            traceback=(),
            errors=(),
        ),
        site=_site(group.failure),
        jobs=tuple(map(job_link, group.jobs)),
        verdict=decision.verdict,
        evidence=decision.evidence,
        source=group.result.source,
        suspects=decision.suspects,
        soft=group.soft,
        deliberate=details.deliberate if details else False,
        hint=details.hint if details else None,
        docs_url=details.url if details else None,
        seen_at=min((job.finished_at for job in group.jobs if job.finished_at), default=None),
        may_clear_up=group.result.source is Source.GITHUB and (group.result.log_awaited or drci_may_know),
    )


def _site(failure: Failure) -> str:
    """Name what stays the same while a failure's values change."""
    first = next(iter(failure.symptoms), None)
    if first is None:
        return ""
    statement = first.statement or first.wording
    return short_id(f"{failure.function} {first.error} {first.error and first.names} {statement}", 10)


def job_link(job: Job) -> JobLink:
    return JobLink(job.id, job.name, job.url, job.run_id, job.key)


def ranked(causes: Iterable[Cause]) -> tuple[Cause, ...]:
    """Give each cause an id of its own, fold those of one bug, and put the most urgent first."""

    def urgency(cause: Cause) -> tuple[object, ...]:
        failure = cause.failure
        lowest = cause.suspects[-1:] if cause.verdict is Verdict.INHERITED else ()
        size = -len(cause.jobs), -len(failure.tests)
        place = cause.jobs[0].name, failure.file or "", failure.line or 0, failure.fingerprint
        slowness = cause.soft, cause.soft and cause.deliberate
        return slowness, URGENCY[cause.verdict], failure.kind is Kind.OPAQUE, *size, lowest, *place

    named: dict[str, Cause] = {}
    for cause in sorted(causes, key=urgency):
        while cause.id in named:
            cause = replace(cause, id=short_id(cause.id))
        named[cause.id] = cause
    return tuple(sorted(fold(named.values()), key=urgency))


def short_id(text: str, length: int = 5) -> str:
    # A digit in second place keeps an id from spelling a word or a duration.
    letters = "abcdefghjkmnpqrstuvwxyz"
    alphabets = (letters, "23456789", *[letters + "23456789"] * (length - 2))
    digest = hashlib.sha256(text.encode(errors="replace")).digest()
    return "".join(alphabet[byte % len(alphabet)] for alphabet, byte in zip(alphabets, digest, strict=False))
