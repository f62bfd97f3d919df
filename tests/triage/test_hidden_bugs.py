"""A bug that looks like trunk's, a failure that looks fixed, and tests that look as if they ran."""

import json
from dataclasses import replace

import pytest

from stackwatch.logs import exact_test, read_log
from stackwatch.triage.evidence import DiffOf
from stackwatch_adapters.sandbox import Bug, Step, failed, passed, pytest_run, skipped, stepped
from tests.harness.bugs import GPU, LINT, NO_CODEC, NO_KEY, TEST, job
from tests.triage.stories import (
    ADD,
    FILE,
    LIBRARY,
    TOTAL,
    Fails,
    patched,
    raises,
    ran,
    report_on,
    story,
    verdicts,
)

GREEN, WRONG, NO_PRICE = ran(), Fails(), raises()
WORKFLOW = ".github/workflows/ci.yml"
TWO_MORE_LINES = ("@@ -3,2 +3,4 @@", " import shop", "+import tax", "+import rates", " ")
MEND = ("@@ -6,2 +6,2 @@", " def price(row, key):", "-    return row[key]", "+    return row.get(key)")
UNDO = ("@@ -6,2 +6,2 @@", " def price(row, key):", "-    return row.get(key)", "+    return row[key]")
REWRITE = ("@@ -7,1 +7,2 @@", "-    return row.get(key)", "+    key = key.lower()", "+    return row[key]")
ELSEWHERE = ("@@ -40,1 +40,1 @@", "-    return rate * 2", "+    return rate * 3")


@pytest.mark.parametrize(
    ("patch", "line", "verdict"),
    [
        (TWO_MORE_LINES, 22, "trunk"),
        (TWO_MORE_LINES, 17, "unknown"),
        (("@@ -21,1 +21,2 @@", "+    check(cart)", " "), 21, "unknown"),
        (("@@ -20,1 +20,2 @@", "+    check(cart)", " "), 21, "trunk"),
        (("@@ -20,1 +20,2 @@", "-assert it", "+with lock:", "+    assert it"), 21, "trunk"),
        ((), 17, "trunk"),
    ],
)
def test_the_diff_tells_a_statement_that_moved_from_another_copy_of_it(patch, line, verdict):
    assert verdicts(patched(story(ran(WRONG), ran(Fails(line=line))), 1, FILE, *patch)) == [verdict]


@pytest.mark.parametrize(("line", "verdict"), [(27, "trunk"), (17, "unknown")])
def test_trunk_may_have_moved_it_too(line, verdict):
    table = story(ran(WRONG), ran(Fails(line=line)), newer=[ran(Fails(line=25))])
    assert verdicts(patched(table, 1, FILE, *TWO_MORE_LINES)) == [verdict]


@pytest.mark.parametrize(("second", "line"), [(TWO_MORE_LINES, 24), ((*TWO_MORE_LINES, "+import more"), 23)])
def test_a_diff_may_add_to_the_one_below_or_include_it(second, line):
    table = patched(story(ran(WRONG), "pending", ran(Fails(line=line))), 1, FILE, *TWO_MORE_LINES)
    assert verdicts(patched(table, 2, FILE, *second)) == ["trunk"]


def test_nor_is_another_copy_taken_for_a_lower_prs_failure():
    assert verdicts(patched(story(GREEN, ran(WRONG), ran(Fails(line=17))), 2, FILE, *TWO_MORE_LINES)) == [
        "new 1 2"
    ]


def test_diffs_against_trunk_do_not_tell_what_lies_between_two_prs():
    table = patched(story(GREEN, ran(Fails(line=22)), ran(Fails(line=23))), 1, FILE, *TWO_MORE_LINES)
    patched(table, 2, FILE, *TWO_MORE_LINES, "+import more")
    table.pulls[2] = replace(table.pulls[2], base_ref="main")
    assert verdicts(table) == ["inherited 1"]


