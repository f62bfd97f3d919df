"""Each failing test is judged against the nearest commit below that has a result for it."""

from dataclasses import replace

import pytest

from stackwatch.model.diff import FileChange
from stackwatch.triage.evidence import DiffOf, MergeBaseOf
from tests.triage.stories import (
    ADD,
    FILE,
    LIBRARY,
    OFF,
    ON,
    SUITE,
    TOTAL,
    Fails,
    raises,
    ran,
    story,
    verdicts,
)

GREEN = ran()
WRONG, NO_PRICE = Fails(), raises()
EDITS_TESTS, EDITS_LIBRARY = {1: [FILE]}, {1: [LIBRARY]}
NEW_TEST = f"{FILE}::test_new"
HELPER = (LIBRARY, "price", "return row[key]")
OLD, NEW = "test (3.9)", "test (3.13)"


def gives(*values, how=Fails, words="assert {} == 4"):
    return [ran(how(TOTAL, words.format(value))) for value in values]


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("fails", [Fails, raises])
def test_trunks_error_in_one_test_excuses_no_other(fails, verbose):
    table = story(ran(fails(ON), verbose=verbose), ran(fails(ON), fails(OFF), verbose=verbose))
    assert verdicts(table) == ["new 1", "trunk"]


@pytest.mark.parametrize(
    ("ours", "files", "verdict"),
    [
        (NO_PRICE, None, "trunk"),
        (raises(TOTAL, "ValueError: 'price'"), None, "new 1"),
        (raises(TOTAL, "KeyError: 'weight'"), None, "new 1"),
        (raises(TOTAL, "KeyError: 'price'", (LIBRARY, "price", "return other[key]")), None, "new 1"),
        (
            raises(TOTAL, "KeyError: 'price'", (LIBRARY, "price", "return other[key]")),
            EDITS_LIBRARY,
            "unknown",
        ),
        (raises(TOTAL, "KeyError: 'tax'", (LIBRARY, "price", "return other[key]")), EDITS_LIBRARY, "new 1"),
        (raises(TOTAL, "KeyError: 'price'", (LIBRARY, "cost", HELPER[2])), EDITS_LIBRARY, "unknown"),
        (raises(TOTAL, "KeyError: 'price'", ("shop/moved.py", *HELPER[1:])), {1: ["shop/moved.py"]}, "trunk"),
        (
            raises(TOTAL, "KeyError: 'price'", ("shop/tax.py", "tax", HELPER[2])),
            {1: ["shop/tax.py"]},
            "new 1",
        ),
        (raises(TOTAL, "KeyError: 'price'", (LIBRARY, "caller", "price()"), HELPER), None, "unknown"),
        (raises(statement="assert tax(cart)"), None, "new 1"),
        (raises(statement="assert tax(cart)"), EDITS_TESTS, "unknown"),
        (raises(line=15), None, "new 1"),
        (raises(line=15), EDITS_TESTS, "trunk"),
    ],
)
def test_a_test_that_trunk_fails_too_must_fail_in_the_same_way(ours, files, verdict):
    assert verdicts(story(ran(NO_PRICE), ran(ours), files=files)) == [verdict]


@pytest.mark.parametrize(("line_on_trunk", "verdict"), [(25, "trunk"), (20, "unknown")])
def test_a_line_that_trunk_may_have_moved_needs_trunks_newer_run(line_on_trunk, verdict):
    table = story(ran(WRONG), ran(Fails(line=25)), newer=[ran(Fails(line=line_on_trunk))])
    assert verdicts(table) == [verdict]


def test_the_same_headline_over_another_diff_is_not_excused():
    theirs, ours = (ran(Fails(message=f"assert page == wanted\n- {word}")) for word in ("Usage", "Options"))
    assert verdicts(story(theirs, theirs, ours)) == ["unknown"]


