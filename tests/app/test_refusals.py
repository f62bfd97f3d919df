"""Doing what an error says helps at once."""

from datetime import timedelta

import pytest

from stackwatch.model.errors import Forbidden, NotFound
from tests.harness.bugs import NO_BATCH, NO_KEY, job


@pytest.mark.parametrize(("path", "status"), [("/compare/", 403), ("/compare/", 422), ("/compare/", 404)])
async def test_refresh_asks_again_for_what_was_refused(world, path, status):
    world.repo.commit(job())
    pull = world.repo.open(job(NO_KEY))
    world.hub.faults.fail(path, status)
    assert (await world.report(pull))["state"] == "unsure"
    world.hub.faults.clear()
    assert (await world.report(pull))["state"] == "failing"


@pytest.mark.parametrize("cure", ["refresh", "doctor", "half a minute"])
async def test_a_repository_is_seen_once_the_token_may_see_it(world, stack, cure):
    world.hub.faults.fail(status=404)
    for _ in range(2):
        assert "I can't see" in await world.say("1")
    assert len(world.hub.requests) == 1
    world.hub.faults.clear()
    if cure == "doctor":
        await world.bot.github.check(None)
    elif cure == "half a minute":
        world.clock.advance(seconds=30)
    assert "clear to land" in await world.say("refresh 1" if cure == "refresh" else "1")


@pytest.mark.parametrize(("status", "error", "minutes"), [(403, Forbidden, 10), (404, NotFound, 60)])
async def test_a_watch_believes_a_refusal_only_for_a_while(world, stack, status, error, minutes):
    reader = world.bot.github.reader(urgent=False, max_age=timedelta(days=7))
    repo = await reader.repo(world.repo.name)
    world.hub.faults.fail("/pulls/1", status, times=1)
    for waited in (0, minutes - 1):
        world.clock.advance(minutes=waited)
        with pytest.raises(error):
            await reader.pull(repo, 1)
    world.clock.advance(minutes=1)
    assert (await reader.pull(repo, 1)).number == 1


async def test_a_shorter_freshness_counts_at_once(world, stack):
    await world.restart(fresh=timedelta(hours=1))
    assert "clear to land" in await world.say("3")
    world.repo.push(stack[2], job(NO_KEY))
    world.clock.advance(minutes=1)
    await world.restart(fresh=timedelta(seconds=30))
    assert "KeyError" in await world.say("3")


@pytest.mark.parametrize(
    ("permission", "cure"), [("checks", "refresh"), ("statuses", "doctor"), ("contents", "refresh")]
)
async def test_no_cached_answer_asks_for_a_permission_that_has_been_given(world, permission, cure):
    async def asking():
        return [typed for typed in ("1", "stack 1", "trunk") if "permission" in await world.say(typed)]

    world.repo.commit(job(NO_BATCH))
    world.repo.open(job(NO_KEY))
    world.hub.faults.deny(permission)
    assert len(await asking()) == 3
    asked = len(world.hub.requests)
    assert len(await asking()) == 3 and len(world.hub.requests) == asked
    world.hub.faults.clear()
    await (world.bot.github.check(None) if cure == "doctor" else world.say("refresh 1"))
    assert await asking() == []


async def test_a_refresh_does_not_have_watches_pay_again_for_a_missing_file(world, stack):
    reader = world.bot.github.reader(urgent=False, max_age=timedelta(days=7))
    repo = await reader.repo(world.repo.name)
    for _ in range(2):
        assert await reader.file(repo, "missing.toml") is None
        await world.bot.github.forget_refusals()
    assert reader.spent == 2


async def test_a_refresh_takes_the_advice_off_a_card(world, stack):
    world.hub.faults.deny("statuses")
    card = await world.watch("1")
    assert "permission" in world.card(card)
    world.hub.faults.clear()
    await world.say("refresh 1")
    await world.advance(seconds=5)
    assert "permission" not in world.card(card)


async def test_another_token_is_not_given_the_old_ones_refusals(world, stack):
    world.hub.faults.deny("statuses")
    assert "permission" in await world.say("1")
    world.hub.faults.clear()
    world.token = world.hub.accounts.mint(1)["token"]
    await world.restart()
    assert "clear to land" in (answer := await world.say("1")) and "permission" not in answer
