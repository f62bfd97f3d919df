"""Every command, one row each: its word, its metric label, its handler, who sees the reply and who may use it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from stackwatch.app.commands import digests, known, people, preferences, subscriptions
from stackwatch.app.commands.call import Call
from stackwatch.app.commands.queries import ask
from stackwatch.app.commands.rerun import rerun
from stackwatch.app.watching.outdated import follow_answer
from stackwatch.model import commands
from stackwatch.model.message import Message
from stackwatch.views.help import help_


@dataclass(frozen=True, slots=True, kw_only=True)
class Verb:
    word: str  # What is typed first.
    label: str  # Of the metric `stackwatch_command_seconds`, and so released.
    handler: Callable[[Call, Any], Awaitable[Message]]
    manages: bool  # It changes what the channel is told, which takes the permission to manage the channel.
    private: bool = False  # Only the one who asked sees the reply.
    private_on_click: bool = False  # The same, when a button drills down.
    takes_pull: bool = False  # Completion offers PRs after it.
    suggestions: tuple[str, ...] = ()  # Whole commands that completion offers.


async def _query(call: Call, query: commands.Query) -> Message:
    answer = await ask(call.asker, query)
    await follow_answer(call.bot, answer.pulls)
    if isinstance(query, commands.ShowPull) and query.refresh:
        await subscriptions.refresh_cards(call.bot, answer.pulls[0])
    return answer.message


async def _mine(call: Call, query: commands.ShowMine) -> Message:
    return await _query(call, await preferences.with_login(call.bot, call.request, query))


async def _help(call: Call, command: commands.Help) -> Message:
    return help_(command.verb)


# Completion keeps this order.
VERBS: dict[type, Verb] = {
    commands.ShowPull: Verb(
        word="refresh", label="show_pull", handler=_query, manages=False, takes_pull=True
    ),
    commands.ShowWhy: Verb(
        word="why", label="show_why", handler=_query, manages=False, private_on_click=True, takes_pull=True
    ),
    commands.ShowCause: Verb(word="why", label="show_why", handler=_query, manages=False),
    commands.ShowLink: Verb(word="refresh", label="show_link", handler=_query, manages=False),
    commands.ShowStack: Verb(
        word="stack",
        label="show_stack",
        handler=_query,
        manages=False,
        private_on_click=True,
        takes_pull=True,
    ),
    commands.ShowTrunk: Verb(
        word="trunk", label="show_trunk", handler=_query, manages=False, suggestions=("trunk",)
    ),
    commands.ShowMine: Verb(
        word="mine", label="show_mine", handler=_mine, manages=False, private=True, suggestions=("mine",)
    ),
    commands.ListWatches: Verb(
        word="list",
        label="list_watches",
        handler=subscriptions.list_watches,
        manages=False,
        private=True,
        suggestions=("list",),
    ),
    commands.Help: Verb(
        word="help", label="help", handler=_help, manages=False, private=True, suggestions=("help",)
    ),
    commands.ShowBreaks: Verb(
        word="breaks",
        label="show_breaks",
        handler=_query,
        manages=False,
        takes_pull=True,
        suggestions=("breaks",),
    ),
    commands.ShowFlaky: Verb(
        word="flaky", label="show_flaky", handler=_query, manages=False, suggestions=("flaky",)
    ),
    commands.ShowHistory: Verb(word="history", label="show_history", handler=_query, manages=False),
    commands.StartWatch: Verb(
        word="watch",
        label="start_watch",
        handler=subscriptions.start_watch,
        manages=True,
        private=True,
        takes_pull=True,
        suggestions=("watch trunk", "watch repo"),
    ),
    commands.EndWatch: Verb(
        word="unwatch", label="end_watch", handler=subscriptions.end_watch, manages=True, takes_pull=True
    ),
    commands.DigestNow: Verb(
        word="digest",
        label="digest_now",
        handler=digests.digest_now,
        manages=False,
        suggestions=("digest now",),
    ),
    commands.ScheduleDigest: Verb(
        word="digest", label="schedule_digest", handler=digests.schedule_digest, manages=True
    ),
    commands.DigestOff: Verb(
        word="digest", label="digest_off", handler=digests.schedule_digest, manages=True
    ),
    commands.Mute: Verb(
        word="mute", label="mute", handler=preferences.mute, manages=True, suggestions=("mute 2h",)
    ),
    commands.Unmute: Verb(
        word="unmute", label="unmute", handler=preferences.unmute, manages=True, suggestions=("unmute",)
    ),
    commands.SetQuiet: Verb(word="quiet", label="set_quiet", handler=preferences.set_quiet, manages=True),
    commands.QuietOff: Verb(word="quiet", label="quiet_off", handler=preferences.set_quiet, manages=True),
    commands.LinkMe: Verb(word="me", label="link_me", handler=people.link, manages=False, private=True),
    commands.UnlinkMe: Verb(word="me", label="unlink_me", handler=people.unlink, manages=False, private=True),
    commands.Notify: Verb(
        word="notify", label="notify", handler=people.notify, manages=False, private=True, takes_pull=True
    ),
    commands.NotifyOff: Verb(
        word="notify", label="notify_off", handler=people.notify_off, manages=False, private=True
    ),
    commands.Take: Verb(word="take", label="take", handler=people.take, manages=False, private_on_click=True),
    commands.SetMentions: Verb(
        word="mentions", label="set_mentions", handler=preferences.set_mentions, manages=False, private=True
    ),
    commands.Rerun: Verb(word="rerun", label="rerun", handler=rerun, manages=False, takes_pull=True),
    commands.Settle: Verb(word="rerun", label="settle", handler=rerun, manages=False, private=True),
    commands.MarkKnown: Verb(word="known", label="mark_known", handler=known.mark, manages=True),
    commands.UnmarkKnown: Verb(word="known", label="unmark_known", handler=known.unmark, manages=True),
    commands.ListKnown: Verb(
        word="known", label="list_known", handler=known.list_known, manages=False, private=True
    ),
    commands.SetRepo: Verb(
        word="repo", label="set_repo", handler=subscriptions.set_repo, manages=True, suggestions=("repo",)
    ),
}
