"""`stackwatch ci WORDS`: the chat's read-only verbs, from a shell."""

import json
import math
import re
import sys

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from stackwatch.app.access import for_the_public
from stackwatch.app.commands.queries import Answer, Asker, ask
from stackwatch.model.commands import Help, PullRef, Query, ShowCause, ShowMine, ShowPull
from stackwatch.model.errors import BadCall, Problem
from stackwatch.parse.arguments import MissingPull
from stackwatch.parse.commands import parse_command
from stackwatch.parse.times import duration
from stackwatch.views.help import help_
from stackwatch_adapters.comment.markdown import comment_text, message_text
from stackwatch_adapters.settings import Settings, load_settings
from stackwatch_adapters.terminal.checkout import LocalCheckout, find_checkout, pushed_commit, untested_work
from stackwatch_adapters.terminal.render import show
from stackwatch_adapters.terminal.session import open_session, prepare, pull_of, shell_errors
from stackwatch_adapters.terminal.signals import run_tidily
from stackwatch_adapters.terminal.waiting import follow


def ask_github(
    words: str, *, as_json: bool, as_markdown: bool, wait: bool, timeout: str | None = None
) -> bool:
    """Print the answer, and return whether CI is clear."""
    query, seconds = _query(words), _seconds(timeout) if wait else None
    if isinstance(query, Help):
        show(Console(), help_(query.verb, read_only=True))
        return True
    settings = load_settings()
    is_id = isinstance(query, ShowCause)
    checkout = find_checkout() if query is None or is_id or settings.repo is None else None
    if is_id and checkout:  # There, an id is one of the branch's causes.
        query = None
    if query is None and checkout is None:
        raise BadCall(
            "Which PR? Name one, as in `stackwatch ci 2573`, or run this in a checkout of its branch."
        )
    settings = prepare(settings, checkout.repo if checkout else None)
    with shell_errors():
        answer = run_tidily(
            _answer(settings, words, checkout if query is None else None, seconds, as_markdown)
        )
    if as_json:
        print(json.dumps(answer.data()))
    elif as_markdown:
        is_pull = isinstance(_query(words, PullRef(1)), ShowPull)
        print(comment_text(answer.pulls[0]) if is_pull else message_text(answer.message), end="")
    else:
        show(Console(), answer.message)
    head = answer.pulls[0].head if query is None and len(answer.pulls) == 1 else None
    if head and (warning := untested_work(head)):
        print(warning, file=sys.stderr)
    if wait and answer.unfinished:
        raise Problem(f"There is no verdict after {timeout}. Ask again, or give a longer --timeout.")
    return answer.clear


def _seconds(timeout: str | None) -> float:
    if timeout is None:
        return math.inf
    match = re.fullmatch(r"(\d{1,7}(?:\.\d{1,3})?) ?s?", timeout.strip(), re.ASCII | re.IGNORECASE)
    return float(match[1]) if match else duration(timeout.strip() or "nothing").total_seconds()


def _query(words: str, default_pull: PullRef | None = None) -> Query | Help | None:
    """None when the words need a PR and name none."""
    with shell_errors():
        try:
            command = (
                parse_command(words, default_pull=default_pull) if words.strip() or default_pull else None
            )
        except MissingPull:
            return None
    if command == ShowMine():
        raise BadCall("Whose PRs? Add a GitHub login: `stackwatch ci mine LOGIN`.")
    if command is None or isinstance(command, Query | Help):
        return command
    raise BadCall("That verb changes a chat channel, so it works only there. Here, try `stackwatch ci help`.")


async def _answer(
    settings: Settings, words: str, checkout: LocalCheckout | None, seconds: float | None, is_public: bool
) -> Answer:
    """`seconds` is how long to wait for a verdict, if at all."""
    pushed = pushed_commit() if checkout and seconds else None
    errors = Console(stderr=True)
    with errors.status("Reading from GitHub") as status:
        async with open_session(settings) as own:
            core = await for_the_public(own) if is_public else own
            query = _query(words, await pull_of(core, checkout) if checkout else None)
            assert isinstance(query, Query)
            if seconds is None:
                return await ask(Asker(core, meter=lambda *read: status.update(_bar(*read))), query)

            told = ""

            async def tell(text: str) -> None:
                nonlocal told
                if errors.is_terminal:
                    status.update(Text(text))
                elif text != told:
                    errors.print(Text(told := text), soft_wrap=True)

            return await follow(core, query, tell, seconds, pushed)


def _bar(done: int, total: int) -> Table:
    row = Table.grid(padding=(0, 1))
    row.add_row("Reading history", ProgressBar(total, done, width=30), f"{done:,} of {total:,} runs")
    return row
