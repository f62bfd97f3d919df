"""One run: the real refresh, commit, delivery and sweep on a moved clock, with faults at chosen awaits."""

import asyncio
import heapq
import random
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count
from unittest.mock import patch

import structlog
from redis import Redis as BlockingRedis
from redis import exceptions as redis_errors

from stackwatch.app.config import Config
from stackwatch.app.core import Bot
from stackwatch.app.ports import Task
from stackwatch.app.watching.deliver import SHOWS_AFTER_AN_ERROR, SHOWS_IF_UNANSWERED
from stackwatch.app.watching.scheduler import REDELIVERY
from stackwatch.app.watching.tasks import perform
from stackwatch.model.errors import GitHubError
from stackwatch.model.watch import PollRate
from stackwatch.store.store import Store
from tests.harness.clock import Clock
from tests.simulation.episodes import ERRORS, record
from tests.simulation.services import Chat, GitHub, redis_through, refusal

# An await can go wrong before or after its request takes effect. A stall lets a second replica take the task.
# A pause keeps its task, while other replicas go on with theirs.
FAULTS = ("crash before", "crash after", "stall before", "stall after", "pause", "lost request", "lost reply")
LATE_POSTS = ("late post", "late post after an error")
STALL_SECONDS = (0, 11, 25, 55, 90)
PAUSE_SECONDS = 1
MOST_ROUNDS = 20
CONFIG = Config(default_repo="acme/widgets")


@dataclass(frozen=True)
class Outcome:
    awaits: list  # The service behind each.
    faults: list  # Those that struck, as (fault, service).
    posts: list
    lost: list
    repeated: list
    is_past_the_limit: bool  # A post appeared later than the guarantee allows for.
    stale_card: bool
    stalled_in_an_edit: bool
    left_over: list

    @property
    def holds(self):
        return not (
            self.lost
            or self.left_over
            or (self.repeated and not self.is_past_the_limit)
            or (self.stale_card and not self.stalled_in_an_edit)
        )


class Simulation:
    """The first seeds try every fault at every await of every episode, one at a time.

    Later seeds have up to four faults, and half of them begin inside a send.
    """

    def __init__(self, url, episodes):
        self._admin = BlockingRedis.from_url(url)
        self.redis = redis_through(lambda service, effect: self._run.step(service, effect), url)
        self.episodes = episodes
        self.cases = []
        self.crashes = []  # Exceptions that the bot logged, and did not expect.
        self._run = None

    async def plan(self):
        for episode in self.episodes:
            clean = await self.play(episode, {}, random.Random(0))
            assert clean.holds and not clean.repeated, (episode.name, clean)
            for at, service in enumerate(clean.awaits):
                faults = FAULTS + LATE_POSTS * (service == "post")
                self.cases += [(episode, at, fault, service) for fault in faults]

    async def seed(self, seed):
        rng = random.Random(seed)
        episode, at, fault, _ = self.cases[seed % len(self.cases)]
        if seed >= len(self.cases) and rng.random() < 0.5:
            episode, at, fault, _ = rng.choice([case for case in self.cases if case[3] == "post"])
        faults = {at: fault}
        for _ in range(rng.randint(1, 3) if seed >= len(self.cases) else 0):
            at += rng.randint(1, 25)
            faults[at] = rng.choice(FAULTS + LATE_POSTS)
        return await self.play(episode, faults, rng)

    async def play(self, episode, faults, rng):
        with self._admin.pipeline(transaction=False) as pipe:
            pipe.flushdb()
            for key, dump in episode.stored.items():
                pipe.restore(key, 0, dump)
            pipe.execute()
        self._run = _Run(self.redis, episode, faults, rng)
        with patch("stackwatch.app.watching.refresh.read_watch", self._run.read_watch):
            outcome = await self._run.play()
        crashes, self.crashes[:] = list(self.crashes), []
        return replace(outcome, left_over=outcome.left_over + crashes)

    def note_log(self, _, method, event):
        if event.get("exc_info"):
            self.crashes.append(structlog.processors.format_exc_info(None, method, event)["exception"])
        raise structlog.DropEvent

    async def close(self):
        self._admin.close()
        await self.redis.aclose()


