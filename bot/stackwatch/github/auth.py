"""Who we are to GitHub: nobody, a token, or an App's installation."""

import asyncio
import base64
import hashlib
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from stackwatch.github.refusals import IN_THE_BACKGROUND, Refusals
from stackwatch.github.wire import Response
from stackwatch.model.errors import BadCredentials, GitHubError, NotFound
from stackwatch.store.cache import Cache

RENEW_BEFORE = timedelta(minutes=5)
INSTALLATION_LASTS = timedelta(hours=1)
ABSENCE_LASTS = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Credentials:
    """Given both, the App is used."""

    token: str | None = field(default=None, repr=False)
    app_id: str | int | None = None
    app_private_key: str | None = field(default=None, repr=False)
    home_repo: str | None = (
        None  # An App reads other people's public repositories through its installation here.
    )

    @property
    def is_app(self) -> bool:
        return bool(self.app_id and self.app_private_key)


@dataclass(frozen=True, slots=True)
class Grant:
    account: str  # Whose quota it spends.
    token: str | None = field(default=None, repr=False)
    is_app: bool = False
    # Of an installation's token: it tells one minting from another.
    sealed: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Installation:
    id: int | None  # None where the App is not installed.
    until: datetime
    generation: str = ""  # See `Refusals`.


@dataclass(frozen=True, slots=True)
class SealedToken:
    sealed: str
    expires_at: datetime
    permissions: Mapping[str, str]
    # When, and in which generation of `Refusals`, these were last known to be all that the App is given.
    checked_at: datetime | None = None
    generation: str = ""


def identity_of(credentials: Credentials, api_url: str) -> str:
    """Names a credential in Redis without giving it away."""
    who = f"app {credentials.app_id}" if credentials.is_app else f"token {credentials.token or ''}"
    return hashlib.sha256(f"{api_url} {who}".encode(errors="replace")).hexdigest()[:16]


