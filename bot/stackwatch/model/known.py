"""A failure of trunk that somebody has marked as known. It is stored."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class KnownFailure:
    repo: int
    id: str  # The cause's.
    fingerprint: str
    # A job with no error has only its name for a fingerprint, and this tells its exit codes apart.
    title: str
    tests: tuple[str, ...]
    jobs: tuple[str, ...]
    by: str
    note: str
    until: datetime
