"""Test runners whose reports need no more than a heading and an end."""

from collections.abc import Iterator
from dataclasses import replace

from stackwatch.logs.finding import Finding, Reader
from stackwatch.logs.output import Output
from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import place_at
from stackwatch.logs.readers.reports import Format, read_format, report

_FORMATS = {
    "RSpec": Format(
        Pattern(r"^  \d+\) (\S.+)"),
        Pattern(r"^Finished in |^Failed examples"),
        Pattern(r"^rspec '?\./"),
        after=Pattern(r"^Failures:$"),
    ),
    "ScalaTest": Format(
        Pattern(r"^(?:\[info\] )?\s*- (.+) \*\*\* FAILED \*\*\*"),
        Pattern(r"^(?:\[info\] )?\s*- |^\[e"),
        limit=8,
    ),
    "Busted": Format(Pattern(r"^(?:\[ +)?(?:FAILED|ERROR) +(?:\] )?(\S+\.lua @ \d+: .+)"), Pattern(r"^$")),
    "Test::More": Format(Pattern(r"^\s*#   Failed test '(.+)'"), Pattern(r"^[^#]"), limit=6),
    "Jasmine": Format(
        Pattern(r"^\d+\) (.+)"),
        Pattern(r"^\d+ specs?, |^Pending:"),
        Pattern(r"^\d+ specs?, [1-9]\d* failure"),
    ),
    "Node.js core": Format(
        Pattern(r"^Path: (\S+)$"), Pattern(r"^Command: "), Pattern(r"^=== (?:release|debug) \S+ ===")
    ),
    "Deno": Format(
        Pattern(r"^(\S.*) => \S+:\d+:\d+$"),
        Pattern(r"^ ?FAILURES|^FAILED \| "),
        Pattern(r"^FAILED \| \d+ passed"),
    ),
    "Minitest": Format(Pattern(r"^(\w[\w:]*#test_.+?)(?: \[\S+:\d+\])?:$"), Pattern(r"^$")),
    "PHPUnit": Format(
        Pattern(r"^\d+\) ([\w\\]+::\w+)"),
        Pattern(r"^(?:FAILURES|ERRORS)!|^--$"),
        Pattern(r"^(?:FAILURES|ERRORS)!"),
    ),
    "Pest": Format(
        Pattern(r"^ +FAILED +(\S+ > .+?)(?: {2,}\w+)?$"),
        Pattern(r"^ *(?:─{10}|Tests: )"),
        Pattern(r"^ +Tests: +\d"),
    ),
    "Pester": Format(
        Pattern(r"^\s*\[-\] (.+?) [\d.]+m?s\b"), Pattern(r"^\s*\[[-+!]\] |^\S"), Pattern(r"^Tests Passed: \d")
    ),
    "TestNG": Format(
        Pattern(r"^FAILED: ([\w.$]+(?:\(.*\))?)$"),
        Pattern(r"^={10}|^(?:PASSED|SKIPPED): "),
        Pattern(r"^Total tests run: "),
    ),
    "ExUnit": Format(Pattern(r"^\s+\d+\) ((?:doc)?test .+ \([\w.]+\))$"), Pattern(r"^\S")),
    "dotnet": Format(
        Pattern(r"^\s+Failed (\S.*) \[[<\d][\w. ]*\]$"), Pattern(r"^\s*(?:Passed|Failed|Skipped)[! ]")
    ),
    "Dart": Format(Pattern(r"^\d+:\d\d \+\d+(?: ~\d+)? -\d+: (.+) \[E\]$"), Pattern(r"^\d+:\d\d \+")),
    "Karma": Format(Pattern(r"^(?:Chrome|Firefox|Safari|Edge).*? \([^)]*\) (.+) FAILED$"), Pattern(r"^\S")),
    "lit": Format(Pattern(r"^\*{10,} TEST '(.+)' FAILED \*+$"), Pattern(r"^\*{10,}$"), limit=400),
    "Redis": Format(
        Pattern(r"^(?:\*\*\* )?\[err\]: (.+)"), Pattern(r"^(?:\*\*\* )?\[\w+\]|^Cleanup"), limit=4
    ),
}
# These only name what failed. They count where no fuller report does.
_LISTS = {
    "TAP": Format(
        Pattern(r"^\s*not ok \d+ (?:- )?((?:[^#]|\\#)+)$"),
        Pattern(r"^\s*(?:ok \d|1\.\.\d|\.\.\.$|# (?:Subtest|(?:tests|pass|fail) \d))"),
        limit=30,
    ),
    "CTest": Format(
        Pattern(
            r"^\s*\d+/\d+ Test +#\d+: (\S+) \.* ?(?:\*\*\*(?:Failed|Timeout|Exception|Not Run)|Subprocess aborted)"
        ),
        Pattern(r"^\s*(?:Start +\d+: |\d+/\d+ Test |\d+% tests passed)"),
        Pattern(r"^The following tests FAILED"),
        limit=400,
    ),
    "Bazel": Format(Pattern(r"^(@*[\w.~+-]*//\S+) +(?:FAILED|TIMEOUT) in "), Pattern(r"^"), limit=0),
    "Meson": Format(Pattern(r"^\s*\d+/\d+ (\S.*?) +(?:FAIL|TIMEOUT|ERROR) +[\d.]+s"), Pattern(r"^"), limit=0),
}
_GOOGLE_FAILED = Pattern(r"\[  FAILED  \] (\S+\.[^\s,]+).* \(\d+ ms\)$")
_GOOGLE_RUN = Pattern(r"\[ RUN      \] ")
_GOOGLE_FAILURE = Pattern(r"(\S+?)(?::(\d+)|): Failure$")
# These name a place where others name a test, and the expression follows.
_CHECK_FAILED = Pattern(
    r"^(\S+?)[:(](\d+)\)?: (?:FAILED:|ERROR: (?:CHECK|REQUIRE).*)$", r": Test Failed at (\S+):(\d+)$"
)
_BUN = Pattern(r"^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$")
_BUN_RESULT = Pattern(r"^\((?:pass|fail|skip)\) ")
_XCTEST = Pattern(r"(\S+):(\d+): error: (-\[.+?\]|\w+\.\w+) : (.+)")


