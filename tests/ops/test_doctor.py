import asyncio
import os
import sys
from asyncio.subprocess import PIPE
from unittest.mock import Mock

import pytest

from stackwatch.model.errors import BadCall
from stackwatch.store.channels import channel_key
from stackwatch.store.connection import connect
from stackwatch.store.embedded import embedded_redis
from stackwatch_adapters.doctor import diagnose, examine
from stackwatch_adapters.sandbox import Sandbox, passed
from stackwatch_adapters.settings import load_settings
from tests.harness.discord import LoopbackDiscord
from tests.harness.slack import LoopbackSlack


@pytest.fixture
async def hub(monkeypatch, redis, redis_url):
    async with Sandbox() as hub:
        hub.repo("acme/widgets").commit(passed("CI / test"))
        hub.repo("acme/secret", private=True).commit(passed("CI / test"))
        monkeypatch.setenv("GITHUB_API_URL", hub.url)
        monkeypatch.setenv("GITHUB_TOKEN", hub.token)
        monkeypatch.setenv("STACKWATCH_REPO", "acme/widgets")
        monkeypatch.setenv("REDIS_URL", redis_url)
        yield hub


@pytest.fixture
async def slack():
    async with LoopbackSlack() as slack:
        yield slack
        slack.assert_quiet()


@pytest.fixture
async def discord():
    async with LoopbackDiscord() as discord:
        yield discord
        discord.assert_quiet()


