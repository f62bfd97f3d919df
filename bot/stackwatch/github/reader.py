"""Everything that we ask of GitHub."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import TypeVar

from stackwatch.github import payloads
from stackwatch.github.api import Call, Target, Usage
from stackwatch.github.checks import LISTS_AGREE_AFTER, MOST_PAGES, RUNS, CommitReader
from stackwatch.github.join import in_run
from stackwatch.github.pages import KEEP, Pages, Shape
from stackwatch.github.payloads import Annotation, Comment, NativeStack, RunRow
from stackwatch.github.targets import RepoUrls, quoted
from stackwatch.github.wire import CHUNK, Unreachable, log_has_expired, log_is_late
from stackwatch.github.workflows import with_workflow_names
from stackwatch.model.comments import Discussion
from stackwatch.model.diff import FileChange
from stackwatch.model.errors import Forbidden, GitHubError, NotFound
from stackwatch.model.github import (
    TRUNKS_EVENTS,
    Artifact,
    Checks,
    Commit,
    Issue,
    Job,
    Outcome,
    Provider,
    Pull,
    Repo,
    RequiredChecks,
    Run,
    Step,
)
from stackwatch.parse.discussion import read_discussion

T = TypeVar("T")

REPO = Shape("repo", Repo, payloads.repo, single=True)
PULL = Shape("pull", Pull, payloads.pull, single=True)
PULLS = Shape("pull", Pull, payloads.pull)
PULL_NUMBERS = Shape("pull_number", int, payloads.pull_number)
ISSUES = Shape("issue", Issue, payloads.issue)
COMMENTS = Shape("comment", Comment, payloads.comment)
FILES = Shape("file_change", FileChange, payloads.file_change)
TEXT = Shape("file_text", str, payloads.file_text, single=True)
RULES = Shape("required_by_rule", tuple[str, ...], payloads.required_by_rule)
PROTECTION = Shape("required_by_protection", tuple[str, ...], payloads.required_by_protection, single=True)
STACKS = Shape("native_stack", NativeStack, payloads.native_stack)
MERGE_BASE = Shape("merge_base", str, payloads.merge_base, single=True)
COMMITS = Shape("commit", Commit, payloads.commit)
REF = Shape("ref_name", str, payloads.ref_name, single=True)
NOTICES = Shape("notice", str, payloads.notice)
ARTIFACTS = Shape("artifact", Artifact, payloads.artifact, "artifacts")
ANNOTATIONS = Shape("annotation", Annotation, payloads.annotation)
JOBS_WITH_STEPS = Shape("job_with_steps", tuple[Job, tuple[Step, ...]], payloads.job_with_steps, "jobs")
RUN = Shape("run", RunRow, payloads.run, single=True)
STEPS = Shape("steps", tuple[Step, ...], payloads.steps, single=True)

PULL_REQUESTS = "Pull requests: read"
CONTENTS = "Contents: read"
ACTIONS = "Actions: read"
RERUN = "Actions: write"
FEW_PAGES = 5
MOST_UPDATED_PAGES = 20
MOST_RUN_PAGES = 10


class GitHubReader:
    """Answers from Redis what was read within `max_age`, and asks GitHub for the rest."""

    def __init__(self, pages: Pages, usage: Usage, max_age: timedelta) -> None:
        self._pages = pages
        self._api = pages.api
        self._usage = usage
        self._max_age = max_age

    @property
    def spent(self) -> int:
        """The requests that cost quota, made by this reader and by those `aged` from it."""
        return self._usage.spent

    @property
    def usage(self) -> Usage:
        """It also tells one reading from another, where they share something fairly."""
        return self._usage

    def aged(self, max_age: timedelta) -> "GitHubReader":
        return GitHubReader(self._pages, self._usage, max_age)

    def at_least(self, max_age: timedelta) -> "GitHubReader":
        """For what seldom changes. A reader that takes nothing from the cache stays so."""
        return self.aged(max(max_age, self._max_age)) if self._max_age else self

    async def repo(self, name_or_id: str | int) -> Repo:
        """Under its present name, if it was renamed."""
        known_as = name_or_id.lower() if isinstance(name_or_id, str) else name_or_id
        return (await self._page(RepoUrls.of(self._api.wire, known_as).itself(), REPO))[0]

    async def pull(self, repo: Repo, number: int) -> Pull:
        target = self._in(repo).at(f"/pulls/{number:d}", f"pull request #{number}", PULL_REQUESTS)
        return (await self._page(target, PULL))[0]

    async def open_pulls(
        self, repo: Repo, *, head: str | None = None, base: str | None = None
    ) -> tuple[Pull, ...]:
        """The newest 100. `head` is a branch of the repository itself, or a fork's as "owner:branch"."""
        owned = f"{repo.name.partition('/')[0]}:{head}" if head and ":" not in head else head
        target = self._in(repo).listing(
            "/pulls", "the pull requests", PULL_REQUESTS, state="open", head=owned, base=base
        )
        return await self._page(target, PULLS)

    async def updated_pulls(self, repo: Repo, since: datetime | None = None) -> tuple[Pull, ...]:
        """The 100 most lately updated, in any state, and as many more as reach back past `since`, up to 2,000."""
        query = {"state": "all", "sort": "updated", "direction": "desc"}
        target = self._in(repo).listing("/pulls", "the pull requests", PULL_REQUESTS, **query)

        def far_enough(last: Pull) -> bool:
            return since is None or last.updated_at < since

        listing = await self._pages.all(
            target, PULLS, self._usage, self._max_age, cap=MOST_UPDATED_PAGES, far_enough=far_enough
        )
        return listing.rows

    async def authored(self, repo: Repo, login: str) -> tuple[int, ...]:
        what = f"the pull requests of {login}"
        target = self._in(repo).listing("/issues", what, "Issues: read", state="open", creator=login)
        return tuple(dict.fromkeys(await self._pages_of(target, PULL_NUMBERS, FEW_PAGES)))

    async def discussion(self, repo: Repo, pull: Pull) -> Discussion:
        what = f"the comments on #{pull.number}"
        target = self._in(repo).listing(f"/issues/{pull.number}/comments", what, PULL_REQUESTS)
        comments = [(one.login, one.body) for one in await self._pages_of(target, COMMENTS, MOST_PAGES)]
        if not comments:
            return Discussion()
        return await asyncio.to_thread(read_discussion, comments, pull.author, number=pull.number)

    async def diff(self, repo: Repo, number: int) -> tuple[FileChange, ...]:
        target = self._in(repo).listing(f"/pulls/{number:d}/files", f"the files of #{number}", PULL_REQUESTS)
        listing = await self._pages.all(target, FILES, self._usage, self._max_age, cap=MOST_PAGES)
        if listing.capped:
            raise GitHubError(
                f"GitHub lists only 3,000 of {target.what}. Split it to have them all considered."
            )
        return listing.rows

    async def file(self, repo: Repo, path: str, ref: str | None = None) -> str | None:
        """A file's text, on the default branch unless `ref` is given. None if there is no such file."""
        target = self._in(repo).at(f"/contents/{quoted(path)}", f"the file {path}", CONTENTS, ref=ref)
        try:
            return next(iter(await self._page(target, TEXT)), None)
        except NotFound:
            return None

    async def required_checks(self, repo: Repo, branch: str) -> RequiredChecks:
        """From rulesets and from classic protection, by the two routes that need no admin's rights."""
        urls, what = self._in(repo), f"the required checks of {branch}"

        async def read(target: Target, shape: Shape[tuple[str, ...]]) -> list[str] | None:
            try:
                return [name for names in await self._pages_of(target, shape, FEW_PAGES) for name in names]
            except NotFound:  # An older Enterprise Server has no rulesets.
                return []
            except Forbidden as refusal:  # Nor has a private repository on the free plan.
                return [] if "upgrade to" in str(refusal).lower() else None

        both = await asyncio.gather(
            read(urls.listing(f"/rules/branches/{quoted(branch)}", what, "Metadata: read"), RULES),
            read(urls.at(f"/branches/{quoted(branch)}", what, CONTENTS), PROTECTION),
        )
        names = {name for found in both for name in found or ()}
        return RequiredChecks(tuple(sorted(names)), whole=None not in both)

    async def native_stack(self, repo: Repo, number: int) -> tuple[str, tuple[int, ...]] | None:
        """The stack's trunk, and its members from the bottom."""
        target = self._in(repo).at("/stacks", f"the stack of #{number}", PULL_REQUESTS, pull_request=number)
        try:
            stacks = await self._page(target, STACKS)
        except NotFound:  # Stacks are switched off here.
            return None
        return next(((stack.trunk, stack.members) for stack in stacks if number in stack.members), None)

    async def merge_base(self, repo: Repo, ref: str, sha: str) -> str:
        what = f"the merge base of {ref} and {sha[:7]}"
        target = self._in(repo).at(f"/compare/{quoted(ref)}...{quoted(sha)}", what, CONTENTS, per_page=1)
        return (await self._page(target, MERGE_BASE))[0]

    async def commits(self, repo: Repo, ref: str) -> tuple[Commit, ...]:
        """The newest 100, newest first."""
        return await self._page(
            self._in(repo).listing("/commits", f"the commits of {ref}", CONTENTS, sha=ref), COMMITS
        )

    async def has_branch(self, repo: Repo, name: str) -> bool:
        try:
            await self._page(
                self._in(repo).at(f"/git/ref/heads/{quoted(name)}", f"the branch {name}", CONTENTS), REF
            )
        except NotFound:
            return False
        return True

    async def issues(self, repo_name: str, label: str) -> tuple[Issue, ...]:
        urls = RepoUrls.of(self._api.wire, repo_name)
        target = urls.listing(
            "/issues", f"the issues labelled “{label}”", "Issues: read", state="open", labels=label
        )
        return await self._pages_of(target, ISSUES, FEW_PAGES)

    async def runs(
        self, repo: Repo, *, branch: str | None = None, event: str | None = None, status: str | None = None,
        workflow: str | None = None,
    ) -> tuple[Run, ...]:  # fmt: skip
        """The newest 100, newest first. `status` may be a conclusion, and `workflow` is a file's name."""
        return await self._runs(repo, workflow, branch=branch, event=event, status=status)

    async def active_runs(self, repo: Repo) -> tuple[Run, ...]:
        """The newest 100 runs, and up to 1,000 each that are queued or in progress.

        A re-run keeps its place far down the list, so it is found only while it is under way. A search index
        serves these lists and may lag, so they only hint at what to read.
        """
        urls, runs = self._in(repo), list[Run]()
        for status, cap in ((None, 1), ("queued", MOST_RUN_PAGES), ("in_progress", MOST_RUN_PAGES)):
            target = urls.listing("/actions/runs", "the workflow runs", ACTIONS, status=status)
            runs += (row.run for row in await self._pages_of(target, RUNS, cap))
        return tuple(runs)

    async def run(self, repo: Repo, run_id: int) -> Run:
        target = self._in(repo).at(f"/actions/runs/{run_id:d}", f"run {run_id}", ACTIONS)
        return (await self._page(target, RUN))[0].run

    async def runs_until(self, repo: Repo, until: datetime | None, page: int = 1) -> tuple[Run, ...]:
        """A page of the runs that began up to some time, newest first."""
        created = f"<={until:%Y-%m-%dT%H:%M:%SZ}" if until else None
        return await self._runs(repo, None, created=created, page=page if page > 1 else None)

    async def _runs(self, repo: Repo, workflow: str | None, **query: str | int | None) -> tuple[Run, ...]:
        path = f"/actions/workflows/{quoted(workflow)}/runs" if workflow else "/actions/runs"
        target = self._in(repo).listing(path, "the workflow runs", ACTIONS, **query)
        rows = await with_workflow_names(
            await self._page(target, RUNS), self._pages, self._usage, self._in(repo)
        )
        return tuple(row.run for row in rows)

    async def trunk_runs(self, repo: Repo, branch: str) -> tuple[Run, ...]:
        """The newest 100 of each event that tests a branch. Comments and bots start many more."""
        lists = await asyncio.gather(
            *(self.runs(repo, branch=branch, event=event) for event in TRUNKS_EVENTS)
        )
        return tuple(run for runs in lists for run in runs)

    async def checks(
        self,
        repo: Repo,
        sha: str,
        *,
        thorough: bool = False,
        statuses: bool = True,
        only_actions: bool = False,
    ) -> Checks:
        """All CI on a commit, given by its full id.

        In the background, a commit whose CI is long over costs one request, and an outside check that
        first appears on it may go unseen for an hour. `thorough` lists everything, as urgent readers do.
        Without `statuses`, commit statuses may be left out, which saves a request. With `only_actions`,
        other apps' checks may be as old as the list of runs is unchanged, which saves another.
        """
        reader = CommitReader(self._pages, self._usage, repo, sha)
        return await reader.read(
            self._max_age,
            thorough=thorough or self._usage.urgent,
            statuses=statuses,
            only_actions=only_actions,
        )

    async def attempts(self, repo: Repo, run: Run) -> tuple[Job, ...]:
        """The jobs of every attempt, the first attempt's first."""
        listed = await self._after(run)._pages_of(self._attempts(repo, run.id), JOBS_WITH_STEPS, MOST_PAGES)
        jobs = {job.id: in_run(run, job) for job, _ in listed if not job.provider.is_outside}
        return tuple(sorted(jobs.values(), key=lambda job: (job.attempt, job.name, job.id)))

    def _attempts(self, repo: Repo, run_id: int) -> Target:
        what = f"the jobs of run {run_id}"
        return self._in(repo).listing(f"/actions/runs/{run_id:d}/jobs", what, ACTIONS, filter="all")

    async def artifacts(self, repo: Repo, run: Run) -> tuple[Artifact, ...]:
        what = f"the artifacts of run {run.id}"
        target = self._in(repo).listing(f"/actions/runs/{run.id}/artifacts", what, ACTIONS)
        return await self._after(run)._pages_of(target, ARTIFACTS, FEW_PAGES)

    def _after(self, run: Run) -> "GitHubReader":
        """What a finished run lists does not change, so any list that was read well after its end will do."""
        ended_ago = min(self._api.clock() - run.updated_at - LISTS_AGREE_AFTER, KEEP)
        return self if run.outcome is Outcome.PENDING else self.aged(max(ended_ago, self._max_age))

    async def annotations(self, repo: Repo, job: Job) -> tuple[Annotation, ...]:
        """Those that mark a failure."""
        if not job.has_annotations:
            return ()
        return await self._pages_of(self._annotations_of(repo, job), ANNOTATIONS, FEW_PAGES)

    async def notices(self, repo: Repo, job: Job) -> tuple[str, ...]:
        """The messages of the annotations that only inform."""
        return await self._pages_of(self._annotations_of(repo, job), NOTICES, 1)

    def _annotations_of(self, repo: Repo, job: Job) -> Target:
        what = f"the annotations of job {job.id}"
        return self._in(repo).listing(f"/check-runs/{job.id}/annotations", what, "Checks: read")

    async def failed_step(self, repo: Repo, job: Job) -> str | None:
        if job.provider is not Provider.ACTIONS:
            return None
        steps = await self.steps(repo, job.id)
        # A job that timed out or lost its runner has no failed step, only the one that was cut short.
        bad = (
            step
            for outcome in (Outcome.FAILED, Outcome.CANCELLED)
            for step in steps
            if step.outcome is outcome
        )
        return next((step.name for step in bad), None)

    async def steps(self, repo: Repo, job_id: int, run_id: int | None = None) -> tuple[Step, ...]:
        """With `run_id` they cost no request if the run's `attempts` have been read, as history reads them."""
        for job, steps in (
            await self._pages.kept(self._attempts(repo, run_id), JOBS_WITH_STEPS) if run_id else ()
        ):
            if job.id == job_id and steps and job.outcome is not Outcome.PENDING:
                return steps
        target = self._in(repo).at(f"/actions/jobs/{job_id:d}", f"job {job_id}", ACTIONS)
        return (await self._page(target, STEPS))[0]

    def log(self, repo: Repo, job_id: int) -> AsyncGenerator[bytes, None]:
        """A job's log in chunks. To stop early, wrap it in `contextlib.aclosing`."""
        target = self._in(repo).at(f"/actions/jobs/{job_id:d}/logs", "the log of a job", ACTIONS)
        return self._download(target, f"expired {repo.id} {job_id}")

    def artifact(self, repo: Repo, artifact_id: int) -> AsyncGenerator[bytes, None]:
        """An artifact in chunks, as for a log."""
        target = self._in(repo).at(f"/actions/artifacts/{artifact_id:d}/zip", "a test report", ACTIONS)
        return self._download(target, f"expired artifact {repo.id} {artifact_id}")

    async def _download(self, target: Target, expiry_key: str) -> AsyncGenerator[bytes, None]:
        if not self._api.has_token:
            raise Forbidden("GitHub gives job logs only to callers with a token. Set GITHUB_TOKEN.")
        expired = self._pages.key(expiry_key)
        if await self._pages.cache.get(bool, expired):
            raise log_has_expired(target.what)
        # The link lasts a minute, so it is asked for only once there is room to use it.
        async with self._api.downloads.enter(self._usage):
            response = await self._api.send(
                Call("GET", target.url, stop_at_link=True), target.repo_path, self._usage
            )
            if response.status == 302 and "Location" in response.headers:
                async with aclosing(
                    self._api.wire.download(response.headers["Location"], target.what)
                ) as chunks:
                    async for chunk in chunks:
                        yield chunk
            elif response.status == 200:
                for start in range(0, len(response.body), CHUNK):
                    yield response.body[start : start + CHUNK]
            elif response.status == 410:
                await self._pages.cache.put(bool, expired, True, KEEP)
                raise log_has_expired(target.what)
            elif response.status == 404:
                raise log_is_late(target.what)
            else:
                raise self._api.problem(target, response.status, response.message)

    async def rerun_job(self, repo: Repo, job_id: int) -> None:
        """This sets its run going again, so GitHub then refuses to re-run another job of that run."""
        await self._rerun(self._in(repo).at(f"/actions/jobs/{job_id:d}/rerun", f"job {job_id}", RERUN))

    async def rerun_failed_jobs(self, repo: Repo, run_id: int) -> None:
        path = f"/actions/runs/{run_id:d}/rerun-failed-jobs"
        await self._rerun(self._in(repo).at(path, f"run {run_id}", RERUN))

    async def _rerun(self, target: Target) -> None:
        """Sent once, whatever comes of it: a second request could start a second attempt."""
        if not self._api.has_token:
            raise Forbidden("GitHub re-runs jobs only for callers with a token. Set GITHUB_TOKEN.")
        unsure = GitHubError(
            f"GitHub did not confirm the re-run of {target.what}. Look there before asking again."
        )
        try:
            response = await self._api.send(Call("POST", target.url), target.repo_path, self._usage)
        except Unreachable as error:
            raise unsure from error
        if response.status >= 500:
            raise unsure
        if response.status == 403:
            raise Forbidden(
                f"GitHub will not re-run {target.what} ({response.message}). The run must be finished and "
                f"under 30 days old, and the token needs the permission “{target.permission}”."
            )
        if response.status >= 300:
            raise self._api.problem(target, response.status, response.message)

    def _in(self, repo: Repo) -> RepoUrls:
        return RepoUrls.of(self._api.wire, repo.name)

    async def _page(self, target: Target, shape: Shape[T]) -> tuple[T, ...]:
        return (await self._pages.one(target, shape, self._usage, self._max_age)).rows

    async def _pages_of(self, target: Target, shape: Shape[T], cap: int) -> tuple[T, ...]:
        return (await self._pages.all(target, shape, self._usage, self._max_age, cap=cap)).rows
