"""Listens to the calls that torch makes on its loggers, whether or not logging is on.

Every call goes on as it would have, so torch logs, skips and compiles exactly what it does without the recorder.
Turning the logs on instead would change what tests see, and a test can turn them off again.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable
from traceback import FrameSummary
from typing import Any

from stackwatch_recorder import events
from stackwatch_recorder.places import Place, function_name, user_place

_TRACER, _CONVERTER = "torch._dynamo.symbolic_convert", "torch._dynamo.convert_frame"
_BREAK_LOGGERS = [f"{module}.__graph_breaks" for module in (_TRACER, _CONVERTER, "torch._dynamo.exc")]
_REASON = re.compile(r"Reason: (?:Unsupported: |UserError: )?(.*)", re.DOTALL)
_LIMIT = re.compile(
    r"hit config\.(?P<limit>.*)\n +function: '(?P<function>.*)' \((?P<file>.*):(?P<line>\d+)\)\n"
    r"(?: +(?:last reason|reasons): +(?P<guard>.*))?"
)
_LIMIT_AS_BREAK = re.compile(r"(?:cache_size|recompile)_limit reached|recompile limit exceeded")
_OTHER_SIGNS = (
    "generic_jump triggered compile",
    "step triggered compile",
    "Skipping frame because there is a graph break in a for/while loop",
    "WON'T CONVERT",
)
_MESSAGE_LIMIT = 20_000

Listener = Callable[..., None]


class Tap:
    """One process's listener. It sits on `sys.meta_path` until torch's compiler is imported."""

    def __init__(self) -> None:
        self.folder: str | None = None
        self._installed = False
        self._loggers: dict[str, object] = {}
        self._frames = 0
        self._broken_lines: set[tuple[str, int]] = set()

    def start(self, folder: str) -> None:
        self.folder = folder
        if self._installed:
            return
        self._installed = True
        if "torch._dynamo" in sys.modules:
            self._attach()
        else:
            sys.meta_path.insert(0, self)

    def stop(self) -> None:
        if self._loggers:
            self._guarded(self._compare_with_torchs_counters)
        self.folder = None

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # A logger that was made any sooner could be disabled by a `dictConfig` that torch's own would escape.
        if name == "torch._dynamo" and not self._loggers:
            # A new list, as the import system is going through this one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            self._attach()

    def _attach(self) -> None:
        for name in _BREAK_LOGGERS:
            self._listen(name, "isEnabledFor", self._on_break_check)
            self._listen(name, "debug", self._on_break_message)
        for name, method in ((_TRACER, "debug"), (_TRACER, "info"), (_CONVERTER, "info")):
            self._listen(name, method, self._on_other_message)
        self._listen(_CONVERTER, "debug", self._on_converter_message)
        self._listen(_CONVERTER, "warning", self._on_converter_warning)
        atexit.register(self.stop)

    def _listen(self, name: str, method: str, listener: Listener) -> None:
        import logging  # Most processes never need it.

        logger = self._loggers[name] = logging.getLogger(name)

        def tapped(*args: Any, **options: Any) -> Any:
            self._guarded(listener, *args)
            if method != "isEnabledFor":  # The record must name torch's line, not this one.
                options["stacklevel"] = options.get("stacklevel", 1) + 1
            return getattr(type(logger), method)(logger, *args, **options)

        setattr(logger, method, tapped)

    def _guarded(self, listener: Listener, *args: object) -> None:
        """Run a listener so that nothing in it can fail a test."""
        if self.folder is None:
            return
        try:
            listener(*args)
        except Exception as error:
            with contextlib.suppress(Exception):
                self._emit("problem", why=f"{type(error).__name__}: {error}")

    def _on_break_check(self, level: object = None) -> None:
        """torch asks whether to log a break while it handles the break's exception."""
        error = _break_being_handled()
        if error is not None:
            self._note_break(str(getattr(error, "msg", error)), error.real_stack)

    def _on_break_message(self, message: object = "", *args: object) -> None:
        """A branch on a tensor is logged with no exception in hand."""
        if _break_being_handled() is None:
            text = str(message) % args if args else str(message)
            reason = _REASON.search(text)
            self._note_break(reason[1] if reason else text)

    def _on_other_message(self, message: object = "", *args: object) -> None:
        """Older releases tell only their general loggers of a branch, and of a break that they cannot resume from."""
        if not (isinstance(message, str) and message.startswith(_OTHER_SIGNS)):
            return
        error = _break_being_handled()
        if error is None and not message.startswith("WON'T"):
            self._note_break("Data-dependent jump", unless_known=True)
        elif error is not None and error.real_stack:
            self._note_break(str(getattr(error, "msg", error)), error.real_stack, unless_known=True)

    def _on_converter_message(self, message: object = "", *args: object) -> None:
        if str(message).startswith("torchdynamo start compiling"):
            self._frames += 1
            self._emit("frame")
            if getattr(sys.modules[_TRACER], "graph_break_log", None) is not self._loggers[_BREAK_LOGGERS[0]]:
                self._emit("problem", why="its logger of graph breaks has moved")

    def _on_converter_warning(self, message: object = "", *args: object) -> None:
        if "hit config." not in str(message):
            return
        if hit := _LIMIT.search(str(message) % args):
            place = Place(hit["file"], int(hit["line"]), hit["function"])
            self._emit_at(place, "limit", limit=hit["limit"], guard=hit["guard"] or "")
        else:
            self._emit("problem", why="its warning of the recompile limit has changed")

    def _note_break(
        self, message: str, stack: Iterable[FrameSummary] | None = None, *, unless_known: bool = False
    ) -> None:
        if _LIMIT_AS_BREAK.search(message.partition("\n")[0]):
            return
        stack = stack or sys.modules["torch._guards"].TracingContext.extract_stack()
        traced = [Place(frame.filename, frame.lineno or 0, frame.name) for frame in stack]
        place = user_place(traced, sys._getframe(), str(sys.modules["torch"].__file__))
        if not (unless_known and place[:2] in self._broken_lines):
            self._broken_lines.add(place[:2])
            self._emit_at(place, "break", message=message[:_MESSAGE_LIMIT])

    def _compare_with_torchs_counters(self) -> None:
        """Hearing nothing proves little if torch has stopped telling its loggers."""
        if getattr(sys.modules.get(_CONVERTER), "FRAME_COUNTER", 0) and not self._frames:
            self._emit("problem", why="it compiled frames without a word to its logger")
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
        if any(counters.get("graph_break", {}).values()) and not self._broken_lines:
            self._emit("problem", why="it counted graph breaks without a word to its logger")

    def _emit_at(self, place: Place, kind: str, **details: str) -> None:
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or None
        where = {"file": place.file, "line": place.line, "function": function_name(place.function)}
        self._emit(kind, **where, source=place.source, test=test, **details)

    def _emit(self, kind: str, **details: object) -> None:
        if self.folder:
            version = str(getattr(sys.modules.get("torch"), "__version__", ""))
            events.append(self.folder, {"kind": kind, "torch": version, **details})


def _break_being_handled() -> Any:
    """The exception that torch's compiler has caught, and not one that the user's code is handling meanwhile."""
    _, error, traceback = sys.exc_info()
    catcher = str(traceback.tb_frame.f_globals.get("__name__")) if traceback else ""
    return error if catcher.startswith("torch._dynamo.") and hasattr(error, "real_stack") else None


TAP = Tap()
