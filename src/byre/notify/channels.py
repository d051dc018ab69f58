"""Builds and validates a channel from the user's request."""

import os
import shlex
from collections.abc import Mapping
from urllib.parse import urlsplit

from byre.api.notify import AddChannel, Subscribe
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.notice import Channel, ChannelRecord, Subscription
from byre.notify import network
from byre.notify.programs import DESKTOP
from byre.system.commands import locate

_KEPT_VARIABLES = ("PATH", "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_LOCAL_KINDS = ("desktop", "terminal")


def channel_for(wanted: AddChannel, env: Mapping[str, str]) -> ChannelRecord:
    kind = wanted.kind
    if bool(wanted.url) != (kind in ("webhook", "ntfy")) or bool(wanted.command) != (kind == "command"):
        needs = {"webhook": " URL", "ntfy": " https://SERVER/TOPIC", "command": " -- COMMAND…"}.get(kind, "")
        raise ByreError("invalid", f"write it as `byre notify add {kind}{needs}`")
    name, text = clean_name(wanted.name) or kind, wanted.text or kind in _LOCAL_KINDS
    record = ChannelRecord(Channel(name=name, kind=kind, target="", on=wanted.on, text=text))
    if kind in ("webhook", "ntfy"):
        record.url, record.channel.target = wanted.url, _origin(wanted.url)
        if kind == "ntfy" and not urlsplit(wanted.url).path.strip("/"):
            raise ByreError("invalid", "the address names no topic; write it as https://SERVER/TOPIC")
        variables = network.variables_in(env)
        network.proxy_for(wanted.url, variables)  # Refuse an unusable proxy now, and not at the first delivery.
        # Never empty, which would mean "use the log-in environment".
        record.variables = network.without_credentials(variables) or {"no_proxy": "*"}
    elif kind != "terminal":
        program = wanted.command[0] if wanted.command else DESKTOP
        if any("\0" in word for word in wanted.command) or not locate(program, env):
            hint = "give its whole path" if wanted.command else "install libnotify, or use `byre notify add terminal`"
            raise ByreError("missing", f"there is no program {program!r} on PATH; {hint}")
        record.command, record.channel.target = wanted.command, shlex.quote(os.path.basename(program))
        record.variables = {name: env[name] for name in _KEPT_VARIABLES if env.get(name, "\0").isprintable()}
        if kind == "command":
            record.variables |= network.without_credentials(network.variables_in(env))
    return record


def push_channel(wanted: Subscribe, device: str) -> ChannelRecord:
    service = _origin(wanted.endpoint)
    channel = Channel(name=f"push-{device}", kind="push", target=service, on=wanted.on, text=wanted.text)
    return ChannelRecord(channel, subscription=Subscription(wanted.endpoint, wanted.p256dh, wanted.auth), device=device)


def _origin(url: str) -> str:
    """The scheme and host. The rest of a URL is often a secret."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    except ValueError:
        pass
    raise ByreError("invalid", "that is no web address; write it as https://HOST/PATH")
