"""`known` stops a hopeless job from clouding every PR, and never covers a PR's own failure."""

import json

import pytest

from stackwatch.store import backup
from stackwatch_adapters.sandbox import Step, failed, passed, stepped
from tests.harness.bugs import NO_KEY, job

WINDOWS = "CI / windows"


async def cause_of(world, pull):
    return (await world.report(pull))["causes"][0]


@pytest.fixture
async def pull(world):
    """A PR with trunk's hopeless job, which is marked."""
    world.repo.commit(job(), failed(WINDOWS))
    pull = world.repo.open(job(), failed(WINDOWS))
    await world.say("mine author-b")
    assert "can't tell" in await world.say("1")
    assert "Marked by author-b" in await world.say(
        f"known {(await cause_of(world, pull))['id']} 30d <!here> old image"
    )
    return pull


async def test_a_mark_clears_prs_says_who_and_why_and_moves_with_an_export(world, pull):
    answer = await world.say("1")
    assert "clear to land" in answer and "old image”, marked by author-b" in answer and not answer.pings
    saved = backup.to_text(await backup.export(world.redis))
    await world.redis.flushall()
    await backup.restore(world.redis, backup.from_text(saved, "saved"))
    assert "old image" in await world.say("known")
    assert "marked_known" in json.dumps(await cause_of(world, pull))


async def test_ending_a_mark_changes_the_card_at_once(world, pull):
    card = await world.watch("1")
    assert "Safe to land" in world.card(card)
    await world.say(f"known off {(await cause_of(world, pull))['id']}")
    await world.advance(seconds=6)
    assert "Safe to land" not in world.card(card)


async def test_a_mark_covers_only_its_error_while_trunk_fails_the_job_and_until_it_ends(world, pull):
    for other in (failed(WINDOWS, exit_code=3), failed(WINDOWS, log="late"), job(NO_KEY, name=WINDOWS)):
        assert (await cause_of(world, world.repo.open(job(), other)))["verdict"] != "known"
    world.repo.commit(job(), passed(WINDOWS))
    assert (await cause_of(world, pull))["verdict"] == "unknown"
    world.repo.commit(job(), failed(WINDOWS))
    assert (await cause_of(world, pull))["verdict"] == "known"
    world.clock.advance(days=30)
    assert (await cause_of(world, pull))["verdict"] == "unknown"


@pytest.mark.parametrize("on_trunk", [job(), failed(job().name)], ids=["its own", "may be its own"])
async def test_a_prs_error_cannot_be_marked(world, on_trunk):
    world.repo.commit(on_trunk)
    pull = world.repo.open(job(NO_KEY))
    assert "only a failure of trunk" in await world.say(f"known {(await cause_of(world, pull))['id']}")
    assert "Nothing is marked" in await world.say("known")


async def test_a_mark_does_not_cover_the_same_exit_code_from_another_step(world):
    hopeless = stepped(WINDOWS, Step("./configure"), Step("./smoke", "failure"))
    world.repo.commit(job(), hopeless)
    pull = world.repo.open(job(), hopeless)
    assert "Marked" in await world.say(f"known {(await cause_of(world, pull))['id']}")
    assert (await cause_of(world, pull))["verdict"] == "known"
    earlier = stepped(WINDOWS, Step("./configure", "failure"), Step("./smoke", "skipped"))
    assert (await cause_of(world, world.repo.open(job(), earlier)))["verdict"] == "unknown"


@pytest.mark.parametrize("chat", ["discord"], indirect=True)
async def test_no_server_marks_for_the_others_until_the_operator_has_named_them(world):
    world.repo.commit(job(), failed(WINDOWS))
    cause = (await world.answer("trunk")).data()["causes"][0]["id"]
    assert "Marked by" in await world.say(f"known {cause}")

    world.chat.joined = [{"id": server, "unavailable": True} for server in (world.chat.guild, "42")]
    await world.restart()
    for typed in (f"known {cause} 90d", f"known off {cause}"):
        assert "DISCORD_GUILDS" in await world.say(typed)
