"""A Redis that answers, and yet cannot do the work."""

import asyncio
import socket
from dataclasses import replace
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest
from prometheus_client import REGISTRY
from redis.exceptions import OutOfMemoryError

from stackwatch.app.ports import Task
from stackwatch.app.watching.gauges import measure
from stackwatch.app.watching.tasks import perform, start, sweep
from stackwatch.model.errors import Problem
from stackwatch.store import backup
from stackwatch.store.connection import connect
from stackwatch.store.health import Health
from stackwatch.store.store import Store
from stackwatch.store.watches import Watches
from stackwatch_adapters.doctor.storage import examine_data, examine_redis
from stackwatch_adapters.main import open_bot, open_redis
from stackwatch_adapters.settings import Settings
from tests.harness.bugs import NO_KEY, job
from tests.harness.chat import until


@pytest.fixture
async def configure(redis):
    changed = set()

    async def configure(option, value):
        changed.add(option)
        await redis.config_set(option, value)

    yield configure
    for option in changed:
        await redis.config_set(option, 0)


@pytest.fixture
async def odd_server(server_binary, tmp_path):
    started, path, log = [], tmp_path / "r.sock", tmp_path / "log"

    async def odd_server(*flags):
        flags = ("--port", "0", "--unixsocket", path.name, "--save", "", "--logfile", "log", *flags)
        started.append(await asyncio.create_subprocess_exec(server_binary, *flags, cwd=tmp_path))
        await until(lambda: log.exists() and "eady to accept" in log.read_text(), "the server to load")
        return f"unix://{path}"

    yield odd_server
    for process in started:
        process.kill()
        await process.wait()


async def gauge(world, name):
    await measure(world.bot)
    return REGISTRY.get_sample_value(f"stackwatch_{name}")


@pytest.mark.parametrize(
    ("flags", "said", "starts"),
    [
        (("--rename-command", "XAUTOCLAIM", ""), "too old", False),
        (("--user", "default", "on", "nopass", "~*", "resetchannels", "+@all"), "pub/sub", False),
        (("--user", "default", "on", "nopass", "~*", "resetchannels", "&stack*", "+@all"), "pub/sub", False),
        (("--user", "default", "on", "nopass", "~*", "&*", "+@all", "-@transaction"), "transactions", False),
        (("--user", "default", "on", "nopass", "~*", "&*", "+@all", "-@scripting"), "scripts", False),
        (("--maxmemory", "1"), "full", True),
        (("--min-replicas-to-write", "1"), "too few replicas", True),
    ],
)
async def test_each_fault_is_named_and_one_that_cannot_pass_stops_the_start(odd_server, flags, said, starts):
    url = await odd_server(*flags)
    async with connect(url) as redis:
        found = (await examine_redis(redis, "here"))[0]
    assert not found.ok and said in found.detail
    try:
        async with open_bot(Settings(redis_url=url), {}) as (bot, _):
            assert starts and said in await bot.store.health.trouble()
    except Problem as refusal:
        assert not starts and said in str(refusal)


async def test_a_read_only_replica_is_named(odd_server, redis):
    assert await Health(redis).trouble() is None
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = await odd_server("--replicaof", *map(str, unheard.getsockname()))
        async with connect(url) as replica:
            assert "read-only replica" in await Health(replica).trouble()


async def test_a_command_says_that_redis_refuses_and_not_that_it_is_out_of_reach(world, stack, configure):
    await configure("min-replicas-to-write", 1)
    assert "refuses my commands" in await world.chat.ask("mute")


async def test_on_a_full_redis_the_poll_shows_as_late(world, stack, configure):
    await world.watch("1")
    await configure("maxmemory", 1)
    world.clock.advance(minutes=11)
    for task, key in ((Task.SWEEP, ""), (Task.POLL, str(world.repo.id))):
        await perform(world.bot, task, key)
    assert await gauge(world, "poll_lag_seconds") == 600


async def test_a_poll_that_never_ran_shows_as_late(world, stack):
    await world.chat.ask("watch 1")
    world.take()
    world.clock.advance(minutes=11)
    assert await gauge(world, "poll_lag_seconds") == 600


@pytest.mark.parametrize("typed", ["all", "1"])
async def test_on_a_full_redis_one_can_still_ask_and_unwatch(world, stack, configure, typed):
    card = await world.watch("1")
    world.chat.closed_channels.add(world.chat.channel)  # So that an alert waits, in a paused channel.
    world.repo.push(stack[2], job(NO_KEY))
    await world.next_poll()
    await configure("maxmemory", 1)
    assert "KeyError" in await world.chat.ask("3")
    assert "Redis" not in await world.chat.ask(f"unwatch {typed}")
    assert await world.redis.keys("stackwatch:watch:*") == await world.redis.keys("stackwatch:repo:*") == []

    await configure("maxmemory", 0)
    world.chat.closed_channels.clear()
    await world.advance(minutes=6)
    assert "ended it" in world.card(card)


