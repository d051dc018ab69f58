"""The sandbox's HTTP proxy. A connection goes to one host, which is judged before its name is even looked up."""

import binascii
import re
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

from byre.sandbox.warden import relay
from byre.sandbox.warden.policy import Policy, matches, spell

_LONGEST_HEAD = 1 << 16
_CONNECTS_WITHIN = 30.0
_START_LASTS = 60.0
_NAME = r"[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?|[0-9a-f:.]*:[0-9a-f:.]+"
_FOR_THIS_HOP = (b"proxy-", b"connection:", b"keep-alive:", b"host:")


class Refusal(Exception):
    def __init__(self, why: str, status: str = "403 Forbidden") -> None:
        body = f"byre's sandbox: {why}\n".encode()
        self.answer = f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Proxy:
    def __init__(self, policy: Policy, env: Mapping[str, str], ask: Callable[[str, socket.socket], bool]) -> None:
        self._policy = policy
        self._env = env
        self._ask = ask
        self._expected = dict.fromkeys(policy.unneeded_at_start, time.monotonic() + _START_LASTS)

    def attend(self, client: socket.socket) -> None:
        try:
            self._attend(client)
        except Refusal as refusal:
            client.sendall(refusal.answer)
        except ValueError:
            client.sendall(Refusal("that is no request to a proxy", "400 Bad Request").answer)

    def _attend(self, client: socket.socket) -> None:
        first, *headers = _head(client).split(b"\r\n")
        method, target, version = first.decode("ascii").split(" ")
        url = urlsplit(f"https://{target}" if (is_tunnel := method == "CONNECT") else target)
        host, port = (url.hostname or "").rstrip("."), url.port or (443 if is_tunnel else 80)
        stray = any(b"\n" in line or b"\r" in line for line in (first, *headers))
        if stray or not re.fullmatch(_NAME, host) or not (is_tunnel or url.scheme == "http"):
            raise ValueError
        is_named = self._admit(host, port, client)
        upstream = None if is_local_name(host) else upstream_for(self._env, url.scheme, host)
        authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            server = _through(upstream) if upstream else _connect(host, port, may_be_local=is_named)
        except OSError as error:
            raise Refusal(f"cannot reach {spell(host, port)}: {error}", "502 Bad Gateway") from None
        with server:
            if is_tunnel and upstream:
                server.sendall(_message(f"CONNECT {authority} HTTP/1.1", authority, _credentials(upstream)))
                client.sendall((answer := _head(server)) + b"\r\n\r\n")
                if answer.split()[1:2] != [b"200"]:
                    return None
            elif is_tunnel:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                authority = authority.removesuffix(":80")
                path = f"http://{authority}" * bool(upstream) + (url.path or "/") + f"?{url.query}" * bool(url.query)
                own = [line for line in headers if not line.lower().startswith(_FOR_THIS_HOP)]
                own += [b"Connection: close", *(_credentials(upstream) if upstream else ())]
                length = _length_of_body(own) if upstream else 0
                server.sendall(_message(f"{method} {path} {version}", authority, own))
                if upstream:  # A second request on this connection could name another host.
                    return _one_exchange(client, server, length)
            return relay.join(client, server)

    def _admit(self, host: str, port: int, client: socket.socket) -> bool:
        """Whether the user has named this very host, which may then be on this machine."""
        policy, address = self._policy, spell(host, port)
        if matches([rule for rule in policy.hosts if "*" not in rule[0]], host, port):
            return True
        if is_local_name(host):
            raise _shut(address)
        is_unneeded = matches(policy.unneeded, host, port) or self._expected.pop(host, 0) > time.monotonic()
        if not matches(policy.hosts, host, port) and (is_unneeded or not self._ask(address, client)):
            raise Refusal(f"{address} is not allowed")
        return False


def _shut(address: str) -> Refusal:
    return Refusal(f"{address} is on this machine; the user can add it to `hosts` under [sandbox] in config.toml")


def _head(source: socket.socket) -> bytes:
    """Up to the empty line, and no further."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if len(head) > _LONGEST_HEAD or not (ahead := source.recv(_LONGEST_HEAD, socket.MSG_PEEK)):
            raise ValueError
        end = (head + ahead).find(b"\r\n\r\n")
        head += source.recv(len(ahead) if end < 0 else end + 4 - len(head))
    return head[:-4]


def _message(first: str, authority: str, headers: list[bytes]) -> bytes:
    return b"\r\n".join([first.encode(), f"Host: {authority}".encode(), *headers, b"", b""])


def _length_of_body(headers: list[bytes]) -> int:
    fields = [(name.strip().lower(), value) for name, _, value in (line.partition(b":") for line in headers)]
    lengths = [value.strip() for name, value in fields if name == b"content-length"] or [b"0"]
    if len(lengths) > 1 or not lengths[0].isdigit() or any(name == b"transfer-encoding" for name, _ in fields):
        raise Refusal("behind a proxy, a request without TLS must give its length", "411 Length Required")
    return int(lengths[0])


def _one_exchange(client: socket.socket, server: socket.socket, left: int) -> None:
    while left and (data := client.recv(min(left, 1 << 16))):
        server.sendall(data)
        left -= len(data)
    relay.pump(server, client)


def _connect(host: str, port: int, *, may_be_local: bool) -> socket.socket:
    """To the very addresses that were judged, so that a second look-up cannot give others."""
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not may_be_local and any(map(_is_local, addresses)):
        raise _shut(spell(host, port))
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), _CONNECTS_WITHIN / 6)
    return socket.create_connection((addresses[-1], port), _CONNECTS_WITHIN)


def is_local_name(host: str) -> bool:
    with suppress(OSError):
        return _is_local(str(socket.getaddrinfo(host, 0, flags=socket.AI_NUMERICHOST)[0][4][0]))
    return f".{host}".endswith(".localhost")


def _is_local(address: str) -> bool:
    """This machine's own, or its link's, where a cloud serves the machine's credentials."""
    address = address.removeprefix("::ffff:")
    if address.startswith(("127.", "0.", "169.254.", "fe80:", "fd00:ec2:")) or address in ("::", "::1"):
        return True
    with suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
        trial.bind((address, 0))
        return True
    return False


def upstream_for(env: Mapping[str, str], scheme: str, host: str) -> SplitResult | None:
    """The user's own proxy."""

    def setting(name: str) -> str:
        return env.get(f"{name}_proxy") or env.get(f"{name.upper()}_PROXY") or ""

    direct = [name.lstrip("*.") for name in setting("no").lower().replace(",", " ").split()]
    if not (given := setting(scheme) or setting("all")) or any(f".{host}".endswith(f".{n}") or not n for n in direct):
        return None
    return urlsplit(given if "://" in given else f"http://{given}")


def _through(upstream: SplitResult) -> socket.socket:
    if upstream.scheme != "http":
        raise OSError(f"your proxy's address must begin with http://, not {upstream.scheme}://")
    server = socket.create_connection((upstream.hostname, upstream.port or 80), _CONNECTS_WITHIN)
    server.settimeout(None)
    return server


def _credentials(upstream: SplitResult) -> list[bytes]:
    pair = f"{unquote(upstream.username or '')}:{unquote(upstream.password or '')}".encode()
    return [b"Proxy-Authorization: Basic " + binascii.b2a_base64(pair, newline=False)] if upstream.username else []
