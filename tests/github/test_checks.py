from dataclasses import replace
from datetime import timedelta

import pytest

from stackwatch.model.errors import GitHubError
from stackwatch.model.github import Cla, Outcome, Provider
from stackwatch_adapters.sandbox import Job, cancelled, failed, passed, running, skipped

TEST, DOCS, LINT = "CI / test", "CI / docs", "Lint / ruff"


@pytest.fixture
def checks(watcher, repo):
    return lambda pull, **options: watcher.checks(repo, pull.head.sha, **options)


def results(checks):
    return [(job.name, job.outcome.value) for job in checks.jobs]


def looks_green(checks):
    return (
        not checks.gaps
        and not checks.unfinished
        and all(job.outcome is Outcome.PASSED for job in checks.jobs)
    )


async def test_jobs_are_named_by_their_workflow_in_three_requests(story, checks, asked):
    pull = story.open(failed("Habitat / tests"), passed("Examples / tests"), skipped(DOCS), running(LINT))
    found = await checks(pull)
    assert results(found) == [
        (DOCS, "skipped"),
        ("Examples / tests", "passed"),
        ("Habitat / tests", "failed"),
        (LINT, "pending"),
    ]
    assert (found.gaps, found.unfinished, asked()) == ((), True, [200, 200, 200])
    assert (await checks(pull), asked()) == (found, [304, 304, 304])


@pytest.mark.parametrize("conclusion", ["timed_out", "action_required", "invented_next_year"])
async def test_a_conclusion_not_known_to_pass_fails(story, checks, conclusion):
    assert results(await checks(story.open(Job(TEST, conclusion)))) == [(TEST, "failed")]


async def test_a_failure_on_the_last_page_counts(story, checks):
    found = await checks(story.open(*(passed(f"CI / {n:03}") for n in range(349)), failed(TEST)))
    assert (len(found.jobs), results(found)[-1], found.gaps) == (350, (TEST, "failed"), ())


async def test_a_newer_run_replaces_even_the_jobs_that_it_has_not_reached(story, checks):
    pull = story.open(cancelled(TEST), failed(DOCS))
    story.run(pull, running(DOCS))
    assert results(await checks(pull)) == [(DOCS, "pending")]


async def test_a_rerun_replaces_a_failure(story, checks):
    pull = story.open(failed(TEST), passed(DOCS))
    story.rerun(pull, passed(TEST))
    assert results(await checks(pull)) == [(DOCS, "passed"), (TEST, "passed")]


@pytest.mark.parametrize(
    ("later", "how"),
    [(skipped(TEST), {}), (passed(TEST), {"event": "push"}), (passed(TEST), {"branch": "other"})],
)
async def test_a_run_that_did_not_repeat_the_failed_one_does_not_hide_it(story, checks, later, how):
    pull = story.open(failed(TEST))
    story.run(pull, later, **how)
    assert (TEST, "failed") in results(await checks(pull))


@pytest.mark.parametrize(
    ("conclusion", "outcome", "summary"),
    [
        ("startup_failure", Outcome.FAILED, "The workflow could not start"),
        ("failure", Outcome.FAILED, "The workflow failed before any job started"),
        ("cancelled", Outcome.CANCELLED, "The workflow was cancelled before any job started"),
    ],
)
async def test_a_run_that_ends_badly_without_jobs_is_a_job(story, checks, conclusion, outcome, summary):
    pull = story.open()
    story.run_without_jobs(pull, "CI", conclusion)
    [job] = (await checks(pull)).jobs
    assert (job.name, job.provider, job.outcome, job.summary) == ("CI", Provider.WORKFLOW, outcome, summary)


async def test_a_queued_run_is_unfinished_and_an_unapproved_one_is_not(story, checks):
    queued, unapproved = story.open(passed(LINT)), story.open(fork=True)
    story.run_without_jobs(queued, "CI", None)
    story.run_without_jobs(unapproved, "CI", "action_required")
    assert (await checks(queued)).unfinished
    found = await checks(unapproved)
    assert (found.awaiting_approval, found.jobs, found.unfinished) == (True, (), False)


async def test_expired_ci_is_empty(story, checks):
    pull = story.open(failed(TEST))
    story.expire_ci(pull)
    found = await checks(pull)
    assert (found.jobs, found.runs, found.unfinished) == ((), (), False)


