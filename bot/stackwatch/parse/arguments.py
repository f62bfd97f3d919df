"""Reading what a command is about from its words: a PR, a repository, a branch or a login."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from stackwatch.model import commands as ask
from stackwatch.model.commands import AuthorRef, PullRef, Target, Topic, TrunkRef, WholeRepo
from stackwatch.model.errors import BadCall
from stackwatch.parse.refs import branch_name, link_ref, login_name, pull_ref, repo_name
from stackwatch.parse.text import echo
from stackwatch.parse.words import bare, nearest

TRUNK_WORDS = ("trunk", "main", "master")
TOPICS = {spelling: topic for topic in Topic for spelling in (topic.value, topic.removesuffix("s"))}


class MissingPull(BadCall):
    """The command needs a PR, and none was given."""


class Words:
    """What is left of a command to read."""

    def __init__(self, words: list[str], default_pull: PullRef | None) -> None:
        self.left = words
        self.default_pull = default_pull

    def peek(self) -> str:
        return bare(self.left[0]) if self.left else ""

    def take(self) -> str:
        word = self.left.pop(0)
        return bare(word) or word

    def accept(self, *keywords: str) -> bool:
        found = self.peek().lower() in keywords
        if found:
            self.take()
        return found

    def take_all(self, *, but: Iterable[str] = ()) -> list[str]:
        words = [self.take() for _ in range(len(self.left))]
        return [word for word in words if word.lower() not in but]

    def finish(self) -> None:
        if self.left:
            raise BadCall(f"I didn't expect {echo(' '.join(self.left))}: leave it out, or see “help”.")


def named_pull(words: Words) -> PullRef | None:
    first, second = (*map(bare, words.left[:2]), "", "")[:2]
    if pull := pull_ref(first):
        words.take()
        return pull
    pull = pull_ref(second)
    repo = repo_name(first)
    if pull and (first.lower() in ("pr", "pull") or (repo and not pull.repo)):
        del words.left[:2]
        return replace(pull, repo=pull.repo or repo)
    return None


def names_pull(left: list[str]) -> bool:
    return named_pull(Words(left[:2], None)) is not None


def assumed_pull(words: Words, example: str) -> PullRef:
    if words.default_pull is None:
        raise MissingPull(f"Name a PR by its number or link, as in “{example} 2573”.")
    return words.default_pull


def take_pull(words: Words, verb: str, *, keywords: Iterable[str] = ()) -> PullRef:
    """The PR that comes next. `keywords` are what else might have stood there."""
    if pull := named_pull(words):
        refuse_second_pull(pull, words.left)
        return pull
    if not words.left or words.peek().lower() == "only":
        return assumed_pull(words, verb)
    raise not_a_pull(words.take(), verb, keywords)


def not_a_pull(word: str, verb: str, keywords: Iterable[str]) -> BadCall:
    if meant := nearest(word, keywords):
        return BadCall(f"{echo(word)} is not a PR: did you mean “{verb} {meant}”?")
    return BadCall(f"{echo(word)} is not a PR: give a number like 2573, owner/name#2573 or its link.")


def refuse_second_pull(pull: PullRef, rest: list[str]) -> None:
    for word in map(bare, rest):
        if (other := pull_ref(word)) and other != pull:
            shown = (f"{one.repo or ''}#{one.number}" for one in (pull, other))
            raise BadCall("Which PR do you mean, {} or {}?".format(*map(echo, shown)))


def _take(words: Words, read: Callable[[str], str | None], complaint: str) -> str:
    word = words.take()
    if name := read(word):
        return name
    raise BadCall(f"{echo(word)} {complaint}")


def take_repo(words: Words) -> str:
    return _take(words, repo_name, "is not a repository: give OWNER/NAME or its link.")


def optional_repo(words: Words) -> str | None:
    return take_repo(words) if "/" in words.peek() else None


def take_login(words: Words) -> str:
    if not words.left:
        raise BadCall("Name the author by their GitHub login, as in “author octocat”.")
    return _take(words, login_name, "is not a GitHub login: type the name in the profile's address.")


def take_branch(words: Words) -> str:
    if not words.left:
        raise BadCall("Name the branch, as in “branch release-0.6”.")
    return _take(
        words, branch_name, "is neither a branch nor a repository: give a branch's name, or OWNER/NAME."
    )


def take_trunk(words: Words) -> TrunkRef:
    """What may follow `trunk`: a repository, a branch, or both."""
    repo = take_repo(words) if repo_name(words.peek()) else None
    if not words.accept("branch") and (not words.left or words.peek().lower() in ("only", "graph", *TOPICS)):
        return TrunkRef(repo)
    branch = take_branch(words)
    return TrunkRef(repo or optional_repo(words), branch)


def _whole_repo(words: Words) -> WholeRepo:
    repo = optional_repo(words)
    extras = [word for word in words.left if bare(word).lower() in ("with", "drafts", "draft", "bots", "bot")]
    words.left[:] = [word for word in words.left if word not in extras and word.lower() != "and"]
    asked = {bare(word).lower().removesuffix("s") for word in extras}
    return WholeRepo(repo, drafts="draft" in asked, bots="bot" in asked)


def take_target(words: Words, verb: str, *keywords: str) -> Target:
    if words.accept(*TRUNK_WORDS) or words.peek().lower() == "branch":
        return take_trunk(words)
    if words.accept("repo", "repository", "all", "everything"):
        return _whole_repo(words)
    if words.accept("author"):
        return AuthorRef(take_login(words), optional_repo(words))
    return take_pull(words, verb, keywords=("trunk", "author", "repo", "branch", *keywords))


def optional_link(words: Words) -> ask.ShowLink | None:
    if link := link_ref(words.peek()):
        words.take()
    return link
