"""History as JSON. Scripts rely on these names: add to them, and change none."""

from collections.abc import Sequence
from datetime import datetime

from stackwatch.model.github import Commit
from stackwatch.model.history import Episode, FlakeCount, FlakyReport, HistoryReport, Tested
from stackwatch.views.data import SCHEMA, Json
from stackwatch.views.phrases import full_title


def flaky(report: FlakyReport) -> Json:
    return _about(report) | {"flakes": list(map(_flake, report.flakes)), "left_out": report.left_out}


def history(report: HistoryReport) -> Json:
    return _about(report) | {
        "branch": report.repo.default_branch,
        "episodes": list(map(_episode, report.episodes)),
        "flakes": list(map(_flake, report.flakes)),
    }


def _about(report: FlakyReport | HistoryReport) -> Json:
    reach = report.reach
    return {
        "schema": SCHEMA,
        "repo": report.repo.name,
        "reach": {
            "runs": reach.runs,
            "since": _time(reach.since),
            "until": _time(reach.until),
            "unread": reach.unread,
            "more_to_list": reach.more_to_list,
            "shortened": reach.shortened,
        },
        "gaps": list(report.gaps),
    }


def _flake(flake: FlakeCount) -> Json:
    return {
        "title": full_title(flake.failure, flake.jobs[0]),
        "tests": list(flake.failure.tests),
        "jobs": list(flake.jobs),
        "failures": flake.failures,
        "runs": flake.runs,
        "retried_in_job": flake.failures - flake.red_jobs,
        "pulls": list(flake.pulls),
        "first_seen": _time(flake.first_seen),
        "last_seen": _time(flake.times[0]),
        "job_url": flake.url,
    }


def _episode(episode: Episode) -> Json:
    return {
        "title": full_title(episode.failure, episode.jobs[0]),
        "tests": list(episode.failure.tests),
        "jobs": list(episode.jobs),
        "last_good": _sha(episode.last_good),
        "first_bad": episode.first_bad.sha,
        "last_bad": episode.last_bad.sha,
        "fixed_by": _sha(episode.fixed_by),
        "since": _time(episode.first_bad.at),
        "fixed_at": _time(episode.fixed_by.at) if episode.fixed_by else None,
        "suspects": _pulls(episode.suspects),
        "fixing_pulls": _pulls(episode.fixes),
    }


def _pulls(commits: Sequence[Commit]) -> list[int] | None:
    return [number for commit in commits for number in commit.lands[:1]] if commits else None


def _sha(tested: Tested | None) -> str | None:
    return tested.sha if tested else None


def _time(at: datetime | None) -> str | None:
    return at.isoformat() if at else None
