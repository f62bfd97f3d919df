"""pytest, with xdist, instafail, reruns, collection errors and doctests."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from stackwatch.logs.finding import FINDING_LIMIT, Finding, Reader
from stackwatch.logs.ids import less_subtest
from stackwatch.logs.output import Output
from stackwatch.logs.patterns import COLOURS, Pattern
from stackwatch.logs.python_errors import Raised, failed_without_a_message, finding_from, parse_message
from stackwatch.logs.readers.pytest_progress import FAILED_IN_PROGRESS, PASSED, running_test, split_summary
from stackwatch.logs.readers.pytest_report import parse_one_line_reports, parse_report

_OUTCOME = r"\d+ (?:passed|failed|errors?|skipped|deselected|x\w+|warnings?|rerun|subtests \w+)"
_START = Pattern(r"^ *=+ test session starts =+$")
_FINAL = Pattern(rf"^ *=* ?(?:(?:{_OUTCOME}, )*{_OUTCOME}|no tests ran) in \d")
_STRUCTURE = Pattern(
    r"^=+ (?P<banner>.+?) =+$",
    r"^(?:.*[^_])?_{3,} (?P<heading>[^_ ].*?|_\w.*?) _{3,}$",
    r"^_{1,2} (?P<long_heading>[^_ ].{30,}) _{1,3}$",
    r"^(?:FAILED|ERROR|SUBFAIL(?:ED)?(?:\(.*?\)| ?\[.*?\]| \(.*?\))*) (?:\[[\d.]+s\] )?"
    r"(?P<summary>(?:[^\s:]*\.\w+::\S|[^\s:]+\.py(?: - |$)).*)",
    r"^(?:SKIPPED|XFAIL|XPASS|PASSED|RERUN) \S|^!!+ ",
    _FINAL.source,
)
_SUBTEST = Pattern(r"^SUBFAIL(?:ED)? ?([(\[].*[)\]]) $")
_SUMS_UP_SUBTESTS = Pattern(r"^contains \d+ failed subtests?$")
_PHASE = Pattern(r"^ERROR (?:at \w+ of|collecting) |^\[doctest\] ")
_WORKER = Pattern(r"^\[gw\d+\] \w+ -- Python")
_CRASHED = Pattern(r"^worker '\w+' crashed while running '(.+)'")
_COVERAGE = Pattern(r"^(?:FAIL Required test coverage|ERROR: Coverage failure)")
_RETRIES = Pattern(r"^Retrying|^run-last-failure: rerun|^stepcurrent: ")
_PASSED_ON_RETRY = Pattern(r"^The following tests failed and then succeeded.*?(\[.*)")
_KEPT_FAILING = Pattern(r"^(?:The following tests failed consistently|FAILED CONSISTENTLY): (.*)")
_QUOTED_ID = Pattern(r"(?:'|^(?!\[))([^']+::[^']+)(?:'|$)")
_OWN_FAULT = Pattern(
    r'_pytest[\\/]main\.py", line \d+, in wrap_session', r"no tests ran in \d|^=* ?\d+ deselected in "
)
_CONFTEST = Pattern(r"^ImportError while loading conftest ")
_AFTER_REPORT = Pattern(r"^\S+\.py(?:::| [.sxF])|Fatal Python error|^Traceback |^Process completed")
_FAILING_SECTIONS = (None, "FAILURES", "ERRORS", "test session starts")


@dataclass
class _Session:
    start: int
    end: int = 0
    is_finished: bool = False
    reports: list[tuple[str, range]] = field(default_factory=list)
    summaries: list[tuple[str, range]] = field(default_factory=list)
    unheaded: range = range(0)


def _sessions(output: Output) -> Iterator[_Session]:
    rows = list(_outermost(output))
    session, section = _Session(0), None
    for (at, role, text), (end, _, _) in zip(rows, [*rows[1:], (len(output), "", "")], strict=False):
        if role == "start":
            yield replace(session, end=at)
            session, section = _Session(at), None
        elif role == "final":
            yield replace(session, end=at + 1, is_finished=True)
            session, section = _Session(at + 1), None
        elif role == "banner":
            section = text
            session.unheaded = range(at + 1, end) if text == "FAILURES" else session.unheaded
        elif role == "summary":
            session.summaries.append((text, range(at, end)))
        elif role.endswith("heading") and section in _FAILING_SECTIONS:
            session.reports.append((text, range(at + 1, end)))
    yield replace(session, end=len(output))


def _outermost(output: Output) -> Iterator[tuple[int, str, str]]:
    """The lines that give a run its shape, less those of the runs that a failed test's output quotes."""
    starts, finals = set(output.where(_START)), set(output.where(_FINAL))
    unclosed = len(finals) - len(starts)  # Finals still to come, beyond one for each start still to come.
    depth, in_failures = 0, False
    for at, found in output.find(_STRUCTURE):
        if at in starts:
            depth += in_failures and unclosed > 0
            unclosed += 1
            if not depth:
                in_failures = False
                yield at, "start", ""
        elif at in finals:
            unclosed -= 1
            if not depth:
                in_failures = False
                yield at, "final", ""
            depth = max(depth - 1, 0)
        elif not depth:
            in_failures |= found["banner"] in ("FAILURES", "ERRORS")
            yield at, found.lastgroup or "", found[found.lastgroup or 0]


