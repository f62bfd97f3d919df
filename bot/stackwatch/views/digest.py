"""The daily digest, in ten lines: what needs you, what changed, and what is long-standing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from stackwatch.history.flakes import is_new, is_worse
from stackwatch.model.github import Repo
from stackwatch.model.history import Summary
from stackwatch.model.message import Line, Message, Tone
from stackwatch.model.report import Cause, Verdict
from stackwatch.model.text import bold, code, count, joined, line, moment, pull_link
from stackwatch.model.watch import TRUNK, ChannelState, Entry, Ledger, PollState, Watch
from stackwatch.views.break_counts import counts_line
from stackwatch.views.history import flake_line
from stackwatch.views.phrases import briefs, bullet, fold, folded, listed, origin, prose, row, say, section

MOST_NEEDS = 4  # With the headline, a warning, four rows of changes and the tally, that is eleven lines.
MOST_PLACES = 8


@dataclass(frozen=True, slots=True)
class Standing:
    """How one of a channel's watches stands."""

    watch: Watch
    poll_state: PollState
    ledger: Ledger
    history: Summary | None = None  # Of its repository.


@dataclass(frozen=True, slots=True)
class _Item:
    """One cause in one watch's ledger."""

    standing: Standing
    entry: Entry
    last_digest: datetime

    @property
    def cause(self) -> Cause:
        return self.entry.cause

    @property
    def start(self) -> datetime:
        return self.cause.onset.commits[-1].at if self.cause.onset else self.entry.first_seen

    @property
    def stands(self) -> bool:
        return self.entry.open and not self.entry.fixed_at

    @property
    def is_new(self) -> bool:
        return self.entry.alert is not None and self.entry.first_seen > self.last_digest

    @property
    def was_fixed(self) -> bool:
        return self.entry.told and self.entry.fixed_at is not None and self.entry.fixed_at > self.last_digest

    @property
    def needs_you(self) -> bool:
        breaks_trunk = self.entry.pull == TRUNK and self.cause.verdict is Verdict.TRUNK
        return self.cause.verdict.may_blame_stack or (breaks_trunk and self.start > self.last_digest)

    @property
    def is_old_on_trunk(self) -> bool:
        is_counted = self.cause.soft and self.standing.poll_state.break_counts  # That line stands for it.
        return self.cause.verdict is Verdict.TRUNK and not (self.is_new or self.needs_you or is_counted)

    def age(self, now: datetime) -> str | None:
        """Say which day it is on, but not on the first, which may only be the watch's first."""
        days = (now - self.start).days
        return f"day {days + 1}" if days > 0 else None


def digest(
    state: ChannelState, standings: Sequence[Standing], muted: frozenset[str], since: datetime, now: datetime
) -> Message:
    if not standings:
        return say(
            "📋 Nothing to put in a digest: this channel watches nothing. Try ", code("/ci watch 2573"), "."
        )
    known = _once_each(standings, muted, since)
    standing = [item for item in known if item.stands]
    needs = sorted((item for item in standing if item.needs_you), key=_urgency)
    groups = folded(needs, lambda item: item.cause, lambda item: (item.standing.watch.id, item.entry.pull))
    several = len({one.watch.repo.id for one in standings}) > 1
    counts = _break_counts(standings, several)
    most = MOST_NEEDS - len(counts)
    shown = groups if len(groups) <= most else groups[: most - 1]
    told = {id(item) for group in shown for item in group}
    new = [item for item in standing if item.is_new and id(item) not in told]
    old = [item for item in standing if item.is_old_on_trunk]
    mended = [item for item in known if item.was_fixed]
    warnings = _warnings(state, standings)

    flakes = _flakes(standings, since, now)

    verdict = "nothing needs you" if new or mended or flakes else "nothing needs you, and nothing has changed"
    first = None
    if groups:
        verdict = f"{count(len(groups), 'cause')} {'need' if groups[1:] else 'needs'} you"
        repo, pull = needs[0].standing.watch.repo, needs[0].entry.pull
        first = (
            _placed(line(" Start with ", pull_link(repo, pull), "."), repo, several)
            if pull != TRUNK
            else None
        )
    elif warnings:
        verdict = "some CI could not be read"
    among = [group[0].cause for group in shown]
    changes = [
        *row("New", _names(new)),
        *row("Fixed", _names(mended)),
        *flakes,
        *counts,
        *row(f"Still on {_branch(old)}", _names(sorted(old, key=lambda item: item.start), now)),
    ]
    return Message(
        line("📋 Daily digest: ", bold(verdict), ".", first),
        (
            *section(None, warnings),
            *section(
                None,
                [
                    *(_need(group, among, now, several) for group in shown),
                    *_rest(groups[len(shown) :], several),
                ],
            ),
            *section(None, changes),
        ),
        footer=_tally(standings),
        tone=Tone.WARNING if groups or warnings else Tone.GOOD,
    )


def _branch(items: Sequence[_Item]) -> str:
    names = {item.entry.trunk for item in items}
    return names.pop() if len(names) == 1 else "trunk"


