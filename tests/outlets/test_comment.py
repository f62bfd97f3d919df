"""`stackwatch comment`, from a shell and in a workflow."""

import asyncio
import json
import os
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import yaml

from stackwatch.app.commands import comment as keeping
from stackwatch.github.comments import PullComments, Unconfirmed
from stackwatch.model.errors import BadCall, Forbidden, GitHubError
from stackwatch_adapters.comment.run import comment
from stackwatch_adapters.comment.workflow import Event, read_event
from stackwatch_adapters.sandbox import passed, running, soft_graph_break
from stackwatch_adapters.sandbox.accounts import LOGIN, WORKFLOW_TOKEN
from tests.harness.bugs import BENCH, BRANCH, NO_BATCH, NO_CODEC, NO_KEY, TEST, job
from tests.harness.patience import PATIENCE
from tests.harness.program import PROGRAM, Program

ROOT = Path(__file__).parents[2]
WORKFLOWS = "github-actions[bot]"


def writes(hub):
    return [one.method for one in hub.requests if one.method != "GET" and "/comments" in one.path]


def text_on(pull):
    [only] = pull.comments
    return only.body


def run_ended(pull, owner="acme"):
    source = {"full_name": f"{owner}/widgets"}
    run = {"head_branch": pull.head_ref, "head_sha": pull.head.sha, "head_repository": source}
    return {"workflow_run": run | {"pull_requests": []}}


@pytest.fixture
def workflow(hub, monkeypatch):
    """Set up one more run of a workflow. As on GitHub, each has a token of its own."""
    runs = count(1)

    def start(event, run_id=None):
        number = next(runs)
        Path("event.json").write_text(json.dumps(event))
        Path("summary.md").write_text("")
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_REPOSITORY": "acme/widgets",
            "GITHUB_EVENT_PATH": str(Path("event.json").absolute()),
            "GITHUB_STEP_SUMMARY": str(Path("summary.md").absolute()),
            "GITHUB_RUN_ID": str(run_id or number),
            "GITHUB_TOKEN": f"{WORKFLOW_TOKEN}{number}",
            "STACKWATCH_REPO": "",
        }
        for name, value in runner.items():
            monkeypatch.setenv(name, value)

    return start


def leave_quota(hub, remaining):
    meter = hub.accounts.meter(hub.accounts.identify(f"Bearer {WORKFLOW_TOKEN}"))
    meter.used = meter.limit - remaining
    return meter


def summary():
    return Path("summary.md").read_text(encoding="utf-8")


async def test_one_comment_follows_a_stack_until_it_is_clear(hub, repo, tmp_path):
    repo.commit(job(NO_CODEC))
    lower, top = repo.ghstack([job(NO_CODEC, NO_BATCH)], [job(NO_CODEC, NO_BATCH, NO_KEY)])
    await comment("2")
    text = text_on(top)
    in_order = (
        "not ready",
        "Fix in this PR",
        "KeyError",
        f"pytest {NO_KEY.test}",
        "Fix in [#1]",
        "ValueError",
    )
    places = [text.index(words) for words in (*in_order, "<summary>Not this PR's doing", "unknown codec")]
    assert places == sorted(places)
    assert f"/blob/{top.head.sha}/widgets/env.py#L57" in text
    assert (await Program(tmp_path).run("ci", 2, "--markdown")).out == text

    await comment("acme/widgets#2")
    assert writes(hub) == ["POST"]

    mended = repo.commit(job())
    await comment("2")
    assert f"Rebase onto [{mended.sha[:7]}]" in text_on(top)
    for pull in (lower, top):
        repo.rebase(pull, job())
    await comment("2")
    assert "clear to land" in text_on(top) and ": 2 fixed." in text_on(top)
    assert writes(hub) == ["POST", "PATCH", "PATCH"]


async def test_only_news_earns_a_first_comment(hub, repo, capsys):
    old = soft_graph_break(replace(BRANCH, function="scale", file="widgets/scale.py"))
    repo.commit(job(), passed(BENCH, old))
    for jobs in ([job(), passed(BENCH, old)], [running(TEST)], [replace(job(), conclusion="cancelled")]):
        await comment(str(repo.open(*jobs).number))
        assert "gets no comment" in capsys.readouterr().out
    assert not writes(hub)
    slower = repo.open(job(), passed(BENCH, f"{old}\n{soft_graph_break(BRANCH)}"))
    await comment(str(slower.number))
    assert "Slower, but not failing" in text_on(slower) and "main 1 → " in text_on(slower)


