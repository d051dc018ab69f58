"""One client on the Unix socket: JSON-RPC 2.0, a message a line."""

import asyncio
import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from byre.model.errors import ByreError
from byre.model.turn import LONGEST_MESSAGE
from byre.system import sockets
from byre.system.write_buffer import WriteBuffer

LONGEST_LINE = 6 * LONGEST_MESSAGE + (1 << 20)  # JSON spells some bytes with six.
PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS, REFUSED = -32700, -32600, -32601, -32602, -32000
MOST_UNREAD = 16 << 20  # A client that has left more unread is hung up on rather than sent another message.
_MOST_DESCRIPTORS = 4
_ENCODER = msgspec.json.Encoder()


class Connection:
    def __init__(self, sock: socket.socket, on_message: Callable[["Connection", dict[str, Any]], None]) -> None:
        self._sock = sock
        self._on_message = on_message
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._unsent = WriteBuffer(sock.fileno())
        self._unsent.on_drained, self._unsent.on_error = self.close_if_done, self._hang_up
        self.drain = self._unsent.drain
        self._descriptors: list[int] = []
        self.pid = sockets.peer_pid(sock)
        self.on_notification: Callable[[str, Any], None] = lambda method, params: None
        self.on_hang_up: set[Callable[[], object]] = set()  # The client has no more to say, or is gone.
        self.calls = 0
        self.sandbox: str | None = None  # The session from whose sandbox it comes.
        self._listening = self.is_open = True
        sock.setblocking(False)
        self._loop.add_reader(sock, self._receive)

    def take_descriptor(self) -> int | None:
        return self._descriptors.pop(0) if self._descriptors else None

    def _receive(self) -> None:
        try:
            data, descriptors, _, _ = socket.recv_fds(self._sock, 1 << 16, _MOST_DESCRIPTORS)
        except BlockingIOError:
            return
        except OSError:
            data, descriptors = b"", []
        self._descriptors += descriptors
        while len(self._descriptors) > _MOST_DESCRIPTORS:
            os.close(self._descriptors.pop())
        self._received += data
        if b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in lines:
                if line.strip():
                    self._parse(line)
        if len(self._received) > LONGEST_LINE:
            self.fail(None, INVALID_REQUEST, ByreError("invalid", "the request is too long; a message may have 10 MiB"))
            data = b""
        if not data:
            self._hang_up()

    def _parse(self, line: bytearray) -> None:
        try:
            message = json.loads(line)  # Not msgspec: an environment may hold bytes that are not UTF-8.
        except (ValueError, RecursionError):
            self.fail(None, PARSE_ERROR, ByreError("invalid", "this is not JSON; send JSON-RPC 2.0, a message a line"))
            return
        if not (isinstance(message, dict) and isinstance(message.get("method"), str)):
            self.fail(
                None, INVALID_REQUEST, ByreError("invalid", "a request is an object with a method, params and an id")
            )
        elif "id" not in message:
            self.on_notification(message["method"], message.get("params"))
        elif isinstance(message["id"], int | str) and str(message["id"]).isascii() and len(str(message["id"])) < 200:
            self._on_message(self, message)
        else:
            self.fail(None, INVALID_REQUEST, ByreError("invalid", "an id is a whole number or a short ASCII string"))

    def _hang_up(self) -> None:
        if self._listening:
            self._listening = False
            self._received.clear()
            self._loop.remove_reader(self._sock)
            for callback in list(self.on_hang_up):
                callback()
        self.close_if_done()

    def close_if_done(self) -> None:
        if self.is_open and not (self._listening or self.calls or self._unsent.size):
            self.is_open = False
            self._unsent.redirect(None)
            self._sock.close()
            while self._descriptors:
                os.close(self._descriptors.pop())

    def reply(self, call: int | str, result: object) -> None:
        self._send({"jsonrpc": "2.0", "id": call, "result": result})

    def fail(self, call: int | str | None, number: int, refusal: ByreError) -> None:
        data = refusal.to_json()
        error = {"code": number, "message": data.pop("message"), "data": data}
        self._send({"jsonrpc": "2.0", "id": call, "error": error})

    def notify(self, method: str, params: object) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def _send(self, message: object) -> None:
        if self._unsent.size > MOST_UNREAD:
            with suppress(OSError):
                self._sock.shutdown(socket.SHUT_RDWR)  # Writing then fails, and reading finds the end.
        elif self.is_open:
            self._unsent.write(_ENCODER.encode_lines([message]))
