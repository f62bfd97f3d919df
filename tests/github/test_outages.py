import asyncio
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from prometheus_client import REGISTRY

from stackwatch.github import Credentials
from stackwatch.github.wire import AT_ONCE, Patience
from stackwatch.model.errors import BadCredentials, GitHubError
from tests.harness.patience import WITH_GITHUB


def counted(status):
    return REGISTRY.get_sample_value("stackwatch_github_requests_total", {"status": status}) or 0


async def test_a_hiccup_is_retried(hub, reader, repo):
    before = counted("502")
    hub.faults.fail(status=502, times=1)
    hub.faults.cut(times=1)
    assert await reader.open_pulls(repo) == ()
    assert counted("502") == before + 1


async def test_an_outage_is_told_after_three_tries(hub, reader, repo, asked):
    hub.faults.fail()
    with pytest.raises(
        GitHubError, match=r"GitHub answered 503 for the pull requests in acme/widgets\. Try again"
    ):
        await reader.open_pulls(repo)
    assert asked() == [503] * 3


async def test_silence_fails_the_whole_queue_at_once_and_is_then_forgotten(hub, replica, repo):
    github = await replica(silence=0.3)
    reader, before = github.reader(urgent=True), counted("timeout")
    hub.faults.hang()
    outcomes = await asyncio.gather(*(reader.pull(repo, n) for n in range(100)), return_exceptions=True)
    assert all("did not answer in time" in str(outcome) for outcome in outcomes)
    assert counted("timeout") - before <= AT_ONCE

    hub.faults.clear()
    github._wire.patience = Patience(**WITH_GITHUB)
    assert await reader.open_pulls(repo) == ()


async def test_a_closed_port_names_the_setting(replica):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        github = await replica(url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(GitHubError, match=r"could not be reached.*GITHUB_API_URL"):
            await github.reader(urgent=True).repo("acme/widgets")


async def test_a_revoked_token_is_told_and_not_retried(hub, reader, repo, asked):
    hub.faults.revoke_token()
    with pytest.raises(BadCredentials, match=r"revoked.*GITHUB_TOKEN"):
        await reader.open_pulls(repo)
    assert asked() == [401]


async def test_a_token_with_a_line_break_is_not_sent_or_shown(hub, replica):
    github = await replica(Credentials("first\nsecond"))
    with pytest.raises(BadCredentials, match="Paste it again") as caught:
        await github.reader(urgent=True).repo("acme/widgets")
    assert "second" not in str(caught.value) + repr(Credentials("second"))
    assert hub.requests == []


@pytest.mark.parametrize(
    "body", [b"<html>Sign in</html>", b"", b"null", b"{}", b"[1]", b'[{"number": 1}]', b"\xff", b"[" * 100_000],
    ids=lambda body: repr(body[:20]),
)  # fmt: skip
async def test_an_answer_that_is_not_githubs_is_no_empty_list(replica, repo, body):
    async def answer(_):
        return web.Response(body=body)

    async with RawTestServer(answer) as server:
        reader = (await replica(url=str(server.make_url("")))).reader(urgent=True)
        with pytest.raises(GitHubError, match=r"could not be understood.*GITHUB_API_URL"):
            await reader.open_pulls(repo)


@pytest.mark.parametrize("way", ["link", "redirect"])
async def test_the_token_follows_nothing_to_another_origin(hub, replica, repo, asked, way):
    elsewhere = f"{hub.url}/repos/acme/widgets/issues"

    async def answer(_):
        if way == "link":
            return web.json_response([], headers={"Link": f'<{elsewhere}>; rel="next"'})
        return web.Response(status=301, headers={"Location": elsewhere})

    async with RawTestServer(answer) as server:
        reader = (await replica(url=str(server.make_url("")))).reader(urgent=True)
        with pytest.raises(GitHubError, match="another host"):
            await reader.issues(repo.name, "bug")
    assert asked() == []


async def test_the_environments_proxy_is_used_except_for_loopback(monkeypatch, replica, repo):
    hosts = []

    async def proxy(request):
        hosts.append(request.host)
        return web.json_response([])

    async with RawTestServer(proxy) as server:
        monkeypatch.setenv("HTTP_PROXY", str(server.make_url("")))
        monkeypatch.setenv("no_proxy", "unrelated.invalid")
        for url in ("http://github.invalid/api/v3", None):
            assert await (await replica(url=url)).reader(urgent=True).open_pulls(repo) == ()
    assert hosts == ["github.invalid"]
