"""A long verbose run is read in bulk, with the same result."""

import pytest

from stackwatch.logs import read_log
from tests.logs.jobs import job, step

TESTS = [f"tests/test_cart.py::test_total[{n} items]" for n in range(1500)]
START = "=== test session starts ==="


def session(*lines):
    return "\n".join([START, *lines])


@pytest.mark.parametrize(
    "passed", ["PASSED", "PASSED [0.01s] [ 50%]", "\x1b[32mPASSED\x1b[0m\x1b[32m [ 50%]\x1b[0m"]
)
def test_every_pass_is_kept_and_a_failure_among_them_is_found(passed):
    lines = [f"{test} {passed}" for test in TESTS]
    lines[700] = f"{TESTS[700]} FAILED"
    reading = read_log(job(step(session(*lines))), failed=True)
    assert [test for test in TESTS if test not in reading.outcomes.passed] == [TESTS[700]]
    assert [failure.tests for failure in reading.failures] == [(TESTS[700],)]


def test_a_pass_deep_in_a_second_session_is_still_a_retry():
    def failures(*again):
        first = session(f"{TESTS[700]} FAILED", "tests/test_cart.py::test_add FAILED")
        second = session(*(f"{test} PASSED" for test in again))
        found = read_log(job(step(f"{first}\nRetrying single test...\n{second}")), failed=True).failures
        return {test for failure in found for test in failure.tests}

    assert failures(*TESTS[:700]) - failures(*TESTS) == {TESTS[700]}