@pytest.mark.parametrize(
    ("values", "files", "verdict"),
    [
        ((1, 2), None, "unknown"),
        ((1, 2), {1: ["README.md"]}, "unknown"),
        ((1, 2, 3), None, "unknown"),
        ((1, 2, 3), {2: ["README.md"]}, "trunk"),
        ((1, 2, 3), {2: ["tests/golden.md"]}, "unknown"),
        ((1, 2, 3, 5), None, "trunk"),
        ((1, 2, 2, 2), None, "unknown"),
    ],
)
def test_values_are_noise_only_if_they_change_with_other_commits_too(values, files, verdict):
    assert verdicts(story(*gives(*values), files=files), 1) == [verdict]


@pytest.mark.parametrize(("older", "verdict"), [(7, "trunk"), (1, "unknown")])
def test_or_between_trunks_own_runs(older, verdict):
    assert verdicts(story(*gives(1, 2), older=gives(older))) == [verdict]


def test_noisy_values_do_not_cover_other_words():
    table = story(*gives(1, 2, 3, None), older=gives(7))
    assert verdicts(table) == ["new 3"]


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ((0.1234, 0.2345), "trunk"),
        ((0.1234, 0.1234, 0.2345), "unknown"),
        ((1000001, 1000001, 7000001), "unknown"),
        ((1000001, 2000001, 7000001), "trunk"),
    ],
)
def test_a_measurement_is_noise_unless_it_was_steady(values, verdict):
    assert verdicts(story(*gives(*values))) == [verdict]


@pytest.mark.parametrize(("values", "verdict"), [((1, 2, 3), "inherited 1"), ((1, 1, 2), "new 1 2 3")])
def test_a_lower_prs_random_values_are_inherited(values, verdict):
    assert verdicts(story(GREEN, *gives(*values))) == [verdict]


def test_names_that_change_with_every_pr_blame_nobody():
    assert verdicts(story(*gives("a", "b", "c", how=raises, words="KeyError: '{}'")), 1) == ["unknown"]


def test_a_bug_that_is_mended_and_brought_back_is_the_stacks():
    assert verdicts(story(ran(WRONG), GREEN, ran(WRONG), newer=[ran(WRONG)])) == ["new 2"]


def test_unless_the_pr_below_was_tested_later():
    table = story(ran(WRONG), ran(WRONG), ran(WRONG))
    table.push(1, {"test": GREEN}, same_commit=True)
    assert verdicts(table) == ["unknown"]


def test_or_passed_before_trunk_came_to_have_it():
    assert verdicts(story("missing", GREEN, ran(WRONG), newer=[ran(WRONG)])) == ["trunk"]


@pytest.mark.parametrize(("line", "verdict"), [(10, "trunk"), (20, "trunk"), (30, "new 2")])
def test_another_error_in_between_mends_nothing_unless_the_test_got_further(line, verdict):
    assert verdicts(story(ran(WRONG), ran(raises(line=line)), ran(WRONG))) == [verdict]


@pytest.mark.parametrize(("line", "verdict"), [(10, "new 1 2"), (20, "new 2")])
def test_a_pr_on_which_the_test_failed_earlier_is_a_suspect(line, verdict):
    assert verdicts(story(GREEN, ran(raises(line=line)), ran(WRONG))) == [verdict]


@pytest.mark.parametrize(
    ("ours", "verbose", "files", "verdict"),
    [
        (raises(NEW_TEST), True, EDITS_TESTS, ["trunk"]),
        (raises(NEW_TEST), False, EDITS_TESTS, ["unknown", "trunk"]),
        (raises(NEW_TEST), True, {1: [FILE, LIBRARY]}, ["unknown", "trunk"]),
        (
            raises(NEW_TEST, NO_PRICE.message, ("shop/tax.py", "tax", "price()"), HELPER),
            True,
            EDITS_TESTS,
            ["unknown", "trunk"],
        ),
    ],
)
def test_a_new_test_is_judged_by_its_fingerprint_and_its_route(ours, verbose, files, verdict):
    table = story(ran(NO_PRICE, verbose=verbose), ran(NO_PRICE, ours, verbose=verbose), files=files)
    assert verdicts(table) == verdict


