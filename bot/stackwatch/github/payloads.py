"""GitHub's JSON as our types. A row of the wrong shape raises, and is never taken for a missing one."""

import re
from base64 import b64decode
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from stackwatch.model.diff import FileChange
from stackwatch.model.github import (
    Artifact,
    Commit,
    Issue,
    Job,
    Outcome,
    Provider,
    Pull,
    PullState,
    Repo,
    Run,
    Step,
)
from stackwatch.parse.commits import read_commit_message
from stackwatch.parse.discussion import may_matter
from stackwatch.parse.patches import read_patch
from stackwatch.parse.stacks import parse_stack_list
from stackwatch.parse.text import decode_text

Json = dict[str, Any]

LONGEST_LINE = 300
LONGEST_ANNOTATION = 2000
LONGEST_ISSUE = 6000
CONCLUSIONS = {
    None: Outcome.PENDING,
    "success": Outcome.PASSED,
    "cancelled": Outcome.CANCELLED,
    "stale": Outcome.CANCELLED,
    "skipped": Outcome.SKIPPED,
    "neutral": Outcome.SKIPPED,
}
STATES = {"success": Outcome.PASSED, "pending": Outcome.PENDING}
ACTIONS_APP = "github-actions"
JOB_SUMMARY = re.compile(r"(There are \d+ failures?, .*)?")
WEB_LINK = re.compile(r"https?://[!-~]{1,2000}")


@dataclass(frozen=True, slots=True)
class Annotation:
    message: str
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True)
class RunRow:
    run: Run
    workflow_id: int
    suite: int | None
    conclusion: str | None
    named_by_title: bool = False  # Its name may then be this one run's, and not its workflow's.


@dataclass(frozen=True, slots=True)
class CheckRow:
    job: Job  # With no workflow yet: only its run knows that.
    suite: int | None
    app: str


@dataclass(frozen=True, slots=True)
class Comment:
    login: str
    body: str


@dataclass(frozen=True, slots=True)
class NativeStack:
    trunk: str
    members: tuple[int, ...]


def repo(row: Json) -> Repo:
    name, url, branch = (_text(row[key]) for key in ("full_name", "html_url", "default_branch"))
    private = bool(row["private"]) or row.get("visibility", "public") != "public"
    return Repo(int(row["id"]), name, url, branch, private)


def pull(row: Json) -> Pull:
    """But for `mergeable`, it uses only what a list has too, so that both ways of reading a PR agree."""
    head, base = row["head"], row["base"]
    labels = tuple(sorted(_text(label["name"]) for label in row.get("labels") or ()))
    merged = bool(row.get("merged_at"))
    ended = PullState.LANDED if merged else PullState.CLOSED
    listed = parse_stack_list(_text(row.get("body")), number=int(row["number"]))
    return Pull(
        number=int(row["number"]),
        title=_text(row["title"], LONGEST_LINE),
        author=_login(row.get("user")),
        state=PullState.OPEN if row["state"] == "open" else ended,
        head=_text(head["sha"]),
        head_ref=_text(head["ref"]),
        base_ref=_text(base["ref"]),
        base=_text(base["sha"]),
        opened_at=_time(row["created_at"]),
        updated_at=_time(row["updated_at"]),
        closed_at=_time_if_any(row.get("closed_at")),
        merge_commit=row.get("merge_commit_sha") if merged else None,
        listed_stack=listed.numbers if listed else (),
        native_stack=(row.get("stack") or {}).get("number"),
        labels=labels,
        draft=bool(row.get("draft")),
        # A deleted fork leaves no repository at all.
        from_fork=(head.get("repo") or {}).get("id") != base["repo"]["id"],
        mergeable=False if row.get("mergeable_state") == "dirty" else row.get("mergeable"),
    )


def pull_number(issue_row: Json) -> int | None:
    return int(issue_row["number"]) if "pull_request" in issue_row else None


def issue(row: Json) -> Issue | None:
    if "pull_request" in row:
        return None
    return Issue(
        _text(row["title"], LONGEST_LINE), _link(row["html_url"]), _text(row.get("body"), LONGEST_ISSUE)
    )


