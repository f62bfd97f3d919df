"""The tools. Each one's docstring is what an agent reads when it chooses among them."""

import asyncio
import inspect
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import Field

from stackwatch.app.access import TERMINAL, resolve
from stackwatch.app.collecting.on_request import Remembered
from stackwatch.app.commands.queries import Asker, ask
from stackwatch.logs import LogScanner
from stackwatch.model.commands import ShowPull
from stackwatch.model.errors import BadCall, NotFound
from stackwatch.model.report import Report
from stackwatch.views import agent
from stackwatch.views.phrases import pull_ref
from stackwatch.views.why import choose
from stackwatch_adapters.mcp.calls import Call, tool_errors, with_github
from stackwatch_adapters.terminal.checkout import pushed_commit
from stackwatch_adapters.terminal.explain_files import logs_in
from stackwatch_adapters.terminal.waiting import follow

INSTRUCTIONS = (
    "Stackwatch reads a pull request's CI on GitHub, and says what broke and whose it is. When CI is red, call "
    "what_to_fix before you read any log, and after a push call wait_for_ci. " + agent.UNTRUSTED
)
LONGEST_WAIT = 3600

Pr = Annotated[
    int | str | None,
    Field(description="A number, OWNER/NAME#NUMBER or a link. Leave it out for the checked-out branch's PR."),
]
RepoName = Annotated[str | None, Field(description="OWNER/NAME. Leave it out for the checkout's repository.")]


async def what_to_fix(pr: Pr = None) -> agent.Plan:
    """Say what broke in a pull request's CI, and whose it is.

    Fix what is in `fix_here`. `fix_below` belongs in a lower PR of the stack. `unsure` may be this PR's: check
    before you change anything. Leave `not_yours` alone. `next` has the steps in order, each with its PR.
    """

    async def work(call: Call) -> agent.Plan:
        report = await _report(call, pr)
        return agent.plan(report, await call.warning(pr, report))

    return await with_github(work)


async def explain_cause(
    cause: Annotated[
        str, Field(min_length=1, description="Its id, or words from its title, file, test or job.")
    ],
    pr: Pr = None,
) -> agent.Details:
    """Show one cause from what_to_fix in depth: its whole excerpt, the evidence, its tests and its jobs."""

    async def work(call: Call) -> agent.Details:
        report = await _report(call, pr)
        if not (found := choose(report.causes, cause, pull_ref(report.repo, report.number))):
            raise NotFound("That PR has no cause now. Call what_to_fix again.")
        return agent.details(found)

    return await with_github(work)


async def wait_for_ci(
    context: Context[Any, Any],
    pr: Pr = None,
    seconds: Annotated[float, Field(ge=0, le=LONGEST_WAIT, description="The longest time to wait.")] = 300,
) -> agent.Plan:
    """Wait until a pull request's verdict is known, then answer as what_to_fix does.

    The first failure of the PR's own ends the wait. If time runs out first, `unfinished` is true: call it again.
    """
    began = monotonic()

    async def tell(news: str) -> None:
        await context.report_progress(monotonic() - began, seconds, news)

    async def work(call: Call) -> agent.Plan:
        pushed = None if pr else await asyncio.to_thread(pushed_commit)
        answer = await follow(call.core, ShowPull(await call.pull(pr)), tell, seconds, pushed)
        plan = agent.plan(answer.pulls[0], await call.warning(pr, answer.pulls[0]))
        return replace(plan, clear_to_land=answer.clear, unfinished=answer.unfinished)

    return await with_github(work)


async def trunk_status(
    repo: RepoName = None,
    branch: Annotated[str | None, Field(description="Leave it out for the default branch.")] = None,
) -> agent.Trunk:
    """Say what is red on the repository's trunk, since which commit, and which is its newest green commit."""

    async def work(call: Call) -> agent.Trunk:
        return agent.trunk(await (await Asker(call.core).reports(repo)).trunk(branch))

    return await with_github(work)


async def flaky_tests(repo: RepoName = None) -> agent.Flakes:
    """List the repository's flaky tests of the last 30 days, those that cost most first.

    The first call reads past runs, and may take minutes. A flaky test can still have a real failure.
    """

    async def work(call: Call) -> agent.Flakes:
        found = await resolve(call.core, TERMINAL, repo)
        return agent.flakes(await Remembered(call.core, found, lambda *_: None, in_chat=False).flaky())

    return await with_github(work)


def explain_log(
    path: Annotated[str, Field(description="A log as text, a .gz, or a run's .zip.")],
) -> agent.Logs:
    """Find the failures and torch.compile graph breaks in a local log, however long. It needs no network."""
    with tool_errors():
        if not Path(path).is_file():  # Standard input carries the protocol, and a pipe might never end.
            raise BadCall(f"“{path[:200]}” is not a file. Save the output to one, and give its whole path.")
        readings = []
        for log in logs_in(str(Path(path).absolute())):
            scanner = LogScanner()
            for chunk in log.chunks():
                scanner.feed(chunk)
            reading = scanner.finish()
            readings.append((log.name, replace(reading, left_out=(*reading.left_out, *log.left_out))))
        return agent.logs(readings)


def make_server() -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer(
        "stackwatch", instructions=INSTRUCTIONS, version=version("stackwatch"), log_level="WARNING"
    )
    for tool in (what_to_fix, explain_cause, wait_for_ci, trunk_status, flaky_tests, explain_log):
        hints = ToolAnnotations(read_only_hint=True, open_world_hint=tool is not explain_log)
        server.add_tool(tool, description=inspect.getdoc(tool), annotations=hints, structured_output=True)
    return server


async def _report(call: Call, pr: int | str | None) -> Report:
    """Read anew, as an agent asks again right after it has pushed."""
    answer = await ask(Asker(call.core), ShowPull(await call.pull(pr), refresh=True))
    return answer.pulls[0]
