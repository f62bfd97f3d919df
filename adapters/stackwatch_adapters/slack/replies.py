"""The way back to whoever typed a command or pressed a button."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from slack_sdk.webhook.async_client import AsyncWebhookClient

from stackwatch.app.commands.late_posts import shown_late
from stackwatch.model.errors import NotDelivered, Refusal
from stackwatch.model.message import Message
from stackwatch_adapters.rendering import tidy
from stackwatch_adapters.slack import render
from stackwatch_adapters.slack.api import NO_PREVIEWS, SlackApi, calling, proxy_for
from stackwatch_adapters.slack.render import Json


@dataclass(slots=True)
class SlackReply:
    """A response URL works in any channel, but cannot change what it sent nor show our picture.

    So a public reply that needs either is an ordinary message, wherever the bot may post one.
    """

    api: SlackApi
    command: str
    channel: str
    response_url: str
    public: bool
    replaces_clicked: bool = False
    thread: str | None = None
    _interim: str | None = None
    _find_interim: Callable[[], Awaitable[str | None]] | None = None  # Set if Slack did not confirm it.

    async def __call__(self, message: Message, *, private: bool = False, final: bool = True) -> None:
        message = tidy(message, self.command)
        if self.replaces_clicked and not private:
            await self._respond(message, {"replace_original": True})
            return
        public = self.public and not private
        if public and (self._interim or message.grid or not final):
            with suppress(NotDelivered):
                await self._write_in_channel(message, final)
                return
        how: Json = {"replace_original": False, "response_type": "in_channel" if public else "ephemeral"}
        await self._respond(message, how | ({"thread_ts": self.thread} if self.thread else {}))
        await self._delete_interim()

    async def _write_in_channel(self, message: Message, final: bool) -> None:
        if self._interim and not (final and message.grid):
            await self.api.edit(self.channel, self._interim, message)
            return
        key, since = secrets.token_hex(8), datetime.now(UTC)
        try:  # An edit can add no picture.
            posted = await self.api.post(self.channel, message, key, self.thread, is_reply=True)
        except NotDelivered as refused:
            look = partial(shown_late, refused, partial(self.api.find, self.channel, key, since, self.thread))
            if refused.refusal is Refusal.UNKNOWN and not final:  # The answer does not wait for it.
                self._find_interim = look
                return
            if not (posted := await look() or ""):
                raise
        await self._delete_interim()
        self._interim = posted

    async def _delete_interim(self) -> None:
        if interim := await self._find_interim() if self._find_interim else self._interim:
            with suppress(NotDelivered):
                await self.api.delete(self.channel, interim)

    async def _respond(self, message: Message, how: Json) -> None:
        # These URLs do not say reliably why they refuse, so any refusal earns one try in plain text.
        try:
            await self._send(render.rich(message) | how)
        except NotDelivered as refused:
            if refused.unanswered:  # It may yet appear, and there is no looking for it.
                raise
            await self._send(render.plain(message) | how)

    async def _send(self, body: Json) -> None:
        async with calling():
            hook = AsyncWebhookClient(self.response_url, retry_handlers=[])
            hook.proxy = proxy_for(self.response_url, hook.proxy)
            answer = await hook.send_dict(body | NO_PREVIEWS)
        if answer.status_code != 200 or '"ok":false' in (answer.body or "").replace(" ", ""):
            reason = f"HTTP {answer.status_code} {(answer.body or '')[:80]}"
            raise NotDelivered(f"Slack refused a reply ({reason}): ask again.", Refusal.BAD_MESSAGE)
