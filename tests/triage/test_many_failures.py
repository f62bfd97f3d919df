"""A sample of a failure's tests finds the questions, and only all of them decide."""

from dataclasses import replace

from stackwatch.app.access import TERMINAL
from stackwatch.app.commands.queries import Asker
from stackwatch.app.evidence.gather import SAMPLE
from stackwatch_adapters.sandbox import failed, pytest_run
from tests.harness.bugs import NO_KEY, TEST, job

MANY = [replace(NO_KEY, test=f"tests/test_env.py::test_reset[{n}]") for n in range(3 * SAMPLE)]


async def test_one_more_failing_test_is_found_behind_many_of_trunks(world, repo):
    repo.commit(failed(TEST, pytest_run(*MANY[:-1], passing=[MANY[-1].test])))
    pull, so_far = repo.open(job(*MANY)), []
    reports = await Asker(world.bot, TERMINAL).reports(None)
    report = await reports.pull(pull.number, progress=so_far.append)
    causes = [(one.verdict, len(one.failure.tests)) for one in report.causes]
    assert causes == [("new", 1), ("trunk", len(MANY) - 1)]
    assert so_far and not any(one.state.can_land for one in so_far)


async def test_many_failures_that_are_all_trunks_are_excused(repo, judged):
    repo.commit(job(*MANY))
    assert await judged(repo.open(job(*MANY))) == ("unrelated", ("KeyError", "trunk"))
