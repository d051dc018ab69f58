"""A run on byre's own terminal: its output goes to viewers, to the emulator, and into evidence."""

import asyncio
import signal
from collections.abc import Iterable

from msgspec import structs

from byre.agents import work
from byre.agents.configuration import Configuration
from byre.core.session import Session
from byre.keeper import wire
from byre.model.ending import Exit
from byre.model.facts import RequestClosed, RequestOpened, Settlement
from byre.model.names import one_line
from byre.runs.console import Console
from byre.runs.conversation_finder import ConversationFinder
from byre.runs.direct_echo import DirectEcho
from byre.runs.kept_run import KeptRun
from byre.runs.keyboard import Keyboard
from byre.runs.link import Welcome
from byre.runs.run import Run
from byre.runs.screen import Screen, Screens
from byre.runs.snapshot_schedule import SnapshotSchedule
from byre.runs.state_detector import StateDetector
from byre.runs.typist import Typist
from byre.runs.viewers import Viewers
from byre.store.journal import Journal
from byre.system.platform import PLATFORM
from byre.system.termination import send
from byre.terminal.colours import Colours

# A program gives up on a query within about this long. A later answer would arrive as typing.
_STALE_QUERY = 2.0
_GAP_MARK = b"\x1b[0m\r\n[byre: output was dropped here, because too much piled up while the daemon was away]\r\n"


