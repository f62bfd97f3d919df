"""HTTP itself: one exchange with the API, and one download from wherever it keeps a log."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from time import monotonic
from typing import Any

import aiohttp
from prometheus_client import Counter
from yarl import URL

from stackwatch.github.proxies import Proxies
from stackwatch.model.errors import GitHubError, LogExpired, NotFound
from stackwatch.store.limiter import Priority

REQUESTS = Counter("stackwatch_github_requests", "Requests to GitHub's API, by status", ["status"])

API_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
CHUNK = 1 << 20
LARGEST_BODY = 32 << 20
AT_ONCE = 20  # GitHub allows a token 100, among all replicas.
AT_ONCE_IN_BACKGROUND = 7
AT_ONCE_WHEN_IDLE = 3
STATUS_PAGE = "Try again in a few minutes, and see githubstatus.com if it lasts."


@dataclass(frozen=True, slots=True)
class Patience:
    """In seconds."""

    silence: float = 12  # GitHub itself gives up after ten, and a list of runs may need them.
    retrying: float = 3  # While somebody waits, no retry starts later than this.
    download: float = 300  # For one whole log.
    pauses: tuple[float, ...] = (0.2, 0.6)  # Before each retry.


class Unreachable(GitHubError):
    """No answer at all, so other requests would fare no better."""


class Silent(Unreachable):
    """It took all of our patience, which leaves none for a retry."""


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    next_page: URL | None

    def json(self) -> Any:
        return json.loads(self.body.decode(errors="replace"))

    @property
    def message(self) -> str:
        try:
            return " ".join(str(self.json()["message"]).split())[:200].encode(errors="replace").decode()
        except (ValueError, KeyError, TypeError, RecursionError):
            return ""


class Lanes:
    """Caps what runs at once, with some room that background work cannot fill."""

    def __init__(self) -> None:
        self._all = asyncio.Semaphore(AT_ONCE)
        self._unhurried = asyncio.Semaphore(AT_ONCE_IN_BACKGROUND)
        self._by_priority = {
            Priority.URGENT: asyncio.Semaphore(AT_ONCE),
            Priority.BACKGROUND: asyncio.Semaphore(AT_ONCE_IN_BACKGROUND),
            Priority.IDLE: asyncio.Semaphore(AT_ONCE_WHEN_IDLE),
            Priority.SPARE: asyncio.Semaphore(AT_ONCE_WHEN_IDLE),
        }

    @asynccontextmanager
    async def enter(self, priority: Priority, admit: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """`admit` is awaited late enough to see a limit that began while queueing, yet takes up no room."""
        async with self._by_priority[priority]:
            await admit()
            async with nullcontext() if priority is Priority.URGENT else self._unhurried, self._all:
                yield


class Wire:
    _session: aiohttp.ClientSession

    def __init__(self, root: URL, patience: Patience) -> None:
        self.root = root
        self.patience = patience
        self._proxies = Proxies()
        self._heard_at = 0.0
        self._silent_at = 0.0

    def open(self) -> None:
        # The token is no default header, so that it cannot reach the host that keeps logs.
        self._session = aiohttp.ClientSession(
            headers={"User-Agent": "stackwatch"},
            cookie_jar=aiohttp.DummyCookieJar(),
            connector=aiohttp.TCPConnector(limit=0),  # The lanes bound it, and keep room for commands.
        )

    async def close(self) -> None:
        await self._session.close()

    def url(self, path: str, query: Mapping[str, str | int] | None = None) -> URL:
        """`path` is already quoted. The root's own path is kept, as Enterprise Server has one."""
        return URL(str(self.root).rstrip("/") + path, encoded=True).with_query(query)

    def is_ours(self, url: URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.root.scheme, self.root.host, self.root.port)

    def raise_if_silent_since(self, moment: float) -> None:
        """Lets requests that queued behind an outage fail with it, instead of each waiting in turn."""
        if self._silent_at > max(moment, self._heard_at):
            raise self._silence()

    async def exchange(
        self, method: str, url: URL, headers: Mapping[str, str], body: Mapping[str, str] | None
    ) -> Response:
        seconds = self.patience.silence
        timeout = aiohttp.ClientTimeout(total=seconds * 6, connect=seconds, sock_read=seconds)
        started = monotonic()
        try:
            async with self._session.request(
                method,
                url,
                headers={**API_HEADERS, **headers},
                json=body,
                allow_redirects=False,
                timeout=timeout,
                proxy=self._proxies.to(url),
            ) as raw:
                answer = await _read_body(raw)
                following = raw.links.get("next")
                response = Response(
                    raw.status, raw.headers, answer, URL(following["url"]) if following else None
                )
        except TimeoutError:
            REQUESTS.labels("timeout").inc()
            if self._heard_at < started + seconds / 2:
                self._silent_at = monotonic()
            raise self._silence() from None
        except (aiohttp.ClientError, ValueError) as error:
            REQUESTS.labels("error").inc()
            raise Unreachable(
                f"GitHub could not be reached at {self.root.host} ({_cause(error)}). "
                "Check the network and GITHUB_API_URL, then try again."
            ) from None
        self._heard_at = monotonic()
        REQUESTS.labels(str(response.status)).inc()
        return response

    async def download(self, location: str, what: str) -> AsyncGenerator[bytes, None]:
        """The link is signed: it goes out as it came, with no token, and into no error."""
        quiet = self.patience.silence
        timeout = aiohttp.ClientTimeout(total=self.patience.download, connect=quiet, sock_read=quiet)
        try:
            url = self.root.join(URL(location, encoded=True))
            if url.scheme not in ("https", self.root.scheme):
                raise GitHubError(f"GitHub offered {what} only over an unsafe link. Check GITHUB_API_URL.")
            async with self._session.get(url, timeout=timeout, proxy=self._proxies.to(url)) as raw:
                if raw.status == 404:
                    raise log_is_late(what)
                if raw.status == 410:
                    raise log_has_expired(what)
                if raw.status != 200:
                    raise GitHubError(f"GitHub's storage answered {raw.status} for {what}. {STATUS_PAGE}")
                async for chunk in raw.content.iter_chunked(CHUNK):
                    yield chunk
        except TimeoutError:
            raise GitHubError(f"GitHub took too long to send {what}. {STATUS_PAGE}") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise GitHubError(
                f"GitHub's storage did not deliver {what} ({_cause(error)}). "
                "Try again, and check that the network lets downloads through."
            ) from None

    def _silence(self) -> Silent:
        return Silent(f"GitHub did not answer in time at {self.root.host}. {STATUS_PAGE}")


def log_is_late(what: str) -> NotFound:
    return NotFound(f"GitHub does not have {what} yet. Try again in a minute.")


def log_has_expired(what: str) -> LogExpired:
    return LogExpired(f"GitHub no longer keeps {what}. Run the job again for a new one.")


async def _read_body(raw: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in raw.content.iter_chunked(CHUNK):
        body += chunk
        if len(body) > LARGEST_BODY:
            raise GitHubError(f"GitHub sent more than {LARGEST_BODY >> 20} MB at once. Check GITHUB_API_URL.")
    return bytes(body)


def _cause(error: Exception) -> str:
    """In our own words, since aiohttp's may quote a signed link or a header."""
    if isinstance(error, aiohttp.ClientSSLError):
        return "its certificate or TLS was refused"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the name was not found"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "no connection"
    return "the connection broke"
