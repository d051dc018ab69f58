"""The driver for an agent in a terminal. It types each message, and watches for what becomes of it.

A transcript says where a turn begins and ends: a typed turn is *bound* to the first prompt recorded after it. Without
one, the turn lasts until the session is idle again, and its reply is what the screen has gained. A terminal promises
nothing, so each phase has a time limit. None runs out while the agent's files may hold something unread.
"""

import re
from collections.abc import Callable

from byre.agents.cut_replies import is_recorded
from byre.model.facts import RequestOpened, Settlement
from byre.model.names import one_line
from byre.model.turn import TurnRecord, new_text, resembles
from byre.model.words import Outcome
from byre.runs.console import Console
from byre.runs.driver import Driver, Over, Progress

_READ_WITHIN = 120.0
_ACCEPTED_WITHIN = 30.0
_TRANSCRIPT_LAG = 5.0  # An agent that has been idle this long will write no ending to its transcript.
_SCREEN_QUIET = 1.5
_CUT_SHOWS_WITHIN = 1.0
_ENTER_AGAIN, _MOST_ENTERS = 1.0, 3
_LONGEST_FLICKER = 10.0
_LINES_BEFORE, _LINES_AFTER = 100, 2000


class Typist(Driver):
    needs_watching = True

    def __init__(self, console: Console, must_wait: Callable[[], str | None]) -> None:
        self._console = console
        self._must_wait = must_wait
        self._run = console.run
        self._session = console.run.session
        self._leftover = ""  # The start of a message that was cut short, and may be back in the input.
        self._sent_command = False  # The last message was one of the agent's own commands, which may open a panel.

    def check(self, message: str = "") -> None:
        self._console.require_keyboard()
        self._run.agent.adapter.pasteable(message)

    def obstacle(self) -> str | None:
        # Where byre sees no typing, what looks like its own message may be a person's draft.
        if self._leftover and self._console.sees_typing and self._console.holds(self._leftover):
            self._console.tap("C-c")
            self._leftover = ""
        if self._sent_command and self._console.sees_typing and self._console.shows_own_panel:
            self._console.tap("Escape")  # Only once: a second would open another menu.
            self._sent_command = False
        return self._console.obstacle() or self._must_wait() or self._still_loading()

    def _still_loading(self) -> str | None:
        """What is typed while it swaps an empty conversation for the resumed one is dropped."""
        run, sign = self._run, self._run.agent.adapter.resumed_when
        has_past = self._session.record.spoken or self._session.record.forked_from
        is_new = has_past and not (run.record.evidence.prompted_at or run.record.busy_at)
        if sign and is_new and self._session.clock.now() - self._session.since < _ACCEPTED_WITHIN:
            return None if re.search(sign, self._console.text(_LINES_AFTER)) else "it is loading its conversation"
        return None

    def refusal(self, message: str) -> str | None:
        return self._console.refusal(message)

    def hand_over(self, record: TurnRecord, message: str) -> None:
        record.screen_before = self._console.text(_LINES_BEFORE)
        self._console.submit(message)

    def is_start_of(self, record: TurnRecord, message: str, prompt: str, at: float) -> bool:
        # Agents rewrite prompts, so the text decides only if a person may have sent one since.
        typed_since = self._run.record.evidence.typed_at > record.written_at
        return at >= record.written_at and (not typed_since or resembles(message, prompt))

    def turn_over(self, message: str, outcome: Outcome) -> None:
        self._leftover = "" if outcome == "done" else message[:400]
        self._sent_command = message.startswith("/")

    def interrupt(self) -> None:
        self._console.tap(*self._run.agent.adapter.interrupt_keys)

    def settle(self, request: RequestOpened, settlement: Settlement | None) -> None:
        self._console.answer_hook(request, settlement)

    @property
    def reads_cut_replies(self) -> bool:
        return self._run.agent.adapter.cut_reply is not None

    def _cut_short(self, record: TurnRecord, said: str) -> Over | None:
        rule = self._run.agent.adapter.cut_reply
        shown = rule and rule.read(self._console.text(_LINES_AFTER))
        if shown is None and self._session.clock.now() - record.cut_at < _CUT_SHOWS_WITHIN:
            return None
        if not shown or is_recorded(shown, said):
            return Over("interrupted")
        record.turn.source, record.turn.omitted = "screen", True
        return Over("interrupted", shown)

    def watch(self, record: TurnRecord, message: str, said: list[str]) -> Progress:
        if record.cut_at:
            return self._cut_short(record, "".join(said))
        run, console = self._run, self._console
        began = max(record.written_at, run.caught_up_at)
        if console.is_writing:
            if not record.bound and self._session.clock.now() - began > _READ_WITHIN:
                return Over("failed", error="the program does not read its input; the message waits there")
            return None
        if run.verdict.activity in ("working", "blocked"):
            return "accepted"
        console.poll_soon()
        began = max(began, run.record.evidence.rhythm.prodded)
        adapter = run.agent.adapter
        transcribed = record.bound or bool(adapter.reader and (self._session.record.conversation or adapter.anonymous))
        # The agent's own commands, such as /clear, often leave nothing in its transcript.
        is_command = message.startswith("/") and not (record.bound or run.agent.is_plain)
        if is_command and (over := self._command_over(record, message)):
            return over
        if record.turn.phase == "written":
            return self._await_acceptance(record, message, began, by_output=is_command or not transcribed)
        at_prompt_since = max(began, self._session.since)
        # A slow agent may show its prompt for a while before it sets to work. Another may blink there for ever.
        quiet_since = max(at_prompt_since, min(console.last_output, at_prompt_since + _LONGEST_FLICKER))
        unproven = transcribed or (run.agent.rules is not None and self._session.since < record.written_at)
        patience = adapter.reader.patience if adapter.reader and record.bound else 0.0
        lag = _TRANSCRIPT_LAG + patience if unproven else _SCREEN_QUIET
        if run.polled_at - quiet_since > lag and not console.runs_a_command:
            return self._unannounced_end(record, message)
        return None

    def _command_over(self, record: TurnRecord, message: str) -> Over | None:
        agent, command = self._run.agent, message.split()[0]
        if complaint := agent.adapter.unknown_command:
            gained = new_text(record.screen_before, self._console.text(_LINES_BEFORE))
            if any(re.search(complaint, line) and command[:40] in line for line in gained.splitlines()):
                way_out = "to send it as text, put a word before it"
                return Over("failed", error=f"{agent.name} has no command {one_line(command)}; {way_out}")
        moved_on = record.conversation and self._session.record.conversation != record.conversation
        return Over("done") if moved_on else None

    def _await_acceptance(self, record: TurnRecord, message: str, began: float, *, by_output: bool) -> Progress:
        is_overdue = self._session.clock.now() - began > _ENTER_AGAIN
        if self._console.holds(message):
            # The message is never typed again, but a busy agent may have taken its Enter for part of the paste.
            if is_overdue and record.enters < _MOST_ENTERS:
                record.enters += 1
                self._console.tap("Enter")
        elif by_output and is_overdue and self._console.last_output > record.written_at:
            return "accepted"
        if self._run.polled_at - began > _ACCEPTED_WITHIN:
            return Over("failed", error="the agent never showed that it had the message; it was not typed again")
        return None

    def by_appearance(self, record: TurnRecord) -> Over:
        reply, record.turn.source = new_text(record.screen_before, self._console.text(_LINES_AFTER)), "screen"
        if self._run.verdict.activity == "error":
            return Over("failed", reply, self._run.verdict.reason)
        return Over("interrupted" if record.interrupting else "done", reply)

    def _unannounced_end(self, record: TurnRecord, message: str) -> Over:
        verdict = self._run.verdict
        if record.bound:
            return Over("failed", error=verdict.reason) if verdict.activity == "error" else Over("interrupted")
        over = self.by_appearance(record)
        if over.outcome != "failed" and message.startswith("/") and (draft := self._console.own_draft()):
            return Over("failed", over.reply, f"the command did not run: the agent's input holds {one_line(draft)!r}")
        return over
