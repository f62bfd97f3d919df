"""What to do next with a channel's outbox."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from stackwatch.model.outbox import Delivery, OutboxItem

FIRST_BACKOFF = timedelta(seconds=1)
MOST_BACKOFF = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Revision:
    expected: Mapping[int, OutboxItem]
    revised: Mapping[int, OutboxItem]


def tidy(queue: Mapping[int, OutboxItem], *, holding: bool) -> Revision | None:
    """Fold each edit into the waiting item that it would overwrite, keep one digest, and mark what is held."""
    stale_digests = [number for number, item in queue.items() if item.digest][:-1]
    tidied: dict[int, OutboxItem] = {}
    latest: dict[str, int] = {}
    for number, item in queue.items():
        if number in stale_digests:
            continue
        earlier = latest.get(item.key)
        if item.delivery is Delivery.EDIT and earlier is not None and not tidied[earlier].maybe_sent_at:
            tidied[earlier] = replace(tidied[earlier], message=item.message)
            continue
        tidied[number] = replace(item, held=True) if holding and item.delivery is not Delivery.EDIT else item
        latest[item.key] = number
    changed = {number: item for number, item in queue.items() if tidied.get(number) != item}
    return (
        Revision(changed, {number: tidied[number] for number in changed if number in tidied})
        if changed
        else None
    )


def to_merge(queue: Mapping[int, OutboxItem]) -> dict[int, OutboxItem]:
    """Pick the held messages that go out as one catch-up, if there are several."""
    held = {
        number: item
        for number, item in queue.items()
        if item.held and not (item.maybe_sent_at or item.digest)
    }
    return held if len(held) > 1 else {}


def next_to_send(queue: Mapping[int, OutboxItem], *, holding: bool) -> int | None:
    """Pick the oldest item. Edits make no sound, so they pass what is held and give way to news."""
    loud = [number for number, item in queue.items() if item.delivery is not Delivery.EDIT]
    if loud and not holding:
        return loud[0]
    unsent = {queue[number].key for number in loud}
    return next((number for number, item in queue.items() if item.key not in unsent), None)


def backed_off(item: OutboxItem, now: datetime, retry_after: float | None) -> OutboxItem:
    wait = min(FIRST_BACKOFF * 2 ** min(item.attempts, 20), MOST_BACKOFF)
    return replace(
        item, attempts=item.attempts + 1, not_before=now + max(wait, timedelta(seconds=retry_after or 0))
    )
