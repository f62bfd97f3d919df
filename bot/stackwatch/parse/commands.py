"""The grammar of `/ci`. Whatever does not fit gets one sentence that says how to mend it."""

import re
from collections.abc import Callable
from dataclasses import replace

from stackwatch.model import commands as ask
from stackwatch.model.commands import Command, PullRef, Topic, TrunkRef
from stackwatch.model.errors import BadCall
from stackwatch.parse import times
from stackwatch.parse.arguments import (
    TOPICS,
    TRUNK_WORDS,
    Words,
    assumed_pull,
    named_pull,
    names_pull,
    not_a_pull,
    optional_link,
    optional_repo,
    refuse_second_pull,
    take_branch,
    take_login,
    take_pull,
    take_repo,
    take_target,
    take_trunk,
)
from stackwatch.parse.refs import repo_name
from stackwatch.parse.text import echo
from stackwatch.parse.words import bare, nearest, split_words, unwrapped

MAX_COMMAND_CHARS = 1_000
MAX_NOTE_CHARS = 200

_CAUSE_ID = re.compile(r"[a-z][a-z0-9]{4}", re.ASCII | re.IGNORECASE)
# With no verb or PR to say that it is one, an id must have its digit.
_LONE_ID = re.compile(r"[a-z][2-9][a-z2-9]{3}", re.ASCII | re.IGNORECASE)
_SOURCE_FILE = re.compile(r"[^/]+/[^/]+\.(?:pyi?|c|cc|cpp|cu|h|hpp|rs|go|java|tsx?|sh|ya?ml|toml)")
# A length of time before a note, or as one word after it.
_LENGTHS = (
    re.compile(r"^(?:for )?(?P<length>\d+ ?(?P<unit>[a-z]+))(?!\S)", re.ASCII | re.IGNORECASE),
    re.compile(r" (?P<length>\d+(?P<unit>[a-z]+))$", re.ASCII | re.IGNORECASE),
)
_TAKE_A_PULL = ("stack", "why", "breaks", "watch", "unwatch", "refresh", "rerun", "notify")
_ON = ("on", "yes", "enable")
_OFF = ("off", "no", "disable", "stop", "cancel")
_WEEKDAYS = ("weekdays", "weekday", "workdays", "mon-fri")
# They have an id's shape, but muting a cause of that name would do nothing.
_NOT_IDS = ("trunk", "stack", "flaky", "infra", "today", "until")


def parse_command(text: str, *, default_pull: PullRef | None = None) -> Command:
    if len(text) > MAX_COMMAND_CHARS:
        raise BadCall(f"That is too long for a command: keep it to {MAX_COMMAND_CHARS:,} characters.")
    words = Words(split_words(text), default_pull)
    words.accept("/ci")
    if not words.left:
        return ask.ShowPull(default_pull) if default_pull else ask.Help()
    command = _verb(words)(words)
    words.finish()
    return command


def parse_pull(text: str) -> PullRef | None:
    """The PR that `text` names, if it holds nothing else."""
    words = Words(split_words(text) if len(text) <= MAX_COMMAND_CHARS else [], None)
    pull = named_pull(words)
    return None if words.left else pull


def _verb(words: Words) -> Callable[[Words], Command]:
    word = words.peek() or words.left[0]
    if read := _SPELLINGS.get(word.lower()):
        words.take()
        return read
    if names_pull(words.left) or re.search(r"[#/]|^\d", word) or word.lower() == "branch":
        return _show
    if _LONE_ID.fullmatch(word):
        return _why
    if meant := nearest(word, _SPELLINGS):
        raise BadCall(f"I don't know {echo(word)}: did you mean “{meant}”?")
    raise BadCall(f"I don't know {echo(word)}: give a PR's number or link, or see “help”.")


def _show(words: Words) -> Command:
    if words.accept("branch"):
        return ask.ShowLink(branch=take_branch(words), repo=optional_repo(words))
    if link := optional_link(words):
        return link
    pull = take_pull(words, "status")
    if (verb := words.peek().lower()) in _TAKE_A_PULL:
        raise BadCall(f"The verb comes first: did you mean “{verb} {pull.repo or ''}#{pull.number}”?")
    return ask.ShowPull(pull)


def _why(words: Words) -> Command:
    if link := optional_link(words):
        return replace(link, why=True)
    if len(words.left) == 1 and _LONE_ID.fullmatch(words.peek()) and not words.default_pull:
        return ask.ShowCause(words.take().lower())
    return ask.ShowWhy(_why_target(words), _cause_words(words))


def _rerun(words: Words) -> Command:
    pull, cause = take_pull(words, "rerun"), _cause_words(words)
    return ask.Settle(pull, cause) if cause else ask.Rerun(pull)


