"""A watch's card is posted by the command itself, and not through the outbox."""

import pytest

from tests.harness.chat import Fault


@pytest.mark.parametrize("shows", [True, False])
async def test_a_card_is_waited_for_as_long_as_it_may_appear(world, stack, monkeypatch, shows):
    waited = []

    async def pause(seconds):
        waited.append(seconds)
        if shows and sum(waited) > 30:
            world.chat.catch_up()

    monkeypatch.setattr("stackwatch.app.commands.late_posts.pause", pause)
    world.chat.fail_next(Fault.LATE)
    if shows:
        assert "#2" in world.card(await world.watch("1"))
    else:
        assert "try again" in await world.say("watch 1")
        assert sum(waited) == pytest.approx(60) and await world.bot.store.watches.count() == 0
