"""What only Slack does: signed HTTP, Socket Mode, response URLs, previews and scopes."""

import asyncio
import json
import socket
from urllib.parse import urlencode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from stackwatch.model.chat import Channel
from stackwatch.model.errors import NotDelivered, Problem, Refusal
from stackwatch.model.message import Section
from stackwatch_adapters.slack import api
from stackwatch_adapters.slack import chat as slack_chat
from tests.chat.support import ANSWER, PULL, STACK, line, listening, recently, say
from tests.harness.chat import Fault, until
from tests.harness.patience import PATIENCE
from tests.harness.slack import SIGNING_SECRET, LoopbackSlack


@pytest.fixture
def service():
    return LoopbackSlack


@pytest.fixture
async def route(chat):
    """Puts an adapter behind POST /slack/events."""
    server = TestServer(web.Application())

    async def route(**options):
        adapter = chat.adapter(**options)
        server.app.router.add_post("/slack/events", adapter.events)
        await server.start_server()
        chat.events_url = server.make_url("/slack/events")
        return adapter

    yield route
    await server.close()


@pytest.fixture
async def over_http(route, commands):
    async with listening(await route(app_token=None, signing_secret=SIGNING_SECRET), commands):
        yield


async def test_commands_and_clicks_come_over_signed_http(chat, over_http):
    assert "not ready" in await chat.ask("13")
    await chat.click("Refresh")

    assert (await chat.next()).kind == "edit"
    assert not chat.connections


async def test_http_is_acknowledged_while_slacks_own_api_is_down(chat, route, commands):
    chat.down = True
    async with listening(await route(app_token=None, signing_secret=SIGNING_SECRET), commands):
        assert "not ready" in await chat.ask("13")


@pytest.mark.parametrize(
    "flaw",
    [
        {"secret": "another secret"},
        {"age": 600},
        {"headers": {"X-Slack-Signature": ""}},
        {"headers": {"X-Slack-Signature": "v0=é"}},
        {"headers": {"X-Slack-Request-Timestamp": "yesterday"}},
        {"headers": {"X-Slack-Request-Timestamp": "9" * 400}},
    ],
)
async def test_a_request_that_slack_did_not_sign_is_refused(chat, over_http, commands, flaw):
    status, _ = await chat.send_signed(urlencode(chat.command("13")), **flaw)

    assert status == 401 and not commands.requests


async def test_without_a_secret_the_route_is_off(chat, route, commands):
    async with listening(await route(), commands):
        status, text = await chat.send_signed(urlencode(chat.command("13")), secret="")

    assert status == 404 and "SLACK_SIGNING_SECRET" in text and not commands.requests


async def test_a_signed_request_is_turned_away_when_nothing_listens(chat, route):
    await route(signing_secret=SIGNING_SECRET)

    assert (await chat.send_signed(urlencode(chat.command("13"))))[0] == 503


@pytest.mark.parametrize("body", ["{", "payload=nonsense", "payload=[]"])
async def test_a_signed_body_that_makes_no_sense_is_a_bad_request(chat, over_http, body):
    assert (await chat.send_signed(body))[0] == 400


async def test_slack_can_verify_the_url(chat, over_http):
    status, text = await chat.send_signed(json.dumps({"type": "url_verification", "challenge": "abc"}))

    assert (status, json.loads(text)) == (200, {"challenge": "abc"})


async def test_oauth_settings_in_the_environment_change_nothing(
    chat, commands, monkeypatch, tmp_path, caplog
):
    for name, value in {"SLACK_CLIENT_ID": "1", "SLACK_CLIENT_SECRET": "2", **chat.settings()}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HOME", str(tmp_path))

    async with listening(chat.adapter(), commands):
        assert "not ready" in await chat.ask("13")

    assert not [record.message for record in caplog.records if record.levelname == "WARNING"]


async def test_the_channel_sees_a_command_only_if_it_will_see_the_answer(chat, bot):
    await chat.ask("help")
    await chat.ask("13")

    assert chat.echoed == ["13"]


