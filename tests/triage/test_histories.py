"""The promises about verdicts, on generated histories whose truth is known."""

from tests.harness.histories import check


def test_no_bug_is_excused_and_no_pr_is_blamed_for_anothers():
    broken, tally = check(range(125))
    assert broken == []
    # Saying "unknown" of everything would keep those promises too.
    for whose in ("the stack's", "another's"):
        assert tally[whose, True] > 5 * tally[whose, False]


def test_nor_where_a_moved_test_meets_another_python_or_one_error_starts_twice():
    assert check([790, 962, 1381, 1804, 2031, 2503, 2639])[0] == []


def test_a_pr_that_brings_trunks_error_to_another_test_is_blamed_for_that_test_alone():
    assert check([4020])[0] == []


def test_a_test_that_trunk_fails_in_one_job_does_not_excuse_its_later_statement_in_another():
    assert check([8469])[0] == []
