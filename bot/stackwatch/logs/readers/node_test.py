"""Node's own test runner, with its `spec` and `tap` reporters."""

from collections.abc import Iterator
from dataclasses import replace

from stackwatch.logs.classify import headline
from stackwatch.logs.finding import Finding, Reader, sections
from stackwatch.logs.output import Output, indent_of
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.readers.reports import Format, place_in, read_format, report

_SPEC = Format(
    Pattern(r"^\s*✖ (.+) \([\d.]+ms\)$"), Pattern(r"^\s*(?:[ℹ✔▶✖]|test at )"), Pattern(r"^ℹ fail [1-9]")
)
_TAP = Pattern(r"^\s*not ok \d+ - ((?:[^#\\]|\\.)+)$")  # A bare `#` begins a directive, such as TODO.
_ESCAPED = Pattern(r"\\([#\\])")
_TAP_END = Pattern(r"^\s*(?:ok \d|1\.\.\d|# (?:Subtest|tests \d))")
_FIELD = Pattern(r"^\s*(\w+):(?: \|-| '?(.*?)'?)?$")


def read(output: Output) -> Iterator[Finding]:
    yield from _spec(output)
    yield from _tap(output)


def _spec(output: Output) -> Iterator[Finding]:
    """The closing list, where there is one, has each failure once and none of the suites around them."""
    headings = {at: found[1] for at, found in output.find(_SPEC.heading)}
    listed = {at for at in headings if output.line(at - 1).lstrip().startswith("test at ")}
    if not listed:
        yield from read_format(output, _SPEC)
        return
    last = max(listed)
    for rows in sections(output, list(headings), _SPEC.end):
        finding = report(output, rows, headings[rows.start])
        if rows.start in listed or rows.start > last:
            yield finding


def _tap(output: Output) -> Iterator[Finding]:
    headings = {at: _ESCAPED.sub(lambda one: one[1], found[1]).strip() for at, found in output.find(_TAP)}
    for rows in sections(output, list(headings), _TAP_END):
        fields = _fields(output.lines[rows.start + 1 : rows.stop])
        if fields.get("failureType") == ["subtestsFailed"]:
            output.claim(rows.start, rows.stop)
        elif "failureType" in fields and (error := fields.get("error")):
            title = ": ".join([*fields.get("name", ()), headline(error)])
            place = place_in(output, [f"at {line}" for line in fields.get("stack", ())])
            yield replace(report(output, rows, headings[rows.start], title, place), message=(title, *error))


def _fields(lines: list[str]) -> dict[str, list[str]]:
    """Read the outermost fields of a block of YAML, each as its lines."""
    fields: dict[str, list[str]] = {}
    value: list[str] = []
    margin = indent_of(lines[0]) if lines else 0
    for line in filter(None, lines):
        if indent_of(line) > margin:
            value.append(line.strip())
        elif found := _FIELD.search(line):
            value = fields[found[1]] = [found[2]] if found[2] else []
    return fields


READER = Reader(Pattern(r"✖ .*ms\)|failureType: '"), read)
