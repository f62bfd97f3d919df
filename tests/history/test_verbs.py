"""`flaky` and `history`."""

from dataclasses import replace

import pytest

from stackwatch.app.collecting import on_request
from stackwatch.model.commands import ShowHistory
from stackwatch.model.errors import BadCall, Forbidden
from stackwatch.model.marks import Mark
from stackwatch.parse.commands import parse_command
from stackwatch_adapters.sandbox import failed, lost_runner, passed, pytest_run, skipped
from tests.harness.bugs import GPU, LINT, NO_BATCH, NO_CODEC, NO_KEY, TEST, job
from tests.history.stories import commits, counted, data, flake, said


async def test_flakes_are_ranked_by_what_they_cost(world):
    commits(world, [])
    flake(world, NO_BATCH)
    pulls = [flake(world, NO_KEY, on_pull=True).number for _ in range(2)]
    assert await counted(world) == [(NO_KEY.test, 2, 7), (NO_BATCH.test, 1, 7)]
    assert (await data(world, "flaky"))["flakes"][0]["pulls"] == pulls
    assert "KeyError: 'obs' in test_reset · failed 2 of 7 runs · held up #1, #2" in await said(world, "flaky")


async def test_neither_a_fix_nor_an_outage_is_a_flake(world):
    commits(world, [], [NO_KEY], [], [NO_KEY], [])
    world.repo.push(world.repo.open(job(NO_BATCH)), job())
    world.repo.rerun(world.repo.commit(lost_runner(TEST)), job())
    assert await counted(world) == []


async def test_one_head_on_two_bases_is_not_the_same_code(world):
    commits(world, [])
    world.repo.branch("release")
    world.repo.open_twin(world.repo.open(job(NO_KEY)), job(), into="release")
    assert await counted(world) == []


async def test_a_second_run_on_one_commit_makes_a_flake_even_on_the_next_day(world):
    [commit] = commits(world, [NO_KEY])
    assert await counted(world) == []
    world.clock.advance(days=1)
    world.repo.run(commit, job(), event="schedule")
    assert await counted(world) == [(NO_KEY.test, 1, 2)]


async def test_a_test_may_flake_in_a_job_that_stays_red(world):
    commit = world.repo.commit(job(NO_KEY, NO_BATCH, NO_CODEC))
    world.clock.advance(minutes=1)
    world.repo.rerun(commit, job(NO_BATCH, replace(NO_CODEC, error="OSError: no disk")))
    assert await counted(world) == [(NO_KEY.test, 1, 2)]


async def test_a_job_that_a_re_run_left_alone_counts_once(world):
    commit = world.repo.commit(job(NO_KEY), job(NO_BATCH, name=GPU))
    for again in (job(), job(name=GPU)):
        world.clock.advance(minutes=1)
        world.repo.rerun(commit, again)
    assert sorted(await counted(world)) == [(NO_KEY.test, 1, 2), (NO_BATCH.test, 1, 2)]


async def test_a_retry_inside_a_green_job_counts_and_holds_nobody_up(world):
    output = pytest_run(passing=[NO_KEY.test]).replace(NO_KEY.test, f"{NO_KEY.test} RERUN\n{NO_KEY.test}")
    case = '<testcase classname="tests.test_env" name="test_reset"/>'
    commits(world, [])
    world.repo.open(passed(TEST, output))
    world.repo.commit(passed(TEST).uploading("results", {"a.xml": f"<testsuite>{case * 2}</testsuite>"}))
    [found] = (await data(world, "flaky"))["flakes"]
    assert (found["tests"], found["failures"], found["runs"], found["pulls"]) == ([NO_KEY.test], 2, 3, [])


async def test_a_forks_pr_is_named_though_its_run_does_not_name_it(world):
    commits(world, [])
    pull = world.repo.open(job(NO_KEY), fork=True)
    world.repo.rerun(pull, job())
    assert (await data(world, "flaky"))["flakes"][0]["pulls"] == [pull.number]


