"""The only place where things are wired together."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Protocol

from pydantic import SecretStr
from redis.asyncio import Redis
from redis.exceptions import RedisError

from stackwatch.app.core import Bot, Core
from stackwatch.app.ports import Chat, Commands
from stackwatch.github import Credentials, GitHub
from stackwatch.model.diagnosis import Diagnosis
from stackwatch.model.errors import Problem
from stackwatch.store.cache import Cache
from stackwatch.store.connection import connect
from stackwatch.store.embedded import embedded_redis
from stackwatch.store.health import Health
from stackwatch.store.limiter import PER_MINUTE
from stackwatch.store.locks import Locks
from stackwatch.store.store import Store
from stackwatch_adapters.logs_setup import masker
from stackwatch_adapters.settings import Settings

if TYPE_CHECKING:
    from stackwatch.app.watching.scheduler import DocketScheduler


class Platform(Chat, Protocol):
    async def listen(self, commands: Commands) -> None: ...

    async def check(self) -> list[Diagnosis]: ...

    async def close(self) -> None: ...


def now() -> datetime:
    return datetime.now(UTC)


@asynccontextmanager
async def open_redis(settings: Settings, *, for_watching: bool = False) -> AsyncIterator[tuple[str, Redis]]:
    async with AsyncExitStack() as exits:
        url = settings.redis_url or await exits.enter_async_context(embedded_redis(settings.data_dir))
        redis = connect(url)
        exits.push_async_callback(redis.aclose)
        try:
            await redis.echo("")  # A server that cannot save refuses PING, and can still be exported.
        except RedisError as error:
            reason = masker(settings.secrets())(str(error)).rstrip(".")
            raise Problem(
                f"Redis does not answer ({reason}): check REDIS_URL, or unset it to use an embedded server."
            ) from error
        if for_watching and (unfit := await Health(redis).unfit()):
            raise Problem(unfit)
        yield url, redis


def open_github(settings: Settings, redis: Redis, per_minute: int = PER_MINUTE) -> GitHub:
    credentials = Credentials(
        _reveal(settings.github_token),
        settings.github_app_id,
        _reveal(settings.github_app_private_key),
        settings.repo,
    )
    return GitHub(redis, Cache(redis), credentials, settings.github_api_url, now, per_minute=per_minute)


def make_chats(settings: Settings) -> dict[str, Platform]:
    """Each SDK is imported only if its platform has a token."""
    chats: dict[str, Platform] = {}
    if token := _reveal(settings.slack_bot_token):
        from stackwatch_adapters.slack import SlackChat

        chats["slack"] = SlackChat(
            token,
            app_token=_reveal(settings.slack_app_token),
            signing_secret=_reveal(settings.slack_signing_secret),
            api_url=settings.slack_api_url,
            command=settings.command,
            unfurl=settings.slack_unfurl,
        )
    if token := _reveal(settings.discord_token):
        from stackwatch_adapters.discord import DiscordChat

        chats["discord"] = DiscordChat(
            token,
            guilds=frozenset(settings.discord_guilds),
            api_url=settings.discord_api_url,
            gateway_url=settings.discord_gateway_url,
            command=settings.command,
        )
    return chats


@asynccontextmanager
async def open_core(settings: Settings) -> AsyncIterator[Core]:
    async with open_redis(settings) as (_, redis), open_github(settings, redis) as github:
        yield Core(settings.config(), now, github, Store(redis))


@asynccontextmanager
async def open_bot(
    settings: Settings, chats: Mapping[str, Chat], *, per_minute: int = PER_MINUTE
) -> AsyncIterator[tuple[Bot, "DocketScheduler"]]:
    from stackwatch.app.watching.scheduler import open_scheduler

    async with (
        open_redis(settings, for_watching=True) as (url, redis),
        open_github(settings, redis, per_minute) as github,
        open_scheduler(url, Locks(redis)) as scheduler,
    ):
        yield Bot(settings.config(), now, github, Store(redis), chats, scheduler), scheduler


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
