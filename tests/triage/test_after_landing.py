"""Which of trunk's causes are a landed PR's."""

import pytest

from stackwatch.model.github import Commit
from stackwatch.model.reasons import Drift
from stackwatch.model.report import Onset, Verdict
from stackwatch.triage.after_landing import as_its_own
from tests.views.build import NOW, cause

LANDING, NEXT = Commit("a" * 40, "Land it", NOW), Commit("b" * 40, "Another", NOW)


@pytest.mark.parametrize(
    ("onset", "more", "verdict"),
    [
        (Onset((LANDING,), True), {}, Verdict.NEW),
        (Onset((LANDING,), True), {"evidence": (Drift("torch", "2.12", "2.13"),)}, Verdict.UNKNOWN),
        (Onset((LANDING,), True, passed_before=True), {}, None),
        (Onset((LANDING,), False), {}, None),
        (Onset((NEXT,), True), {}, None),
        (Onset((LANDING, NEXT), True), {}, Verdict.UNKNOWN),
        (Onset((LANDING, NEXT), True), {"changed_by": 1}, Verdict.NEW),
        (Onset((LANDING, NEXT), True), {"changed_by": 2}, None),
    ],
)
def test_a_landing_is_blamed_only_where_nothing_else_explains_the_failure(onset, more, verdict):
    own = as_its_own(cause("KeyError", Verdict.TRUNK, onset=onset, **more), 1, LANDING.sha)
    assert (own and own.verdict) == verdict
