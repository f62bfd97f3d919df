"""The background work. Each task returns when it wants to run again, if it does."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta

import structlog
from redis.exceptions import RedisError

from stackwatch.app.collecting.background import collect, collected_repos
from stackwatch.app.core import Bot
from stackwatch.app.ports import Task
from stackwatch.app.watching.deliver import deliver, resume
from stackwatch.app.watching.outages import forget_outages
from stackwatch.app.watching.outdated import note_settings
from stackwatch.app.watching.poll import poll
from stackwatch.app.watching.refresh import refresh
from stackwatch.app.watching.send_digest import send_digest
from stackwatch.model.errors import UnreadableRecord
from stackwatch.model.outbox import Delivery, OutboxItem
from stackwatch.model.watch import PollRate
from stackwatch.store.codec import report_unreadable
from stackwatch.views.losses import watches_lost

SWEEP_EVERY = timedelta(seconds=10)
AFTER_REDIS_FAILS = timedelta(seconds=3)
AFTER_A_CRASH = timedelta(seconds=60)

log = structlog.get_logger()


async def start(bot: Bot) -> None:
    """Make changed settings count at once: the times of waiting tasks and a token's back-off come from the old."""
    await note_settings(bot)
    await bot.scheduler.wake(Task.COLLECT, "")
    for repo_id in await bot.store.watches.repos():
        await bot.scheduler.wake(Task.POLL, str(repo_id))
        for one in await bot.store.watches.of_repo(repo_id):
            if one.poll_state.attention is PollRate.EVERY_POLL:  # As is each whose cause is settling.
                await bot.scheduler.wake(Task.REFRESH, one.watch.id)
    for key in await bot.store.outbox.busy_channels():
        with suppress(UnreadableRecord):
            if (state := await bot.store.channels.find(key)) and state.paused:
                await resume(bot, state.channel)


async def sweep(bot: Bot, _: str) -> datetime:
    """Schedule again whatever a crash, an import or a full Redis left without its task."""
    await bot.store.cache.make_room()
    await _tell_of_losses(bot)
    for repo_id in await bot.store.watches.repos():
        await bot.scheduler.ensure(Task.POLL, str(repo_id))
    if await collected_repos(bot):
        await bot.scheduler.ensure(Task.COLLECT, "")
    for channel in await bot.store.outbox.busy_channels():
        # An outbox that waits out a mute may have gained an edit, which does not wait.
        await bot.scheduler.wake(Task.DELIVER, channel)
    if await bot.store.locks.first("digest-sweep", 6 * SWEEP_EVERY):
        for state in await bot.store.channels.all():
            if state.digest:
                await bot.scheduler.ensure(Task.DIGEST, state.channel.key)
            if (
                state.troubles
            ):  # One left behind by an ended watch would keep the next outage from being told.
                await forget_outages(bot, state.channel)
    return bot.clock() + SWEEP_EVERY


async def _tell_of_losses(bot: Bot) -> None:
    now = bot.clock()
    if channels := await bot.store.losses.look(now):
        log.error("Redis was emptied, and watches are lost: import a backup", channels=len(channels))
        key = f"lost-{now.timestamp():.0f}"
        await bot.store.outbox.add(
            [OutboxItem(one, Delivery.POST, key, watches_lost(), now) for one in channels]
        )


TASKS: dict[Task, Callable[[Bot, str], Awaitable[datetime | None]]] = {
    Task.POLL: poll,
    Task.REFRESH: refresh,
    Task.DELIVER: deliver,
    Task.DIGEST: send_digest,
    Task.COLLECT: collect,
    Task.SWEEP: sweep,
}


async def perform(bot: Bot, task: Task, key: str) -> datetime | None:
    try:
        return await TASKS[task](bot, key)
    except UnreadableRecord as problem:
        report_unreadable(problem)
        return None
    except RedisError as error:
        log.warning("Redis failed, so the task will run again", task=task.value, key=key, error=str(error))
        return bot.clock() + AFTER_REDIS_FAILS
    except Exception:
        log.exception("a task crashed, and will run again", task=task.value, key=key)
        return bot.clock() + AFTER_A_CRASH
