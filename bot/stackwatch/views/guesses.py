"""Saying that a cause's headline is only a guess, and what else it may be."""

from stackwatch.model.findings import Kind
from stackwatch.model.message import Line
from stackwatch.model.report import Cause, Source
from stackwatch.model.text import code, joined, line
from stackwatch.views.titles import shorten


def is_guess(cause: Cause) -> bool:
    """Whether the headline was picked from a log's lines. An opaque cause shows its job's name instead."""
    return cause.source is Source.LOG and not cause.failure.sure and cause.failure.kind is not Kind.OPAQUE


def runners_up(cause: Cause, width: int) -> list[Line]:
    """The other lines that may be the cause, each in at most `width` characters."""
    lines = cause.failure.runners_up
    return [line(code(shorten(one, width, lines))) for one in lines]


def guess_note(cause: Cause, width: int = 60) -> Line | None:
    """The remark on a cause's line: "a guess; or `this`, or `that`".

    An error that has a place in the code and no rival, such as a script's one traceback, gets none.
    """
    others = runners_up(cause, width)
    if not is_guess(cause) or (cause.failure.file and not others):
        return None
    return line("a guess", line("; or ", joined(others, ", or ")) if others else None)
