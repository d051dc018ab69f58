"""How a `Viewer` reaches a session's terminal. A `RemoteSeat` does the same for a session on a host."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from msgspec import Struct

from byre.api.origin import Origin
from byre.api.results import Departure
from byre.core.session import Session
from byre.model.session import Session as SessionInfo
from byre.runs.keyboard import STUCK_AFTER
from byre.runs.runs import Runs
from byre.runs.terminal_run import TerminalRun
from byre.runs.viewer import JoinRequest, Viewer
from byre.terminal.colours import Colours
from byre.terminal.drawing import at_once
from byre.terminal.emulator import clamp_size
from byre.terminal.keys import encode_new_line
from byre.terminal.repaint import leave, repaint, thumbnail

Wake = Callable[[Session, Origin | None], Awaitable[None]]


class Seat(Protocol):
    @property
    def session(self) -> SessionInfo: ...

    @property
    def title(self) -> str: ...

    @property
    def is_driver(self) -> bool: ...

    @property
    def is_congested(self) -> bool:
        """If so, give it no more keys until `drain` has returned."""

    async def take(self, request: JoinRequest) -> Departure | None:
        """None once seated."""

    def type(self, data: bytes, *, deliberate: bool) -> None: ...

    async def drain(self) -> None:
        """Returns once the keys have been taken, and soon even if the program is stuck."""

    def new_line(self) -> None: ...

    def recolour(self, colours: Colours) -> None: ...

    def notify(self, notice: str) -> None: ...

    def resized(self) -> None: ...

    def drained(self) -> None: ...

    def leave(self) -> None: ...

    async def left(self) -> None:
        """Returns once the viewer has been sent what puts its terminal back in order."""


class LocalSeat(Struct):
    target: Session
    viewer: Viewer
    runs: Runs
    wake: Wake
    _run: TerminalRun | None = None

    @property
    def session(self) -> SessionInfo:
        return self.target.shown

    @property
    def title(self) -> str:
        return self._run.title if self._run and self.viewer in self._run.viewers else ""

    @property
    def is_driver(self) -> bool:
        return self._run is not None and self._run.viewers.driver is self.viewer

    @property
    def is_congested(self) -> bool:
        return self._run is not None and self._run.keyboard.is_congested and self.is_driver

    async def take(self, request: JoinRequest) -> Departure | None:
        session = self.target
        if request.first:
            session.require_own("attach to")
            if not request.page:
                await self.wake(session, request.origin)
        async with session.lock:  # It may be between two runs.
            self._run = self.runs.terminal(session)
        if session.mode == "headless":
            return Departure("headless", session.shown)
        if self._run is None:
            if request.first:
                self._show_last_screen(request)
            return Departure("stopped", session.shown)
        self._run.viewers.join(self.viewer, request)
        if not (request.again or request.page):
            session.mark_seen()
        return None

    def _show_last_screen(self, request: JoinRequest) -> None:
        viewer = self.viewer
        with self.runs.emulator_of(self.target) as emulator:
            if request.tile:
                viewer.write(at_once(thumbnail(emulator, *clamp_size(*viewer.size))))
            elif request.page:
                viewer.sized(emulator.size)
                viewer.write(at_once(repaint(emulator)))
            else:
                viewer.write(at_once(repaint(emulator)) + leave(emulator))
                self.target.mark_seen()

    def type(self, data: bytes, *, deliberate: bool) -> None:
        if (run := self._run) and run.viewers.driver is self.viewer:
            run.type(data, deliberate=deliberate)

    async def drain(self) -> None:
        if self._run:
            await self._run.keyboard.waiting.drain(STUCK_AFTER + 0.1)

    def new_line(self) -> None:
        if (run := self._run) and self.is_driver:
            with run.screen as emulator:
                key = encode_new_line(emulator, plain=run.agent.is_plain)
            run.type(key, deliberate=True)

    def recolour(self, colours: Colours) -> None:
        if self._run and self.is_driver:
            self._run.recolour(colours)

    def notify(self, notice: str) -> None:
        if self._run:
            self._run.viewers.notify(self.viewer, notice)

    def resized(self) -> None:
        if self._run:
            self._run.viewers.resized(self.viewer)

    def drained(self) -> None:
        if self._run:
            self._run.viewers.drained(self.viewer)

    def leave(self) -> None:
        if run := self._run:
            self._run = None
            run.viewers.part(self.viewer)
            run.snapshot_soon()

    async def left(self) -> None:
        pass
