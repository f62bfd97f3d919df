"""One person cannot spend the quota, whatever they type."""

from dataclasses import replace

import pytest

from stackwatch.app.commands import new_watches, rate_limits
from stackwatch.app.commands.rate_limits import COLD_READS_A_MINUTE
from stackwatch.app.commands.verbs import VERBS
from stackwatch.model.commands import ListWatches
from stackwatch.views.help import help_
from stackwatch_adapters.sandbox import running
from tests.harness.bugs import TEST, job


@pytest.mark.parametrize("typed", ["acme/nothing-{}#1", "watch 90{}", "repo acme/nothing-{}"])
async def test_whatever_asks_github_is_a_fresh_reading(world, stack, typed):
    for number in range(COLD_READS_A_MINUTE):
        assert "fresh readings" not in await world.say(typed.format(number))
    asked = len(world.hub.requests)
    assert "10 fresh readings a minute" in await world.say(typed.format(99))
    assert len(world.hub.requests) == asked


async def test_a_verb_that_knows_nothing_of_the_limit_is_held_to_it(world, stack, monkeypatch):
    async def careless(call, command):
        for _ in range(2):
            await call.bot.github.reader(urgent=True).repo("acme/widgets")
        return help_()

    monkeypatch.setitem(VERBS, ListWatches, replace(VERBS[ListWatches], handler=careless))
    refused = ["fresh readings" in await world.say("list") for _ in range(COLD_READS_A_MINUTE + 1)]
    assert refused == [False] * COLD_READS_A_MINUTE + [True]


async def test_past_the_limit_one_can_still_list_and_unwatch(world, stack):
    await world.watch("1")
    world.clock.advance(hours=1)  # Nothing is cached any more.
    for number in range(COLD_READS_A_MINUTE):
        await world.chat.ask(f"acme/nothing-{number}#1")
    assert "#1" in await world.chat.ask("list")
    await world.chat.ask("unwatch 1")
    assert await world.bot.store.watches.count() == 0


async def test_whoever_has_had_their_share_waits_once_the_quota_is_scarce(world, stack, monkeypatch):
    monkeypatch.setattr(rate_limits, "SHARE_OF_THE_QUOTA", 0.001)
    await world.say("3")
    assert world.hub.quota_used > 5
    world.hub.leave_quota(2499)
    assert "clear to land" in await world.say("refresh 3")  # Until this reading, it seemed plentiful.
    assert "5 requests an hour once half of it is gone" in await world.say("refresh 3")
    assert "clear to land" in await world.say("refresh 3", user="U2")


async def test_one_person_brings_in_only_a_few_repositories_that_the_operator_has_not_named(
    world, stack, monkeypatch
):
    monkeypatch.setattr(new_watches, "MOST_REPOS_OF_ONE_PERSON", 1)
    for name in ("other/one", "other/two"):
        world.hub.repo(name).commit(job())
    world.hub.named("other/two").open(running(TEST))
    await world.watch("trunk other/one")
    for typed in ("watch trunk other/two", "notify other/two#1"):
        assert "the operator has not named" in await world.say(typed)
    await world.watch("trunk")
    await world.say("unwatch trunk other/one")
    await world.watch("trunk other/two")
    await world.watch("trunk other/one", user="U2")
