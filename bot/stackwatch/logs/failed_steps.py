"""What one marked step shows, and which of a job's marked steps failed it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from stackwatch.logs.choosing import choose_findings
from stackwatch.logs.early_stops import TEST_COMMAND, left_tests_out
from stackwatch.logs.facts import Facts
from stackwatch.logs.finding import FINDING_LIMIT, Finding, Proof
from stackwatch.logs.guessing import STRONG_CLUE, is_after_effect, stands_alone
from stackwatch.logs.merging import FAILURE_LIMIT
from stackwatch.logs.patterns import Pattern, Signs
from stackwatch.logs.readers import READERS
from stackwatch.logs.steps import Step
from stackwatch.model.findings import Kind

_CLUE_WITHOUT_A_MARK = 5
_BRIEF, _AT_LENGTH = 30, 200  # A step's lines.

_SIGNS = Signs([sign for reader in READERS for sign in (reader.sign, reader.lone_sign) if sign])
_NOTICE = Pattern(r"^\W*(?:notice|warn(?:ing)?|deprecation|note|info)\b", r"^\s*$", ignore_case=True)
_EXIT = Pattern(r"^Process completed with exit code|^The operation was canceled|has timed out after")
_FAILING_EXIT = Pattern(r"(?i:exit (?:code|status):? [1-9])|\*\*\* .* Error \d| failed!$|^\++ exit [1-9]")
_NOT_THE_PROGRAM = Pattern(r" --?[a-zA-Z][\w-]+\S*", r"(?<=make )clean(?= \w)")
_HOUSEKEEPING = Pattern(
    r"upload|artifact|report|clean|tear-?down|stat(?:istic)?s\b|codecov|coveralls|publish-|notify|^Post job",
    r"results?\b|summary|annotat|comment|slack",
    ignore_case=True,
)
# A script made only of these shows logs, or fails because an earlier step did.
_ONLY_TALKS = Pattern(
    r"^\s*(?:$|#|(?:echo|printf|exit|false|if|then|else|elif|fi|for|do|done|cat|tail|head|ls|find|grep)\b)",
    r"^\s*(?:docker|docker.compose|kubectl) (?:logs|ps|get|describe)\b",
)


@dataclass(frozen=True, slots=True)
class FailedStep:
    findings: tuple[Finding, ...]
    job: bytes | None
    command: str | None
    lines: int
    has_exit_code: bool
    is_doubtful: bool  # A script's own annotation, after which the script went on to succeed.
    is_housekeeping: bool
    is_an_action: bool  # It ran no script, so its annotations are all that says that it failed.
    only_talks: bool
    was_cut_short: bool
    runs_ended: int  # In the whole log, up to this step's end.
    overflowed: bool

    @property
    def blames_the_code(self) -> bool:
        return any(finding.proof >= Proof.DIAGNOSTIC for finding in self.findings)

    @property
    def is_convincing(self) -> bool:
        return self.blames_the_code or (not self.is_housekeeping and self.findings[0].score >= STRONG_CLUE)

    @property
    def has_its_own_reason(self) -> bool:
        """Whether it would have failed without the steps that failed before it."""
        first = self.findings[0]
        if self.is_housekeeping or not (self.has_exit_code or self.is_an_action):
            return False
        if first.kind is Kind.OPAQUE:
            words = first.title.removeprefix("Process completed with exit code")
            return self.has_exit_code and not (
                self.only_talks or first.proof > Proof.CLUE or is_after_effect(words)
            )
        return stands_alone(first)

    @property
    def lost_its_runner(self) -> bool:
        return any(one.proof is Proof.RUNNER and one.kind is Kind.INFRA for one in self.findings)

    def as_cut_short(self) -> list[Finding]:
        """Its findings where the log stops inside it: the last may be half a report, and a name has lost its own."""
        last = max(one.at for one in self.findings)
        return [
            replace(one, is_guessed=True) if one.at == last or one.excerpt == (one.test,) else one
            for one in self.findings
        ]

    def stopped_the_tests(self, runs_ended: int) -> bool:
        """A failure that is no test's ends the job, unless a test run ends after it."""
        is_a_tests = any(finding.proof is Proof.REPORT and finding.test for finding in self.findings)
        return self.was_cut_short or not (is_a_tests or self.is_housekeeping or runs_ended > self.runs_ended)


