"""The metrics that are read from Redis when Prometheus asks."""

from datetime import datetime, timedelta

from prometheus_client import Gauge

from stackwatch.alerts.outages import TELL_OUTAGE_AFTER
from stackwatch.alerts.schedule import held_until
from stackwatch.app.core import Bot
from stackwatch.app.watching.outages import poll_source, watch_source
from stackwatch.app.watching.poll import last_poll
from stackwatch.app.watching.probes import FINISHED, RUNNING, last_probe
from stackwatch.model.watch import ChannelState

POLL_LAG = Gauge("stackwatch_poll_lag_seconds", "How overdue the most overdue poll or round of probes is")
WATCHES = Gauge("stackwatch_watches", "Subscriptions")
LOST_WATCHES = Gauge("stackwatch_lost_watches", "Watches lost in the last day as Redis was emptied")
DATA_SINCE = Gauge("stackwatch_data_since_seconds", "When Redis was last found empty, as a Unix time")
DATA_SINCE.set(float("nan"))  # Until Redis has answered, a zero would read as another beginning.
BLIND_WATCHES = Gauge("stackwatch_blind_watches", "Watches that could not be read for 15 minutes")
OUTBOX_DEPTH = Gauge("stackwatch_outbox_depth", "Messages not yet delivered")
OUTBOX_AGE = Gauge("stackwatch_outbox_age_seconds", "The age of the oldest message that no mute holds")
DEAD_LETTERS = Gauge("stackwatch_dead_letters", "Messages that were given up")


async def measure(bot: Bot) -> None:
    store, now = bot.store, bot.clock()
    lags = [await _longest_wait(bot, repo_id) - bot.config.poll for repo_id in await store.watches.repos()]
    POLL_LAG.set(max([timedelta(0), *lags]).total_seconds())
    WATCHES.set(await store.watches.count())
    LOST_WATCHES.set(await store.losses.count())
    DATA_SINCE.set(await store.losses.data_since() or float("nan"))
    channels = {state.channel.key: state for state in await store.channels.all()}
    blind = 0
    for key, state in channels.items():
        if sources := {
            name for name, outage in state.troubles.items() if now - outage.since >= TELL_OUTAGE_AFTER
        }:
            watches = (one.watch for one in await store.watches.of_channel(key))
            blind += sum(bool({watch_source(one), poll_source(one.repo.id)} & sources) for one in watches)
    BLIND_WATCHES.set(blind)
    depth, ages = 0, [timedelta(0)]
    for channel in await store.outbox.busy_channels():
        items = (await store.outbox.queued(channel)).values()
        depth += len(items)
        if channel not in channels or not _may_wait(channels[channel], now):
            ages += (now - item.written_at for item in items)
    OUTBOX_DEPTH.set(depth)
    OUTBOX_AGE.set(max(ages).total_seconds())
    DEAD_LETTERS.set(await store.outbox.count_dead())


def _may_wait(state: ChannelState, now: datetime) -> bool:
    """Whether a channel's messages are held by a mute, or by direct messages that only their owner can open."""
    return bool(held_until(state, now) or (state.paused and state.channel.user))


async def _longest_wait(bot: Bot, repo_id: int) -> timedelta:
    """The time since a repository's last poll, or for which one of its probes has not kept up with the polls."""
    now, mark = bot.clock(), await last_poll(bot, repo_id)
    if mark is None:
        watches = await bot.store.watches.of_repo(repo_id)
        return now - min((one.watch.created_at for one in watches), default=now)
    probes = [await last_probe(bot, repo_id, heads) for heads in (RUNNING, FINISHED)]
    return max([now - mark.probed_at, *(mark.listed_at - one.at for one in probes if one and mark.listed_at)])