class TerminalRun(KeptRun):
    console: Console

    def __init__(
        self,
        session: Session,
        journal: Journal,
        configuration: Configuration,
        screens: Screens,
        folder: str,
        peers: Iterable[Run],
    ) -> None:
        super().__init__(session, journal, configuration, screens, folder)
        self.screen = Screen(screens, session.record)
        self.console = _OwnConsole(self, self.screen)
        finder = ConversationFinder(self, self.console, peers)
        self.driver = Typist(self.console, finder.obstacle)
        self.screen.muted = self.record.strikes > 0 and not self.screen.offset
        self._position = self.screen.offset
        self._echo = DirectEcho(lambda: self._link, self.screen)
        self.viewers = Viewers(session, self.screen, self._request_size, self._echo)
        self.keyboard = Keyboard()
        self._snapshots = SnapshotSchedule(self._save_screen, self.screen.compress, self._position, self.tasks)
        self._saved: object = None
        self.detector = StateDetector(self, self.screen, self.keyboard, configuration, finder)
        self._redraw = self.screen.muted

    @property
    def is_held(self) -> bool:
        return self.screen.drawings > 0

    def first_slice(self, output: bytes) -> bytes:
        return self.screen.first_slice(output)

    def _connected(self, welcome: Welcome) -> None:
        self._echo.reset()
        self.keyboard.pause(self.is_writing)
        self.keyboard.set_terminal(welcome.terminal)

    def _caught_up(self) -> None:
        self.screen.muted = self.record.intent == "sleep"
        if self._redraw:
            # The screen has lost something. A change of size makes a full-screen program draw it all again.
            cols, rows = self.session.record.spec.size
            self._redraw = False
            self._request_size(cols - 1, rows)
            self.tasks.later(0.2, lambda: self._restore_size((cols, rows)))
        self.viewers.refresh(ready=True)
        self.detector.poller.soon(urgent=self.evidence.ready or self.record.plain)
        self.detector.look()

    # Output.

    def take(self, kind: bytes, end: int, at: float, payload: bytes) -> None:
        if kind == wire.SHOWN:
            self._echo.used(payload)
        else:
            super().take(kind, end, at, payload)

    def _take(self, kind: bytes, end: int, at: float, payload: bytes, fresh: bool) -> None:
        if kind == wire.OUTPUT:
            self._output(end, at, payload, fresh)
        elif kind == wire.RESIZED:
            self.session.record.spec.size = cols, rows = wire.SIZE.unpack(payload)
            self._answer(end, at, self.screen.resize(cols, rows), fresh)
            self.evidence.rhythm.prodded = at
            self.viewers.refresh()
            self.detector.look_soon()
        elif kind == wire.GAP:
            self.screen.mark_gap()
            self._redraw = True
            self._output(end, at, _GAP_MARK + payload, fresh)
        elif kind == wire.WRITTEN:
            self.evidence.rhythm.prodded = at
            self.keyboard.pause(self.is_writing)
            self.detector.look_soon()
        elif fresh and kind in (wire.HOOK, wire.WAITING_HOOK, wire.HOOK_LEFT):
            self._hook(kind, end, at, payload)
        self._snapshots.advanced(end)
        self._echo.advanced(end, len(payload))

    def _output(self, end: int, at: float, data: bytes, fresh: bool) -> None:
        filtered = self.screen.filter(data)
        if filtered.shown:
            self.viewers.show(filtered.shown)
        if filtered.parsed and (replies := self.screen.feed(filtered.parsed)):
            self._answer(end, at, replies, fresh)
        if filtered.retitled:
            for viewer in self.viewers:
                viewer.retitled()
        if fresh:
            if not self.is_current:  # No timer ran while the daemon was away.
                self.detector.judge(at)
            if filtered.shown:
                self.console.last_output = at
                self.evidence.rhythm.output(at)
            for mark in filtered.marks:
                self.detector.mark(mark, at)
        self.detector.look_soon()

    def _answer(self, end: int, at: float, replies: bytes, fresh: bool) -> None:
        if replies and fresh and (self.is_current or self._clock.now() - at < _STALE_QUERY):
            self.send(wire.REPLY, wire.NUMBER.pack(end) + replies)

    @property
    def title(self) -> str:
        with self.screen as emulator:
            return emulator.title

    def _hook(self, kind: bytes, end: int, at: float, payload: bytes) -> None:
        if kind == wire.HOOK_LEFT:
            self.note(RequestClosed(str(wire.NUMBER.unpack(payload)[0])), at, "hook")
        else:
            facts = self._hook_facts(payload)
            for fact in facts:
                self.note(structs.replace(fact, key=str(end)) if isinstance(fact, RequestOpened) else fact, at, "hook")
            if kind == wire.WAITING_HOOK and not any(isinstance(fact, RequestOpened) for fact in facts):
                self.release_hook(str(end))
        self.detector.judge(at, dirty=True)
        self.detector.poller.soon(urgent=True)

    def release_hook(self, key: str, answer: bytes = b"") -> None:
        self.send(wire.ANSWER, wire.NUMBER.pack(int(key)) + answer)

    # Input.

    def write(self, parts: list[tuple[int, bytes]], *, stored: bool = True) -> asyncio.Event:
        self.keyboard.pause(True)
        return super().write(parts, stored=stored)

    def type(self, data: bytes, *, deliberate: bool) -> None:
        """From the driver. Focus and mouse movement are not `deliberate`."""
        self.keyboard.type(self.console.news_before(data) + data if self.session.record.untold else data)
        self._echo.typed(self._position)
        if deliberate:
            self.console.note_input(submits=data.endswith((b"\r", b"\x03", b"\x15")))
            self._screens.typed = (self.session, self.evidence.typed_at)
            self.detector.look_soon()
        else:
            self.evidence.rhythm.prodded = self._clock.now()

    @property
    def is_writing(self) -> bool:
        return bool(self._unwritten)

    def at_stake(self) -> str | None:
        self.detector.check_foreground()
        if not self.session.holds_agent and not self.detector.is_bare_shell:
            return f"it is running {work.describe(self.record.foreground)}"
        return super().at_stake()

    async def poll(self) -> None:
        await self.detector.poll()

    def snapshot_soon(self) -> None:
        self._snapshots.touch()

    def _request_size(self, cols: int, rows: int) -> None:
        self.send(wire.RESIZE, wire.SIZE.pack(cols, rows))

    def _restore_size(self, size: tuple[int, int]) -> None:
        if driver := self.viewers.driver:
            self.viewers.resized(driver)
        else:
            self._request_size(*size)

    def recolour(self, colours: Colours) -> None:
        self._screens.learn(colours)
        with self.screen as emulator:
            if report := emulator.set_colours(colours):
                self.keyboard.type(report)

    # The end.

    def ask_to_quit(self, firmly: bool) -> None:
        # An interactive shell ignores SIGTERM; hanging up is how a terminal asks it.
        self.screen.muted = self.record.intent == "sleep"  # It keeps the screen that it had.
        spec = self.session.record.spec
        hang_up = firmly or self._configuration.catalog.running(spec.agent, spec.like).is_shell
        if process := self.record.process:
            send(process, signal.SIGHUP if hang_up else signal.SIGTERM)

    def _left_by_signal(self, exit: Exit, prompted: bool) -> bool:
        record = self.record
        # All input comes through byre, so nobody quit a program that exits without any.
        if record.plain:
            return self.agent.is_shell and not prompted and not self.session.record.spec.args
        if self.agent.adapter.hides_signals and self.evidence.ready and not prompted:
            return True
        return record.signalled or record.resumable

    async def _finish_reading(self) -> str:
        self.keyboard.set_terminal(None)
        self.detector.poller.stop()
        if self.record.stop is None:
            await self.poll()
        with self.screen as emulator:
            lines = [line for line in emulator.text(6).splitlines() if line.strip()]
        return one_line(" ".join(lines[-3:]), 300)

    async def _preserve(self) -> bool:
        self.viewers.dismiss()
        stop, exit = self.record.stop, self.record.exit
        crashed = exit is not None and 0 < (exit.code or 0) < 128  # Then what it printed last matters more.
        if stop and stop.state in ("lost", "asleep") and not (self.record.plain or crashed):
            with self.screen as emulator:
                emulator.recall_alternate()
        self._snapshots.stop()
        return await self._save_screen()

    async def _save_screen(self) -> bool:
        def position() -> int:
            self.session.save()
            return self._position

        facts = (self.session.record.name, self.session.record.conversation, self.record.stop)
        if (self._position, facts) == self._saved:
            return True
        if saved := await self.screen.save(position):
            self._saved = (self.screen.offset, facts)
            self.send(wire.ACK, wire.NUMBER.pack(self.screen.offset))
        return saved

    def repair(self) -> None:
        super().repair()
        self._saved = None
        self._snapshots.touch()

    async def suspend(self) -> None:
        if self._position != self.screen.offset:
            await self._save_screen()

    def disconnect(self) -> None:
        super().disconnect()
        self._snapshots.stop()
        self._echo.set_driver(None)
        self.keyboard.set_terminal(None)
        self.screen.unload()