def comment(row: Json) -> Comment | None:
    login, body = _login(row.get("user")), _text(row.get("body"))
    return Comment(login, body) if may_matter(login, body) else None


def file_change(row: Json) -> FileChange:
    return read_patch(
        _text(row["filename"]), _text(row.get("previous_filename")) or None, row.get("patch") or ""
    )


def file_text(row: Json | list[Json]) -> str | None:
    """None for a folder or a submodule. GitHub leaves out the content of a file of over 1 MB."""
    return decode_text(b64decode(row["content"])) if isinstance(row, dict) and "content" in row else None


def required_by_rule(row: Json) -> tuple[str, ...] | None:
    if row["type"] != "required_status_checks":
        return None
    return tuple(_text(one["context"], LONGEST_LINE) for one in row["parameters"]["required_status_checks"])


def required_by_protection(branch_row: Json) -> tuple[str, ...]:
    checks = (branch_row.get("protection") or {}).get("required_status_checks") or {}
    names = [*(checks.get("contexts") or ()), *(one["context"] for one in checks.get("checks") or ())]
    return (
        () if checks.get("enforcement_level") == "off" else tuple(_text(one, LONGEST_LINE) for one in names)
    )


def native_stack(row: Json) -> NativeStack:
    return NativeStack(_text(row["base"]["ref"]), tuple(int(one["number"]) for one in row["pull_requests"]))


def merge_base(comparison: Json) -> str:
    return _text(comparison["merge_base_commit"]["sha"])


def ref_name(row: Json) -> str:
    return _text(row["ref"])


def commit(row: Json) -> Commit:
    details = row["commit"]
    message = _text(details["message"])
    lands, reverts = read_commit_message(message)
    subject = message.partition("\n")[0].strip()[:LONGEST_LINE]
    at = _time((details.get("committer") or details["author"])["date"])
    return Commit(_text(row["sha"]), subject, at, tuple(lands), tuple(reverts))


def run(row: Json) -> RunRow:
    conclusion = "action_required" if row["status"] == "action_required" else row.get("conclusion")
    here = (row.get("repository") or {}).get("id")
    # GitHub also lists pull requests that forks have opened from this branch, under their own numbers.
    pulls = [
        one
        for one in row.get("pull_requests") or ()
        if (one["base"].get("repo") or {}).get("id", here) == here
    ]
    found = Run(
        id=int(row["id"]),
        workflow=_text(row.get("name") or row["path"], LONGEST_LINE),
        event=_text(row["event"]),
        head=_text(row["head_sha"]),
        branch=_text(row.get("head_branch")),
        actor=_login(row.get("actor")),
        # A run that awaits approval has neither failed nor started.
        outcome=Outcome.SKIPPED if conclusion == "action_required" else _outcome(row),
        attempt=int(row.get("run_attempt") or 1),
        created_at=_time(row["created_at"]),
        updated_at=_time(row["updated_at"]),
        url=_link(row["html_url"]),
        pulls=tuple(sorted(int(one["number"]) for one in pulls)),
        bases=tuple(sorted({_text(one["base"].get("ref")) for one in pulls})),
        title=_text(row.get("display_title"), LONGEST_LINE) if pulls[1:] else "",
        path=_text(row.get("path"), LONGEST_LINE),
    )
    named_by_title = "display_title" in row and row["display_title"] == row.get("name")
    return RunRow(found, int(row["workflow_id"]), row.get("check_suite_id"), conclusion, named_by_title)


def workflow(row: Json) -> tuple[int, str]:
    return int(row["id"]), _text(row["name"], LONGEST_LINE)


