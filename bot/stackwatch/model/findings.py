"""What a job's log shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from stackwatch.model.name_set import NameSet

INSTALLED = "site-packages/"


class Kind(StrEnum):
    GRAPH_BREAK = "graph_break"
    RECOMPILE = "recompile"  # torch gave up on a function that it had compiled too often.
    TEST = "test"
    ERROR = "error"
    LINT = "lint"
    BUILD = "build"
    DEPENDENCY = "dependency"
    TIMEOUT = "timeout"
    CRASH = "crash"
    INFRA = "infra"  # The job never got to test the code.
    OPAQUE = "opaque"  # An exit code or a wrapper: it never proves two failures the same.


@dataclass(frozen=True, slots=True)
class Symptom:
    """One error in one test. Its texts are kept as short hashes, which are empty where the log does not show them."""

    test: str  # As in `Failure.tests`.
    error: str = ""  # The exception's name. An assertion has none.
    statement: str = ""  # The source of the deepest frame in the repository.
    start_file: str | None = None  # With the next two: how far the test itself had got.
    start_line: int | None = None
    start_statement: str = ""
    route: str = ""  # The repository's functions between the test and the error.
    wording: str = ""  # The headline less its values.
    values: str = ""  # The headline's numbers and quoted strings.
    names: str = ""  # Its quoted strings alone.
    text: str = ""  # The whole message with its diff, less the noise.
    measures: str = ""  # Its decimal and long numbers, most of which `text` takes for noise.
    package: str = ""  # A Go test's, as its name may stand in several.
    copies: int = 1  # Tests may share a name, and a job may run one twice.

    @property
    def progress(self) -> "Symptom":
        """What tells how far the test got, and nothing that may differ from run to run."""
        return Symptom(self.test, self.error, "", self.start_file, self.start_line, self.start_statement)


@dataclass(frozen=True, slots=True)
class Failure:
    """One error in one job, with every test that it failed."""

    kind: Kind
    title: str  # One line of at most 300 characters, in the log's own words.
    fingerprint: str
    tests: tuple[str, ...] = ()
    file: str | None = None  # The deepest place in the repository, relative to its root where that is known.
    line: int | None = None
    function: str | None = None
    excerpt: str = ""
    per_test: bool = False  # An assertion or a timeout: alike in two tests, it may still be two bugs.
    command: str | None = None  # The failed step's command, where it is one line.
    ingredients: tuple[str, ...] = ()  # What the fingerprint is a hash of. Logs are not kept, but these are.
    symptoms: tuple[Symptom, ...] = ()  # How each test failed. A Go test may report several errors.
    traceback: tuple[str, ...] = ()  # Its files, outermost first. A library's start with `INSTALLED`.
    sure: bool = True  # A test report or a diagnostic states it. Otherwise it is a guess.
    runners_up: tuple[str, ...] = ()  # For a guess: the next likeliest lines.
    errors: tuple[str, ...] = ()  # For a guess: every error line of its step or task, less the noise.
    needs_recorder: bool = False  # As in `GraphBreak`.


# What stands in where a job has no error to quote.
CANCELLATION = Failure(Kind.OPAQUE, "Cancelled", "cancelled")
OUT_OF_TIME = Failure(Kind.TIMEOUT, "Cancelled at its time limit", "cancelled:timeout")
NO_MESSAGE = Failure(Kind.OPAQUE, "Failed, with no message", "")
BEING_READ = Failure(Kind.OPAQUE, "Its log is still being read", "")


@dataclass(frozen=True, slots=True)
class GraphBreak:
    """A place where compiled code fell back to Python: a graph break, or a function at its recompile limit."""

    reason: str
    fingerprint: str  # A hard break shares it with its `Failure`.
    hard: bool
    file: str | None = None
    line: int | None = None
    function: str | None = None
    test: str | None = None
    hint: str | None = None
    url: str | None = None
    excerpt: str = ""
    kind: Kind = Kind.GRAPH_BREAK  # Or `RECOMPILE`.
    deliberate: bool = False  # The code asks for it, as with `torch.compiler.disable`.
    needs_recorder: bool = False  # A green job that has it shows it only under the recorder.


@dataclass(frozen=True, slots=True)
class Recording:
    """What the recorder says of its runs in one job."""

    frames: int  # How many torch compiled.
    complete: bool  # Every run went to its end, and all its lines are here.
    problem: str | None = None  # Why it could not record.

    @property
    def proves_absence(self) -> bool:
        """Finding nothing means nothing if nothing was compiled."""
        return self.complete and self.frames > 0


class Suite(StrEnum):
    """How far the job's test runner got."""

    NOT_SEEN = "not_seen"
    STOPPED = "stopped"  # A collection error, a crash, fail-fast or a cut log: this clears nobody.
    FINISHED = "finished"


@dataclass(frozen=True, slots=True)
class Outcomes:
    """What became of the tests that did not fail. Names are as `logs.exact_test` gives them.

    Most runners name passes only when asked to. Then `LogReading.suite` and `finished` tell what passed.
    """

    passed: NameSet = field(default_factory=NameSet)
    skipped: NameSet = field(default_factory=NameSet)  # Expected failures too.
    # Files whose tests all ran, and whose failures are all listed.
    finished: NameSet = field(default_factory=NameSet)
    names_all: bool = False  # Every test that passed is in `passed`.
    # Failed, and then passed in this job. Where the log does not say how, the fingerprint is empty.
    retried: tuple[Failure, ...] = ()
    # `pytest -q` names no test, so these are places in the run: from its start, and negative from its end.
    retried_at: tuple[int, ...] = ()  # Of the tests that passed on a retry.
    failed_at: tuple[tuple[str, int, int], ...] = ()  # Each test that failed its retries too.
    not_loaded: tuple[str, ...] = ()  # Files, modules and packages whose tests could not run.
    ran_the_rest: bool = False  # Only those are missing from a stopped suite.
    not_reached: int | None = None  # How many were collected and never run.
    unreported: int = 0  # How many failed in a run that died before it could name them.


@dataclass(frozen=True, slots=True)
class MarkedStep:
    """A step whose log has an error."""

    command: str
    started_at: datetime | None


@dataclass(frozen=True, slots=True)
class LogReading:
    failures: tuple[Failure, ...] = ()  # The likeliest root cause first.
    graph_breaks: tuple[GraphBreak, ...] = ()
    suite: Suite = Suite.NOT_SEEN
    versions: Mapping[str, str] = field(default_factory=dict)
    shows_soft_breaks: bool = False  # The recorder, torch's own log of breaks or its `explain` looked.
    recording: Recording | None = None
    left_out: tuple[str, ...] = ()  # What a limit cut. With any, a failure's absence proves nothing.
    outcomes: Outcomes = field(default_factory=Outcomes)
    # Its failed steps, where GitHub must say which were allowed to fail; and the errors of those that were.
    steps_in_doubt: tuple[MarkedStep, ...] = ()
    allowed_to_fail: tuple[str, ...] = ()
    cut_short: bool = False  # The log stops before its job does.
