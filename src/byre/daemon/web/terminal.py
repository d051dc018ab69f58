"""A page's terminal: a `Viewer` at the end of a WebSocket. Binary messages are the terminal's bytes, text is JSON."""

import asyncio
import struct
from contextlib import suppress
from typing import Annotated

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web
from msgspec import Meta, Struct

from byre.api.origin import Cells
from byre.api.parameters import View
from byre.daemon.web.gate import DEVICE, PROTOCOL
from byre.model.driver import Role
from byre.model.errors import ByreError
from byre.model.turn import LONGEST_MESSAGE
from byre.sessions import seating
from byre.sessions.reading import emulator_of
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.tasks import happens, spawn
from byre.sessions.terminal_run import TerminalRun
from byre.terminal.attach_keys import colours_in, is_deliberate
from byre.terminal.emulator import clamp_size
from byre.terminal.keys import encode_new_line
from byre.terminal.repaint import glimpse, repaint

_PING_EVERY = 10.0  # A page that has not answered in half as long again loses its seat.
_GATHER_FROM = 512  # An echo goes at once. A flood comes in slices, which go as one message.
_TEXT, _BINARY = 0x81, 0x82


class _Ack(Struct, tag="ack"):
    bytes: Annotated[int, Meta(ge=0)]  # Drawn since the last one.


class _Resize(Struct, tag="resize"):
    cols: Cells
    rows: Cells


class _NewLine(Struct, tag="new_line"):
    """Shift+Enter, whose spelling depends on what the program has asked its terminal for."""


class _Colours(Struct, tag="colours"):
    answers: Annotated[str, Meta(max_length=4096)]  # As a terminal would answer queries for them.


_ORDERS: msgspec.json.Decoder[_Ack | _Resize | _NewLine | _Colours] = msgspec.json.Decoder(
    _Ack | _Resize | _NewLine | _Colours
)


