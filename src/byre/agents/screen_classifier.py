"""Turns what happens on a terminal into evidence. The daemon and `explain --replay` share it."""

from byre.agents.catalog import Agent
from byre.agents.confirmations import confirmation
from byre.model.evidence import Evidence
from byre.model.reports import Mark, StatusReport
from byre.model.verdict import Verdict, judge
from byre.terminal.emulator import Emulator

LOOK_EVERY = 0.1  # While output flows.
_LONGEST_FRAME = 1.0
_FIRST_PROMPT = 1.0  # A starting agent may show its prompt for a moment before it opens a dialog.
_STEADY = 0.3  # A working screen may lose its spinner for a moment. It must look idle for this long.


class ScreenClassifier:
    def __init__(self, evidence: Evidence, agent: Agent) -> None:
        self._evidence = evidence
        self._waiting_since: float | None = None
        self.follow(agent)

    def follow(self, agent: Agent) -> None:
        self._agent = agent
        self._evidence.has_rules = agent.rules is not None

    def mark(self, mark: Mark, at: float) -> None:
        apps = self._agent.adapter.apps
        # An agent that the agent started may reach the terminal too.
        if not (isinstance(mark, StatusReport) and apps and mark.app and mark.app not in apps):
            self._evidence.note_mark(mark, at)

    def look(self, emulator: Emulator, now: float) -> bool:
        """Read the screen. False if it is too early to tell, and so another look is needed."""
        rules, before = self._agent.rules, self._evidence.sighting
        if rules is None:
            # Line editors ask for bracketed paste when they show their prompt.
            self._evidence.ready = self._evidence.ready or (self._agent.is_shell and emulator.bracketed_paste)
            if now < self._evidence.typed_at + LOOK_EVERY:
                return False  # Reading the whole screen between two keys would delay the echo of the second.
            self._evidence.sighting = confirmation(emulator.view())
            return True
        if emulator.in_frame and self._waits(now, _LONGEST_FRAME):
            return False
        sighting = rules.judge(emulator.view())
        fading = before and (sighting is None or (before.activity == "working" and sighting.activity == "idle"))
        if fading and self._waits(now, _STEADY):
            return False
        opening = sighting and sighting.activity == "idle" and not self._evidence.ready
        if opening and self._waits(now, _FIRST_PROMPT):
            return False
        self._evidence.sighting, self._waiting_since = sighting, None
        return True

    def _waits(self, now: float, longest: float) -> bool:
        if self._waiting_since is None:
            self._waiting_since = now
        return now < self._waiting_since + longest

    def verdict(self, now: float) -> Verdict:
        verdict, ending = judge(self._evidence, now), self._evidence.ending
        if verdict.activity == "idle" and verdict.source != "report" and ending and ending.outcome == "failed":
            return Verdict("error", "turn", ending.error or "the turn failed", sure=verdict.sure, due=verdict.due)
        if verdict.activity in ("idle", "working"):
            self._evidence.ready = True
        return verdict