@pytest.fixture
def doctor(hub, monkeypatch):
    async def doctor(post=None, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return await diagnose(load_settings(), post=post)

    return doctor


@pytest.fixture
async def own_redis(hub, tmp_path, monkeypatch):
    """A server that the test may misconfigure."""
    async with embedded_redis(tmp_path) as url, connect(url) as client:
        monkeypatch.setenv("REDIS_URL", url)
        yield client
        await client.config_set("requirepass", "")


def failures(found):
    return {one.name: one.detail for one in found if not one.ok}


def warnings(found):
    return {one.name: one.detail for one in found if one.warning}


async def test_a_sound_installation_passes_with_a_log_downloaded_and_nothing_posted(doctor, hub, slack):
    found = await doctor(**slack.settings(), GITHUB_WEBHOOK_SECRET="0123456789abcdef")

    assert failures(found) == warnings(found) == {}
    tried = {"Webhook secret", "Redis persistence", "Redis eviction", "GitHub quota", "Slack scopes"}
    assert tried <= {one.name for one in found}
    assert sum(hub.downloads.values()) == 1


async def test_an_app_and_the_embedded_server_pass_too(doctor, hub, tmp_path):
    found = await doctor(
        GITHUB_TOKEN="",
        GITHUB_APP_ID=str(hub.app_id),
        GITHUB_APP_PRIVATE_KEY=hub.app_private_key,
        REDIS_URL="",
        STACKWATCH_DATA_DIR=str(tmp_path / "data"),
    )
    assert failures(found) == {}
    assert any(f"embedded server, in {tmp_path}" in one.detail for one in found)


async def test_each_bad_token_is_named_and_hides_no_other_result(doctor, slack, discord):
    slack.token_revoked = True
    found = await doctor(**slack.settings(), **discord.settings(), GITHUB_TOKEN="hunter2")

    assert "GITHUB_TOKEN" in failures(found)["GitHub token"]
    assert "SLACK_BOT_TOKEN" in failures(found)["Slack bot token"]
    assert [one.ok for one in found if one.name == "Discord token"] == [True]
    assert "hunter2" not in str(found)


async def test_a_test_post_goes_only_where_it_was_asked_for(doctor, slack, discord):
    both = slack.settings() | discord.settings()
    for chat in (slack, discord):
        assert failures(await doctor(f"{chat.platform.title()}: {chat.channel}", **both)) == {}
        assert "stackwatch doctor" in await chat.next(channel=chat.channel)

    slack.closed_channels.add(slack.channel)
    assert "/invite" in failures(await doctor(f"slack:{slack.channel}"))["Test post"]


@pytest.mark.parametrize(
    ("post", "said"),
    [("C1", "slack:C0"), ("slack:#ci", "not its name"), ("discord:1/2", "id"), ("discord:1", "no token")],
)
async def test_a_test_post_needs_a_platform_and_an_id(doctor, post, said):
    with pytest.raises(BadCall, match=said):
        await doctor(post)


@pytest.mark.parametrize(
    ("environment", "exposed"),
    [
        ({}, None),
        ({"STACKWATCH_REPO": "acme/secret"}, "acme/secret"),
        ({"STACKWATCH_REPOS": "acme/widgets,acme/secret,acme/missing"}, "acme/secret"),
        ({"STACKWATCH_REPOS": "acme/*"}, "acme/*"),
        ({"STACKWATCH_REPO": "acme/secret", "DISCORD_GUILDS": LoopbackDiscord.guild}, None),
        ({"STACKWATCH_REPO": "acme/secret", "STACKWATCH_PRIVATE_CHANNELS": "C1"}, None),
        ({"STACKWATCH_REPO": "acme/secret", "DISCORD_TOKEN": ""}, None),
    ],
)
async def test_a_private_repository_open_to_any_server_is_warned_of(doctor, discord, environment, exposed):
    warning = warnings(await doctor(**discord.settings() | environment)).get("Private repositories")
    assert f" in {exposed}. Set DISCORD_GUILDS" in warning if exposed else warning is None


async def test_doubtful_choices_are_warned_of(doctor, discord):
    assert set(warnings(await doctor(GITHUB_WEBHOOK_SECRET="hunter2"))) == {"Chat", "Webhook secret"}
    assert "Re-runs" in warnings(await doctor(**discord.settings(), STACKWATCH_RERUN_USERS="*"))


async def test_a_machine_without_a_folder_for_large_logs_fails(doctor, monkeypatch):
    monkeypatch.setattr("tempfile.gettempdir", Mock(side_effect=FileNotFoundError))
    assert "TMPDIR" in failures(await doctor())["Temporary files"]


@pytest.mark.parametrize(
    ("config", "verdict", "name", "cure"),
    [
        ({"appendonly": "no"}, failures, "Redis persistence", "appendonly yes"),
        ({"appendonly": "no", "save": "3600 1"}, warnings, "Redis persistence", "appendonly yes"),
        ({"maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"}, failures, "Redis eviction", "noeviction"),
        ({"maxmemory": "1gb", "maxmemory-policy": "volatile-lru"}, warnings, "Redis eviction", "noeviction"),
        ({"maxmemory": "1"}, failures, "Redis", "raise its `maxmemory`"),
        ({"requirepass": "hunter2"}, failures, "Redis", "authenticat"),
    ],
)
async def test_a_redis_that_would_lose_data_is_told_how_to_keep_it(
    doctor, own_redis, config, verdict, name, cure
):
    for option, value in config.items():
        await own_redis.config_set(option, value)
    assert cure in verdict(await doctor())[name]


async def test_a_hosted_redis_that_withholds_its_settings_is_not_called_sound(doctor, own_redis):
    await own_redis.execute_command("ACL", "SETUSER", "default", "-info")
    found = await doctor()
    assert failures(found) == {}
    assert "withholds INFO" in warnings(found)["Redis persistence"]


async def test_without_redis_the_chats_are_still_tried(doctor, slack, tmp_path):
    found = await doctor(**slack.settings(), REDIS_URL=f"unix://:hunter2@{tmp_path}/absent")

    assert set(failures(found)) == {"Redis", "GitHub"}
    assert "REDIS_URL" in failures(found)["Redis"]
    assert "Slack scopes" in {one.name for one in found}
    assert "hunter2" not in str(found)


async def test_damaged_records_are_listed_and_left_alone(doctor, redis):
    for number in range(25):
        await redis.set(channel_key(f"slack:C{number}"), "{damaged")

    listed = [one.detail for one in await doctor() if one.name == "Stored data" and one.warning]
    assert channel_key("slack:C") in listed[0]
    assert listed[20:] == ["And 5 more."]
    assert await redis.get(channel_key("slack:C0")) == b"{damaged"


async def test_a_github_that_never_answers_does_not_hang_the_doctor(doctor, hub, monkeypatch):
    monkeypatch.setattr(examine, "PATIENCE_SECONDS", 0.3)
    hub.faults.hang()
    assert "did not end" in failures(await doctor())["GitHub"]


@pytest.mark.parametrize(
    ("environment", "status", "said"),
    [
        ({}, 0, "1 to look at, 0 failed."),
        ({"GITHUB_TOKEN": "hunter2"}, 1, "FAIL  GitHub token"),
        ({"STACKWATCH_PORT": "web"}, 2, "STACKWATCH_PORT is not valid"),
    ],
)
async def test_the_exit_status_says_how_it_went(hub, environment, status, said):
    program = "from stackwatch_adapters.doctor import run; raise SystemExit(run(None))"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, stdout=PIPE, stderr=PIPE, env=os.environ | environment
    )
    out, err = (stream.decode() for stream in await process.communicate())

    assert process.returncode == status
    assert said in (err if status == 2 else out)
    assert "Traceback" not in err
