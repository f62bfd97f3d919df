"""Subscriptions, and what is remembered for them. All of this is stored: a change needs a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time
from enum import StrEnum

from stackwatch.model.break_counts import BreakCount
from stackwatch.model.chat import Channel
from stackwatch.model.commands import Topic
from stackwatch.model.github import Repo
from stackwatch.model.report import Cause, RebaseTarget, State

TRUNK = 0  # In place of a PR's number.


class Scope(StrEnum):
    STACK = "stack"
    TRUNK = "trunk"
    AUTHOR = "author"
    QUEUE = "queue"  # The PRs that have failed in the merge queue.
    BOTS = "bots"  # The PRs that bots have opened.
    VERDICT = "verdict"  # One PR, until its verdict is known.


@dataclass(frozen=True, slots=True)
class Experiment:
    """A job that is run again to settle the doubt about a cause."""

    user: str  # Who asked.
    fingerprint: str
    title: str
    sha: str
    run_id: int
    job: str
    job_id: int  # Before the re-run.
    package: str | None = None  # The dependency that moved. Then the job is not the PR's, but its base's.


@dataclass(frozen=True, slots=True)
class Watch:
    id: str
    channel: Channel
    repo: Repo
    scope: Scope
    topics: tuple[Topic, ...]
    card: str  # The id of the message that is kept current. Empty for a watch that has none.
    created_at: datetime
    pulls: tuple[int, ...] = ()  # The stack as it was when the watch began.
    author: str | None = None
    branch: str | None = None  # Of a trunk watch, where it is not the default branch.
    whole_repo: bool = False  # A trunk watch that `watch repo` made. Further watches serve it.
    serves_repo: bool = False  # One of those, which lasts only as long as it is needed.
    drafts: bool = False
    bots: bool = False
    experiment: Experiment | None = None  # What a watch for a verdict waits for, if not all of CI.

    @property
    def has_card(self) -> bool:
        """One that serves `watch repo` in the channel only replies under that watch's card."""
        return bool(self.card) and not self.serves_repo

    @property
    def trunk(self) -> str:
        return self.branch or self.repo.default_branch


@dataclass(frozen=True, slots=True)
class Member:
    """A PR, or trunk, as last read. The stamps tell a poll whether it has changed."""

    number: int
    title: str
    head: str
    branch: str
    open: bool
    state: State | None = None
    unfinished: bool = False
    pull_stamp: str = ""
    checks_stamp: str = ""
    native_stack: int | None = None
    trunk: str = ""
    # The fingerprints of its causes whose verdict or advice may change with no sign on the PR itself.
    blamed_for: tuple[str, ...] = ()
    broken_by_trunk: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    landing_tested: bool = False
    active_at: datetime | None = None  # When the PR, or a run on its head, last changed.


class PollRate(StrEnum):
    """How often a watch is read again although none of its members has changed."""

    EVERY_POLL = "every_poll"
    NOW_AND_THEN = "now_and_then"
    SELDOM = "seldom"


