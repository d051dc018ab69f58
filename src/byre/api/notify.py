"""The operations on notification channels."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from byre.api.operation import Operation
from byre.api.origin import Origin
from byre.api.parameters import Nothing
from byre.model.notice import OCCASIONS, Channel, Occasion

Address = Annotated[str, Meta(max_length=4000)]
Secret = Annotated[str, Meta(pattern="^[A-Za-z0-9_=-]{16,200}$")]


class _Preferences(Nothing, frozen=True, kw_only=True):
    on: Annotated[tuple[Occasion, ...], Meta(min_length=1)] = OCCASIONS
    text: bool = False  # Let conversation text leave the machine.


class AddChannel(_Preferences, frozen=True, kw_only=True):
    kind: Literal["desktop", "terminal", "command", "webhook", "ntfy"]
    name: str = ""
    url: Address = ""
    command: tuple[str, ...] = ()
    origin: Origin | None = None


class Subscribe(_Preferences, frozen=True, kw_only=True):
    endpoint: Address
    p256dh: Secret
    auth: Secret


class Renew(Nothing, frozen=True, kw_only=True):
    endpoint: Address
    p256dh: Secret
    auth: Secret


class OneChannel(Nothing, frozen=True, kw_only=True):
    channel: str


class Push(Struct, frozen=True):
    key: str  # The `applicationServerKey` to subscribe with.
    channel: Channel | None  # The calling device's.
    lapsed: bool = False  # The push service no longer knows that channel's subscription.


TABLE = [
    Operation("notify.add", AddChannel, Channel, "Add a channel for notifications.", local=True),
    Operation("notify.list", Nothing, list[Channel], "The channels for notifications.", reads=True, local=True),
    Operation("notify.remove", OneChannel, Channel, "Remove a channel.", local=True),
    Operation("notify.test", OneChannel, Channel, "Send a test. `problem` says why it failed.", local=True),
    Operation("push.status", Nothing, Push, "The Web Push key, and this device's channel.", public=False),
    Operation("push.subscribe", Subscribe, Push, "Send notifications to this device.", public=False),
    Operation("push.renew", Renew, Push, "Replace this device's subscription, if it has a channel.", public=False),
    Operation("push.unsubscribe", Nothing, Push, "Send no more notifications to this device.", public=False),
]