def read_step(step: Step, facts: Facts, *, known_to_fail: bool) -> FailedStep | None:
    output = step.output(facts.checkout)
    marks = [output.lines[at] for at in output.errors if not _NOTICE.search(output.lines[at])]
    if step.is_marked and not marks and not known_to_fail:
        return None
    seen = _SIGNS.seen_in(output.text)
    found: list[Finding] = []
    overflowed = step.overflowed
    for reader in READERS:
        if reader.sign in seen or reader.lone_sign in seen:
            findings, has_more = _up_to_the_limits(reader.read(output))
            overflowed |= has_more or output.has_unread_findings
            found += findings
    if step.overflowed:
        found = _less_torn_report(found, len(output) - step.lines_after_gap)
    chosen = choose_findings(_with_lost_frames(found) if overflowed else found, output)
    is_faint = chosen[0].proof is Proof.CLUE and chosen[0].score < _CLUE_WITHOUT_A_MARK
    if is_faint and not marks and not known_to_fail and not output.has(_FAILING_EXIT):
        return None
    has_exit_code = any(map(_EXIT.search, marks))
    by_runner = any(finding.proof is Proof.RUNNER for finding in found)
    crashed = any(one.kind is Kind.CRASH and not one.per_test for one in chosen)
    return FailedStep(
        findings=tuple(chosen),
        job=step.job,
        command=output.script if output.script and "\n" not in output.script else None,
        lines=len(output),
        has_exit_code=has_exit_code,
        is_doubtful=bool(output.script and marks) and not (has_exit_code or by_runner),
        is_housekeeping=_is_housekeeping(step.name or ""),
        is_an_action=not output.script,
        only_talks=all(map(_ONLY_TALKS.search, output.script.split("\n"))),
        was_cut_short=by_runner or crashed or left_tests_out(output, min(one.at for one in chosen)),
        runs_ended=facts.runs_ended,
        overflowed=overflowed,
    )


def _up_to_the_limits(findings: Iterable[Finding]) -> tuple[list[Finding], bool]:
    """Take one reader's findings, and say whether it may have more. Each diagnostic is a failure of its own."""
    taken = []
    diagnostics = set()
    for finding in islice(findings, FINDING_LIMIT):
        taken.append(finding)
        if finding.proof is Proof.DIAGNOSTIC:
            diagnostics.add((finding.title, finding.place))
            if len(diagnostics) > FAILURE_LIMIT:
                return taken, True
    return taken, len(taken) == FINDING_LIMIT


def _less_torn_report(found: list[Finding], gap: int) -> list[Finding]:
    """The last report before a gap may have lost its end, and would pass for another failure."""
    before = [one for one in found if one.proof is Proof.REPORT and one.at <= gap]
    torn = max(before, key=lambda one: one.at) if len(before) > 1 else None
    return [one for one in found if one is not torn]


def _with_lost_frames(found: list[Finding]) -> list[Finding]:
    """A test whose report was dropped has only its summary line. It joins the full reports of the same error."""
    full = {one.title: one for one in found if one.proof is Proof.REPORT and one.place}
    return [
        replace(one, place=full[one.title].place) if one.test and not one.place and one.title in full else one
        for one in found
    ]


def _is_housekeeping(name: str) -> bool:
    return bool(_HOUSEKEEPING.search(_NOT_THE_PROGRAM.sub("", name))) and not TEST_COMMAND.search(name)


def choose_steps(
    steps: Sequence[FailedStep], *, passed_if_doubtful: bool, ran_tests: bool
) -> list[FailedStep]:
    """Of one job's marked steps, those that matter. The rest were allowed to fail, or are after-effects."""
    if passed_if_doubtful and all(step.is_doubtful for step in steps):
        return []
    if any(step.has_exit_code for step in steps):
        last_exit = max(index for index, step in enumerate(steps) if step.has_exit_code)
        firm = [step for index, step in enumerate(steps) if not step.is_doubtful or index > last_exit]
        steps = firm if not all(step.is_housekeeping for step in firm) else steps
    if not steps:
        return []
    first = steps[0]
    if first.lines < _BRIEF and not first.is_convincing:
        # The job went on to its real work, so the first step may have been allowed to fail.
        first = next((step for step in steps if step.lines > _AT_LENGTH and not step.is_housekeeping), first)
    if first.findings[0].kind is Kind.INFRA:
        # A compiler's or a test's verdict shows that the job did get to the code.
        return [step for step in steps if step.blames_the_code or (ran_tests and step.is_convincing)] or [
            first
        ]
    convincing = [step for step in steps if step.is_convincing]
    # A check that failed in its own words must not hide behind a later one that trunk fails too.
    stays = not convincing or not (first.is_convincing or first.is_housekeeping)
    others = [
        step for step in steps if step is not first and step.has_its_own_reason and not step.is_convincing
    ]
    return convincing + [first] * stays + others