class Terminal:
    def __init__(self, request: web.Request, view: View, around: Surroundings) -> None:
        self._request = request
        self._view = view
        self._around = around
        self._tab = (request[DEVICE].id, view.tab) if view.tab else None
        self._socket = web.WebSocketResponse(
            protocols=[PROTOCOL], heartbeat=_PING_EVERY, compress=False, max_msg_size=LONGEST_MESSAGE
        )
        self._run: TerminalRun | None = None
        self._role: Role = "watcher"
        self._own_size = (view.cols, view.rows)
        self._told_size: tuple[int, int] | None = None
        self._unacknowledged = 0
        self._gathered: list[bytes] = []
        self.is_tile = view.tile

    async def serve(self, entry: Entry) -> web.WebSocketResponse:
        if entry.record.recipe.mode == "headless":
            raise ByreError("unsupported", f"{entry.name!r} is headless and has no screen")
        entry.require_own("attach to")
        await self._socket.prepare(self._request)
        async with entry.lock:  # It may be between two runs.
            run = entry.run
        if not (isinstance(run, TerminalRun) and entry.is_running):
            self._show_last_screen(entry)
            self._tell(type="stopped")
            await self._socket.close()
            return self._socket
        try:
            self._join(run)
            await self._listen(run)
        except ByreError as error:
            self._tell(type=error.code)
        except (msgspec.DecodeError, UnicodeError) as error:
            await self._socket.close(code=WSCloseCode.UNSUPPORTED_DATA, message=ascii(str(error))[:120].encode())
        finally:
            self._part()
        return self._socket

    def _show_last_screen(self, entry: Entry) -> None:
        with emulator_of(entry, self._around.screens) as emulator:
            if self.is_tile:
                self._send(_BINARY, glimpse(emulator, *clamp_size(*self._own_size)))
            else:
                self._tell(type="size", size=emulator.size)
                self._send(_BINARY, repaint(emulator))

    def _join(self, run: TerminalRun) -> None:
        # After a reload or a network drop, the seat may still be held by this very tab's old socket.
        if isinstance(driver := run.audience.driver, Terminal) and self._tab and driver._tab == self._tab:
            driver._dismiss()
        self._run = run
        seating.join(self._around.registry, run, self, "watch" if self.is_tile else self._view.wish)

    def _part(self) -> None:
        if run := self._run:
            seating.part(self._around.registry, run, self)
            self._run = None

    def _dismiss(self) -> None:
        self._part()
        spawn(self._socket.close())

    async def _listen(self, run: TerminalRun) -> None:
        async for message in self._socket:
            if message.type == WSMsgType.TEXT:
                self._obey(run, _ORDERS.decode(message.data))
            elif message.type == WSMsgType.BINARY and message.data and run.audience.driver is self:
                run.type(message.data, deliberate=is_deliberate(message.data))
                if run.keyboard.is_full:
                    await self._until_read(run)

    async def _until_read(self, run: TerminalRun) -> None:
        drained = asyncio.Event()
        run.keyboard.on_drained = drained.set
        while run.audience.driver is self and not await happens(drained, 1.0):
            pass

    def _obey(self, run: TerminalRun, order: _Ack | _Resize | _NewLine | _Colours) -> None:
        driving = run.audience.driver is self
        match order:
            case _Ack():
                self._unacknowledged = max(0, self._unacknowledged - order.bytes)
                if not self.backlog:
                    run.audience.drained(self)
            case _Resize():
                self._own_size = (order.cols, order.rows)
                run.audience.resized(self)
            case _NewLine() if driving:
                with run.screen as emulator:
                    key = encode_new_line(emulator, plain=run.agent.is_plain)
                run.type(key, deliberate=True)
            case _Colours() if driving and (colours := colours_in(order.answers.encode())):
                run.recolour(colours)

    def _flush(self) -> None:
        if self._gathered:
            self._send(_BINARY, b"".join(self._gathered))
            self._gathered.clear()

    def _tell(self, **message: object) -> None:
        self._flush()
        self._send(_TEXT, msgspec.json.encode(message))

    def _send(self, kind: int, data: bytes) -> None:
        # Framed here: aiohttp sends only from a coroutine, which would put each echo behind the emulator's work.
        if (link := self._request.transport) and not link.is_closing() and not self._socket.closed:
            size = len(data)
            if size < 126:
                header = bytes((kind, size))
            else:
                header = (
                    struct.pack("!BBH", kind, 126, size) if size < 1 << 16 else struct.pack("!BBQ", kind, 127, size)
                )
            with suppress(ConnectionError):
                link.write(header + data)

    # As a viewer.

    @property
    def size(self) -> tuple[int, int]:
        """A page can scale or pan what it shows, so except in a tile it watches the whole screen."""
        if self._role == "driver" or self.is_tile or not self._run:
            return self._own_size
        return self._run.entry.record.recipe.size

    @property
    def backlog(self) -> int:
        # What the socket still holds counts whatever the page says, or a false ack could fill the daemon's memory.
        link = self._request.transport
        return max(self._unacknowledged, link.get_write_buffer_size() if link else 0)

    def write(self, data: bytes) -> None:
        if self._role == "watcher" and not self.is_tile and self.size != self._told_size:
            self._told_size = self.size
            self._tell(type="size", size=self.size)
        self._unacknowledged += len(data)
        if not self._gathered:
            if len(data) < _GATHER_FROM:
                self._send(_BINARY, data)
                return
            asyncio.get_running_loop().call_soon(self._flush)
        self._gathered.append(data)

    def seated(self, role: Role) -> None:
        self._role = role
        self._tell(type="seated", role=role)

    def retitled(self) -> None:
        """The page has titles from the event stream."""

    def leave_if_gone(self) -> None:
        if not (link := self._request.transport) or link.is_closing():
            self._part()

    def run_ended(self) -> None:
        self._tell(type="stopped")
        self._dismiss()
