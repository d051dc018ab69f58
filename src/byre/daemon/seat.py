"""One viewer's place at one session's terminal. An attached terminal, a page and another machine all sit alike."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from msgspec import Struct

from byre.api.origin import Origin
from byre.api.results import Departure
from byre.core.session import Session
from byre.model.driver import Role, Wish
from byre.model.errors import ByreError
from byre.model.session import Session as SessionInfo
from byre.runs.direct_echo import Outlet
from byre.runs.keyboard import STUCK_AFTER
from byre.runs.runs import Runs
from byre.runs.terminal_run import TerminalRun
from byre.terminal.colours import Colours
from byre.terminal.emulator import clamp_size
from byre.terminal.keys import encode_new_line
from byre.terminal.repaint import glimpse, leave, repaint

FEW_KEYS = 8  # Less than this at once is typing and no paste, and congests nothing.
Wake = Callable[[Session, Origin | None], Awaitable[None]]


class Visit(Struct, frozen=True):
    wish: Wish
    first: bool = False  # Wake the session if it sleeps, and show its last screen if it has stopped.
    again: bool = False  # The viewer shows it already, from before a link was lost.
    page: bool = False  # It can scale or pan, so it watches the whole screen. It wakes nothing, and reads nothing.
    tile: bool = False
    tab: str = ""  # A driver with the same one is this viewer's former self, and is replaced.
    origin: Origin | None = None


class Occupant(Protocol):
    size: tuple[int, int]
    outlet: Outlet | None  # If the keeper may write there too.

    @property
    def backlog(self) -> int:
        """Bytes that it has not taken yet. It calls `Seat.drained` when that falls to 0."""

    def write(self, data: bytes) -> None: ...

    def seated(self, role: Role) -> None: ...

    def sized(self, size: tuple[int, int]) -> None:
        """To a page: what follows is drawn at this size."""

    def retitled(self) -> None: ...

    def leave_if_gone(self) -> None: ...

    def unseated(self, *, ended: bool) -> None:
        """The run has `ended`; or else the viewer was replaced, or the link to its host was lost."""


class Seat(Protocol):
    @property
    def session(self) -> SessionInfo: ...

    @property
    def title(self) -> str: ...

    @property
    def is_driver(self) -> bool: ...

    async def take(self, visit: Visit) -> Departure | None:
        """None once seated."""

    def type(self, data: bytes, *, deliberate: bool) -> None: ...

    def is_congested(self, relieved: Callable[[], None]) -> bool:
        """If so, give it no more keys until `relieved`, which is called soon even if the program is stuck."""

    def new_line(self) -> None: ...

    def recolour(self, colours: Colours) -> None: ...

    def notify(self, notice: str) -> None: ...

    def resized(self) -> None: ...

    def drained(self) -> None: ...

    def leave(self) -> None: ...

    async def left(self) -> None:
        """Returns once the occupant has been sent what puts its terminal back in order."""


class LocalSeat:
    """To the run, a `Viewer`."""

    def __init__(self, session: Session, occupant: Occupant, runs: Runs, wake: Wake) -> None:
        self.occupant = occupant
        self.is_tile = False
        self._session = session
        self._runs = runs
        self._wake = wake
        self._visit = Visit("watch")
        self._run: TerminalRun | None = None
        self._sees_whole = False
        self._told_size: tuple[int, int] | None = None

    @property
    def session(self) -> SessionInfo:
        return self._session.shown

    @property
    def title(self) -> str:
        return self._run.title if self._run else ""

    @property
    def is_driver(self) -> bool:
        return self._run is not None and self._run.viewers.driver is self

    async def take(self, visit: Visit) -> Departure | None:
        session, self._visit, self.is_tile = self._session, visit, visit.tile
        if visit.first:
            session.require_own("attach to")
            if not visit.page:
                await self._wake(session, visit.origin)
        async with session.lock:  # It may be between two runs.
            run = self._runs.terminal(session)
        if session.mode == "headless":
            return Departure("headless", session.shown)
        if run is None:
            if visit.first:
                self._show_last_screen()
            return Departure("stopped", session.shown)
        if isinstance(driver := run.viewers.driver, LocalSeat) and visit.tab and driver._visit.tab == visit.tab:
            driver.leave()
            driver.occupant.unseated(ended=False)
        self._run = run
        try:
            run.join(self, "watch" if visit.tile else visit.wish, history=not visit.again)
        except ByreError:
            self._run = None
            raise
        if not (visit.again or visit.page):
            session.mark_seen()
        return None

    def _show_last_screen(self) -> None:
        with self._runs.emulator_of(self._session) as emulator:
            if self.is_tile:
                self.occupant.write(glimpse(emulator, *clamp_size(*self.size)))
            elif self._visit.page:
                self.occupant.sized(emulator.size)
                self.occupant.write(repaint(emulator))
            else:
                self.occupant.write(repaint(emulator) + leave(emulator))
                self._session.mark_seen()

    def type(self, data: bytes, *, deliberate: bool) -> None:
        if (run := self._run) and run.viewers.driver is self:
            run.type(data, deliberate=deliberate, outlet=self.occupant.outlet)

    def is_congested(self, relieved: Callable[[], None]) -> bool:
        if not (self._run and (keyboard := self._run.keyboard).is_full and self.is_driver) or keyboard.is_stuck:
            return False
        keyboard.on_drained = relieved
        asyncio.get_running_loop().call_later(STUCK_AFTER + 0.1, relieved)  # The user must still be able to detach.
        return True

    def new_line(self) -> None:
        if run := self._run:
            with run.screen as emulator:
                key = encode_new_line(emulator, plain=run.agent.is_plain)
            self.type(key, deliberate=True)

    def recolour(self, colours: Colours) -> None:
        if self._run and self.is_driver:
            self._run.recolour(colours)

    def notify(self, notice: str) -> None:
        if self._run:
            self._run.viewers.notify(self, notice)

    def resized(self) -> None:
        if self._run:
            self._run.viewers.resized(self)

    def drained(self) -> None:
        if self._run:
            self._run.viewers.drained(self)

    def leave(self) -> None:
        if run := self._run:
            self._run = None
            run.part(self)

    async def left(self) -> None:
        pass

    # As a viewer.

    @property
    def size(self) -> tuple[int, int]:
        return self._session.record.spec.size if self._sees_whole else self.occupant.size

    @property
    def backlog(self) -> int:
        return self.occupant.backlog

    def write(self, data: bytes) -> None:
        if self._sees_whole and self.size != self._told_size:
            self._told_size = self.size
            self.occupant.sized(self.size)
        self.occupant.write(data)

    def seated(self, role: Role) -> None:
        self._sees_whole = self._visit.page and role == "watcher" and not self.is_tile
        self.occupant.seated(role)

    def retitled(self) -> None:
        self.occupant.retitled()

    def leave_if_gone(self) -> None:
        self.occupant.leave_if_gone()

    def run_ended(self) -> None:
        self.leave()
        self.occupant.unseated(ended=True)
