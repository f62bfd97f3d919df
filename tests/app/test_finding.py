"""A link, a branch or a cause's id stands in for a PR; and the small print of old or slow CI."""

from datetime import timedelta

from stackwatch_adapters.sandbox import failed, running
from tests.harness.bugs import NO_CODEC, NO_KEY, job


async def cause_of(world, number):
    return (await world.answer(number)).pulls[0].causes[0]


async def test_an_id_is_enough_once_the_channel_has_seen_it(world):
    world.repo.commit(job())
    world.repo.ghstack([job()], [job(NO_KEY)], [job(NO_KEY)])
    cause = await cause_of(world, 2)
    assert "Name its PR" in await world.say(f"why {cause.id}")
    await world.say("stack 3")
    why = await world.say(cause.id)
    assert why.text.startswith("#2, its own doing: KeyError")
    assert "Mute" not in why.buttons


async def test_an_id_of_a_watch_or_of_trunk_is_found_and_only_the_watched_one_can_be_muted(world):
    world.repo.commit(job())
    world.repo.ghstack([job(NO_KEY)])
    await world.watch("1")
    assert "Mute" in (await world.say(f"why {(await cause_of(world, 1)).id}")).buttons
    await world.say("unwatch all")
    await world.advance(minutes=1)
    world.repo.commit(job(NO_CODEC))
    [on_trunk] = (await world.answer("trunk")).data()["causes"]
    why = await world.say(f"why {on_trunk['id']}")
    assert "unknown codec" in why and "Mute" not in why.buttons


async def test_a_job_is_explained_and_a_run_a_commit_or_a_branch_gets_its_prs_answer(world):
    world.repo.commit(job())
    [pull] = world.repo.ghstack([job(NO_KEY)])
    report = (await world.answer(1)).pulls[0]
    url = report.causes[0].jobs[0].url
    assert "its own doing: KeyError" in await world.say(url)
    for words in (
        url.partition("/job/")[0],
        f"{report.repo.url}/commit/{report.head}",
        f"branch {pull.head_ref}",
    ):
        assert "not ready. 1 fix here." in await world.say(words)
    assert "Give its PR's number" in await world.say(f"{report.repo.url}/commit/0123456")
    assert "run 999999" in await world.say(f"{report.repo.url}/actions/runs/999999")


async def test_a_link_to_an_older_run_of_trunk_says_so(world):
    world.repo.commit(job(NO_CODEC))
    [url] = (await world.answer("trunk")).data()["causes"][0]["job_urls"]
    await world.advance(minutes=1)
    world.repo.commit(job())
    answer = await world.say(url)
    assert "main is green" in answer and "This is how things stand now" in answer


async def test_a_pass_of_long_ago_says_how_far_trunk_has_moved(world):
    world.repo.commit(job())
    world.repo.ghstack([job()])
    assert "CI ran" not in await world.say("1")
    await world.skip(days=40, hours=1)
    world.repo.commit(job())
    world.repo.commit(job())
    assert "CI ran 40 days ago, and main has had 2 commits since." in await world.say("1")


async def test_a_job_that_runs_for_hours_is_named(world):
    world.repo.commit(job())
    world.repo.ghstack([running("CI / slow")])
    assert "CI / slow" not in await world.say("1")
    await world.skip(seconds=timedelta(hours=9, minutes=1).total_seconds())
    assert "1 running (CI / slow for 9 hours)" in await world.say("1")


async def test_a_landed_pr_says_whether_it_broke_trunk(world):
    repo = world.repo
    repo.commit(job())
    sound, bad = repo.open(job()), repo.open(job())
    repo.land(sound, job(), by="squash")
    repo.land(bad, job(NO_KEY), by="squash")
    said = await world.say("2")
    assert "It broke main. Its last run passed." in said and "since it landed: KeyError: 'obs'" in said
    assert "main" not in await world.say("1")

    await world.skip(days=8)
    assert "main" not in await world.say("2")


async def test_dependabots_missing_secret_is_explained_and_not_excused(world):
    world.repo.commit(job())
    [pull] = world.repo.ghstack([failed("CI / upload", "##[error]Input required and not supplied: token")])
    assert "Actions secrets" not in await world.say("1")
    pull.author = "dependabot[bot]"
    answer = await world.say("refresh 1")
    assert "Dependabot's runs get no Actions secrets" in answer and "clear to land" not in answer


async def test_an_answer_names_a_repository_that_is_not_the_channels_own(world, stack):
    other = world.hub.repo("acme/api")
    other.commit(job())
    other.open(job())
    assert " acme/api#1 " in await world.say("api#1")
    assert "acme/" not in await world.say("widgets#1")
    await world.say("repo acme/api")
    assert "acme/" not in await world.say("1")
    assert " acme/widgets#1 " in await world.say("widgets#1")
