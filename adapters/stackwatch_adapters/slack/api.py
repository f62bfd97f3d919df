"""Writing to Slack's Web API. Nothing here retries: a second send could be a second message."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import structlog
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from stackwatch.model.errors import NotDelivered, Refusal
from stackwatch.model.message import Grid, Message
from stackwatch_adapters.rendering import draw_grid
from stackwatch_adapters.slack import render
from stackwatch_adapters.slack.refusals import SlackRefused, classified
from stackwatch_adapters.slack.render import Json

log = structlog.get_logger()

CALL_SECONDS = 10.0
PICTURE_SECONDS = 4.0
PROCESSING_PAUSE = 0.3
CLOCK_SKEW = timedelta(minutes=2)
HISTORY_PAGE, HISTORY_PAGES = 200, 5
EVENT_TYPE = "stackwatch_message"
NO_PREVIEWS: Json = {"unfurl_links": False, "unfurl_media": False}
OTHER_PEOPLES_MESSAGES = (
    "Slack lets no bot post in people's own direct messages. Use a channel, or a direct message with the bot."
)


@asynccontextmanager
async def calling(seconds: float | None = None) -> AsyncIterator[None]:
    with classified():
        async with asyncio.timeout(seconds or CALL_SECONDS):
            yield


def proxy_for(url: str, proposed: str | None) -> str | None:
    """The SDK proposes the environment's proxy, and ignores NO_PROXY."""
    return None if proxy_bypass(urlsplit(url).hostname or "") else proposed


def mark_for(key: str) -> str:
    """Hashed, because the whole workspace can read metadata and a key may name a private repository."""
    return "sw-" + hashlib.sha256(key.encode()).hexdigest()[:32]