def _heading_of(test: str) -> str:
    whole = less_subtest(test)
    name, bracket, parameters = whole.partition("[")
    return ".".join(name.split("::")[1:] or [name]) + bracket + parameters + test[len(whole) :]


def _summary(output: Output, text: str, rows: range) -> tuple[str, str, range]:
    """A subtest's line has its parameters before the test's id. They go after it, as in its report's heading."""
    test, message = split_summary(text)
    subtest = _SUBTEST.search(output.lines[rows.start].removesuffix(text))
    return f"{test} {subtest[1].replace('](', '] (')}" if subtest else test, message, rows


def _read_session(output: Output, session: _Session) -> Iterator[Finding]:
    summaries = [_summary(output, text, rows) for text, rows in session.summaries]
    progress = {
        found["plain"] or found["xdist"]: at
        for at, found in output.find(FAILED_IN_PROGRESS, session.start, session.end)
    }
    by_heading: dict[str, deque[str]] = defaultdict(deque)
    for test in dict.fromkeys([*(test for test, _, _ in summaries), *progress]):
        by_heading[_heading_of(test)].append(test)
    reported = set()
    for heading, rows in session.reports:
        body = output.lines[rows.start : rows.stop]
        name = _PHASE.sub("", heading)
        tests = by_heading.get(name) or by_heading.get(name.partition(" ")[0])
        if not tests and heading.startswith("ERROR collecting "):
            tests = deque([name])
        if finding := _read_report(output, body, rows.start, name, tests):
            reported.add(finding.test)
            yield finding
    unheaded = [] if session.reports else output.lines[session.unheaded.start : session.unheaded.stop]
    failed = [test for test, _, rows in summaries if output.lines[rows.start].startswith("FAILED")]
    if (one_liners := parse_one_line_reports(unheaded)) and len(failed) in (0, len(one_liners)):
        for index, raised in enumerate(one_liners):
            test = failed[index] if failed else raised.frames[0].file
            reported.add(test)
            yield finding_from(raised, output.checkout, session.unheaded.start, test)
    for test, message, rows in summaries:
        if test not in reported:
            reported.add(test)
            raised = parse_message(
                [message, *output.lines[rows.start + 1 : min(rows.stop, rows.start + 200)]]
            )
            yield _from_summary(raised, output, rows.start, test)
    reported |= {less_subtest(test) for test in reported if test}
    yield from (failed_without_a_message(test, at) for test, at in progress.items() if test not in reported)


def _from_summary(raised: Raised, output: Output, at: int, test: str) -> Finding:
    if not raised.message[0]:
        return failed_without_a_message(test, at)
    return finding_from(raised, output.checkout, at, test)