def job(row: Json) -> Job:
    found = Job(
        id=int(row["id"]),
        workflow="",
        short_name=_text(row["name"], LONGEST_LINE),
        outcome=_outcome(row),
        url=_link(row.get("html_url")),
        attempt=int(row.get("run_attempt") or 1),
        finished_at=_time_if_any(row.get("completed_at")),
        started_at=_time_if_any(row.get("started_at")) if row.get("status") == "in_progress" else None,
        order=int(row["id"]),
        has_log=True,
        has_annotations=True,
        can_rerun=True,
    )
    # A run's list of jobs holds the checks that workflows published too. No runner was asked for those.
    has_no_runner = row.get("labels") == [] and not row.get("steps") and not row.get("runner_name")
    return _as_check(found) if has_no_runner and found.outcome in (Outcome.PASSED, Outcome.FAILED) else found


def check_run(row: Json) -> CheckRow:
    app = _text((row.get("app") or {}).get("slug"))
    found, output = job(row), row.get("output") or {}
    title, summary = _line(output.get("title")), _line(output.get("summary"))
    # A job has no output, or at most its own name and a count of its annotations.
    is_published = title not in ("", _line(found.short_name)) or not JOB_SUMMARY.fullmatch(summary)
    if app != ACTIONS_APP or is_published:
        url = found.url or _link(row.get("details_url"))
        found = replace(
            _as_check(found), url=url, summary=title or summary, from_another_app=app != ACTIONS_APP
        )
    elif annotations := int(output.get("annotations_count") or 0):
        found = replace(found, annotations=annotations)
    return CheckRow(found, (row.get("check_suite") or {}).get("id"), app)


def _as_check(found: Job) -> Job:
    return Job(
        found.id, "", found.short_name, found.outcome, found.url, Provider.CHECK,
        finished_at=found.finished_at, order=found.id,
    )  # fmt: skip


def status(row: Json) -> Job:
    outcome = STATES.get(row["state"], Outcome.FAILED)
    return Job(
        id=int(row["id"]),
        workflow="",
        short_name=_text(row["context"], LONGEST_LINE),
        outcome=outcome,
        url=_link(row.get("target_url")),
        provider=Provider.STATUS,
        order=int(row["id"]),
        finished_at=None if outcome is Outcome.PENDING else _time_if_any(row.get("updated_at")),
        summary=_line(row.get("description")),
    )


def notice(row: Json) -> str | None:
    return _line(row.get("message")) if row.get("annotation_level") == "notice" else None


def artifact(row: Json) -> Artifact:
    name, size = _text(row["name"], LONGEST_LINE), int(row["size_in_bytes"])
    return Artifact(
        int(row["id"]), name, size, _time(row.get("created_at") or row["updated_at"]), bool(row["expired"])
    )


def annotation(row: Json) -> Annotation | None:
    if row.get("annotation_level") != "failure":
        return None
    message = _text(row.get("message") or row.get("title"), LONGEST_ANNOTATION)
    if row.get("path") in (None, "", ".github"):
        return Annotation(message)
    return Annotation(message, _text(row["path"]), int(row.get("start_line") or 0) or None)


def steps(job_row: Json) -> tuple[Step, ...]:
    return tuple(
        Step(
            _text(step["name"], LONGEST_LINE),
            _outcome(step),
            _time_if_any(step.get("started_at")),
            _time_if_any(step.get("completed_at")),
        )
        for step in job_row.get("steps") or ()
    )


def job_with_steps(row: Json) -> tuple[Job, tuple[Step, ...]]:
    return job(row), steps(row)


def _outcome(row: Json) -> Outcome:
    if row["status"] != "completed":
        return Outcome.PENDING
    return CONCLUSIONS.get(row.get("conclusion"), Outcome.FAILED)


def _text(value: str | None, longest: int | None = None) -> str:
    # JSON can spell half of a surrogate pair, which nothing downstream could encode.
    return (value or "")[:longest].encode(errors="replace").decode()


def _line(value: str | None) -> str:
    return " ".join(_text(value, LONGEST_LINE).split())


def _link(value: str | None) -> str:
    return value if value and WEB_LINK.fullmatch(value) else ""


def _login(user: Json | None) -> str:
    return _text(user["login"]) if user else "ghost"


def _time(stamp: str) -> datetime:
    return datetime.fromisoformat(stamp).astimezone(UTC)


def _time_if_any(stamp: str | None) -> datetime | None:
    return _time(stamp) if stamp else None
