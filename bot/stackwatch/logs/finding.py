"""What a reader reports, before findings are chosen, merged and fingerprinted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from stackwatch.logs.output import Output
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Frame
from stackwatch.model.findings import Kind

FINDING_LIMIT = 20_000  # For each reader in each step.


class Proof(IntEnum):
    """How sure it is that a finding failed its step."""

    CLUE = 1  # It may be harmless. A step's clues compete by score, and one wins.
    RUNNER = 2  # The runner ended the step.
    DIAGNOSTIC = 3  # A compiler or a linter rejected the code. All count.
    REPORT = 4  # A test runner says that it failed. All count.


@dataclass(frozen=True, slots=True)
class Break:
    reason: str
    identity: str  # The same in every wording that torch has had for it.
    place: Frame | None = None
    test: str | None = None
    hint: str | None = None
    url: str | None = None
    excerpt: tuple[str, ...] = ()
    kind: Kind = Kind.GRAPH_BREAK  # These two are as in `GraphBreak`.
    needs_recorder: bool = False

    @property
    def deliberate(self) -> bool:
        return self.identity in ("explicit", "disabled")


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    title: str
    proof: Proof
    at: int = 0  # Its line in the step's output.
    excerpt: tuple[str, ...] = ()
    place: Frame | None = None
    test: str | None = None
    identity: str | None = None  # What to fingerprint, where the title has more or less than that.
    per_test: bool = False
    score: float = 0  # For a clue: how specific it is, from 0 to about 12.
    column: str | None = None
    graph_break: Break | None = None
    message: tuple[str, ...] = ()  # A test's whole message, with its diff and without its stack.
    frames: tuple[Frame, ...] = ()  # Outermost first.
    further: tuple["Finding", ...] = ()  # The other errors of a test that goes on after one.
    package: str = ""  # The test's, where its id leaves that out.
    is_guessed: bool = False  # A tool says that something failed, but the title may not be why.
    runners_up: tuple[str, ...] = ()  # For a guess: the next likeliest lines.
    errors: tuple[str, ...] = ()  # For a guess: every line around it that may be an error.

    @property
    def is_sure(self) -> bool:
        """Whether a test runner, a compiler, a linter or GitHub's runner states it."""
        return self.proof > Proof.CLUE and self.kind is not Kind.OPAQUE and not self.is_guessed


@dataclass(frozen=True, slots=True)
class Reader:
    """`read` runs only on output in which `sign` occurs. In a long step, text far from any sign is dropped."""

    sign: Pattern
    read: Callable[[Output], Iterable[Finding]]
    lone_sign: Pattern | None = None  # A line that is kept without the text around it.


@dataclass(frozen=True, slots=True)
class KnownLine:
    """A line that says by itself what went wrong."""

    pattern: Pattern
    score: float
    kind: Kind | None = None  # Without one, its words decide.
    following: int = 0  # How many of the next lines belong in the title.


def diagnostic(
    output: Output, at: int, kind: Kind, title: str, place: Frame | None, column: str | None = None
) -> Finding:
    output.diagnosed.add(at)
    return Finding(kind, title, Proof.DIAGNOSTIC, at, output.excerpt(at, at + 6), place, column=column)


def sections(output: Output, starts: Sequence[int], ends: Pattern, limit: int = 400) -> Iterator[range]:
    """The lines from each start to the next one, or to the first that matches `ends`."""
    for start, following in zip(starts, [*starts[1:], len(output)], strict=False):
        yield range(start, output.until(ends, start + 1, min(limit, following - start - 1)))
