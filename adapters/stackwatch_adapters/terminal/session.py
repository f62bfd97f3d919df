"""What the commands that read GitHub for one person share: settings, the checkout's PR, and errors."""

import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from pydantic import SecretStr
from redis.exceptions import RedisError

from stackwatch.app.access import TERMINAL, resolve
from stackwatch.app.core import Core
from stackwatch.model.commands import PullRef, ShowPull
from stackwatch.model.errors import BadCall, NotFound, Problem
from stackwatch.model.text import cut
from stackwatch.parse.commands import parse_command
from stackwatch.store.health import FULL, is_full
from stackwatch_adapters.logs_setup import configure_logging
from stackwatch_adapters.main import open_core
from stackwatch_adapters.settings import Settings
from stackwatch_adapters.terminal.checkout import LocalCheckout, gh_token

SHARE_IN_A_WORKFLOW = 0.5


def prepare(settings: Settings, repo: str | None) -> Settings:
    """Make `repo` the default one, borrow `gh`'s token if there is no other, and quieten the log."""
    if repo:
        settings = settings.model_copy(update={"repo": repo})
    if not (settings.github_token or settings.github_app_id) and (token := gh_token(settings.github_api_url)):
        settings = settings.model_copy(update={"github_token": SecretStr(token)})
    configure_logging(settings, quiet=True)
    return settings


@asynccontextmanager
async def open_session(settings: Settings) -> AsyncIterator[Core]:
    """Open the core. In a workflow it leaves its own job out, and spares the quota that all workflows share."""
    async with open_core(settings) as core:
        run = os.environ.get("GITHUB_RUN_ID", "")
        if re.fullmatch("[0-9]{1,18}", run):
            core = replace(
                core, config=replace(core.config, own_run=int(run), most_of_quota=SHARE_IN_A_WORKFLOW)
            )
        yield core


@contextmanager
def shell_errors() -> Iterator[None]:
    """Word what goes wrong inside for someone who has a shell and no chat."""
    try:
        yield
    except RedisError as error:
        failed = f"Redis failed ({type(error).__name__}): check it with `stackwatch doctor`."
        raise Problem(f"{FULL if is_full(error) else failed} Then run this again.") from error
    except (BadCall, NotFound) as problem:
        text = str(problem).replace("`/ci", "`stackwatch ci").replace(" /ci ", " stackwatch ci ")
        raise type(problem)(text) from problem


def named_pull(words: str) -> PullRef:
    """Read a PR in any form that the chat takes."""
    wrong = BadCall(f"“{cut(words, 60)}” is not a PR. Give a number, OWNER/NAME#NUMBER, or its link.")
    try:
        command = parse_command(words)
    except BadCall:
        raise wrong from None
    if not isinstance(command, ShowPull):
        raise wrong
    return command.pull


async def pull_of(core: Core, checkout: LocalCheckout) -> PullRef:
    """Find the PR of what is checked out."""
    repo = await resolve(core, TERMINAL, checkout.repo)
    number = checkout.checked_out
    on_trunk = checkout.head == f"{repo.name.partition('/')[0]}:{repo.default_branch}"
    if number is None and checkout.head and not on_trunk:
        pulls = await core.github.reader(urgent=True).open_pulls(repo, head=checkout.head)
        number = pulls[0].number if pulls else None
    if number is None and checkout.branch != repo.default_branch:
        number = checkout.trailer
    if number is None:
        branch = f"The branch {checkout.branch}" if checkout.branch else "This commit"
        raise NotFound(f"{branch} has no open PR in {repo.name}. Push it and open one, or name a PR.")
    return PullRef(number, repo.name)