class SlackApi:
    """Takes tidy messages."""

    def __init__(self, token: str, url: str | None) -> None:
        base_url = f"{url.rstrip('/')}/" if url else AsyncWebClient.BASE_URL
        # By default the SDK sends again after a dropped connection, and so posts twice.
        self.client = AsyncWebClient(token, base_url, retry_handlers=[])
        self.client.proxy = proxy_for(base_url, self.client.proxy)
        self._bot_id: str | None = None

    async def post(
        self, channel: str, message: Message, key: str, thread: str | None = None, *, is_reply: bool = False
    ) -> str:
        """Metadata marks what the bot says of its own accord. A reply is found by its first block's id."""

        async def send(body: Json) -> AsyncSlackResponse:
            if is_reply:
                body.pop("metadata", None)
            return await self.client.chat_postMessage(channel=channel, thread_ts=thread, **body | NO_PREVIEWS)

        try:
            return str((await self._write(send, message, key, with_picture=True))["ts"])
        except SlackRefused as error:
            if channel.startswith("D") and error.code in ("channel_not_found", "not_in_channel"):
                raise NotDelivered(OTHER_PEOPLES_MESSAGES, Refusal.CHANNEL_CLOSED) from None
            raise

    async def edit(self, channel: str, ts: str, message: Message, key: str | None = None) -> None:
        async def send(body: Json) -> AsyncSlackResponse:
            # Left out, the old blocks would stay, and the text would be parsed as if a person had typed it.
            body = {"blocks": [], "parse": "none"} | body
            body.pop("mrkdwn", None)  # An edit cannot turn it off.
            return await self.client.chat_update(channel=channel, ts=ts, **body)

        # Slack takes an edit that names a new upload, and then shows a missing file.
        await self._write(send, message, key, with_picture=False)

    async def delete(self, channel: str, ts: str) -> None:
        async with calling():
            await self.client.chat_delete(channel=channel, ts=ts)

    async def unfurl(self, channel: str, ts: str, url: str, message: Message) -> None:
        async with calling():
            await self.client.chat_unfurl(channel=channel, ts=ts, unfurls={url: render.preview(message)})

    async def identify(self) -> AsyncSlackResponse:
        async with calling():
            identity = await self.client.auth_test()
        self._bot_id = identity.get("bot_id")
        if not self._bot_id:
            raise SlackRefused("not_allowed_token_type", "it is a user's token")
        return identity

    async def socket_url(self, app_token: str) -> str:
        try:
            async with calling():
                return str((await self.client.apps_connections_open(app_token=app_token))["url"])
        except SlackRefused as error:
            if error.refusal is not Refusal.BAD_TOKEN:
                raise
            raise NotDelivered(
                f"Slack refused SLACK_APP_TOKEN ({error.code}): under the app's Basic Information, "
                "make an app-level token (xapp-…) with the scope connections:write.",
                Refusal.BAD_TOKEN,
            ) from None

    async def find(self, channel: str, key: str, since: datetime, thread: str | None) -> str | None:
        try:
            async with calling():
                if not self._bot_id:
                    await self.identify()
                return await self._search(channel, mark_for(key), since - CLOCK_SKEW, thread)
        except SlackRefused as error:
            if error.code == "missing_scope" or error.refusal in (
                Refusal.CHANNEL_CLOSED,
                Refusal.TARGET_GONE,
            ):
                return None
            raise

    async def open_direct(self, user: str) -> str:
        async with calling():
            return str((await self.client.conversations_open(users=user))["channel"]["id"])

    async def time_zone(self, user: str) -> str | None:
        try:
            async with calling(3):
                found = await self.client.users_info(user=user)
        except NotDelivered:
            return None
        return (found.get("user") or {}).get("tz") or None

    async def _search(self, channel: str, mark: str, since: datetime, thread: str | None) -> str | None:
        query: Json = {"channel": channel, "oldest": f"{since.timestamp():.6f}", "limit": HISTORY_PAGE}
        query["include_all_metadata"] = True
        for _ in range(HISTORY_PAGES):
            if thread:
                page = await self.client.conversations_replies(ts=thread, **query)
            else:
                page = await self.client.conversations_history(**query)
            for message in page.get("messages") or ():
                if message.get("bot_id") == self._bot_id and mark in _marks_on(message):
                    return str(message["ts"])
            query["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
            if not query["cursor"]:
                break
        return None

    async def _write(
        self,
        send: Callable[[Json], Awaitable[AsyncSlackResponse]],
        message: Message,
        key: str | None,
        *,
        with_picture: bool,
    ) -> AsyncSlackResponse:
        """Send the richest form that Slack takes. A refused form was certainly not shown."""
        mark = mark_for(key) if key else None
        metadata = {"metadata": {"event_type": EVENT_TYPE, "event_payload": {"key": mark}}} if mark else {}
        async with calling():
            picture = await self._upload(message.grid) if message.grid and with_picture else None
            for shown in (picture, None) if picture else (None,):
                try:
                    with classified():
                        return await send(render.rich(message, mark, shown) | metadata)
                except SlackRefused as error:
                    if error.refusal is not Refusal.BAD_MESSAGE:
                        raise
                    log.warning("Slack refused a message, so a simpler one follows", code=error.code)
                    metadata = {} if "metadata" in error.code else metadata
            return await send(render.plain(message) | metadata)

    async def _upload(self, grid: Grid) -> str | None:
        """The id of the grid's picture, once a block can show it. It is shared only by that block."""
        try:
            async with calling(PICTURE_SECONDS):
                if not (png := await draw_grid(grid)):
                    return None
                uploaded = await self.client.files_upload_v2(file=png, filename="stack.png")
                file = str(uploaded["files"][0]["id"])
                # Until Slack has worked out a file's type, it refuses any block that names the file.
                while not (await self.client.files_info(file=file))["file"].get("mimetype"):  # noqa: ASYNC110
                    await asyncio.sleep(PROCESSING_PAUSE)
                return file
        except (NotDelivered, LookupError, TypeError) as error:
            log.info("the stack picture was not uploaded, so text stands in", reason=str(error))
            return None


def _marks_on(message: Json) -> list[object]:
    """Slack may drop metadata with only a warning, and plain text has no blocks, so either will do."""
    payload = (message.get("metadata") or {}).get("event_payload") or {}
    return [payload.get("key"), *(block.get("block_id") for block in message.get("blocks") or ())]
