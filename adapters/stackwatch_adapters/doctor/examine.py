"""Running every check, so that none can stop or stall another."""

import asyncio
import re
import uuid
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from dataclasses import replace
from urllib.parse import urlsplit

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from stackwatch.github import GitHub
from stackwatch.model.diagnosis import Diagnosis
from stackwatch.model.errors import BadCall, NotFound, Problem
from stackwatch.model.message import Line, Message, Span
from stackwatch_adapters.doctor import choices
from stackwatch_adapters.doctor.storage import examine_data, examine_redis, examine_temporary_files
from stackwatch_adapters.logs_setup import masker
from stackwatch_adapters.main import make_chats, now, open_github, open_redis
from stackwatch_adapters.settings import Settings

PATIENCE_SECONDS = 90
TEST_MESSAGE = Message(Line((Span("A test from stackwatch doctor: alerts can reach this channel."),)))

log = structlog.get_logger()


async def diagnose(settings: Settings, *, post: str | None = None) -> list[Diagnosis]:
    """`post` names a channel, as `slack:ID` or `discord:ID`, to which a test message is sent."""
    channels = _channel_to_post_in(settings, post)
    parts = await asyncio.gather(
        _redis_and_github(settings),
        *(
            _guarded(platform.title(), _chat(settings, platform, channels.get(platform)))
            for platform in _platforms(settings)
        ),
    )
    found = [
        *choices.examine_settings(settings),
        *examine_temporary_files(),
        *(one for part in parts for one in part),
    ]
    mask = masker(settings.secrets())
    return [replace(one, detail=mask(one.detail)) for one in found]


async def _guarded(name: str, check: Awaitable[list[Diagnosis]]) -> list[Diagnosis]:
    try:
        return await asyncio.wait_for(check, PATIENCE_SECONDS)
    except Exception as error:
        return [Diagnosis(name, False, _explain(error))]


def _explain(error: Exception) -> str:
    match error:
        case Problem():
            return str(error)
        case RedisError():
            return f"Redis failed a command ({str(error).rstrip('.')}): check the server, and REDIS_URL."
        case TimeoutError():
            return f"The check did not end in {PATIENCE_SECONDS} s: check the network and any proxy."
    log.debug("A check failed", exc_info=error)
    return f"The check itself failed ({error!r}): set STACKWATCH_LOG_LEVEL=debug for the traceback."


async def _redis_and_github(settings: Settings) -> list[Diagnosis]:
    async with AsyncExitStack() as exits:
        try:
            _, redis = await exits.enter_async_context(open_redis(settings))
        except Exception as error:
            return [
                Diagnosis("Redis", False, _explain(error)),
                Diagnosis("GitHub", False, "Not tried, as its client needs Redis. Mend that first."),
            ]
        return [
            *await _guarded("Redis", examine_redis(redis, _place_of_redis(settings))),
            *await _guarded("Stored data", examine_data(redis, now())),
            *await _guarded("GitHub", _github(settings, redis)),
        ]


def _place_of_redis(settings: Settings) -> str:
    if not settings.redis_url:
        return f"as the embedded server, in {settings.data_dir}"
    parts = urlsplit(settings.redis_url)
    return f"at {parts.netloc.rpartition('@')[2] or parts.path}"


async def _github(settings: Settings, redis: Redis) -> list[Diagnosis]:
    named = choices.named_repos(settings)
    async with open_github(settings, redis) as github:
        found = await github.check(next((name for name in named if not choices.is_glob(name)), None))
        if choices.is_open_to_strangers(settings) and (
            exposed := [name for name in named if await _may_be_private(github, name)]
        ):
            found.append(choices.exposure(exposed))
    return found


async def _may_be_private(github: GitHub, name: str) -> bool:
    try:
        return choices.is_glob(name) or (await github.reader(urgent=True).repo(name)).private
    except NotFound:
        return False
    except Problem:
        return True


def _platforms(settings: Settings) -> list[str]:
    tokens = {"slack": settings.slack_bot_token, "discord": settings.discord_token}
    return [platform for platform, token in tokens.items() if token]


def _channel_to_post_in(settings: Settings, post: str | None) -> dict[str, str]:
    if post is None:
        return {}
    if not (match := re.fullmatch(r"(slack):([a-z0-9]+)|(discord):([0-9]+)", "".join(post.lower().split()))):
        raise BadCall("--post takes a channel's id, not its name: write slack:C0123ABCD or discord:123456.")
    platform, channel = filter(None, match.groups())
    if platform not in _platforms(settings):
        raise BadCall(f"--post names {platform.title()}, which has no token: set one first.")
    return {platform: channel.upper()}


async def _chat(settings: Settings, platform: str, channel: str | None) -> list[Diagnosis]:
    chat = make_chats(settings)[platform]
    try:
        found = await chat.check()
        if channel:
            found += await _guarded("Test post", _posted(chat.post(channel, TEST_MESSAGE, uuid.uuid4().hex)))
        return found
    finally:
        await chat.close()


async def _posted(sending: Awaitable[str]) -> list[Diagnosis]:
    await sending
    return [Diagnosis("Test post", True, "It was sent.")]
