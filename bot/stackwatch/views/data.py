"""Reports as JSON. Scripts rely on these names: add to them, and change none."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from stackwatch.logs import mask_secrets
from stackwatch.model.break_counts import BreakCount
from stackwatch.model.comments import DrCI
from stackwatch.model.findings import Kind
from stackwatch.model.gaps import Gap
from stackwatch.model.github import Commit, Repo
from stackwatch.model.progress import SinceLastPush
from stackwatch.model.report import Cause, Report, StackReport, TrunkReport
from stackwatch.model.text import cut
from stackwatch.triage.across import Spread, spreads_of
from stackwatch.triage.landing import safe_to_land
from stackwatch.triage.next_steps import next_steps
from stackwatch.views.blockers import blocker_text
from stackwatch.views.break_counts import counts_of
from stackwatch.views.breaks import breaks_of, is_limit
from stackwatch.views.gaps import gap_text
from stackwatch.views.phrases import place_of
from stackwatch.views.reasons import all_reasons
from stackwatch.views.reproduce import reproduce

Json = dict[str, Any]
SCHEMA = 1


def pull(report: Report) -> Json:
    return {
        "schema": SCHEMA,
        "repo": report.repo.name if report.repo else None,
        "number": report.number,
        "title": report.title,
        "head": report.head,
        "merge_base": report.merge_base,
        "pr_state": report.pull_state,
        "state": report.state,
        "stack": list(report.stack) or ([report.number] if report.number else None),
        "jobs": asdict(report.jobs) if report.jobs else None,
        "causes": [_cause(cause) for cause in report.causes],
        "drci": _drci(report.drci) if report.drci else None,
        "sevs": [{"title": sev.title, "url": sev.url, "causes": list(sev.causes)} for sev in report.sevs],
        "cla": report.cla,
        "blockers": [
            {"kind": one.kind, "text": blocker_text(one), "checks": list(one.checks), "url": one.url}
            for one in report.blockers
        ],
        "next": [asdict(step) | {"causes": list(step.causes)} for step in next_steps(report)],
        "since_last_push": _since(report.since_last_push) if report.since_last_push else None,
        "gaps": _gaps(report.gaps),
    }


def stack(report: StackReport) -> Json:
    safe = safe_to_land(report.reports)
    return {
        "schema": SCHEMA,
        "repo": report.repo.name,
        "trunk": report.trunk,
        "safe_to_land": [one.number for one in safe],
        "pulls": [pull(one) for one in report.reports],
        "causes": [_spread(spread) for spread in spreads_of(report.reports)],
    }


def why(repo: Repo, number: int, cause: Cause | None, gaps: Sequence[Gap]) -> Json:
    details = cause and _cause(cause) | _hints(cause) | {"excerpt": cause.failure.excerpt}
    return {
        "schema": SCHEMA,
        "repo": repo.name,
        "number": number or None,
        "cause": details,
        "gaps": _gaps(gaps),
    }


def trunk(report: TrunkReport) -> Json:
    return {
        "schema": SCHEMA,
        "repo": report.repo.name,
        "branch": report.branch,
        "head": _sha(report.tip),
        "newest_green": _sha(report.newest_green),
        "causes": [_cause(cause) | _onset(cause) for cause in report.causes],
        "gaps": _gaps(report.gaps),
    }


def breaks(of_stack: StackReport | None, of_trunk: TrunkReport) -> Json:
    reports: Sequence[Report | TrunkReport] = of_stack.reports if of_stack else (of_trunk,)
    found = [
        (
            is_limit(one),
            _spread(one) | _hints(one.cause) | _onset(one.cause) | {"deliberate": one.cause.deliberate},
        )
        for one in breaks_of(of_stack or of_trunk)
    ]
    counts = counts_of(of_stack.reports if of_stack else of_trunk)
    return {
        "schema": SCHEMA,
        "repo": of_trunk.repo.name,
        "breaks": [one for limit, one in found if not limit],
        "recompile_limits": [one for limit, one in found if limit],
        "counts": [_count(one, counts[:place]) for place, one in enumerate(counts)],
        "on_trunk": sum(not is_limit(one) for one in breaks_of(of_trunk)) if of_trunk.has_results else None,
        "sees_soft_breaks": any(report.sees_soft_breaks for report in reports),
        "gaps": _gaps(gap for report in reports for gap in report.gaps),
    }


def _count(count: BreakCount, below: Sequence[BreakCount]) -> Json:
    compared = count.looked and (not below or any(one.looked for one in below))
    changes = {
        name: sum(one.kind is Kind.GRAPH_BREAK for one in changed) if compared else None
        for name, changed in (("added", count.added), ("removed", count.removed))
    }
    numbers = {"breaks": count.breaks, "recompile_limits": count.limits}
    return {"pull": count.pull, **numbers, **changes, "at_least": count.at_least}


def mine(repo: Repo, login: str, reports: Sequence[Report], left_out: int) -> Json:
    pulls = [pull(report) for report in reports]
    return {"schema": SCHEMA, "repo": repo.name, "login": login, "pulls": pulls, "left_out": left_out}


def _cause(cause: Cause) -> Json:
    failure, place = cause.failure, place_of(cause.failure)
    where = f" ({place})" if place and place not in failure.title else ""
    return {
        "id": cause.id,
        "kind": failure.kind,
        "title": cut(failure.title, 300 - len(where)) + where,
        "tests": list(failure.tests),
        "jobs": [job.name for job in (*cause.jobs, *cause.gates)],
        "verdict": cause.verdict,
        "suspects": list(cause.suspects),
        "changed_by": cause.changed_by,
        "required": cause.required,
        "fixed_on_trunk": cause.fixed_on_trunk,
        "why": all_reasons(cause, None).text,
        "evidence": [asdict(reason) for reason in cause.evidence],
        "drift": cause.drift
        and {"package": cause.drift.package, "good": cause.drift.good, "bad": cause.drift.bad},
        "sure": failure.sure,
        "runners_up": list(failure.runners_up),
        "soft": cause.soft,
        "file": failure.file,
        "line": failure.line,
        "job_urls": [job.url for job in (*cause.jobs, *cause.gates)],
        "reproduce": reproduce(cause),
    }


def _since(since: SinceLastPush) -> Json:
    return {"head": since.head, "fixed": since.fixed, "new": since.new, "same": since.same}


def _gaps(gaps: Iterable[Gap]) -> list[str]:
    return list(dict.fromkeys(map(gap_text, gaps)))


def _spread(spread: Spread) -> Json:
    return _cause(spread.cause) | {"pulls": [number for number, _ in spread.on if number]}


def _hints(cause: Cause) -> Json:
    return {"hint": cause.hint, "url": cause.docs_url}


def _onset(cause: Cause) -> Json:
    first = cause.onset.commits[-1] if cause.onset else None
    since: datetime | None = first.at if first else cause.seen_at
    return {"first_commit": _sha(first), "since": since.isoformat() if since else None}


def _sha(commit: Commit | None) -> str | None:
    return commit.sha if commit else None


def _drci(drci: DrCI) -> Json:
    return {
        "head": drci.head,
        "merge_base": drci.merge_base,
        "pending": drci.pending,
        "jobs": [
            {"name": job.name, "section": job.section, "line": job.line and mask_secrets(job.line)}
            for job in drci.jobs
        ],
        "links": asdict(drci.links),
    }
