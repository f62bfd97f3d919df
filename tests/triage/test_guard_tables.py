"""Each row holds one condition without which a failure would be excused, or a PR called clear."""

from dataclasses import replace
from datetime import timedelta

import pytest

from stackwatch.model.conventions import BadSetting
from stackwatch.model.findings import Failure, Kind, LogReading, Outcomes, Suite, Symptom
from stackwatch.model.gaps import StaleRuns
from stackwatch.model.github import Checks, Job, Outcome, Provider, RequiredChecks
from stackwatch.model.name_set import NameSet
from stackwatch.model.report import Blocker, BlockerKind, StackReport, State, TrunkReport, Verdict
from stackwatch.model.workflow import DeclaredJob, Workflow
from stackwatch.triage import evidence as asks
from stackwatch.triage import landing
from stackwatch.triage.gates import set_gates_apart
from stackwatch.triage.groups import Case
from stackwatch.triage.likeness import Changes, Likeness, compare, has_fingerprint, in_another_job
from stackwatch.triage.lookup import EvidenceLookup
from stackwatch.triage.reach import proves_gone
from stackwatch.triage.results import JobResult, failed_tests_of
from tests.harness.table import REPO, START
from tests.triage.stories import (
    ADD,
    FILE,
    LIBRARY,
    OFF,
    ON,
    TOTAL,
    Fails,
    raises,
    ran,
    report_on,
    story,
    verdicts,
)

GREEN, RED = ran(), ran(raises())
JOB = Job(1, "CI", "test", Outcome.FAILED, "", run_id=9, finished_at=START, has_log=True)
SYMPTOM = Symptom(
    TOTAL, "KeyError", "row[key]", FILE, 20, "total()", "route", "words", "values", "names", "text"
)
ERROR = Failure(Kind.TEST, "KeyError", "key", (TOTAL,), LIBRARY, 7, "price", symptoms=(SYMPTOM,))
MUTE = Failure(Kind.OPAQUE, "Process completed with exit code 1.", "exit")
EDITS_ALL = Changes(lambda file: True, by_trunk=False)
EDITS_TESTS = Changes(lambda file: file == FILE, by_trunk=False)
ALL_NAMED = Outcomes(names_all=True)


def error(test=TOTAL, failure=ERROR, **symptom):
    return replace(failure, tests=(test,), symptoms=(replace(SYMPTOM, test=test, **symptom),))


def result(*failures, job=JOB, **reading):
    return JobResult.of(job, "sha", LogReading(failures, **{"suite": Suite.FINISHED} | reading))


def case_of(failure, **how):
    return Case(result(failure, **how), failure, next(failed_tests_of(failure), None))


REWORDED = {"wording": "others", "text": "other"}
MOVED = replace(ERROR, file="shop/moved.py")


@pytest.mark.parametrize(
    ("ours", "theirs", "job"),
    [
        (error(start_statement="", start_line=25, wording="others"), error(start_statement=""), "test"),
        (error(failure=MOVED, statement=""), error(statement=""), "test"),
        (error(failure=MOVED, route="another"), error(), "test"),
        (error(error="", **REWORDED), error(error=""), "other"),
        (error(statement="", **REWORDED), error(statement=""), "other"),
        (replace(ERROR, symptoms=(), fingerprint="other"), ERROR, "test"),
    ],
)
def test_two_failures_of_one_test_that_are_not_surely_the_same(ours, theirs, job):
    theirs = replace(theirs, fingerprint="theirs")
    assert not compare(case_of(ours), result(theirs, job=replace(JOB, short_name=job)), EDITS_ALL).is_same


NEW_TEST = f"{FILE}::test_new"
TWO_ROUTES = replace(
    error(NEW_TEST), symptoms=(*error(NEW_TEST).symptoms, *error(NEW_TEST, route="b").symptoms)
)


