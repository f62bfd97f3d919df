"""Who asks, and where."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Channel:
    platform: str
    id: str
    server: str | None = None  # Discord's guild.
    user: str | None = None  # Set for direct messages: whose they are.
    asked_in: str | None = None  # Where they asked for them. They see what that channel may.

    @property
    def key(self) -> str:
        return f"{self.platform}:{self.id}"


@dataclass(frozen=True, slots=True)
class Request:
    channel: Channel
    user: str
    text: str  # What was typed after `/ci`, or a button's action.
    clicked: bool = False
    may_manage: bool = True  # Whether this user may change what the channel is told.
    may_be_a_stranger: bool = (
        False  # It comes from one of several servers, of which the operator has named none.
    )
