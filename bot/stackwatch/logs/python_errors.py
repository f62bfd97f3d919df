"""A Python exception, however it was printed, and the finding that it makes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stackwatch.logs.breaks.message import hard_break, is_look_alike, stack_in, user_frame
from stackwatch.logs.classify import WRAPPER, headline, kind_of
from stackwatch.logs.finding import Break, Finding, Proof
from stackwatch.logs.frames import FRAME, frame_at
from stackwatch.logs.output import indent_of
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Checkout, Frame, identify_test
from stackwatch.model.findings import Kind

TRACEBACK = Pattern(r"Traceback \(most recent call last\):?$")
CHAIN = Pattern(r"(The above exception was the direct cause)|During handling of the above exception")
MESSAGE_LINES = 200
_CHAIN_LIMIT = 12
_PYTORCH_ADVICE = r"\n\nTo execute this test"  # On the first line only in a KeyError, which shows a repr.

_NAMED = Pattern(r"^((?:[A-Za-z_][\w<>]*\.)*[A-Za-z_]\w*)(?::(?: |$)|$)")
_ASSERTION = Pattern(r"^(?:assert\b|AssertionError|Failed\b|\[XPASS)")
_GROUP_MARGIN = Pattern(r"^ *[|+](?: |$)")
_MEMBER = Pattern(r"^(?:\w+\.)*\w*(?:Error|Exception)(?::|$)")
_INSTALLER = Pattern(r"-packages[\\/](?:pip|conda|mamba|poetry)[\\/]")
_COUNTS_ERRORS = Pattern(r": \d+ (?:\w+ )?errors?(?: for \S+)?$")
_SAYS_LITTLE = Pattern(r"^[\w.]+:?$", r"^[\w.]+: (?:Traceback \(most recent call last\):)?$")


@dataclass(frozen=True, slots=True)
class Raised:
    name: str  # Empty for pytest's rewritten `assert`.
    message: tuple[str, ...]  # Its first line starts with the name.
    frames: tuple[Frame, ...] = ()
    earlier: "Raised | None" = None
    is_caused_by_earlier: bool = False  # `raise … from`, and not just raised while handling it.
    members: tuple[str, ...] = ()  # If it is one of a group: the first lines of them all.

    def chain(self) -> Iterator["Raised"]:
        link: Raised | None = self
        for _ in range(_CHAIN_LIMIT):
            if link:
                yield link
                link = link.earlier

    @property
    def is_wrapper(self) -> bool:
        return WRAPPER.occurs_in(self.message[0][:1000])


def parse_message(lines: Sequence[str], frames: Sequence[Frame] = ()) -> Raised:
    """`lines` start at the exception's name, or at the place that a SyntaxError shows before it."""
    if lines and FRAME.search(lines[0]):
        named = next((at for at, line in enumerate(lines[:8]) if _NAMED.search(line) and ":" in line), 0)
        frames, lines = [*frames, frame_at(lines, 0)], lines[named:]
    message = (lines[0].strip(), *lines[1:MESSAGE_LINES]) if lines else ("",)
    found = _NAMED.search(message[0])
    return Raised(found[1] if found else "", message, tuple(frames))


def parse_traceback(lines: Sequence[str], start: int) -> tuple[Raised | None, int]:
    """The traceback whose header is at `start`, and the index of its exception's line."""
    frames: list[Frame] = []
    margin = 0
    for at in range(start + 1, min(start + 4000, len(lines))):
        line = lines[at]
        if found := FRAME.search(line):
            margin = margin if frames else max(found.start("quote") - len("  File "), 0)
            frames.append(frame_at(lines, at))
        elif (TRACEBACK.search(line[-40:]) and not _NAMED.search(line[margin:])) or (
            not frames and at > start + 3
        ):
            break
        elif frames and _NAMED.search(line[margin:]):
            return parse_message(list(_message_only(lines[at : at + MESSAGE_LINES], margin)), frames), at
    return None, start


def _message_only(lines: Sequence[str], margin: int) -> Iterator[str]:
    """Nothing marks a message's end, so this stops only at what is surely something else."""
    yield (first := lines[0][margin:])
    is_indented = lines[0][:margin].isspace()  # Any other margin holds a logger's prefix.
    quotes_one = bool(TRACEBACK.search(first[-40:])) or first.endswith(":") or "Caught " in first
    for whole in lines[1:]:
        line = whole[margin:]
        if is_indented and whole[:margin].strip():
            return
        if CHAIN.search(line[:80]) or line.startswith(("=====", "-----", "_____", "Process completed", "+ ")):
            return
        if line.startswith("Traceback (") and not quotes_one:
            return
        yield line


def parse_tracebacks(lines: Sequence[str]) -> Raised | None:
    """The last traceback in a short text, with those that it is chained to."""
    members: set[str] = set()
    if any("Exception Group Traceback" in line for line in lines):
        lines = [_GROUP_MARGIN.sub("", line) for line in lines]
        members = {line[:300] for line in lines if _MEMBER.search(line[:300])}
    chain: list[tuple[Raised, Sequence[str]]] = []
    for at in reversed(range(len(lines))):
        if TRACEBACK.search(lines[at][-40:]) and (raised := parse_traceback(lines, at)[0]):
            before = lines[max(at - 3, 0) : at]
            chain.append((raised, before))
            if len(chain) == _CHAIN_LIMIT or not any(CHAIN.search(line[:200]) for line in before):
                break
    last: Raised | None = None
    for raised, before in reversed(chain):
        last = link(raised, last, before)
    return replace(last, members=tuple(sorted(members))) if last and members else last