@pytest.mark.parametrize(
    ("ours", "changes", "is_same"),
    [
        (error(NEW_TEST), EDITS_TESTS, True),
        (TWO_ROUTES, EDITS_TESTS, False),
        (replace(error(NEW_TEST), traceback=("shop/tax.py",)), Changes(lambda file: file != LIBRARY), False),
    ],
)
def test_a_new_test_has_an_old_bug_only_by_the_old_way_through_untouched_code(ours, changes, is_same):
    case = Case(result(ours, ERROR), ours, next(failed_tests_of(ours)))
    assert compare(case, result(ERROR, outcomes=ALL_NAMED), changes).is_same is is_same


@pytest.mark.parametrize(
    ("ours", "is_new", "passed", "likeness"),
    [
        (error(NEW_TEST), True, (), Likeness.SAME),
        (error(NEW_TEST), False, (), Likeness.NO_RESULT),
        (replace(error(NEW_TEST), per_test=True), True, (), Likeness.NO_RESULT),
        (error(NEW_TEST), True, (NEW_TEST,), Likeness.NO_RESULT),
    ],
)
def test_a_job_of_another_name_excuses_only_a_new_tests_exception(ours, is_new, passed, likeness):
    there = result(ERROR, outcomes=Outcomes(passed=NameSet.of(passed)))
    assert in_another_job(case_of(ours), there, EDITS_TESTS, is_new=is_new) is likeness


def test_a_renamed_test_must_raise_in_the_same_place():
    ours = error(NEW_TEST, replace(ERROR, function="tax", fingerprint="ours"), start_statement="row[key]")
    there = result(error(start_statement="row[key]"), outcomes=ALL_NAMED)
    assert not compare(case_of(ours, outcomes=ALL_NAMED), there, EDITS_TESTS).is_same


@pytest.mark.parametrize(
    ("ours", "theirs"), [(MUTE, MUTE), (replace(error(ADD), per_test=True), replace(ERROR, per_test=True))]
)
def test_one_fingerprint_proves_nothing_of_an_exit_code_or_of_another_tests_assertion(ours, theirs):
    assert not has_fingerprint(Case(result(ours), ours), result(theirs))


BUILD = Failure(Kind.BUILD, "error: no such header", "build")
IN_A_FIXTURE = replace(
    error(start_file="tests/conftest.py", start_line=90, start_statement="load()"), fingerprint="b"
)
ASSERTION = replace(error(error=""), fingerprint="assertion")


@pytest.mark.parametrize(
    ("failure", "now"),
    [
        (ERROR, result(error(ADD), left_out=("the end",))),
        (ERROR, replace(result(job=replace(JOB, outcome=Outcome.PASSED)), is_idle=True)),
        (ERROR, result(BUILD, suite=Suite.NOT_SEEN)),
        (ERROR, result(IN_A_FIXTURE)),
        (ASSERTION, result(replace(ASSERTION, fingerprint="other values"))),
        (
            replace(ERROR, tests=(ADD, TOTAL)),
            result(error(ON), suite=Suite.STOPPED, outcomes=Outcomes(passed=NameSet.of([ADD]))),
        ),
    ],
)
def test_a_job_that_lacks_a_failure_and_proves_no_fix(failure, now):
    assert not proves_gone(now, failure)


def test_a_test_that_gets_past_its_fixture_does():
    assert proves_gone(result(ERROR), IN_A_FIXTURE)


@pytest.mark.parametrize(("shown", "verdict"), [("opaque", "new 1"), ("infra", "infra")])
def test_an_exit_code_or_an_outage_is_no_flake(shown, verdict):
    table = story(GREEN, shown, flakes=[LogReading((Failure(Kind(shown), shown, shown),))])
    assert verdicts(table) == [verdict]


def test_nor_is_what_fails_three_jobs_at_once():
    assert verdicts(story(dict.fromkeys("abc", GREEN), dict.fromkeys("abc", RED), flakes=[RED])) == ["new 1"]


