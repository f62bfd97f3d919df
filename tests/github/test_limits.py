import asyncio
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from stackwatch.github import Credentials, Quota
from stackwatch.github.wire import AT_ONCE
from stackwatch.model.errors import Forbidden, RateLimited
from stackwatch.store.limiter import Limiter, Priority


async def test_the_last_30_percent_is_kept_for_commands(hub, github, reader, watcher, repo, clock):
    hub.leave_quota(1501)
    await watcher.open_pulls(repo)
    with pytest.raises(RateLimited, match=r"kept for commands.*13:00 UTC"):
        await watcher.open_pulls(repo)
    await reader.updated_pulls(repo)
    assert await github.quota() == Quota(1499, 5000, clock() + timedelta(hours=1))
    assert REGISTRY.get_sample_value("stackwatch_github_quota_remaining") == 1499

    clock.advance(hours=1)
    assert await watcher.open_pulls(repo) == ()


async def test_a_spent_quota_stops_every_replica_until_the_reset(hub, replica, reader, repo, clock, asked):
    hub.leave_quota(0)
    for one in (reader, (await replica()).reader(urgent=True)):
        with pytest.raises(RateLimited, match="used up") as caught:
            await one.open_pulls(repo)
        assert caught.value.until == clock() + timedelta(hours=1)
    assert (asked(), await reader.aged(timedelta(minutes=1)).repo(repo.name)) == ([403], repo)

    clock.advance(hours=1)
    assert await reader.open_pulls(repo) == ()


async def test_the_anonymous_quota_is_its_own_and_its_cure_is_a_token(replica, reader, story):
    stranger = (await replica(Credentials())).reader(urgent=True)
    for _ in range(60):
        await stranger.repo(story.name)
    with pytest.raises(RateLimited, match="GITHUB_TOKEN"):
        await stranger.repo(story.name)
    assert (await reader.repo(story.name)).id == story.id


@pytest.mark.parametrize("status", [403, 429])
async def test_retry_after_is_obeyed_by_every_replica(hub, replica, reader, repo, clock, asked, status):
    other = (await replica()).reader(urgent=True)
    hub.faults.throttle(90, status=status)
    with pytest.raises(RateLimited):
        await reader.open_pulls(repo)
    clock.advance(seconds=89)
    with pytest.raises(RateLimited, match="pause"):
        await other.open_pulls(repo)
    clock.advance(seconds=1)
    await other.open_pulls(repo)
    assert asked() == [status, 200]


async def test_without_retry_after_the_pause_doubles(hub, reader, repo, clock):
    hub.faults.throttle(1000, retry_after=False)
    pauses = []
    for _ in range(3):
        with pytest.raises(RateLimited) as caught:
            await reader.open_pulls(repo)
        pauses.append((caught.value.until - clock()).total_seconds())
        clock.now = caught.value.until
    assert pauses == [60, 120, 240]


async def test_requests_queued_behind_a_limit_are_not_sent(hub, reader, repo, asked):
    hub.faults.throttle()
    outcomes = await asyncio.gather(*(reader.pull(repo, n) for n in range(50)), return_exceptions=True)
    assert all(isinstance(outcome, RateLimited) for outcome in outcomes)
    assert len(asked()) <= AT_ONCE


async def test_any_other_403_is_a_permission(hub, reader, repo):
    hub.faults.deny("pull_requests")
    with pytest.raises(Forbidden, match="Pull requests: read"):
        await reader.open_pulls(repo)
    assert len(await reader.commits(repo, "main")) == 1


async def test_only_so_many_requests_are_open_at_once(hub, reader, story, repo):
    hub.latency = 0.02
    await asyncio.gather(*(reader.pull(repo, story.open().number) for _ in range(40)))
    assert 1 < hub.most_at_once <= AT_ONCE


async def test_stuck_background_requests_leave_room_for_a_command(hub, github, reader, watcher, repo):
    hub.faults.hang(r"/pulls/\d")
    stuck = [
        asyncio.create_task(one.pull(repo, n)) for one in (watcher, github.idle_reader()) for n in range(30)
    ]
    assert await reader.open_pulls(repo) == ()
    assert not any(task.done() for task in stuck)
    for task in stuck:
        task.cancel()


async def take_all(limiter, priority):
    taken = 0
    while not await limiter.take("account", priority):
        taken += 1
    return taken


async def test_background_work_leaves_a_cold_answers_worth_of_the_burst(redis, clock):
    assert await take_all(Limiter(redis, clock), Priority.BACKGROUND) >= 150
    assert await take_all(Limiter(redis, clock), Priority.URGENT) >= 150


async def test_idle_work_leaves_a_burst_for_a_watch_that_has_news(redis, clock):
    assert await take_all(Limiter(redis, clock), Priority.IDLE) >= 30
    assert await take_all(Limiter(redis, clock), Priority.BACKGROUND) >= 115


async def test_a_burst_and_a_minutes_refill_stay_within_the_ceiling(redis, clock):
    first, second = (Limiter(redis, clock, per_minute=12) for _ in range(2))
    burst = await take_all(first, Priority.URGENT)
    seconds_between = await second.take("account", Priority.URGENT)
    assert (burst, 60 / seconds_between) == (4, pytest.approx(8, rel=0.2))
    assert await second.take("another account", Priority.URGENT) == 0


async def test_an_empty_bucket_delays_and_refuses_nobody(redis, clock):
    limiter = Limiter(redis, clock)
    await take_all(limiter, Priority.URGENT)
    assert await asyncio.gather(*(limiter.admit("account", Priority.URGENT) for _ in range(2))) == [
        None,
        None,
    ]
    assert await limiter.take("account", Priority.BACKGROUND) > 0


async def test_an_answer_that_arrives_late_does_not_raise_the_quota(redis, clock):
    limiter, reset = Limiter(redis, clock), clock() + timedelta(minutes=9)
    for quota in (Quota(10, 99, reset), Quota(12, 99, reset), Quota(5, 99, reset - timedelta(hours=1))):
        await limiter.note("account", quota)
    assert await limiter.quota("account") == Quota(10, 99, reset)


async def test_the_lowest_of_a_tokens_windows_stands_until_it_ends(redis, clock):
    limiter, reset = Limiter(redis, clock), clock() + timedelta(minutes=9)
    high, low = Quota(4999, 5000, reset + timedelta(seconds=97)), Quota(200, 5000, reset)
    assert [await limiter.note("account", quota) for quota in (high, low, high)] == [4999, 200, 200]
    with pytest.raises(RateLimited, match="kept for commands"):
        await limiter.take("account", Priority.BACKGROUND)
    clock.now = reset
    assert [await limiter.note("account", quota) for quota in (high, low)] == [4999, 4999]


async def test_github_is_still_read_when_redis_is_full(redis, reader, story):
    await redis.config_set("maxmemory", 1)
    try:
        assert (await reader.repo(story.name)).id == story.id
    finally:
        await redis.config_set("maxmemory", 0)