def _cause_words(words: Words) -> str | None:
    cause = unwrapped(" ".join(words.left))
    words.left.clear()
    return cause.lower() if _CAUSE_ID.fullmatch(cause) else cause or None


def _why_target(words: Words) -> PullRef | TrunkRef:
    if len(words.left) > 1 and words.accept("branch"):
        return TrunkRef(None, take_branch(words))
    if words.accept(*TRUNK_WORDS):
        # `tests/test_env.py` has a repository's shape, but here it names a cause.
        names_repo = repo_name(words.peek()) and not _SOURCE_FILE.fullmatch(words.peek())
        repo = take_repo(words) if names_repo else None
        return TrunkRef(repo, take_branch(words) if len(words.left) > 1 and words.accept("branch") else None)
    if pull := named_pull(words):
        # A plain number may be words from a title, such as 404.
        if not words.peek().isdigit():
            refuse_second_pull(pull, words.left[:1])
        return pull
    if re.search(r"#|://|^\d", words.peek()) or nearest(words.peek(), ["trunk"], cutoff=0.8):
        raise not_a_pull(words.take(), "why", ["trunk"])
    return assumed_pull(words, "why")


def _breaks(words: Words) -> Command:
    if not words.left or words.accept(*TRUNK_WORDS) or words.peek().lower() == "branch":
        return ask.ShowBreaks(take_trunk(words))
    return ask.ShowBreaks(take_pull(words, "breaks", keywords=["trunk"]))


def _history(words: Words) -> Command:
    # Many a test's id has a repository's shape, so the repository comes last, after “in”.
    repo = repo_name(bare(words.left[-1])) if words.left[1:-1][-1:] == ["in"] else None
    if repo and _SOURCE_FILE.fullmatch(repo):
        repo = None
    wanted = unwrapped(" ".join(words.left[: -2 if repo else None]))
    words.left.clear()
    if not wanted:
        raise BadCall("Name a test, a cause's id or words from an error, as in “history test_reset”.")
    return ask.ShowHistory(wanted, repo)


def _watch(words: Words) -> Command:
    target = take_target(words, "watch")
    if not words.left:
        return ask.StartWatch(target)
    named = " ".join(words.take_all(but=("only", "and", "graph"))).replace(",", " ").split()
    if not named:
        raise BadCall("Say what to watch after “only”: any of breaks, trunk and failures.")
    return ask.StartWatch(target, frozenset(map(_topic, named)))


def _topic(word: str) -> Topic:
    if topic := TOPICS.get(word.lower().removeprefix("graph-")):
        return topic
    if meant := nearest(word, TOPICS):
        raise BadCall(f"I can't watch only {echo(word)}: did you mean “{TOPICS[meant]}”?")
    raise BadCall(f"I can't watch only {echo(word)}: choose from breaks, trunk and failures.")


def _unwatch(words: Words) -> Command:
    return ask.EndWatch(None if words.accept("all", "everything") else take_target(words, "unwatch", "all"))


def _me(words: Words) -> Command:
    if words.accept("off"):
        return ask.UnlinkMe()
    return ask.LinkMe(take_login(words) if words.left else None)


def _notify(words: Words) -> Command:
    words.accept("me")
    return (
        ask.NotifyOff() if words.accept(*_OFF) else ask.Notify(take_pull(words, "notify", keywords=["off"]))
    )


def _take(words: Words) -> Command:
    if not (words.left and _CAUSE_ID.fullmatch(words.peek())):
        raise BadCall("Name the cause that you are on by the id in its alert, as in “take k3f9a”.")
    return ask.Take(words.take().lower())


def _mentions(words: Words) -> Command:
    if words.accept(*_ON):
        return ask.SetMentions(on=True)
    if words.accept(*_OFF):
        return ask.SetMentions(on=False)
    raise BadCall("Do you mean “mentions on” or “mentions off”?")


def _digest(words: Words) -> Command:
    if words.accept("now"):
        return ask.DigestNow()
    if words.accept(*_OFF):
        return ask.DigestOff()
    text = " ".join(words.take_all(but=("at", "in", "on", "daily", "every", "day", "only")))
    found = times.take_time(text)
    if found is None:
        if meant := nearest(text, ("now", "off"), cutoff=0.6):
            raise BadCall(f"{echo(text)} is not a time of day: did you mean “digest {meant}”?")
        problem = f"{echo(text)} has no time of day" if text else "The digest needs a time of day"
        raise BadCall(f"{problem}: try “digest 09:00 Europe/Paris”, “digest now” or “digest off”.")
    at, rest = found[0], found[1].split()
    place = [word for word in rest if word.lower() not in _WEEKDAYS]
    for word in place:
        if nearest(word, ["weekdays"], cutoff=0.6):
            raise BadCall(f"The digest can't run on {echo(word)}: did you mean “weekdays”?")
    return ask.ScheduleDigest(at, _zone(place), weekdays=len(place) < len(rest))