@pytest.mark.parametrize("who", [LOGIN, WORKFLOWS, "stackwatch[bot]", "an App's own token"])
async def test_it_edits_its_own_comment_and_no_copy(hub, repo, monkeypatch, who):
    pull = repo.open(job(NO_KEY))
    copy = "<!-- stackwatch -->\nA copy"
    for author in ("author-b", "other-app[bot]"):
        repo.comment(pull, author, copy)
    if who == WORKFLOWS:
        monkeypatch.setenv("GITHUB_TOKEN", WORKFLOW_TOKEN)
    elif who == "stackwatch[bot]":
        monkeypatch.setenv("GITHUB_APP_ID", hub.app_id)
        monkeypatch.setenv("GITHUB_APP_PRIVATE_KEY", hub.app_private_key)
    elif who != LOGIN:
        monkeypatch.setenv("GITHUB_TOKEN", hub.accounts.mint(1)["token"])
    await comment("1")
    repo.push(pull, job(NO_BATCH))
    await comment("1")
    *copies, ours = pull.comments
    assert [one.body for one in copies] == [copy, copy] and "ValueError" in ours.body


async def test_two_runs_at_once_leave_one_comment(hub, repo, monkeypatch):
    pull, both_have_looked, add = repo.open(job(NO_KEY)), asyncio.Barrier(2), PullComments.add

    async def add_together(self, body):
        await both_have_looked.wait()
        await add(self, body)

    monkeypatch.setattr(PullComments, "add", add_together)
    await asyncio.gather(comment("1"), comment("1"))
    assert writes(hub).count("POST") == 2 and "KeyError" in text_on(pull)


@pytest.mark.parametrize("arrived", [True, False])
async def test_an_unconfirmed_comment_is_looked_for_and_not_sent_again(repo, monkeypatch, arrived):
    pull, add = repo.open(job(NO_KEY)), PullComments.add

    async def lose_the_answer(self, body):
        if arrived:
            await add(self, body)
        raise Unconfirmed("No answer.")

    monkeypatch.setattr(PullComments, "add", lose_the_answer)
    [outcome] = await asyncio.gather(comment("1"), return_exceptions=True)
    assert (len(pull.comments), outcome is None) == (arrived, arrived)


async def test_a_push_during_the_reading_is_read_too(repo, monkeypatch):
    pull, read = repo.open(job(NO_KEY)), keeping.Reports.pull
    first = pull.head

    async def overtaken(*args, **how):
        report = await read(*args, **how)
        if pull.head is first:
            repo.push(pull, job(NO_BATCH))
        return report

    monkeypatch.setattr(keeping.Reports, "pull", overtaken)
    await comment("1")
    assert "ValueError" in text_on(pull) and "KeyError" not in text_on(pull)


async def test_a_reading_that_failed_leaves_the_comment_alone(hub, repo):
    pull = repo.open(job(NO_KEY))
    await comment("1")
    repo.push(pull, job())
    hub.faults.deny("actions", "checks", "statuses")
    with pytest.raises(GitHubError, match="left as it is"):
        await comment("1")
    assert "KeyError" in text_on(pull)


async def test_a_token_that_may_not_write_gets_the_permission_and_the_summary(hub, repo, workflow):
    repo.open(job(NO_KEY), fork=True)
    hub.faults.deny("comment")
    workflow({"pull_request": {"number": 1}})
    with pytest.raises(Forbidden, match="pull-requests: write"):
        await comment(None)
    assert "KeyError" in summary()


async def test_a_private_repositorys_incident_stays_off_the_page(hub, repo, monkeypatch, tmp_path):
    for name, private in (("acme/status", False), ("acme/secrets", True)):
        hub.repo(name, private=private).issue(f"Trouble in {name}", labels=["ci: sev"])
    monkeypatch.setenv("STACKWATCH_SEV_REPOS", "acme/status,acme/secrets")
    pull = repo.open(job(NO_KEY))
    await comment("1")
    assert "acme/status" in text_on(pull) and "secrets" not in text_on(pull)
    assert (await Program(tmp_path).run("ci", 1, "--markdown")).out == text_on(pull)


async def test_a_wrong_call_is_explained(hub, workflow, monkeypatch):
    with pytest.raises(BadCall, match="Which PR"):
        await comment(None)
    with pytest.raises(BadCall, match="is not a PR"):
        await comment("trunk")
    workflow({})
    monkeypatch.setenv("GITHUB_EVENT_PATH", "missing.json")
    with pytest.raises(BadCall, match="GITHUB_EVENT_PATH"):
        await comment(None)


