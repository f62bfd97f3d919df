"""What is read of a trunk whose page of runs covers only its newest commits."""

from stackwatch_adapters.sandbox import passed
from tests.harness.bugs import NO_KEY, job

DOCS = "Docs / build"
EVERY_PUSH = [f"Check {letter} / it" for letter in "abcdefghijklmnopqrs"]


def busy(repo, commits):
    """Five of these commits fill the page."""
    return [repo.commit(job(), *map(passed, EVERY_PUSH)) for _ in range(commits)]


def read_among(world, commits):
    return [one for one in commits if any(one.sha in request.path for request in world.hub.requests)]


async def test_a_workflow_that_runs_only_for_some_paths_is_found_far_back(repo, judged):
    repo.commit(job(NO_KEY, name=DOCS))
    busy(repo, 12)
    pull = repo.open(job(), job(NO_KEY, name=DOCS))
    assert await judged(pull) == ("unrelated", ("KeyError", "trunk"))


async def test_no_commit_is_searched_for_a_workflow_that_trunk_never_runs(world, repo, judged):
    *before, base = busy(repo, 4)
    after = busy(repo, 8)
    pull = repo.open(job(), *map(passed, EVERY_PUSH), job(NO_KEY, name=DOCS), on=base)
    assert await judged(pull) == ("unsure", ("KeyError", "unknown"))
    assert not read_among(world, [*before, *after[:3]])


async def test_commits_long_before_the_pr_was_tested_are_not_read_if_trunk_passed_since(world, repo, judged):
    [base], after = busy(repo, 1), busy(repo, 9)
    pull = repo.open(job(NO_KEY), *map(passed, EVERY_PUSH), on=base)
    assert await judged(pull) == ("failing", ("KeyError", "new", 1))
    assert not read_among(world, after)


async def test_the_commit_that_the_pr_was_tested_on_is_read_though_the_page_lacks_it(repo, judged):
    [base] = busy(repo, 1)
    repo.commit(job(NO_KEY))
    pull = repo.open(job(NO_KEY), on=base)
    busy(repo, 9)
    assert await judged(pull) == ("unrelated", ("KeyError", "trunk"))
