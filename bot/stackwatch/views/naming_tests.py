"""A test's name as a team says it: without its file, its module or its browser."""

import re
from collections.abc import Sequence

from stackwatch.logs import name_in_file
from stackwatch.model.message import Line
from stackwatch.model.text import code, count, cut, line
from stackwatch.triage.folding import MOST_TESTS_KEPT

NAME_WIDTH = 48
_PROJECT = re.compile(r"^\[[^\]]*\] › ")  # Playwright's.


def short_name(test: str) -> str:
    """A long name loses its parameters first, and then its class."""
    name = name_in_file(_PROJECT.sub("", test)) or test
    if len(name) > NAME_WIDTH:
        name = re.sub(r"(?<=\w)\[.*\]$", "[…]", name)
    if len(name) > NAME_WIDTH:
        name = re.split("::| › | > ", name)[-1]
    return cut(name, NAME_WIDTH)


def in_tests(tests: Sequence[str], already_said: str) -> Line | None:
    """Name the first test, and count the others."""
    tests = list(dict.fromkeys(tests))
    if not tests or (short_name(tests[0]) in already_said and not tests[1:]):
        return None
    more = count(len(tests) - 1, "more test")
    if len(tests) == MOST_TESTS_KEPT:
        more = f"at least {more}"
    return line(" in ", code(short_name(tests[0])), f" and {more}" if tests[1:] else None)
