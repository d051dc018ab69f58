"""A client's terminal, attached. The daemon reads and writes it directly, which saves every key two hops."""

import asyncio
import os
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import structs

from byre.api.origin import Cells
from byre.api.parameters import Attach
from byre.api.results import Departure
from byre.core.session import Session
from byre.core.signals import Alert
from byre.daemon.attach.neighbours import Neighbours
from byre.daemon.connection import Connection
from byre.daemon.hosts.remote import OVERDUE_AFTER
from byre.daemon.hosts.remote_seat import RemoteSeat
from byre.daemon.seat import Seat
from byre.model.driver import Role
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.runs.runs import Runs
from byre.runs.viewer import JoinRequest, Viewer
from byre.system.platform import PLATFORM
from byre.system.tasks import Alarm, TaskGroup
from byre.system.write_buffer import WriteBuffer
from byre.terminal.alert import alert
from byre.terminal.attach_keys import AttachKeys, Command, Typed
from byre.terminal.colours import Colours
from byre.terminal.questions import ASK_COLOURS

_ESCAPE_TIME = 0.01
_CHECK_CLIENT_EVERY = 0.5
_RESET_WITHIN = 2.0  # How long a terminal gets to take the bytes that put it back in order.
_FEW_KEYS = 8  # Less than this at once is typing and no paste, and congests nothing.