def link(raised: Raised, earlier: Raised | None, between: Sequence[str]) -> Raised:
    chained = next(filter(None, (CHAIN.search(line[:200]) for line in between)), None)
    return replace(raised, earlier=earlier, is_caused_by_earlier=bool(chained[1])) if chained else raised


def _innermost(raised: Raised) -> Raised:
    """Looks past wrappers, and into a message that quotes the traceback of a worker or a subprocess."""
    for _ in range(3):
        raised = next((one for one in raised.chain() if not one.is_wrapper), raised)
        quoted = None if is_look_alike(raised.message[0]) else parse_tracebacks(raised.message)
        if not (quoted := quoted or _member(raised)):
            break
        raised = replace(quoted, frames=raised.frames + quoted.frames)
    return raised


def _member(group: Raised) -> Raised | None:
    """The first exception of a group, where that has no traceback of its own."""
    lines = [_GROUP_MARGIN.sub("", line) for line in group.message[1:]] if "Group" in group.name else []
    first = next((at for at, line in enumerate(lines) if _NAMED.search(line)), None)
    return None if first is None else parse_message(lines[first : first + 1])


def _causes(raised: Raised) -> Iterator[Raised]:
    for one in raised.chain():
        yield one
        if not one.is_caused_by_earlier:
            return


def _graph_break(raised: Raised) -> Break | None:
    for one in _causes(raised):
        if is_look_alike(one.message[0]):
            return None
        if found := hard_break(one.message, one.earlier.message if one.earlier else ()):
            return found
    return None


def _excerpt(raised: Raised, place: Frame | None) -> tuple[str, ...]:
    shown = dict.fromkeys([*([place] if place else []), *raised.frames[-2:]])
    lines = []
    for frame in sorted(shown, key=raised.frames.index):
        lines.append(f"{frame.file}:{frame.line}" + (f": in {frame.function}" if frame.function else ""))
        lines += [f"    {frame.source}"] if frame.source else []
    return (*lines, *raised.message[:20])


def finding_from(raised: Raised, checkout: Checkout, at: int, test: str | None = None) -> Finding:
    proof = Proof.REPORT if test else Proof.CLUE
    found = _graph_break(raised)
    raised = raised if found else _innermost(raised)
    if found := found or _graph_break(raised):
        return break_finding(found, at, test)
    # torch.compile's errors have a stock first line, and the user's frames only in their message.
    is_explained = "".join(raised.message[1:2]).lstrip().startswith("Explanation: ")
    lines = 3 if _COUNTS_ERRORS.search(raised.message[0][:300]) else 1 + is_explained
    title = headline(raised.message, lines).partition(_PYTORCH_ADVICE)[0]
    if traced := user_frame(stack_in(raised.message)):
        raised = replace(raised, frames=(*raised.frames, traced))
    identity = title.removeprefix("AssertionError: ")
    *_, root = _causes(raised)
    if root is not raised and (cause := headline(root.message)).partition(": ")[2] not in title:
        title, identity = f"{title} (from {cause})", f"{identity} from {cause}"
    place = checkout.deepest(raised.frames)
    installing = not test and bool(raised.frames) and bool(_INSTALLER.search(raised.frames[-1].file))
    is_assertion = bool(_ASSERTION.search(title))
    kind = Kind.TEST if test else Kind.ERROR
    if not is_assertion or title.startswith("Failed: Timeout"):
        kind = kind_of(title, may_be_infra=installing, otherwise=kind)
    # Without a frame, a bare name or an exit code says nothing of which bug it is.
    is_vague = raised.is_wrapper or (not place and bool(_SAYS_LITTLE.search(title) or title.endswith("...")))
    per_test = bool(test) and (is_assertion or is_vague or kind in (Kind.TIMEOUT, Kind.CRASH))
    finding = Finding(
        kind, title, proof, at, _excerpt(raised, place), place, test, identity, per_test, score=11
    )
    return replace(finding, message=(*_behind(raised), *raised.message), frames=raised.frames)


def _behind(raised: Raised) -> list[str]:
    """What else tells two errors of one wording apart: their causes, what was being handled, and their group."""
    if not (raised.earlier or raised.members):
        return []
    causes = [headline(one.message) for one in _causes(raised)][1:]
    return [*causes[-1:], *sorted({one.name for one in raised.chain()}), *raised.members]


def break_finding(found: Break, at: int, test: str | None = None) -> Finding:
    finding = Finding(Kind.GRAPH_BREAK, found.reason, Proof.REPORT, at, found.excerpt, found.place, test)
    # Without a frame, one reason in two tests may be two breaks.
    return replace(finding, graph_break=found, per_test=bool(test) and not found.place)


def failed_without_a_message(test: str, at: int) -> Finding:
    key = identify_test(test)
    return Finding(Kind.TEST, f"{key} failed", Proof.REPORT, at, (test,), test=test, per_test=True)


def dedent(lines: Sequence[str]) -> list[str]:
    margin = min((indent_of(line) for line in lines if line.strip()), default=0)
    return [line[margin:] for line in lines]
