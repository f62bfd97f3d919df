"""The API under /repos/OWNER/NAME. No route does more work than its own page needs."""

import json
import re
from base64 import encodebytes
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from stackwatch_adapters.sandbox import payloads
from stackwatch_adapters.sandbox.exchange import Ask, Refused, Reply, or_404
from stackwatch_adapters.sandbox.jobs import running
from stackwatch_adapters.sandbox.records import Comment, PlacedJob, Pull, Run


def repository(ask: Ask) -> Reply:
    return Reply(payloads.repository(ask.repo))


def pulls(ask: Ask) -> Reply:
    repo, query = ask.repo, ask.query
    state, base = query.get("state", "open"), query.get("base")
    owner, _, head = query.get("head", "").partition(":")  # Without its owner, GitHub ignores this filter.
    by_update = query.get("sort") == "updated"
    if state == "open" and not by_update:
        rows = (
            repo.pulls.open("head", head)
            if head
            else repo.pulls.open("base", base)
            if base
            else repo.pulls.open()
        )
    else:
        rows = repo.pulls.every(by_update=by_update)

    def is_wanted(pull: Pull) -> bool:
        source = pull.author if pull.fork else repo.name.partition("/")[0]
        return (
            state in ("all", "closed" if pull.closed_at else "open")
            and base in (None, pull.base_ref)
            and (not head or (owner.lower(), head) == (source.lower(), pull.head_ref))
        )

    if query.get("direction", "asc" if by_update else "desc") == "asc":
        rows = reversed(list(rows))
    return ask.page(filter(is_wanted, rows), lambda pull: payloads.pull(repo, pull))


def pull(ask: Ask, number: str) -> Reply:
    found = ask.pull(number)
    only_here = {
        "merged": found.merged_as is not None,
        "mergeable": not found.has_conflict,
        "changed_files": len(found.files),
    }
    return Reply(payloads.pull(ask.repo, found) | only_here)


def files(ask: Ask, number: str) -> Reply:
    found = ask.pull(number)

    def spell(name: str) -> Any:
        patch = {"patch": found.patches[name]} if name in found.patches else {}
        return {"filename": name, "status": "modified", **patch}

    return ask.page(found.files[:3000], spell)


def contents(ask: Ask, path: str) -> Reply:
    history = ask.commit(ask.query.get("ref", ask.repo.trunk)).history()
    text = or_404(next((commit.contents[path] for commit in history if path in commit.contents), None))
    content = encodebytes(text.encode() if isinstance(text, str) else text).decode()
    return Reply({"type": "file", "path": path, "encoding": "base64", "content": content})


def rules(ask: Ask, name: str) -> Reply:
    required = [{"context": one} for one in ask.repo.required_by_ruleset if name == ask.repo.trunk]
    rule = {"type": "required_status_checks", "parameters": {"required_status_checks": required}}
    return ask.page([{"type": "deletion"}, rule] if required else [], lambda row: row)


def branch(ask: Ask, name: str) -> Reply:
    tip = or_404(ask.repo.branches.get(name))
    required = ask.repo.required_by_protection if name == ask.repo.trunk else []
    checks = {"enforcement_level": "everyone" if required else "off", "contexts": required}
    return Reply({"name": name, "commit": {"sha": tip.sha}, "protection": {"required_status_checks": checks}})


def comments(ask: Ask, number: str) -> Reply:
    return ask.page(ask.pull(number).comments, payloads.comment)


def add_comment(ask: Ask, number: str) -> Reply:
    now = ask.host.now()
    ask.pull(number).comments.append(added := Comment(ask.host.new_ids(), ask.login, _text(ask), now, now))
    return Reply(payloads.comment(added), 201)


def edit_comment(ask: Ask, comment_id: str) -> Reply:
    _, found = _comment(ask, comment_id)
    found.body, found.updated_at = _text(ask), ask.host.now()
    return Reply(payloads.comment(found))


def delete_comment(ask: Ask, comment_id: str) -> Reply:
    on, found = _comment(ask, comment_id)
    on.comments.remove(found)
    return Reply(status=204)


def _comment(ask: Ask, comment_id: str) -> tuple[Pull, Comment]:
    every = ((on, one) for on in ask.repo.pulls.every(by_update=False) for one in on.comments)
    return or_404(next((pair for pair in every if pair[1].id == int(comment_id)), None))


def _text(ask: Ask) -> str:
    if len(text := str(json.loads(ask.body)["body"])) > 65_536:
        raise Refused(422, "Body is too long (maximum is 65536 characters)")
    return text


def stacks(ask: Ask) -> Reply:
    found = or_404(ask.repo.native_stacks or None)
    if number := ask.query.get("pull_request"):
        member = ask.repo.pulls.get(int(number)) if number.isdecimal() else None
        found = [member.stack] if member and member.stack else []
    return ask.page(found, payloads.native_stack)


