"""A page's terminal: a viewer on a WebSocket. Binary messages are the terminal's bytes, text is JSON."""

import asyncio
import struct
from contextlib import suppress
from typing import Annotated, cast

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web
from msgspec import Meta, Struct

from byre.api.origin import Cells
from byre.api.parameters import Nothing, View
from byre.daemon.dispatch import Caller, Table
from byre.daemon.expiry import Lateness
from byre.daemon.hosts.remote_seat import RemoteSeat
from byre.daemon.web.gate import DEVICE, PROTOCOL
from byre.model.driver import Role
from byre.model.errors import ByreError
from byre.model.request import Request
from byre.model.turn import LONGEST_MESSAGE
from byre.runs.viewer import JoinRequest, Viewer
from byre.system.tasks import TaskGroup
from byre.terminal.attach_keys import colours_in, is_deliberate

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


class _Typed(Struct, tag="typed"):
    """About the keys that follow."""

    at: float  # The page's seconds since the socket opened, or since it last heard that keys were dropped.
    request: str  # The one that the page showed, or empty.


class _Resume(Struct, tag="resume"):
    """The page has heard that keys were dropped."""


class _Colours(Struct, tag="colours"):
    answers: Annotated[str, Meta(max_length=4096)]  # As a terminal would answer queries for them.


_Command = _Ack | _Resize | _NewLine | _Typed | _Resume | _Colours
_COMMANDS: msgspec.json.Decoder[_Command] = msgspec.json.Decoder(_Command)


class Terminal(Viewer):
    def __init__(self, request: web.Request, view: View, table: Table, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._table = table
        self._lateness = Lateness()
        self._drop_reason = ""  # For the keys that come next.
        self._dropping = False  # Until the page knows: the rest of a line must not arrive without its start.
        self._request = request
        # After a reload or a network drop, the seat may still be held by this very tab's old socket.
        tab = f"{request[DEVICE].id} {view.tab}" if view.tab else ""
        # A watcher cannot type, resize, recolour or mark as read, here or on a host.
        wish = "watch" if request[DEVICE].view_only else view.wish
        self._join = JoinRequest(wish, first=True, page=True, tile=view.tile, tab=tab)
        self._socket = web.WebSocketResponse(
            protocols=[PROTOCOL], heartbeat=_PING_EVERY, compress=False, max_msg_size=LONGEST_MESSAGE
        )
        self._unacknowledged = 0
        self._gathered: list[bytes] = []
        self._seat = table.seat(view.session, self, Caller())
        self.size = (view.cols, view.rows)

    async def serve(self) -> web.WebSocketResponse:
        session = self._seat.session
        if session.mode == "headless":
            raise ByreError("unsupported", f"{session.name!r} is headless and has no screen")
        if session.mode == "observed" and session.pid:
            raise ByreError(
                "unsupported", f"{session.name!r} runs in another terminal", "`byre adopt` brings it inside"
            )
        if isinstance(self._seat, RemoteSeat):
            await self._seat.remote.reach()
        self._lateness = Lateness()
        await self._socket.prepare(self._request)
        try:
            if await self._seat.take(self._join):
                self._tell(type="stopped")
                await self._socket.close()
            else:
                await self._listen()
        except ByreError as error:
            if error.code != "unavailable":  # The page then tries again, as after any lost socket.
                self._tell(type=error.code)
        except (msgspec.DecodeError, UnicodeError) as error:
            await self._socket.close(code=WSCloseCode.UNSUPPORTED_DATA, message=ascii(str(error))[:120].encode())
        finally:
            self._seat.leave()
        return self._socket

    async def _listen(self) -> None:
        async for message in self._socket:
            if message.type == WSMsgType.TEXT:
                await self._handle(_COMMANDS.decode(message.data))
            elif message.type == WSMsgType.BINARY and message.data and self._seat.is_driver:
                deliberate = is_deliberate(message.data)
                if deliberate and not self._admits_keys():
                    continue
                self._seat.type(message.data, deliberate=deliberate)
                while self._seat.is_congested:
                    await self._seat.drain()

    async def _reason_to_drop(self, typed: _Typed) -> str:
        if self._lateness.is_late(typed.at):
            return "the connection stalled"
        requests = cast("list[Request]", await self._table["requests.list"](Nothing(), Caller()))
        own = (request for request in requests if not (request.address or request.about))
        waiting = [request.id for request in own if request.session == self._seat.session.id]
        return "the agent has asked something new" if waiting and typed.request not in waiting else ""

    def _admits_keys(self) -> bool:
        if self._drop_reason and not self._dropping:
            self._dropping, self._lateness = True, Lateness()
            self._tell(type="dropped", reason=self._drop_reason)
        return not self._dropping

    async def _handle(self, command: _Command) -> None:
        match command:
            case _Ack():
                self._unacknowledged = max(0, self._unacknowledged - command.bytes)
                if not self.backlog:
                    self._seat.drained()
            case _Resize():
                self.size = (command.cols, command.rows)
                self._seat.resized()
            case _Typed() if not self._dropping:
                self._drop_reason = await self._reason_to_drop(command)
            case _Resume():
                self._dropping, self._drop_reason = False, ""
            case _NewLine() if self._admits_keys():
                self._seat.new_line()
            case _Colours() if colours := colours_in(command.answers.encode()):
                self._seat.recolour(colours)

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
            elif size < 1 << 16:
                header = struct.pack("!BBH", kind, 126, size)
            else:
                header = struct.pack("!BBQ", kind, 127, size)
            with suppress(ConnectionError):
                link.write(header + data)

    # As a viewer.

    @property
    def backlog(self) -> int:
        # What the socket still holds counts whatever the page says, or a false ack could fill the daemon's memory.
        link = self._request.transport
        return max(self._unacknowledged, link.get_write_buffer_size() if link else 0)

    def write(self, data: bytes) -> None:
        self._unacknowledged += len(data)
        if not self._gathered:
            if len(data) < _GATHER_FROM:
                self._send(_BINARY, data)
                return
            asyncio.get_running_loop().call_soon(self._flush)
        self._gathered.append(data)

    def seated(self, role: Role) -> None:
        self._tell(type="seated", role=role)

    def sized(self, size: tuple[int, int]) -> None:
        self._tell(type="size", size=size)

    def leave_if_gone(self) -> None:
        if not (link := self._request.transport) or link.is_closing():
            self._seat.leave()

    def unseated(self, *, ended: bool) -> None:
        if ended:
            self._tell(type="stopped")
        self._tasks.spawn(self._socket.close())
