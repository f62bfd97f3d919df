"""Reading through Redis: each page is kept with its ETag, cut down to what we use."""

import asyncio
import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from time import monotonic
from typing import Any, Generic, TypeVar

from yarl import URL

from stackwatch.github.admission import admit
from stackwatch.github.api import MISSING, Api, Call, Target, Usage
from stackwatch.github.refusals import ABSENCE_LASTS, believed_for
from stackwatch.github.wire import Response
from stackwatch.model.errors import GitHubError
from stackwatch.store.cache import Cache
from stackwatch.store.limiter import Priority

T = TypeVar("T")

PAGE_SIZE = 100
MOST_PAGES_AT_ONCE = 10
KEEP = timedelta(days=1)
NOW = timedelta(0)  # As the greatest age of an answer, this always asks GitHub.
# Raise it when an answer would now be read differently, since a 304 keeps the old reading alive for ever.
ROWS_VERSION = 4
DECODE_IN_A_THREAD_FROM = 200_000  # Bytes.


@dataclass(frozen=True, slots=True)
class Shape(Generic[T]):
    """How to turn an answer into rows."""

    name: str  # Part of each page's key in the cache, so a change costs the ETags.
    row: type[T]
    read: Callable[[Any], T | None]  # None leaves the row out.
    within: str | None = None  # The key of the list, where an object wraps it.
    single: bool = False


@dataclass(frozen=True)
class Page(Generic[T]):
    at: datetime  # When it was requested.
    rows: tuple[T, ...] = ()
    etag: str | None = None
    next: str | None = None
    total: int | None = None
    status: int = 200
    message: str = ""
    generation: str = ""  # Of a refusal: see `Refusals`.


@dataclass(frozen=True, slots=True)
class Listing(Generic[T]):
    rows: tuple[T, ...]
    total: int | None  # As GitHub counts them, where it says.
    capped: bool


@dataclass(slots=True)
class Flight:
    sent_at: datetime | None = None
    task: "asyncio.Task[Page[Any]]" = field(init=False)


def is_fresh(at: datetime, now: datetime, max_age: timedelta) -> bool:
    return abs(now - at) < max_age