async def test_outside_ci_counts_and_bots_that_are_not_ci_do_not(story, checks):
    pull = story.open(failed("CI / cla"))
    story.outside_check(pull, "Buildkite", "timed_out", "Agent\nlost")
    story.status(pull, "ci/circleci: clang", "error")
    story.status(pull, "docs", "pending")
    story.outside_check(pull, "Dr.CI", "neutral")
    story.outside_check(pull, "Meta Internal-Only Changes Check", "failure")
    found = await checks(pull)
    assert results(found) == [
        ("Buildkite", "failed"),
        ("CI / cla", "failed"),
        ("ci/circleci: clang", "failed"),
        ("docs", "pending"),
    ]
    assert (found.jobs[0].summary, found.jobs[0].provider, found.cla) == (
        "Agent lost",
        Provider.CHECK,
        None,
    )


@pytest.mark.parametrize(
    ("kind", "name", "result", "cla"),
    [
        ("outside_check", "Meta CLA Check", "action_required", Cla.MISSING),
        ("outside_check", "Facebook CLA Check", "success", Cla.SIGNED),
        ("outside_check", "Meta CLA Check", None, None),
        ("status", "EasyCLA", "failure", Cla.MISSING),
        ("status", "license/cla", "pending", Cla.MISSING),
    ],
)
async def test_a_cla_is_no_job(story, checks, kind, name, result, cla):
    pull = story.open()
    getattr(story, kind)(pull, name, result)
    found = await checks(pull)
    assert (found.cla, found.jobs) == (cla, ())


async def test_without_the_checks_permission_actions_still_shows(hub, story, checks):
    pull = story.open(failed(TEST), passed(LINT))
    story.rerun(pull, failed(TEST))
    whole = await checks(pull)
    hub.faults.deny("checks")
    found = await checks(pull, thorough=True)
    uncounted = tuple(replace(job, annotations=0) for job in whole.jobs)  # Only a check run counts them.
    assert (found.jobs, found.retry) == (uncounted, False)
    assert "Checks: read" in found.gaps[0]


@pytest.mark.parametrize("path", ["/actions/runs", "/check-runs", "/check-runs.*&page=2", "/status"])
async def test_one_failed_list_is_a_gap_and_is_not_remembered(hub, watcher, story, repo, path):
    pull = story.open(*(passed(f"CI / {n}") for n in range(110)))
    patient = watcher.aged(timedelta(minutes=5))
    hub.faults.fail(path, 502)
    found = await patient.checks(repo, pull.head.sha)
    assert found.retry
    assert "502" in found.gaps[0]

    hub.faults.clear()
    assert looks_green(await patient.checks(repo, pull.head.sha))


async def test_unread_jobs_do_not_make_their_run_a_failure_of_its_own(hub, story, checks):
    hub.faults.fail("/check-runs")
    found = await checks(story.open(failed(TEST)))
    assert (found.jobs, found.retry, found.runs[0].outcome) == ((), True, Outcome.FAILED)


async def test_jobs_keep_their_names_while_the_runs_cannot_be_read(hub, story, checks):
    pull = story.open(running(TEST))
    await checks(pull)
    story.finish(pull, failed(TEST))
    hub.faults.fail("/actions/runs")
    found = await checks(pull)
    assert (results(found), found.retry) == ([(TEST, "failed")], True)


async def test_where_actions_is_off_outside_ci_is_the_whole(hub, story, checks):
    pull = story.open()
    story.status(pull, "jenkins", "success")
    hub.faults.fail("/actions/", 404)
    assert looks_green(await checks(pull))


async def test_nothing_readable_is_an_error(hub, story, checks):
    hub.faults.fail()
    with pytest.raises(GitHubError, match="GitHub answered 503"):
        await checks(story.open(passed(TEST)))


@pytest.mark.parametrize(
    ("before", "meanwhile"),
    [
        pytest.param(running(TEST), lambda story, pull: story.finish(pull, passed(TEST)), id="a job ends"),
        pytest.param(passed(TEST), lambda story, pull: story.run(pull, passed(LINT)), id="a run starts"),
        pytest.param(
            passed(TEST), lambda story, pull: story.rerun(pull, running(TEST)), id="a re-run starts"
        ),
        pytest.param(failed(TEST), lambda story, pull: story.rerun(pull, passed(TEST)), id="a re-run passes"),
    ],
)
async def test_a_change_between_the_lists_looks_neither_green_nor_broken(
    hub, story, checks, before, meanwhile
):
    pull = story.open(before)
    hub.faults.meanwhile("/check-runs", lambda: meanwhile(story, pull))
    found = await checks(pull)
    assert not looks_green(found)
    assert not any(job.provider is Provider.WORKFLOW for job in found.jobs)
    assert not (await checks(pull)).gaps


