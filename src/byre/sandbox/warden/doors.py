"""The ways from a sandbox to byre. Neither the keeper's socket nor the daemon's is ever inside."""

import json
import select
import socket
import time
from contextlib import suppress

from byre.sandbox.warden import relay
from byre.system import sockets

_LONGEST_HOOK = 64 << 20
_RETRY_EVERY = 0.25
_DAEMON_RETURNS_WITHIN = 5.0


def pass_hook(keeper: str, client: socket.socket) -> None:
    """One hook's message. Any other kind would let the sandbox pass for the daemon."""
    head = client.recv(5, socket.MSG_WAITALL)
    if len(head) < 5 or head[:1] not in b"HW" or (left := int.from_bytes(head[1:], "big")) > _LONGEST_HOOK:
        return
    with socket.socket(socket.AF_UNIX) as server:
        sockets.connect(server, keeper)
        server.sendall(head)
        while left and (data := client.recv(min(left, 1 << 16))):
            server.sendall(data)
            left -= len(data)
        if not left and server in _readable(server, client):
            relay.pump(server, client)


class Daemon:
    def __init__(self, address: str, session: str) -> None:
        self._address = address
        self._session = session

    def _enter(self) -> socket.socket | None:
        """A connection that has no more rights than the sandbox. None if the daemon is away; raises if it refuses."""
        server = socket.socket(socket.AF_UNIX)
        try:
            sockets.connect(server, self._address)
            _call(server, "sandbox.enter", {"session": self._session})
            _result(server)
        except OSError as error:
            server.close()
            if isinstance(error, PermissionError):
                raise
            return None
        return server

    def pass_calls(self, client: socket.socket) -> None:
        deadline = time.monotonic() + _DAEMON_RETURNS_WITHIN
        while (server := self._enter()) is None and time.monotonic() < deadline:
            time.sleep(_RETRY_EVERY)
        if server:
            relay.join(client, server)

    def allows(self, address: str, client: socket.socket) -> bool:
        """Waits for a person, through any number of daemons, for as long as the client does."""
        with suppress(PermissionError):
            while not _has_left(client):
                if server := self._enter():
                    with server, suppress(ConnectionError):
                        _call(server, "sandbox.reach", {"address": address})
                        # What a client has sent ahead hides that it has left, so that is looked for now and then.
                        while not _has_left(client):
                            if _readable(server, timeout=_RETRY_EVERY):
                                return _result(server) is True
                time.sleep(_RETRY_EVERY)
        return False

    def tell_finished(self) -> None:
        """So that whoever waits for this program finds its commits outside."""
        with suppress(OSError):
            if server := self._enter():
                with server:
                    server.settimeout(_DAEMON_RETURNS_WITHIN)
                    _call(server, "sandbox.sync", {})
                    _result(server)


def _readable(*ends: socket.socket, timeout: float | None = None) -> list[socket.socket]:
    poll = select.poll()
    for end in ends:
        poll.register(end, select.POLLIN)
    ready = {number for number, _ in poll.poll(None if timeout is None else timeout * 1000)}
    return [end for end in ends if end.fileno() in ready]


def _has_left(client: socket.socket) -> bool:
    poll = select.poll()
    poll.register(client, getattr(select, "POLLRDHUP", select.POLLHUP))
    return bool(poll.poll(0))


def _call(server: socket.socket, method: str, params: dict[str, str]) -> None:
    server.sendall(json.dumps({"jsonrpc": "2.0", "id": 0, "method": method, "params": params}).encode() + b"\n")


def _result(server: socket.socket) -> object:
    with server.makefile("rb", buffering=0) as lines:
        for line in lines:
            if line.endswith(b"\n") and "id" in (message := json.loads(line)):
                if "error" in message:
                    raise PermissionError(message["error"]["message"])
                return message["result"]
    raise ConnectionResetError
