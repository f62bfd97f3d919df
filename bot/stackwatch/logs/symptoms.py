"""How one test failed, in enough detail to tell two of its failures apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b

from stackwatch.logs.finding import Finding
from stackwatch.logs.fingerprints import file_tail, scrub
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Checkout, Frame
from stackwatch.logs.secrets import mask_secrets
from stackwatch.model.findings import Symptom

SYMPTOM_LIMIT = 5000  # For one log.
_TEXT_LIMIT = 20_000

_EXCEPTION = Pattern(r"^(?:\w+\.)*([A-Z]\w*)(?: \[\w+\])?(?::|$)")
_SUGGESTION = Pattern(r"\.? Did you (?:mean|forget)\b.*")
_VALUE = Pattern(r"(?<!\w)b?'[^']*'|(?<![A-Za-z_])-?\d+(?:\.\d+)?|<(?:n|values|id|time|size)>")
_BRACKETS = Pattern(r"\[[^\[\]]*\]|\{[^{}]*\}")
_VALUES_IN_A_ROW = Pattern(r"#(?:[\s,:.…]*#)*(?:, \.\.\.)?")
_MEASURE = Pattern(r"(?<![\w.:])\d+\.\d+(?:e[-+]?\d+)?(?![\w.]| ?[mµn]?s\b| sec)")
_LONG_NUMBER = Pattern(r"(?<![\w./-])\d{6,}\b")


def symptoms_of(finding: Finding, test: str, checkout: Checkout) -> Iterator[Symptom]:
    """Describe each error that a test reported."""
    copies: Counter[str] = Counter()
    for one in (finding, *finding.further):
        own = [frame for frame in one.frames if checkout.owns(frame.file)]
        start = own[0] if own else one.place
        said = _ends("\n".join(one.message or (one.title,)).partition("\n\nStd")[0].strip())
        copies[said] += 1  # One more row of a table may fail in the very same words.
        said += f" copy {copies[said]}" * (copies[said] > 1)
        wording, values, names = _wording_and_values(one.title)
        named = _EXCEPTION.search(one.title)
        yield Symptom(
            test=test,
            error=named[1] if named and named[1] != "AssertionError" else "",
            statement=_source(one.place),
            start_file=mask_secrets(checkout.relative(start.file))[:300] if start else None,
            start_line=start.line if start else None,
            start_statement=_source(start),
            route=_digest(*_route(own[1:-1], checkout)),
            wording=wording,
            values=values,
            names=names,
            text=_text(said),
            measures=_digest(*_MEASURE.findall(said), *_LONG_NUMBER.findall(one.title)),
            package=_digest(finding.package) if finding.package else "",
        )


def _ends(text: str) -> str:
    return text if len(text) <= _TEXT_LIMIT else text[: _TEXT_LIMIT // 2] + text[-_TEXT_LIMIT // 2 :]


def _route(frames: Sequence[Frame], checkout: Checkout) -> Iterator[str]:
    for frame in frames:
        if not (frame.function or "").startswith("<"):  # A comprehension has a frame only before Python 3.12.
            yield f"{file_tail(checkout.relative(frame.file))} {frame.function}"


def _source(frame: Frame | None) -> str:
    return _digest("".join(frame.source.split()).replace('"', "'")) if frame and frame.source else ""


def _plain(message: str) -> str:
    return scrub(mask_secrets(_SUGGESTION.sub("", message.removeprefix("AssertionError: "))))


@lru_cache(maxsize=256)
def _text(message: str) -> str:
    return _digest(_plain(message))


@lru_cache(maxsize=256)
def _wording_and_values(title: str) -> tuple[str, str, str]:
    plain = _plain(title)
    values = _VALUE.findall(plain)
    wording = _VALUES_IN_A_ROW.sub("#", _BRACKETS.sub("#", _VALUE.sub("#", plain)))
    return _digest(wording), _digest(*values), _digest(*(value for value in values if value.endswith("'")))


def _digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=5).hexdigest() if parts else ""
