from dataclasses import replace
from datetime import timedelta

import pytest

from stackwatch.model.findings import Kind
from stackwatch.model.github import Commit
from stackwatch.model.reasons import InMergeQueue
from stackwatch.model.report import Onset, Verdict
from stackwatch.model.watch import TRUNK, ChannelState, Ledger, Outage, PollState, Scope
from stackwatch.views import news
from stackwatch.views.digest import Standing, digest
from tests.views.build import NOW, WATCH, cause, entry, lines

YESTERDAY, LAST_WEEK = NOW - timedelta(days=1), NOW - timedelta(days=7)
ROOM = ChannelState(WATCH.channel)


def standing(*entries, watch=WATCH):
    return Standing(watch, PollState(), Ledger(entries, baselined=True))


def digest_of(*standings, state=ROOM):
    return lines(digest(state, standings, frozenset(), YESTERDAY, NOW))


@pytest.mark.parametrize(
    ("found", "notification"),
    [
        (cause("KeyError"), "🔴 New failure, starts at #2: KeyError, env.py:7"),
        (
            cause("KeyError", Verdict.TRUNK),
            "🟡 New failure from main on #2, not its doing: KeyError, env.py:7",
        ),
        (cause("KeyError", Verdict.UNKNOWN), "🟡 New failure on #2, origin unsure: KeyError, env.py:7"),
        (
            cause("KeyError", evidence=(InMergeQueue(),)),
            "🔴 New failure in the merge queue, starts at #2: KeyError, env.py:7",
        ),
        (cause("Branching", kind=Kind.GRAPH_BREAK), "⚡ New graph break, starts at #2: Branching, env.py:7"),
        (
            cause("Graph break under a context", kind=Kind.GRAPH_BREAK),
            "⚡ New failure, starts at #2: Graph break under a context, env.py:7",
        ),
    ],
)
def test_an_alerts_notification_says_what_broke_and_whose_it_is(found, notification):
    assert news.alert(WATCH, [entry(found)]).headline.text == notification


def test_the_worst_digest_is_ten_lines():
    entries = [
        one
        for n in range(30)
        for one in (
            entry(cause(f"OwnError{n}"), alert="a"),
            entry(cause(f"GoneError{n}"), fixed_at=NOW),
            entry(cause(f"OldError{n}", Verdict.TRUNK), first_seen=LAST_WEEK),
        )
    ]
    blind = replace(ROOM, troubles={"poll": Outage(YESTERDAY, "outage", "GitHub is down.")})

    shown = digest_of(standing(*entries), state=blind)

    assert len(shown) == 10
    assert shown[0] == "📋 Daily digest: 30 causes need you. Start with #2."
    assert sum("OwnError0" in one for one in shown) == 1
    assert shown[6].startswith("New: OwnError3")
    assert shown[8].startswith("Still on main: OldError0 (env.py:7, day 8)")


def test_a_cause_that_landed_needs_you_on_trunk_whichever_watch_comes_first():
    onset = Onset((Commit("c" * 40, "Land it", NOW),), bounded=True)
    of_stack = standing(entry(cause("KeyError"), open=False))
    on_trunk = entry(cause("KeyError", Verdict.TRUNK, onset=onset), TRUNK)
    of_trunk = standing(on_trunk, watch=replace(WATCH, id="t", scope=Scope.TRUNK))

    for standings in (of_stack, of_trunk), (of_trunk, of_stack):
        assert digest_of(*standings)[1].startswith("• KeyError, env.py:7 · starts at ccccccc “Land it”")


def test_a_long_catch_up_fits_one_screen_with_what_is_broken_first():
    fixes = [news.fixed(WATCH, [entry(cause(f"GoneError{n}"))]) for n in range(30)]
    alerts = [news.alert(WATCH, [entry(cause(f"Error{n}x{m}")) for m in range(9)]) for n in range(30)]

    shown = lines(news.catch_up([*fixes, *alerts]))

    assert len(shown) <= 24
    assert "Error0x0" in shown[1] and shown[-1].startswith("…and 56 more")


@pytest.mark.parametrize("told", [news.alert, news.reached_trunk])
def test_an_alert_marks_each_guess_with_its_runners_up(told):
    stated = [cause("fatal: the till is shut"), cause("No stock", starts=1)]
    guessed = [
        replace(one, failure=replace(one.failure, sure=False, runners_up=("no answer",))) for one in stated
    ]
    assert " ".join(lines(told(WATCH, [entry(one) for one in guessed]))).count("a guess; or no answer") == 2
    assert "guess" not in " ".join(lines(told(WATCH, [entry(one) for one in stated])))


@pytest.mark.parametrize(("file", "is_marked"), [("docs/conf.py", False), (None, True)])
def test_a_guess_with_no_rival_is_marked_only_if_it_has_no_place(file, is_marked):
    found = cause("ModuleNotFoundError: No module named 'theme'")
    found = replace(found, failure=replace(found.failure, sure=False, file=file))
    assert ("a guess" in lines(news.alert(WATCH, [entry(found)]))[-1]) == is_marked