def _break_counts(standings: Sequence[Standing], several: bool) -> tuple[Line, ...]:
    """One line, for the watch whose counts vary most."""

    def variety(one: Standing) -> int:
        return len({(row.breaks, row.limits) for row in one.poll_state.break_counts if row.looked})

    chosen = max(standings, key=variety)
    repo = chosen.watch.repo
    trunk = next((one.trunk for one in chosen.poll_state.members if one.trunk), chosen.watch.trunk)
    return counts_line(repo, f"{repo.name} {trunk}" if several else trunk, chosen.poll_state.break_counts)


def _flakes(standings: Sequence[Standing], since: datetime, now: datetime) -> list[Line]:
    """One line, for the costliest flake that is new or has got worse."""
    found = [
        (repo, flake, new)
        for repo, history in {one.watch.repo: one.history for one in standings}.items()
        if history
        for flake in history.flakes
        if (new := is_new(flake, history.reach, since)) or is_worse(flake, history.reach, since, now)
    ]
    if not found:
        return []
    repo, flake, new = found[0]
    more = line(f"{len(found) - 1} more: ", code("/ci flaky")) if found[1:] else None
    return row("New flake" if new else "Flake getting worse", flake_line(repo, flake), more)


def _once_each(standings: Sequence[Standing], muted: frozenset[str], since: datetime) -> list[_Item]:
    """Several watches may hold one cause. Each PR that may be to blame keeps its line."""
    items = [_Item(one, entry, since) for one in standings for entry in one.ledger.entries]
    kept: dict[object, _Item] = {}
    for item in sorted(items, key=lambda item: (not item.needs_you, not item.was_fixed, item.start)):
        entry, cause = item.entry, item.cause
        blamed = entry.pull if cause.verdict.may_blame_stack else None
        if muted.isdisjoint(entry.ids):
            kept.setdefault((item.standing.watch.repo.id, cause.id, blamed, item.stands), item)
    return list(kept.values())


def _urgency(item: _Item) -> tuple[bool, bool, int, int]:
    """Lowest in its stack first, as nothing above it can land. Then the latest, as old PRs may be abandoned."""
    order = [member.number for member in item.standing.poll_state.members]
    height = order.index(item.entry.pull) if item.entry.pull in order else 0
    return item.cause.soft, not item.cause.verdict.blames_stack, height, -item.entry.first_seen.toordinal()


def _need(group: Sequence[_Item], among: Sequence[Cause], now: datetime, several: bool) -> Line:
    first = group[0]
    repo, entry = first.standing.watch.repo, first.entry
    start = origin(repo, entry.cause, entry.pull, entry.trunk)
    age = joined(["new" if first.is_new else None, first.age(now)])
    if several and entry.pull == TRUNK:
        start = line(f"{repo.name}, ", start)
    whose = next((f"by {pull.author}" for pull in entry.background.pulls if pull.number == entry.pull), None)
    return bullet(
        [item.cause for item in group], joined([_placed(start, repo, several), whose], " "), age, among=among
    )


def _rest(groups: Sequence[Sequence[_Item]], several: bool) -> list[Line]:
    """Count the causes that found no room, and say where to ask about them."""
    places = (
        item.entry.trunk
        if item.entry.pull == TRUNK
        else _placed(line(pull_link(repo, item.entry.pull)), repo, several)
        for item, *_ in groups
        for repo in [item.standing.watch.repo]
    )
    where = listed(list(dict.fromkeys(places)), MOST_PLACES)
    return [line(f"…and {len(groups)} more, on ", where, bullet=True)] if groups else []


def _placed(text: Line, repo: Repo, several: bool) -> Line:
    """Among `several` repositories, give each PR's number the name of its own."""
    name = repo.name.partition("/")[2] if several else ""
    spans = (
        replace(one, text=name + one.text) if one.url and one.text[:1] == "#" else one for one in text.spans
    )
    return replace(text, spans=tuple(spans))


def _names(items: Sequence[_Item], aged_at: datetime | None = None) -> Line:
    ages = {id(item.cause): item.age(aged_at) for item in items} if aged_at else {}
    return briefs(fold([item.cause for item in items]), lambda group: ages.get(id(group[0])))


def _warnings(state: ChannelState, standings: Sequence[Standing]) -> list[Line]:
    if outage := min(state.troubles.values(), key=lambda one: one.since, default=None):
        return [
            line(
                "⚠️ This may be stale: reading has failed since ",
                moment(outage.since),
                ". ",
                prose(outage.why),
            )
        ]
    unread = sum(not one.ledger.baselined for one in standings)
    return [line(f"⚠️ {count(unread, 'watch', 'watches')} not read yet.")] if unread else []


def _tally(standings: Sequence[Standing]) -> tuple[Line, ...]:
    states = {
        (one.watch.repo.id, member.number): member.state
        for one in standings
        for member in one.poll_state.members
        if member.open and member.state
    }.values()
    asked_for = [one for one in standings if not one.watch.serves_repo] or standings
    clear = sum(state.can_land for state in states)
    pulls = f" · {count(len(states), 'open PR')} · CI is clear on {clear or 'none'}" if states else ""
    return (line(count(len(asked_for), "watch", "watches") + pulls),)