@pytest.mark.parametrize(
    ("payload", "event"),
    [
        ({"pull_request": {"number": 7}}, Event(7)),
        ({"issue": {"number": 7, "pull_request": {"url": "x"}}}, Event(7)),
        ({"issue": {"number": 7}}, Event()),
        ({"workflow_run": {"head_branch": "gh-readonly-queue/main/pr-7-abc1234"}}, Event(7)),
        ({"workflow_run": {"head_repository": None, "head_sha": "abc"}}, Event(sha="abc", ends_a_run=True)),
        ({"check_suite": {"head_sha": "abc"}}, Event(sha="abc")),
        ([], Event()),
    ],
)
def test_each_kind_of_event_names_its_pr(payload, event):
    assert read_event(payload) == event


async def test_a_run_on_trunk_is_about_no_pr(hub, repo, workflow, capsys):
    repo.open(job(NO_KEY))
    source = {"full_name": "acme/widgets"}
    workflow({"workflow_run": {"head_branch": "main", "head_sha": repo.tip.sha, "head_repository": source}})
    await comment(None)
    assert "no open PR" in capsys.readouterr().out and not writes(hub)


@pytest.mark.parametrize(
    ("others", "says"),
    [([job()], "clear to land"), ([job(NO_KEY)], "1 fix here"), ([running(TEST)], "still running")],
)
async def test_as_the_last_job_of_ci_it_leaves_out_only_itself(repo, workflow, others, says):
    pull = repo.open(*others, running("CI / stackwatch"))
    workflow({"pull_request": {"number": 1}}, repo.job(pull, TEST).run.id)
    await comment(None)
    assert says in summary() and ("running" in summary()) == (says == "still running")


async def test_while_ci_runs_only_a_red_job_that_may_change_the_verdict_is_worth_the_quota(
    hub, repo, workflow
):
    names = [f"Suite {number} / test" for number in range(7)]
    repo.commit(job(NO_CODEC, name=names[1]), *(job(name=name) for name in names[2:]))
    pull = repo.open(*map(running, names))
    ending = iter(names)

    async def after(*bugs, quota=900):
        repo.finish(pull, job(*bugs, name=next(ending)))
        workflow(run_ended(pull))
        leave_quota(hub, quota)
        hub.requests.clear()
        await comment(None)
        assert summary().strip() == (text_on(pull).strip() if pull.comments else "")
        assert writes(hub) or hub.quota_used <= 10
        return writes(hub)

    assert await after() == []
    assert await after(NO_CODEC) == ["POST"]
    assert await after() == []
    assert await after(NO_KEY, quota=500) == []
    assert await after() == ["PATCH"] and "not ready" in text_on(pull)
    assert await after(NO_BATCH) == []
    repo.outside_check(pull, "coverage", None)
    assert await after() == ["PATCH"] and "no batch dimension" in text_on(pull)


async def test_a_run_spends_half_of_what_is_left_so_that_it_can_still_write(hub, repo, workflow):
    pull = repo.open(*(job(NO_KEY, name=f"CI / test ({number})") for number in range(60)))
    workflow(run_ended(pull))
    meter = leave_quota(hub, 50)
    await comment(None)
    assert "to spare GitHub's quota" in text_on(pull) and meter.limit - meter.used >= 15


async def test_the_actions_own_step_comments_on_a_forks_pr(repo, workflow, tmp_path):
    repo.open(job(NO_BATCH))
    pull = repo.open(job(NO_KEY), fork=True)
    workflow(run_ended(pull, pull.author))
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    steps = action["runs"]["steps"]
    assert all(step["working-directory"] == "${{ runner.temp }}" for step in steps if "run" in step)
    assert not any("${{" in step.get("run", "") or "checkout" in step.get("uses", "") for step in steps)
    (tmp_path / "stackwatch").symlink_to(Path(PROGRAM).parents[1])
    step = await asyncio.create_subprocess_exec("bash", "-ec", steps[-1]["run"], env=os.environ | {"PR": ""})
    assert await asyncio.wait_for(step.wait(), PATIENCE) == 0
    assert "KeyError" in text_on(pull) and pull.comments[0].author == WORKFLOWS


def test_the_manual_shows_the_example_workflow():
    assert (ROOT / "deploy/workflow.yml").read_text() in (ROOT / "docs/comment.md").read_text(
        encoding="utf-8"
    )
