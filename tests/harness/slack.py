"""Slack on loopback: the Web API, response URLs, uploads, Socket Mode and signed HTTP."""

import hmac
import itertools
import json
import time
from dataclasses import dataclass
from urllib.parse import urlencode

from aiohttp import ClientSession, ClientTimeout, WSMsgType, web

from tests.harness.chat import LoopbackChat, until
from tests.harness.patience import PATIENCE
from tests.harness.slack_blocks import error_in, objects, read

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-loopback", "xapp-loopback", "loopback-signing-secret"
BOT_ID, TEAM = "B0STACKWATCH", "T0LOOPBACK"
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.delete": "chat:write",
    "chat.unfurl": "links:write",
    "conversations.history": "channels:history",
    "conversations.replies": "channels:history",
    "conversations.open": "im:write",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
    "files.info": "files:read",
    "users.info": "users:read",
}


def ok(**fields):
    return web.json_response({"ok": True, **fields})


def refuse(error, **fields):
    return web.json_response({"ok": False, "error": error, **fields})


@dataclass
class ResponseUrl:
    channel: str
    clicked: str | None
    uses_left: int = 5


class LoopbackSlack(LoopbackChat):
    platform, channel, other_channel, user = "slack", "C0CI", "C0OTHER", "U0AUTHOR"

    def __init__(self):
        super().__init__()
        self.scopes = {"commands", "links:read", "groups:history", "im:history", *SCOPES.values()}
        self.events_url = None  # Set it, and commands go there as signed HTTP.
        self.time_zones = {self.user: "Europe/Paris"}
        self.echoed = []  # Commands that the whole channel saw typed.
        self.previews = {}  # By URL.
        self.keeps_metadata = True
        self.polls_until_processed = 0
        self.refuse_responses = 0
        self.answers_responses = True
        self._numbers = itertools.count(1)
        self._history = {}  # By ts.
        self._directs = set()
        self._acks, self._response_urls, self._files, self._tickets = {}, {}, {}, set()

    def settings(self, *, http=False):
        way_in = {"SLACK_SIGNING_SECRET": SIGNING_SECRET} if http else {"SLACK_APP_TOKEN": APP_TOKEN}
        return {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_API_URL": f"{self.url}/api/", **way_in}

    def adapter(self, token=BOT_TOKEN, **options):
        from stackwatch_adapters.slack import SlackChat

        return SlackChat(token, **{"app_token": APP_TOKEN, "api_url": f"{self.url}/api/"} | options)

    def direct(self, user=None):
        """The channel of a user's direct messages with the bot."""
        return f"D{(user or self.user)[1:]}"

    def command(self, text, channel=None, user=None):
        channel = channel or self.channel
        who = {"team_id": TEAM, "channel_id": channel, "user_id": user or self.user}
        return who | {"command": "/ci", "text": text, "response_url": self._response_url(channel)}

    async def type(self, text, *, channel=None, user=None):
        ack = await self._deliver("slash_commands", self.command(text, channel, user))
        if ack.get("response_type") == "in_channel":
            self.echoed.append(text)

    async def paste(self, url, *, channel=None, composing=False):
        """Share a link, in a message or while still writing one."""
        event = {"type": "link_shared", "user": self.user, "message_ts": self._ts(), "links": [{"url": url}]}
        event["channel"] = "COMPOSER" if composing else channel or self.channel
        event["source"] = "composer" if composing else "conversations_history"
        await self._deliver("events_api", {"type": "event_callback", "team_id": TEAM, "event": event})

    async def refresh_connections(self):
        """Ask the bot to move, and wait until it has: what is sent on a closing connection is lost."""
        old = list(self._sockets)
        for socket in old:
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
        await until(
            lambda: self._sockets and all(one not in old for one in self._sockets), "a new connection"
        )

    async def send_signed(self, body, *, secret=SIGNING_SECRET, age=0, headers=None):
        """The status and text with which the bot answers one HTTP request."""
        sent = str(int(time.time() - age))
        signature = hmac.digest(secret.encode(), f"v0:{sent}:{body}".encode(), "sha256").hex()
        kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
        usual = {"X-Slack-Request-Timestamp": sent, "X-Slack-Signature": f"v0={signature}"}
        usual["Content-Type"] = kind
        async with (
            ClientSession(timeout=ClientTimeout(PATIENCE)) as http,
            http.post(self.events_url, data=body, headers=usual | (headers or {})) as answer,
        ):
            return answer.status, await answer.text()

    def chatter(self, count):
        """Other people's messages in the channel."""
        for ts in (self._ts() for _ in range(count)):
            self._history[ts] = {"ts": ts, "channel": self.channel, "user": self.user, "text": "hello"}

    def delete(self, message_id):
        super().delete(message_id)
        self._history.pop(message_id, None)

    async def _press(self, shown, action, user):
        pressed = next(part for part in objects(shown.body) if part.get("value") == action)
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user},
            "channel": {"id": shown.channel},
            "container": {"type": "message", "message_ts": shown.id, "is_ephemeral": shown.private},
            "actions": [pressed | {"block_id": "made-up"}],
            "response_url": self._response_url(shown.channel, shown.id),
        }
        if not shown.private:
            payload["message"] = {"ts": shown.id} | ({"thread_ts": shown.parent} if shown.parent else {})
        await self._deliver("interactive", payload)

    async def _deliver(self, kind, payload):
        if self.events_url:
            form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            body = json.dumps(payload) if kind == "events_api" else urlencode(form)
            status, ack = await self.send_signed(body)
            assert status == 200, (status, ack)
            return json.loads(ack or "{}")
        await self.connected()
        envelope = next(self._numbers)
        socket = self._sockets[envelope % len(self._sockets)]  # Any one connection gets it.
        await socket.send_json({"type": kind, "envelope_id": str(envelope), "payload": payload})
        ack = await until(lambda: self._acks.get(str(envelope)), "an acknowledgement")
        return ack.get("payload") or {}

    def _ts(self):
        return f"{int(time.time())}.{next(self._numbers):06}"

    def _response_url(self, channel, clicked=None):
        self._response_urls[name := str(next(self._numbers))] = ResponseUrl(channel, clicked)
        return f"{self.url}/hooks/{name}"

    def _routes(self):
        return [
            web.route("*", "/api/{method}", self._api),
            web.post("/hooks/{name}", self._respond),
            web.post("/files/{id}", self._receive_file),
            web.get("/link", self._socket),
        ]

    def _rate_limited(self):
        headers = {"Retry-After": str(self.retry_after)}
        return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)

    def _malformed(self):
        return refuse("invalid_blocks")

    async def _socket(self, request):
        if request.query["ticket"] not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self._opened.append(socket)
        async for frame in socket:
            if frame.type is WSMsgType.TEXT:
                self._acks[frame.json()["envelope_id"]] = frame.json()
        return socket

    async def _respond(self, request):
        url, body = self._response_urls[request.match_info["name"]], await request.json()
        self.calls.append(("response_url", body))
        url.uses_left -= 1
        if self.refuse_responses:
            self.refuse_responses -= 1
            return web.Response(status=500, text="invalid_blocks")
        if error := "used_url" if url.uses_left < 0 else self._error_in(body):
            self.objections.append(f"response_url: {error}")
            return web.Response(status=404, text=error)
        if url.clicked and body.get("replace_original", True):
            old = self.standing[url.clicked]
            self._show(self._read(body, "edit", url.channel, old.id, private=old.private, parent=old.parent))
        else:
            how = {"private": body.get("response_type") != "in_channel", "parent": body.get("thread_ts")}
            self._show(self._read(body, "reply", url.channel, self._ts(), **how))
        if not self.answers_responses:
            request.transport.abort()
        return web.Response(text="ok")

    async def _receive_file(self, request):
        self._files[request.match_info["id"]] = await request.read()
        return web.Response(text="OK")

    async def _api(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json" and request.can_read_body
        body = {**request.query, **(await request.json() if is_json else await request.post())}
        self.calls.append((method, body))
        if self.down:
            return self._outage()
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return refuse("invalid_auth")
        if self.token_revoked:
            return refuse("token_revoked")
        if method in SCOPES and SCOPES[method] not in self._granted():
            return refuse("missing_scope", needed=SCOPES[method])
        if body.get("channel") in self.closed_channels:
            return refuse("messages_tab_disabled" if body["channel"] in self._directs else "not_in_channel")
        if body.get("channel", self.channel) not in (self.channel, self.other_channel, *self._directs):
            return refuse("channel_not_found")
        handler = getattr(self, "_" + method.replace(".", "_").lower(), lambda _: refuse("unknown_method"))
        if method in ("chat.postMessage", "chat.update"):
            return await self._despite_faults(request, lambda: handler(body))
        return handler(body)

    def _granted(self):
        withheld = {"files:write": not self.uploads_allowed, "channels:history": not self.history_allowed}
        return {scope for scope in self.scopes if not withheld.get(scope)}

    def _error_in(self, body, **limits):
        for file in self._pictures(body):
            if not self._files.get(file) or self.polls_until_processed:
                return "invalid_blocks"
        return error_in(body, **limits)

    def _pictures(self, body):
        return [part["slack_file"]["id"] for part in objects(body) if "slack_file" in part]

    def _read(self, body, *where, **how):
        picture = next((self._files[file] for file in self._pictures(body)), None)
        return read(body, *where, picture=picture, **how)

    def _auth_test(self, _):
        answer = ok(team_id=TEAM, team="loopback", user="stackwatch", user_id="U0BOT", bot_id=BOT_ID)
        answer.headers["x-oauth-scopes"] = ",".join(sorted(self._granted()))
        return answer

    def _apps_connections_open(self, _):
        self._tickets.add(ticket := str(next(self._numbers)))
        return ok(url=f"{self.url.replace('http', 'ws', 1)}/link?ticket={ticket}")

    def _conversations_open(self, body):
        self._directs.add(self.direct(body["users"]))
        return ok(channel={"id": self.direct(body["users"])})

    def _users_info(self, body):
        zone = self.time_zones.get(body["user"])
        return ok(user={"id": body["user"], "tz": zone}) if zone else refuse("user_not_found")

    def _chat_postmessage(self, body):
        if error := self._error_in(body):
            self.objections.append(f"chat.postMessage: {error}")
            return refuse(error)
        parent, ts = body.get("thread_ts"), self._ts()
        if parent and parent not in self.standing:
            return refuse("cannot_reply_to_message")
        # The bot marks what it says of its own accord, so a message without a mark answers a command.
        kind = "reply" if "metadata" not in body else "thread" if parent else "post"
        self._history[ts] = body | {"ts": ts, "bot_id": BOT_ID}
        self._show(self._read(body, kind, body["channel"], ts, parent=parent))
        return ok(channel=body["channel"], ts=ts)

    def _chat_update(self, body):
        old = self._history.get(body["ts"])
        if not old or old["channel"] != body["channel"]:
            return refuse("message_not_found")
        if error := self._error_in(body, longest_text=4000):
            self.objections.append(f"chat.update: {error}")
            return refuse(error)
        old |= body
        self._show(self._read(dict(old), "edit", body["channel"], body["ts"], parent=old.get("thread_ts")))
        return ok(channel=body["channel"], ts=body["ts"])

    def _chat_delete(self, body):
        if body["ts"] not in self._history:
            return refuse("message_not_found")
        self.delete(body["ts"])
        return ok()

    def _chat_unfurl(self, body):
        unfurls = json.loads(body["unfurls"]) if isinstance(body["unfurls"], str) else body["unfurls"]
        for url, preview in unfurls.items():
            if error_in(preview) or any(block["type"] == "rich_text" for block in preview["blocks"]):
                self.objections.append("chat.unfurl: cannot_parse_attachment")
                return refuse("cannot_parse_attachment")
            self.previews[url] = read(preview, "edit", body["channel"], body["ts"])
        return ok()

    def _conversations_history(self, body):
        with_metadata = self.keeps_metadata and body.get("include_all_metadata") in ("1", "true")
        found = [
            {name: value for name, value in message.items() if name != "metadata" or with_metadata}
            for ts, message in reversed(self._history.items())
            if (message["channel"], message.get("thread_ts")) == (body["channel"], body.get("ts"))
            and float(ts) > float(body.get("oldest", 0))
        ]
        start = int(body.get("cursor", 0))
        end = start + int(body.get("limit", 100))
        cursor = str(end) if end < len(found) else ""
        return ok(messages=found[start:end], has_more=bool(cursor), response_metadata={"next_cursor": cursor})

    def _conversations_replies(self, body):
        return (
            self._conversations_history(body) if body["ts"] in self._history else refuse("thread_not_found")
        )

    def _files_getuploadurlexternal(self, _):
        file = f"F{next(self._numbers):09}"
        return ok(file_id=file, upload_url=f"{self.url}/files/{file}")

    def _files_completeuploadexternal(self, body):
        return ok(files=json.loads(body["files"]))

    def _files_info(self, body):
        self.polls_until_processed = max(self.polls_until_processed - 1, 0)
        return ok(file={"id": body["file"], "mimetype": "" if self.polls_until_processed else "image/png"})
