"""A run that speaks a protocol over pipes. The protocol's state is committed with the stream's offset."""

import signal

import msgspec

from byre.agents.adapter import Step
from byre.agents.transcript_file import parse_line
from byre.keeper import wire
from byre.model.ending import Exit
from byre.model.facts import (
    Fact,
    LaunchFailed,
    Ready,
    RequestClosed,
    RequestOpened,
    Settlement,
    Status,
    TurnEnded,
    TurnStarted,
)
from byre.model.names import one_line
from byre.model.verdict import judge
from byre.sessions.kept_run import KeptRun
from byre.sessions.link import Welcome
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.system import processes
from byre.system.clock import clock

_STDERR_KEPT = 2000


class HeadlessRun(KeptRun):
    def __init__(self, entry: Entry, around: Surroundings) -> None:
        super().__init__(entry, around)
        kind = self.agent.adapter.protocol
        self._protocol = msgspec.convert(self.record.protocol, kind) if kind else None
        self._acknowledging = False

    def _connected(self, welcome: Welcome) -> None:
        if self._protocol and self.evidence.protocol is None:
            self.evidence.protocol = Status("starting")
            self._apply(self._protocol.open(), clock.now())

    def _caught_up(self) -> None:
        self._judge(clock.now())

    def _take(self, kind: bytes, end: int, at: float, payload: bytes, fresh: bool) -> None:
        if kind == wire.OUTPUT and self._protocol:
            for line in payload.split(b"\n"):
                if line and (message := parse_line(line)):
                    self._apply(self._protocol.receive(message), at)
        elif kind == wire.STDERR:
            self.record.stderr = (self.record.stderr + payload[-_STDERR_KEPT:].decode(errors="replace"))[-_STDERR_KEPT:]
        elif kind in (wire.HOOK, wire.WAITING_HOOK):
            self._send(wire.ANSWER, wire.NUMBER.pack(end))
            for fact in self._hear(payload):
                self.note(fact, at, "hook")
        self._around.registry.save(self.entry)
        self._acknowledge_once_stored()

    def _acknowledge_once_stored(self) -> None:
        if not self._acknowledging:
            self._acknowledging, offset = True, self.record.seen
            self._around.journal.once_stored(lambda: self._acknowledge(offset))

    def _acknowledge(self, offset: int) -> None:
        self._acknowledging = False
        self._send(wire.ACK, wire.NUMBER.pack(offset))
        # A keeper that holds too much pauses its agent, so no later record can be counted on to prompt this.
        if self.record.seen > offset:
            self._acknowledge_once_stored()

    def _apply(self, step: Step, at: float) -> None:
        self.record.protocol = msgspec.to_builtins(self._protocol)
        if step.send:
            self.write([(0, b"".join(msgspec.json.encode(message) + b"\n" for message in step.send))])
        before = (self.evidence.protocol, self.entry.record.conversation, self.entry.record.usage, self.evidence.tasks)
        for fact in step.facts:
            self._advance(fact)
            self.note(fact, at, "protocol")
        if before != (
            self.evidence.protocol,
            self.entry.record.conversation,
            self.entry.record.usage,
            self.evidence.tasks,
        ):
            self._judge(at)

    def _advance(self, fact: Fact) -> None:
        record, evidence = self.record, self.evidence
        match fact:
            case Ready() if not evidence.ready:
                evidence.ready, evidence.protocol = True, Status("idle")
            case LaunchFailed():
                record.intent, record.failure = "fail", fact.reason
                self.ask_to_quit(firmly=True)
            case TurnStarted():
                evidence.protocol = Status("working")
            case TurnEnded():
                record.asking.clear()
                self.entry.record.attention.owed = True  # It may have begun and ended in one step.
                evidence.protocol = Status("error", fact.error) if fact.outcome == "failed" else Status("idle")
            case RequestOpened():
                record.asking[fact.key] = Status(
                    "blocked", fact.summary, "permission" if fact.kind == "approval" else "question"
                )
                if evidence.protocol and evidence.protocol.activity != "blocked":
                    record.unblocked, evidence.protocol = evidence.protocol, record.asking[fact.key]
            case RequestClosed():
                if record.asking.pop(fact.key, None):
                    evidence.protocol = next(iter(record.asking.values()), record.unblocked)

    def _judge(self, at: float) -> None:
        self.conclude(judge(self.evidence, at), at, dirty=True)

    @property
    def can_resume(self) -> bool:
        # A built-in agent's store is known, and so is that it resumes.
        return bool(self.entry.record.recipe.store or (self._protocol and self._protocol.can_resume))

    def obstacle(self) -> str | None:
        return None if self._protocol else f"{self.agent.name} is no longer in config.toml"

    def prompt(self, text: str) -> None:
        assert self._protocol
        self.evidence.protocol = Status("working")
        self._apply(self._protocol.prompt(text), clock.now())
        self._judge(clock.now())

    def interrupt(self) -> None:
        if self._protocol:
            self._apply(self._protocol.interrupt(), clock.now())

    def settle(self, request: RequestOpened, settlement: Settlement) -> None:
        assert self._protocol
        step = self._protocol.settle(request, settlement)
        step.facts.insert(0, RequestClosed(request.key))
        self._apply(step, clock.now())

    def ask_to_quit(self, firmly: bool) -> None:
        self._send(wire.END_INPUT)
        # Between turns the end of its input is enough, and lets the agent finish its transcript.
        if (firmly or self.record.activity not in ("idle", "error")) and self.record.process:
            processes.send_signal(self.record.process, signal.SIGTERM)

    def _left_by_signal(self, exit: Exit, prompted: bool) -> bool:
        # Nobody can quit a headless agent from the inside.
        return self.evidence.ready and not exit.code

    async def _wind_down(self) -> str:
        return one_line(self.record.stderr[-400:], 400)