async def test_history_names_the_commits_and_prs_that_broke_and_mended_a_test(world):
    [good] = commits(world, [])
    pull = world.repo.open(job(), title="Speed up reset")
    world.clock.advance(minutes=1)
    bad = world.repo.land(pull, job(NO_KEY))
    *_, fix, _ = commits(world, [NO_KEY, NO_BATCH], [NO_KEY], [NO_KEY], [NO_BATCH], [])
    world.repo.commit(skipped(TEST), passed(LINT))
    [back] = commits(world, [NO_KEY], days=1)
    world.clock.advance(days=2)

    again, first = (await data(world, "history test_reset"))["episodes"]
    assert (first["last_good"], first["first_bad"], first["fixed_by"]) == (good.sha, bad.sha, fix.sha)
    assert (first["suspects"], again["first_bad"], again["fixed_by"]) == ([pull.number], back.sha, None)
    text = await said(world, "history test_reset")
    assert "is red on main, and has been for 2 days. It broke 2 times." in text
    assert f"broke at {bad.sha[:7]} #1 “Speed up reset”" in text
    grid = (await world.answer("history test_reset")).message.grid
    assert grid.columns[:4] == (good.sha[:7], bad.sha[:7], "+3", fix.sha[:7])
    assert grid.rows[0].marks == (Mark.CLEAR, Mark.STARTS, Mark.HAS, Mark.CLEAR, Mark.CLEAR, Mark.STARTS)


async def test_a_run_that_did_not_get_to_the_test_mends_nothing(world):
    commits(world, [], [NO_KEY])
    for silent in (lost_runner(TEST), failed(TEST, "make: *** [all] Error 2")):
        world.clock.advance(minutes=1)
        world.repo.commit(silent, job(name=GPU))
    world.repo.run(world.repo.tip, job(), event="issue_comment")
    assert [one["fixed_by"] for one in (await data(world, "history test_reset"))["episodes"]] == [None]


async def test_a_cause_is_found_by_its_id_or_its_words(world):
    commits(world, [], [NO_KEY, NO_BATCH])
    cause = next(one for one in (await data(world, "trunk"))["causes"] if "KeyError" in one["title"])
    for words in (cause["id"], "keyerror", NO_KEY.test, "widgets/env.py"):
        assert [one["title"] for one in (await data(world, f"history {words}"))["episodes"]] == [NO_KEY.error]
    assert "Nothing like test_other has failed" in await said(world, "history test_other")


async def test_a_shell_says_how_far_it_got_and_reads_on(world, monkeypatch):
    monkeypatch.setattr(on_request, "BUDGET_IN_A_SHELL", 5)
    flake(world, NO_KEY)
    commits(world, *[[]] * 6)
    text = await said(world, "flaky")
    # The re-run is read first, and the rest are not left out of the rate.
    assert "failed 1 of 8 runs" in text
    assert "3 of them are not read yet" in text and "Ask again" in text
    assert (await data(world, "flaky"))["reach"]["unread"] == 0


async def test_in_chat_a_second_ask_costs_nothing_and_history_has_a_picture(team):
    commits(team, [], [NO_BATCH])
    flake(team, NO_KEY)
    assert "test_reset" in await team.say("flaky")
    team.hub.requests.clear()
    assert "test_reset" in await team.chat.ask("flaky")
    assert not team.hub.requests
    assert "was mended on main" in await team.say("history test_value")


async def test_reading_history_counts_against_a_persons_limit(team):
    for number in range(11):
        team.hub.repo(f"acme/other{number}")
    replies = [await team.chat.ask(f"flaky acme/other{number}") for number in range(11)]
    assert ["a minute" in reply for reply in replies] == [False] * 10 + [True]


async def test_without_a_token_it_says_what_is_needed(world):
    world.token = None
    await world.restart()
    with pytest.raises(Forbidden, match="Set GITHUB_TOKEN"):
        await world.answer("flaky")


def test_the_grammar():
    assert parse_command("history tests/test_env.py") == ShowHistory("tests/test_env.py")
    assert parse_command("history error in tests/test_env.py") == ShowHistory("error in tests/test_env.py")
    assert parse_command("History `test_a[1]` in acme/rl") == ShowHistory("test_a[1]", "acme/rl")
    with pytest.raises(BadCall, match="Name a test"):
        parse_command("history")
