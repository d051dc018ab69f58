"""One session's turns: handing the next to its driver, and knowing which of the agent's words belong to which.

A turn is queued, then sent, then open once the agent has begun it. The steps before a turn are awaited before it is
sent, and those after it before the next one is. A turn that a person types cannot be held back, so its first steps
start as soon as byre learns of it.
"""

import secrets
from collections import deque
from collections.abc import Callable

from byre.core.events import Events
from byre.core.facts import Channel
from byre.core.session import Session
from byre.model.facts import Fact, Handled, Steered, Text, Thinking, ToolCall, ToolResult, TurnEnded, TurnStarted
from byre.model.names import one_line
from byre.model.records import CutOff
from byre.model.request import Request
from byre.model.turn import Turn, TurnRecord, resembles
from byre.model.words import Outcome
from byre.runs.driver import Over
from byre.runs.run import Run
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system.tasks import Alarm
from byre.turns import long_replies
from byre.turns.steps import StepRunner, TurnSteps, ended_at

_LOOK_AGAIN = 0.1
_LONGEST_TOOL_TEXT = 64 << 10  # In an event. The transcript has all of it.


class TurnQueue:
    def __init__(
        self,
        session: Session,
        runs: Runs,
        journal: Journal,
        events: Events,
        steps: TurnSteps,
        moved: Callable[[TurnRecord], None],
    ) -> None:
        self._session = session
        self._runs = runs
        self._journal = journal
        self._events = events
        self._steps = steps
        self._moved = moved
        self.queued: deque[TurnRecord] = deque()
        self.sent: TurnRecord | None = None  # Handed over, and not begun by the agent yet.
        self.open: TurnRecord | None = None  # The one that the agent's words belong to.
        self.messages: dict[str, str] = {}
        self.said: list[str] = []  # The open turn's newest message, so far.
        self._alarm = Alarm(session.tasks, self.advance)
        self._runner = StepRunner(session, self._step_done)
        self._prepared: TurnRecord | None = None  # The queued turn whose first steps have been started.
        # A turn is under way, whose last steps have not been started.
        self._owes_steps = session.is_working or session.record.owes_steps
        self._guest = session.record.run.guest  # The agent in a shell that the queued turns are meant for.

    @property
    def records(self) -> list[TurnRecord]:
        return [record for record in (self.open, self.sent, *self.queued) if record]

    @property
    def active(self) -> TurnRecord | None:
        return self.open or self.sent

    @property
    def is_empty(self) -> bool:
        return not (self.active or self.queued or self._owes_steps or self._runner.current)

    def add(self, record: TurnRecord, message: str, *, first: bool = False) -> None:
        self._follow_guest()
        self.queued.insert(0 if first else len(self.queued), record)
        self.messages[record.turn.id] = message
        self._journal.put("messages", record.turn.id, message.encode())
        self._announce("turn.queued", record)
        self.advance()

    async def prepared(self, record: TurnRecord) -> None:
        """A turn that only its first steps hold back has then been handed over, unless those are slow."""
        if self._prepared is record:
            await self._runner.finished()

    def take_over(self, record: TurnRecord, message: str, said: list[Text]) -> None:
        """A turn that the last daemon left."""
        self.messages[record.turn.id] = message
        if record.bound:
            self.open = record
        elif record.turn.phase == "queued":
            self.queued.append(record)
        else:
            self.sent = record
        for text in said:
            self._remember(text)
        self._owes_steps |= self.active is not None
        self._announce(None, record)

    def block_on(self, request: Request | None) -> None:
        if record := self.active:
            record.turn.request = request
            self._journal.put("open_turns", record.turn.id, record)
            self._moved(record)

    def _announce(self, type: str | None, record: TurnRecord) -> None:
        turn, sent, active = record.turn, self.sent, self.active
        if turn.phase != "ended":
            self._journal.put("open_turns", turn.id, record)
        if type:
            self._events.emit(type, self._session.id, long_replies.for_event(turn), turn.id)
        self._session.set_turns(
            turn,
            queued=len(self.queued) + (sent is not None and sent.turn.phase == "written"),
            active=active.turn.id if active else None,
            has_sent_turn=any(each.turn.origin == "byre" for each in (self.open, sent) if each),
        )
        self._moved(record)

    def end(self, record: TurnRecord, outcome: Outcome, reply: str = "", error: str = "", at: float = 0.0) -> None:
        """`at` is when the agent says that it ended."""
        turn, was_active = record.turn, record is self.active
        if record.cut_at:  # Whatever has ended the wait for its reply, the agent's word stands.
            outcome, error, at = "interrupted", "", record.cut_at
        if record is self.open:
            self.open, reply, self.said = None, reply or "".join(self.said), []
        elif record is self.sent:
            self.sent = None
        else:
            self.queued.remove(record)
        turn.phase, turn.outcome, turn.reply, turn.error = "ended", outcome, reply, error
        evidence = self._session.record.run.evidence
        if was_active and outcome == "failed" and evidence.ending and evidence.turn_at >= record.written_at:
            turn.limited = evidence.ending.limited
        if turn.limited:
            self._session.set_cut_off(CutOff(turn.id, record.deny_requests))
        turn.ended, turn.waiting, turn.request = self._session.clock.wall(), "", None
        if (message := self.messages.pop(turn.id, None)) is not None:
            if (run := self._runs.of(self._session)) and run.record.id == record.run:
                run.driver.turn_over(message, outcome)
            self._journal.delete("messages", turn.id)
        self._journal.delete("open_turns", turn.id)
        if was_active:
            self._finish_steps(turn, at)
        self._announce("turn.ended", record)
        long_replies.store(self._journal, turn)  # Last, when the pieces that it came in have been freed.

    def fail_queued(self, why: str) -> None:
        for record in list(self.queued):
            self.end(record, "failed", error=f"it was never sent: {why}")

    # Steps.

    def _start_steps(self, turn: Turn | None) -> None:
        """For a turn that byre did not send."""
        if not self._owes_steps:
            self._owes_steps, self._prepared = True, None
            self._session.owe_steps(True)
            self._runner.run(self._steps.before, turn)

    def _finish_steps(self, turn: Turn | None, at: float = 0.0) -> None:
        if self._owes_steps:
            self._owes_steps = False
            self._session.end_work(ended_at(self._session, at, turn))
            self._runner.run(self._steps.after, turn)

    def _step_done(self) -> None:
        if not (self._owes_steps or self._runner.current):
            self._session.owe_steps(False)
        self.advance()

    def _prepare(self, record: TurnRecord) -> None:
        def refuse(why: str) -> None:
            if record in self.queued:
                self.end(record, "failed", error=f"it was never sent: {why}")

        if self._prepared is not record:
            self._prepared = record
            self._runner.run(self._steps.before, record.turn, refuse)

    # The agent's words.

    def hear(self, fact: Fact, at: float, channel: Channel) -> None:
        if channel == "hook":
            if isinstance(fact, TurnStarted):
                self._accept()
        elif isinstance(fact, TurnStarted):
            self._begin(fact, at, channel)
        elif isinstance(fact, Steered | Handled):
            if (sent := self.sent) and at >= sent.written_at and resembles(self.messages[sent.turn.id], fact.prompt):
                # Our message fell into a turn that the agent had just begun, or was a command of the agent's own.
                self._begin(TurnStarted(fact.prompt), at, channel)
                if isinstance(fact, Handled):
                    self.end(sent, "done", fact.output)
        elif record := self.open:
            if isinstance(fact, TurnEnded):
                self._hear_end(fact, record, at)
            elif isinstance(fact, Text | Thinking | ToolCall | ToolResult):
                self._relay(fact, record)

    def _hear_end(self, fact: TurnEnded, record: TurnRecord, at: float) -> None:
        run = self._runs.of(self._session)
        if run and fact.unsure:
            self.end(record, *run.driver.by_appearance(record))
        elif run and fact.outcome == "interrupted" and run.driver.reads_cut_replies:
            record.cut_at = at
            self._journal.put("open_turns", record.turn.id, record)
            self._alarm.within(0)
        else:
            self.end(record, fact.outcome, fact.reply, fact.error, at)

    def _relay(self, fact: Text | Thinking | ToolCall | ToolResult, record: TurnRecord) -> None:
        data: dict[str, object]
        match fact:
            case Text():
                self._remember(fact)
                type, data = "turn.text", {"text": fact.text, "fresh": fact.fresh}
            case Thinking():
                type, data = "turn.thinking", {"text": fact.text}
            case ToolCall():
                type, data = "turn.tool_call", {"id": fact.id, "name": fact.name, "input": _clip(fact.input)}
            case ToolResult():
                type, data = "turn.tool_result", {"id": fact.id, "output": _clip(fact.output), "failed": fact.failed}
        self._events.emit(type, self._session.id, data, record.turn.id)

    def _remember(self, text: Text) -> None:
        if text.fresh:
            self.said.clear()
        self.said.append(text.text)

    def _accept(self) -> None:
        if self.sent and self.sent.turn.phase == "written":
            self.sent.turn.phase = "accepted"
            self._announce(None, self.sent)

    def _begin(self, fact: TurnStarted, at: float, channel: Channel) -> None:
        if self.open:
            self.end(self.open, "done", at=at)
        if self.sent and self._is_sent_turn(self.sent, fact, at):
            record, self.sent = self.sent, None
        else:
            turn = Turn(
                id=secrets.token_hex(8),
                session=self._session.id,
                origin="other",
                created=self._session.clock.to_wall(at),
            )
            turn.prompt = one_line(fact.prompt or "")
            record = TurnRecord(turn, self._events.last, self._session.record.run.id, at)
        record.bound, record.turn.phase = True, "accepted"
        record.turn.source = "protocol" if channel == "protocol" else "transcript"
        self.open = record
        if self._session.record.cut_off:
            self._session.set_cut_off(None)
        if (news := self._session.news) and resembles(news, fact.prompt or ""):
            self._session.tell_agent(None)
        self._start_steps(record.turn)
        self._announce("turn.started", record)

    def _is_sent_turn(self, sent: TurnRecord, fact: TurnStarted, at: float) -> bool:
        run, message = self._runs.of(self._session), self.messages[sent.turn.id]
        return bool(run and fact.prompt is not None and run.driver.is_start_of(sent, message, fact.prompt, at))

    # Moving on.

    def session_changed(self) -> None:
        session = self._session
        if self.active is None:
            # Of an agent without a transcript, only its state shows that a person has given it a turn.
            if not session.is_working:
                self._finish_steps(None)
            elif session.state == "working" and not self._runs.agent_of(session).adapter.reader:
                self._start_steps(None)
        if self.active or self.queued:
            self._alarm.within(0)

    def advance(self) -> None:
        self._alarm.cancel()
        self._end_orphans()
        run = self._runs.live(self._session)
        if run and run.is_current and (record := self.active):
            progress = run.driver.watch(record, self.messages.get(record.turn.id, ""), self.said)
            if isinstance(progress, Over):
                self.end(record, *progress)
            elif progress == "accepted":
                self._accept()
        if self.queued:
            self._hand_over(run)
        is_watching = self.active and run and run.driver.needs_watching and run.verdict.activity != "blocked"
        is_cut = self.open and self.open.cut_at
        if (self.queued or is_watching or is_cut) and (self._session.is_running or self._session.lock.locked()):
            self._alarm.within(_LOOK_AGAIN)

    def _end_orphans(self) -> None:
        run = self._session.record.run
        for record in (self.open, self.sent):
            if record and record.run != run.id:
                self.end(record, "failed", error="the agent was restarted")
            elif record and run.stop:
                words = f": {one_line(run.stderr[-600:], 600)}" if run.stderr.strip() else ""
                meant = run.intent in ("close", "restart")
                self.end(
                    record, "interrupted" if meant else "failed", error=f"the agent stopped ({run.stop.reason}){words}"
                )
        if run.stop and run.stop.state in ("ended", "error") and not self._session.lock.locked():
            self.fail_queued(f"the agent stopped ({run.stop.reason})")

    def _hand_over(self, run: Run | None) -> None:
        why = self._obstacle(run)
        self._follow_guest()  # Only now: looking for an obstacle may be what finds it gone.
        if not self.queued:
            return
        record, message = self.queued[0], self.messages[self.queued[0].turn.id]
        if why or not run:
            self._prepared = None  # Whatever happens meanwhile, its steps must see.
        elif refusal := run.driver.refusal(message):
            self.end(record, "failed", error=f"it was never sent: {refusal}")
            return
        else:
            self._prepare(record)
        if why or self._runner.current:
            self._explain_wait(why or (self._runner.is_slow and self._runner.current) or "")
            return
        assert run
        self.sent, self._prepared, self._owes_steps = self.queued.popleft(), None, True
        self._session.owe_steps(True)
        if (news := self._session.news) and self._session.holds_agent and not message.startswith("/"):
            message = self.messages[record.turn.id] = news + message
            self._journal.put("messages", record.turn.id, message.encode())
            self._session.tell_agent(None)
        record.run, record.written_at = run.record.id, self._session.clock.now()
        record.turn.phase, record.turn.waiting = "written", ""
        record.conversation = self._session.record.conversation
        # Committed together with the write, so that the next daemon finds both or neither.
        self._announce(None, record)
        run.driver.hand_over(record, message)

    def _explain_wait(self, why: str) -> None:
        for place, record in enumerate(self.queued):
            reason = "an earlier turn is not over" if place else why
            if record.turn.waiting != reason:
                record.turn.waiting = reason
                self._events.emit("turn.waiting", self._session.id, record.turn, record.turn.id)

    def _follow_guest(self) -> None:
        """A shell would run as a command what was meant for the agent in it."""
        run = self._session.record.run
        before, self._guest = self._guest, run.guest
        if before and before != run.guest and run.plain:
            self.fail_queued(f"{before} has left the shell")

    def _obstacle(self, run: Run | None) -> str | None:
        session = self._session
        if not session.is_running:
            return f"the session is {session.state}"
        if run and not run.is_current and session.state == "error":
            return session.shown.reason
        if run is None or not run.is_current or run.record.intent:
            return "the agent is being started or stopped"
        if session.record.unapproved:
            return "messages from another machine wait for your approval in the inbox"
        if session.holds:
            return session.holds[0]
        if self._journal.failure:
            return f"byre {self._journal.failure}"
        activity = run.verdict.activity
        if activity == "blocked":
            return f"the agent needs you first: {one_line(run.verdict.reason)}"
        if run.evidence.command and not self.active:
            return "a command is running"
        if self.active or activity == "working":
            return "an earlier turn is not over"
        if activity == "starting":
            return "the agent is starting"
        return "a usage limit holds the queue" if self.is_held else run.driver.obstacle()

    @property
    def is_held(self) -> bool:
        """After a usage limit nothing is sent, until a turn is queued once the limit has lifted."""
        evidence = self._session.record.run.evidence
        if not (evidence.ending and evidence.ending.limited):
            return False
        lifted = max(self._session.clock.to_wall(evidence.turn_at), evidence.ending.resets_at or 0.0)
        return not any(record.turn.created >= lifted for record in self.queued)


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST_TOOL_TEXT else text[:_LONGEST_TOOL_TEXT] + "…"
