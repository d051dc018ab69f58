"""One session's turns: handing the next to the agent, and knowing which of the agent's words belong to which.

A headless protocol says exactly where a turn begins and ends. In a terminal the transcript does: a written turn
is *bound* to the first prompt recorded after the write. Without either, the turn lasts until the session is idle
again, and its reply is what the screen has gained.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Callable

from byre.model.facts import Fact, Handled, Steered, Text, Thinking, ToolCall, ToolResult, TurnEnded, TurnStarted
from byre.model.names import one_line
from byre.model.turn import Turn, TurnRecord, new_text, resembles
from byre.model.words import Outcome
from byre.sessions.events import Events
from byre.sessions.registry import Channel, Entry, Registry
from byre.sessions.screen_run import LINES_BEFORE, ScreenRun
from byre.store.journal import Journal
from byre.system.clock import clock

_LOOK_AGAIN = 0.1
_READ_WITHIN = 120.0
_ACCEPTED_WITHIN = 30.0
_TRANSCRIPT_LAG = 5.0  # An agent that has been idle this long will write no ending to its transcript.
_SCREEN_QUIET = 1.5
_ENTER_AGAIN, _MOST_ENTERS = 1.0, 3
_LONGEST_STIRRING = 10.0
_LONGEST_TOOL_TEXT = 64 << 10  # In an event. The transcript has all of it.
_LINES_AFTER = 2000


class TurnQueue:
    def __init__(
        self, entry: Entry, registry: Registry, journal: Journal, events: Events, moved: Callable[[TurnRecord], None]
    ) -> None:
        self._entry = entry
        self._registry = registry
        self._journal = journal
        self._events = events
        self._moved = moved
        self.queued: deque[TurnRecord] = deque()
        self.sent: TurnRecord | None = None  # Written, and not bound yet.
        self.open: TurnRecord | None = None  # The one that the agent's words belong to.
        self.messages: dict[str, str] = {}
        self.said: list[str] = []  # The open turn's newest message, so far.
        self._timer: asyncio.Handle | None = None
        self._caught_up_at = 0.0
        self._leftover = ""  # The start of a message that was cut short, and may be back in the input.
        self._guest = entry.record.run.guest  # The agent in a shell that the queued turns are meant for.

    @property
    def records(self) -> list[TurnRecord]:
        return [record for record in (self.open, self.sent, *self.queued) if record]

    @property
    def active(self) -> TurnRecord | None:
        return self.open or self.sent

    def add(self, record: TurnRecord, message: str, *, first: bool = False) -> None:
        self._follow_guest()
        self.queued.insert(0 if first else len(self.queued), record)
        self.messages[record.turn.id] = message
        self._journal.put("messages", record.turn.id, message.encode())
        self._announce("turn.queued", record)
        self.advance()

    def _announce(self, type: str | None, record: TurnRecord) -> None:
        turn, entry = record.turn, self._entry
        if turn.phase != "ended":
            self._journal.put("open_turns", turn.id, record)
        if type:
            self._events.emit(type, entry.id, turn, turn.id)
        self.count()
        self._registry.changed(entry)
        self._moved(record)

    def count(self) -> None:
        self._entry.queued = len(self.queued) + (self.sent is not None and self.sent.turn.phase == "written")
        self._entry.turn = self.active.turn.id if self.active else None
        self._entry.in_turn = any(record.turn.origin == "byre" for record in (self.open, self.sent) if record)

    def end(self, record: TurnRecord, outcome: Outcome, reply: str = "", error: str = "") -> None:
        turn = record.turn
        if record is self.open:
            self.open, reply, self.said = None, reply or "".join(self.said), []
        elif record is self.sent:
            self.sent = None
        else:
            self.queued.remove(record)
        turn.phase, turn.outcome, turn.reply, turn.error, turn.ended = "ended", outcome, reply, error, time.time()
        turn.waiting, turn.request = "", None
        if reply:
            self._entry.record.last_turn = turn.id
        if (message := self.messages.pop(turn.id, None)) is not None:
            if record.written_at:
                self._leftover = "" if outcome == "done" else message[:400]
            self._journal.delete("messages", turn.id)
        self._journal.delete("open_turns", turn.id)
        self._journal.put("ended_turns", turn.id, turn)
        self._announce("turn.ended", record)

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
                self.end(record, fact.outcome, fact.reply, fact.error)
            elif isinstance(fact, Text | Thinking | ToolCall | ToolResult):
                self._relay(fact, record)

    def _relay(self, fact: Text | Thinking | ToolCall | ToolResult, record: TurnRecord) -> None:
        data: dict[str, object]
        match fact:
            case Text():
                self.remember(fact)
                type, data = "turn.text", {"text": fact.text, "fresh": fact.fresh}
            case Thinking():
                type, data = "turn.thinking", {"text": fact.text}
            case ToolCall():
                type, data = "turn.tool_call", {"id": fact.id, "name": fact.name, "input": _clip(fact.input)}
            case ToolResult():
                type, data = "turn.tool_result", {"id": fact.id, "output": _clip(fact.output), "failed": fact.failed}
        self._events.emit(type, self._entry.id, data, record.turn.id)

    def remember(self, text: Text) -> None:
        if text.fresh:
            self.said.clear()
        self.said.append(text.text)

    def _accept(self) -> None:
        if self.sent and self.sent.turn.phase == "written":
            self.sent.turn.phase = "accepted"
            self._announce(None, self.sent)

    def _begin(self, fact: TurnStarted, at: float, channel: Channel) -> None:
        if self.open:
            self.end(self.open, "done")
        if self.sent and self._is_sent_turn(self.sent, fact, at, channel):
            record, self.sent = self.sent, None
        else:
            turn = Turn(id=secrets.token_hex(8), session=self._entry.id, origin="other", created=clock.to_wall(at))
            turn.prompt = one_line(fact.prompt or "")
            record = TurnRecord(turn, self._events.last, self._entry.record.run.id, at)
        record.bound, record.turn.phase = True, "accepted"
        record.turn.source = "protocol" if channel == "protocol" else "transcript"
        self.open = record
        self._announce("turn.started", record)

    def _is_sent_turn(self, sent: TurnRecord, fact: TurnStarted, at: float, channel: Channel) -> bool:
        if fact.prompt is None or channel == "protocol":
            return fact.prompt is not None
        # Agents rewrite prompts, so the text decides only if a person may have sent one since.
        typed_since = self._entry.record.run.evidence.typed_at > sent.written_at
        return at >= sent.written_at and (not typed_since or resembles(self.messages[sent.turn.id], fact.prompt))

    # Moving on.

    def advance_soon(self) -> None:
        if self.active or self.queued:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_soon(self.advance)

    def advance(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, run = None, self._entry.run
        self._end_orphans()
        current = run is not None and run.current and self._entry.is_running
        self._caught_up_at = (self._caught_up_at or clock.now()) if current else 0.0
        if current and isinstance(run, ScreenRun):
            self._watch(run)
        if self.queued:
            self._hand_over()
        waits = self.queued or (self.active and isinstance(run, ScreenRun) and run.verdict.activity != "blocked")
        if waits and self._entry.is_running and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LOOK_AGAIN, self.advance)

    def _end_orphans(self) -> None:
        run = self._entry.record.run
        for record in (self.open, self.sent):
            if record and record.run != run.id:
                self.end(record, "failed", error="the agent was restarted")
            elif record and run.stop:
                words = f": {one_line(run.stderr[-600:], 600)}" if run.stderr.strip() else ""
                meant = run.intent in ("close", "restart")
                self.end(
                    record, "interrupted" if meant else "failed", error=f"the agent stopped ({run.stop.reason}){words}"
                )
        if run.stop and run.stop.state in ("ended", "error") and not self._entry.lock.locked():
            for record in list(self.queued):
                self.end(record, "failed", error=f"it was never sent: the agent stopped ({run.stop.reason})")
        elif run.stop and self.queued and self._entry.lock.locked():
            self._timer = asyncio.get_running_loop().call_later(_LOOK_AGAIN, self.advance)

    def _watch(self, run: ScreenRun) -> None:
        """Nothing in a terminal is promised, so each phase has a way out. None is taken while files may be unread."""
        record, activity = self.active, run.verdict.activity
        if record is None:
            return
        if run.is_writing:
            if not record.bound and clock.now() - max(record.written_at, self._caught_up_at) > _READ_WITHIN:
                self.end(record, "failed", error="the program does not read its input; the message waits there")
            return
        began = max(record.written_at, self._caught_up_at, run.evidence.rhythm.prodded)
        if activity in ("working", "blocked"):
            self._accept()
            return
        agent = run.agent
        run.study_soon()
        followed = record.bound or bool(agent.adapter.reader and self._entry.record.conversation)
        at_prompt_since = max(began, self._entry.since)
        # A slow agent may show its prompt for a while before it sets to work. Another may blink there for ever.
        quiet_since = max(at_prompt_since, min(run.last_output, at_prompt_since + _LONGEST_STIRRING))
        unproven = followed or (agent.rules is not None and self._entry.since < record.written_at)
        message = self.messages.get(record.turn.id, "")
        # The agent's own commands, such as /clear, often leave nothing in its transcript.
        is_command = message.startswith("/") and not (record.bound or agent.is_plain)
        if is_command and (refusal := run.dropped(message, record.screen_before)):
            self.end(record, "failed", error=refusal)
            return
        if is_command and self._entry.record.conversation not in (None, record.conversation) and record.conversation:
            self.end(record, "done")
            return
        if record.turn.phase == "written" and run.holds(message):
            # The message is never typed again, but a busy agent may have taken its Enter for part of the paste.
            if record.enters < _MOST_ENTERS and clock.now() - began > _ENTER_AGAIN:
                record.enters += 1
                run.tap("Enter")
        elif (
            (is_command or not followed) and run.last_output > record.written_at and clock.now() - began > _ENTER_AGAIN
        ):
            self._accept()
        if record.turn.phase == "written":
            if run.studied_at - began > _ACCEPTED_WITHIN:
                self.end(
                    record, "failed", error="the agent never showed that it had the message; it was not typed again"
                )
        elif run.studied_at - quiet_since > (_TRANSCRIPT_LAG if unproven else _SCREEN_QUIET) and not run.runs_a_command:
            self._end_unannounced(run, record)

    def _end_unannounced(self, run: ScreenRun, record: TurnRecord) -> None:
        reply, message = "", self.messages.get(record.turn.id, "")
        if not record.bound:
            with run.screen as emulator:
                reply, record.turn.source = new_text(record.screen_before, emulator.text(_LINES_AFTER)), "screen"
        if run.verdict.activity == "error":
            self.end(record, "failed", reply, run.verdict.reason)
        elif not record.bound and message.startswith("/") and (draft := run.own_draft()):
            self.end(record, "failed", reply, f"the command did not run: the agent's input holds {one_line(draft)!r}")
        else:
            self.end(record, "interrupted" if record.bound or record.interrupting else "done", reply)

    def _hand_over(self) -> None:
        why = self._obstacle()
        self._follow_guest()  # Only now: looking for an obstacle may be what finds it gone.
        if not self.queued:
            return
        record, run = self.queued[0], self._entry.run
        if why:
            for place, waiting in enumerate(self.queued):
                reason = "an earlier turn is not over" if place else why
                if waiting.turn.waiting != reason:
                    waiting.turn.waiting = reason
                    self._events.emit("turn.waiting", self._entry.id, waiting.turn, waiting.turn.id)
            return
        assert run
        message = self.messages[record.turn.id]
        if isinstance(run, ScreenRun):
            if refusal := run.refusal(message):
                self.end(record, "failed", error=f"it was never sent: {refusal}")
                return
            with run.screen as emulator:
                record.screen_before = emulator.text(LINES_BEFORE)
        self.sent = self.queued.popleft()
        record.run, record.written_at = run.record.id, clock.now()
        record.turn.phase, record.turn.waiting = "written", ""
        record.conversation = self._entry.record.conversation
        # Committed together with the write, so that the next daemon finds both or neither.
        self._announce(None, record)
        run.prompt(message)

    def _follow_guest(self) -> None:
        """A shell would run as a command what was meant for the agent in it."""
        run = self._entry.record.run
        before, self._guest = self._guest, run.guest
        if before and before != run.guest and run.plain:
            for record in list(self.queued):
                self.end(record, "failed", error=f"it was never sent: {before} has left the shell")

    def _obstacle(self) -> str | None:
        entry, run = self._entry, self._entry.run
        if not entry.is_running:
            return f"the session is {entry.record.state}"
        if run and not run.current and entry.record.state == "error":
            return entry.shown.reason
        if run is None or not run.current or run.record.intent:
            return "the agent is being started or stopped"
        if entry.holds:
            return entry.holds[0]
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
        if self.is_held:
            return "a usage limit holds the queue"
        # In somebody else's pane byre sees no typing, so what looks like its own message may be a person's draft.
        if self._leftover and isinstance(run, ScreenRun) and not entry.is_observed and run.holds(self._leftover):
            run.tap("C-c")
            self._leftover = ""
        return run.obstacle()

    @property
    def is_held(self) -> bool:
        """After a usage limit nothing is sent, until a turn is queued once the limit has lifted."""
        evidence = self._entry.record.run.evidence
        if not (evidence.ending and evidence.ending.limited):
            return False
        lifted = max(clock.to_wall(evidence.turn_at), evidence.ending.resets_at or 0.0)
        return not any(record.turn.created >= lifted for record in self.queued)


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST_TOOL_TEXT else text[:_LONGEST_TOOL_TEXT] + "…"
