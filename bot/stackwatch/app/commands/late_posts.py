"""Looking for a post that a command made and the chat did not confirm. The outbox does the same for news."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from stackwatch.app.watching.deliver import SHOWS_AFTER_AN_ERROR, SHOWS_IF_UNANSWERED
from stackwatch.model.errors import NotDelivered, Refusal

LOOKS = 8


async def shown_late(refused: NotDelivered, find: Callable[[], Awaitable[str | None]]) -> str | None:
    """Look for the post for as long as it may yet appear, and return its id."""
    if refused.refusal is not Refusal.UNKNOWN:
        return None
    lasts = SHOWS_IF_UNANSWERED if refused.unanswered else SHOWS_AFTER_AN_ERROR
    for look in range(LOOKS):
        await pause(lasts.total_seconds() * look / sum(range(LOOKS)))
        with suppress(NotDelivered):
            if found := await find():
                return found
    return None


async def pause(seconds: float) -> None:
    await asyncio.sleep(seconds)
