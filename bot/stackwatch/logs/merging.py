"""From findings to the failures and graph breaks that leave this package: merged, masked, fingerprinted."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from textwrap import dedent

from stackwatch.logs.breaks import limits
from stackwatch.logs.classify import fit
from stackwatch.logs.error_lines import comparable_errors
from stackwatch.logs.finding import Break, Finding, Proof
from stackwatch.logs.fingerprints import file_tail, fingerprint, scrub
from stackwatch.logs.places import Checkout, Frame, is_installed
from stackwatch.logs.secrets import mask_secrets
from stackwatch.logs.symptoms import SYMPTOM_LIMIT, symptoms_of
from stackwatch.model.findings import INSTALLED, Failure, GraphBreak, Kind, Symptom

FAILURE_LIMIT = 1000
EXCERPT_LIMIT = 2000
_MESSAGE_LIMIT = 1000
_FRAME_LIMIT = 60

Ingredients = tuple[str, ...]


def _safe(text: str | None, limit: int = 300) -> str | None:
    return fit(mask_secrets(text), limit) if text else None


def _excerpt(lines: Sequence[str]) -> str:
    masked = mask_secrets("\n".join(line[:800] for line in lines))
    short = (line if len(line) <= 400 else f"{line[:399]}…" for line in masked.split("\n"))
    return dedent("\n".join(short)).strip("\n")[:EXCERPT_LIMIT]


def _spot(place: Frame | None) -> tuple[str, int] | None:
    return (file_tail(place.file.replace("\\", "/")), place.line or 0) if place else None


def _counted(symptoms: Mapping[Symptom, int]) -> tuple[Symptom, ...]:
    return tuple(replace(one, copies=copies) if copies > 1 else one for one, copies in symptoms.items())


class Merger:
    """Gathers one log's results. Give it the failures first, so that a hard break hides its soft echo."""

    def __init__(self, checkout: Checkout, *, by_test: bool = True) -> None:
        self._checkout = checkout
        self._symptoms: dict[str, Counter[Symptom]] = {}
        self._symptoms_left = SYMPTOM_LIMIT if by_test else 0
        self._by_test = by_test
        self._errors: dict[str, list[str]] = {}
        self._failures: dict[str, Failure] = {}
        self._tests: dict[str, dict[str, None]] = {}
        self._breaks: dict[str, GraphBreak] = {}
        self._hard: list[Break] = []
        self._copies: dict[Ingredients, dict[object, int]] = {}
        self._scrubbed: dict[tuple[str, str | None], str] = {}
        self.ingredients: dict[str, Ingredients] = {}
        self.overflowed = False

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(
            replace(
                one,
                tests=tuple(self._tests[key]),
                symptoms=_counted(self._symptoms.get(key, {})),
                errors=comparable_errors(self._errors.get(key, ())),
            )
            for key, one in self._failures.items()
        )

    @property
    def graph_breaks(self) -> tuple[GraphBreak, ...]:
        return tuple(self._breaks.values())

    def add_step(self, findings: Sequence[Finding], command: str | None = None) -> None:
        """Among test failures, the message that recurs most comes first."""
        keyed = []
        distinct = set(self._failures)
        for finding in self._without_echoes(findings):
            key = self._name(self._ingredients(finding))
            if key not in distinct and len(distinct) >= FAILURE_LIMIT:
                self.overflowed = True
                break
            distinct.add(key)
            keyed.append((key, finding))
        reports = [pair for pair in keyed if pair[1].proof is Proof.REPORT]
        counts = Counter(finding.title for _, finding in reports)
        by_count = iter(sorted(reports, key=lambda pair: -counts[pair[1].title]))
        for pair in keyed:
            self._add(*(next(by_count) if pair[1].proof is Proof.REPORT else pair), command)

    def add_soft_breaks(self, breaks: Iterable[Break]) -> None:
        """Of those at one line, the first stands."""
        breaks = list(breaks)
        hard_spots = {_spot(one.place) for one in self._hard}
        taken: set[object] = set()
        # A warning has no frame, and repeats what a fuller record says.
        known = {one.identity for one in self._hard} | {one.identity for one in breaks if one.place}
        # torch warns of a limit even where it then raises.
        raised = [self._tests[key] for key, one in self._failures.items() if limits.RAISED.search(one.title)]
        for one in breaks:
            echo = one.identity in known
            if one.place:
                echo = _spot(one.place) in hard_spots or self._line_of(one) in taken
            failed = one.kind is Kind.RECOMPILE and any(
                one.test in tests or not one.needs_recorder for tests in raised
            )
            if not (echo or failed):
                taken.add(self._line_of(one))
                self._add_break(self._name(self._break_ingredients(one, "soft")), one, hard=False)

    def _line_of(self, one: Break) -> object:
        return one.place and (one.kind, self._checkout.relative(one.place.file), one.place.line)

    @staticmethod
    def _without_echoes(findings: Sequence[Finding]) -> list[Finding]:
        """A summary line has no frame. It joins the one full report of the same break, if there is one."""
        placed: dict[str, dict[object, Finding]] = {}
        for finding in findings:
            if finding.graph_break and finding.place:
                placed.setdefault(finding.graph_break.identity, {})[_spot(finding.place)] = finding
        merged = []
        for finding in findings:
            fuller = placed.get(finding.graph_break.identity, {}) if finding.graph_break else {}
            if not finding.place and len(fuller) == 1:
                finding = replace(next(iter(fuller.values())), test=finding.test)
            merged.append(finding)
        return merged

    def _name(self, ingredients: Ingredients) -> str:
        key = fingerprint(ingredients)
        self.ingredients[key] = ingredients
        return key

    def _scrub(self, message: str, test: str | None = None) -> str:
        if (message, test) not in self._scrubbed:
            self._scrubbed[message, test] = scrub(fit(mask_secrets(message), _MESSAGE_LIMIT), test)
        return self._scrubbed[message, test]

    def _numbered(self, ingredients: Ingredients, position: object) -> Ingredients:
        """One more copy of a finding in the same file is a finding of its own."""
        copies = self._copies.setdefault(ingredients, {})
        number = copies.setdefault(position, len(copies) + 1)
        return ingredients if number == 1 else (*ingredients, f"copy {number}")

    def _where(self, place: Frame | None) -> Ingredients:
        if not place:
            return ()
        return self._scrub(file_tail(self._checkout.relative(place.file))), self._scrub(place.function or "")

    def _ingredients(self, finding: Finding) -> Ingredients:
        if finding.graph_break:
            return self._break_ingredients(finding.graph_break, "hard")
        message = self._scrub(finding.identity or finding.title, finding.test if finding.per_test else None)
        if finding.proof is Proof.DIAGNOSTIC and finding.place:
            file = self._scrub(self._checkout.relative(finding.place.file))
            return self._numbered((message, file), (finding.place.line, finding.column))
        inside = finding.place and finding.place.raised_in
        return message, *self._where(finding.place), *([f"in {inside}"] if inside else [])

    def _break_ingredients(self, one: Break, strength: str) -> Ingredients:
        ingredients = f"{strength} graph break", self._scrub(one.identity), *self._where(one.place)
        if not one.place:
            return ingredients
        return self._numbered((*ingredients, self._scrub(one.place.source)), one.place.line)

    def _file(self, place: Frame | None) -> str | None:
        return _safe(self._checkout.relative(place.file)) if place else None

    def _traceback(self, finding: Finding) -> tuple[str, ...]:
        frames = finding.frames[-_FRAME_LIMIT:] if self._symptoms_left > 0 else ()
        files = (INSTALLED * is_installed(one.file) + (self._file(one) or "") for one in frames)
        return tuple(file for file, _ in groupby(files))

    def _add(self, key: str, finding: Finding, command: str | None) -> None:
        place = finding.place
        if key not in self._failures:
            self._tests[key] = {}
            self._failures[key] = Failure(
                kind=finding.kind,
                title=_safe(finding.title.strip()) or "The job failed without a message",
                fingerprint=key,
                file=self._file(place),
                line=place.line if place else None,
                function=_safe(place.function) if place else None,
                excerpt=_excerpt(finding.excerpt),
                per_test=finding.per_test or (finding.kind is Kind.TIMEOUT and bool(finding.test)),
                command=_safe(command, 1000),
                ingredients=self.ingredients[key],
                traceback=self._traceback(finding),
                sure=finding.is_sure,
                runners_up=tuple(filter(None, map(_safe, finding.runners_up))),
            )
            if finding.graph_break:
                self._hard.append(finding.graph_break)
                self._add_break(key, replace(finding.graph_break, test=finding.test), hard=True)
        if self._by_test and finding.errors:
            self._errors.setdefault(key, []).extend(finding.errors)
        if test := _safe(finding.test, 1000):
            self._tests[key][test] = None
            if self._symptoms_left > 0 and not finding.graph_break:
                symptoms = list(symptoms_of(finding, test, self._checkout))
                self._symptoms.setdefault(key, Counter()).update(symptoms)
                self._symptoms_left -= len(symptoms)

    def _add_break(self, key: str, one: Break, *, hard: bool) -> None:
        if key not in self._breaks:
            self._breaks[key] = GraphBreak(
                reason=_safe(one.reason) or "Graph break",
                fingerprint=key,
                hard=hard,
                file=self._file(one.place),
                line=one.place.line if one.place else None,
                function=_safe(one.place.function) if one.place else None,
                test=_safe(one.test, 1000),
                hint=_safe(one.hint, 600),
                url=one.url,
                excerpt=_excerpt(one.excerpt),
                kind=one.kind,
                deliberate=one.deliberate,
                needs_recorder=one.needs_recorder,
            )
