"""Sharing downloads fairly, so that one reading's slow logs hold up no other's."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from stackwatch.store.limiter import Priority

SHARED_LANES = {Priority.URGENT: 19, Priority.BACKGROUND: 6, Priority.IDLE: 2, Priority.SPARE: 1}


class Reading(Protocol):
    priority: Priority


class Downloads:
    """Every reading has one lane of its own. A shared lane goes to whichever waits with the fewest."""

    def __init__(self) -> None:
        self._held: dict[Priority, Counter[Reading]] = {priority: Counter() for priority in Priority}
        self._waiting: dict[asyncio.Event, Reading] = {}

    @asynccontextmanager
    async def enter(self, reading: Reading) -> AsyncIterator[None]:
        turn, held = asyncio.Event(), self._held[reading.priority]
        self._waiting[turn] = reading
        try:
            self._hand_out(reading.priority)
            await turn.wait()
            yield
        finally:
            if self._waiting.pop(turn, None) is None:
                held -= Counter([reading])
                self._hand_out(reading.priority)

    def _hand_out(self, priority: Priority) -> None:
        held = self._held[priority]
        while turns := [turn for turn, reading in self._waiting.items() if reading.priority is priority]:
            turn = min(turns, key=lambda turn: held[self._waiting[turn]])
            if held[self._waiting[turn]] and held.total() - len(held) >= SHARED_LANES[priority]:
                return
            held[self._waiting.pop(turn)] += 1
            turn.set()
