"""What Discord sends us: each is acknowledged at once, and then handed to the core."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import discord
import structlog
from discord import app_commands

from stackwatch.app.ports import Commands
from stackwatch.model.chat import Channel, Request
from stackwatch.model.errors import NotDelivered
from stackwatch_adapters.discord.replies import DiscordReply
from stackwatch_adapters.listening import InFlight, forward, notice
from stackwatch_adapters.rendering import clip

log = structlog.get_logger()

COMPLETION_SECONDS = 2.0
MAX_CHOICES, MAX_CHOICE = 25, 100
DESCRIPTION = "What broke in a pull request's CI, whose it is, and what to do"
OPTION_DESCRIPTION = "A PR's number or link, or: stack, why, breaks, trunk, mine, watch, digest, help"
NOT_SERVED = "Stackwatch does not answer in this server. Its operator can add the server to DISCORD_GUILDS."
# After a paste or a change of channel, Discord sends a suggestion's label in place of its value.
PULLS_LABEL = re.compile(r"((?:\w+ )?\d+) ·(?: |$)")

# There is no voice here, so there is no need to hear that its libraries are missing.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class Gateway(discord.Client):
    """One connection. A closed client cannot be opened again, so each session makes its own."""

    def __init__(
        self,
        commands: Commands,
        in_flight: InFlight,
        *,
        command: str,
        guilds: frozenset[str],
        proxy: str | None = None,
    ) -> None:
        super().__init__(
            intents=discord.Intents(guilds=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            proxy=proxy,
            max_ratelimit_timeout=30,
        )
        self._commands, self._in_flight, self._command, self._served = commands, in_flight, command, guilds
        self.tree = app_commands.CommandTree(
            self,
            allowed_contexts=app_commands.AppCommandContext(guild=True),
            allowed_installs=app_commands.AppInstallationType(guild=True),
        )

        # One free-text option, because a command with subcommands cannot be run with a bare number.
        @self.tree.command(name=command, description=DESCRIPTION)
        @app_commands.describe(what=OPTION_DESCRIPTION)
        async def ask(interaction: discord.Interaction, what: str) -> None:
            label = PULLS_LABEL.match(what)
            in_flight.start(self._answer(interaction, label[1] if label else what, clicked=False))

        @ask.autocomplete("what")
        async def complete(interaction: discord.Interaction, typed: str) -> list[app_commands.Choice[str]]:
            return await self._choices(interaction, typed)

    async def setup_hook(self) -> None:
        """Register the command if it has changed. Discord rations registrations by the day."""
        assert self.application_id
        wanted = [_essence(command.to_dict(self.tree)) for command in self.tree.get_commands()]
        if wanted != [_essence(found) for found in await self.http.get_global_commands(self.application_id)]:
            try:
                await self.tree.sync()
            except (discord.HTTPException, discord.RateLimited) as error:
                if isinstance(error, discord.DiscordServerError):
                    raise
                # Buttons and an older definition still work, which beats not connecting.
                log.error("Discord did not register the command", command=self._command, reason=str(error))

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """discord.py announces `ready` from a timer that outlives `close`, and then fails with a traceback."""
        if not self.is_closed():
            super().dispatch(event, *args, **kwargs)

    async def on_ready(self) -> None:
        log.info("listening to Discord", servers=len(self.guilds))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        data: Mapping[str, Any] = interaction.data or {}
        if interaction.type is discord.InteractionType.component:
            self._in_flight.start(self._answer(interaction, data["custom_id"], clicked=True))

    def _serves(self, interaction: discord.Interaction) -> bool:
        """A button in a direct message has no server. The core judges it by the one where it was asked for."""
        return not self._served or interaction.guild_id is None or str(interaction.guild_id) in self._served

    async def _answer(self, interaction: discord.Interaction, text: str, *, clicked: bool) -> None:
        rights = interaction.permissions
        may_manage = rights.administrator or rights.manage_channels or rights.manage_messages
        is_unvouched = not self._served and len(self.guilds) > 1
        request = Request(
            _channel(interaction), str(interaction.user.id), text, clicked, may_manage, is_unvouched
        )
        served = self._serves(interaction)
        reply = DiscordReply(interaction, f"/{self._command}", served and self._commands.is_public(request))
        reply.replaces_clicked = served and clicked and text.startswith("refresh:")
        try:
            await reply.acknowledge()
            if not served:
                await reply(notice(NOT_SERVED), private=True)
                return
        except NotDelivered as error:
            # During a handover two replicas hear the same interaction, and only the first may act on it.
            log.info("an interaction was not taken", channel=request.channel.key, reason=str(error))
            return
        await forward(self._commands, request, reply)

    async def _choices(self, interaction: discord.Interaction, typed: str) -> list[app_commands.Choice[str]]:
        if self._serves(interaction):
            with suppress(TimeoutError):
                async with asyncio.timeout(COMPLETION_SECONDS):
                    offered = await self._commands.complete(_channel(interaction), typed)
                return [
                    app_commands.Choice(name=_label(label) or text, value=text)
                    for label, text in offered
                    if 0 < len(text) <= MAX_CHOICE  # A command cut short would be another command.
                ][:MAX_CHOICES]
        return []


def _label(text: str) -> str:
    text = " ".join(text.split())
    wide = sum(ord(character) > 0xFFFF for character in text[:MAX_CHOICE])
    return clip(text, max(MAX_CHOICE - wide, MAX_CHOICE // 2))


def _channel(interaction: discord.Interaction) -> Channel:
    server = str(interaction.guild_id) if interaction.guild_id else None
    return Channel("discord", str(interaction.channel_id), server)


def _essence(command: Mapping[str, Any]) -> object:
    """What we choose of a definition. Discord adds fields of its own, and leaves out those that are false."""
    options = [
        [option.get(field) or None for field in ("name", "description", "type", "required", "autocomplete")]
        for option in command.get("options") or ()
    ]
    return [command.get(field) for field in ("name", "description", "contexts", "integration_types")], options