@dataclass(frozen=True, slots=True)
class PollState:
    """What a poll needs to know of a watch. It is stored as `pulse`."""

    members: tuple[Member, ...] = ()
    attention: PollRate = PollRate.EVERY_POLL
    strangers: tuple[str, ...] = ()  # Stamps of what looked like a new member, and has been dealt with.
    read_at: datetime | None = None
    break_counts: tuple[BreakCount, ...] = ()  # Of a stack or of trunk, for the digest.
    retrying_since: datetime | None = (
        None  # Some evidence has failed to come since, and no member has changed.
    )


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One job, on one PR or on trunk, that has shown a cause."""

    subject: int
    job: str
    job_id: int
    sha: str
    run: int = 0  # As `Job.order`.
    passed_since: bool = False

    @property
    def slot(self) -> tuple[int, str]:
        return self.subject, self.job

    def is_before(self, other: "Occurrence") -> bool:
        """Whether this is from an older run on trunk.

        While a job's newest run is under way, a snapshot shows an older commit's.
        """
        return self.subject == TRUNK and self.slot == other.slot and self.run < other.run


@dataclass(frozen=True, slots=True)
class PullName:
    number: int
    title: str
    author: str


@dataclass(frozen=True, slots=True)
class Background:
    """What an alert says around a cause. None of it decides what is news."""

    pulls: tuple[PullName, ...] = ()  # The PRs that may have brought it.
    also_on: tuple[int, ...] = ()  # Open PRs outside the watch that have it too.
    more_unread: bool = False  # There may be more of those.
    revert_pull: int | None = None  # An open PR that reverts a suspect.
    taken_by: str | None = None  # The chat user who is on it.
    rebase_onto: RebaseTarget | None = None  # Once it is fixed on trunk.


@dataclass(frozen=True, slots=True)
class Entry:
    """What a watch remembers of one cause. docs/architecture.md lists its states."""

    cause: Cause  # As last seen, on the lowest PR that has it.
    pull: int
    places: tuple[Occurrence, ...]
    fingerprint_version: int
    first_seen: datetime
    last_seen: datetime
    open: bool = True  # Some PR that showed it is still open.
    due_since: datetime | None = None
    told: bool = False
    alert: str | None = None  # The key of the message that told it. None when the card did.
    fixed_at: datetime | None = None
    passed_on_rerun: bool = False
    reached_trunk: str | None = None  # The commit, once that has been told.
    landed_with: tuple[int, ...] = ()  # The PRs that took it there, lowest first.
    trunk: str = "trunk"
    first_sha: str | None = None  # The commit on which it was first seen.
    former_ids: tuple[str, ...] = ()  # What it was called earlier, oldest first.
    borrowed: bool = False  # `alert` is another watch's message, which that one keeps current.
    background: Background = Background()
    returns: int = 0  # How often it had lately been fixed, when it was told.

    @property
    def comes_and_goes(self) -> bool:
        """Whether it is back on trunk so often that the commit before it is no likely culprit."""
        return self.returns >= 2 and self.pull == TRUNK

    @property
    def ids(self) -> tuple[str, ...]:
        """Every id that a mute or a button may know this cause by."""
        return (*self.former_ids, *filter(None, [self.cause.folded_in]), self.cause.id)


@dataclass(frozen=True, slots=True)
class Ledger:
    """What a watch has seen and been told."""

    entries: tuple[Entry, ...] = ()
    baselined: bool = False
    serial: int = 0  # Makes the key of each message unique.
    posted_at: tuple[datetime, ...] = ()
    card_stamp: str = ""
    unread_jobs: tuple[int, ...] = ()  # Finished at the first reading, which could not get their logs.


@dataclass(frozen=True, slots=True)
class Heard:
    """A cause that a channel has had a message about, from any of its watches of one repository."""

    fingerprint: str
    soft: bool
    tests: tuple[str, ...]  # Only where the fingerprint is too coarse without them.
    trunk: str
    on_trunk: bool  # The message said that trunk has it.
    pull: int
    alert: str  # The message's key.
    watch: str  # Whose message it is.
    at: datetime
    # Each watch's PRs that still have it.
    held_by: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    fixed: bool = False


@dataclass(frozen=True, slots=True)
class Taken:
    user: str
    at: datetime


@dataclass(frozen=True, slots=True)
class DigestPlan:
    at: time
    zone: str
    weekdays: bool
    since: datetime  # When it was set, or last sent.


@dataclass(frozen=True, slots=True)
class QuietHours:
    start: time
    end: time
    zone: str


@dataclass(frozen=True, slots=True)
class Outage:
    """A time during which a poll or a watch could not read GitHub."""

    since: datetime
    kind: str
    why: str
    told: bool = False


@dataclass(frozen=True, slots=True)
class ChannelState:
    """A channel's own settings and state."""

    channel: Channel
    repo: Repo | None = None
    digest: DigestPlan | None = None
    digest_day: date | None = None  # The local day of the last digest.
    digest_at: datetime | None = None
    quiet: QuietHours | None = None
    muted_until: datetime | None = None
    muted_causes: Mapping[str, datetime] = field(default_factory=dict)
    paused: str | None = None  # Why the bot cannot post here, and the cure.
    troubles: Mapping[str, Outage] = field(default_factory=dict)  # By the poll or watch that cannot read.
    taken: Mapping[str, Taken] = field(default_factory=dict)  # Who is on each of trunk's causes, by its id.


@dataclass(frozen=True, slots=True)
class Person:
    platform: str
    user: str
    login: str
    mentions: bool = False
    direct: Channel | None = None  # Where their own failures go, once they have asked with `me`.