def token_grant(credentials: Credentials, identity: str) -> Grant:
    token = (credentials.token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise BadCredentials("GITHUB_TOKEN holds characters that no GitHub token has. Paste it again.")
    return Grant(identity, token or None)


class App:
    """Installation tokens.

    GitHub ties an ETag to the token that earned it, so replicas share one token through Redis.
    It is encrypted there, under a key derived from the App's own.
    """

    def __init__(
        self,
        credentials: Credentials,
        identity: str,
        cache: Cache,
        refusals: Refusals,
        clock: Callable[[], datetime],
        send: Callable[[str, str, Grant], Awaitable[Response]],
    ) -> None:
        from cryptography.fernet import Fernet  # Slow to import, and most people use a token.

        self._id = str(credentials.app_id)
        self._key = credentials.app_private_key or ""
        self._identity = identity
        self._home = credentials.home_repo
        self._cache = cache
        self._refusals = refusals
        self._clock = clock
        self._send = send
        self._seal = Fernet(base64.urlsafe_b64encode(hashlib.sha256(b"tokens" + self._key.encode()).digest()))
        self._asking = asyncio.Lock()
        self._checking = asyncio.Lock()

    async def grant(self, repo_path: str, refused: Grant | None = None) -> Grant:
        """A token for the repository, other than one that GitHub has just `refused`."""
        installation = await self._installation(repo_path)
        return self._grant(installation, await self._token(installation, repo_path, refused))

    async def better_than(self, grant: Grant, repo_path: str) -> Grant | None:
        """A token with other permissions, if the App's have changed. A token keeps those that it was made with."""
        installation = await self._installation(repo_path)
        current = self._grant(installation, await self._current_token(installation, repo_path))
        return current if current != grant else None

    async def permissions(self, repo_path: str) -> Mapping[str, str]:
        return (await self._current_token(await self._installation(repo_path), repo_path)).permissions

    async def is_installed(self, repo_path: str) -> bool:
        return await self._look_up(f"{repo_path}/installation") is not None

    async def name(self) -> str:
        return await self._own("name")

    async def login(self) -> str:
        """The name under which it writes."""
        return f"{await self._own('slug')}[bot]"

    async def _own(self, field: str) -> str:
        found = await self._ask("GET", "/app", lambda app: str(app[field]))
        if found is None:
            raise self._refused("it knows no such App")
        return str(found)

    def _grant(self, installation: int, token: SealedToken) -> Grant:
        return Grant(f"{self._identity}:{installation}", self._open(token), is_app=True, sealed=token.sealed)

    async def _installation(self, repo_path: str) -> int:
        """The repository's own or, since any installation's token reads what is public, another."""
        for path in self._lookups(repo_path):
            if found := await self._look_up(path):
                return found
        raise _not_installed(repo_path)

    def _lookups(self, repo_path: str) -> list[str]:
        home = [f"/repos/{self._home}/installation"] if self._home else []
        return [f"{repo_path}/installation", *home, "/app/installations"]

    async def _look_up(self, path: str) -> int | None:
        key = self._installation_key(path)

        async def remembered() -> Installation | None:
            stored = await self._cache.get(Installation, key)
            if not stored or self._clock() >= stored.until:
                return None
            return stored if stored.id or stored.generation == await self._refusals.generation() else None

        if not (found := await remembered()):
            async with self._asking:
                if not (found := await remembered()):
                    number = await self._ask("GET", path, _installation_in)
                    lasts = INSTALLATION_LASTS if number else ABSENCE_LASTS
                    found = Installation(number, self._clock() + lasts, await self._refusals.generation())
                    await self._cache.put(Installation, key, found, lasts)
        return found.id

    async def _token(self, installation: int, repo_path: str, refused: Grant | None) -> SealedToken:
        key = self._token_key(installation)

        async def remembered() -> SealedToken | None:
            stored = await self._cache.get(SealedToken, key)
            if not stored or self._clock() >= stored.expires_at - RENEW_BEFORE:
                return None
            return None if self._open(stored) in (None, refused and refused.token) else stored

        if found := await remembered():
            return found
        async with self._asking:
            if found := await remembered():
                return found
            minted = await self._mint(installation, repo_path)
            await self._cache.put(SealedToken, key, minted, INSTALLATION_LASTS)
            return minted

    async def _current_token(self, installation: int, repo_path: str) -> SealedToken:
        """A token with the App's present permissions. Those are looked at as seldom as any refusal is."""
        async with self._checking:
            token, now = await self._token(installation, repo_path, None), self._clock()
            is_recent = token.checked_at and now - token.checked_at < IN_THE_BACKGROUND
            if is_recent and token.generation == await self._refusals.generation():
                return token
            minted = await self._mint(installation, repo_path)
            if minted.permissions and minted.permissions == token.permissions:  # The old one has the ETags.
                minted = replace(minted, sealed=token.sealed, expires_at=token.expires_at)
            await self._cache.put(SealedToken, self._token_key(installation), minted, INSTALLATION_LASTS)
            return minted

    async def _mint(self, installation: int, repo_path: str) -> SealedToken:
        path = f"/app/installations/{installation}/access_tokens"
        minted: SealedToken | None = await self._ask("POST", path, self._sealed)
        if minted is None:
            for lookup in self._lookups(repo_path):
                await self._cache.drop(self._installation_key(lookup))
            raise _not_installed(repo_path)
        return replace(minted, checked_at=self._clock(), generation=await self._refusals.generation())

    def _token_key(self, installation: int) -> str:
        return f"github:{self._identity}:token:{installation}"

    def _installation_key(self, path: str) -> str:
        return f"github:{self._identity}:installation:{path.lower()}"

    def _sealed(self, row: Any) -> SealedToken:
        sealed = self._seal.encrypt(row["token"].encode()).decode()
        return SealedToken(sealed, datetime.fromisoformat(row["expires_at"]), row.get("permissions") or {})

    def _open(self, stored: SealedToken) -> str | None:
        from cryptography.fernet import InvalidToken

        with suppress(InvalidToken):  # Sealed by a replica that has the App's other key.
            return self._seal.decrypt(stored.sealed).decode()
        return None

    async def _ask(self, method: str, path: str, read: Callable[[Any], Any]) -> Any:
        """None for a 404."""
        response = await self._send(method, path, Grant(self._identity, self._jwt(), is_app=True))
        if response.status == 404:
            return None
        if response.status in (401, 403):
            raise self._refused(response.message)
        if response.status in (200, 201):
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                return read(response.json())
        raise GitHubError(
            f"GitHub could not sign the App in (it answered {response.status}). Try again shortly."
        )

    def _jwt(self) -> str:
        import jwt

        # GitHub checks these against real time, allows ten minutes, and advises a minute's margin for clocks.
        issued = int(time.time()) - 60
        claims = {"iat": issued, "exp": issued + 600, "iss": self._id}
        try:
            return jwt.encode(claims, self._key, algorithm="RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise BadCredentials(
                "GITHUB_APP_PRIVATE_KEY is not an RSA private key. "
                "Use the whole .pem file from the App's settings page on GitHub."
            ) from None

    def _refused(self, why: str) -> BadCredentials:
        return BadCredentials(
            f"GitHub refused App {self._id} ({why}). Check GITHUB_APP_ID, GITHUB_APP_PRIVATE_KEY "
            "and this machine's clock, and that the installation is not suspended."
        )


def _installation_in(answer: Any) -> int | None:
    """Of a list, the oldest that is not suspended, which is most likely the operator's own."""
    if isinstance(answer, list):
        return min((int(row["id"]) for row in answer if not row.get("suspended_at")), default=None)
    return int(answer["id"])


def _not_installed(repo_path: str) -> NotFound:
    name = repo_path.removeprefix("/repos/").replace("/repositories/", "repository ")
    return NotFound(
        f"The GitHub App is not installed on {name}, or there is no such repository. "
        "Check the name, or ask its owner to install the App."
    )