class Attachment(Viewer):
    """It lasts for one `attach`, over as many sessions and machines as the user moves to."""

    def __init__(
        self,
        connection: Connection,
        terminal: int,
        prefix: str,
        home: Session | None,
        runs: Runs,
        neighbours: Neighbours,
        seat_at: Callable[[str, Viewer], Seat],
        shell_of: Callable[[str], Awaitable[str]],
    ) -> None:
        self._connection = connection
        os.set_blocking(terminal, False)
        self._terminal = terminal
        self._unsent = WriteBuffer(terminal)
        self._unsent.on_drained = self._drained
        self._tasks = TaskGroup()
        self._neighbours = neighbours
        self._runs = runs
        self._seat_at = seat_at
        self._shell_of = shell_of
        self._came_from: dict[str, str] = {}  # By each shell that was opened from here.
        self._loop = asyncio.get_running_loop()
        self._keys = AttachKeys(prefix, "dnpate")
        self._prefix = "Ctrl-" + ("Space" if prefix == " " else prefix)
        self._moves: asyncio.Queue[str] = asyncio.Queue()
        self._seat: Seat | None = None
        self._listening = False
        self._role: Role | None = None  # None between seats.
        self._title = ""
        self._shows_wait = False
        self._colours = Colours()
        self._home = home  # The session inside which the client itself runs.
        self._client = PLATFORM.liveness_probe(connection.pid)
        self._checked = 0.0
        self._escape = Alarm(self._tasks, lambda: self._handle_keys(self._keys.flush()))
        self.size = (80, 24)

    async def serve(self, attach: Attach, *, may_type: bool) -> Departure:
        self.size = attach.size
        self._connection.on_notification = self._on_notification
        self._connection.on_hang_up.add(self._detach)
        try:
            with self._neighbours.followed(self.retitled):
                return await self._follow_moves(attach, may_type)
        finally:
            self._tasks.cancel()
            self._client.close()
            self._connection.on_hang_up.discard(self._detach)
            await self._leave_seat()
            await self._unsent.drain(_RESET_WITHIN)
            self._unsent.redirect(None)

    async def _follow_moves(self, attach: Attach, may_type: bool) -> Departure:
        session, typed, tab = attach.session, attach.typed, secrets.token_hex(8)
        wish = attach.wish if may_type else "watch"
        request = JoinRequest(wish, first=not attach.again, again=attach.again, tab=tab, origin=attach.origin)
        while True:
            seat = self._seat = self._seat_at(session, self)
            if seat.session.id in self._enclosing():
                raise ByreError("conflict", f"this terminal is inside {seat.session.name!r}; attach to it from outside")
            try:
                if departure := await self._take(seat, request):
                    return departure
            except ByreError as error:
                if request.first or error.code != "unavailable":
                    raise
                self._moves.put_nowait("cut")
            self._listen(True)
            self._handle_keys(self._keys.feed(typed.encode()) if typed else [])
            move, session = await self._next_move(seat)
            role, typed = self._role, ""
            await self._leave_seat()
            if move == "cut" and isinstance(seat, RemoteSeat):
                move, session = await self._await_host(seat)
                if move == "cut" and seat.remote.is_removed:
                    raise ByreError("unavailable", f"{seat.remote.status}; its agents go on running")
            if move == "d":
                return Departure("detached", seat.session)
            wish = "watch" if not may_type or (wish == "watch" and move != "t") else "take" if move == "t" else "any"
            request = JoinRequest(wish, tab=tab)
            if move == "cut":
                request = structs.replace(request, wish="watch" if role == "watcher" else wish, again=True)

    async def _take(self, seat: Seat, request: JoinRequest) -> Departure | None:
        if not isinstance(seat, RemoteSeat):
            return await seat.take(request)

        def explain() -> None:
            if self._role is None:
                self._show_wait(f"waiting for {seat.remote.name}")
                self._listen(True)

        overdue = self._tasks.later(OVERDUE_AFTER, explain)
        try:
            return await seat.take(request)
        finally:
            overdue.cancel()

    def _show_wait(self, why: str) -> None:
        """One line, with the cursor at its start, so that a repaint covers it."""
        line = one_line(f"[{self._prefix} d detaches; {why}", self.size[0] - 2)
        self._shows_wait = True
        self.write(f"\r\x1b[K\x1b[7m{line}]\x1b[0m\r".encode())

    def _clear_wait(self) -> None:
        if self._shows_wait:
            self._shows_wait = False
            self.write(b"\r\x1b[K")

    async def _next_move(self, seat: Seat) -> tuple[str, str]:
        """The next move that leaves this seat, and the session to go to."""
        here = seat.session.id
        while (move := await self._moves.get()) in ("n", "p", "a", "e"):
            other = await self._shell(here) if move == "e" else self._neighbours.of(here, move, self._enclosing())
            if other and other not in self._enclosing():
                return move, other
            self.write(b"\a")
        return move, self._came_from.pop(here, here) if move == "ended" else here

    async def _shell(self, here: str) -> str | None:
        """The session's shell, or from there the way back."""
        with suppress(ByreError):
            if here in self._came_from:
                return self._came_from[here]
            self._came_from[shell := await self._shell_of(here)] = here
            return shell
        return None

    async def _await_host(self, seat: RemoteSeat) -> tuple[str, str]:
        """Keys are dropped meanwhile: they would reach a screen that the user cannot see."""
        remote, told, is_over = seat.remote, "", False

        def look() -> None:
            nonlocal told, is_over
            if is_over:
                return
            if is_over := remote.is_up or remote.is_removed:
                self._moves.put_nowait("cut")
            elif remote.full_status != told:
                told = remote.full_status
                self._show_wait(f"reconnecting: {told}")
                self.write(f"\x1b]2;{remote.status}\x07".encode())

        look()
        self._listen(True)
        try:
            with remote.watched(look):
                return await self._next_move(seat)
        finally:
            self._listen(False)
            self._title = ""
            self._clear_wait()

    def _enclosing(self) -> set[str]:
        """The sessions whose output, shown here, would feed back into itself, directly or by way of others."""
        outer = [self._home] if self._home else []
        for session in outer:
            for viewer in run.viewers if (run := self._runs.terminal(session)) else ():
                if isinstance(viewer, Attachment) and viewer._home and viewer._home not in outer:
                    outer.append(viewer._home)
        return {session.id for session in outer}

    async def _leave_seat(self) -> None:
        self._listen(False)
        if seat := self._seat:
            self._seat = self._role = None
            seat.leave()
            await seat.left()
        self._clear_wait()

    def _detach(self) -> None:
        self._listen(False)
        if self._seat:
            self._seat.leave()
        self._moves.put_nowait("d")

    def _on_notification(self, method: str, params: Any) -> None:
        with suppress(msgspec.ValidationError):
            if method == "resized":
                self.size = msgspec.convert(params, tuple[Cells, Cells])
                if self._seat:
                    self._seat.resized()

    def on_alert(self, signal: Alert) -> None:
        self.write(alert(signal.text).encode())

    def _drained(self) -> None:
        if self._seat:
            self._seat.drained()
            self.retitled()

    # As a viewer.

    @property
    def backlog(self) -> int:
        return self._unsent.size

    def write(self, data: bytes) -> None:
        self._unsent.write(data)

    def outlet(self) -> tuple[int, bytes] | None:
        return None if self._unsent.size else (self._terminal, b"")

    def seated(self, role: Role) -> None:
        assert self._seat
        unseated, self._role = self._role == "driver", role
        self._connection.notify("seated", {"session": self._seat.session.id, "role": role})
        if role == "driver":
            self._colours = Colours()
            self.write(ASK_COLOURS)
        else:
            self._remind("Another terminal took over. " * unseated)
            self._resume()
        self.retitled()

    def _remind(self, news: str = "") -> None:
        if self._seat:
            self._seat.notify(f" {news}Watching. {self._prefix} then t takes over, d detaches.")

    def retitled(self) -> None:
        if (seat := self._seat) and self._role:
            session = seat.session
            count = len(self._neighbours.needing - {session.id})
            title = f"{session.host}/" * bool(session.host) + (seat.title or session.name)
            title = f"[{count} need{'s' * (count == 1)} you] " * (count > 0) + title
            title = one_line(title) + " (watching)" * (self._role == "watcher")
            if title != self._title and not self.backlog:
                self._title = title
                self.write(f"\x1b]2;{title}\x07".encode())

    def leave_if_gone(self) -> None:
        """A stopped client's shell has taken the terminal back, and its keys are no longer ours."""
        self._checked = time.monotonic()
        if self._connection.pid and not self._client.is_running():
            self._detach()

    def unseated(self, *, ended: bool) -> None:
        self._listen(False)
        self._moves.put_nowait("ended" if ended else "cut")

    # Keys.

    def _listen(self, listening: bool) -> None:
        self._listening = listening
        self._loop.remove_reader(self._terminal)
        self._resume()

    def _resume(self) -> None:
        if self._listening:
            self._loop.add_reader(self._terminal, self._read)

    def _read(self) -> None:
        if time.monotonic() - self._checked > _CHECK_CLIENT_EVERY:
            self.leave_if_gone()
        try:
            data = os.read(self._terminal, 4096) if self._listening else b""
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._detach()
            return
        if (seat := self._seat) and self._role == "driver" and len(data) < _FEW_KEYS and self._keys.passes(data):
            seat.type(data, deliberate=True)  # Nearly every key: each step here shows in its echo.
            return
        self._escape.cancel()
        self._handle_keys(self._keys.feed(data))
        if self._keys.is_waiting:
            self._escape.within(_ESCAPE_TIME)

    def _handle_keys(self, items: list[Typed | Command]) -> None:
        seat = self._seat if self._seat and self._seat.is_driver else None
        for item in items:
            if isinstance(item, Command):
                if item.key == "d":
                    self._detach()  # Also while a host is being asked for a seat.
                else:
                    self._moves.put_nowait(item.key)
                break
            if seat:
                seat.type(item.data, deliberate=item.deliberate)
            elif item.deliberate:
                self._remind()
        if seat and self._keys.colours is not self._colours:
            self._colours = self._keys.colours
            if self._colours != Colours():
                seat.recolour(self._colours)
        if seat and self._listening and seat.is_congested:
            self._loop.remove_reader(self._terminal)
            self._tasks.spawn(seat.drain()).add_done_callback(lambda _: self._resume())