class _OwnConsole(Console):
    run: TerminalRun

    def write(self, parts: list[tuple[int, bytes]], *, stored: bool) -> asyncio.Event:
        return self.run.write(parts, stored=stored)

    @property
    def is_writing(self) -> bool:
        return self.run.is_writing

    def require_keyboard(self) -> None:
        self.run.require_reach()

    def poll_soon(self) -> None:
        self.run.detector.poller.soon(urgent=True)

    @property
    def runs_a_command(self) -> bool:
        return self.run.detector.runs_a_command

    def answer_hook(self, request: RequestOpened, settlement: Settlement | None) -> None:
        answer = self.run.agent.adapter.hook_answer(request, settlement) if settlement else b""
        self.run.release_hook(request.key, answer)

    def refusal(self, message: str) -> str | None:
        if refusal := super().refusal(message):
            return refusal
        longest = PLATFORM.longest_cooked_line
        if self.run.keyboard.in_line_mode and max(map(len, message.encode().splitlines())) >= longest:
            return f"the program reads whole lines, of which a terminal holds only {longest} bytes"
        with self.screen as emulator:
            if "\n" in message.strip() and not emulator.bracketed_paste and not self.run.agent.is_plain:
                return "the agent takes no pastes, so each line would be a message of its own"
        return None
