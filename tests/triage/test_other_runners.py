"""What a PR adds to trunk's failure must show, in the shapes that real runs of these tools have."""

import pytest

from stackwatch.logs import read_log
from tests.logs.jobs import job, step
from tests.triage.stories import story, verdicts

DIFF = "+ actual - expected\n\n  {{\n+   zip: {}\n-   zip: 150\n  }}"
NOT_EQUAL = "Expected values to be strictly deep-equal:"


def indented(text, by):
    return "\n".join(" " * by + line for line in text.split("\n"))


# Each takes failures as a test's title, its line, and a value that only the end of its message shows.


def mocha(*failures):
    yield f"  1 passing (21ms)\n  {len(failures)} failing\n"
    for number, (title, line, value) in enumerate(failures, 1):
        yield f"  {number}) people\n       {title}:\n\n      AssertionError [ERR_ASSERTION]: {NOT_EQUAL}"
        yield f"{DIFF.format(value)}\n      at Context.<anonymous> (test/a.test.js:{line}:14)\n"


def node_spec(*failures):
    def report(title, line, value):
        error = f"AssertionError [ERR_ASSERTION]: {NOT_EQUAL}\n{DIFF.format(value)}"
        return f"✖ {title} (1.5ms)\n{indented(error, 2)}\n      at TestContext.<anonymous> (test/a.test.js:{line}:14)\n"

    yield from ("▶ people", *(indented(report(*one), 2) for one in failures), "✖ people (3.1ms)")
    yield f"ℹ fail {len(failures)}\n\n✖ failing tests:\n"
    yield from (f"test at test/a.test.js:3:5\n{report(*one)}" for one in failures)


def node_tap(*failures):
    for number, (title, line, value) in enumerate(failures, 1):
        yield f"    not ok {number} - {title}\n      ---\n      failureType: 'testCodeFailure'\n      error: |-"
        yield indented(f"{NOT_EQUAL}\n{DIFF.format(value)}", 8)
        yield f"      name: 'AssertionError'\n      stack: |-\n        run (test/a.test.js:{line}:14)"
    yield f"not ok 1 - people\n  ---\n  failureType: 'subtestsFailed'\n  error: '{len(failures)} subtests failed'"


def jest(*failures):
    yield "FAIL test/a.test.js"
    for title, line, value in failures:
        yield f"  ● people › {title}\n\n    expect(received).toEqual(expected)\n\n{indented(DIFF.format(value), 4)}"
        yield f"\n      at Object.toEqual (test/a.test.js:{line}:14)\n"


def cargo(*failures):
    for title, line, value in failures:
        yield f"---- tests::{title} stdout ----\n\nthread 'tests::{title}' (209) panicked at src/lib.rs:{line}:18:"
        yield f"differs:\nthe text is\n\n{value}\nnote: run with `RUST_BACKTRACE=1` to display a backtrace\n"


def judged(theirs, ours, **how):
    trunk, pull = (read_log(job(step("\n".join(lines))), failed=True) for lines in (theirs, ours))
    return verdicts(story(trunk, pull, **how))


SHAPE = ("shape", 7, 151)


@pytest.mark.parametrize("runner", [mocha, node_spec, node_tap, jest, cargo])
@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        ([SHAPE], "trunk"),
        ([("shape", 7, 152)], "unknown"),
        ([("shape", 5, 151)], "new 1"),
        ([SHAPE] * 2, "unknown"),
    ],
    ids=["the same", "another diff", "an earlier statement", "a second test of that name"],
)
def test_one_headline_in_one_test_is_not_enough_to_excuse(runner, ours, verdict):
    assert judged(runner(SHAPE), runner(*ours)) == [verdict]


def test_a_message_at_the_margin_does_not_end_mochas_list():
    assert judged(mocha(SHAPE), mocha(SHAPE, ("halves", 12, 1))) == ["new 1", "trunk"]


def test_jests_closing_summary_is_no_second_failure():
    assert judged(jest(SHAPE), [*jest(SHAPE), "Summary of all failing tests", *jest(SHAPE)]) == ["trunk"]


def go(*packages):
    for package in packages:
        yield f"--- FAIL: TestSize (0.00s)\n    q_test.go:13: got 2, want 1\nFAIL\nFAIL\texample.com/{package}\t0.003s"