@pytest.mark.parametrize("event", ["issue_comment", "workflow_run"])
async def test_a_bot_that_starts_on_trunks_tip_between_the_lists_is_no_job_of_it(
    hub, story, watcher, repo, event
):
    tip = story.commit(passed(TEST))
    hub.faults.meanwhile("/check-runs", lambda: story.run(tip, failed("Merge bot / merge"), event=event))
    found = await watcher.checks(repo, tip.sha)
    assert (results(found), found.gaps) == ([(TEST, "passed")], ())


async def test_a_nightly_that_starts_on_trunks_tip_between_the_lists_is_a_gap(hub, story, watcher, repo):
    tip = story.commit(passed(TEST))
    hub.faults.meanwhile("/check-runs", lambda: story.run(tip, passed(LINT), event="schedule"))
    assert (await watcher.checks(repo, tip.sha)).retry


async def test_rows_that_shift_between_pages_are_a_gap(hub, story, checks):
    pull = story.open(*(passed(f"CI / {n}") for n in range(150)))
    hub.faults.meanwhile("&page=2", lambda: story.outside_check(pull, "Buildkite", "failure"))
    found = await checks(pull)
    assert (len(found.jobs), found.retry) == (150, True)


async def test_long_finished_ci_costs_one_free_request_until_a_run_changes(story, checks, clock, asked):
    pull = story.open(failed(TEST))
    clock.advance(minutes=6)
    first = await checks(pull)
    asked()
    assert (await checks(pull), asked()) == (first, [304])

    story.rerun(pull, passed(TEST))
    assert looks_green(await checks(pull))


async def test_ci_that_just_ended_rests_after_two_readings_and_is_listed_once_more(
    story, checks, clock, asked
):
    pull = story.open(passed(TEST))
    await checks(pull)
    await checks(pull)
    asked()
    await checks(pull)
    assert asked() == [304]

    story.status(pull, "coverage", "failure")
    clock.advance(minutes=5)
    assert ("coverage", "failed") in results(await checks(pull))
    story.status(pull, "coverage", "success")
    assert looks_green(await checks(pull))


@pytest.mark.parametrize("way", ["an hour passes", "thorough", "urgent"])
async def test_a_late_outside_check_on_resting_ci_is_seen(reader, story, repo, checks, clock, way):
    pull = story.open(passed(TEST))
    clock.advance(minutes=6)
    await checks(pull)
    story.status(pull, "coverage", "failure")
    clock.advance(minutes=59)
    assert looks_green(await checks(pull))

    clock.advance(minutes=way == "an hour passes")
    found = (
        reader.checks(repo, pull.head.sha) if way == "urgent" else checks(pull, thorough=way == "thorough")
    )
    assert ("coverage", "failed") in results(await found)


async def test_a_commit_with_no_ci_yet_never_rests(story, checks):
    pull = story.open()
    for _ in range(3):
        await checks(pull)
    story.status(pull, "jenkins", "failure")
    assert results(await checks(pull)) == [("jenkins", "failed")]


async def test_a_young_reading_makes_no_request(reader, story, repo, asked):
    sha, patient = story.open(running(TEST)).head.sha, reader.aged(timedelta(seconds=30))
    first = await patient.checks(repo, sha)
    asked()
    assert (await patient.checks(repo, sha), asked()) == (first, [])


async def test_a_run_name_does_not_rename_the_jobs(hub, watcher, story, repo, checks):
    story.workflows_with_run_names.add("CI")
    first, second = story.open(failed(TEST)), story.open(failed(TEST))
    assert results(await checks(first)) == results(await checks(second)) == [(TEST, "failed")]
    assert [run.workflow for run in await watcher.runs(repo)] == ["CI", "CI"]
    assert sum("/workflows" in request.path for request in hub.requests) == 1


async def test_polling_without_the_checks_permission_spends_no_quota(hub, story, checks, clock, asked):
    pull = story.open(running(TEST))
    hub.faults.deny("checks")
    first = await checks(pull)
    asked()
    assert (await checks(pull), set(asked())) == (first, {304})

    hub.faults.clear()
    clock.advance(minutes=10)
    assert (await checks(pull)).gaps == ()
