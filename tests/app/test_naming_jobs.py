"""A cause that has no error of its own is shown, and found, by its job's name."""

from stackwatch_adapters.sandbox import failed, out_of_time, passed
from tests.harness.bugs import NO_KEY, job


async def test_why_finds_a_cause_by_its_job_unless_an_error_has_those_words(world):
    world.repo.commit(job(), passed("Wheels / env"))
    world.repo.open(job(NO_KEY), failed("Wheels / env"))
    assert "Job: Wheels / env" in await world.say("why 1 wheels")
    assert "Job: CI / test" in await world.say("why 1 env")


async def test_an_answer_names_the_job_that_hit_its_time_limit(world):
    world.repo.commit(passed("CI / slow"))
    world.repo.open(out_of_time("CI / slow"))
    assert "Cancelled: CI / slow hit its time limit." in await world.say("1")