@pytest.mark.parametrize(
    ("packages", "files", "verdict"),
    [
        (["q/a"], None, "trunk"),
        (["q/a/v2"], None, "trunk"),
        (["q/b"], None, "new 1"),
        (["q/a", "q/b"], None, "new 1"),
        (["q/b"], {1: ["a/q_test.go", "b/q_test.go"]}, "unknown"),
    ],
)
def test_a_go_test_is_not_excused_by_its_namesake_in_another_package(packages, files, verdict):
    assert judged(go("q/a"), go(*packages), files=files) == [verdict]


def doctest(line, got=1600):
    yield "=== FAILURES ===\n___ [doctest] geo.parse ___"
    yield f'{line - 1:03} \n{line:03}     >>> parse("1 mi")\nExpected:\n    1609\nGot:\n    {got}\n'
    yield f"geo.py:{line}: DocTestFailure\n=== short test summary info ===\nFAILED geo.py::geo.parse"
    yield "=== 1 failed in 0.02s ==="


@pytest.mark.parametrize(("got", "verdict"), [(1600, "trunk"), (16, "unknown")])
def test_a_doctest_that_an_edit_moves_down_fails_as_before(got, verdict):
    assert judged(doctest(25), doctest(27, got), files={1: ["geo.py"]}) == [verdict]


def unittest(*parts):
    """Each part is an exception's line, or the sentence that joins two."""
    yield "=" * 70 + "\nERROR: test_load (test_app.T.test_load)\n" + "-" * 70
    frame = 'Traceback (most recent call last):\n  File "app.py", line 9, in load\n    read()\n'
    yield from (f"\n{part}\n" if part.endswith(":") else frame + part for part in parts)
    yield "\n" + "-" * 70 + "\nRan 1 test in 0.001s"


@pytest.mark.parametrize(
    "joint",
    [
        "The above exception was the direct cause of the following exception:",
        "During handling of the above exception, another exception occurred:",
    ],
)
@pytest.mark.parametrize(("first", "verdict"), [("KeyError: 'a'", "trunk"), ("OSError: no disk", "unknown")])
def test_an_error_that_wraps_another_is_not_excused_by_its_own_words(joint, first, verdict):
    theirs, ours = (unittest(one, joint, "RuntimeError: could not load") for one in ("KeyError: 'a'", first))
    assert judged(theirs, ours) == [verdict]


def group(*members):
    yield "=== FAILURES ===\n___ test_both ___\n  + Exception Group Traceback (most recent call last):"
    yield '  |   File "app.py", line 31, in both\n  |     raise ExceptionGroup("steps", errors)'
    yield f"  | ExceptionGroup: steps ({len(members)} sub-exceptions)"
    for number, member in enumerate(members, 1):
        yield f"  +-+---------------- {number} ----------------\n    | Traceback (most recent call last):"
        yield f'    |   File "app.py", line 27, in both\n    |     step()\n    | {member}'
    yield "    +------------------------------------\n=== short test summary info ===\nFAILED test_app.py::test_both"
    yield "=== 1 failed in 0.02s ==="


@pytest.mark.parametrize(("first", "verdict"), [("KeyError: 'a'", "trunk"), ("OSError: no disk", "unknown")])
def test_nor_is_a_group_by_one_of_its_members(first, verdict):
    assert judged(group("KeyError: 'a'"), group(first, "KeyError: 'a'")) == [verdict]


def test_jests_summary_hides_no_file_of_the_same_name_in_a_later_run():
    totals, other = (
        "Test Suites: 1 failed, 1 total",
        [line.replace("a.test", "b.test") for line in jest(SHAPE)],
    )
    two_runs = [*jest(SHAPE), totals, *other, "Summary of all failing tests", *other, totals]
    assert "new 1" in judged(two_runs, [*two_runs, *jest(("halves", 12, 1)), totals])


def test_a_hash_in_a_title_hides_no_failure_of_nodes():
    assert judged(node_tap(SHAPE), node_tap(SHAPE, (r"\#total adds up", 12, 1))) == ["unknown", "trunk"]
    wordless = r"not ok 2 - \#total adds up"
    assert judged(node_tap(SHAPE), [*node_tap(SHAPE), wordless]) == ["unknown", "trunk"]
    todo = ["# Subtest: halves", "not ok 2 - halves # TODO"]
    assert judged(node_tap(SHAPE), [*node_tap(SHAPE), *todo]) == ["trunk"]
