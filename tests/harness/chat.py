"""What the loopback Slack and Discord share, so that one story can be told on either.

async with LoopbackSlack() as chat:      # or LoopbackDiscord()
    adapter = chat.adapter()             # or hand `chat.settings()` to the program
    await chat.type("2573")
    answer = await chat.next()
    await chat.click("Why?", on=answer)
    ...
    chat.assert_quiet()                  # nothing untaken, nothing refused
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto

from aiohttp import web

from tests.harness.patience import PATIENCE


class Fault(Enum):
    RATE_LIMIT = auto()  # 429, asking for `retry_after` seconds.
    OUTAGE = auto()  # 503 with a page of HTML.
    LOST_ANSWER = auto()  # The request takes effect, and then the connection drops.
    HANG = auto()  # No effect and no answer.
    HANG_AFTERWARDS = auto()  # The request takes effect, and no answer comes.
    LATE = auto()  # The connection drops, and the request takes effect only at `catch_up`.
    BAD_PAYLOAD = auto()  # Refused as malformed, whatever it holds.


@dataclass
class Shown:
    """A message as a reader sees it. Of the kinds, only a `post` notifies the channel."""

    kind: str  # "reply" to a command or a click, "post", "thread", or "edit" of an earlier one.
    channel: str
    id: str
    text: str
    private: bool = False
    parent: str | None = None
    links: list = field(default_factory=list)  # (label, URL)
    buttons: dict = field(default_factory=dict)  # label: action
    pings: set = field(default_factory=set)
    picture: bytes | None = None
    body: dict = field(default_factory=dict, repr=False)

    def __contains__(self, words):
        return words in self.text


async def until(look, what, seconds=PATIENCE):
    deadline = asyncio.get_running_loop().time() + seconds
    while not (found := look()):
        assert asyncio.get_running_loop().time() < deadline, f"waited {seconds} s for {what}"
        await asyncio.sleep(0.005)
    return found


class LoopbackChat:
    platform: str
    channel: str
    other_channel: str
    user: str

    def __init__(self):
        self.shown = []  # Everything, in order, taken or not.
        self.standing = {}  # By id: each message as it is now, less those deleted.
        self.objections = []  # What the real service would have refused.
        self.closed_channels = set()  # Commands work there, but the bot may not post.
        self.calls = []  # (name, body) of each API request.
        self.retry_after = 1
        self.token_revoked = False
        self.down = False  # Every API request meets an outage.
        self.uploads_allowed = True
        self.history_allowed = True
        self._untaken = []
        self._faults = deque()
        self._late = []
        self._opened = []
        self._ending = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=25 << 20)
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        self._ending.set()
        await self._runner.cleanup()

    def settings(self):
        """The environment that points the program here."""
        raise NotImplementedError

    def adapter(self, **options):
        """The real adapter, pointed here."""
        raise NotImplementedError

    async def type(self, text, *, channel=None, user=None):
        """Send `/ci text` once the bot is connected, and fail unless it acknowledges in time."""
        raise NotImplementedError

    async def click(self, label, *, on=None, user=None):
        """Press a button of the message `on`, or of the newest message that has one so labelled."""
        offering = [shown for shown in self.standing.values() if label in shown.buttons]
        offering = [shown for shown in offering if on is None or shown.id == on.id]
        assert offering, f"no message has a {label!r} button"
        await self._press(offering[-1], offering[-1].buttons[label], user or self.user)

    async def next(self, *, channel=None, kind=None, seconds=PATIENCE):
        """Take the oldest message not yet taken, of one channel or kind if given, waiting if need be."""

        def matching():
            here = (shown for shown in self._untaken if channel in (None, shown.channel))
            return [shown for shown in here if kind in (None, shown.kind)]

        try:
            taken = (await until(matching, f"a {kind or 'message'} on {self.platform}", seconds))[0]
        except AssertionError as error:
            raise AssertionError(f"{error}; untaken: {self._untaken}; refused: {self.objections}") from None
        return self.take(taken)

    def take(self, taken):
        self._untaken = [shown for shown in self._untaken if shown is not taken]
        return taken

    async def ask(self, text, *, channel=None, user=None):
        await self.type(text, channel=channel, user=user)
        return await self.next(channel=channel or self.channel, kind="reply")

    def untaken(self):
        return list(self._untaken)

    def assert_quiet(self):
        assert not self.objections, f"{self.platform} objected: {self.objections}"
        assert not self._untaken, f"messages that no test expected: {self._untaken}"

    def fail_next(self, *faults):
        """Spoil the bot's next posts and edits in channels, one fault each."""
        self._faults.extend(faults)

    def catch_up(self):
        while self._late:
            self._late.pop(0)()

    def delete(self, message_id):
        del self.standing[message_id]

    def count(self, call):
        return sum(name == call for name, _ in self.calls)

    @property
    def connections(self):
        return len(self._sockets)

    @property
    def _sockets(self):
        return [socket for socket in self._opened if not socket.closed]

    async def connected(self):
        await until(lambda: self._sockets, f"the bot to connect to {self.platform}")

    async def close_connections(self, code):
        for socket in self._sockets:
            await socket.close(code=code)

    def _routes(self):
        raise NotImplementedError

    async def _press(self, shown, action, user):
        raise NotImplementedError

    def _rate_limited(self):
        raise NotImplementedError

    def _malformed(self):
        raise NotImplementedError

    def _show(self, shown):
        self.shown.append(shown)
        self._untaken.append(shown)
        self.standing[shown.id] = shown

    def _outage(self):
        return web.Response(status=503, text="<h1>Back soon</h1>", content_type="text/html")

    async def _despite_faults(self, request, write):
        fault = self._faults.popleft() if self._faults else None
        if fault is Fault.HANG:
            await self._ending.wait()
        if fault is Fault.LATE:
            self._late.append(write)
            request.transport.abort()
        instead = {Fault.RATE_LIMIT: self._rate_limited, Fault.BAD_PAYLOAD: self._malformed}
        instead |= dict.fromkeys((Fault.OUTAGE, Fault.HANG, Fault.LATE), self._outage)
        response = instead.get(fault, write)()
        if fault is Fault.HANG_AFTERWARDS:
            await self._ending.wait()
        if fault is Fault.LOST_ANSWER:
            request.transport.abort()
        return response
