"""Reads a log of any size in one pass and in bounded memory."""

from collections.abc import Mapping
from datetime import datetime
from itertools import groupby

from stackwatch.logs import facts, passes, steps
from stackwatch.logs.blocks import ENDLESS_LINE, Blocks
from stackwatch.logs.breaks import recorded, soft
from stackwatch.logs.classify import fit
from stackwatch.logs.failed_steps import FailedStep, choose_steps, read_step
from stackwatch.logs.merging import FAILURE_LIMIT, Merger
from stackwatch.logs.patterns import COLOURS, Pattern, Signs
from stackwatch.logs.readers import READERS
from stackwatch.logs.secrets import mask_secrets
from stackwatch.model.findings import Kind, LogReading, MarkedStep, Suite

FAILED_STEP_LIMIT = 200
_FAILED_TEXT_LIMIT = 64 << 20
_HELD_FINDINGS_LIMIT = 50_000
_PIECE = 64 << 10
_FIRST_WORDS = b"Current runner version: "

# Colours split a reader's sign in raw text, so the commonest signs are here again with room for them.
_TROUBLE = Pattern(
    *(reader.sign.source for reader in READERS),
    rf"(?:rror|ERROR|xception|fatal){COLOURS}(?::|\[E\d| +{COLOURS} ?TS\d)",
    rf"(?:^|[ m])E   |\.py{COLOURS}:\d+: (?:in |\w+Error|$)|FAIL{COLOURS}[: ]",
)
_LONE = Pattern(*(reader.lone_sign.source for reader in READERS if reader.lone_sign))
_SIGNS = Signs([steps.SIGN, facts.SIGN, soft.SIGN, soft.WORKERS, recorded.SIGN, _TROUBLE, _LONE])


