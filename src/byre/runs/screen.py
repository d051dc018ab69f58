"""A terminal run's emulator: loaded only when needed, used only under the crash guard, and saved as a snapshot."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.core.session import Removed
from byre.model.records import SessionRecord
from byre.runs.crash_guard import CrashGuard
from byre.store.journal import Journal
from byre.store.screen_snapshots import ScreenSnapshots
from byre.terminal.colours import Colours
from byre.terminal.drawing import Drawing, Result
from byre.terminal.emulator import Emulator, ScreenSnapshot
from byre.terminal.sequences import Filtered, SequenceFilter

log = logging.getLogger(__name__)

_STEP = 0.001  # How long a drawing may hold the loop.
_ESCAPES = re.compile(rb"\x1b(?:\[[^@-~]*[@-~]|[\]P][^\x07\x1b]*\x07?|.)|[^\n\r\x20-\x7e]", re.DOTALL)


class _Saved(Struct):
    screen: ScreenSnapshot
    pending: bytes


class Screens:
    """What all screens share."""

    def __init__(
        self, snapshots: ScreenSnapshots, guard: CrashGuard, configuration: Configuration, journal: Journal
    ) -> None:
        self.snapshots = snapshots
        self.guard = guard
        self.thread = ThreadPoolExecutor(1, "snapshots")  # One, so that files are written in order.
        self.saving = asyncio.Lock()  # Or many screens that go quiet together would each take a step in every turn.
        self.typed: tuple[object, float] = (None, 0.0)  # The session in which a driver typed last, and when.
        self.configuration = configuration
        self.journal = journal
        self.colours = msgspec.convert(journal.meta.get("colours", {}), Colours, strict=False)

    def on_removed(self, signal: Removed) -> None:
        self.snapshots.remove(signal.session.id)

    def learn(self, colours: Colours) -> None:
        """Runs that start with no viewer are told the colours that the user's terminal had last."""
        if colours != self.colours:
            self.colours = colours
            self.journal.put("meta", "colours", colours)


class Screen:
    """`with screen as emulator:` is the only way to the emulator."""

    def __init__(self, screens: Screens, session: SessionRecord) -> None:
        self._screens = screens
        self._session = session
        self._run = session.run
        heading = screens.snapshots.heading(session.id)
        self.offset = heading.offset if heading and heading.record.run.id == self._run.id else 0
        self._emulator: Emulator | None = None
        self._filter = SequenceFilter(self._run.token)
        self._slice_bytes = 0
        self.muted = False  # Output is examined for reports, but kept from the emulator.
        self.drawings = 0  # While there are any, the screen must be given no output.

    def __enter__(self) -> Emulator:
        self._screens.guard.enter(self._session.id)
        return self._emulator or self._load()

    def __exit__(self, *_: object) -> None:
        self._screens.guard.leave()

    def _load(self) -> Emulator:
        screens, emulator = self._screens, None
        scrollback = screens.configuration.settings.scrollback
        if self.offset and (body := screens.snapshots.screen(self._session.id)):
            try:
                saved = msgspec.msgpack.decode(body, type=_Saved)
                emulator = Emulator.restore(saved.screen, scrollback)
                self._filter = SequenceFilter(self._run.token, saved.pending)
            except msgspec.DecodeError:
                log.exception("the snapshot of %s is damaged", self._session.id)
        if emulator is None:
            emulator = Emulator(*self._run.first_size, scrollback)
            emulator.set_colours(screens.colours)
        self._emulator, self._slice_bytes = emulator, emulator.slice_bytes
        return emulator

    @property
    def is_midway(self) -> bool:
        return self._filter.is_midway

    def first_slice(self, output: bytes) -> bytes:
        if len(output) <= self._slice_bytes:
            return output
        with self as emulator:
            return output[: emulator.slice_bytes] if self.is_midway else emulator.first_slice(output)

    def filter(self, output: bytes) -> Filtered:
        if self._emulator is None:
            with self:
                pass
        return self._filter.feed(output)

    def feed(self, parsed: bytes) -> bytes:
        if self.muted:
            return b""
        if self._run.strikes > 1:  # It has crashed the emulator twice: from now on, ASCII text only.
            parsed = _ESCAPES.sub(b"", parsed)
        with self as emulator:
            return emulator.feed(parsed)

    def resize(self, cols: int, rows: int) -> bytes:
        with self as emulator:
            report = emulator.resize(cols, rows)
            self._slice_bytes = emulator.slice_bytes
        return report

    def mark_gap(self) -> None:
        """What follows does not continue what came before."""
        self.filter(b"\x18")

    async def draw(self, begin: Callable[[Emulator], Drawing[Result]]) -> Result:
        """Other sessions get their turns meanwhile. The screen is still as it was drawn when this returns."""
        with self as emulator:
            drawing = begin(emulator)
        self.drawings += 1
        try:
            while True:
                self._screens.guard.enter(self._session.id)
                until = time.monotonic() + _STEP
                while time.monotonic() < until:
                    next(drawing)
                self._screens.guard.leave()
                await asyncio.sleep(0)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            self._screens.guard.leave()
            self.drawings -= 1

    async def save(self, position: Callable[[], int]) -> bool:
        """Take a snapshot. `position` tells how much of the stream the screen has taken. False if the disk refused."""
        screens = self._screens
        async with screens.saving:
            snapshot = await self.draw(Emulator.snapshot)
        body, offset = msgspec.msgpack.encode(_Saved(snapshot, self._filter.pending)), position()
        heading = screens.snapshots.encode_heading(self._session, offset)
        # The record must never be behind the snapshot, or what lies between would never be read for evidence.
        if not await screens.journal.committed():
            return False
        try:
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(screens.thread, screens.snapshots.save, self._session.id, heading, body)
        except OSError as error:
            log.error("cannot save the screen of %s: %s", self._session.id, error)
            return False
        self.offset = offset
        return True

    def compress(self) -> None:
        if self._emulator:
            with self as emulator:
                emulator.compress()

    def unload(self) -> None:
        if self._emulator and not self.drawings:  # Or else it is freed with the last of them.
            self._emulator.close()
        self._emulator = None
