"""A run that speaks a protocol over pipes. The protocol's state is committed with the stream's offset."""

import asyncio
import math
import signal
from contextlib import suppress
from pathlib import Path

from byre.agents.configuration import Configuration
from byre.agents.matching import LastTurn, last_turn
from byre.core.session import Session
from byre.keeper import wire
from byre.model.ending import Exit
from byre.model.facts import Unknown, Used
from byre.model.names import one_line
from byre.runs.file_poller import FilePoller
from byre.runs.kept_run import KeptRun
from byre.runs.link import Welcome
from byre.runs.protocol_driver import ProtocolDriver
from byre.runs.screen import Screens
from byre.store.journal import Journal
from byre.system import processes

_STDERR_KEPT = 2000
_TRANSCRIPT_TRAILS = 2.0


class HeadlessRun(KeptRun):
    driver: ProtocolDriver

    def __init__(
        self, session: Session, journal: Journal, configuration: Configuration, screens: Screens, folder: str
    ) -> None:
        super().__init__(session, journal, configuration, screens, folder)
        self.driver = ProtocolDriver(self, lambda: self._poller.soon(urgent=True))
        self._poller = FilePoller(self.poll, self.tasks)
        self._polling = asyncio.Lock()
        self._held_since: float | None = None
        self._acknowledging = False

    def _connected(self, welcome: Welcome) -> None:
        self.driver.open()

    def _caught_up(self) -> None:
        self.driver.judge(self._clock.now())
        self._poll_soon()

    def _poll_soon(self) -> None:
        if self._follows_transcript and self.evidence.turn_at:
            self._poller.soon(urgent=self.record.activity != "working")

    @property
    def _follows_transcript(self) -> bool:
        """The Agent Client Protocol tells little of tokens, and some agents tell nothing of failures."""
        adapter = self.agent.adapter
        return adapter.acp is not None and adapter.reader is not None

    async def poll(self) -> None:
        if not self._follows_transcript:
            return
        async with self._polling:
            record, store = self.record, self.session.record.spec.store
            findings = await self.read_files(None, Path(store) if store else None, math.inf)
            findings.followed = [(at, fact) for at, fact in findings.followed if isinstance(fact, Used | Unknown)]
            has_changed = findings.bookmark != record.bookmark
            self.note_findings(findings)
            if has_changed:
                self.session.changed()
            if record.held_ending:
                await self._check_ending()

    async def _check_ending(self) -> None:
        reader, path, last = self.agent.adapter.reader, self.session.record.transcript, LastTurn()
        with suppress(OSError):
            last = await asyncio.to_thread(last_turn, reader, Path(path)) if reader and path else last
        self._held_since = self._held_since or self._clock.now()
        ending = last.ending if last.at >= self._clock.to_wall(self.evidence.prompted_at) - 0.01 else None
        if ending or self.is_ending or self._clock.now() > self._held_since + _TRANSCRIPT_TRAILS:
            self._held_since = None
            self.driver.release_ending(ending)

    def _take(self, kind: bytes, end: int, at: float, payload: bytes, fresh: bool) -> None:
        if kind == wire.OUTPUT:
            self.driver.receive(payload, at)
            self._poll_soon()
        elif kind == wire.STDERR:
            self.record.stderr = (self.record.stderr + payload[-_STDERR_KEPT:].decode(errors="replace"))[-_STDERR_KEPT:]
        elif kind in (wire.HOOK, wire.WAITING_HOOK):
            self.send(wire.ANSWER, wire.NUMBER.pack(end))
            for fact in self._hook_facts(payload):
                self.note(fact, at, "hook")
        self.session.save()
        self._acknowledge_once_stored()

    def _acknowledge_once_stored(self) -> None:
        if not self._acknowledging:
            self._acknowledging, offset = True, self.record.seen
            self._journal.once_stored(lambda: self._acknowledge(offset))

    def _acknowledge(self, offset: int) -> None:
        self._acknowledging = False
        self.send(wire.ACK, wire.NUMBER.pack(offset))
        # A keeper that holds too much pauses its agent, so no later record can be counted on to prompt this.
        if self.record.seen > offset:
            self._acknowledge_once_stored()

    @property
    def can_resume(self) -> bool:
        return self.agent.adapter.reader is not None or self.driver.can_resume

    def ask_to_quit(self, firmly: bool) -> None:
        self.send(wire.END_INPUT)
        # Between turns the end of its input is enough, and lets the agent finish its transcript.
        if (firmly or self.record.activity not in ("idle", "error")) and self.record.process:
            processes.send_signal(self.record.process, signal.SIGTERM)

    def _left_by_signal(self, exit: Exit, prompted: bool) -> bool:
        # Nobody can quit a headless agent from the inside.
        return self.evidence.ready and not exit.code

    async def _finish_reading(self) -> str:
        self._poller.stop()
        if self.record.stop is None:
            await self.poll()
        return one_line(self.record.stderr[-400:], 400)
