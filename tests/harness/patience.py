"""Limits on real time. In a test they only end a hang, so none is near what a busy machine needs."""

import asyncio
import importlib

PATIENCE = 240

# The product's own limits on waiting for a service. A test of one of them lowers it again.
LIMITS = (
    "stackwatch.store.connection.PATIENCE_SECONDS",
    "stackwatch.app.commands.dispatch.COMPLETION_SECONDS",
    "stackwatch_adapters.discord.gateway.COMPLETION_SECONDS",
    "stackwatch_adapters.discord.refusals.CALL_SECONDS",
    "stackwatch_adapters.discord.sending.PICTURE_SECONDS",
    "stackwatch_adapters.slack.api.CALL_SECONDS",
    "stackwatch_adapters.slack.api.PICTURE_SECONDS",
    "stackwatch_adapters.terminal.checkout.PATIENCE_SECONDS",
)
# For `Patience`, in the GitHub client.
WITH_GITHUB = {"silence": PATIENCE, "retrying": PATIENCE, "pauses": (0, 0)}


def lift_limits(monkeypatch):
    for limit in LIMITS:
        module, _, name = limit.rpartition(".")
        monkeypatch.setattr(importlib.import_module(module), name, PATIENCE)
    monkeypatch.setattr("stackwatch.app.commands.late_posts.pause", lambda seconds: asyncio.sleep(0))
