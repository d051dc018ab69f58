"""A client's terminal, attached. The daemon reads and writes it directly, which saves every key two hops."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec

from byre.api.origin import Cells
from byre.api.parameters import Attach
from byre.api.results import Departure
from byre.daemon.connection import Connection
from byre.model.driver import Role, Wish
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.sessions import seating
from byre.sessions.keyboard import STUCK_AFTER
from byre.sessions.reading import emulator_of
from byre.sessions.registry import Entry, Registry
from byre.sessions.screen import Screens
from byre.sessions.tasks import happens
from byre.sessions.terminal_run import TerminalRun
from byre.system import processes
from byre.terminal.attach_keys import AttachKeys, Command, Typed
from byre.terminal.colours import Colours
from byre.terminal.questions import ASK_COLOURS
from byre.terminal.repaint import leave, repaint

_ESCAPE_TIME = 0.01
_LAST_WORDS = 2.0  # How long a terminal gets to take the bytes that put it back in order.
_CHECK_CLIENT_EVERY = 0.5


class Attachment:
    """A `Viewer`. It lasts for one `attach`, over as many sessions as the user moves to."""

    def __init__(
        self, connection: Connection, terminal: int, registry: Registry, screens: Screens, prefix: str, may_type: bool
    ) -> None:
        self._connection = connection
        self._terminal = terminal
        self._registry = registry
        self._screens = screens
        self._may_type = may_type
        self._loop = asyncio.get_running_loop()
        self._keys = AttachKeys(prefix, "dnpat")
        self._prefix = "Ctrl-" + ("Space" if prefix == " " else prefix)
        self._unsent = bytearray()
        self._flushed = asyncio.Event()
        self._moves: asyncio.Queue[str] = asyncio.Queue()
        self._run: TerminalRun | None = None
        self._role: Role = "watcher"
        self._title = ""
        self._colours = Colours()
        self._needing: set[str] = set()
        self._home: Entry | None = None  # The session inside which the client itself runs.
        self._checked = 0.0
        self._escape: asyncio.TimerHandle | None = None
        self.size = (80, 24)
        self.is_tile = False

    async def serve(self, entry: Entry, attach: Attach, wake: Callable[[Entry], Awaitable[None]]) -> Departure:
        self.size, self._home = attach.size, self._registry.containing(self._connection.pid)
        self._needing = {other.id for other in self._registry if other.record.state == "blocked"}
        os.set_blocking(self._terminal, False)
        self._connection.on_notification = self._told
        self._connection.on_hang_up.add(self._detach)
        self._registry.on_change.append(self._changed)
        try:
            return await self._tour(entry, attach, wake)
        finally:
            self._registry.on_change.remove(self._changed)
            self._connection.on_hang_up.discard(self._detach)
            self._part()
            if self._unsent:
                await happens(self._flushed, _LAST_WORDS)
            self._loop.remove_writer(self._terminal)

    async def _tour(self, entry: Entry, attach: Attach, wake: Callable[[Entry], Awaitable[None]]) -> Departure:
        wish, first = attach.wish if self._may_type else "watch", True
        while True:
            if self._would_loop(entry):
                raise ByreError("conflict", f"this terminal is inside {entry.name!r}; attach to it from outside")
            if first and not attach.again:
                await wake(entry)
            async with entry.lock:  # It may be between two runs.
                pass
            if entry.record.recipe.mode == "headless":
                return Departure("headless", entry.shown)
            if not (isinstance(run := entry.run, TerminalRun) and entry.is_running):
                if first and not attach.again:
                    self._show_last_screen(entry)
                return Departure("stopped", entry.shown)
            self._join(run, wish, again=first and attach.again)
            if first:
                self._act(self._keys.feed(attach.typed.encode()))
            first, target = False, None
            while target is None:
                if (move := await self._moves.get()) == "d":
                    self._part()
                    return Departure("detached", entry.shown)
                target = entry if move in ("t", "ended") else self._neighbour(entry, move)
            self._part()
            wish = (
                "watch" if not self._may_type or (wish == "watch" and move != "t") else "take" if move == "t" else "any"
            )
            entry = target

    def _would_loop(self, entry: Entry) -> bool:
        """Whether showing this session here would feed its output back into itself, directly or by way of others."""
        outer = [self._home] if self._home else []
        for session in outer:
            if isinstance(session.run, TerminalRun):
                viewers = [viewer for viewer in session.run.audience.viewers if isinstance(viewer, Attachment)]
                outer += [viewer._home for viewer in viewers if viewer._home and viewer._home not in outer]
        return entry in outer

    def _neighbour(self, entry: Entry, move: str) -> Entry | None:
        others = [
            other
            for other in self._registry
            if other is not entry
            and other.record.recipe.mode == "terminal"
            and other.is_running
            and not self._would_loop(other)
        ]
        others.sort(key=lambda other: (other.record.number < entry.record.number, other.record.number))
        if move == "a":
            others = [other for other in others if other.record.state == "blocked"] or [
                other for other in others if other.record.attention.unread
            ]
        if not others:
            self.write(b"\a")
        return others[-1 if move == "p" else 0] if others else None

    def _show_last_screen(self, entry: Entry) -> None:
        with emulator_of(entry, self._screens) as emulator:
            self.write(repaint(emulator) + leave(emulator))
        self._registry.seen(entry)

    def _join(self, run: TerminalRun, wish: Wish, *, again: bool) -> None:
        self._run = run
        seating.join(self._registry, run, self, wish, history=not again)
        if not again:
            self._registry.seen(run.entry)
        self._listen()

    def _part(self) -> None:
        self._loop.remove_reader(self._terminal)
        if run := self._run:
            self._run = None
            seating.part(self._registry, run, self)

    def _detach(self) -> None:
        self._part()
        self._moves.put_nowait("d")

    def _told(self, method: str, params: Any) -> None:
        with suppress(msgspec.ValidationError):
            if method == "resized":
                self.size = msgspec.convert(params, tuple[Cells, Cells])
                if self._run:
                    self._run.audience.resized(self)

    # As a viewer.

    @property
    def backlog(self) -> int:
        return len(self._unsent)

    def write(self, data: bytes) -> None:
        if self._unsent:
            # A terminal takes only a few KiB at a time: once for each turn of the loop would not keep up with a flood.
            self._unsent += data
            with suppress(OSError):
                del self._unsent[: os.write(self._terminal, self._unsent)]
            return
        try:
            count = os.write(self._terminal, data)
        except BlockingIOError:
            count = 0
        except OSError:
            return  # Reading will find that it has gone.
        if count < len(data):
            self._unsent += data[count:]
            self._flushed.clear()
            self._loop.add_writer(self._terminal, self._flush)

    def _flush(self) -> None:
        try:
            del self._unsent[: os.write(self._terminal, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        if not self._unsent:
            self._loop.remove_writer(self._terminal)
            self._flushed.set()
            if self._run:
                self._run.audience.drained(self)
                self.retitled()

    def seated(self, role: Role) -> None:
        assert self._run
        unseated, self._role = self._role == "driver" and self._title != "", role
        self._connection.notify("seated", {"session": self._run.entry.id, "role": role})
        if role == "driver":
            self._colours = Colours()
            self.write(ASK_COLOURS)
        else:
            self._remind("Another terminal took over. " if unseated and self._run.audience.driver is None else "")
            self._listen()
        self.retitled()

    def _remind(self, news: str = "") -> None:
        if self._run:
            self._run.audience.notify(self, f" {news}Watching. {self._prefix} then t takes over, d detaches.")

    def retitled(self) -> None:
        if run := self._run:
            count = len(self._needing - {run.entry.id})
            title = f"[{count} need{'s' * (count == 1)} you] " * (count > 0) + (run.title or run.entry.name)
            title = one_line(title) + " (watching)" * (self._role == "watcher")
            if title != self._title and not self._unsent:
                self._title = title
                self.write(f"\x1b]2;{title}\x07".encode())

    def leave_if_gone(self) -> None:
        self._check_client(now=True)

    def run_ended(self) -> None:
        self._part()
        self._moves.put_nowait("ended")

    def _changed(self, entry: Entry) -> None:
        (self._needing.add if entry.record.state == "blocked" else self._needing.discard)(entry.id)
        self.retitled()

    # Keys.

    def _listen(self) -> None:
        if self._run:
            self._loop.add_reader(self._terminal, self._read)

    def _check_client(self, *, now: bool = False) -> None:
        """A stopped client's shell has taken the terminal back, and its keys are no longer ours."""
        if now or time.monotonic() - self._checked > _CHECK_CLIENT_EVERY:
            self._checked = time.monotonic()
            pid = self._connection.pid
            if pid and (processes.is_stopped(pid) or not processes.identify(pid)):
                self._detach()

    def _read(self) -> None:
        self._check_client()
        try:
            data = os.read(self._terminal, 65536) if self._run else b""
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._detach()
            return
        if self._escape:
            self._escape.cancel()
        self._act(self._keys.feed(data))
        if self._keys.is_waiting:
            self._escape = self._loop.call_later(_ESCAPE_TIME, lambda: self._act(self._keys.flush()))

    def _act(self, items: list[Typed | Command]) -> None:
        if (run := self._run) is None:
            return
        driving = run.audience.driver is self
        for item in items:
            if isinstance(item, Command):
                self._moves.put_nowait(item.key)
                break
            if driving:
                run.type(item.data, deliberate=item.deliberate)
            elif item.deliberate:
                self._remind()
        if driving and self._keys.colours is not self._colours:
            self._colours = self._keys.colours
            if self._colours != Colours():
                run.recolour(self._colours)
        if driving and run.keyboard.is_full and not run.keyboard.is_stuck:
            self._loop.remove_reader(self._terminal)
            run.keyboard.on_drained = self._listen
            self._loop.call_later(STUCK_AFTER + 0.1, self._listen)  # The user must still be able to detach.
