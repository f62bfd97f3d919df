"""What is known of one job, merged from every source that was read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Any

from stackwatch.logs import exact_test, file_of, identify_test
from stackwatch.model.findings import Failure, Kind, LogReading, Suite, Symptom
from stackwatch.model.github import Job, Outcome
from stackwatch.model.reasons import Where
from stackwatch.model.report import Source

identified = lru_cache(maxsize=1 << 14)(identify_test)
_exact = lru_cache(maxsize=1 << 14)(exact_test)


def tests_of(failure: Failure) -> frozenset[str]:
    """A failure's tests, less their parameters."""
    return frozenset(map(identified, failure.tests))


@dataclass(frozen=True, slots=True, eq=False)
class FailedTest:
    """One test, with its parameters, and how it failed."""

    id: str  # As the log has it.
    name: str  # The same in every job.
    failure: Failure
    symptoms: tuple[Symptom, ...]

    @property
    def error(self) -> tuple[str, ...]:
        """What its first error keeps when the test is renamed, whatever its values and the Python that words it."""
        if not self.symptoms:
            return ()
        first = self.symptoms[0]
        return first.error, first.statement, "" if first.error and first.statement else first.wording

    @property
    def file(self) -> str | None:
        return file_of(self.id) or next((one.start_file for one in self.symptoms), None)

    @property
    def files(self) -> set[str]:
        """Where it is written. A class may inherit its tests from another file."""
        starts = (one.start_file for one in self.symptoms if one.start_statement)
        return {file for file in (self.file, *starts) if file}


def failed_tests_of(failure: Failure) -> Iterator[FailedTest]:
    symptoms = defaultdict(list)
    for symptom in failure.symptoms:
        symptoms[symptom.test].append(symptom)
    for test in failure.tests:
        yield FailedTest(test, _exact(test), failure, tuple(symptoms[test]))


@dataclass(frozen=True, slots=True)
class SourceReading:
    """What one source says of a job."""

    source: Source
    reading: LogReading
    section: str | None = None  # Where Dr. CI lists the job.


@dataclass(frozen=True)
class JobResult:
    """A job on one commit, and all that was read of it."""

    job: Job
    sha: str
    readings: tuple[SourceReading, ...] = ()  # The best source first.
    log_awaited: bool = False
    is_idle: bool = False  # It skipped a step in which it failed before, so it proves no fix.

    @classmethod
    def of(cls, job: Job, sha: str, reading: LogReading, source: Source = Source.LOG) -> "JobResult":
        return cls(job, sha, (SourceReading(source, reading),))

    @property
    def source(self) -> Source:
        return self.readings[0].source if self.readings else Source.LOG

    @property
    def section(self) -> str | None:
        return self.readings[0].section if self.readings else None

    @property
    def where(self) -> Where:
        return Where(self.sha, job=self.job.name, job_url=self.job.url)

    @property
    def passed(self) -> bool:
        """Whether the job ran its tests and checks, and none failed."""
        return self.job.outcome is Outcome.PASSED

    def finished(self, file: str | None) -> bool:
        """Whether a red job ran all the tests of a file, and lists those that failed."""
        log = self.comparable
        if log is None or not self.complete or Kind.OPAQUE in self.kinds:
            return False
        if log.suite is Suite.FINISHED or (file and file in log.outcomes.finished):
            return True
        # A module may be named with dots, and a package by more or less than its folder.
        unloaded = {
            one.removesuffix(".py").replace(".", "/").rpartition("/")[2] for one in log.outcomes.not_loaded
        }
        is_loaded = file and unloaded.isdisjoint(file.removesuffix(".py").replace(".", "/").split("/"))
        return log.outcomes.ran_the_rest and bool(is_loaded)

    @property
    def complete(self) -> bool:
        """Whether some source lists everything that failed."""
        return any(one.source.comparable and not one.reading.left_out for one in self.readings)

    @cached_property
    def comparable(self) -> LogReading | None:
        """The sources whose fingerprints can be compared with a log's, as one reading."""
        readings = [one.reading for one in self.readings if one.source.comparable]
        return reduce(_merged, readings) if readings else None

    @property
    def reading(self) -> LogReading | None:
        """What is comparable or, failing that, the best sample."""
        return self.comparable or next((one.reading for one in self.readings), None)

    def would_gain_from(self, source: Source) -> bool:
        """Whether to read one more source. A sample would only repeat another's failure under a new name."""
        return not self.complete and (source.comparable or not self.readings)

    # A log may hold a thousand failures, and each of a PR's thousand is looked for in it.

    @cached_property
    def by_fingerprint(self) -> Mapping[str, list[Failure]]:
        index = defaultdict(list)
        for failure in self._failures:
            index[failure.fingerprint].append(failure)
        return dict(index)

    @cached_property
    def failed_tests(self) -> Mapping[str, list[FailedTest]]:
        """By exact name. A test may fail twice, as in its body and its teardown."""
        index = defaultdict(list)
        for failure in self._failures:
            for test in failed_tests_of(failure):
                index[test.name].append(test)
        return dict(index)

    @cached_property
    def tests_by_error(self) -> Mapping[tuple[str, ...], list[FailedTest]]:
        index = defaultdict(list)
        for tests in self.failed_tests.values():
            for test in (test for test in tests if test.symptoms):
                index[test.error].append(test)
        return dict(index)

    @cached_property
    def derived(self) -> dict[object, Any]:
        """Room for the indexes that other modules build of it."""
        return {}

    @cached_property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(failure.kind for failure in self._failures)

    @cached_property
    def failing_tests(self) -> frozenset[str]:
        return frozenset(identified(test) for failure in self._failures for test in failure.tests)

    @property
    def _failures(self) -> tuple[Failure, ...]:
        return self.reading.failures if self.reading else ()


def _merged(best: LogReading, other: LogReading) -> LogReading:
    """Add another source's failures, and the further tests of those that both have."""
    failures = {one.fingerprint: one for one in best.failures}
    for one in other.failures:
        known = failures.get(one.fingerprint, one)
        more = [symptom for symptom in one.symptoms if symptom.test not in known.tests]
        tests = tuple(dict.fromkeys((*known.tests, *one.tests)))
        failures[one.fingerprint] = replace(known, tests=tests, symptoms=(*known.symptoms, *more))
    return replace(best, failures=tuple(failures.values()))