async def test_an_emptied_redis_is_told_once_and_shows_until_the_import(world, stack):
    await world.watch("1")
    await world.watch("trunk")
    await world.advance(seconds=10)
    replica = replace(world.bot, store=Store(world.redis))
    await sweep(replica, "")
    saved, since = await backup.export(world.redis), await gauge(world, "data_since_seconds")

    await world.redis.flushall()
    await world.advance(seconds=10)
    await sweep(replica, "")
    await world.advance()
    assert "lost this channel's watches" in world.take()
    assert await gauge(world, "lost_watches") == 2 and await gauge(world, "data_since_seconds") > since
    assert [
        (one.ok, "lost 2 watches" in one.detail) for one in await examine_data(world.redis, world.clock())
    ] == [(False, True)]

    await backup.restore(world.redis, saved)
    assert await gauge(world, "lost_watches") == 0 and await gauge(world, "data_since_seconds") == since


async def test_watching_again_ends_the_loss_and_a_later_import_doubles_nothing(world, stack):
    for what in ("1", "repo", "author author-b"):
        await world.watch(what)
    await world.advance(seconds=10)
    saved, before = await backup.export(world.redis), await world.bot.store.watches.count()
    await world.redis.flushall()
    await world.advance(seconds=10)
    world.take()

    for what in ("2", "repo"):
        await world.watch(what)
    assert await gauge(world, "lost_watches") == 0
    assert [one.watch.author for one in (await backup.restore(world.redis, saved)).watches] == ["author-b"]
    assert await world.bot.store.watches.count() == before


async def test_an_import_that_broke_off_sends_a_waiting_alert_once(world, stack, monkeypatch):
    await world.watch("1")
    await world.say("mute")
    world.repo.push(stack[2], job(NO_KEY))
    await world.next_poll()
    saved = await backup.export(world.redis)
    await world.redis.flushall()
    with monkeypatch.context() as full, pytest.raises(OutOfMemoryError):
        full.setattr(Watches, "save", AsyncMock(side_effect=OutOfMemoryError))
        await backup.restore(world.redis, saved)
    await backup.restore(world.redis, saved)
    assert len(saved.letters) == 1 and (await backup.export(world.redis)).letters == saved.letters


async def test_doctor_says_what_redis_holds_and_names_a_long_mute(world, stack):
    async def said():
        return [(one.warning, one.detail) for one in await examine_data(world.redis, world.clock())]

    assert "no watch. If it should, it was emptied" in (await said())[0][1]
    await world.watch("1")
    await world.say("mute 8h")
    assert len(await said()) == 1
    await world.say("mute 30d")
    held, muted = await said()
    assert "1 watch, and its data dates from" in held[1] and muted[0] and "is muted until" in muted[1]


async def test_a_redis_that_cannot_save_is_named_and_can_be_exported(odd_server, tmp_path):
    url = await odd_server("--save", "3600 1")
    (tmp_path / "dump.rdb").mkdir()  # So that no snapshot can take its place.
    async with connect(url) as redis:
        await redis.bgsave()
        while (await redis.info())["rdb_bgsave_in_progress"]:  # noqa: ASYNC110 - another process saves.
            await asyncio.sleep(0.01)
    async with open_redis(Settings(redis_url=url)) as (_, redis):
        assert "cannot save" in await Health(redis).trouble()
        assert (await backup.export(redis)).watches == ()


async def test_a_full_redis_gets_no_card_for_a_watch_that_it_cannot_keep(world, stack, configure):
    await configure("maxmemory", 1)
    assert "Redis is full" in await world.chat.ask("watch 1")
    assert "#3" in await world.chat.ask("mine author-a")


async def test_ending_the_last_watch_is_no_loss(world, stack):
    await world.watch("1")
    await world.advance(seconds=10)
    await world.say("unwatch all")
    await world.advance(seconds=10)
    assert await gauge(world, "lost_watches") == 0


async def test_a_shorter_poll_and_a_new_token_count_from_the_start(world, stack):
    await world.restart(poll=timedelta(hours=1))
    await world.watch("1")
    world.chat.token_revoked = True
    world.repo.push(stack[2], job(NO_KEY))
    await world.send_webhooks()
    await world.advance(minutes=10)
    world.chat.token_revoked = False
    scheduled = world.scheduler.due

    await world.restart(poll=timedelta(seconds=5))
    world.scheduler.due = scheduled | world.scheduler.due
    await start(world.bot)
    await world.advance()
    assert "KeyError" in world.take()
    assert world.scheduler.due[Task.POLL, str(world.repo.id)] <= world.clock() + timedelta(seconds=5)
