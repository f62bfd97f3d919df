"""More PRs than can be probed on every tenth poll. The limit is lowered, so that a few stand for thousands."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from stackwatch.alerts import polling
from stackwatch.app.ports import Task
from stackwatch.app.watching import outdated
from stackwatch.app.watching.gauges import measure
from stackwatch.app.watching.poll import poll
from stackwatch.app.watching.read_watch import doubt_pulls
from stackwatch.app.watching.refresh import refresh
from stackwatch.app.watching.tasks import start
from stackwatch.store.store import Store
from stackwatch.store.watches import watch_key
from stackwatch_adapters.sandbox import running
from tests.harness.bugs import NO_KEY, TEST, job


@pytest.fixture
def crowded(world, monkeypatch):
    """With one PR watched, a quiet watch is probed on every 20th poll."""
    monkeypatch.setattr(polling, "MOST_FINISHED_HEADS_A_POLL", 0.05)
    monkeypatch.setattr(polling, "is_due", lambda watch, turn, every: (turn + 1) % every == 0)
    world.repo.shows_last_push = True
    with world.hub.ago(days=40):
        world.repo.commit(job())
        return world.repo.open(job())


async def polls(world, count):
    """Polls and probes alone, without the sweeps between them."""
    del world.scheduler.due[Task.SWEEP, ""]
    world.scheduler.due.pop((Task.COLLECT, ""), None)
    await world.advance(minutes=count)
    world.scheduler.due[Task.SWEEP, ""] = world.clock()


async def test_a_re_run_far_down_the_list_shows_at_the_next_poll(world, crowded):
    card = await world.watch("1")
    with world.hub.ago(days=39):
        for _ in range(101):
            world.repo.open(running(TEST), author="author-b")
    world.repo.rerun(crowded, running(TEST))
    await polls(world, 1)
    assert "running" in world.card(card)
    world.repo.finish(crowded, job(NO_KEY))
    await polls(world, 1.5)
    assert "KeyError" in world.take()


async def test_a_run_that_came_and_went_between_two_polls_is_told(world, crowded):
    await world.watch("1")
    world.repo.run(crowded, job(NO_KEY, name="Labelled / test"))
    await polls(world, 1.5)
    assert "KeyError" in world.take()


async def test_what_no_list_shows_waits_for_the_slower_probe_and_costs_no_quota_until_then(world, crowded):
    await world.watch("1")
    await world.skip(hours=1)
    world.hub.requests.clear()
    world.repo.outside_check(crowded, "coverage", "failure", "Coverage fell")
    await polls(world, 17)
    assert not [one.path for one in world.hub.requests if one.paid or crowded.head.sha in one.path]
    await polls(world, 2)
    assert "Coverage fell" in world.take()


async def test_a_watch_that_was_lately_active_is_not_slowed_down(world, crowded):
    world.repo.push(crowded, job())
    await world.watch("1")
    world.repo.outside_check(crowded, "coverage", "failure", "Coverage fell")
    await polls(world, 10)
    assert "Coverage fell" in world.take()


@pytest.mark.parametrize(("hours", "is_asked"), [(13, False), (25, True)])
async def test_an_unchanged_pr_is_asked_for_less_often_too(world, crowded, hours, is_asked):
    await world.watch("1")
    [one] = await world.bot.store.watches.of_repo(world.repo.id)
    await doubt_pulls(world.bot, one.watch.id)
    for wait in (1, hours):
        world.clock.advance(hours=wait)
        world.hub.requests.clear()
        await refresh(world.bot, one.watch.id)
    assert any(request.path.endswith("/pulls/1") for request in world.hub.requests) == is_asked


@pytest.mark.parametrize("followed", [0, 1000, 1001, 3000, 15_000, 32_000])
def test_probes_and_lists_stay_within_their_share(followed):
    slower = polling.slowdown(followed)
    assert followed / polling.FINISHED_HEADS_EVERY / slower <= 100
    assert (slower == 1) == (followed <= 1000)
    for repos in (1, 5, 100):
        turns = sum(polling.lists_runs(followed // repos, followed, turn) for turn in range(420))
        assert (turns > 0) == (slower > 1) and turns * repos <= 5 * 420


async def test_only_a_changed_watch_is_loaded_again_whoever_changed_it(world, crowded):
    world.repo.open(job())
    for number in "12":
        await world.watch(number)
    watches, elsewhere = world.bot.store.watches, Store(world.redis).watches
    first, second = await watches.of_repo(world.repo.id)
    await elsewhere.save(replace(second.watch, topics=()))
    same, changed = await watches.of_repo(world.repo.id)
    assert same is first and changed.watch.topics == ()
    await world.redis.hset(watch_key(first.watch.id), "pulse", "damaged")
    await elsewhere.remove(second.watch)
    assert [one.readable for one in await watches.of_repo(world.repo.id)] == [False]


async def test_probes_that_fall_behind_show_as_the_polls_lag(world, crowded):
    await world.watch("1")
    for _ in range(5):
        world.clock.advance(minutes=1)
        await poll(world.bot, str(world.repo.id))
    await measure(world.bot)
    assert REGISTRY.get_sample_value("stackwatch_poll_lag_seconds") == 240
    await world.advance()
    await measure(world.bot)
    assert REGISTRY.get_sample_value("stackwatch_poll_lag_seconds") == 0


async def test_a_changed_setting_has_every_watch_read_once_and_a_few_at_a_time(world, stack, monkeypatch):
    async def readings():
        return Counter(one.poll_state.read_at for one in await world.bot.store.watches.of_repo(world.repo.id))

    monkeypatch.setattr(outdated, "MOST_WOKEN_AT_ONCE", 1)
    monkeypatch.setattr(polling, "is_due", lambda *_: False)
    await start(world.bot)
    for number in (1, world.repo.open(job()).number):
        await world.watch(number)
    began = world.clock()
    world.clock.advance(minutes=1)
    await world.restart(break_jobs="compile")
    await start(world.bot)
    await polls(world, 3)
    assert await readings() == {began + timedelta(minutes=1): 1, began + timedelta(minutes=2): 1}


async def test_a_shorter_settling_counts_from_the_start(world, stack):
    await world.restart(settle=timedelta(hours=1))
    await world.watch("1")
    world.repo.push(stack[2], job(NO_KEY))
    await polls(world, 1)
    await world.restart(settle=timedelta(seconds=1))
    await start(world.bot)
    await world.advance(seconds=2)
    assert "KeyError" in world.take()