@pytest.mark.parametrize(
    ("fails", "below", "file", "second", "verdict"),
    [
        (NO_PRICE, "pending", LIBRARY, UNDO, "unknown"),
        (WRONG, "pending", LIBRARY, UNDO, "unknown"),
        (NO_PRICE, ran(raises(TOTAL, "OSError: no disk", line=5)), LIBRARY, UNDO, "unknown"),
        (NO_PRICE, "pending", LIBRARY, REWRITE, "unknown"),
        (NO_PRICE, "pending", LIBRARY, ELSEWHERE, "trunk"),
        (NO_PRICE, "pending", "README.md", UNDO, "trunk"),
        (NO_PRICE, ran(NO_PRICE), LIBRARY, UNDO, "trunk"),
    ],
)
def test_a_pr_may_bring_back_what_one_without_a_result_mended(fails, below, file, second, verdict):
    table = patched(story(ran(fails), below, ran(fails)), 1, file, *MEND)
    assert verdicts(patched(table, 2, file, *second)) == [verdict]


@pytest.mark.parametrize(("between", "verdict"), [("pending", "unknown"), (ran(NO_PRICE), "trunk")])
def test_not_if_a_pr_in_between_shows_that_it_mended_nothing(between, verdict):
    table = patched(story(ran(NO_PRICE), "pending", between, ran(NO_PRICE)), 1, LIBRARY, *MEND)
    assert verdicts(patched(table, 3, LIBRARY, *UNDO)) == [verdict]


def test_an_unstable_job_stays_unstable_whoever_broke_it():
    table = story(*({"unstable": shown} for shown in (ran(NO_PRICE), "pending", ran(NO_PRICE))))
    assert verdicts(patched(patched(table, 1, LIBRARY, *MEND), 2, LIBRARY, *UNDO)) == ["unstable"]


def test_nor_if_the_upper_diff_only_includes_the_lower():
    table = story(ran(NO_PRICE), "pending", ran(NO_PRICE))
    table.answers[DiffOf(2)] = patched(table, 1, LIBRARY, *REWRITE).answers[DiffOf(1)]
    assert verdicts(table) == ["trunk"]


@pytest.mark.parametrize(
    ("theirs", "now", "fixed"),
    [
        (WRONG, raises(line=10, statement="cart = load()"), None),
        (WRONG, raises(line=30, statement="pay(cart)"), True),
        (WRONG, raises(line=25), None),
        (NO_PRICE, raises(TOTAL, "TypeError: no key", line=25), None),
        (NO_PRICE, WRONG, True),
        (WRONG, raises(ADD), True),
    ],
)
def test_a_test_that_still_fails_shows_a_fix_only_by_getting_further(theirs, now, fixed):
    [cause] = report_on(story(ran(theirs), ran(theirs), newer=[ran(now)])).causes
    assert cause.fixed_on_trunk is fixed


def quietly(dots, *failing, start=""):
    """The shape of `pytest -q --reruns 1`."""
    summary = [f"FAILED {test} - ConnectionError: reset by peer" for test in failing]
    totals = f"{len(failing)} failed, " * bool(failing) + f"{dots.count('.')} passed, 1 rerun in 0.04s"
    lines = [start, f"{dots:<72} [100%]", "=== short test summary info ===", *summary, totals]
    return read_log("\n".join(lines).encode(), failed=bool(failing))


@pytest.mark.parametrize(
    ("theirs", "ours", "verdicts_"),
    [
        (quietly(".R..."), quietly(".RF..", TOTAL), ["unknown"]),
        (quietly(".R..."), quietly(".RF.....", TOTAL), ["unknown"]),
        (quietly(".R..."), quietly("....RF..", TOTAL), ["unknown"]),
        (quietly(".R..."), quietly(".RFRF.", TOTAL, ADD), ["new 1", "unknown"]),
        (quietly(".R..."), quietly("..RF.", TOTAL), ["new 1"]),
        (quietly(".R..."), quietly(".F..", TOTAL), ["new 1"]),
        (quietly(".R...", start="bringing up nodes..."), quietly(".RF..", TOTAL), ["new 1"]),
    ],
)
def test_a_retry_that_pytest_does_not_name_is_known_by_its_place_in_the_run(theirs, ours, verdicts_):
    assert verdicts(story(theirs, ours)) == verdicts_


def test_jests_report_and_log_name_a_nested_test_alike():
    assert exact_test("a.test.js › shelf › top row › counts") == exact_test(
        "a.test.js › shelf › top row counts"
    )


async def test_another_cis_failure_is_not_a_report_of_trunks(repo, judged):
    repo.outside_check(repo.commit(job(NO_CODEC)), "hardware tests", "success")
    pull = repo.open(job(NO_CODEC))
    repo.outside_check(pull, "hardware tests", "failure", "1 test failed")
    assert (await judged(pull))[0] == "failing"