def _quiet(words: Words) -> Command:
    words.accept("hours")
    if words.accept(*_OFF):
        return ask.QuietOff()
    found = times.take_hours(" ".join(words.take_all(but=("from", "in"))))
    if found is None:
        raise BadCall("Quiet hours need a start and an end: try “quiet 22:00-08:00” or “quiet off”.")
    start, end, rest = found
    if start == end:
        raise BadCall("Quiet hours can't end when they start: change one, or use “mute” to silence all day.")
    return ask.SetQuiet(start, end, _zone(rest.split()))


def _zone(place: list[str]) -> str | None:
    return times.zone(" ".join(place)) if place else None


def _mute(words: Words) -> Command:
    if words.accept("off"):
        return ask.Unmute()
    words.accept("all", "channel")
    given = words.take_all(but=["for"])
    cause = None
    if given and given[0][0].isalpha() and given[0].lower() not in ("a", "an"):
        cause = _cause_id(given.pop(0))
    elif len(given) > 1 and _CAUSE_ID.fullmatch(given[-1]) and not times.is_unit(given[-1]):
        cause = _cause_id(given.pop())
    return ask.Mute(cause, times.duration(" ".join(given)) if given else None)


def _known(words: Words) -> Command:
    if not words.left:
        return ask.ListKnown()
    is_off = words.accept("off")
    if not (words.left and _CAUSE_ID.fullmatch(words.peek())):
        raise BadCall("Name the cause by its id, as in “known k3f9a 30d a note” or “known off k3f9a”.")
    cause = words.take().lower()
    if is_off or (len(words.left) == 1 and words.accept("off")):
        return ask.UnmarkKnown(cause)
    text = " ".join(words.left)
    words.left.clear()
    length = next(
        (one for form in _LENGTHS if (one := form.search(text)) and times.is_unit(one["unit"])), None
    )
    note = unwrapped((f"{text[: length.start()]} {text[length.end() :]}" if length else text).strip())
    if len(note) > MAX_NOTE_CHARS:
        raise BadCall(f"That note is too long: keep it to {MAX_NOTE_CHARS} characters.")
    return ask.MarkKnown(cause, times.duration(length["length"]) if length else None, note)


def _unmute(words: Words) -> Command:
    words.accept("all", "channel")
    return ask.Unmute(_cause_id(words.take()) if words.left else None)


def _cause_id(word: str) -> str:
    if _CAUSE_ID.fullmatch(word) and word.lower() not in _NOT_IDS:
        return word.lower()
    raise BadCall(f"{echo(word)} is not a cause's id: copy one like k3f9a from “why”, or leave it out.")


def _help(words: Words) -> Command:
    """Words that are no verb get the general help, which lists them all."""
    word = words.peek().lower()
    words.left.clear()
    read = _SPELLINGS.get(word if word in _SPELLINGS else nearest(word, _SPELLINGS) or "")
    if read is _show or word == "pr":
        return ask.Help("refresh")
    return ask.Help(next((verb for verb, reads in _VERBS.items() if reads is read), None))


_VERBS: dict[str, Callable[[Words], Command]] = {
    "stack": lambda words: ask.ShowStack(take_pull(words, "stack")),
    "why": _why,
    "breaks": _breaks,
    "trunk": lambda words: ask.ShowTrunk(take_trunk(words)),
    "mine": lambda words: ask.ShowMine(take_login(words) if words.left else None),
    "flaky": lambda words: ask.ShowFlaky(take_repo(words) if words.left else None),
    "history": _history,
    "refresh": lambda words: ask.ShowPull(take_pull(words, "refresh"), refresh=True),
    "watch": _watch,
    "unwatch": _unwatch,
    "list": lambda _: ask.ListWatches(),
    "digest": _digest,
    "mute": _mute,
    "unmute": _unmute,
    "quiet": _quiet,
    "me": _me,
    "notify": _notify,
    "take": _take,
    "mentions": _mentions,
    "known": _known,
    "rerun": _rerun,
    "repo": lambda words: ask.SetRepo(take_repo(words) if words.left else None),
    "help": _help,
}
_ALIASES = {
    "trunk": ("main", "master"),
    "flaky": ("flakes",),
    "watch": ("subscribe",),
    "unwatch": ("unsubscribe",),
    "list": ("ls", "watches", "subscriptions"),
    "rerun": ("re-run", "retry"),
    "repo": ("repository",),
    "help": ("?", "-h", "--help"),
}
_SPELLINGS = {
    **_VERBS,
    **{alias: _VERBS[verb] for verb, aliases in _ALIASES.items() for alias in aliases},
    **dict.fromkeys(("status", "show"), _show),
}
