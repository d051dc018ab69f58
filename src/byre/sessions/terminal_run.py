"""A run on byre's own terminal: its output goes to viewers, to the emulator, and into evidence."""

import asyncio
import signal

from msgspec import structs

from byre.agents import work
from byre.keeper import wire
from byre.model.ending import Exit
from byre.model.facts import RequestClosed, RequestOpened, Settlement
from byre.model.names import one_line
from byre.sessions.audience import Audience
from byre.sessions.checkpointing import Checkpointing
from byre.sessions.gathering import Gathering
from byre.sessions.kept_run import KeptRun
from byre.sessions.keyboard import Keyboard
from byre.sessions.link import Welcome
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.screen import Screen
from byre.sessions.screen_run import ScreenRun
from byre.sessions.shortcut import Outlet, Shortcut
from byre.system import processes
from byre.system.clock import clock
from byre.system.platform import PLATFORM
from byre.terminal.colours import Colours

# A program gives up on a query within about this long. A later answer would arrive as typing.
_STALE_QUERY = 2.0
_FLOOD = 3000
_GAP_MARK = b"\x1b[0m\r\n[byre: output was dropped here, because too much piled up while the daemon was away]\r\n"


class TerminalRun(KeptRun, ScreenRun):
    def __init__(self, entry: Entry, around: Surroundings) -> None:
        super().__init__(entry, around)
        self.screen = Screen(around.screens, entry.record)
        self.screen.muted = self.record.strikes > 0 and not self.screen.offset
        self._position = self.screen.offset
        self._shortcut = Shortcut(lambda: self._link)
        self.audience = Audience(self.screen, self._order_size, self._shortcut)
        self.keyboard = Keyboard(self._unwritten)
        self._checkpointing = Checkpointing(self._checkpoint, self.screen.compress, self._position)
        self._checkpointed: object = None
        self._gathering = Gathering(self, around, self.keyboard, self._checkpointing.touch)
        self._redraw = self.screen.muted

    def first_slice(self, output: bytes) -> bytes:
        return self.screen.first_slice(output)

    def _connected(self, welcome: Welcome) -> None:
        self._shortcut.close()
        self.keyboard.plug(welcome.terminal)

    def _caught_up(self) -> None:
        self.screen.muted = self.record.intent == "sleep"
        if self._redraw:
            # The screen has lost something. A change of size makes a full-screen program draw it all again.
            cols, rows = self.entry.record.recipe.size
            self._redraw = False
            self._order_size(cols - 1, rows)
            asyncio.get_running_loop().call_later(0.2, self._restore_size, (cols, rows))
        self.audience.refresh(ready=True)
        self._gathering.study.stir(urgent=self.evidence.ready or self.record.plain)
        self._gathering.look()

    # Output.

    def take(self, kind: bytes, end: int, at: float, payload: bytes) -> None:
        if kind == wire.SHOWN:
            self._shortcut.used(payload)
        else:
            super().take(kind, end, at, payload)

    def _take(self, kind: bytes, end: int, at: float, payload: bytes, fresh: bool) -> None:
        if kind == wire.OUTPUT:
            self._output(end, at, payload, fresh)
        elif kind == wire.RESIZED:
            self.entry.record.recipe.size = cols, rows = wire.SIZE.unpack(payload)
            self._answer(end, at, self.screen.resize(cols, rows), fresh)
            self.evidence.rhythm.prodded = at
            self.audience.refresh()
            self._gathering.stir()
        elif kind == wire.GAP:
            self.screen.break_off()
            self._redraw = True
            self._output(end, at, _GAP_MARK + payload, fresh)
        elif kind == wire.WRITTEN:
            self.evidence.rhythm.prodded = at
            self.keyboard.flush()
            self._gathering.stir()
        elif fresh and kind in (wire.HOOK, wire.WAITING_HOOK, wire.HOOK_LEFT):
            self._hook(kind, end, at, payload)
        self._checkpointing.advanced(end)
        if len(payload) < _FLOOD:
            self.audience.permit_echo(end)

    def _output(self, end: int, at: float, data: bytes, fresh: bool) -> None:
        sifted = self.screen.sift(data)
        if sifted.shown:
            self.audience.show(sifted.shown)
        if sifted.parsed and (replies := self.screen.feed(sifted.parsed)):
            self._answer(end, at, replies, fresh)
        if sifted.retitled:
            for viewer in self.audience.viewers:
                viewer.retitled()
        if fresh:
            if not self.current:  # No timer ran while the daemon was away.
                self._gathering.judge(at)
            if sifted.shown:
                self.last_output = at
                self.evidence.rhythm.output(at)
            for mark in sifted.marks:
                self._gathering.mark(mark, at)
        self._gathering.stir()

    def _answer(self, end: int, at: float, replies: bytes, fresh: bool) -> None:
        if replies and fresh and (self.current or clock.now() - at < _STALE_QUERY):
            self._send(wire.REPLY, wire.NUMBER.pack(end) + replies)

    @property
    def title(self) -> str:
        with self.screen as emulator:
            return emulator.title

    def _hook(self, kind: bytes, end: int, at: float, payload: bytes) -> None:
        if kind == wire.HOOK_LEFT:
            self.note(RequestClosed(str(wire.NUMBER.unpack(payload)[0])), at, "hook")
        else:
            facts = self._hear(payload)
            for fact in facts:
                self.note(structs.replace(fact, key=str(end)) if isinstance(fact, RequestOpened) else fact, at, "hook")
            if kind == wire.WAITING_HOOK and not any(isinstance(fact, RequestOpened) for fact in facts):
                self.release_hook(str(end))
        self._gathering.judge(at, dirty=True)
        self._gathering.study.stir(urgent=True)

    def release_hook(self, key: str, answer: bytes = b"") -> None:
        self._send(wire.ANSWER, wire.NUMBER.pack(int(key)) + answer)

    # Input.

    def type(self, data: bytes, *, deliberate: bool, outlet: Outlet | None = None) -> None:
        """From the driver. Focus and mouse movement are not `deliberate`."""
        self.keyboard.type(data)
        if outlet:
            self._shortcut.typed(outlet)
            if self._shortcut.offset != self._position:
                self.audience.permit_echo(self._position)
        if deliberate:
            self._note_input(submits=data.endswith((b"\r", b"\x03", b"\x15")))
            self._around.screens.typed = (self.entry, self.evidence.typed_at)
            self._gathering.stir()
        else:
            self.evidence.rhythm.prodded = clock.now()

    @property
    def is_writing(self) -> bool:
        return bool(self._unwritten)

    @property
    def runs_a_command(self) -> bool:
        """The shell has handed the terminal to a program that shows no prompt of its own."""
        self._gathering.check_foreground()
        return self.agent.is_shell and not self._gathering.is_bare_shell and self.keyboard.in_line_mode

    def at_stake(self) -> str | None:
        self._gathering.check_foreground()
        if not self.entry.holds_agent and not self._gathering.is_bare_shell:
            return f"it is running {work.describe(self.record.foreground)}"
        return super().at_stake()

    def refusal(self, text: str) -> str | None:
        if refusal := super().refusal(text):
            return refusal
        longest = PLATFORM.longest_cooked_line
        if self.keyboard.in_line_mode and max(map(len, text.encode().splitlines())) >= longest:
            return f"the program reads whole lines, of which a terminal holds only {longest} bytes"
        with self.screen as emulator:
            if "\n" in text.strip() and not emulator.bracketed_paste and not self.agent.is_plain:
                return "the agent takes no pastes, so each line would be a message of its own"
        return None

    async def study(self) -> None:
        await self._gathering.study_now()

    def study_soon(self) -> None:
        self._gathering.study.stir(urgent=True)

    def rest_soon(self) -> None:
        """Reading the scrollback has unpacked it."""
        self._checkpointing.touch()

    def settle(self, request: RequestOpened, settlement: Settlement) -> None:
        self.release_hook(request.key, self.agent.adapter.hook_answer(request, settlement))

    def _order_size(self, cols: int, rows: int) -> None:
        self._send(wire.RESIZE, wire.SIZE.pack(cols, rows))

    def _restore_size(self, size: tuple[int, int]) -> None:
        if driver := self.audience.driver:
            self.audience.resized(driver)
        else:
            self._order_size(*size)

    def recolour(self, colours: Colours) -> None:
        self._around.screens.learn(colours)
        with self.screen as emulator:
            if report := emulator.set_colours(colours):
                self.keyboard.type(report)

    # The end.

    def ask_to_quit(self, firmly: bool) -> None:
        # An interactive shell ignores SIGTERM; hanging up is how a terminal asks it.
        self.screen.muted = self.record.intent == "sleep"  # It keeps the screen that it had.
        recipe = self.entry.record.recipe
        hang_up = firmly or self._around.configuration.catalog.running(recipe.agent, recipe.like).is_shell
        if process := self.record.process:
            processes.send_signal(process, signal.SIGHUP if hang_up else signal.SIGTERM)
            processes.send_signal(process, signal.SIGCONT)

    def _left_by_signal(self, exit: Exit, prompted: bool) -> bool:
        record = self.record
        # All input comes through byre, so a program that leaves with none was not quit.
        if record.plain:
            return self.agent.is_shell and not prompted and not self.entry.record.recipe.args
        if self.agent.adapter.hides_signals and self.evidence.ready and not prompted:
            return True
        return record.signalled or record.resumable

    async def _wind_down(self) -> str:
        self.keyboard.plug(None)
        self._gathering.study.stop()
        if self.record.stop is None:
            await self.study()
        with self.screen as emulator:
            lines = [line for line in emulator.text(6).splitlines() if line.strip()]
        return one_line(" ".join(lines[-3:]), 300)

    async def _preserve(self) -> bool:
        self.audience.dismiss()
        stop, exit = self.record.stop, self.record.exit
        crashed = exit is not None and 0 < (exit.code or 0) < 128  # Then what it printed last matters more.
        if stop and stop.state in ("lost", "asleep") and not (self.record.plain or crashed):
            with self.screen as emulator:
                emulator.recall_alternate()
        self._checkpointing.stop()
        return await self._checkpoint()

    async def _checkpoint(self) -> bool:
        offset, session = self._position, self.entry.record
        content = (offset, session.name, session.conversation, self.record.stop)
        if content == self._checkpointed:
            return True
        self._around.registry.save(self.entry)
        if saved := await self.screen.save(offset, self._around.journal):
            self._checkpointed = content
            self._send(wire.ACK, wire.NUMBER.pack(offset))
        return saved

    def mend(self) -> None:
        super().mend()
        self._checkpointed = None
        self._checkpointing.touch()

    async def suspend(self) -> None:
        if self._position != self.screen.offset:
            await self._checkpoint()

    def disconnect(self) -> None:
        super().disconnect()
        self._checkpointing.stop()
        self._shortcut.close()
        self.keyboard.plug(None)
        self.screen.unload()
