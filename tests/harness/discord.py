"""Discord on loopback: the REST API, interaction webhooks and the gateway."""

import itertools
import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import WSMsgType, web

from tests.harness.chat import LoopbackChat, until
from tests.harness.discord_messages import EPHEMERAL, LOADING, SILENT, error_in, read

TOKEN, APP, GUILD = "loopback-token", "700000000000000001", "700000000000000002"
BOT = {"id": APP, "username": "stackwatch", "discriminator": "0", "avatar": None, "bot": True}
MANAGE_CHANNELS, VIEW, SEND, MANAGE_MESSAGES = 1 << 4, 1 << 10, 1 << 11, 1 << 13
EMBED, ATTACH, HISTORY, SEND_IN_THREADS = 1 << 14, 1 << 15, 1 << 16, 1 << 38
BLANK = {"content": "", "embeds": [], "components": [], "attachments": [], "flags": 0}


def answer(body, status=200, **headers):
    # discord.py takes nothing for JSON if a charset follows the type.
    headers = {"Content-Type": "application/json", "Via": "1.1 loopback", **headers}
    return web.Response(body=json.dumps(body), status=status, headers=headers)


def refuse(status, code):
    return answer({"code": code, "message": f"refused with {code}"}, status)


def person(id):
    return {"id": id, "username": "author-a", "discriminator": "0", "avatar": None}


@dataclass
class Interaction:
    channel: str
    original: str | None  # The clicked message, until a response takes its place.
    response: dict | None = None


