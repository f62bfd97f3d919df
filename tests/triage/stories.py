"""Short stories about single tests: pytest's output for trunk and a stack, judged with no I/O."""

from dataclasses import dataclass, replace
from functools import cache

from stackwatch.logs import read_log
from stackwatch.parse.patches import read_patch
from stackwatch.triage.evidence import DiffOf
from tests.harness.table import Table

FILE, LIBRARY = "tests/test_cart.py", "shop/cart.py"
SUITE = tuple(f"{FILE}::{name}" for name in ("test_add", "test_flag[on]", "test_flag[off]", "test_total"))
ADD, ON, OFF, TOTAL = SUITE


@dataclass(frozen=True)
class Fails:
    test: str = TOTAL
    message: str = "assert 3 == 4"
    line: int = 20
    statement: str = "assert total(cart) == wanted"
    frames: tuple = ()  # Each a file, a function and a statement.


def raises(test=TOTAL, message="KeyError: 'price'", *frames, **how):
    return Fails(test, message, frames=frames or ((LIBRARY, "price", "return row[key]"),), **how)


@cache
def ran(*failures, tests=SUITE, verbose=False, stop=False, before=""):
    """The reading of a run of pytest. With `stop`, it ends at its first failure."""
    failing = [failure.test for failure in failures]
    tests = [*tests, *(test for test in failing if test not in tests)]
    lines = [before, "=== test session starts ===", f"collected {len(tests)} items"]
    tests = tests[: tests.index(failing[0]) + 1] if stop else tests
    lines += [f"{test} {'FAILED' if test in failing else 'PASSED'} [ 50%]" for test in tests if verbose]
    lines += ["=== FAILURES ==="] * bool(failures)
    for failure in failures:
        file, _, name = failure.test.partition("::")
        lines += [
            f"___ {name} ___",
            f"{file}:{failure.line}: in {name.partition('[')[0]}",
            f"    {failure.statement}",
        ]
        for file, function, statement in failure.frames:
            lines += [f"{file}:7: in {function}", f"    {statement}"]
        lines += [f"E   {line}" for line in failure.message.splitlines()]
    lines += ["=== short test summary info ===", *(f"FAILED {test}" for test in failing)]
    lines += ["!!! stopping after 1 failures !!!"] * stop
    lines += [
        f"=== {f'{len(failing)} failed, ' * bool(failing)}{len(tests) - len(failing)} passed in 1.00s ==="
    ]
    return read_log("\n".join(lines).encode(), failed=bool(failures))


def patched(table, number, file, *patch):
    """Give a PR the diff of one file, and the PR below it as its base."""
    table.files[number] = [file]
    table.answers[DiffOf(number)] = (read_patch(file, None, "\n".join(patch)),)
    if number > 1:
        table.pulls[number] = replace(table.pulls[number], base_ref=f"pr-{number - 1}")
    return table


def story(base, *pulls, older=(), newer=(), files=None, flakes=()):
    """Each commit is one job's reading, or a dict of them by job. A PR changes other code, unless `files` says."""

    def jobs(shown):
        return shown if isinstance(shown, dict) else {"test": shown}

    table = Table()
    for flake in flakes:
        table.flake(flake, "test")
    for shown in (*older, base):
        table.base = table.commit(jobs(shown))
    for number, shown in enumerate(pulls, 1):
        table.push(number, jobs(shown))
        table.files[number] = (files or {}).get(number, ["shop/other.py"])
    for shown in newer:
        table.commit(jobs(shown))
    return table


def report_on(table, number=None):
    return table.triage_at_once(number or max(table.pulls)).report


def verdicts(table, number=None):
    """Each cause of a PR, by default the top one, as its verdict and its suspects."""
    causes = report_on(table, number).causes
    return [
        " ".join([cause.verdict, *map(str, cause.suspects)])
        for cause in causes
        if cause.verdict != "cancelled"
    ]