@asynccontextmanager
async def open_simulation(redis, url):
    logging = structlog.get_config()
    simulation = Simulation(url, await record(redis))
    structlog.configure(processors=[simulation.note_log])
    try:
        await simulation.plan()
        yield simulation
    finally:
        structlog.configure(**logging)
        await simulation.close()


class _Run:
    """It is also the bot's scheduler, and runs one task until that ends, stalls or crashes."""

    def __init__(self, redis, episode, faults, rng):
        self._episode, self._faults, self._rng = episode, faults, rng
        self._clock = Clock(episode.now)
        self._chat = Chat(self.step, self._clock)
        github = GitHub(self.step, episode.repo)
        self._bot = Bot(CONFIG, self._clock, github, Store(redis), {"slack": self._chat}, self)
        self._events, self._order = [], count()
        self._due = {}  # By task name, as in the real scheduler.
        self._tasks = {}
        self._yielded = asyncio.Event()
        self._awaits, self._struck = [], []
        self._is_spoiling = True
        self._stalled_for = Counter()  # By task: seconds since it last posted or edited.
        self._is_past_the_limit = self._stalled_in_an_edit = False

    async def play(self):
        try:
            for watch_id in self._episode.found:
                self._schedule((Task.REFRESH, watch_id), self._clock())
            for _ in range(MOST_ROUNDS):
                while self._events:
                    self._clock.now, _, action = heapq.heappop(self._events)
                    await action()
                await self._sweep_and_poll()
                if not self._events:
                    break
            return await self._outcome()
        finally:
            self._is_spoiling = False
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def read_watch(self, bot, watch, poll_state, ledger):
        found, now = self._episode.found[watch.id], self._clock()
        return await self.step(
            "github", lambda: replace(found, poll_state=replace(found.poll_state, read_at=now))
        )

    async def wake(self, task, key):
        if task is Task.DELIVER or (task is Task.REFRESH and key in self._episode.found):
            await self.step("scheduler", lambda: self._schedule((task, key), self._clock()))

    async def ensure(self, task, key):
        pass  # Polls, digests and the like are not simulated.

    async def step(self, service, effect):
        if not self._is_spoiling:
            return effect()
        fault = self._faults.get(len(self._awaits))
        self._awaits.append(service)
        if fault in LATE_POSTS and service != "post":
            fault = "lost reply"
        if fault:
            self._struck.append((fault, service))
        if fault in ("crash before", "stall before"):
            await self._halt(fault)
        if fault == "lost request":
            raise self._error(service, took_effect=False)
        stalled = self._stalled_for[asyncio.current_task()]
        self._stalled_in_an_edit |= service == "edit" and stalled > 0
        if fault in LATE_POSTS:
            raise self._show_late(effect, stalled, unanswered=fault == "late post")
        self._is_past_the_limit |= service == "post" and stalled >= SHOWS_IF_UNANSWERED.seconds
        result = effect()
        if service in ("post", "edit"):
            del self._stalled_for[asyncio.current_task()]
        if fault in ("crash after", "stall after", "pause"):
            await self._halt(fault)
        if fault == "lost reply":
            raise self._error(service, took_effect=True)
        return result

    def _error(self, service, *, took_effect):
        if service in (
            "redis",
            "scheduler",
        ):  # The client sends again after the first, and not after the second.
            return self._rng.choice((redis_errors.ConnectionError, redis_errors.TimeoutError))("Simulated.")
        if service == "github":
            return GitHubError("Simulated.")
        if took_effect or self._rng.random() < 0.7:
            return refusal("unknown", unanswered=self._rng.random() < 0.5)
        return refusal("later")

    def _show_late(self, effect, stalled, *, unanswered):
        async def show():
            effect()

        limit = (SHOWS_IF_UNANSWERED if unanswered else SHOWS_AFTER_AN_ERROR).seconds
        seconds = self._rng.uniform(0, limit * 1.25)
        self._is_past_the_limit |= seconds >= limit or seconds + stalled >= SHOWS_IF_UNANSWERED.seconds
        self._at(self._clock() + timedelta(seconds=seconds), show)
        return refusal("unknown", unanswered=unanswered)

    async def _halt(self, fault):
        """Stop the running task, with no tidying up. But for a pause, hand its name to another replica."""
        task, resumed = asyncio.current_task(), asyncio.Event()
        if fault.startswith("crash"):
            self._schedule(self._tasks[task], self._clock() + REDELIVERY)
        else:
            seconds = PAUSE_SECONDS if fault == "pause" else self._rng.choice(STALL_SECONDS)
            self._stalled_for[task] += seconds + 1e-6
            if fault != "pause":
                self._schedule(self._tasks[task], self._clock())  # Sooner than a lease would let it.
            self._at(self._clock() + timedelta(seconds=seconds), lambda: self._until_it_yields(resumed.set))
        self._yielded.set()
        await resumed.wait()

    def _at(self, when, action):
        heapq.heappush(self._events, (when, next(self._order), action))

    def _schedule(self, name, when):
        async def perform_it():
            try:
                if again := await perform(self._bot, *name):
                    self._schedule(name, again)
            finally:
                self._yielded.set()

        def begin():
            self._tasks[asyncio.create_task(perform_it())] = name

        async def begin_if_due():
            if self._due.get(name) == when:
                del self._due[name]
                await self._until_it_yields(begin)

        when = self._due[name] = max(self._clock(), min(when, self._due.get(name, when)))
        self._at(when, begin_if_due)

    async def _until_it_yields(self, set_going):
        self._yielded.clear()
        set_going()
        await self._yielded.wait()

    async def _sweep_and_poll(self):
        """They come only when nothing else is left, which is later than in life. The poll wakes what has changed."""
        self._is_spoiling = False
        self._clock.now += CONFIG.poll
        await perform(self._bot, Task.SWEEP, "")
        for one in await self._bot.store.watches.load(self._episode.found):
            has_changed = one.poll_state.members != self._episode.found[one.watch.id].poll_state.members
            if has_changed or one.poll_state.attention is PollRate.EVERY_POLL:
                self._schedule((Task.REFRESH, one.watch.id), self._clock())
        self._is_spoiling = bool(self._events)

    async def _outcome(self):
        self._is_spoiling = False
        posts, outbox = self._chat.posts, self._bot.store.outbox
        said = {post.key: (post.in_thread, _errors_in(post.message)) for post in posts}
        heard, wanted = Counter(said.values()), Counter(self._episode.news)
        cards = {key.removesuffix("-card"): card for key, card in self._chat.edits.items()}
        stale = any(
            watch_id not in cards or (not found.over and cards[watch_id] != found.card)
            for watch_id, found in self._episode.found.items()
        )
        left_over = [*await outbox.busy_channels(), *["a dead letter"] * await outbox.count_dead()]
        left_over += [*(heard - wanted), *["work that never ends"] * bool(self._events)]
        repeated = [key for key, times in Counter(post.key for post in posts).items() if times > 1]
        return Outcome(
            self._awaits, self._struck, [(post.at, *said[post.key]) for post in posts], list(wanted - heard),
            repeated, self._is_past_the_limit, stale, self._stalled_in_an_edit, left_over,
        )  # fmt: skip


def _errors_in(message):
    lines = [message.headline, *(line for section in message.sections for line in section.lines)]
    return tuple(error for error in ERRORS if any(error in line.text for line in lines))
