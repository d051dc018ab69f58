"""The viewers of one terminal run.

The driver gets a repaint and then the program's own bytes, so that its terminal's scrollback, selection and
mouse work as ever. Watchers get rendered frames. A viewer that falls behind is skipped ahead, and delays nobody.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from byre.core.session import ScreenChanged, Session
from byre.model.driver import Role, Wish, seat
from byre.runs.direct_echo import DirectEcho
from byre.runs.screen import Screen
from byre.terminal.emulator import clamp_size
from byre.terminal.repaint import frame, glimpse, leave, repaint

_FURTHEST_BEHIND = 4 << 20
_FRAME_EVERY = 0.05
_NOTICE_LASTS = 5.0
_WATCH, _UNWATCH = b"\x1b[?1049h", b"\x1b[?1049l"


class Viewer(Protocol):
    is_tile: bool  # Far smaller than the screen, and never the driver.

    @property
    def size(self) -> tuple[int, int]: ...

    @property
    def backlog(self) -> int:
        """Bytes that it has not taken yet. It calls `Viewers.drained` when that falls to 0."""

    def write(self, data: bytes) -> None: ...

    def seated(self, role: Role) -> None: ...

    def retitled(self) -> None: ...

    def leave_if_gone(self) -> None:
        """Another viewer has come, which a dead driver must not keep from the seat."""

    def run_ended(self) -> None: ...


class Viewers:
    def __init__(self, session: Session, screen: Screen, resize: Callable[[int, int], None], echo: DirectEcho) -> None:
        self._session = session
        self._echo = echo
        self._screen = screen
        self._resize = resize
        self.driver: Viewer | None = None
        self.watchers: dict[Viewer, str] = {}  # Each with the notice that it is being shown.
        self._previews = 0
        self._live = False  # The driver's terminal is in the emulator's state.
        self._history = True  # Its next repaint includes the scrollback.
        self._ready = False  # The emulator is up to date.
        self._next_frame: asyncio.TimerHandle | None = None
        self._starved: set[Viewer] = set()  # Watchers that were too slow for the last frame.

    def __len__(self) -> int:
        return len(self.watchers) + (self.driver is not None)

    def __iter__(self) -> Iterator[Viewer]:
        return iter([*([self.driver] if self.driver else []), *self.watchers])

    def join(self, viewer: Viewer, wish: Wish, *, history: bool = True) -> Role | None:
        role = seat(wish, driven=self.driver is not None)
        if role == "watcher":
            self._watch(viewer)
        elif role == "driver":
            if unseated := self.driver:
                self.part(unseated)
                self._watch(unseated)
            self.driver, self._history = viewer, history
            viewer.seated("driver")
            self.resized(viewer)
        return role

    def _watch(self, viewer: Viewer) -> None:
        self.watchers[viewer] = ""
        viewer.write(_WATCH)
        viewer.seated("watcher")
        self._frame_soon()

    def part(self, viewer: Viewer) -> None:
        if viewer is self.driver:
            self._fall_back()
            self.driver = None
        elif self.watchers.pop(viewer, None) is not None:
            viewer.write(_UNWATCH)

    def _fall_back(self) -> None:
        self._echo.close()
        if self.driver and self._live:
            with self._screen as emulator:
                self.driver.write(leave(emulator))
            self._live, self._history = False, True

    def resized(self, viewer: Viewer) -> None:
        if viewer is self.driver:
            self._resize(*clamp_size(*viewer.size))
        self.refresh()

    def show(self, data: bytes) -> None:
        """Call before the emulator is fed the same."""
        if self._live and (driver := self.driver):
            if driver.backlog > _FURTHEST_BEHIND:
                self._fall_back()
            elif data := self._echo.unshown(data):
                driver.write(data)
        self._frame_soon()

    def permit_echo(self, offset: int) -> None:
        """The driver has been shown the output up to `offset`, as far as it is whole."""
        if self._live and not self._screen.is_midway:
            self._echo.permit(offset)

    def drained(self, viewer: Viewer) -> None:
        if viewer is self.driver or viewer in self._starved:
            self.refresh()

    def refresh(self, *, ready: bool = False) -> None:
        """Paint whoever can be painted. A new driver waits until the program has been given its size."""
        self._ready |= ready
        driver = self.driver
        if driver and self._ready and not self._live and not driver.backlog:
            with self._screen as emulator:
                if emulator.size == clamp_size(*driver.size):
                    self._live = True
                    driver.write(repaint(emulator, self._history))
        self._frame_soon()

    def notify(self, viewer: Viewer, notice: str) -> None:
        """Show a watcher one line for a while."""
        if viewer in self.watchers and self.watchers[viewer] != notice:
            self.watchers[viewer] = notice
            self._frame_soon()
            if notice:
                self._session.tasks.later(_NOTICE_LASTS, lambda: self.notify(viewer, ""))

    @contextmanager
    def previewed(self) -> Iterator[None]:
        """Meanwhile each frame is signalled. A preview does not count as a viewer."""
        self._previews += 1
        try:
            yield
        finally:
            self._previews -= 1

    def _frame_soon(self) -> None:
        if (self.watchers or self._previews) and self._ready and self._next_frame is None:
            self._next_frame = self._session.tasks.later(_FRAME_EVERY, self._send_frames)

    def _send_frames(self) -> None:
        self._next_frame = None
        self._session.signal(ScreenChanged)
        self._starved = {watcher for watcher in self.watchers if watcher.backlog}
        for watcher, notice in list(self.watchers.items()):
            if watcher not in self._starved:
                cols, rows = clamp_size(*watcher.size)
                with self._screen as emulator:
                    drawn = (glimpse if watcher.is_tile else frame)(emulator, cols, rows)
                bar = f"\x1b7\x1b[{rows}H\x1b[0;7m{notice[:cols]:{cols}}\x1b[0m\x1b8" if notice else ""
                watcher.write(b"\x1b[?2026h" + drawn + bar.encode() + b"\x1b[?2026l")

    def dismiss(self) -> None:
        """The run has ended. A driver that is behind still gets the last screen."""
        if self.driver and not self._live:
            with self._screen as emulator:
                self.driver.write(repaint(emulator, self._history))
            self._live = True
        for viewer in self:
            self.part(viewer)
            viewer.run_ended()
