"""The connection to one GitHub."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Self

from redis.asyncio import Redis
from yarl import URL

from stackwatch.github.admission import admit
from stackwatch.github.api import Api, Usage
from stackwatch.github.auth import Credentials
from stackwatch.github.checks import reading_key
from stackwatch.github.comments import PullComments
from stackwatch.github.diagnose import diagnose
from stackwatch.github.pages import Pages
from stackwatch.github.reader import GitHubReader
from stackwatch.github.wire import Patience, Wire
from stackwatch.model.diagnosis import Diagnosis
from stackwatch.model.errors import BadCall
from stackwatch.model.github import Repo
from stackwatch.store.cache import Cache
from stackwatch.store.limiter import PER_MINUTE, Limiter, Priority, Quota

DEFAULT_PATIENCE = Patience()


class GitHub:
    def __init__(
        self,
        redis: Redis,
        cache: Cache,
        credentials: Credentials,
        api_url: str = "https://api.github.com",
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        *,
        per_minute: int = PER_MINUTE,
        patience: Patience = DEFAULT_PATIENCE,
    ) -> None:
        self._wire = Wire(_root(api_url), patience)
        self._api = Api(self._wire, Limiter(redis, clock, per_minute), cache, credentials, clock)
        self._pages = Pages(self._api, cache)

    async def __aenter__(self) -> Self:
        self._wire.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pages.close()
        await self._wire.close()

    @property
    def has_token(self) -> bool:
        return self._api.has_token

    def reader(self, *, urgent: bool, max_age: timedelta = timedelta(0)) -> GitHubReader:
        """Urgent is for when somebody is waiting: it may use the quota that background work must leave."""
        return GitHubReader(self._pages, Usage(Priority.URGENT if urgent else Priority.BACKGROUND), max_age)

    def idle_reader(self) -> GitHubReader:
        """For looking at what has probably not changed. It gets the requests that nothing else needs."""
        return GitHubReader(self._pages, Usage(Priority.IDLE), timedelta(0))

    def spare_reader(self) -> GitHubReader:
        """For history. It gets the requests that even an idle reader leaves."""
        return GitHubReader(self._pages, Usage(Priority.SPARE), timedelta(0))

    def comments(self, repo: Repo, number: int) -> PullComments:
        return PullComments(self._pages, Usage(Priority.URGENT), repo, number)

    async def doubt_checks(self, repo_id: int, sha: str) -> None:
        """Something has reported on this commit, so its next reading lists everything."""
        await self._pages.cache.drop(reading_key(self._pages, repo_id, sha))

    async def forget_refusals(self) -> None:
        """Have every replica ask again for what GitHub has refused, as somebody may have mended that."""
        await admit()
        await self._api.refusals.forget()

    async def refusals_generation(self) -> str:
        """It changes with each `forget_refusals`, and with the credential."""
        return f"{self._api.identity} {await self._api.refusals.generation()}"

    async def quota(self) -> Quota | None:
        """As last seen. For an App, that of the installation which this process used last."""
        return await self._api.quota()

    async def check(self, repo_name: str | None) -> list[Diagnosis]:
        await self.forget_refusals()
        return await diagnose(self._api, self.reader(urgent=True), repo_name)


def _root(api_url: str) -> URL:
    try:
        root = URL(api_url.strip().rstrip("/"))
        if root.scheme in ("http", "https") and root.host and not (root.user or root.query or root.fragment):
            return root
    except ValueError:
        pass
    raise BadCall("GITHUB_API_URL is not a plain web address. It should look like https://HOST/api/v3.")