def test_an_outage_that_trunk_has_left_behind_is_not_trunks():
    assert verdicts(story("infra", "infra", newer=[GREEN])) == ["infra"]


def test_an_exception_that_the_base_lacks_does_not_wander_on_trunk():
    table = story(ran(Fails(ADD)), RED, older=[ran(raises(ON)), ran(raises(OFF))])
    assert verdicts(table) == ["new 1"]


@pytest.mark.parametrize(
    ("below", "jobs", "verdict"),
    [
        ((), ["a (unstable)"], "unstable"),
        ((), ["a (unstable)", "b"], "new 2"),
        (("a (unstable)", "b"), ["a (unstable)"], "inherited 1"),
    ],
)
def test_every_job_must_be_unstable_here_and_where_it_starts(below, jobs, verdict):
    commits = (
        {job: RED if job in red else GREEN for job in ("a (unstable)", "b")} for red in ((), below, jobs)
    )
    assert verdicts(story(*commits)) == [verdict]


WORKFLOW = ".github/workflows/ci.yml"


@pytest.mark.parametrize(
    ("allowed", "required", "files", "verdict"),
    [
        (("ab", "ab"), (), {}, "unstable"),
        (("ab", "a"), (), {}, "inherited 1"),
        (("a", "ab"), (), {}, "inherited 1"),
        (("ab", "ab"), ("a",), {}, "inherited 1"),
        (("ab", "ab"), (), {1: [WORKFLOW]}, "inherited 1"),
    ],
)
def test_so_must_every_job_be_allowed_to_fail_by_trunks_own_rules(allowed, required, files, verdict):
    table = story(*(dict.fromkeys("ab", shown) for shown in (GREEN, RED, RED)), files=files)
    table.answers[asks.RequiredOn("main")] = RequiredChecks(required)
    for pull, names in zip(table.pulls.values(), allowed, strict=True):
        checks = table.checks[pull.head]
        jobs = tuple(replace(job, allowed_to_fail=job.short_name in names) for job in checks.jobs)
        table.checks[pull.head] = replace(checks, jobs=jobs, runs=(replace(checks.runs[0], path=WORKFLOW),))
    assert verdicts(table) == [verdict]


@pytest.mark.parametrize("base", ["pending", "stopped"])
def test_a_job_without_a_result_on_the_base_is_judged_by_its_own_run_before(base):
    ours = {"a": ran(raises(ADD), raises()), "b": ran(raises(ADD))}
    table = story({"a": base, "b": GREEN}, ours, older=[{"a": RED, "b": GREEN}])
    assert verdicts(table) == ["new 1", "trunk"]


def test_not_for_a_test_that_another_job_passed_on_the_base():
    table = story({"a": "pending", "b": GREEN}, {"a": RED, "b": RED}, older=[{"a": RED, "b": RED}])
    assert verdicts(table) == ["new 1"]


def test_a_gates_words_do_not_match_it_with_trunks():
    gate = LogReading((SUMS_UP,))
    assert verdicts(story(gate, gate)) == ["unknown"]


GATE = replace(JOB, id=2, short_name="all checks passed")
PLAIN = replace(GATE, short_name="deploy")
REPORT = Job(3, "", "Test Results", Outcome.FAILED, "", Provider.CHECK, summary="1 failed")
SUMS_UP = Failure(Kind.ERROR, "Some required jobs failed", "sums")


def said(title):
    return replace(SUMS_UP, title=title)


def is_set_apart(job, *failures, beside=JOB, declared=(), **how):
    run = replace(story(GREEN).runs[0], id=9, path=WORKFLOW)
    lookup = EvidenceLookup(
        asks.Evidence(REPO, START, {asks.WorkflowOf(WORKFLOW, "sha"): Workflow(declared)})
    )
    results = [result(ERROR, job=beside), replace(result(*failures, job=job), **how)]
    return job in set_gates_apart(lookup, Checks("sha", runs=(run,)), results).gates