def read(output: Output) -> Iterator[Finding]:
    findings = [
        *_googletest(output),
        *(one for form in _FORMATS.values() for one in read_format(output, form)),
    ]
    for at, found in output.find(_XCTEST):
        findings.append(report(output, range(at, at + 1), found[3], found[4], place_at(found[1], found[2])))
    for at, found in output.find(_CHECK_FAILED):
        file, line = filter(None, found.groups())
        message = " ".join([found[0].partition("ERROR:")[2], *output.words(at + 1, at + 4)]).strip()
        findings.append(
            report(output, range(at, at + 4), output.checkout.relative(file), message, place_at(file, line))
        )
    bun = {found[1]: at for at, found in reversed(list(output.find(_BUN)))}
    for test, at in bun.items():  # The result follows the report.
        findings.append(
            report(output, range([max(at - 60, 0), *output.where(_BUN_RESULT, at - 60, at)][-1], at), test)
        )
    yield from findings or (one for form in _LISTS.values() for one in read_format(output, form))


def _googletest(output: Output) -> Iterator[Finding]:
    for at, found in output.find(_GOOGLE_FAILED):
        rows = range([at, *output.where(_GOOGLE_RUN, at - 1000, at)][-1], at)
        failure = next(output.find(_GOOGLE_FAILURE, rows.start, at), None)
        if failure:
            message = " ".join(
                output.words(
                    failure[0] + 1, min(failure[0] + 7, output.until(_GOOGLE_FAILURE, failure[0] + 1, 7), at)
                )
            )
            yield report(
                output,
                rows,
                found[1],
                message,
                place_at(failure[1][1], failure[1][2]) if failure[1][2] else None,
            )
        else:
            yield replace(report(output, rows, found[1]), at=at)


READER = Reader(
    Pattern(
        r"rspec '?\./|#test_|(?:FAILURES|ERRORS)!|\d\) (?:doc)?test ",
        r"Failed \S.* \[[<\d]|\[E\]|\) .* FAILED|' FAILED \*",
        r"\*\*\* FAILED \*|\.lua @ |Failed test '|specs?, [1-9]|=== (?:release|debug) ",
        r": FAILED:|ERROR: (?:CHECK|REQUIRE)|Test Failed at |\(fail\) ",
        r"FAILED .* > |\[-\] .*\dm?s|Total tests run: |FAILED \| \d|\[err\]: ",
        r"not ok \d|\*\*\*(?:Failed|Timeout|Exception|Not Run)|Subprocess aborted|  (?:FAILED|TIMEOUT) in ",
        r" (?:FAIL|TIMEOUT|ERROR) +[\d.]+s|\[  FAILED  \]|: error: \S.* : ",
    ),
    read,
)