def test_a_new_parameter_is_never_excused_by_anothers_assertion():
    ours = ran(Fails(ON), Fails(f"{FILE}::test_flag[maybe]"), verbose=True)
    assert verdicts(story(ran(Fails(ON), verbose=True), ours, files=EDITS_TESTS)) == ["unknown", "trunk"]


@pytest.mark.parametrize(
    ("name", "verbose", "files", "verdict"),
    [
        ("tests/test_sums.py::test_total", True, [FILE, "tests/test_sums.py"], "trunk"),
        ("tests/test_sums.py::test_total", False, [FILE, "tests/test_sums.py"], "unknown"),
        ("tests/test_sums.py::test_sum", True, [FILE, "tests/test_sums.py"], "unknown"),
        ("tests/test_sums.py::test_total", False, ["tests/test_sums.py"], "unknown"),
        ("tests/test_sums.py::test_total", False, [LIBRARY], "new 1"),
        (f"{FILE}::test_sum", True, [FILE], "trunk"),
        (f"{FILE}::test_sum", False, [FILE], "unknown"),
    ],
)
def test_a_renamed_test_or_file_is_followed(name, verbose, files, verdict):
    ours = ran(Fails(name), tests=SUITE[:-1], verbose=verbose)
    assert verdicts(story(ran(WRONG, verbose=verbose), ours, files={1: files})) == [verdict]


MOVED = "tests/test_sums.py::test_total"


def moving(table, number):
    table.files[number] = [FILE, "tests/test_sums.py"]
    table.answers[DiffOf(number)] = (FileChange("tests/test_sums.py", FILE),)
    return table


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (raises(MOVED), "trunk"),
        (raises(MOVED, NO_PRICE.message, ("shop/tax.py", "tax", HELPER[2])), "unknown"),
    ],
)
def test_a_file_that_git_shows_to_have_moved_is_followed_if_the_error_is_the_same(ours, verdict):
    assert verdicts(moving(story(ran(NO_PRICE), ran(ours)), 1)) == [verdict]


@pytest.mark.parametrize(
    ("base", "verdict"), [([ran(NO_PRICE)], "unknown"), ([GREEN, ran(NO_PRICE)], "new 1 2 3")]
)
def test_but_not_past_a_pr_where_it_may_have_passed(base, verdict):
    table = story(*base, ran(raises(ON)), ran(raises(MOVED)))
    assert verdicts(moving(table, len(base) + 1)) == [verdict]


@pytest.mark.parametrize(("its_base", "verdict"), [(0, "trunk"), (1, "new 2")])
def test_a_lower_pr_mends_nothing_that_its_own_base_lacks(its_base, verdict):
    table = story(ran(WRONG), GREEN, ran(WRONG), older=[GREEN, ran(WRONG)])
    table.answers[MergeBaseOf("main", table.pulls[1].head)] = table.trunk[its_base].sha
    assert verdicts(table) == [verdict]


def test_a_subtest_passed_if_its_test_ran_and_did_not_name_it():
    on, off = (raises(f"{TOTAL} (word='{word}')") for word in ("on", "off"))
    assert verdicts(story(ran(on, verbose=True), ran(on, off, verbose=True))) == ["new 1", "trunk"]


def test_a_test_that_still_passes_was_not_renamed():
    table = story(ran(WRONG, verbose=True), ran(Fails(NEW_TEST), verbose=True), files=EDITS_TESTS)
    assert verdicts(table) == ["new 1"]


@pytest.mark.parametrize(("verbose", "verdict"), [(True, "new 1"), (False, "unknown")])
def test_a_stopped_run_speaks_for_the_tests_that_it_names(verbose, verdict):
    table = story(ran(WRONG, stop=True, verbose=verbose), ran(raises(ADD), stop=True, verbose=verbose))
    assert verdicts(table) == [verdict]


