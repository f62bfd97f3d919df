"""Which tests pytest retried, where it prints only dots. A test is then known by its place in the run."""

from collections import deque

from stackwatch.logs.ids import exact_test
from stackwatch.logs.readers.pytest_progress import split_summary
from stackwatch.logs.secrets import mask_secrets

LIMIT = 200


class RetryPlaces:
    """Gathers `Outcomes.retried_at` and `failed_at`. A PR may add tests, so each place is counted from both ends."""

    def __init__(self) -> None:
        self.passed: list[int] = []
        self.failed: list[tuple[str, int, int]] = []
        self._begin_run()

    def _begin_run(self) -> None:
        self._count, self._is_retry = 0, False
        self.is_parallel = False  # Under xdist, tests end in another order each time.
        self._passed: list[int] = []
        # The summary names failures, and then errors, in the order of their letters. None for one with no retry.
        self._unnamed: dict[str, deque[int | None]] = {"F": deque(), "E": deque()}

    def add_dots(self, dots: str) -> None:
        if self.is_parallel or not (self._is_retry or dots.strip(".sx")):
            self._count += len(dots)
            return
        for letter in dots:
            if letter == "." and self._is_retry and len(self._passed) < LIMIT:
                self._passed.append(self._count)
            elif letter in self._unnamed and len(self._unnamed[letter]) < LIMIT:
                self._unnamed[letter].append(self._count if self._is_retry else None)
            self._is_retry = letter == "R"
            self._count += not self._is_retry

    def name_next(self, letter: str, summary: str) -> None:
        place = self._unnamed[letter].popleft() if self._unnamed[letter] else None
        if place is not None and len(self.failed) < LIMIT:
            test = exact_test(mask_secrets(split_summary(summary)[0]))
            self.failed.append((test, place, place - self._count))

    def end_run(self) -> None:
        if len(self.passed) < LIMIT:
            self.passed += (place - end for place in self._passed for end in (0, self._count))
        self._begin_run()
