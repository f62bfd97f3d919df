"""A runner's totals tell when a log's failures were not all read."""

import pytest

from stackwatch.logs import read_log
from tests.logs.jobs import job, step
from tests.triage.stories import report_on, story

OLD = "FAILED tests/test_cart.py::test_add - KeyError: 'price'"
SUBTEST = "SUBFAILED(n=1) tests/test_cart.py::test_add - KeyError: 'price'"


def ran(*runs):
    """Each run is its summary's line, and how many failed by its totals."""
    text = (
        f"=== short test summary info ===\n{line}\n=== {n} failed, 3 passed in 1.00s ===" for line, n in runs
    )
    return read_log(job(step("\n".join(text))), failed=True)


@pytest.mark.parametrize(("counted", "state"), [(1, "unrelated"), (2, "unsure")])
def test_a_failure_that_is_counted_and_not_shown_keeps_a_pr_from_being_clear(counted, state):
    assert report_on(story(ran((OLD, 1)), ran((OLD, counted)))).state == state


@pytest.mark.parametrize("runs", [[(OLD, 2), (OLD, 1)], [(SUBTEST, 2)]], ids=["a retry", "a subtest"])
def test_totals_that_may_count_a_test_twice_prove_nothing(runs):
    reading = ran(*runs)
    assert reading.failures[0].tests and not reading.left_out
