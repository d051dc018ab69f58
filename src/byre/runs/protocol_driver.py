"""The driver for a headless agent, whose protocol says exactly where each turn begins and ends."""

from collections.abc import Callable

import msgspec

from byre.agents.adapter import Protocol, Step
from byre.agents.sources import parse_line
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
from byre.model.turn import TurnRecord
from byre.model.verdict import judge
from byre.runs.driver import Driver
from byre.runs.kept_run import KeptRun


class ProtocolDriver(Driver):
    def __init__(self, run: KeptRun, on_held: Callable[[], None]) -> None:
        self._run = run
        self._on_held = on_held
        self._now = run.session.clock.now
        kind = run.agent.adapter.protocol if run.agent.adapter.runs_headless else None
        self._protocol = msgspec.convert(run.record.protocol, kind) if kind else None

    @property
    def can_resume(self) -> bool:
        return bool(self._protocol and self._protocol.can_resume)

    def open(self) -> None:
        if self._protocol and self._run.evidence.protocol is None:
            self._run.evidence.protocol = Status("starting")
            self._apply(self._protocol.open(), self._now())

    def receive(self, lines: bytes, at: float) -> None:
        start = 0
        while self._protocol and (end := lines.find(b"\n", start) + 1):
            # A line may have 64 MiB. So it is not copied, and what it holds is freed before the next is read.
            self._receive_line(self._protocol, memoryview(lines)[start:end], at)
            start = end

    def _receive_line(self, protocol: Protocol, line: memoryview, at: float) -> None:
        if message := parse_line(line):
            self._apply(protocol.receive(message), at)

    def obstacle(self) -> str | None:
        return None if self._protocol else f"{self._run.agent.name} is no longer in config.toml"

    def hand_over(self, record: TurnRecord, message: str) -> None:
        assert self._protocol
        self._run.evidence.protocol, self._run.evidence.prompted_at = Status("working"), self._now()
        self._apply(self._protocol.prompt(message), self._now())
        self.judge(self._now())

    def interrupt(self) -> None:
        if self._protocol:
            self._apply(self._protocol.interrupt(), self._now())

    def settle(self, request: RequestOpened, settlement: Settlement | None) -> None:
        if self._protocol and settlement:
            step = self._protocol.settle(request, settlement)
            step.facts.insert(0, RequestClosed(request.key))
            self._apply(step, self._now())

    def release_ending(self, recorded: TurnEnded | None) -> None:
        """End the turn whose end was held back, as a failure if the transcript has `recorded` one."""
        if held := self._run.record.held_ending:
            self._run.record.held_ending = None
            ending = recorded if recorded and recorded.outcome == "failed" else held
            self._advance(ending)
            self._run.note(ending, self._now(), "protocol")
            self.judge(self._now())

    def judge(self, at: float) -> None:
        self._run.conclude(judge(self._run.evidence, at), at, dirty=True)

    def _apply(self, step: Step, at: float) -> None:
        run, record = self._run, self._run.session.record

        def shown() -> object:
            return run.evidence.protocol, run.evidence.tasks, record.conversation, record.usage

        run.record.protocol, before = msgspec.to_builtins(self._protocol), shown()
        if step.send:
            run.write([(0, b"".join(msgspec.json.encode(message) + b"\n" for message in step.send))])
        for fact in step.facts:
            if isinstance(fact, TurnEnded) and fact.outcome == "done" and run.agent.adapter.hides_failures:
                run.record.held_ending = fact
                self._on_held()
                continue
            self._advance(fact)
            run.note(fact, at, "protocol")
        if shown() != before:
            self.judge(at)

    def _advance(self, fact: Fact) -> None:
        record, evidence = self._run.record, self._run.evidence
        match fact:
            case Ready() if not evidence.ready:
                evidence.ready, evidence.protocol = True, Status("idle")
            case LaunchFailed():
                record.intent, record.failure = "fail", fact.reason
                self._run.ask_to_quit(firmly=True)
            case TurnStarted():
                evidence.protocol = Status("working")
            case TurnEnded():
                record.asking.clear()
                self._run.session.record.attention.owed = True  # It may have begun and ended in one step.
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
