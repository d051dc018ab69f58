"""The daemon's connection to one keeper."""

import asyncio
import json
import logging
import os
import socket
import time
from collections import deque
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from byre.keeper import wire
from byre.system import sockets
from byre.system.clock import clock
from byre.system.tasks import TaskGroup
from byre.system.write_buffer import WriteBuffer

log = logging.getLogger(__name__)

_READ = 120_000  # Any more, and the C library would map fresh memory for each read.
_BUDGET = 0.002  # How long one keeper's records may hold the loop before the others get a turn.
# While somebody types in another session, work that takes longer is followed by a pause, so many times as long.
_SLIGHT, _PAUSE_FACTOR = 0.0004, 4
_HELD_FOR = 0.001


class Follower(Protocol):
    @property
    def must_yield(self) -> bool:
        """Somebody is typing in another session, whose echo must not wait for this one's flood."""

    @property
    def is_held(self) -> bool:
        """It can take nothing for a moment."""

    def first_slice(self, output: bytes) -> bytes:
        """As much of it as may be handed over at once."""

    def take(self, kind: bytes, end: int, at: float, payload: bytes) -> None:
        """A record, or another frame with an offset of 0."""

    def hung_up(self) -> None: ...


class Welcome(Struct, frozen=True):
    keeper: int
    pid: int | None
    failed: bool
    taken: int
    spec: dict[str, Any]
    terminal: int | None  # The receiver closes it.
    repairs: bool = msgspec.field(default=False, name="mends")  # It recreates its socket if that is deleted.


class Link:
    def __init__(self, sock: socket.socket | None) -> None:
        self._sock = sock
        self.was_connected = sock is not None
        self._loop = asyncio.get_running_loop()
        self._frames = wire.Frames()
        self._waiting: deque[tuple[bytes, int, float, bytes]] = deque()
        self._unsent = WriteBuffer(sock.fileno() if sock else None)
        self._tasks = TaskGroup()
        self._follower: Follower | None = None
        self._reading = False

    @classmethod
    async def open(cls, folder: str) -> "tuple[Link, Welcome | None]":
        """With no welcome, the keeper or its socket is gone, and the link plays back any tail that it left."""
        sock = socket.socket(socket.AF_UNIX)
        sock.setblocking(False)
        link = cls(sock)
        try:
            sockets.connect(sock, f"{folder}/{wire.SOCKET}")
            sock.send(wire.frame(wire.HELLO))
            return link, await link._welcome(sock)
        except (FileNotFoundError, ConnectionError):
            sock.close()
        except BaseException:
            sock.close()
            raise
        link = cls(None)
        link._queue(await asyncio.to_thread(_read_tail, folder))
        return link, None

    async def _welcome(self, sock: socket.socket) -> Welcome:
        descriptors: list[int] = []
        readable = asyncio.Event()
        self._loop.add_reader(sock, readable.set)
        try:
            while True:
                await readable.wait()
                readable.clear()
                try:
                    data, passed, _, _ = socket.recv_fds(sock, _READ, 1)
                except BlockingIOError:
                    continue
                descriptors += passed
                if not data:
                    raise ConnectionResetError
                for _, body in self._frames.feed(data):
                    facts = json.loads(body)
                    terminal = descriptors.pop() if descriptors else None
                    return msgspec.convert(facts | {"terminal": terminal}, Welcome)
        finally:
            self._loop.remove_reader(sock)
            for descriptor in descriptors:
                os.close(descriptor)

    @property
    def is_empty(self) -> bool:
        """It has reached no keeper, and found no tail."""
        return not (self.was_connected or self._waiting)

    def follow(self, offset: int, follower: Follower) -> None:
        self._follower = follower
        self.send(wire.FOLLOW, wire.NUMBER.pack(offset))
        self._loop.call_soon(self._deliver)

    def send(self, kind: bytes, body: bytes = b"") -> None:
        if self._sock:
            self._unsent.write(wire.frame(kind, body))

    def send_with(self, kind: bytes, body: bytes, descriptor: int) -> bool:
        """False if the keeper cannot take it right now."""
        if not self._sock or self._unsent.size:
            return False
        frame = wire.frame(kind, body)
        try:
            count = socket.send_fds(self._sock, [frame], [descriptor])
        except OSError:
            return False
        self._unsent.write(frame[count:])
        return True

    def close(self) -> None:
        self._follower = None
        self._tasks.cancel()
        self._disconnect()

    def _disconnect(self) -> None:
        if self._sock:
            self._loop.remove_reader(self._sock)
            self._unsent.redirect(None)
            self._sock.close()
            self._sock = None

    def _queue(self, data: bytes) -> None:
        for kind, body in self._frames.feed(data):
            if kind not in wire.RECORDS:
                self._waiting.append((kind, 0, 0.0, body))
            elif len(body) >= wire.STAMP.size:  # A tail that a power cut has damaged must still be played to its end.
                end, at = wire.STAMP.unpack_from(body)
                self._waiting.append((kind, end, clock.from_wall(at), body[wire.STAMP.size :]))

    def _receive(self) -> None:
        assert self._sock
        try:
            data = self._sock.recv(_READ)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self._queue(data)
        else:
            self._disconnect()
        self._deliver()

    def _deliver(self) -> None:
        began = time.monotonic()
        while self._waiting and (follower := self._follower):
            if follower.is_held:
                self._pause(_HELD_FOR)
                return
            kind, end, at, payload = self._waiting.popleft()
            try:
                if kind == wire.OUTPUT:
                    whole, payload = payload, follower.first_slice(payload)
                    if rest := whole[len(payload) :]:
                        self._waiting.appendleft((kind, end, at, rest))
                        end -= len(rest)
                follower.take(kind, end, at, payload)
            except Exception:
                log.exception("cannot take a record of kind %r", kind)
            if (spent := time.monotonic() - began) > _SLIGHT and (pause := self._pause_after(spent)) is not None:
                self._pause(pause)
                return
        if self._sock:
            self._listen(True)
        elif follower := self._follower:
            self._follower = None
            follower.hung_up()

    def _pause(self, seconds: float) -> None:
        self._listen(False)
        self._tasks.later(seconds, self._deliver)

    def _pause_after(self, spent: float) -> float | None:
        if self._follower and self._follower.must_yield:
            return min(spent * _PAUSE_FACTOR, max(spent, 10 * _BUDGET))
        if self._waiting and spent > _BUDGET:
            return spent if spent > 4 * _BUDGET else 0  # Costly output must not take over the daemon.
        return None

    def _listen(self, wanted: bool) -> None:
        if self._sock and wanted != self._reading:
            self._reading = wanted
            if wanted:
                self._loop.add_reader(self._sock, self._receive)
            else:
                self._loop.remove_reader(self._sock)


def _read_tail(folder: str) -> bytes:
    try:
        tail = Path(folder, wire.TAIL).read_bytes()
        wire.Frames().feed(tail)
    except (OSError, ValueError):
        return b""
    return tail