def _read_report(
    output: Output, body: list[str], at: int, name: str, tests: deque[str] | None
) -> Finding | None:
    test = tests[0] if tests else None
    raised = parse_report(body)
    if not raised:
        words = [line for line in body[:20] if line and not _WORKER.search(line)]
        if crashed := _CRASHED.search(words[0]) if words else None:
            test = crashed[1]
        if not test or not words or words[0].startswith("---"):
            return None
        raised = parse_message(words)
    if tests:
        tests.rotate(-1)  # Two files may each have a test of this name.
    if not test:
        function = name.partition("[")[0].rpartition(".")[2]
        file = next((frame.file for frame in raised.frames if frame.function == function), None)
        stem, bracket, parameters = name.partition("[")
        test = f"{file}::{stem.replace('.', '::')}{bracket}{parameters}" if file else name
    return finding_from(raised, output.checkout, at, test)


def _listed(output: Output, pattern: Pattern) -> dict[str, int]:
    lists = ((at, pattern.search(output.lines[at])) for at in output.where(pattern))
    return {test: at for at, found in lists if found for test in _QUOTED_ID.findall(found[1])}


def _short(test: str | None) -> str:
    """PyTorch's runner and pytest name a test from different folders."""
    file, _, name = (test or "").partition("::")
    return f"{file.rpartition('/')[2]}::{name}"


def _less_retried(output: Output, findings: list[Finding]) -> list[Finding]:
    """A later pass counts only after a retry: tox, say, runs the same test under another Python."""
    kept_failing = _listed(output, _KEPT_FAILING)
    passes = {_short(test): at for test, at in _listed(output, _PASSED_ON_RETRY).items()}
    if findings and output.has(_RETRIES):
        for at in output.where(PASSED, findings[0].at):
            if found := PASSED.search(output.lines[at]):
                passes[_short(found[1] or found[2] or running_test(output, at))] = at
    for test in kept_failing:
        passes.pop(_short(test), None)
    findings = [one for one in findings if passes.get(_short(one.test), -1) < one.at]
    seen = {_short(one.test) for one in findings}
    unseen = ((test, at) for test, at in kept_failing.items() if _short(test) not in seen)
    return findings + [failed_without_a_message(test, at) for test, at in unseen]


def _claim(output: Output, session: _Session, findings: list[Finding]) -> None:
    """What tests print in a run that reached its end is no cause, whatever it says."""
    if session.is_finished and not output.first(_OWN_FAULT, session.start, session.end):
        has_start = bool(_START.search(output.line(session.start)))
        first = (
            session.start if has_start else max(min((one.at for one in findings), default=session.end) - 1, 0)
        )
        for verdict in [*output.where(_COVERAGE, first, session.end), session.end]:
            output.claim(first, verdict)
            first = verdict + 1
    elif findings:
        for _, rows in session.reports + session.summaries:
            output.claim(rows.start, output.until(_AFTER_REPORT, rows.start + 1, len(rows) - 1))


def _unloadable_conftest(output: Output) -> Iterator[Finding]:
    for at, _ in list(output.find(_CONFTEST))[-1:]:
        end = output.until(_AFTER_REPORT, at + 1, 300)
        if raised := parse_report(output.lines[at + 1 : end]):
            output.claim(at, end)
            yield finding_from(raised, output.checkout, end - 1)


def read(output: Output) -> list[Finding]:
    findings: list[Finding] = []
    for session in _sessions(output):
        found = list(islice(_read_session(output, session), FINDING_LIMIT))
        output.has_unread_findings |= len(found) == FINDING_LIMIT
        _claim(output, session, found)
        has_subtests = {
            less_subtest(one.test) for one in found if one.test and less_subtest(one.test) != one.test
        }
        findings += (
            one for one in found if not (one.test in has_subtests and _SUMS_UP_SUBTESTS.search(one.title))
        )
    return [*_less_retried(output, findings), *_unloadable_conftest(output)]


READER = Reader(
    Pattern(
        r"test session starts|= (?:FAILURES|ERRORS|RERUNS|XFAILURES|PASSES|short test summary info) =",
        r"__ \S.* __|_ \S{30}.* _|The following tests failed|while loading conftest|no tests ran in",
        rf"(?:^|Z ){COLOURS}(?:FAILED|ERROR|SUBFAIL\S*){COLOURS} ",
        r"\d (?:passed|failed|errors?)(?:, \d+ \w+)* in \d",
    ),
    read,
    lone_sign=Pattern(rf" {COLOURS}(?:FAILED|ERROR){COLOURS}(?: +\[| \S+::|$)"),
)
