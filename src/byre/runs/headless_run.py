"""A run that speaks a protocol over pipes. The protocol's state is committed with the stream's offset."""

import signal

from byre.agents.configuration import Configuration
from byre.core.session import Session
from byre.keeper import wire
from byre.model.ending import Exit
from byre.model.names import one_line
from byre.runs.kept_run import KeptRun
from byre.runs.link import Welcome
from byre.runs.protocol_driver import ProtocolDriver
from byre.runs.screen import Screens
from byre.store.journal import Journal
from byre.system import processes

_STDERR_KEPT = 2000


class HeadlessRun(KeptRun):
    driver: ProtocolDriver

    def __init__(
        self, session: Session, journal: Journal, configuration: Configuration, screens: Screens, folder: str
    ) -> None:
        super().__init__(session, journal, configuration, screens, folder)
        self.driver = ProtocolDriver(self)
        self._acknowledging = False

    def _connected(self, welcome: Welcome) -> None:
        self.driver.open()

    def _caught_up(self) -> None:
        self.driver.judge(self._clock.now())

    def _take(self, kind: bytes, end: int, at: float, payload: bytes, fresh: bool) -> None:
        if kind == wire.OUTPUT:
            self.driver.receive(payload, at)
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
        # A built-in agent's store is known, and so is that it resumes.
        return bool(self.session.record.spec.store) or self.driver.can_resume

    def ask_to_quit(self, firmly: bool) -> None:
        self.send(wire.END_INPUT)
        # Between turns the end of its input is enough, and lets the agent finish its transcript.
        if (firmly or self.record.activity not in ("idle", "error")) and self.record.process:
            processes.send_signal(self.record.process, signal.SIGTERM)

    def _left_by_signal(self, exit: Exit, prompted: bool) -> bool:
        # Nobody can quit a headless agent from the inside.
        return self.evidence.ready and not exit.code

    async def _finish_reading(self) -> str:
        return one_line(self.record.stderr[-400:], 400)