async def test_a_button_in_a_thread_is_answered_there(chat, bot):
    alert = await bot.post(chat.channel, say("Broken."), "alert")
    await bot.post(chat.channel, ANSWER, "more", thread=alert)
    await chat.next(), await chat.next()

    await chat.click("Why?")

    assert (await chat.next()).parent == alert


async def test_a_refused_reply_comes_as_plain_text(chat, bot):
    chat.refuse_responses = 1

    answer = await chat.ask("13")

    assert "KeyError in __init__" in answer and not answer.links and not answer.private


async def test_the_final_reply_survives_the_deletion_of_the_first(chat, bot, commands):
    async def script(reply):
        await reply(say("Reading logs"), final=False)
        chat.delete((await chat.next()).id)
        await reply(ANSWER)

    commands.script = script
    await chat.type("13")
    await until(lambda: commands.finished, "the command to end")

    assert "not ready" in await chat.next()


async def test_a_final_reply_with_a_picture_is_posted_anew_since_an_edit_can_add_none(chat, bot, commands):
    async def script(reply):
        await reply(say("Reading logs"), final=False)
        await reply(STACK)

    commands.script = script
    await chat.ask("stack 13")
    final = await chat.next()
    await until(lambda: commands.finished, "the command to end")
    assert final.picture and list(chat.standing.values()) == [final] and not chat.count("chat.update")

    await bot.edit(chat.channel, final.id, STACK, "key")
    edited = await chat.next()
    assert not edited.picture and "KeyError: 'obs'" in edited


async def test_a_reply_that_slack_does_not_confirm_is_not_sent_again(chat, bot, commands):
    chat.answers_responses = False
    await chat.ask("13")
    await until(lambda: commands.finished, "the command to end")
    assert chat.count("response_url") == 1


@pytest.mark.parametrize("late", ["first", "final"])
async def test_a_reply_that_shows_late_leaves_one_answer(chat, bot, commands, monkeypatch, late):
    async def pause(seconds):
        if seconds > 5:
            chat.catch_up()

    async def script(reply):
        if late == "first":
            await reply(say("Reading logs"), final=False)
        await reply(STACK)

    monkeypatch.setattr("stackwatch.app.commands.late_posts.pause", pause)
    commands.script = script
    chat.fail_next(Fault.LATE)
    await chat.type("stack 13")
    await until(lambda: commands.finished, "the command to end")
    chat.catch_up()
    shown = [chat.take(one) for one in chat.untaken()]
    assert [one.picture is not None for one in chat.standing.values()] == [True]
    assert len(shown) == (2 if late == "first" else 1)


