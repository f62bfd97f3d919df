"""One of GitHub's lists fails while the red job and its log can be read."""

import pytest

from stackwatch_adapters.sandbox import running
from tests.harness.bugs import NO_KEY, TEST, job


@pytest.mark.parametrize("failing", [r"/commits/\w+/status", r"/pulls\?"], ids=["statuses", "pulls"])
async def test_the_alert_does_not_wait_for_the_list_and_is_not_repeated_after_it(world, stack, failing):
    await world.watch("1")
    world.hub.faults.fail(failing, 502)
    world.repo.push(stack[2], job(NO_KEY))
    await world.next_poll()
    assert "KeyError" in world.take()
    world.hub.faults.clear()
    await world.next_poll()


async def test_a_red_status_that_cannot_be_listed_is_neither_fixed_nor_news_again(world, stack):
    world.repo.status(stack[2], "coverage", "failure", "Coverage fell")
    card = await world.watch("1")
    world.hub.faults.fail(r"/commits/\w+/status", 502)
    world.repo.rerun(stack[2], job())
    await world.send_webhooks()
    await world.next_poll()
    assert "Safe to land up to the top" not in world.card(card)
    world.hub.faults.clear()
    await world.next_poll()
    assert "Coverage fell" in world.card(card)


async def test_a_watch_does_not_end_while_a_new_member_could_be_missed(world):
    world.repo.commit(job())
    pull = world.repo.open(job())
    await world.watch("1")
    world.hub.faults.fail(r"/pulls\?", 502)
    world.repo.close(pull)
    await world.next_poll()
    world.assert_quiet()
    world.hub.faults.clear()
    await world.next_poll()
    world.take("thread")


async def test_doctor_makes_a_watch_ask_for_check_runs_again(world, stack):
    watcher = world.bot.github.reader(urgent=False)
    repo, sha = await watcher.repo(world.repo.name), stack[0].head.sha
    world.hub.faults.deny("checks")
    assert (await watcher.checks(repo, sha)).gaps
    world.hub.faults.clear()
    assert (await watcher.checks(repo, sha, thorough=True)).gaps
    await world.bot.github.check(None)
    assert not (await watcher.checks(repo, sha, thorough=True)).gaps


async def test_a_trunk_alert_does_not_wait_for_the_statuses_and_is_not_repeated_after_them(world):
    world.repo.commit(job())
    await world.watch("trunk")
    world.hub.faults.fail(r"/commits/\w+/status", 502)
    world.repo.commit(job(NO_KEY))
    await world.next_poll()
    assert "KeyError" in world.take()
    world.hub.faults.clear()
    await world.next_poll()


async def test_an_older_status_of_trunk_is_no_news_while_the_tips_cannot_be_listed(world):
    world.repo.commit(job())
    await world.watch("trunk")
    world.repo.status(world.repo.commit(job()), "coverage", "failure", "Coverage fell")
    world.repo.status(tip := world.repo.commit(running(TEST)), "coverage", "success")
    world.hub.faults.fail(f"/commits/{tip.sha}/status", 502)
    await world.advance(minutes=5)
