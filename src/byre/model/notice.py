"""Notifications, and the channels that deliver them."""

from typing import Literal

from msgspec import Struct

Occasion = Literal["blocked", "finished", "failed"]
ChannelKind = Literal["desktop", "terminal", "command", "webhook", "ntfy", "push"]

OCCASIONS: tuple[Occasion, ...] = ("blocked", "finished", "failed")
STALE_AFTER = 600.0  # An older notice is no longer delivered.
_VERBS = {"blocked": "needs you", "finished": "finished", "failed": "failed"}


class Notice(Struct, frozen=True, kw_only=True):
    occasion: Occasion
    session: str
    name: str
    agent: str
    text: str  # From the conversation: the request, the start of the reply, or the error.
    host: str | None = None

    @property
    def is_about_tasks(self) -> bool:
        return self.agent == "tasks" and not self.session

    @property
    def title(self) -> str:
        if self.is_about_tasks:
            return f"The task queue{f' of {self.host}' * bool(self.host)} has drained: {self.name}"
        return f"{f'{self.host}/' if self.host else ''}{self.name} {_VERBS[self.occasion]}"

    @property
    def body(self) -> str:
        return self.text or self.agent


class Channel(Struct, kw_only=True):
    name: str
    kind: ChannelKind
    target: str  # Its destination, without any part that could be a secret.
    on: tuple[Occasion, ...]
    text: bool  # Its notifications carry conversation text.
    problem: str = ""  # Why the last delivery failed.


class Subscription(Struct, frozen=True):
    """A browser's address for Web Push."""

    endpoint: str
    p256dh: str
    auth: str


class ChannelRecord(Struct, omit_defaults=True):
    channel: Channel
    url: str = ""
    command: tuple[str, ...] = ()
    variables: dict[str, str] = {}  # The environment that delivery needs: PATH, the desktop, proxies and certificates.
    subscription: Subscription | None = None  # None for a push channel, too, while it has lapsed.
    device: str | None = None  # The paired browser. Revoking it removes the channel.