@pytest.mark.parametrize(("about", "state"), [("gpu", "unrelated"), ("windows", "unsure")])
async def test_a_report_that_is_named_after_a_job_is_about_that_job(repo, judged, about, state):
    jobs = job(NO_KEY), job(NO_CODEC, name=GPU), job(name="CI / test (windows)")
    repo.commit(*jobs)
    pull = repo.open(*jobs)
    repo.publish_check(repo.job(pull, TEST).run, f"Test Results ({about})", "failure", "1 fail, 3 pass")
    assert (await judged(pull))[0] == state


def stopped_at(bug):
    return failed(TEST, f"{pytest_run(bug, passing=())}\n!!! stopping after 1 failures !!!")


@pytest.mark.parametrize(
    ("before", "causes"), [(stopped_at(NO_CODEC), {"flaky", "trunk"}), (job(), {"flaky"})]
)
async def test_a_flake_that_stops_trunks_run_does_not_hide_the_failure_before_it(world, repo, before, causes):
    flake = stopped_at(
        Bug("tests/test_api.py::test_ping", "TimeoutError: no answer", "widgets/api.py", "ping")
    )
    repo.rerun(repo.commit(flake), job())
    repo.commit(before)
    repo.commit(flake)
    assert {one["verdict"] for one in (await world.answer("trunk")).data()["causes"]} == causes


@pytest.mark.parametrize(("step", "state"), [("skipped", "unsure"), ("success", "unrelated")])
async def test_a_green_job_beside_a_stopped_one_must_have_run_its_tests(world, repo, step, state):
    jobs = stopped_at(NO_KEY), stepped(GPU, Step("pytest", step))
    repo.commit(*jobs)
    report = await world.report(repo.open(*jobs))
    assert (report["state"], len(report["gaps"])) == (state, 1)


UNUSED = "widgets/env.py:3:1: F401 'os' imported but unused"
TWO_SUITES = stepped(GPU, Step("unit tests", "failure", pytest_run(NO_KEY)), Step("make e2e", "skipped"))


@pytest.mark.parametrize(
    ("jobs", "condition", "gaps"),
    [
        (
            [stepped(GPU, Step("flake8", "failure", UNUSED), Step("pytest", "skipped"))],
            {},
            [f"{GPU}: the tests."],
        ),
        ([failed("CI / lint", UNUSED), skipped("CI / e2e")], {}, ["CI / e2e: the tests."]),
        ([TWO_SUITES], {}, [f"{GPU}: the tests after"]),
        ([TWO_SUITES], {"if": "runner.os == 'Windows'"}, []),
        ([failed(LINT, UNUSED), passed("CI / changes"), skipped("CI / e2e")], {}, []),
    ],
)
async def test_tests_that_trunks_failure_skipped_are_named_although_others_ran(
    world, repo, jobs, condition, gaps
):
    steps = [{"run": "make e2e", **condition}]
    repo.commit(job(), *jobs).contents[WORKFLOW] = json.dumps({"jobs": {"test": {"steps": steps}}})
    report = await world.report(repo.open(job(), *jobs))
    assert report["state"] == "unrelated"
    assert [gap in said for gap, said in zip(gaps, report["gaps"], strict=True)] == [True] * len(gaps)


def died(dots):
    stack = 'Current thread 0x00007f40 (most recent call first):\n  File "shop/cart.py", line 9 in total'
    return read_log(
        f"=== test session starts ===\ncollected 12 items\n\n{dots}Fatal Python error: Aborted\n\n{stack}\n".encode(),
        failed=True,
    )


@pytest.mark.parametrize(
    ("dots", "state"),
    [
        (f"{FILE} ..", "unrelated"),
        (f"{FILE} F.", "unsure"),
        (f"tests/test_add.py .E [ 8%]\n{FILE} ..", "unsure"),
    ],
)
def test_a_failure_whose_report_was_lost_in_trunks_crash_is_not_excused_with_it(dots, state):
    table = story(
        {"test (gpu)": died(f"{FILE} .."), "test": GREEN}, {"test (gpu)": died(dots), "test": GREEN}
    )
    assert (report_on(table).state, verdicts(table)) == (state, ["trunk"])