class LogScanner:
    """Feed it a job's log in chunks of any size, then call `finish` once.

    `failed` is GitHub's result for the job. With True there is at least one failure, and with False none.
    `packages` are the import names of the repository's own code.
    `by_test` adds what only a comparison with another log needs: the passes, and each failing test's symptoms.
    `allowed` are the steps that were allowed to fail, by their places in an earlier reading's `steps_in_doubt`.
    """

    def __init__(
        self,
        failed: bool | None = None,
        packages: tuple[str, ...] = (),
        *,
        by_test: bool = False,
        allowed: frozenset[int] = frozenset(),
    ) -> None:
        self._failed = failed
        self._by_test = by_test
        self._passes = passes.Passes()
        self._blocks = Blocks()
        self._facts = facts.Facts(packages)
        self._soft = soft.SoftBreaks()
        self._recorded = recorded.Recorded()
        self._step = steps.Step()
        self._last_main_step = self._step
        self._failed_steps: list[FailedStep] = []
        self._started_at: datetime | None = None
        self._allowed = allowed
        self._marked: list[MarkedStep] = []
        self._allowed_errors: list[str] = []
        self._steps_read = self._size_read = self._findings_held = 0
        self._job_ended = False
        self._is_a_jobs_log: bool | None = None  # Whether it starts as one. None while it is empty.
        self._left_out: dict[str, None] = {}
        # After `finish`: what went into each fingerprint.
        self.ingredients: Mapping[str, tuple[str, ...]] = {}

    def feed(self, chunk: bytes) -> None:
        for start in range(0, len(chunk), _PIECE):
            for block in self._blocks.cut(chunk[start : start + _PIECE]):
                self._read(block)

    def finish(self) -> LogReading:
        for block in self._blocks.cut(b"", last=True):
            # Half a line at the end of a failed job's log may be half a test's name.
            is_torn = not block.endswith(b"\n") and self._failed and self._step.name is not None
            if not is_torn or steps.SIGN.occurs_in(block):
                self._read(block.removesuffix(b"\n") + b"\n")
        self._close_step()
        chosen = self._chosen_steps()
        cut_short = self._is_cut_short(chosen)
        merger = Merger(self._facts.checkout, by_test=self._by_test)
        for step in chosen:
            is_unfinished = cut_short and self._failed and not step.has_exit_code
            merger.add_step(step.as_cut_short() if is_unfinished else step.findings, step.command)
        merger.add_soft_breaks([*self._recorded.breaks, *self._soft.finish()])
        self.ingredients = merger.ingredients
        suite = self._facts.suite
        if suite is Suite.FINISHED and any(step.stopped_the_tests(self._facts.runs_ended) for step in chosen):
            suite = Suite.STOPPED
        failures = merger.failures
        recording = self._recorded.recording
        looked = self._facts.shows_soft_breaks or self._soft.saw_logger
        return LogReading(
            failures=failures,
            outcomes=self._passes.finish(failures),
            graph_breaks=merger.graph_breaks,
            suite=suite,
            versions=self._facts.versions | self._recorded.versions,
            shows_soft_breaks=recording.proves_absence if recording else looked,
            recording=recording,
            left_out=self._what_was_left_out(chosen, merger, cut_short=cut_short)
            or ("some failed tests, which its totals count",) * bool(self._passes.unread(failures)),
            cut_short=cut_short,
            steps_in_doubt=self._steps_in_doubt(chosen),
            allowed_to_fail=tuple(fit(mask_secrets(title), 100) for title in self._allowed_errors[:1]),
        )

    def _steps_in_doubt(self, chosen: list[FailedStep]) -> tuple[MarkedStep, ...]:
        """List several failed steps, unless the first is the job's work and the rest only tidy up after it."""
        failed = self._failed_steps
        is_plain = chosen == failed[:1] and all(step.is_housekeeping for step in failed[1:])
        is_plain = not failed[1:] or (is_plain and not failed[0].is_housekeeping)
        return () if is_plain or self._allowed or not self._by_test else tuple(self._marked)

    def _is_cut_short(self, chosen: list[FailedStep]) -> bool:
        """Whether the log stops before its job did. A job that lost its runner or never began has no clean-up."""
        if self._job_ended or any(step.lost_its_runner for step in chosen):
            return False
        if self._is_a_jobs_log is None:
            return self._failed is not None
        return self._step.name is not None or (self._is_a_jobs_log and not self._step.is_marked)

    def _read(self, block: bytes) -> None:
        if self._is_a_jobs_log is None:
            self._is_a_jobs_log = _FIRST_WORDS in block[:1000]
        seen = _SIGNS.seen_in(block)
        if recorded.SIGN in seen:
            block = self._recorded.take(block)
            seen = _SIGNS.seen_in(block)
        self._soft.has_workers |= soft.WORKERS in seen
        self._soft.add(block, soft.SIGN in seen)
        start = 0
        for mark in steps.marks_in(block) if steps.SIGN in seen else ():
            if mark.is_error:
                self._step.is_marked = True
                self._step.job = self._step.job or mark.job
                continue
            self._add(block[start : mark.offset], seen)
            start = mark.offset
            self._close_step()
            self._step, self._started_at = steps.Step(mark.opens, mark.job), mark.at
            self._job_ended |= mark.ends_job
            if not self._job_ended:
                self._last_main_step = self._step
        self._add(block[start:], seen)

    def _add(self, text: bytes, seen: list[Pattern]) -> None:
        if facts.SIGN in seen:
            self._facts.read(text)
        if self._by_test and passes.SIGN.occurs_in(text):
            self._passes.read(text)
        self._step.add(text, _TROUBLE in seen, _LONE if _LONE in seen else None)

    def _close_step(self) -> None:
        if not self._step.is_marked or self._failed is False:
            return
        self._steps_read += 1
        self._size_read += self._step.size
        if (
            self._steps_read > FAILED_STEP_LIMIT
            or self._size_read > _FAILED_TEXT_LIMIT
            or self._findings_held > _HELD_FINDINGS_LIMIT
        ):
            self._left_out["the last failed steps, as there are too many"] = None
        elif failed := read_step(self._step, self._facts, known_to_fail=False):
            if len(self._marked) in self._allowed:
                self._allowed_errors.append(failed.findings[0].title)
            else:
                self._failed_steps.append(failed)
            self._marked.append(MarkedStep(mask_secrets(self._step.name or ""), self._started_at))
            self._findings_held += len(failed.findings)

    def _chosen_steps(self) -> list[FailedStep]:
        if self._failed is False:
            return []
        passed_if_doubtful = self._job_ended and not self._failed
        ran_tests = self._facts.runs_ended > 0
        chosen = [
            step
            for _, of_job in groupby(self._failed_steps, key=lambda step: step.job)
            for step in choose_steps(list(of_job), passed_if_doubtful=passed_if_doubtful, ran_tests=ran_tests)
        ]
        if not chosen and (self._failed or not self._job_ended):
            last = read_step(self._last_main_step, self._facts, known_to_fail=bool(self._failed))
            chosen = [last] if last else []
        telling = [step for step in chosen if step.findings[0].kind is not Kind.OPAQUE]
        # A script that failed without a word must not hide behind a later failure that trunk has too.
        mute = [step for step in chosen if step.findings[0].kind is Kind.OPAQUE]
        return telling + [step for step in mute if step.has_exit_code or not telling][:1]

    def _what_was_left_out(
        self, chosen: list[FailedStep], merger: Merger, *, cut_short: bool
    ) -> tuple[str, ...]:
        is_undecided = not (chosen or self._job_ended or self._failed is False)
        overflowed = any(step.overflowed for step in chosen) or (is_undecided and self._step.overflowed)
        cuts = {
            "the end of the job, as the log stops before it": cut_short,
            f"the middle of a line of over {ENDLESS_LINE >> 20} MB": self._blocks.met_endless_line,
            "some errors of a step that has too many to read": overflowed and not merger.overflowed,
            f"distinct failures after the first {FAILURE_LIMIT:,}": merger.overflowed,
            "the last soft graph breaks, as there are too many": self._soft.overflowed,
        }
        return (*self._left_out, *(what for what, happened in cuts.items() if happened))


def read_log(data: bytes, failed: bool | None = None) -> LogReading:
    scanner = LogScanner(failed, by_test=True)
    scanner.feed(data)
    return scanner.finish()
