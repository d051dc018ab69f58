"""Many streams over one pair of descriptors.

A frame is a kind, a stream's number and up to 4 KiB. A stream carries JSON messages and raw bytes, in order. Its
sender may be only `WINDOW` bytes ahead of its reader, so a flood or a stalled reader holds up no other stream.
Only the side that dialled opens streams: it has no `accept`, and so nothing that the other side could call.

Each frame is one write, small enough for a pipe to take whole or not at all. So a keeper can put an echo between two.
"""

import asyncio
import os
import select
import stat
import struct
from collections import deque
from collections.abc import Callable
from itertools import count

import msgspec

from byre.daemon.connection import LONGEST_LINE, MOST_UNREAD
from byre.keeper import wire
from byre.system.tasks import TaskGroup, happens
from byre.system.write_buffer import WriteBuffer

BEAT, OPEN, PART, MESSAGE, BYTES, CREDIT, CLOSE = range(7)
HEADER = struct.Struct("!BIH")
WINDOW = 256 << 10
BEAT_EVERY = 1.5
_FRAME = 4096
_SLICE = _FRAME - HEADER.size
_CREDIT = WINDOW // 4  # What one CREDIT frame grants. An echo costs none.
# Counted in beats and not in seconds, so that a pause of this process does not make the other seem dead.
_SLOW_AFTER, _DEAD_AFTER = 3, 14


class ProtocolViolation(Exception):
    """The other side does not keep to the protocol."""


def _refuse(data: bytes) -> None:
    raise ProtocolViolation("something that was not asked for")


class Stream:
    def __init__(self, link: "Link", number: int) -> None:
        self.link = link
        self.on_message: Callable[[bytes], None] = _refuse
        self.on_bytes: Callable[[bytes], None] = _refuse
        self.on_drained: Callable[[], None] = lambda: None
        self.on_close: Callable[[], object] = lambda: None  # By the other side, or with the link.
        self.backlog = 0  # Bytes that wait for credit.
        self.is_open = True
        self._label = HEADER.pack(BYTES, number, 0)[: -wire.LENGTH.size]
        self._number = number
        self._waiting: deque[tuple[int, bytearray]] = deque()
        self._credit = WINDOW
        self._owed = 0  # Received, and not yet credited.
        self._held = False
        self._message = bytearray()

    def outlet(self) -> tuple[int, bytes] | None:
        """See `Viewer.outlet`."""
        is_clear = self.is_open and self._credit > 0 and not self._waiting and self.link.is_clear
        return (self.link.outgoing, self._label) if is_clear else None

    def echoed(self, count: int) -> None:
        self._credit -= count

    def send(self, message: object) -> None:
        if self.backlog > MOST_UNREAD and self._waiting[0][0] == MESSAGE:
            self.abort()
            self.on_close()
        self.write(msgspec.json.encode(message), MESSAGE)

    def write(self, data: bytes, kind: int = BYTES) -> None:
        if not self.is_open:
            return
        if not self._waiting and (size := len(data)) <= _SLICE and size <= self._credit:
            self._credit -= size
            self.link.write(HEADER.pack(kind, self._number, size) + data)
            return
        self.backlog += len(data)
        if kind == BYTES and self._waiting and self._waiting[-1][0] == BYTES:
            self._waiting[-1][1].extend(data)
        else:
            self._waiting.append((kind, bytearray(data)))
        self._pump()

    def _pump(self) -> None:
        while self._waiting and self._credit > 0:
            kind, rest = self._waiting[0]
            piece = bytes(rest[: min(self._credit, _SLICE)])
            del rest[: len(piece)]
            self._credit -= len(piece)
            self.backlog -= len(piece)
            if not rest:
                self._waiting.popleft()
            self.link.emit(PART if rest and kind == MESSAGE else kind, self._number, piece)
        if not (self.is_open or self._waiting):
            self.abort()

    async def drain(self, within: float | None = None) -> None:
        if self._waiting:
            drained = asyncio.Event()
            self.on_drained = drained.set
            await happens(drained, within)

    def hold(self) -> None:
        """Grant no more credit, which stops the sender within a window."""
        self._held = True

    def release(self) -> None:
        self._held = False
        while self._owed >= _CREDIT and self.is_open:
            self._owed -= _CREDIT
            self.link.emit(CREDIT, self._number)

    def close(self) -> None:
        """Once all that waits has been sent."""
        self.is_open = False
        self._pump()

    def abort(self) -> None:
        if self._end():
            self.link.emit(CLOSE, self._number)

    def _end(self) -> bool:
        self.is_open, self.backlog = False, 0
        self._waiting.clear()
        return self.link.streams.pop(self._number, None) is not None

    def receive(self, kind: int, data: bytes) -> None:
        if kind == CREDIT:
            self._credit, waited = min(WINDOW, self._credit + _CREDIT), self.backlog
            self._pump()
            if waited and not self.backlog and self.is_open:
                self.on_drained()
        elif kind == CLOSE:
            if self._end():
                self.on_close()
        elif self.is_open:
            self._owed += len(data)
            # Twice, since an echo is written before it is counted.
            if self._owed > 2 * WINDOW or len(self._message) > 2 * LONGEST_LINE:
                raise ProtocolViolation("more than it may")
            if kind == BYTES:
                self.on_bytes(data)
            else:
                self._message += data
                if kind == MESSAGE:
                    message, self._message = bytes(self._message), bytearray()
                    self.on_message(message)
            if self._owed >= _CREDIT and not self._held:
                self.release()


