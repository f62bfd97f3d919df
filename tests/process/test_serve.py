"""Real processes on the real clock, with Docket, crashed at the worst moments."""

import asyncio
import signal
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from stackwatch.app.watching.deliver import SHOWS_IF_UNANSWERED
from stackwatch.store.connection import connect
from stackwatch.store.embedded import ensure_server_binary
from stackwatch.store.store import Store
from stackwatch_adapters.sandbox import Sandbox
from tests.harness.bugs import NO_BATCH, NO_KEY, job
from tests.harness.chat import Fault, until
from tests.harness.discord import LoopbackDiscord
from tests.harness.patience import PATIENCE
from tests.harness.program import Program
from tests.harness.slack import LoopbackSlack


class Stage:
    def __init__(self, folder):
        self.hub, self.slack, self.discord = Sandbox(), LoopbackSlack(), LoopbackDiscord()
        self.repo = self.hub.repo()
        self.repo.commit(job())
        self.pull = self.repo.open(job())
        self.folder = folder
        self.socket = folder / "redis"

    async def enter(self, exits):
        for service in (self.hub, self.slack, self.discord):
            await exits.enter_async_context(service)
        self.program = Program(
            self.folder, GITHUB_API_URL=self.hub.url, GITHUB_TOKEN=self.hub.token, STACKWATCH_REPO=self.repo.name,
            STACKWATCH_PORT="0", STACKWATCH_POLL_SECONDS="0.2", STACKWATCH_SETTLE_SECONDS="1",
            REDIS_URL=f"unix://{self.socket}",
        )  # fmt: skip
        exits.push_async_callback(self.program.close)
        await self.start_redis()
        redis = connect(f"unix://{self.socket}")
        exits.push_async_callback(redis.aclose)
        self.store = Store(redis)

    async def start_redis(self):
        self.socket.unlink(missing_ok=True)
        flags = ["--port", "0", "--unixsocket", self.socket, "--appendonly", "yes", "--dir", self.folder]
        self.redis = await asyncio.create_subprocess_exec(
            await ensure_server_binary(), *flags, stdout=asyncio.subprocess.DEVNULL
        )
        self.program.started.append(self.redis)
        await until(self.socket.exists, "Redis to start")

    async def serve(self, *chats, **settings):
        for chat in chats:
            settings = chat.settings() | settings
        return await self.program.start("serve", **settings)

    async def watch(self, chat):
        await until(lambda: chat.connections, "the bot to connect")
        await chat.ask("watch 1")
        await chat.next(kind="post")
        await chat.next(kind="edit")

    async def age_the_send(self):
        """Let the time pass in which a send that a crash cut short may yet show. The crash must have left that mark."""
        outbox, channel = self.store.outbox, f"slack:{self.slack.channel}"
        [(number, item)] = (one for one in (await outbox.queued(channel)).items() if one[1].maybe_sent_at)
        assert item.may_show_until - item.maybe_sent_at == SHOWS_IF_UNANSWERED
        aged = replace(
            item, maybe_sent_at=item.maybe_sent_at - SHOWS_IF_UNANSWERED, may_show_until=item.maybe_sent_at
        )
        assert await outbox.revise(channel, {number: item}, {number: aged})

    async def told_once(self, chat, words):
        """The alert has come, and a later one has come behind it with no repeat in between."""
        assert words in await chat.next(kind="post")
        self.repo.push(self.pull, job(NO_KEY, NO_BATCH))
        assert "ValueError" in await chat.next(kind="post")
        assert not [shown for shown in chat.untaken() if shown.kind != "edit"]


@pytest.fixture
async def stage(tmp_path_factory):
    async with AsyncExitStack() as exits:
        stage = Stage(tmp_path_factory.mktemp("s"))
        await stage.enter(exits)
        yield stage


async def kill(process):
    process.kill()
    await process.wait()


@pytest.mark.parametrize("moment", ["before the commit", "after the commit", "after the send"])
async def test_a_crash_loses_and_repeats_nothing(stage, moment):
    slack = stage.slack
    server = await stage.serve(slack)
    await stage.watch(slack)
    posts = slack.count("chat.postMessage")
    if moment == "before the commit":
        reached = asyncio.Event()
        stage.hub.faults.meanwhile("/storage", reached.set)
        stage.hub.faults.hang("/storage", times=1)
        stage.repo.push(stage.pull, job(NO_KEY))
        await asyncio.wait_for(reached.wait(), PATIENCE)
    else:
        stage.repo.push(stage.pull, job(NO_KEY))
        await slack.next(kind="edit")  # The card, while the cause settles.
        slack.fail_next(Fault.HANG if moment == "after the commit" else Fault.HANG_AFTERWARDS)
        await until(lambda: slack.count("chat.postMessage") > posts, "the send")
    await kill(server)
    if moment == "after the commit":
        await stage.age_the_send()
    await stage.serve(slack)
    await stage.told_once(slack, "KeyError")


async def test_redis_is_killed_and_comes_back(stage):
    slack = stage.slack
    await stage.serve(slack)
    await stage.watch(slack)
    await kill(stage.redis)
    stage.repo.push(stage.pull, job(NO_KEY))
    assert "can't reach Redis" in await slack.ask("list")
    await stage.start_redis()
    await stage.told_once(slack, "KeyError")


async def test_one_replica_holds_discords_gateway_and_hands_it_over_on_sigterm(stage):
    discord = stage.discord
    first = await stage.serve(discord)
    await stage.watch(discord)
    await stage.serve(discord, stage.slack)
    await until(lambda: stage.slack.connections, "the second replica")
    assert discord.connections == 1
    stage.repo.push(stage.pull, job(NO_KEY))
    first.send_signal(signal.SIGTERM)
    assert await asyncio.wait_for(first.wait(), PATIENCE) == 0
    await stage.told_once(discord, "KeyError")
    assert "1 watch" in await discord.ask("list")


async def test_one_platforms_bad_token_stops_no_other(stage):
    await stage.serve(stage.slack, stage.discord, SLACK_BOT_TOKEN="xoxb-wrong")
    await until(lambda: stage.discord.connections, "the bot to connect")
    assert "clear to land" in await stage.discord.ask("1")


async def test_with_no_chat_left_serve_ends_and_says_why(stage):
    refused = await stage.program.run("serve", **stage.slack.settings() | {"SLACK_BOT_TOKEN": "xoxb-wrong"})
    assert refused.status == 1 and "SLACK_BOT_TOKEN" in refused.err and "xoxb-wrong" not in refused.err
    unset = await stage.program.run("serve")
    assert unset.status == 2 and "stackwatch demo" in unset.err
