"""One Slack workspace, as the rest of the program sees it."""

import asyncio
from contextlib import suppress
from datetime import datetime

import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import SignatureVerifier

from stackwatch.app.ports import Commands
from stackwatch.model.diagnosis import Diagnosis
from stackwatch.model.errors import BadCall
from stackwatch.model.message import Message
from stackwatch_adapters.listening import InFlight, stay_connected
from stackwatch_adapters.rendering import tidy
from stackwatch_adapters.slack.api import SlackApi, calling, proxy_for
from stackwatch_adapters.slack.checks import NO_WAY_IN, diagnose
from stackwatch_adapters.slack.listeners import bolt_app

log = structlog.get_logger()

PING_SECONDS = 5.0
CLOSE_SECONDS = 2.0
MISSED_PINGS = 3


class SlackChat:
    def __init__(
        self,
        bot_token: str,
        *,
        app_token: str | None = None,
        signing_secret: str | None = None,
        api_url: str | None = None,
        command: str = "/ci",
        unfurl: bool = False,
    ) -> None:
        self._api = SlackApi(bot_token, api_url)
        self._app_token = app_token
        self._verifier = SignatureVerifier(signing_secret) if signing_secret else None
        self._command = "/" + command.lstrip("/")
        self._unfurl = unfurl
        self._in_flight = InFlight()
        self._app: AsyncApp | None = None

    async def post(self, channel: str, message: Message, key: str, thread: str | None = None) -> str:
        return await self._api.post(channel, tidy(message, self._command), key, thread)

    async def edit(self, channel: str, message_id: str, message: Message, key: str) -> None:
        await self._api.edit(channel, message_id, tidy(message, self._command), key)

    async def find(self, channel: str, key: str, since: datetime, thread: str | None = None) -> str | None:
        return await self._api.find(channel, key, since, thread)

    async def open_direct(self, user: str) -> str:
        return await self._api.open_direct(user)

    async def time_zone(self, user: str) -> str | None:
        return await self._api.time_zone(user)

    async def listen(self, commands: Commands) -> None:
        """Take commands until cancelled. Outages are waited out; a refused token is a `Problem`."""
        if not (self._app_token or self._verifier):
            raise BadCall(NO_WAY_IN)
        app = self._app = bolt_app(
            commands, self._api, self._in_flight, command=self._command, unfurl=self._unfurl
        )
        try:
            await stay_connected("slack", lambda: self._session(app))
        finally:
            self._app = None
            await self._in_flight.drain()

    async def events(self, request: web.Request) -> web.Response:
        """Serves POST /slack/events."""
        if not self._verifier:
            return web.Response(
                status=404, text="Set SLACK_SIGNING_SECRET to take Slack's requests over HTTP."
            )
        if not self._is_signed(self._verifier, await request.read(), request):
            return web.Response(status=401, text="The signature is missing, wrong or over five minutes old.")
        if not self._app:
            return web.Response(status=503, text="Stackwatch is not listening to Slack. Its log says why.")
        try:
            parsed = await to_bolt_request(request)
        except (ValueError, LookupError, TypeError, AttributeError):
            return web.Response(status=400, text="The body is not a request from Slack.")
        return await to_aiohttp_response(await self._app.async_dispatch(parsed))

    async def check(self) -> list[Diagnosis]:
        return await diagnose(self._api, self._app_token, signed=bool(self._verifier), unfurl=self._unfurl)

    async def close(self) -> None:
        await self._in_flight.drain()

    @staticmethod
    def _is_signed(verifier: SignatureVerifier, body: bytes, request: web.Request) -> bool:
        try:
            return verifier.is_valid_request(body, dict(request.headers))
        except (ValueError, TypeError, OverflowError):  # The SDK trusts the headers to be well formed.
            return False

    async def _session(self, app: AsyncApp) -> None:
        await self._api.identify()
        if self._app_token:
            await self._hold_socket(app, self._app_token)
        else:
            log.info("listening to Slack", over="HTTP")
            await asyncio.Event().wait()

    async def _hold_socket(self, app: AsyncApp, app_token: str) -> None:
        """The SDK mends a dropped socket, but would try a dead URL or token for ever. Then we start over."""
        url = await self._api.socket_url(app_token)
        socket = AsyncSocketModeHandler(app, app_token, ping_interval=PING_SECONDS).client
        socket.wss_uri, socket.proxy = url, proxy_for(url, socket.proxy)
        try:
            async with calling():
                await socket.connect()  # type: ignore[no-untyped-call]
            log.info("listening to Slack", over="Socket Mode")
            missed = 0
            while missed < MISSED_PINGS:
                await asyncio.sleep(PING_SECONDS)
                missed = 0 if await socket.is_connected() else missed + 1
        finally:
            # On a dead network the goodbye goes unanswered, and the second call finishes the clearing up.
            for _ in range(2):
                with suppress(TimeoutError):
                    async with asyncio.timeout(CLOSE_SECONDS):
                        await socket.close()  # type: ignore[no-untyped-call]
                    break
