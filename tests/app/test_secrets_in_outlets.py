"""Wherever a secret comes from, no outlet shows it."""

import json
from xml.sax.saxutils import escape, quoteattr

import pytest

from stackwatch.views import agent
from stackwatch_adapters.comment.markdown import comment_text
from stackwatch_adapters.sandbox import DRCI, Bug, Note, drci_comment, failed
from tests.harness.bugs import TEST, job

SECRET = "batterystaple"
ERROR = f"ValueError: refused Config(user='app', password='{SECRET}')"
JUNIT = (
    '<testsuite tests="1" failures="1"><testcase classname="tests.test_db" name="test_connect">'
    f"<failure message={quoteattr(ERROR)}>password   = '{SECRET}'\n\nE   {escape(ERROR)}</failure>"
    "</testcase></testsuite>"
)


def in_a_log(repo, pull):
    repo.push(pull, job(Bug("tests/test_db.py::test_connect", ERROR, "widgets/db.py", "connect")))


def in_an_uploaded_report(repo, pull):
    repo.push(pull, failed(TEST, "See the report.").uploading("test-results", {"junit.xml": JUNIT.encode()}))


def in_an_annotation(repo, pull):
    repo.push(pull, failed(TEST, log="expired", notes=(Note(ERROR, "widgets/db.py"),)))


def in_drcis_line(repo, pull):
    repo.push(pull, failed(TEST, log="expired"))
    repo.comment(pull, DRCI, drci_comment(repo, pull, new={TEST: ERROR}))


def in_another_cis_summary(repo, pull):
    repo.outside_check(repo.push(pull, job()), "Deploy", "failure", ERROR)


@pytest.mark.parametrize(
    "leak", [in_a_log, in_an_uploaded_report, in_an_annotation, in_drcis_line, in_another_cis_summary]
)
async def test_no_outlet_shows_a_secret(world, leak):
    world.repo.commit(job())
    pull = world.repo.open(job())
    await world.watch("1")
    leak(world.repo, pull)
    await world.advance(minutes=6)
    world.take()
    for typed in ("1", "why 1", "stack 1", "digest now"):
        await world.say(typed)

    answer = await world.answer("1")
    [report] = answer.pulls
    outlets = [
        json.dumps([shown.body for shown in world.chat.shown]),
        json.dumps(answer.data()),
        json.dumps((await world.answer("why 1")).data()),
        comment_text(report),
        repr(agent.plan(report, None)),
        repr(agent.details(report.causes[0])),
    ]
    assert all("refused" in text for text in outlets)
    assert [text for text in outlets if SECRET in text] == []
