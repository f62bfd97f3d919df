"""A job that runs for hours is shown beside its workflow's usual time."""

from stackwatch_adapters.sandbox import passed, running


async def test_the_usual_time_is_the_median_of_the_workflows_passes(world):
    for minutes in (20, 25, 110):
        with world.hub.ago(minutes=minutes):
            commit = world.repo.commit(running("CI / slow"), passed("Lint / flake8"))
        world.repo.finish(commit, passed("CI / slow"))
    world.repo.open(running("CI / slow"))
    await world.say("1")
    assert not any("status=success" in request.path for request in world.hub.requests)

    await world.skip(hours=9, minutes=1)
    assert "(CI / slow for 9 hours; its workflow usually takes 25 minutes)" in await world.say("1")
