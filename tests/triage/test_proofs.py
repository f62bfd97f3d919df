"""What one job proves about another's failure, and which commits, runs and files count as the stack's."""

from dataclasses import replace
from datetime import timedelta

import pytest

from stackwatch.model.findings import Failure, Kind, LogReading, Suite
from stackwatch.model.github import Commit, Job, Outcome, Pull, PullState, Run
from stackwatch.model.report import Source
from stackwatch.triage.baseline import holds
from stackwatch.triage.evidence import Stack
from stackwatch.triage.neighbours import is_outside
from stackwatch.triage.paths import is_same_file
from stackwatch.triage.reach import proves_gone, ran_without
from stackwatch.triage.results import JobResult, SourceReading
from tests.harness.table import START

RED = Job(1, "CI", "test", Outcome.FAILED, "")
PULL = Pull(7, "Add a loss", "author-a", PullState.OPEN, "head", "topic", "main", "", START, START)
FINISHED, STOPPED, NOT_SEEN = Suite.FINISHED, Suite.STOPPED, Suite.NOT_SEEN


def failure(kind, name, *tests):
    return Failure(Kind(kind), name, name, tests)


IN_TEST, IN_OTHER_TEST = failure("test", "ours", "a"), failure("test", "theirs", "b")
SCRIPT, LINT, BUILD = failure("error", "ours"), failure("lint", "ours"), failure("build", "theirs")
BREAK = failure("graph_break", "ours", "a")


@pytest.mark.parametrize(
    ("ours", "theirs", "suite", "without", "gone"),
    [
        (IN_TEST, IN_OTHER_TEST, FINISHED, True, True),
        (IN_TEST, IN_OTHER_TEST, STOPPED, False, False),
        (IN_TEST, IN_OTHER_TEST, NOT_SEEN, False, False),
        (IN_TEST, failure("test", "theirs", "a"), STOPPED, True, False),
        (IN_TEST, failure("opaque", "exit 1"), FINISHED, False, False),
        (failure("opaque", "exit 1"), IN_OTHER_TEST, FINISHED, False, False),
        (IN_TEST, BUILD, FINISHED, True, True),
        (SCRIPT, BUILD, FINISHED, False, False),
        (SCRIPT, BUILD, NOT_SEEN, False, False),
        (SCRIPT, IN_OTHER_TEST, STOPPED, False, False),
        (SCRIPT, IN_OTHER_TEST, FINISHED, True, False),
        (LINT, failure("lint", "theirs"), STOPPED, True, True),
        (LINT, IN_OTHER_TEST, FINISHED, True, False),
        (BREAK, failure("graph_break", "theirs", "a"), FINISHED, True, False),
        (BREAK, failure("graph_break", "theirs"), FINISHED, True, False),
        (BREAK, failure("graph_break", "theirs", "b"), FINISHED, True, True),
        (BREAK, failure("test", "theirs", "a"), FINISHED, True, False),
        (BREAK, replace(failure("test", "theirs", "a"), per_test=True), FINISHED, True, True),
    ],
)
def test_what_a_job_that_is_red_for_another_reason_proves(ours, theirs, suite, without, gone):
    result = JobResult.of(RED, "sha", LogReading((theirs,), suite=suite))
    assert (ran_without(result, ours), proves_gone(result, ours)) == (without, gone)


def test_one_early_failure_among_several_stops_a_job():
    assert not ran_without(JobResult.of(RED, "sha", LogReading((BUILD, failure("error", "theirs")))), SCRIPT)


def test_comparable_sources_merge_and_a_sample_is_read_only_alone():
    cut = SourceReading(Source.LOG, LogReading((IN_TEST,), left_out=("the end",)))
    rest = SourceReading(Source.LOG, LogReading((replace(IN_TEST, tests=("c",)), IN_OTHER_TEST)))
    partial, whole = JobResult(RED, "sha", (cut,)), JobResult(RED, "sha", (cut, rest))
    assert (partial.complete, whole.complete) == (False, True)
    assert [one.tests for one in whole.reading.failures] == [("a", "c"), ("b",)]
    assert partial.would_gain_from(Source.LOG) and not partial.would_gain_from(Source.DRCI)


@pytest.mark.parametrize(
    ("change", "outside"),
    [
        ({}, True),
        ({"branch": "topic"}, False),
        ({"head": "head"}, False),
        ({"pulls": (7,)}, False),
        ({"pulls": (8,)}, False),
        ({"created_at": START + timedelta(days=2)}, False),
    ],
)
def test_a_run_is_outside_a_stack_only_if_nothing_ties_it_there(change, outside):
    run = Run(1, "CI", "pull_request", "other", "other", "author-b", Outcome.FAILED, 1, START, START, "")
    stack = Stack((PULL,), "main", offshoots=(8,))
    assert is_outside(stack, START + timedelta(days=1))(replace(run, **change)) is outside


@pytest.mark.parametrize(
    ("newest_first", "held"),
    [
        ([{"lands": (7,)}], True),
        ([{"sha": "head"}], True),
        ([{"reverts": (7,)}, {"lands": (7,)}], False),
        ([{"subject": 'Revert "Add a loss"'}, {"lands": (7,)}], False),
        ([{"lands": (7,)}, {"reverts": (7,)}], True),
    ],
)
def test_trunk_holds_a_pr_if_its_last_mention_lands_it(newest_first, held):
    assert holds([replace(Commit("sha", "Update", START), **one) for one in newest_first], PULL) is held


@pytest.mark.parametrize(
    ("logged", "changed", "same"),
    [
        ("/build/setup.py", "setup.py", True),
        ("D:\\build\\setup.py", "setup.py", True),
        ("build/widgets/env.py", "widgets/env.py", True),
        ("env.py", "widgets/env.py", True),
        ("widgets/env.py", "env.py", False),
        ("widgets/env.py", "widgets/loss.py", False),
    ],
)
def test_a_logged_path_is_a_changed_file_under_any_checkout(logged, changed, same):
    assert is_same_file(logged, changed) is same
