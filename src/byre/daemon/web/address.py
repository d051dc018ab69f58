"""Where the web server listens, and by which names it may be reached. No I/O."""

import ipaddress
import re
from urllib.parse import urlsplit

from msgspec import Struct

from byre.api.parameters import Web
from byre.model.errors import ByreError

DEFAULT_PORT = 2973  # "byre" on a telephone's keys.
_HOST = re.compile(r"(?:(?P<name>[a-z0-9_.-]+)|\[(?P<six>[0-9a-f:.]+)\])(?::[0-9]{1,5})?")


def _ip(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _name_in(host: str) -> str | None:
    match = _HOST.fullmatch(host.lower())
    return (match["name"] or match["six"]) if match else None


def _is_loopback(name: str) -> bool:
    return name == "localhost" or name.endswith(".localhost") or bool((ip := _ip(name)) and ip.is_loopback)


class Address(Struct, frozen=True):
    port: int = DEFAULT_PORT
    bind: str = "127.0.0.1"
    cert: str | None = None
    key: str | None = None
    public_url: str | None = None  # An origin, spelt as a browser would.

    @property
    def url(self) -> str:
        """For this machine."""
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.bind, self.bind)
        return f"{'https' if self.cert else 'http'}://{f'[{name}]' if ':' in name else name}:{self.port}"

    def browser_url(self, label: str) -> str:
        """For a browser on this machine, or at the end of a tunnel to it. Each `label` gives another origin."""
        by_name = label and not self.cert and self.bind in ("127.0.0.1", "::1", "0.0.0.0", "::")
        return f"http://{label}.localhost:{self.port}" if by_name else self.url

    @property
    def is_private(self) -> bool:
        """Only this machine can reach it, or a tunnel."""
        return _is_loopback(self.bind) and not self.public_url

    def knows_host(self, host: str) -> bool:
        """Any port will do, since a tunnel may have its own. An IP address cannot be rebound; a stranger's name can."""
        if (name := _name_in(host)) is None:
            return False
        if self.public_url and name == urlsplit(self.public_url).hostname:
            return True
        return _is_loopback(name) or bool(_ip(name) and not _is_loopback(self.bind))

    def knows_origin(self, origin: str, host: str) -> bool:
        """Only the page itself: not another port of the same machine, where an agent's own server may be."""
        if origin == self.public_url:
            return True
        proxied = self.public_url and not self.cert and not _is_loopback(_name_in(host) or "")
        return not proxied and origin == f"{'https' if self.cert else 'http'}://{host.lower()}"


def address_for(wanted: Web, port: int) -> Address:
    bind = "127.0.0.1" if wanted.bind in (None, "localhost") else str(wanted.bind)
    if (ip := _ip(bind)) is None:
        raise ByreError("invalid", f"--bind takes an IP address of this machine, and {bind!r} is none")
    if bool(wanted.cert) != bool(wanted.key):
        raise ByreError("invalid", "--cert and --key go together")
    public_url = None if wanted.public_url is None else _origin_of(wanted.public_url)
    if not (_is_loopback(bind) or wanted.cert or public_url):
        raise ByreError(
            "invalid",
            f"on {bind}, tokens and keystrokes would cross the network unencrypted; give --cert and --key, "
            "or the https address of the proxy in front with --public-url",
        )
    return Address(port if wanted.port is None else wanted.port, str(ip), wanted.cert, wanted.key, public_url)


def _origin_of(url: str) -> str:
    scheme, _, host = url.lower().removesuffix("/").partition("://")
    if scheme != "https" or _name_in(host) is None:
        raise ByreError("invalid", f"--public-url takes https://NAME or https://NAME:PORT with no path, not {url!r}")
    return f"https://{host.removesuffix(':443')}"
