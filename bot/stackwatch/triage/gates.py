"""Red jobs that only repeat what other jobs found: gates, and the test reports that workflows publish."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from stackwatch.model.conventions import matches
from stackwatch.model.findings import Failure, Kind
from stackwatch.model.github import BAD, Checks, Job, Outcome, Provider
from stackwatch.model.report import Cause, JobLink
from stackwatch.model.workflow import Workflow
from stackwatch.triage.evidence import WorkflowOf
from stackwatch.triage.groups import job_link
from stackwatch.triage.job_names import is_named_like_a_gate, runs_tests
from stackwatch.triage.lookup import EvidenceLookup, Undecided
from stackwatch.triage.results import JobResult

MOST_WORKFLOWS_READ = 6
MOST_WORDS_OF_A_GATE = 6
_ENDED_BADLY = r"(?:fail|cancel|skipped|unsuccessful|not (?:all )?(?:succe|pass|green))"
# What a gate prints or runs, and a job that tests something does not.
_SUMS_UP = re.compile(
    rf"\b(?:jobs|(?:required|needed|dependent|upstream|previous) (?:\w+ )?(?:job|check)s?|not all \w+)\b"
    rf".{{0,60}}(?:{_ENDED_BADLY}|succeeded|passed)|\bfailed jobs\b|required to succeed"
    r"|^exit 1$|alls-green|merge-gatekeeper|wait-on-check"
    r"|\$\{?NEEDS|\bneeds\.[\w*-]+\.result|\bresult\W{1,6}(?:failure|cancelled|success)\b"
    r"|\b(?:failure|cancelled)\W{1,3}[!=]=?\W{1,3}(?:success|failure)\b",
    re.IGNORECASE,
)
_BAD_NEWS = re.compile(_ENDED_BADLY, re.IGNORECASE)
_REPORT = re.compile(r"(?i)\b(?:tests?|junit|pytest|jest)\b")
_ANY_REPORTS_WORDS = {
    "test",
    "tests",
    "junit",
    "report",
    "reports",
    "result",
    "results",
    "summary",
    "publish",
}
_FAILED_TESTS = re.compile(r"(?i)\b(\d{1,6}) (?:tests? )?(?:fail|error)")


@dataclass(frozen=True, slots=True)
class Gated:
    """A commit's results, with its gates set apart."""

    results: tuple[JobResult, ...]  # To be judged.
    gates: Mapping[Job, frozenset[str]]  # Each with the keys of the jobs that turned it red.
    decided: bool = True  # False while a workflow's file is on its way.

    def joined(self, causes: Sequence[Cause]) -> list[Cause]:
        """Add each gate to the causes of the jobs beneath it."""

        shown = {job.key for cause in causes if not cause.soft for job in cause.jobs}

        def stands_on(gate: Job, job: JobLink) -> bool:
            # What fail-fast cancelled is no cause, so the failure that stopped it stands in.
            beneath = self.gates[gate] & shown
            return job.key in beneath if beneath else job.run_id == gate.run_id

        def with_gates(cause: Cause) -> Cause:
            above = [gate for gate in self.gates if any(stands_on(gate, job) for job in cause.jobs)]
            return cause if cause.soft else replace(cause, gates=(*cause.gates, *map(job_link, above)))

        return list(map(with_gates, causes))


def set_gates_apart(lookup: EvidenceLookup, checks: Checks, results: Sequence[JobResult]) -> Gated:
    """Find the gates among one commit's results. One with nothing red beneath it stays, as an opaque failure."""
    bad = [one for one in results if one.job.outcome in BAD]
    mute = [one for one in bad if one.job.outcome is Outcome.FAILED and _has_no_error_of_its_own(one, bad)]
    paths = {run.id: run.path for run in checks.runs}
    files = dict.fromkeys(paths.get(one.job.run_id or 0) for one in mute if _siblings(one.job, bad))
    questions = {
        path: WorkflowOf(path, checks.sha) for path in list(filter(None, files))[:MOST_WORKFLOWS_READ]
    }
    lookup.want(*questions.values())
    try:
        workflows = {path: lookup.ask(question) for path, question in questions.items()}
    except Undecided:
        return Gated(tuple(results), {}, decided=False)
    beneath = {}
    for one in mute:
        workflow = workflows.get(paths.get(one.job.run_id or 0, "")) or Workflow()
        beneath[one.job] = _beneath(lookup, one, workflow, bad, results)
    # Of two gates, each may seem to stand on the other.
    real = {one.job.key for one in bad if not beneath.get(one.job)}
    gates = {job: keys & real for job, keys in beneath.items() if keys & real}
    kept = (_made_opaque(one) if one.job in beneath else one for one in results if one.job not in gates)
    return Gated(tuple(kept), gates)