@pytest.mark.parametrize(
    ("job", "failures", "is_gate"),
    [
        (GATE, [MUTE], True),
        (GATE, [MUTE, said("KeyError: 'token'")], False),
        (GATE, [replace(SUMS_UP, tests=(ADD,))], False),
        (GATE, [replace(SUMS_UP, file=LIBRARY)], False),
        (PLAIN, [SUMS_UP], True),
        (PLAIN, [MUTE], False),
        (PLAIN, [said("test did not succeed")], True),
        (PLAIN, [said("upload did not succeed")], False),
        (PLAIN, [said("no test data")], False),
        (PLAIN, [said("the test of the new schema for the staging database failed")], False),
        (REPORT, [MUTE], True),
        (replace(REPORT, short_name="Security scan"), [MUTE], False),
        (replace(REPORT, provider=Provider.STATUS), [MUTE], False),
    ],
)
def test_a_job_with_anything_of_its_own_to_say_is_no_gate(job, failures, is_gate):
    assert is_set_apart(job, *failures) is is_gate


@pytest.mark.parametrize(
    "how",
    [
        {"log_awaited": True},
        {"beside": replace(JOB, run_id=8)},
        {"beside": replace(JOB, finished_at=START + timedelta(minutes=1))},
        {"beside": replace(JOB, allowed_to_fail=True)},
        {"beside": replace(JOB, short_name=f"{GATE.short_name} (linux)")},
        {"declared": (DeclaredJob("gate", GATE.short_name), DeclaredJob("test", "test"))},
    ],
)
def test_nor_is_one_that_cannot_have_waited_for_the_red_job(how):
    assert not is_set_apart(GATE, MUTE, **how)


CLEAR = report_on(story(GREEN, GREEN))
[CAUSE] = report_on(story(RED, RED)).causes
TRUNK = TrunkReport(REPO, "main", START, has_results=True)


@pytest.mark.parametrize(
    ("verdict", "outcomes", "state"),
    [
        ("trunk", ["failed", "skipped"], "unrelated"),
        ("new", ["failed"], "failing"),
        ("infra", ["failed"], "unsure"),
        (None, ["skipped"], "no_ci"),
    ],
)
def test_the_state_of_an_open_pr(verdict, outcomes, state):
    causes = [replace(CAUSE, verdict=Verdict(verdict))] if verdict else []
    checks = Checks("sha", tuple(replace(JOB, outcome=Outcome(one)) for one in outcomes))
    assert landing.state_of(causes, checks, is_open=True, whole=True) == state


def blocked(*kinds):
    return replace(CLEAR, blockers=tuple(map(Blocker, kinds)))


@pytest.mark.parametrize(
    ("report", "is_clear", "passes"),
    [
        (CLEAR, True, True),
        (replace(CLEAR, state=State.UNSURE), False, False),
        (blocked(BlockerKind.DRAFT), False, True),
        (blocked(BlockerKind.DRAFT, BlockerKind.CONFLICT), False, False),
        (StackReport(REPO, "main", (CLEAR, blocked(BlockerKind.DRAFT)), (), START), False, True),
        (StackReport(REPO, "main", (CLEAR, blocked(BlockerKind.QUEUE)), (), START), False, False),
        (TRUNK, True, True),
        (replace(TRUNK, has_results=False), False, False),
        (replace(TRUNK, gaps=(BadSetting(1, "unknown", "gates"), StaleRuns())), False, False),
        (replace(TRUNK, causes=(replace(CAUSE, verdict=Verdict.FLAKY), CAUSE)), False, False),
        (replace(TRUNK, causes=(replace(CAUSE, verdict=Verdict.UNKNOWN),)), False, False),
    ],
)
def test_what_is_clear_and_what_exits_with_0(report, is_clear, passes):
    assert (landing.is_clear(report), landing.passes(report)) == (is_clear, passes)
