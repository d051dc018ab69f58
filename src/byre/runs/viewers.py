"""The viewers of one terminal run.

The driver gets a repaint and then the program's own bytes, so that its terminal's scrollback, selection and
mouse work as ever. Watchers get rendered frames. A viewer that falls behind is skipped ahead, and delays nobody.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec import Struct

from byre.core.session import ScreenChanged, Session
from byre.model.driver import seat
from byre.model.errors import ByreError
from byre.runs.direct_echo import DirectEcho
from byre.runs.screen import Screen
from byre.runs.viewer import JoinRequest, Viewer
from byre.system.tasks import Alarm
from byre.terminal.drawing import at_once
from byre.terminal.emulator import clamp_size
from byre.terminal.repaint import frame, leave, repaint, thumbnail

_FURTHEST_BEHIND = 4 << 20
_FRAME_EVERY = 0.05
_NOTICE_LASTS = 5.0
_WATCH, _UNWATCH = b"\x1b[?1049h", b"\x1b[?1049l"


class _Member(Struct):
    request: JoinRequest
    notice: str = ""  # The line that it is being shown.
    told_size: tuple[int, int] | None = None


class Viewers:
    def __init__(self, session: Session, screen: Screen, resize: Callable[[int, int], None], echo: DirectEcho) -> None:
        self._session = session
        self._echo = echo
        self._screen = screen
        self._resize = resize
        self.driver: Viewer | None = None
        self._members: dict[Viewer, _Member] = {}  # The driver and the watchers.
        self._previews = 0
        self._live = False  # The driver's terminal is in the emulator's state.
        self._history = True  # Its next repaint includes the scrollback.
        self._ready = False  # The emulator is up to date.
        self._next_frame = Alarm(session.tasks, lambda: session.tasks.spawn(self._send_frames()))
        self._frame_gap = _FRAME_EVERY
        self._is_painting = self._is_framing = False
        self._skipped: set[Viewer] = set()  # Watchers that were too slow for the last frame.

    def __iter__(self) -> Iterator[Viewer]:
        return iter(list(self._members))

    def join(self, viewer: Viewer, request: JoinRequest) -> None:
        if (driver := self.driver) and request.tab and self._members[driver].request.tab == request.tab:
            self.part(driver)
            driver.unseated(ended=False)
        elif driver:
            driver.leave_if_gone()
        role = "watcher" if request.tile else seat(request.wish, driven=self.driver is not None)
        if role is None:
            name = self._session.name
            raise ByreError("busy", f"{name!r} is busy: another terminal drives it", "use --watch or --take")
        self._members[viewer] = _Member(request)
        if role == "watcher":
            self._watch(viewer)
        else:
            self._stop_streaming()
            replaced, self.driver, self._history = self.driver, viewer, not request.again
            if replaced:
                self._watch(replaced)
            viewer.seated("driver")
            self.resized(viewer)
        self._session.set_viewers(len(self._members), driven=self.driver is not None)

    def _watch(self, viewer: Viewer) -> None:
        viewer.write(_WATCH)
        viewer.seated("watcher")
        self._frame_soon()

    def part(self, viewer: Viewer) -> None:
        if self._members.pop(viewer, None) is None:
            return
        if viewer is self.driver:
            self._stop_streaming()
            self.driver = None
        else:
            viewer.write(_UNWATCH)
        self._session.set_viewers(len(self._members), driven=self.driver is not None)

    def _stop_streaming(self) -> None:
        """Stop giving the driver the program's bytes, and put its terminal back in order."""
        self._echo.set_driver(None)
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
                self._stop_streaming()
            elif data := self._echo.unshown(data):
                driver.write(data)
        self._frame_soon()

    def drained(self, viewer: Viewer) -> None:
        if viewer is self.driver or viewer in self._skipped:
            self.refresh()
            self._echo.prepare()

    def refresh(self, *, ready: bool = False) -> None:
        """Paint whoever can be painted. A new driver waits until the program has been given its size."""
        self._ready |= ready
        if not self._is_painting and self._unpainted():
            self._is_painting = True
            self._session.tasks.spawn(self._paint())
        self._frame_soon()

    def _unpainted(self) -> tuple[Viewer, bool] | None:
        """The driver, if it can be painted now, and whether with the scrollback."""
        if (driver := self.driver) and self._ready and not self._live and not driver.backlog:
            with self._screen as emulator:
                if emulator.size == clamp_size(*driver.size):
                    return driver, self._history
        return None

    async def _paint(self) -> None:
        try:
            while wanted := self._unpainted():
                driver, history = wanted
                drawn = await self._screen.draw(partial(repaint, history=history))
                if wanted == self._unpainted():
                    self._live = True
                    driver.write(drawn)
                    self._echo.set_driver(driver)
        finally:
            self._is_painting = False

    def notify(self, viewer: Viewer, notice: str) -> None:
        """Show a watcher one line for a while."""
        if viewer is not self.driver and (member := self._members.get(viewer)) and member.notice != notice:
            member.notice = notice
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
        is_watched = len(self._members) > (self.driver is not None)
        if (is_watched or self._previews) and self._ready:
            self._next_frame.within(self._frame_gap)

    async def _send_frames(self) -> None:
        if self._is_framing:
            self._frame_soon()
            return
        self._session.signal(ScreenChanged)
        watchers = [viewer for viewer in self._members if viewer is not self.driver]
        self._skipped = {watcher for watcher in watchers if watcher.backlog}
        self._is_framing, began = True, time.monotonic()
        try:
            for watcher in watchers:
                if watcher not in self._skipped and (member := self._members.get(watcher)):
                    await self._send_frame(watcher, member)
        finally:
            # The program waits while a frame is drawn, so a costly one comes less often.
            self._is_framing, self._frame_gap = False, max(_FRAME_EVERY, time.monotonic() - began)

    async def _send_frame(self, watcher: Viewer, member: _Member) -> None:
        size, request = watcher.size, member.request
        if request.page and not request.tile and (size := self._session.record.spec.size) != member.told_size:
            member.told_size = size
            watcher.sized(size)
        cols, rows = clamp_size(*size)
        drawn = await self._screen.draw(partial(thumbnail if request.tile else frame, cols=cols, rows=rows))
        if watcher is self.driver or self._members.get(watcher) is not member:
            return
        bar = f"\x1b7\x1b[{rows}H\x1b[0;7m{member.notice[:cols]:{cols}}\x1b[0m\x1b8" if member.notice else ""
        watcher.write(b"\x1b[?2026h" + drawn + bar.encode() + b"\x1b[?2026l")

    def dismiss(self) -> None:
        """The run has ended. A driver that is behind still gets the last screen."""
        if self.driver and not self._live:
            with self._screen as emulator:
                self.driver.write(at_once(repaint(emulator, self._history)))
            self._live = True
        for viewer in self:
            self.part(viewer)
            viewer.unseated(ended=True)
