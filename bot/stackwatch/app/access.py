"""Which repository is meant, and whether a channel may see it. The token may see more than the chat should."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from fnmatch import fnmatchcase
from itertools import compress

from stackwatch.app.core import Core
from stackwatch.github import GitHubReader
from stackwatch.github.admission import charged_to
from stackwatch.model.chat import Channel
from stackwatch.model.commands import RepoRef, TrunkRef
from stackwatch.model.errors import BadCall, Forbidden, GitHubError, NotFound
from stackwatch.model.github import Repo

TERMINAL = Channel("terminal", "")  # Whoever has the token may see all that it can.
VISIBILITY_KEPT = timedelta(minutes=10)


def lasting_reader(core: Core, *, urgent: bool) -> GitHubReader:
    # It must outlast a cached report, or a cached answer would still cost a request.
    return core.github.reader(urgent=urgent, max_age=VISIBILITY_KEPT + 2 * core.config.fresh)


async def resolve(
    core: Core, channel: Channel, ref: RepoRef | None, reader: GitHubReader | None = None
) -> Repo:
    """Find the repository that a channel means. Raise `NotFound` if it is missing or closed to that channel."""
    wanted = ref if isinstance(ref, int) or (ref and "/" in ref) else await _complete(core, channel, ref)
    try:
        repo = await (reader or lasting_reader(core, urgent=True)).repo(wanted)
    except NotFound:
        if channel == TERMINAL:
            raise
        repo = None
    except Forbidden:  # GitHub refuses only what exists, as behind an organisation's single sign-on.
        if channel == TERMINAL or _is_named(core, str(wanted)):
            raise
        repo = None
    if repo is None or not await allows(core, channel, repo):
        raise NotFound(
            f"I can't see {wanted if isinstance(wanted, str) and ref else 'that repository'}: it does not exist, "
            "or is not open to this channel. Check the name, or ask the operator about STACKWATCH_REPOS."
        )
    return repo


async def resolve_trunk(core: Core, channel: Channel, ref: TrunkRef) -> tuple[Repo, str | None]:
    """Find the repository, and the branch unless it is the default one.

    `release/2.6` has a repository's shape, so it is a branch where there is no such repository.
    """
    reader, branch = lasting_reader(core, urgent=True), ref.branch
    try:
        repo = await resolve(core, channel, ref.repo)
    except NotFound as missing:
        if branch or not isinstance(ref.repo, str):
            raise
        with suppress(BadCall, NotFound):
            repo = await resolve(core, channel, None)
            if await reader.aged(timedelta(0)).has_branch(repo, ref.repo):
                return repo, None if ref.repo == repo.default_branch else ref.repo
        raise missing from None
    if branch is None or branch == repo.default_branch:
        return repo, None
    if not (
        await reader.has_branch(repo, branch) or await reader.aged(timedelta(0)).has_branch(repo, branch)
    ):
        raise NotFound(
            f"{repo.name} has no branch {branch}. Check its name, or give a repository as OWNER/NAME."
        )
    return repo, branch


def may_see_private(core: Core, channel: Channel) -> bool:
    """Anybody can claim a login, so direct messages may see only what the channel where they were asked for may."""
    listed = core.config.private_channels
    return channel == TERMINAL or not listed or (channel.asked_in or channel.id) in listed


async def allows(core: Core, channel: Channel, repo: Repo) -> bool:
    """Whether the operator's settings let a channel see a repository."""
    config = core.config
    if channel == TERMINAL:
        return True
    if (
        channel.platform == "discord"
        and config.discord_guilds
        and channel.server not in config.discord_guilds
    ):
        return False
    if repo.private and not may_see_private(core, channel):
        return False
    if not repo.private and not config.repos:
        return True
    return await is_operators(core, repo)


async def is_operators(core: Core, repo: Repo) -> bool:
    """Whether STACKWATCH_REPO or STACKWATCH_REPOS names a repository."""
    return _is_named(core, repo.name) or await _is_default(core, repo)


async def closed_incident_repos(core: Core, channel: Channel) -> frozenset[str]:
    """The repositories of STACKWATCH_SEV_REPOS that are private, or may be, if this channel may see none such."""
    return frozenset() if may_see_private(core, channel) else await _private_incident_repos(core)


async def for_the_public(core: Core) -> Core:
    """The core for what is written on GitHub, whose readers need not be allowed into a private repository."""
    private = await _private_incident_repos(core)
    public = tuple(name for name in core.config.sev_repos if name not in private)
    return replace(core, config=replace(core.config, sev_repos=public))


async def _private_incident_repos(core: Core) -> frozenset[str]:
    """The repositories of STACKWATCH_SEV_REPOS that are private, or may be."""

    async def is_closed(name: str) -> bool:
        try:
            return (await _known_repo(core, name)).private
        except (GitHubError, NotFound):
            return True

    names = core.config.sev_repos
    return frozenset(compress(names, await asyncio.gather(*map(is_closed, names))))


async def still_allows(core: Core, channel: Channel, stored: Repo, *, urgent: bool = False) -> bool:
    """Whether a channel may see a repository that was stored earlier, and may have turned private since."""
    try:
        repo = await _known_repo(core, stored.id, urgent=urgent)
    except (GitHubError, NotFound):
        repo = stored
    return await allows(core, channel, repo)


async def still_allowed(core: Core, channel: Channel, stored: Iterable[Repo], *, urgent: bool) -> set[Repo]:
    """Pick the stored repositories that a channel may still see.

    They are checked together, so a silent GitHub is waited for once.
    """
    repos = list(set(stored))
    allowed = await asyncio.gather(*(still_allows(core, channel, repo, urgent=urgent) for repo in repos))
    return set(compress(repos, allowed))


async def _known_repo(core: Core, name_or_id: str | int, *, urgent: bool = True) -> Repo:
    """Read a repository that is watched, or named in the settings.

    The cache bounds what these cost, so they count against nobody, and `list` and `unwatch` are never refused.
    """
    with charged_to(None):
        return await lasting_reader(core, urgent=urgent).repo(name_or_id)


def _is_named(core: Core, name: str) -> bool:
    globs = (*core.config.repos, *filter(None, [core.config.default_repo]))
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs)


async def _is_default(core: Core, repo: Repo) -> bool:
    """Whether this is the default repository, perhaps under a new name."""
    if core.config.default_repo is None:
        return False
    try:
        return (await _known_repo(core, core.config.default_repo)).id == repo.id
    except (GitHubError, NotFound):
        return False


async def is_channels_own(core: Core, channel: Channel, repo: Repo) -> bool:
    """Whether a bare number in this channel means this repository."""
    own = (await core.store.channels.get_or_default(channel)).repo if channel != TERMINAL else None
    return own.id == repo.id if own else repo.name.lower() == (core.config.default_repo or "").lower()


async def _complete(core: Core, channel: Channel, name: str | None) -> RepoRef:
    own = (await core.store.channels.get(channel)).repo if channel != TERMINAL else None
    known = own.name if own else core.config.default_repo
    if known is None:
        cure = (
            "set STACKWATCH_REPO"
            if channel == TERMINAL
            else "choose one for this channel with /ci repo OWNER/NAME"
        )
        raise BadCall(f"I don't know which repository you mean: write OWNER/NAME#NUMBER, or {cure}.")
    if name:
        return f"{known.partition('/')[0]}/{name}"
    return own.id if own else known