def issues(ask: Ask) -> Reply:
    """Open ones. A search by creator finds pull requests, and any other finds issues."""
    repo = ask.repo
    if creator := ask.query.get("creator"):
        return ask.page(
            repo.pulls.open("author", creator.lower()), lambda one: payloads.pull_as_issue(repo, one)
        )
    labels = {label.lower() for label in ask.query.get("labels", "").split(",") if label}
    rows = (one for one in reversed(repo.issues.values()) if labels <= set(map(str.lower, one.labels)))
    return ask.page(rows, lambda one: payloads.issue(repo, one))


def compare(ask: Ask, base_ref: str, head_ref: str) -> Reply:
    base, head = ask.commit(base_ref), ask.commit(head_ref)
    shared = base.merge_base(head)
    ahead = list(islice(head.history(), head.depth - shared.depth))[::-1]
    reply = ask.page(ahead, lambda one: payloads.commit(ask.repo, one))
    reply.body = {
        "base_commit": payloads.commit(ask.repo, base),
        "merge_base_commit": payloads.commit(ask.repo, shared),
        "total_commits": len(ahead),
        "commits": reply.body,
    }
    return reply


def branch_ref(ask: Ask, name: str) -> Reply:
    tip = or_404(ask.repo.branches.get(name))
    return Reply({"ref": f"refs/heads/{name}", "object": {"type": "commit", "sha": tip.sha}})


def commits(ask: Ask) -> Reply:
    tip = ask.commit(ask.query.get("sha", ask.repo.trunk))
    rows = (one for commit in tip.history() for one in (commit, commit.merges) if one)
    return ask.page(rows, lambda one: payloads.commit(ask.repo, one))


def check_runs(ask: Ask, ref: str) -> Reply:
    repo, commit = ask.repo, ask.commit(ref, otherwise=422)
    # Superseded runs stay listed, as on GitHub.
    rows = [
        *commit.checks.values(),
        *(job for run in repo.actions.on(commit.sha)[::-1] for job in ask.jobs(run)),
    ]

    def spell(row: Any) -> Any:
        return (
            payloads.check_run(repo, row)
            if isinstance(row, PlacedJob)
            else payloads.outside_check(repo, commit, row)
        )

    return ask.page(rows, spell, "check_runs", len(rows))


def combined_status(ask: Ask, ref: str) -> Reply:
    commit = ask.commit(ref)
    states = {report.result for report in commit.statuses.values()}
    reply = ask.page(commit.statuses.values(), payloads.status, "statuses", len(commit.statuses))
    # With no statuses at all, GitHub says "pending".
    state = "failure" if states & {"error", "failure"} else "success" if states == {"success"} else "pending"
    reply.body |= {"sha": commit.sha, "state": state}
    return reply


def annotations(ask: Ask, check_id: str) -> Reply:
    placed = ask.repo.actions.job(int(check_id))
    return ask.page(placed.job.annotations if placed else (), payloads.annotation)


def runs(ask: Ask, file: str | None = None) -> Reply:
    actions, query = ask.repo.actions, ask.query
    ids = actions.matching(
        (query.get("branch"), query.get("event"), query.get("status")), query.get("head_sha")
    )
    if file:
        ids = [one for one in ids if payloads.run(ask.repo, actions.runs[one])["path"].endswith(f"/{file}")]
    if query.keys() <= {"created", "page", "per_page"}:  # A story may tell of PRs after it has told of trunk.
        ids = sorted(ids, key=lambda run_id: actions.runs[run_id].created_at)
    if created := query.get("created"):
        until = datetime.fromisoformat(created.removeprefix("<=")) + timedelta(seconds=1)
        ids = [run_id for run_id in ids if actions.runs[run_id].created_at < until]
    newest = islice(reversed(ids), 1000)
    return ask.page(
        newest, lambda run_id: payloads.run(ask.repo, actions.runs[run_id]), "workflow_runs", len(ids)
    )


def one_run(ask: Ask, run_id: str) -> Reply:
    return Reply(payloads.run(ask.repo, ask.run(run_id)))


def workflows(ask: Ask) -> Reply:
    names = ask.repo.actions.workflows
    return ask.page(names, lambda name: {"id": payloads.id_of(name), "name": name}, "workflows", len(names))


def jobs(ask: Ask, run_id: str) -> Reply:
    run = ask.run(run_id)
    rows = [*ask.jobs(run), *(one for one in run.commit.checks.values() if one.suite == run.suite)]

    def spell(row: Any) -> Any:
        if isinstance(row, PlacedJob):
            return payloads.job(ask.repo, row)
        return payloads.published_as_job(ask.repo, run, row)

    return ask.page(rows, spell, "jobs", len(rows))


