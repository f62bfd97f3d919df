"""`rerun PR CAUSE`: settling a doubt by running one job again, the PR's for a flake or its base's for drift."""

import secrets
from dataclasses import replace
from datetime import timedelta

from stackwatch.app.commands.call import Call
from stackwatch.app.commands.cause_ids import present_id
from stackwatch.app.commands.new_watches import post_card
from stackwatch.app.evidence.repo_files import workflow_of
from stackwatch.app.evidence.reports import Reports
from stackwatch.app.ports import Task
from stackwatch.model.errors import BadCall, Forbidden, NotDelivered, NotFound, RateLimited
from stackwatch.model.github import Checks, Job, Outcome, PullState, Repo
from stackwatch.model.message import Message
from stackwatch.model.reasons import RerunSettles
from stackwatch.model.report import Cause, Report
from stackwatch.model.watch import Experiment, Scope, Watch
from stackwatch.views import experiments, why
from stackwatch.views.phrases import pull_ref

# A job that is re-run gets a new id, so this only has to outlast GitHub's lists catching up.
ONCE_WITHIN = timedelta(minutes=10)


async def settle(call: Call, reports: Reports, report: Report, words: str) -> Message:
    bot, request, repo, number = call.bot, call.request, reports.repo, report.number or 0
    words = await present_id(bot, request.channel, repo, words, report.causes)
    cause = why.choose(report.causes, words, pull_ref(repo, number))
    if cause is None or cause.soft or report.pull_state is not PullState.OPEN:
        raise BadCall("A re-run settles only a doubt about a red job of an open PR.")
    sha, job = await _job_to_run(call, repo, report, cause)
    once = f"rerun:{repo.id}:{job.id}"
    if not await bot.store.locks.first(once, ONCE_WITHIN):
        raise BadCall("A re-run of that job was already asked for a moment ago.")
    try:
        await bot.github.reader(urgent=True).rerun_job(repo, job.id)
    except (Forbidden, NotFound, RateLimited):  # After any other error, it may have started.
        await bot.store.locks.undo_first(once)
        raise
    await reports.forget(number)
    failure, package = cause.failure, cause.drift.package if cause.drift and sha != report.head else None
    experiment = Experiment(
        request.user, failure.fingerprint, failure.title, sha, job.run_id or 0, job.name, job.id, package
    )
    watch = Watch(secrets.token_hex(5), request.channel, repo, Scope.VERDICT, (), "", bot.clock(), (number,))
    try:
        card = await post_card(call, watch, experiments.started(watch, experiment))
    except NotDelivered as refused:
        return experiments.unfollowed(watch, experiment, str(refused))
    await bot.store.watches.save(replace(watch, card=card, experiment=experiment))
    await bot.scheduler.ensure(Task.POLL, str(repo.id))
    return experiments.asked(watch, experiment)


async def _job_to_run(call: Call, repo: Repo, report: Report, cause: Cause) -> tuple[str, Job]:
    """Choose the commit and the job, and check that GitHub can run it again."""
    reader = call.bot.github.reader(urgent=True)
    base = next((one.at for one in cause.evidence if isinstance(one, RerunSettles)), None)
    own = await reader.checks(repo, report.head or "")
    checks = await reader.checks(repo, base.sha) if base else own
    keys = {job.key for job in cause.jobs}
    jobs = [
        job for job in checks.jobs if job.can_rerun and (job.name == base.job if base else job.key in keys)
    ]
    if not jobs:
        raise BadCall("Only a job of GitHub Actions can be re-run from here, and this cause has none.")
    ended = {run.id for run in checks.runs if run.outcome is not Outcome.PENDING}
    job = next((job for job in jobs if job.run_id in ended), None)
    if job is None:
        raise BadCall("GitHub re-runs a job only once its whole run has ended. Ask again then.")
    if base and base.branch and await _may_start_more(call, repo, job, checks, own):
        raise BadCall(
            f"Re-running {job.name} on {base.branch} may also run jobs that follow it there, such as a deployment, "
            f"on an old commit. If that is safe, re-run it on GitHub: {job.url}"
        )
    return checks.sha, job


async def _may_start_more(call: Call, repo: Repo, job: Job, trunk: Checks, pull: Checks) -> bool:
    """Whether a job that the PR did not run may need this one. GitHub re-runs a job's dependants with it."""
    ran = {one.short_name for one in pull.jobs if one.outcome is not Outcome.SKIPPED}
    further = [
        one for one in trunk.jobs if one.run_id == job.run_id and one.short_name not in ran and one != job
    ]
    if not further:
        return False
    path = next(run.path for run in trunk.runs if run.id == job.run_id)
    workflow = await workflow_of(
        call.bot.store.cache, call.bot.github.reader(urgent=True), repo, path, trunk.sha
    )
    declared = workflow.declaring(job.short_name)
    others = (workflow.declaring(one.short_name) for one in further)
    return declared is None or any(one is None or declared in workflow.needed_by(one) for one in others)