def _beneath(
    lookup: EvidenceLookup,
    result: JobResult,
    workflow: Workflow,
    bad: Sequence[JobResult],
    results: Sequence[JobResult],
) -> frozenset[str]:
    """Find the red and cancelled jobs that a job sums up. There are none if it is no gate."""
    job, conventions = result.job, lookup.conventions
    if job.provider is Provider.CHECK and (reported := _reported_by(job, results)):
        return reported
    siblings = _siblings(job, bad)
    says_so = matches(conventions.gate_jobs, job.name) or any(
        _speaks_as_a_gate(one, job, bad) for one in _failures(result)
    )
    declared = workflow.declaring(job.short_name)
    if declared and declared.works_on_code and not (says_so or is_named_like_a_gate(conventions, job)):
        return frozenset()  # With `if: always()`, it runs whatever became of the jobs that it needs.
    if declared and declared.needs:
        needed = workflow.needed_by(declared)
        # A name that is all an expression fits no entry, and may be any job that it needs.
        is_vague = any(one.name.startswith("${{") for one in needed)
        fitting = (*needed, None) if is_vague else needed
        return frozenset(one.key for one in siblings if workflow.declaring(one.short_name) in fitting)
    is_alone = sum(one.job.run_id == job.run_id for one in results) == 1 or job.run_id is None
    if declared and not is_alone and not matches(conventions.gate_jobs, job.name):
        return frozenset()  # It needs no job, so whatever it says is about its own work.
    if says_so or is_named_like_a_gate(conventions, job):
        # A gate with a workflow to itself waits for the others.
        others = [one.job for one in bad if one.job != job] if says_so and is_alone else siblings
        return frozenset(one.key for one in others if not one.allowed_to_fail)
    return frozenset()


def _siblings(job: Job, bad: Sequence[JobResult]) -> list[Job]:
    """The bad jobs of the same run that it may have waited for."""

    def ended_before(other: Job) -> bool:
        return not (job.finished_at and other.finished_at) or other.finished_at <= job.finished_at

    of_its_run = (one.job for one in bad if job.run_id and one.job.run_id == job.run_id)
    return [other for other in of_its_run if other.matrix != job.matrix and ended_before(other)]


def _reported_by(check: Job, results: Sequence[JobResult]) -> frozenset[str]:
    """Find the jobs whose failed tests a workflow's report counts, if they make up its whole count.

    Another CI ran tests of its own, whatever it counts. A report that is named after some jobs is about those alone.
    """
    if check.from_another_app or not _REPORT.search(f"{check.short_name} {check.summary}"):
        return frozenset()
    by_job = {
        one.job: {test for each in _failures(one) if one.comparable for test in each.tests}
        for one in results
        if one.job.has_log and (one.job.outcome in BAD or runs_tests(one.job))
    }
    shared = {job: _words_of(check) & _words_of(job) for job in by_job}
    most = max(map(len, shared.values()), default=0)
    by_job = {job: tests for job, tests in by_job.items() if tests and len(shared[job]) == most}
    counted = sum(map(int, _FAILED_TESTS.findall(check.summary)))
    totals = {len(set().union(*by_job.values())), sum(map(len, by_job.values()))}
    return frozenset(job.key for job in by_job if counted in totals)


def _words_of(job: Job) -> set[str]:
    return set(re.findall(r"\w+(?:\.\d+)*", job.short_name.lower())) - _ANY_REPORTS_WORDS


def _has_no_error_of_its_own(result: JobResult, bad: Sequence[JobResult]) -> bool:
    if result.job.stands_for_workflow or result.log_awaited:
        return False
    return all(
        one.kind is Kind.OPAQUE
        or (not one.tests and not one.file and _speaks_as_a_gate(one, result.job, bad))
        for one in _failures(result)
    )


def _speaks_as_a_gate(failure: Failure, job: Job, bad: Sequence[JobResult]) -> bool:
    names = {sibling.matrix.lower() for sibling in _siblings(job, bad)}
    words = re.findall(r"[\w-]+", failure.title.lower().rpartition("last output:")[2])
    # "test did not succeed" is a gate's. "test failed: no such table" says more.
    is_brief = len(words) <= MOST_WORDS_OF_A_GATE and bool(_BAD_NEWS.search(" ".join(words[-3:])))
    return _sums_up(failure) or (is_brief and not names.isdisjoint(words))


def _failures(result: JobResult) -> Sequence[Failure]:
    return result.reading.failures if result.reading else ()


def _sums_up(failure: Failure) -> bool:
    return any(_SUMS_UP.search(text[:300]) for text in (failure.title, failure.command or ""))


def _made_opaque(result: JobResult) -> JobResult:
    """A gate says the same whatever failed, so its words must not match it with trunk's."""
    if not any(one.kind is not Kind.OPAQUE and _sums_up(one) for one in _failures(result)):
        return result
    best = result.readings[0]
    failures = tuple(replace(one, kind=Kind.OPAQUE) for one in best.reading.failures[:1])
    return replace(result, readings=(replace(best, reading=replace(best.reading, failures=failures)),))
