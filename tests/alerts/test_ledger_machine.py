"""The ledger, over random pushes, re-runs, landings, outages and restarts, against what really happened."""

from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from stackwatch.alerts.ledger import Policy, advance, forget_old
from stackwatch.alerts.snapshot import WatchSnapshot, subject_of
from stackwatch.model.github import PullState
from stackwatch.model.watch import Ledger
from stackwatch.store.codec import decode, encode
from stackwatch.triage.evidence import ChecksOf, Unavailable
from tests.harness.table import Table

JOBS = ("cpu", "gpu")
BUGS = ("a", "b", "c")
POLICY = Policy(settle=timedelta(seconds=20))
shown = st.frozensets(st.sampled_from(BUGS)) | st.sampled_from(["pending", "cancelled", "infra", "missing"])
results = st.fixed_dictionaries(dict.fromkeys(JOBS, shown))
places = st.integers(0, 2)
CLEAN = dict.fromkeys(JOBS, frozenset())


def as_it_is(question, answer):
    return answer


def in_an_outage(question, answer):
    return Unavailable("down", True) if isinstance(question, ChecksOf) else answer


class Watching(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.table, self.shown = Table(), {}
        self.table.base = self.table.commit(CLEAN)
        for number in (1, 2, 3):
            self.table.push(number, CLEAN)
            self.shown[number] = CLEAN
        self.ledger = Ledger()
        self.told = set()  # Told, and not fixed since.
        self.comparisons = {name: set() for name in BUGS}
        self.keys = set()
        self.triaged = {}
        self.look()

    def open_pull(self, place):
        return sorted(self.shown)[place % len(self.shown)]

    @precondition(lambda self: self.shown)
    @rule(place=places, found=results, rerun=st.booleans())
    def push_or_rerun(self, place, found, rerun):
        number = self.open_pull(place)
        self.table.push(number, found, same_commit=rerun)
        self.shown[number] = found

    @precondition(lambda self: len(self.shown) > 1)
    @rule()
    def land_the_bottom(self):
        del self.shown[number := min(self.shown)]
        self.table.land(number, CLEAN)

    @rule()
    def restart(self):
        self.ledger = decode(Ledger, encode(Ledger, self.ledger), "ledger")

    @rule()
    def look_during_an_outage(self):
        update = self.update(in_an_outage)
        assert not update.fixed and not update.alert

    @rule(seconds=st.sampled_from([0, 5, 30]))
    def look(self, seconds=0):
        self.table.now += timedelta(seconds=seconds)
        for number, found in self.shown.items():
            for job, bugs in found.items():
                for name in () if isinstance(bugs, str) else bugs:
                    self.comparisons[name].add((number, job))
        update = self.update(as_it_is)
        for entry in update.fixed:
            name = entry.cause.failure.fingerprint
            now = [self.shown[number][job] for number, job in self.comparisons[name] if number in self.shown]
            assert now and all(not isinstance(bugs, str) and name not in bugs for bugs in now), (
                "a fix without proof"
            )
            self.told.remove(name)
        for name in BUGS:
            if not any(
                one.cause.failure.fingerprint == name and not one.fixed_at for one in self.ledger.entries
            ):
                self.comparisons[name].clear()
        if update.alert:
            assert update.alert.key not in self.keys
            self.keys.add(update.alert.key)
            for entry in update.alert.entries:
                name = entry.cause.failure.fingerprint
                assert name in self.failing(), "noise"
                assert name not in self.told, "told twice"
                self.told.add(name)

    @rule()
    def whatever_stays_broken_is_told(self):
        self.look()
        self.look(30)
        assert self.failing() <= self.told

    def failing(self):
        return {
            name
            for found in self.shown.values()
            for bugs in found.values()
            if not isinstance(bugs, str)
            for name in bugs
        }

    def update(self, spoil):
        subjects = []
        for number, pull in self.table.pulls.items():
            # Each change adds a run. Every log is there at once, so these few minutes change no verdict.
            if (key := (number, spoil, len(self.table.runs))) not in self.triaged:
                self.triaged[key] = self.table.triage(number, spoil)
            triaged = self.triaged[key]
            landed = pull.state is PullState.LANDED
            subjects.append(subject_of(number, triaged.report.causes, triaged, "main", landed=landed))
        update = advance(
            forget_old(self.ledger, self.table.now), WatchSnapshot(tuple(subjects)), POLICY, self.table.now
        )
        self.ledger = update.ledger
        return update


TestWatching = Watching.TestCase
TestWatching.settings = settings(max_examples=30, stateful_step_count=25)
