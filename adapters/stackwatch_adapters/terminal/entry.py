"""Where the program starts, and where a `Problem` becomes one line and an exit status."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from stackwatch.model.errors import BadCall, Problem


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by whoever started us.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # A terminal may have no emoji.
    try:
        try:
            _dispatch(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except Problem as problem:
        print("".join(char if char.isprintable() else " " for char in str(problem)), file=sys.stderr)
        sys.exit(2 if isinstance(problem, BadCall) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError:
        sys.exit(
            "There is not enough memory for that: give it more, or check that the file is the right one."
        )
    except OSError as error:  # A closed pipe, or a full disk under the output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        closed = isinstance(error, BrokenPipeError)
        sys.exit(1 if closed else f"The system refused ({error}): mend that, and run it again.")


def _dispatch(words: list[str]) -> None:
    # Starting typer takes as long as scanning 100 MB of log, so a plain call of `explain` goes round it.
    paths = [word for word in words[1:] if word != "--json"]
    if words[:1] == ["explain"] and paths and all(path == "-" or not path.startswith("-") for path in paths):
        with _importing():
            from stackwatch_adapters.terminal.explain import run

        sys.exit(run(paths, "--json" in words))
    with _importing():
        from stackwatch_adapters.terminal.cli import app

    app(prog_name="stackwatch")


@contextmanager
def _importing() -> Iterator[None]:
    """Spare the garbage collector: what an import makes stays to the end, and what comes later has few cycles."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
