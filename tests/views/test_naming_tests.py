import pytest

from stackwatch.views.answer import answer
from stackwatch.views.naming_tests import short_name
from tests.triage.stories import ADD, Fails, raises, ran, report_on, story


@pytest.mark.parametrize(
    ("test", "name"),
    [
        ("tests/test_cart.py::test_flag[on]", "test_flag[on]"),
        (f"tests/test_cart.py::test_flag[{'x' * 60}]", "test_flag[…]"),
        ("test_add (tests.test_cart.CartTest.test_add)", "CartTest.test_add"),
        ("[chromium] › pay.spec.ts › checkout › pays with a card", "checkout › pays with a card"),
        ("TestCount/long", "TestCount/long"),
    ],
)
def test_a_test_is_named_as_its_team_says_it(test, name):
    assert short_name(test) == name


def said(table):
    message = answer(report_on(table), table.now)
    return [
        line.text for line in (message.headline, *(line for part in message.sections for line in part.lines))
    ]


def test_a_folded_cause_names_its_first_test_and_counts_the_rest():
    lines = said(story(ran(), ran(Fails(ADD, "assert 1 == 2"), Fails())))
    assert any("assert 1 == 2, test_cart.py:20 in test_add and 1 more test" in line for line in lines)


def test_a_count_of_tests_that_was_capped_says_so():
    many = (Fails(f"{ADD}_{number}") for number in range(250))
    assert any("and at least 199 more tests" in line for line in said(story(ran(), ran(*many))))


def test_the_first_line_names_a_release_or_says_that_nothing_was_tested():
    good = ran(before="Successfully installed yarl-1.9")
    bad = ran(raises(message="ImportError: no URL in yarl"), before="Successfully installed yarl-2.0")
    assert "yarl moved from 1.9 to 2.0" in said(story(good, bad))[0]
    stopped = ran(Fails(ADD), stop=True)
    assert "so it is untested" in said(story(stopped, stopped))[0]