class Link:
    """It owns both descriptors. `ended` says why it ended, or "" if the other side simply hung up."""

    def __init__(self, incoming: int, outgoing: int, accept: Callable[[Stream], None] | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[str] = self._loop.create_future()
        self.streams: dict[int, Stream] = {}
        self.on_pace: Callable[[], None] = lambda: None  # `is_slow` has changed.
        self._incoming, self.outgoing = incoming, outgoing
        self._accept = accept
        self._numbers = count(1)
        self._received = b""
        self._unsent = WriteBuffer(outgoing, merge=False)
        self._unsent.on_error = self.close
        self._keeps_frames_whole = stat.S_ISFIFO(os.fstat(outgoing).st_mode) and select.PIPE_BUF >= _FRAME
        self._silent = 0
        for descriptor in (incoming, outgoing):
            os.set_blocking(descriptor, False)
        self._loop.add_reader(incoming, self._read)
        self._tasks = TaskGroup()
        self._tasks.later(_until_next_beat(), self._beat)

    @property
    def is_slow(self) -> bool:
        return self._silent > _SLOW_AFTER

    @property
    def is_clear(self) -> bool:
        return self._keeps_frames_whole and not self._unsent.size

    def open(self, message: object) -> Stream:
        number = next(self._numbers)
        stream = self.streams[number] = Stream(self, number)
        self.emit(OPEN, number)
        stream.send(message)
        return stream

    def close(self, why: str = "") -> None:
        if self.ended.done():
            return
        self.ended.set_result(why)
        self._tasks.cancel()
        self._loop.remove_reader(self._incoming)
        self._unsent.redirect(None)
        os.close(self._incoming)
        os.close(self.outgoing)
        self.outgoing = -1
        self.on_pace()
        for stream in list(self.streams.values()):
            stream.receive(CLOSE, b"")

    def emit(self, kind: int, number: int, data: bytes = b"") -> None:
        self.write(HEADER.pack(kind, number, len(data)) + data)

    def write(self, frame: bytes) -> None:
        if self.outgoing >= 0:
            self._unsent.write(frame)

    def _beat(self) -> None:
        self._tasks.later(_until_next_beat(), self._beat)
        self._silent += 1
        if not self._unsent.size:
            self.emit(BEAT, 0)
        if self._silent > _DEAD_AFTER:
            self.close(f"nothing came from it for {_DEAD_AFTER * BEAT_EVERY:.0f} s")
        elif self._silent == _SLOW_AFTER + 1:
            self.on_pace()

    def _read(self) -> None:
        try:
            data = os.read(self._incoming, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.close()
            return
        silent, self._silent = self._silent, 0
        self.feed(data)
        if silent > _SLOW_AFTER:
            self.on_pace()

    def feed(self, data: bytes) -> None:
        data, start = self._received + data, 0
        size = len(data)
        try:
            while size - start >= HEADER.size and self.outgoing >= 0:
                kind, number, length = HEADER.unpack_from(data, start)
                if kind > CLOSE:
                    raise ProtocolViolation(f"stray output, {data[start : start + 40]!r}")
                if (end := start + HEADER.size + length) > size:
                    break
                if kind == OPEN:
                    self._opened(number)
                elif kind != BEAT and (stream := self.streams.get(number)):
                    stream.receive(kind, data[end - length : end])
                start = end
        except (ProtocolViolation, ValueError, RecursionError) as error:
            self.close(f"it sent what byre cannot take: {error}")
        except Exception:  # The frames that follow are lost, so the link cannot go on.
            self.close("byre failed on what it sent; daemon.log has more")
            raise
        self._received = data[start:]

    def _opened(self, number: int) -> None:
        if self._accept is None:
            raise ProtocolViolation("a call of its own, which a host may not make")
        stream = self.streams[number] = Stream(self, number)
        self._accept(stream)


def _until_next_beat() -> float:
    """All links beat together, so that fifty idle hosts wake the daemon no more often than one."""
    now = asyncio.get_running_loop().time()
    return (round(now / BEAT_EVERY) + 1) * BEAT_EVERY - now
