"""The console of an observed run: a pane of tmux or another terminal program, seen in pictures."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing

from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.panes.host import Host, Picture
from byre.runs.console import Console
from byre.runs.file_poller import FilePoller
from byre.runs.run import Run
from byre.runs.screen import Screen
from byre.store.journal import Journal
from byre.system import processes, relays
from byre.terminal.emulator import Emulator, clamp_size

log = logging.getLogger(__name__)

_FRESH = 0.6  # An older picture is not trusted to show that the input is empty.
_HURRY_FOR = 2.0


class Pane(Console):
    run: Run
    sees_typing = False

    def __init__(self, run: Run, screen: Screen, poller: FilePoller, journal: Journal) -> None:
        super().__init__(run, screen)
        self.host: Host | None = None  # None while byre cannot reach the pane.
        self.hurry: Callable[[], None] = lambda: None  # Has a picture taken now.
        self.show: Callable[[Picture], None] = lambda picture: None
        self.hurried_until = 0.0
        self.looked_at = 0.0  # The pane was as in the last picture then.
        self._poller = poller
        self._journal = journal
        self._writing = asyncio.Lock()
        self._writes = 0

    def poll_soon(self) -> None:
        self._poller.soon(urgent=True)
        was_hurried, self.hurried_until = self._clock.now() < self.hurried_until, self._clock.now() + _HURRY_FOR
        if not was_hurried:
            self.hurry()

    async def refresh(self) -> None:
        host, pane = self.require_pane()
        self.show(await asyncio.to_thread(host.capture, pane, 0))

    async def focus(self) -> None:
        host, pane = self.require_pane()
        await asyncio.to_thread(host.focus, pane)

    async def read(self, lines: int | None) -> str:
        host, pane = self.require_pane()
        picture = await asyncio.to_thread(host.capture, pane, lines or 0)
        with closing(Emulator(*clamp_size(*picture.size), lines or 0)) as emulator:
            await asyncio.to_thread(draw, emulator, picture)
            return emulator.text(lines)

    def require_pane(self) -> tuple[Host, str]:
        if self.host is None or self.run.record.place is None:
            name = self.run.session.name
            raise ByreError(
                "unsupported", f"{name!r} is in a terminal that byre cannot reach", "`byre adopt` brings it in"
            )
        return self.host, self.run.record.place.pane

    def require_keyboard(self) -> None:
        self.require_pane()
        if not self._has_keyboard():
            raise ByreError("conflict", f"{self.run.session.name!r} is not the program in front in its pane")

    def _has_keyboard(self) -> bool:
        """Or else what is typed would reach the shell behind it."""
        process, root = self.run.record.process, self.run.record.root
        return bool(process and processes.is_alive(process) and relays.has_keyboard(process.pid, (root or process).pid))

    @property
    def is_writing(self) -> bool:
        return self._writes > 0

    def holds(self, message: str) -> bool:
        self.poll_soon()
        return self.looked_at > self._evidence.rhythm.prodded + _FRESH and super().holds(message)

    def obstacle(self) -> str | None:
        self.poll_soon()
        if self._clock.now() - self.looked_at > _FRESH:
            return "its pane has not answered yet"
        return super().obstacle() if self._has_keyboard() else "it is not the program in front in its pane"

    def write(self, parts: list[tuple[int, bytes]], *, stored: bool) -> asyncio.Event:
        """At most once: without a keeper, nothing could tell the next daemon whether it happened."""
        done = asyncio.Event()
        self._writes += 1
        self.run.tasks.spawn(self._write(parts, done))
        return done

    async def _write(self, parts: list[tuple[int, bytes]], done: asyncio.Event) -> None:
        try:
            async with self._writing:
                await self._journal.committed()
                for pause, data in parts:
                    await asyncio.sleep(pause / 1000)
                    self.require_keyboard()
                    host, pane = self.require_pane()
                    await asyncio.to_thread(host.write, pane, data)
            done.set()
        except ByreError as error:
            log.warning("cannot type into %s: %s", self.run.session.id, error)
        finally:
            self._writes -= 1
            self._evidence.rhythm.prodded = self._clock.now()
            self.poll_soon()


def draw(emulator: Emulator, picture: Picture) -> None:
    emulator.resize(*picture.size)
    rows = picture.text.removesuffix("\n").replace("\r\n", "\n").replace("\n", "\r\n")
    cursor = f"\x1b[{picture.cursor[1] + 1};{picture.cursor[0] + 1}H" if picture.cursor else ""
    visibility = "" if picture.cursor_visible else "\x1b[?25l"
    # A picture tells no modes. Every agent takes bracketed pastes, and the host drops the brackets if it knows better.
    start = f"\x18\x1b[0m\x1b[H\x1b[2J\x1b[3J\x1b[?25h\x1b[?2004h\x1b]2;{one_line(picture.title)}\x07"
    emulator.feed((start + rows + cursor + visibility).encode(errors="replace"))