class LoopbackDiscord(LoopbackChat):
    platform, user = "discord", "700000000000000003"
    joined = ()  # The servers that a new session is told of.
    channel, other_channel, guild = "700000000000000010", "700000000000000020", GUILD

    def __init__(self):
        super().__init__()
        self.commands = []
        self.member_permissions = VIEW | SEND | MANAGE_MESSAGES
        self.embeds_allowed = True
        self.interactions_endpoint_url = None
        self.rate_headers = {}  # Sent with each accepted message.
        self.identifies = 0
        self._directs = set()
        self._numbers = itertools.count(1)
        self._messages, self._pictures, self._interactions, self._nonces = {}, {}, {}, {}

    def settings(self):
        urls = {"DISCORD_API_URL": f"{self.url}/api/v10", "DISCORD_GATEWAY_URL": self._gateway_url()}
        return {"DISCORD_TOKEN": TOKEN, **urls}

    def adapter(self, token=TOKEN, **options):
        from stackwatch_adapters.discord import DiscordChat

        return DiscordChat(token, api_url=f"{self.url}/api/v10", gateway_url=self._gateway_url(), **options)

    async def type(self, text, *, channel=None, user=None):
        await self._interact(2, await self._command(text), channel, user)

    async def complete(self, typed, *, channel=None):
        """The labels and command texts offered while typing."""
        response = await self._interact(4, await self._command(typed, focused=True), channel, None)
        return [(choice["name"], choice["value"]) for choice in response["data"]["choices"]]

    def direct(self, user=None):
        """The channel of a user's direct messages with the bot."""
        return f"8{(user or self.user)[1:]}"

    def spinners(self):
        """Responses that still show "thinking", or the placeholder that stands in for it."""
        return [message for message in self._messages.values() if self._is_spinner(message)]

    def chatter(self, count):
        """Other people's messages in the channel."""
        for _ in range(count):
            self._create(self.channel, author=person(self.user))

    def delete(self, message_id):
        del self._messages[message_id]
        self.standing.pop(message_id, None)

    def forget_nonces(self):
        """As Discord does after a few minutes."""
        self._nonces.clear()

    async def _command(self, text, **option):
        await self.connected()
        [command] = self.commands
        option |= {"type": 3, "name": command["options"][0]["name"], "value": text}
        return {"id": command["id"], "type": 1, "name": command["name"], "options": [option]}

    async def _press(self, shown, action, user):
        await self._interact(3, {"component_type": 2, "custom_id": action}, shown.channel, user, shown.id)

    async def _interact(self, kind, data, channel, user, clicked=None):
        await self.connected()
        id, channel = self._snowflake(), channel or self.channel
        interaction = self._interactions[id] = Interaction(channel, clicked)
        member = {"user": person(user or self.user), "roles": [], "flags": 0, "joined_at": None}
        event = {"id": id, "token": id, "type": kind, "data": data, "version": 1, "application_id": APP}
        event |= {"message": self._messages[clicked]} if clicked else {}
        event |= {
            "guild_id": self.guild,
            "channel_id": channel,
            "channel": {"id": channel, "type": 0, "name": "ci", "position": 0, "guild_id": self.guild},
            "member": member | {"permissions": str(self.member_permissions)},
            "app_permissions": str(0 if channel in self.closed_channels else self._permissions()),
            "attachment_size_limit": 8 << 20,
            "authorizing_integration_owners": {"0": self.guild},
        }
        if channel in self._directs:
            del event["guild_id"]
            event["user"] = event.pop("member")["user"]
            event["channel"] = {"id": channel, "type": 1, "recipients": [event["user"]]}
        for socket in self._sockets:  # Every connection hears it.
            await self._dispatch(socket, "INTERACTION_CREATE", event)
        return await until(lambda: interaction.response, "an acknowledgement")

    def _permissions(self):
        optional = (
            EMBED * self.embeds_allowed | ATTACH * self.uploads_allowed | HISTORY * self.history_allowed
        )
        return VIEW | SEND | SEND_IN_THREADS | optional

    def _snowflake(self):
        return str((int(time.time() * 1000) - 1_420_070_400_000 << 22) + next(self._numbers))

    def _gateway_url(self):
        return f"{self.url.replace('http', 'ws', 1)}/gateway"

    def _rate_limited(self):
        return answer({"message": "Slow down.", "retry_after": self.retry_after, "global": False}, 429)

    def _malformed(self):
        return refuse(400, 50035)

    async def _dispatch(self, socket, name, data):
        await socket.send_json({"op": 0, "t": name, "s": next(self._numbers), "d": data})

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 45_000}})
        async for frame in socket:
            if frame.type is WSMsgType.TEXT:
                await self._on_frame(socket, **frame.json())
        return socket

    async def _on_frame(self, socket, op, d):
        if op == 1:
            await socket.send_json({"op": 11})
        elif d["token"] != TOKEN or self.token_revoked:
            await socket.close(code=4004)
        elif d.get("intents", 0) & (1 << 1 | 1 << 8 | 1 << 15):  # The privileged ones.
            await socket.close(code=4014)
        else:
            self.identifies += op == 2
            ready = {"user": BOT, "guilds": self.joined, "application": {"id": APP, "flags": 0}}
            ready |= {"session_id": "loopback", "resume_gateway_url": self._gateway_url()}
            await self._dispatch(socket, "READY" if op == 2 else "RESUMED", ready)
            self._opened.append(socket)

    def _routes(self):
        messages, hook = "/channels/{channel}/messages", "/webhooks/{app}/{token}"
        table = [
            ("GET", "/users/@me", lambda _: answer(BOT)),
            ("GET", "/users/@me/guilds", self._list_guilds),
            ("POST", "/users/@me/channels", self._open_direct),
            ("GET", "/applications/@me", self._get_application),
            ("GET", "/oauth2/applications/@me", self._get_application),
            ("GET", "/applications/{app}/commands", lambda _, app: answer(self.commands)),
            ("PUT", "/applications/{app}/commands", self._put_commands),
            ("GET", messages, self._list_messages),
            ("POST", messages, self._post_message),
            ("PATCH", messages + "/{id}", self._edit_message),
            ("POST", "/interactions/{id}/{token}/callback", self._respond),
            ("POST", hook, self._follow_up),
            ("PATCH", hook + "/messages/{id}", self._edit_response),
            ("DELETE", hook + "/messages/{id}", self._delete_response),
        ]
        routes = [web.route(verb, f"/api/v10{path}", self._guarded(path, run)) for verb, path, run in table]
        return [*routes, web.get("/gateway{slash:/?}", self._gateway)]

    def _guarded(self, path, run):
        async def handle(request):
            body, where = await self._body(request), request.match_info
            self.calls.append((f"{request.method} {path}", body))
            if self.down:
                return self._outage()
            if "token" in where:
                if "callback" not in path and not self._interactions[where["token"]].response:
                    return refuse(404, 10015)
            elif self.token_revoked or request.headers.get("Authorization") != f"Bot {TOKEN}":
                return refuse(401, 0)
            if where.get("channel", self.channel) not in (self.channel, self.other_channel, *self._directs):
                return refuse(404, 10003)
            if where.get("channel") in self.closed_channels:
                return refuse(403, 50007 if where["channel"] in self._directs else 50001)
            if "channel" in where and request.method != "GET":
                return await self._despite_faults(request, lambda: run(body, **where))
            return run(body, **where)

        return handle

    async def _body(self, request):
        if request.content_type == "multipart/form-data":
            form = await request.post()
            body = json.loads(form["payload_json"])
            if "files[0]" in form:
                with form["files[0]"].file as file:
                    body["file"] = file.read()
            return body
        return await request.json() if request.can_read_body else dict(request.query)

    def _open_direct(self, body):
        self._directs.add(self.direct(body["recipient_id"]))
        return answer({"id": self.direct(body["recipient_id"]), "type": 1})

    def _list_guilds(self, _):
        return answer([{"id": self.guild, "name": "loopback", "permissions": str(self._permissions())}])

    def _get_application(self, _):
        app = {"id": APP, "name": "Stackwatch", "description": "", "icon": None, "verify_key": "0"}
        app |= {"owner": person(self.user), "bot_public": False, "bot_require_code_grant": False}
        return answer(app | {"interactions_endpoint_url": self.interactions_endpoint_url})

    def _put_commands(self, commands, app):
        described = [part for command in commands for part in (command, *command["options"])]
        if not all(1 <= len(part["description"]) <= 100 and part["name"].islower() for part in described):
            self.objections.append("a command's name or description")
            return refuse(400, 50035)
        ours = {"id": self._snowflake(), "application_id": app, "version": self._snowflake()}
        self.commands = [command | ours for command in commands]
        return answer(self.commands)

    def _list_messages(self, query, channel):
        public = (
            m for m in self._messages.values() if m["channel_id"] == channel and not m["flags"] & EPHEMERAL
        )
        later = [message for message in public if int(message["id"]) > int(query.get("after", 0))]
        limit = int(query.get("limit", 50))
        page = later[:limit] if "after" in query else later[-limit:]
        return answer(page[::-1] if self.history_allowed else [])

    def _post_message(self, body, channel):
        if body.get("enforce_nonce") and (earlier := self._messages.get(self._nonces.get(body["nonce"]))):
            return answer(earlier)
        reference = body.get("message_reference")
        if reference and not self.history_allowed:
            return refuse(400, 160002)
        if (
            reference
            and reference["message_id"] not in self._messages
            and reference.get("fail_if_not_exists", 1)
        ):
            return refuse(400, 50035)
        if refusal := self._refusal(BLANK, body, in_channel=True):
            return refusal
        message = self._create(channel, flags=body.get("flags", 0), message_reference=reference)
        self._nonces[body.get("nonce")] = message["id"]
        return self._write(message, body, "thread" if message["flags"] & SILENT else "post", in_channel=True)

    def _edit_message(self, body, channel, id):
        message = self._messages.get(id)
        if not message or message["channel_id"] != channel:
            return refuse(404, 10008)
        refusal = self._refusal(message, body, in_channel=True)
        return refusal or self._write(message, body, "edit", in_channel=True)

    def _respond(self, body, id, token):
        interaction, data = self._interactions[token], body.get("data") or {}
        if interaction.response:
            return refuse(400, 40060)
        choices = data.get("choices", ())
        if len(choices) > 25 or not all(
            1 <= len(c[part]) <= 100 for c in choices for part in ("name", "value")
        ):
            self.objections.append("too many choices, or one too long")
            return refuse(400, 50035)
        if body["type"] in (4, 5):
            message = self._create(interaction.channel, flags=data.get("flags", 0) | LOADING)
            interaction.original = message["id"]
        if body["type"] in (4, 7):
            self._edit_response(data, APP, token, "@original")
        interaction.response = body
        return answer({"interaction": {"id": id, "type": 2}})

    def _follow_up(self, body, app, token):
        interaction = self._interactions[token]
        if self._messages.get(interaction.original, BLANK)["flags"] & LOADING:
            return self._edit_response(body, app, token, "@original")  # And it is not made private.
        if refusal := self._refusal(BLANK, body):
            return refusal
        return self._write(self._create(interaction.channel, flags=body.get("flags", 0)), body, "reply")

    def _edit_response(self, body, app, token, id):
        message = self._messages.get(self._interactions[token].original if id == "@original" else id)
        if not message:
            return refuse(404, 10008)
        kind = "reply" if self._is_spinner(message) else "edit"
        return self._refusal(message, body) or self._write(message, body, kind)

    def _delete_response(self, _, app, token, id):
        self.delete(self._interactions[token].original if id == "@original" else id)
        return web.Response(status=204)

    def _is_spinner(self, message):
        return message["flags"] & LOADING or (message["content"] == "…" and not message["embeds"])

    def _refusal(self, message, body, *, in_channel=False):
        if "file" in body and in_channel and not self.uploads_allowed:
            return refuse(403, 50013)
        if code := error_in(message | body):
            self.objections.append(f"error {code} for {str(body)[:200]}")
            return refuse(400, code)
        return None

    def _create(self, channel, **fields):
        id, now = self._snowflake(), datetime.now(UTC).isoformat()
        message = {"id": id, "channel_id": channel, "type": 0, "author": BOT, "timestamp": now}
        message |= {"edited_timestamp": None, "tts": False, "pinned": False, "mention_everyone": False}
        message |= {"mentions": [], "mention_roles": [], **BLANK}
        self._messages[id] = message | {name: value for name, value in fields.items() if value}
        return self._messages[id]

    def _write(self, message, body, kind, *, in_channel=False):
        id = message["id"]
        message |= {part: body[part] for part in ("content", "embeds", "components") if part in body}
        message["flags"] &= ~LOADING
        if in_channel and not self.embeds_allowed:
            message["embeds"] = []
        if "attachments" in body:
            self._pictures[id] = body.get("file")
            stored = {"id": self._snowflake(), "size": 1, "url": self.url, "proxy_url": self.url}
            message["attachments"] = [attachment | stored for attachment in body["attachments"]]
        if not self._is_spinner(message):
            how = {"private": bool(message["flags"] & EPHEMERAL), "picture": self._pictures.get(id)}
            how["parent"] = message.get("message_reference", {}).get("message_id")
            written = message | {"allowed_mentions": body.get("allowed_mentions")}
            self._show(read(written, kind, message["channel_id"], id, **how))
        return answer(message, **self.rate_headers)