class Pages:
    def __init__(self, api: Api, cache: Cache) -> None:
        self.api = api
        self.cache = cache
        self._flights: dict[tuple[str, Priority], Flight] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    def key(self, name: object) -> str:
        digest = hashlib.sha256(f"{ROWS_VERSION} {self.api.identity} {name}".encode()).hexdigest()
        return f"github:{digest[:32]}"

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def one(self, target: Target, shape: Shape[T], usage: Usage, max_age: timedelta) -> Page[T]:
        key = self.key(f"{shape.name} {target.url}")
        page = await self._stored(shape, key) if max_age else None
        if not page or not await self._still_holds(page, target, usage, max_age):
            await admit()
            page = await asyncio.shield(self._flight(key, target, shape, usage, max_age).task)
        if page.status != 200:
            raise self.api.problem(target, page.status, page.message)
        return page

    async def all(
        self,
        target: Target,
        shape: Shape[T],
        usage: Usage,
        max_age: timedelta,
        *,
        cap: int,
        far_enough: Callable[[T], bool] = lambda last_row: False,
    ) -> Listing[T]:
        rows: list[T] = []
        early: dict[URL, Page[T]] = {}
        for place in range(cap):
            page = early.get(target.url) or await self.one(target, shape, usage, max_age)
            rows += page.rows
            if page.next is None or (rows and far_enough(rows[-1])):
                return Listing(tuple(rows), page.total, capped=False)
            target = replace(target, url=URL(page.next, encoded=True))
            if not self.api.wire.is_ours(target.url):
                raise GitHubError(
                    f"GitHub lists the rest of {target.what} on another host, which gets no token. "
                    "Set GITHUB_API_URL to the address that GitHub calls itself."
                )
            if place == 0 and usage.urgent and page.total and target.url.query.get("page") == "2":
                last = min(math.ceil(page.total / PAGE_SIZE), cap, MOST_PAGES_AT_ONCE)
                early = await self._side_by_side(target, last, shape, usage, max_age)
        return Listing(tuple(rows), page.total, capped=True)

    async def _side_by_side(
        self, second: Target, last: int, shape: Shape[T], usage: Usage, max_age: timedelta
    ) -> dict[URL, Page[T]]:
        """Read a counted list's further pages at once. Only those that its links then lead to are used."""
        urls = [second.url, *(second.url.update_query(page=number) for number in range(3, last + 1))]
        pages = await asyncio.gather(
            *(self.one(replace(second, url=url), shape, usage, max_age) for url in urls)
        )
        return dict(zip(urls, pages, strict=True))

    async def _still_holds(self, page: Page[T], target: Target, usage: Usage, max_age: timedelta) -> bool:
        if page.status != 200:
            of_repository = target.url == self.api.wire.url(target.repo_path)
            lasts = believed_for(page.status, of_repository=of_repository, urgent=usage.urgent)
            # Or each `refresh` would have every watch pay again for the files that its repository lacks.
            may_be_mended = usage.urgent or lasts < ABSENCE_LASTS
            if may_be_mended and page.generation != await self.api.refusals.generation():
                return False
            max_age = min(max_age, lasts)
        return is_fresh(page.at, self.api.clock(), max_age)

    def _flight(self, key: str, target: Target, shape: Shape[T], usage: Usage, max_age: timedelta) -> Flight:
        """The request under way, if its answer will be young enough. Otherwise one that follows it."""
        # Each priority flies apart, since a lower one may be held back or refused where a higher is not.
        route = (key, usage.priority)
        ahead = self._flights.get(route)
        if ahead and ahead.task.done():
            ahead = None
        if ahead and (ahead.sent_at is None or is_fresh(ahead.sent_at, self.api.clock(), max_age)):
            return ahead
        flight = self._flights[route] = Flight()

        async def fly() -> Page[T]:
            if ahead:
                queued_at = monotonic()
                await asyncio.wait([ahead.task])
                self.api.wire.raise_if_silent_since(queued_at)
            return await self._fetch(key, target, shape, usage, max_age, flight)

        def land(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if self._flights.get(route) is flight:
                del self._flights[route]
            if not task.cancelled():
                task.exception()  # Marks it as seen, since everyone who waited may have left.

        flight.task = asyncio.create_task(fly())
        flight.task.add_done_callback(land)
        self._tasks.add(flight.task)
        return flight

    async def kept(self, target: Target, shape: Shape[T]) -> tuple[T, ...]:
        """The rows of a first page that is in Redis, however old. GitHub is not asked."""
        page = await self._stored(shape, self.key(f"{shape.name} {target.url}"))
        return page.rows if page else ()

    async def _stored(self, shape: Shape[T], key: str) -> Page[T] | None:
        return await self.cache.get(_page_of(shape), key)

    async def _fetch(
        self, key: str, target: Target, shape: Shape[T], usage: Usage, max_age: timedelta, flight: Flight
    ) -> Page[T]:
        def mark_sent() -> None:
            flight.sent_at = self.api.clock()

        stored = await self._stored(shape, key)
        condition = {"If-None-Match": stored.etag} if stored and stored.etag else {}
        response = await self.api.send(Call("GET", target.url, condition), target.repo_path, usage, mark_sent)
        at = flight.sent_at or self.api.clock()
        if response.status == 304 and stored:
            page = replace(stored, at=at)
        elif response.status == 200 and len(response.body) < DECODE_IN_A_THREAD_FROM:
            page = _decode(response, target, shape, at)
        elif response.status == 200:
            page = await asyncio.to_thread(_decode, response, target, shape, at)
        elif response.status in (403, *MISSING):
            generation = await self.api.refusals.generation()
            page = Page(at, status=response.status, message=response.message, generation=generation)
        else:
            raise self.api.problem(target, response.status, response.message)
        await self.cache.put(_page_of(shape), key, page, max(KEEP, max_age))
        return page


def _page_of(shape: Shape[T]) -> type[Page[T]]:
    generic: Any = Page
    return generic[shape.row]  # type: ignore[no-any-return]


def _decode(response: Response, target: Target, shape: Shape[T], at: datetime) -> Page[T]:
    try:
        body = response.json()
        raw: Sequence[Any] = [body] if shape.single else body[shape.within] if shape.within else body
        if not isinstance(raw, list):
            raise TypeError("not a list")
        rows = tuple(row for row in map(shape.read, raw) if row is not None)
        total = int(body["total_count"]) if shape.within and "total_count" in body else None
        following = response.next_page
        if following is None and total is None and len(raw) == PAGE_SIZE:
            # A full last page keeps its ETag when the list grows, so a 304 would hide the page after it.
            following = target.url.update_query(page=int(target.url.query.get("page", 1)) + 1)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise GitHubError(
            f"GitHub's answer about {target.what} could not be understood. "
            "Check that GITHUB_API_URL is the API's address, which on Enterprise Server ends in /api/v3."
        ) from error
    return Page(at, rows, response.headers.get("ETag"), str(following) if following else None, total)
