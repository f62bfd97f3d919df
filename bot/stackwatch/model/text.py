"""Short ways to build the lines of a message."""

from collections.abc import Iterable
from datetime import datetime
from urllib.parse import quote

from stackwatch.model.github import Repo
from stackwatch.model.message import Line, Span, Style

Part = str | Span | Line | None


def line(*parts: Part, bullet: bool = False) -> Line:
    spans: list[Span] = []
    for part in parts:
        if isinstance(part, Line):
            spans += part.spans
        elif part:
            spans.append(Span(part) if isinstance(part, str) else part)
    return Line(tuple(spans), bullet)


def joined(parts: Iterable[Part], between: str = ", ") -> Line:
    spaced = [piece for part in parts if part for piece in (between, part)]
    return line(*spaced[1:])


def bold(text: str) -> Span:
    return Span(text, Style.BOLD)


def code(text: str) -> Span:
    return Span(text, Style.CODE)


def link(text: str, url: str | None) -> Span:
    return Span(text, url=url or None)


def moment(at: datetime) -> Span:
    return Span(f"{at:%d %b %H:%M %Z}".lstrip("0"), at=at)


def pull_link(repo: Repo | None, number: int) -> Span:
    return link(f"#{number}", repo.pull_url(number) if repo else None)


def commit_link(repo: Repo | None, sha: str) -> Span:
    return link(sha[:7], repo.commit_url(sha) if repo else None)


def branch_link(repo: Repo, name: str) -> Span:
    return link(name, f"{repo.url}/commits/{quote(name)}")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def cut(text: str, most: int) -> str:
    """Put a text on one line of at most `most` characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"
