"""Writing on a pull request's page."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from stackwatch.github.api import Call, Target, Usage
from stackwatch.github.pages import NOW, Pages, Shape
from stackwatch.github.targets import RepoUrls
from stackwatch.github.wire import Response, Unreachable
from stackwatch.model.errors import Forbidden, GitHubError
from stackwatch.model.github import Repo

MARKER = "<!-- stackwatch"  # How each of our comments starts.
WORKFLOWS = "github-actions[bot]"
PERMISSION = "Pull requests: write"
MOST_PAGES = 30


class Unconfirmed(GitHubError):
    """GitHub may or may not have done it."""


@dataclass(frozen=True, slots=True)
class MarkedComment:
    id: int
    login: str
    body: str
    url: str


def _marked(row: Any) -> MarkedComment | None:
    body, login = str(row.get("body") or ""), str((row.get("user") or {}).get("login", ""))
    if not body.startswith(MARKER):
        return None
    return MarkedComment(int(row["id"]), login, body, str(row.get("html_url", "")))


MARKED = Shape("marked_comment", MarkedComment, _marked)


class PullComments:
    """The comments of one PR that carry the marker, and that this token's account wrote."""

    def __init__(self, pages: Pages, usage: Usage, repo: Repo, number: int) -> None:
        self._pages = pages
        self._api = pages.api
        self._usage = usage
        self._urls = RepoUrls.of(pages.api.wire, repo.name)
        self._path = f"/issues/{number:d}/comments"
        self._what = f"the comments on #{number}"
        self._login: str | None = None

    async def ours(self) -> list[MarkedComment]:
        """Oldest first. Anybody can copy the marker, so the author counts too."""
        target = self._urls.listing(self._path, self._what, "Pull requests: read")
        listing = await self._pages.all(target, MARKED, self._usage, NOW, cap=MOST_PAGES)
        if listing.rows and self._login is None:
            self._login = await self._who_we_are({one.login for one in listing.rows})
        found = {one.id: one for one in listing.rows if one.login.lower() == (self._login or "").lower()}
        if listing.capped and not found:
            raise GitHubError(
                f"There are too many of {target.what} to find ours. Use `ci --markdown` instead."
            )
        return [found[key] for key in sorted(found)]

    async def add(self, body: str) -> None:
        target = self._urls.at(self._path, self._what, PERMISSION)
        response = await self._write("POST", target, {"body": body})
        if (
            response.status == 404
        ):  # The PR was just read, so this is how GitHub refuses a token without scope.
            raise _may_not_write(target, response)
        with suppress(ValueError, LookupError, TypeError):
            self._login = str(response.json()["user"]["login"])

    async def edit(self, comment: MarkedComment, body: str) -> bool:
        """False if it has been deleted."""
        return (await self._write("PATCH", self._at(comment), {"body": body})).status != 404

    async def delete(self, comment: MarkedComment) -> None:
        await self._write("DELETE", self._at(comment), None)

    def _at(self, comment: MarkedComment) -> Target:
        return self._urls.at(f"/issues/comments/{comment.id:d}", self._what, PERMISSION)

    async def _write(self, method: str, target: Target, body: Mapping[str, str] | None) -> Response:
        """Send it once. A success and a 404 are returned."""
        if not self._api.has_token:
            raise Forbidden(f"Only a token can write a comment. Set GITHUB_TOKEN to one with “{PERMISSION}”.")
        unsure = Unconfirmed(f"GitHub did not confirm the change to {target.what}. Run this again.")
        try:
            response = await self._api.send(
                Call(method, target.url, body=body), target.repo_path, self._usage
            )
        except Unreachable as error:
            raise unsure from error
        if response.status >= 500:
            raise unsure
        if response.status == 403:
            raise _may_not_write(target, response)
        if response.status >= 300 and response.status != 404:
            raise GitHubError(
                f"GitHub refused the change to {target.what} ({response.status}, {response.message}). "
                "Check that the conversation is open to this account."
            )
        return response

    async def _who_we_are(self, authors: set[str]) -> str:
        if self._api.app:
            return await self._api.app.login()
        if not self._api.has_token:
            return ""
        wire = self._api.wire
        target = Target(wire.url("/user"), self._urls.path, "the token's account", "Metadata: read")
        response = await self._api.send(Call("GET", target.url), target.repo_path, self._usage)
        with suppress(ValueError, LookupError, TypeError):
            return str(response.json()["login"])
        if response.status != 403:
            raise self._api.problem(target, response.status, response.message)
        # It is an installation's token: a workflow's own, unless another App's comment suggests otherwise.
        if any(author.endswith("[bot]") for author in authors - {WORKFLOWS}):
            return await self._installations_login() or WORKFLOWS
        return WORKFLOWS

    async def _installations_login(self) -> str | None:
        """Only GraphQL tells an installation's token whose it is."""
        root = self._api.wire.root
        url = root.with_path(root.path.rstrip("/").removesuffix("/v3") + "/graphql")
        call = Call("POST", url, body={"query": "{viewer{login}}"})
        response = await self._api.send(call, self._urls.path, self._usage)
        if response.status >= 500:
            raise GitHubError("GitHub could not say whose token this is. Run this again.")
        with suppress(ValueError, LookupError, TypeError):
            return str(response.json()["data"]["viewer"]["login"]).removesuffix("[bot]") + "[bot]"
        return None


def _may_not_write(target: Target, response: Response) -> Forbidden:
    return Forbidden(
        f"GitHub will not let this token write {target.what} ({response.message}). Give it the permission "
        f"“{PERMISSION}”, which in a workflow is `pull-requests: write`. For a fork's PR, that works only in a "
        "workflow that `workflow_run` starts."
    )