@pytest.mark.parametrize(("name", "verdict"), [("'key'", "trunk"), ("'row'", "unknown")])
def test_a_cancelled_jobs_sibling_speaks_for_it_in_its_own_words(name, verdict):
    theirs = raises(TOTAL, "UnboundLocalError: local variable 'key' referenced before assignment")
    ours = replace(theirs, message=f"UnboundLocalError: cannot access local variable {name}")
    table = story(
        {OLD: ran(theirs), NEW: "cancelled"},
        {OLD: "cancelled", NEW: ran(ours)},
        older=[{OLD: GREEN, NEW: GREEN}],
    )
    assert verdicts(table) == [verdict]


@pytest.mark.parametrize(
    ("jobs", "sibling_here", "verdict"),
    [
        ((OLD, NEW), "cancelled", "new 2"),
        ((OLD, NEW), GREEN, "new 1 2"),
        (("test (1)", "test (2)"), "cancelled", "new 1 2"),
    ],
)
def test_a_sibling_clears_a_pr_unless_it_may_never_show_the_bug(jobs, sibling_here, verdict):
    one, other = jobs
    table = story(
        {one: GREEN, other: GREEN},
        {one: ran(raises(ADD)), other: "cancelled"},
        {one: sibling_here, other: ran(WRONG)},
    )
    assert verdicts(table) == [verdict]


def test_a_test_that_trunk_fails_on_one_version_is_not_excused_on_another():
    table = story({OLD: ran(WRONG), NEW: GREEN}, {OLD: ran(WRONG), NEW: ran(WRONG)})
    assert verdicts(table) == ["new 1", "trunk"]


def test_but_it_may_move_to_another_shard():
    assert verdicts(story({"a": ran(WRONG), "b": GREEN}, {"a": GREEN, "b": ran(WRONG)})) == ["trunk"]


def test_a_job_without_a_result_below_follows_one_with_the_same_test():
    table = story({OLD: GREEN, NEW: GREEN}, {OLD: GREEN, NEW: "pending"}, {OLD: ran(WRONG), NEW: ran(WRONG)})
    assert verdicts(table) == ["new 2"]


@pytest.mark.parametrize(
    ("fails", "older", "verdict"), [(raises, OFF, "trunk"), (raises, ON, "new 1"), (Fails, OFF, "new 1")]
)
def test_an_exception_that_wanders_between_trunks_tests_is_trunks(fails, older, verdict):
    table = story(ran(fails(ON)), ran(fails(f"{FILE}::test_flag[yes]")), older=[ran(fails(older))])
    assert verdicts(table) == [verdict]


@pytest.mark.parametrize(
    ("flakes", "ours", "verdict"),
    [
        (gives(3), WRONG, "flaky"),
        (gives(1), WRONG, "unknown"),
        (gives(1, 1), WRONG, "unknown"),
        (gives(1, 2), WRONG, "flaky"),
        (gives(1, 2), NO_PRICE, "new 1"),
        ([ran(raises(ON))], NO_PRICE, "new 1"),
        ([ran(raises(ON)), ran(raises(OFF))], NO_PRICE, "flaky"),
    ],
)
def test_a_flake_excuses_its_own_test_and_error(flakes, ours, verdict):
    assert verdicts(story(GREEN, ran(ours), flakes=flakes)) == [verdict]


@pytest.mark.parametrize(
    ("retried", "jobs", "verdict"), [(TOTAL, "a", "unknown"), (ADD, "a", "new 1"), (TOTAL, "abc", "new 1")]
)
def test_a_retry_in_trunks_green_log_takes_the_blame_away_and_excuses_nothing(retried, jobs, verdict):
    table = story(dict.fromkeys(jobs, ran(before=f"{retried} RERUN [ 50%]")), dict.fromkeys(jobs, ran(WRONG)))
    assert verdicts(table) == [verdict]


def test_a_newer_trunk_commit_with_other_values_leaves_doubt():
    assert verdicts(story(GREEN, *gives(1), newer=gives(2))) == ["unknown"]
