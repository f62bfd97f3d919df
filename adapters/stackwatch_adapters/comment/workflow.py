"""What a GitHub Actions runner tells its steps: the event, and where the job's summary goes."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackwatch.github import GitHubReader
from stackwatch.model.errors import BadCall
from stackwatch.model.github import QUEUE_BRANCH, Repo


@dataclass(frozen=True, slots=True)
class Event:
    """What an event says of its PR."""

    number: int | None = None
    head: str | None = None  # "owner:branch".
    sha: str | None = None
    ends_a_run: bool = False


def workflow_repo() -> str | None:
    """The repository whose workflow runs this, if one does."""
    return os.environ.get("GITHUB_REPOSITORY") or None if os.environ.get("GITHUB_ACTIONS") == "true" else None


def load_event() -> Event:
    path = os.environ.get("GITHUB_EVENT_PATH", "")
    try:
        return read_event(json.loads(Path(path).read_bytes()))
    except (OSError, ValueError, RecursionError):
        raise BadCall(
            "GITHUB_EVENT_PATH does not name a workflow's event. Name the PR, as in `stackwatch comment 2573`."
        ) from None


def read_event(payload: object) -> Event:
    """A run's own `pull_requests` is not used: it is empty for a fork, and may list other repositories' PRs."""

    def at(*path: str) -> Any:
        found = payload
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def text(*paths: Sequence[str]) -> str | None:
        return next((found for path in paths if isinstance(found := at(*path), str) and found), None)

    number = at("pull_request", "number") or (at("issue", "pull_request") and at("issue", "number"))
    if isinstance(number, int):
        return Event(number)
    branch = text(("workflow_run", "head_branch"), ("merge_group", "head_ref"))
    if queued := QUEUE_BRANCH.search(branch or ""):
        return Event(int(queued["pull"]))
    source = text(("workflow_run", "head_repository", "full_name"))
    sha = text(
        *((kind, "head_sha") for kind in ("workflow_run", "check_suite", "check_run")), ["sha"], ["after"]
    )
    head = f"{source.partition('/')[0]}:{branch}" if source and branch else None
    return Event(head=head, sha=sha, ends_a_run=at("workflow_run") is not None)


async def pulls_of(event: Event, reader: GitHubReader, repo: Repo) -> list[int]:
    """Find the open PRs that an event is about. One branch may have several, with different bases."""
    if event.number:
        return [event.number]
    pulls = await reader.open_pulls(repo, head=event.head) if event.head else ()
    if not pulls and event.sha:
        pulls = tuple(pull for pull in await reader.open_pulls(repo) if pull.head == event.sha)
    return sorted(pull.number for pull in pulls)


def add_to_summary(text: str) -> None:
    """The comment matters more, so a summary that cannot be written is only mentioned."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as summary:
                summary.write(f"{text}\n")
        except OSError as error:
            print(
                f"No job summary was written ({error.strerror}): check GITHUB_STEP_SUMMARY.", file=sys.stderr
            )
