"""Settings that are valid, and yet may not be what the operator wants."""

from collections.abc import Iterator, Sequence

from stackwatch.model.diagnosis import Diagnosis
from stackwatch_adapters.settings import Settings

SHORTEST_SECRET = 16


def examine_settings(settings: Settings) -> Iterator[Diagnosis]:
    yield Diagnosis("Settings", True, "Each one is valid.")
    if not (settings.slack_bot_token or settings.discord_token):
        detail = "No chat is set up, so only the terminal works. Set SLACK_BOT_TOKEN or DISCORD_TOKEN."
        yield Diagnosis("Chat", True, detail, warning=True)
    if settings.github_app_id and settings.github_token:
        detail = "GITHUB_TOKEN is not used, as an App is set too. Remove one of them."
        yield Diagnosis("GitHub sign-in", True, detail, warning=True)
    if settings.discord_token and not settings.discord_guilds and "*" in settings.rerun_users:
        detail = "Anyone in any Discord server that invites the bot may re-run jobs. Set DISCORD_GUILDS."
        yield Diagnosis("Re-runs", True, detail, warning=True)
    yield _webhook(settings)


def _webhook(settings: Settings) -> Diagnosis:
    name = "Webhook secret"
    if not settings.github_webhook_secret:
        return Diagnosis(name, True, f"There is none, so news is polled every {settings.poll_seconds:g} s.")
    if len(settings.github_webhook_secret.get_secret_value()) < SHORTEST_SECRET:
        detail = (
            "It is short enough to guess. Make one with `openssl rand -hex 32`, "
            "for both GITHUB_WEBHOOK_SECRET and GitHub."
        )
        return Diagnosis(name, True, detail, warning=True)
    return Diagnosis(name, True, "It is set. If GitHub has another, its Recent Deliveries page shows 401.")


def named_repos(settings: Settings) -> list[str]:
    """Names and globs: the only repositories that are served even when private."""
    return list(dict.fromkeys(filter(None, (settings.repo, *settings.repos))))


def is_glob(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def is_open_to_strangers(settings: Settings) -> bool:
    sees_private = settings.github_token or settings.github_app_id
    fenced = settings.discord_guilds or settings.private_channels
    return bool(sees_private and settings.discord_token and not fenced)


def exposure(maybe_private: Sequence[str]) -> Diagnosis:
    return Diagnosis(
        "Private repositories",
        True,
        f"Any Discord server that invites the bot can read what is private in {', '.join(maybe_private)}. "
        "Set DISCORD_GUILDS or STACKWATCH_PRIVATE_CHANNELS.",
        warning=True,
    )