@pytest.fixture
def exempt_from_a_dead_proxy(monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


async def test_a_host_in_no_proxy_is_reached_directly(exempt_from_a_dead_proxy, chat, bot):
    assert "not ready" in await chat.ask("13")


async def test_in_peoples_own_direct_messages_nobody_is_told_to_invite_the_bot(chat, sender):
    with pytest.raises(NotDelivered, match="Use a channel, or a direct message with the bot"):
        await sender.post("D0FTWOPEOPLE", ANSWER, "card")


async def test_a_private_answer_uploads_nothing(chat, bot, commands):
    commands.answers(STACK, private=True)

    assert "KeyError: 'obs'" in await chat.ask("stack 13")
    assert not chat.count("files.getUploadURLExternal")


async def test_a_picture_is_shown_once_slack_has_processed_it(chat, sender, monkeypatch):
    monkeypatch.setattr(api, "PROCESSING_PAUSE", 0)
    chat.polls_until_processed = 3

    await sender.post(chat.channel, STACK, "card")

    assert (await chat.next()).picture


async def test_a_picture_that_is_never_processed_does_not_hold_up_the_answer(chat, sender, monkeypatch):
    monkeypatch.setattr(api, "PICTURE_SECONDS", 0.2)
    chat.polls_until_processed = 1000

    await sender.post(chat.channel, STACK, "card")

    assert "KeyError: 'obs'" in await chat.next()


async def test_a_message_is_found_though_slack_dropped_its_metadata(chat, sender):
    chat.keeps_metadata = False
    await sender.post(chat.channel, ANSWER, "acme/secret#13")

    alert = await chat.next()
    assert await sender.find(chat.channel, "acme/secret#13", recently()) == alert.id
    assert "secret" not in json.dumps(alert.body)


async def test_a_reply_to_a_deleted_alert_asks_for_a_new_message(chat, sender):
    alert = await sender.post(chat.channel, ANSWER, "alert")
    chat.delete((await chat.next()).id)

    with pytest.raises(NotDelivered) as raised:
        await sender.post(chat.channel, say("Fixed."), "fix", thread=alert)

    assert raised.value.refusal is Refusal.TARGET_GONE
    assert await sender.find(chat.channel, "fix", recently(), thread=alert) is None


async def test_small_print_is_small_unless_mrkdwn_would_garble_it(chat, sender):
    prints = (
        Section((line(text),), small=True) for text in ("is_in fails & <more>", "see *.py and __init__")
    )
    await sender.post(chat.channel, say("Hello", sections=tuple(prints)), "1")

    shown = await chat.next()
    assert [block["type"] for block in shown.body["blocks"]] == ["rich_text", "context", "rich_text"]
    assert shown.text == "Hello\nis_in fails & <more>\nsee *.py and __init__"


async def test_a_pasted_link_unfurls_into_the_verdict(chat, commands):
    commands.preview = ANSWER
    async with listening(chat.adapter(unfurl=True), commands):
        await chat.paste(f"{PULL}0", composing=True)
        await chat.paste(PULL)
        preview = await until(lambda: chat.previews.get(PULL), "a preview")

    assert "• KeyError in __init__ (3 jobs)" in preview and ("#13", PULL) in preview.links
    assert not preview.buttons
    assert commands.unfurled == [(Channel("slack", chat.channel), chat.user, PULL)]


async def test_links_are_left_alone_unless_the_operator_says_so(chat, bot, commands):
    await chat.paste(PULL)
    await chat.ask("13")

    assert not commands.unfurled


async def test_it_follows_slack_to_a_new_connection(chat, bot):
    await chat.connected()
    await chat.refresh_connections()
    await until(lambda: chat.count("apps.connections.open") == 2, "a new URL")

    assert "not ready" in await chat.ask("13")


async def test_a_token_revoked_while_listening_ends_it(chat, commands, monkeypatch):
    monkeypatch.setattr(slack_chat, "PING_SECONDS", 0.05)
    task = asyncio.create_task(chat.adapter().listen(commands))
    await chat.connected()

    chat.token_revoked = True
    await chat.close_connections(1001)

    with pytest.raises(Problem, match="token_revoked"):
        await asyncio.wait_for(task, PATIENCE)


@pytest.mark.parametrize("app_token", ["xapp-wrong", None])
async def test_a_wrong_or_missing_app_token_is_named(chat, commands, app_token):
    with pytest.raises(Problem, match="SLACK_APP_TOKEN"):
        await chat.adapter(app_token=app_token).listen(commands)


async def test_a_time_zone_is_known_only_where_slack_tells_it(chat, sender):
    assert await sender.time_zone(chat.user) == "Europe/Paris"
    chat.scopes.remove("users:read")
    assert await sender.time_zone(chat.user) is None


async def test_the_doctor_finds_nothing_wrong_with_a_complete_app(chat):
    found = await chat.adapter(unfurl=True).check()

    assert [(one.ok, one.warning) for one in found] == [(True, False)] * 3


async def test_the_doctor_tells_required_scopes_from_useful_ones(chat):
    chat.scopes -= {"chat:write", "links:write", "files:read"}

    found = await chat.adapter(unfurl=True).check()

    [failure], [warning] = [one for one in found if not one.ok], [one for one in found if one.warning]
    assert "lacks chat:write, links:write" in failure.detail and "reinstall" in failure.detail
    assert "Without files:read" in warning.detail


async def test_the_doctor_names_each_bad_token(chat):
    bot_token, app_token = await chat.adapter("xoxb-wrong", app_token="xapp-wrong").check()

    assert not bot_token.ok and "SLACK_BOT_TOKEN" in bot_token.detail
    assert not app_token.ok and "connections:write" in app_token.detail
