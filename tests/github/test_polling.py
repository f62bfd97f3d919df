"""What polling costs, and what it must not keep waiting."""

import asyncio

import pytest

from stackwatch.alerts import polling
from stackwatch.app.ports import Task
from stackwatch.app.watching.poll import poll
from stackwatch.app.watching.probes import FINISHED, RUNNING
from stackwatch_adapters.sandbox import DRCI, drci_comment, running
from tests.harness.bugs import GPU, NO_KEY, TEST, job
from tests.harness.slack import LoopbackSlack
from tests.harness.world import World

UNSTABLE = "Nightly / unstable"


@pytest.fixture
async def world(redis, clock, monkeypatch):
    # Which polls read a watch anyway follows from its id, which is drawn at random.
    monkeypatch.setattr(polling, "is_due", lambda watch, turn, every: (turn + 1) % every == 0)
    async with World(redis, clock, LoopbackSlack()) as world:
        world.repo.shows_last_push = True
        world.repo.commit(job())
        yield world
        world.assert_quiet()


def asked_about(world, *pulls):
    names = [name for pull in pulls for name in (f"/pulls/{pull.number} ", pull.head.sha)]
    return [one for one in world.hub.requests if any(name in f"{one.path} " for name in names)]


@pytest.mark.parametrize("heads", [RUNNING, FINISHED])
async def test_probes_that_get_nowhere_do_not_delay_the_news_of_a_push(world, heads):
    stuck, pushed = world.repo.open(running(TEST) if heads == RUNNING else job()), world.repo.open(job())
    await world.watch("1")
    await world.watch("2")
    world.hub.faults.hang(stuck.head.sha)

    async def probe_for_ever():
        while True:
            await poll(world.bot, f"{world.repo.id}:{heads}")

    probing = asyncio.create_task(probe_for_ever())
    world.repo.push(pushed, job(NO_KEY))
    world.clock.advance(minutes=1)
    world.scheduler.due.clear()
    await poll(world.bot, str(world.repo.id))
    first, second = await world.bot.store.watches.of_channel(f"slack:{world.chat.channel}")
    [watch] = [one.watch for one in (first, second) if one.watch.pulls == (2,)]
    assert (Task.REFRESH, watch.id) in world.scheduler.due
    assert not probing.done()
    probing.cancel()


async def test_probes_that_outlast_a_poll_pass_over_no_finished_head(world):
    pull = world.repo.open(job())
    await world.watch("1")
    await world.advance(minutes=6)
    world.hub.requests.clear()
    for _ in range(10):
        for _ in range(10):
            world.clock.advance(minutes=1)
            await poll(world.bot, str(world.repo.id))
        await poll(world.bot, f"{world.repo.id}:{FINISHED}")
    assert sum("/actions/runs" in one.path for one in asked_about(world, pull)) == 1


async def test_a_flood_of_other_prs_hides_no_push_and_has_no_idle_watch_read(world):
    idle, pushed = world.repo.open(job()), world.repo.open(job())
    world.clock.advance(minutes=1)
    await world.watch("1")
    await world.watch("2")
    await world.advance(seconds=10)
    world.repo.push(pushed, job(NO_KEY))
    for _ in range(150):
        world.repo.open(author="author-b")
    world.hub.requests.clear()
    await world.next_poll()
    assert "KeyError" in world.take()
    assert not any(one.paid for one in asked_about(world, idle))


async def test_what_was_stored_and_what_is_read_anew_count_as_the_same(world):
    pull = world.repo.open(job(), running(GPU))
    await world.watch("1")
    [before] = await world.bot.store.watches.of_repo(world.repo.id)
    for _ in range(2):
        await world.advance(minutes=1)
        world.repo.open(author="author-b")
    [after] = await world.bot.store.watches.of_repo(world.repo.id)
    assert asked_about(world, pull)[-1].at == world.clock()
    assert after.poll_state.read_at == before.poll_state.read_at


async def test_other_peoples_pushes_cost_an_idle_watch_nothing(world, monkeypatch):
    def ticking(clock):
        clock.advance(microseconds=1)
        return clock.now

    monkeypatch.setattr(type(world.clock), "__call__", ticking)  # As a real clock does, within a reading.
    pull = world.repo.open(job(NO_KEY, name=UNSTABLE))
    await world.watch("1")
    world.hub.requests.clear()
    for _ in range(25):
        world.repo.open(author="author-b")
        await world.advance(minutes=1)
    assert any("/issues/1/comments" in one.path for one in world.hub.requests), "it was not read again"
    assert [one.path for one in asked_about(world, pull) if one.paid] == []


async def test_a_routine_reading_still_sees_a_rewritten_comment(world):
    pull = world.repo.open(job(NO_KEY, log="expired"))
    world.repo.comment(pull, DRCI, drci_comment(world.repo, pull, stub=True))
    card = await world.watch("1")
    await world.advance(minutes=2)
    world.repo.comment(pull, DRCI, drci_comment(world.repo, pull, flaky={TEST: "OSError: port in use"}))
    assert "flaky" not in world.card(card)
    await world.advance(minutes=11)
    assert "flaky" in world.card(card)


async def test_the_end_of_a_job_has_only_its_own_commit_listed_again(world):
    below, top = world.repo.ghstack([job()], [running(TEST)])
    await world.advance(minutes=6)
    await world.watch("1")
    await world.advance(seconds=10)
    world.repo.open(author="author-b")
    world.hub.take_webhooks()
    world.hub.requests.clear()
    world.repo.finish(top, job(NO_KEY))
    await world.send_webhooks()
    await world.advance(seconds=20)
    assert "KeyError" in world.take()
    assert [one.path for one in asked_about(world, below) if "/actions/runs?" not in one.path] == []


@pytest.mark.parametrize("change", ["a push", "a push told only by its run", "a late outside check"])
async def test_a_webhook_alone_gets_past_all_that_is_remembered(world, change):
    pull = world.repo.open(job())
    await world.advance(minutes=6)
    await world.restart(poll=world.config.poll * 60)
    await world.watch("1")
    await world.advance(seconds=5)
    world.hub.take_webhooks()
    if change == "a late outside check":
        world.repo.outside_check(pull, "coverage", "failure", "Coverage fell")
    else:
        world.repo.push(pull, job(NO_KEY))
    hooks = world.hub.take_webhooks()
    await world.send_webhooks(hooks[:1] if change == "a push" else hooks[-1:])
    await world.advance(seconds=20)
    assert "#1" in world.take()


async def test_webhooks_about_other_prs_are_gathered_and_none_is_dropped(world):
    pull = world.repo.open(job())
    await world.restart(poll=world.config.poll * 60)
    await world.watch("1")
    world.hub.requests.clear()
    world.hub.take_webhooks()
    for _ in range(15):
        world.repo.open(author="author-b")
        await world.send_webhooks()
        await world.advance(seconds=1)
    assert len(world.hub.requests) == 1
    above = world.repo.open(job(NO_KEY), on=pull)
    await world.send_webhooks()
    await world.advance(seconds=30)
    assert f"starts at #{above.number}" in world.take()