def job(ask: Ask, job_id: str) -> Reply:
    return Reply(payloads.job(ask.repo, ask.job(job_id)))


def log(ask: Ask, job_id: str) -> Reply:
    if not ask.signed_in:
        raise Refused(403, "Must have admin rights to Repository.")
    placed = ask.job(job_id)
    state = placed.job.log
    if state == "expired" or placed.id < ask.repo.logs_expired_below:
        raise Refused(410, "Server Error")
    if state == "lost" or (state == "late" and placed.id > ask.repo.logs_published_below):
        raise Refused(404)
    return Reply(status=302, log=placed)


def artifacts(ask: Ask, run_id: str) -> Reply:
    """An artifact's id is its job's, and two digits more."""
    rows = [
        {
            "id": placed.id * 100 + place,
            "name": name,
            "size_in_bytes": len(content),
            "expired": False,
            "created_at": placed.finished_at.isoformat(),
        }
        for attempt in ask.run(run_id).attempts
        for placed in attempt.placed()
        for place, (name, content) in enumerate(placed.job.uploads)
        if placed.finished_at
    ]
    return ask.page(rows, lambda row: row, "artifacts", len(rows))


def artifact(ask: Ask, artifact_id: str) -> Reply:
    if not ask.signed_in:
        raise Refused(401, "Requires authentication")
    uploads = dict(enumerate(ask.job(artifact_id[:-2] or "0").job.uploads))
    return Reply(status=302, artifact=or_404(uploads.get(int(artifact_id[-2:])))[1])


def rerun_job(ask: Ask, job_id: str) -> Reply:
    placed = ask.job(job_id)
    if placed.attempt is not placed.run.attempts[-1]:
        raise Refused(403, "Only jobs from the current attempt can be re-run")
    return _rerun(ask, placed.run, [placed.job.name])


def rerun_failed(ask: Ask, run_id: str) -> Reply:
    run = ask.run(run_id)
    fine = ("success", "skipped", "neutral")
    return _rerun(ask, run, [one.name for one in run.attempts[-1].jobs if one.conclusion not in fine])


def _rerun(ask: Ask, run: Run, names: list[str]) -> Reply:
    if not ask.signed_in:
        raise Refused(401, "Requires authentication")
    if run.conclusion is None:
        raise Refused(403, "This workflow is already running")
    if not names:
        raise Refused(403, "This workflow run cannot be retried")
    ask.repo.rerun(run, *map(running, names))
    return Reply({}, 201)


@dataclass(frozen=True, slots=True)
class Route:
    pattern: re.Pattern[str]
    permission: str
    answer: Callable[..., Reply]


ROUTES = [
    Route(re.compile(pattern.replace("ID", r"(\d{1,18})")), permission, answer)
    for pattern, permission, answer in (
        ("GET ", "metadata", repository),
        ("GET /actions/workflows", "actions", workflows),
        ("GET /actions/workflows/([^/]+)/runs", "actions", runs),
        ("GET /actions/runs", "actions", runs),
        ("GET /actions/runs/ID", "actions", one_run),
        ("GET /actions/runs/ID/jobs", "actions", jobs),
        ("GET /actions/runs/ID/artifacts", "actions", artifacts),
        ("GET /actions/artifacts/ID/zip", "actions", artifact),
        ("GET /actions/jobs/ID", "actions", job),
        ("GET /actions/jobs/ID/logs", "actions", log),
        ("GET /branches/(.+)", "contents", branch),
        ("GET /contents/(.+)", "contents", contents),
        ("GET /rules/branches/(.+)", "metadata", rules),
        ("GET /check-runs/ID/annotations", "checks", annotations),
        ("GET /commits", "contents", commits),
        ("GET /commits/(.+)/check-runs", "checks", check_runs),
        ("GET /commits/(.+)/status", "statuses", combined_status),
        (r"GET /compare/(.+)\.\.\.(.+)", "contents", compare),
        ("GET /git/ref/heads/(.+)", "contents", branch_ref),
        ("GET /issues", "issues", issues),
        ("GET /issues/ID/comments", "pull_requests", comments),
        ("GET /pulls", "pull_requests", pulls),
        ("GET /pulls/ID", "pull_requests", pull),
        ("GET /pulls/ID/files", "pull_requests", files),
        ("GET /stacks", "pull_requests", stacks),
        ("POST /issues/ID/comments", "comment", add_comment),
        ("PATCH /issues/comments/ID", "comment", edit_comment),
        ("DELETE /issues/comments/ID", "comment", delete_comment),
        ("POST /actions/jobs/ID/rerun", "rerun", rerun_job),
        ("POST /actions/runs/ID/rerun-failed-jobs", "rerun", rerun_failed),
    )
]
