"""A run that is talked to as a person would: by reading its screen and typing. It is in a terminal, or observed."""

import asyncio
import re
from collections.abc import Sequence

from byre.agents.confirmations import confirmation
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.model.turn import new_text, resembles
from byre.sessions.run import Run
from byre.sessions.screen import Screen
from byre.system.clock import clock
from byre.terminal.keys import encode_keys, encode_paste

# Milliseconds. Agents take keys that come together for a paste, in which Enter is only a new line.
_BETWEEN_KEYS = 150
_BEFORE_ENTER = 50
LINES_BEFORE = 100  # Of the screen as it was before a turn.
_HANDS_OFF = 1.0  # A key takes a moment to show up as a draft.
_ORNAMENT = re.compile(r"^[^\w~/.\[(]+")  # Agents put a spinner before their title.


def plain_title(title: str) -> str:
    return one_line(_ORNAMENT.sub("", title))


class ScreenRun(Run):
    screen: Screen
    last_output = 0.0
    studied_at = 0.0  # All that its files held by then has been heard.

    @property
    def is_writing(self) -> bool:
        raise NotImplementedError

    def study_soon(self) -> None:
        raise NotImplementedError

    @property
    def runs_a_command(self) -> bool:
        return False

    def rest_soon(self) -> None:
        """Its screen has been read."""

    def require_keyboard(self) -> None:
        """Raises ByreError if nothing can be typed to the agent."""

    def refusal(self, text: str) -> str | None:
        """Why this message could not arrive whole and as one."""
        try:
            self.agent.adapter.pasteable(text)
        except ByreError as error:
            return str(error)
        return None

    def _note_input(self, *, submits: bool) -> None:
        self.evidence.note_typing(clock.now())
        self.record.drafting = not submits
        self._around.registry.seen(self.entry)

    def press(self, words: Sequence[str]) -> asyncio.Event:
        with self.screen as emulator:
            keys = encode_keys(emulator, words)
            if self.agent.rules and emulator.bracketed_paste:
                # A busy agent reads text and the Enter after it together, guesses at a paste, and submits nothing.
                texts = [
                    len(word) > 1 and word.isprintable() and key == word.encode()
                    for word, key in zip(words, keys, strict=True)
                ]
                keys = [
                    encode_paste(emulator, key.decode()) if text else key for key, text in zip(keys, texts, strict=True)
                ]
        self._note_input(submits=words[-1] in ("Enter", "C-c", "C-u", "C-m"))
        pause = 10 if self.agent.is_plain else _BETWEEN_KEYS
        return self.write([(pause if index else 0, key) for index, key in enumerate(keys)], stored=False)

    def obstacle(self) -> str | None:
        if not self.verdict.sure:
            return "its screen is not recognised"
        return "a command is running" if self.runs_a_command else self.draft_obstacle()

    def draft_obstacle(self) -> str | None:
        if self.is_writing or clock.now() - self.evidence.typed_at < _HANDS_OFF:
            return "somebody is typing"
        agent = self.agent
        with self.screen as emulator:
            view = emulator.view()
            draft, sighting = (agent.rules.draft(view), agent.rules.judge(view)) if agent.rules else (None, None)
        if sighting and sighting.activity == "blocked":  # An agent reports idle under its own menus.
            return "a menu is open"
        if agent.rules is None and confirmation(view):
            return "it asks a question"
        if draft or (draft is None and self.record.drafting):
            return "its input holds a draft"
        if draft is None and agent.rules and agent.rules.knows_input:
            return "its prompt is not on the screen"
        return None

    def at_stake(self) -> str | None:
        with self.screen as emulator:
            draft = self.agent.rules.draft(emulator.view()) if self.agent.rules else None
        has_draft = self.record.drafting if draft is None else draft
        return super().at_stake() or ("its input holds a draft" if has_draft else None)

    def prompt(self, text: str) -> None:
        with self.screen as emulator:
            paste, (enter,) = (
                encode_paste(emulator, self.agent.adapter.pasteable(text)),
                encode_keys(emulator, ["Enter"]),
            )
        self.evidence.prompted_at = clock.now()
        self.write([(0, paste), (_BEFORE_ENTER, enter)])

    def own_draft(self) -> str | None:
        """What the input holds, if nobody has typed since byre's last message."""
        rules, evidence = self.agent.rules, self.evidence
        with self.screen as emulator:
            return rules.draft(emulator.view()) if rules and evidence.typed_at < evidence.prompted_at else None

    def holds(self, message: str) -> bool:
        """Whether the input shows byre's own last message: an agent may miss the Enter, or put a message back."""
        draft = self.own_draft()
        return bool(draft and (resembles(message, draft) or draft.lower().startswith("[paste")))

    def dropped(self, message: str, screen_before: str) -> str | None:
        """Why a message that begins with a slash was neither run nor passed on, if the screen has come to say so."""
        if (complaint := self.agent.adapter.unknown_command) is None:
            return None
        command = message.split()[0]
        with self.screen as emulator:
            gained = new_text(screen_before, emulator.text(LINES_BEFORE))
        if any(complaint.search(line) and command[:40] in line for line in gained.splitlines()):
            return f"{self.agent.name} has no command {one_line(command)}; to send it as text, put a word before it"
        return None

    def tap(self, *words: str) -> None:
        """Keys that are byre's own doing, and no sign that a person is here."""
        with self.screen as emulator:
            keys = encode_keys(emulator, words)
        self.write([(_BETWEEN_KEYS if index else 0, key) for index, key in enumerate(keys)], stored=False)

    def interrupt(self) -> None:
        self.tap(*self.agent.adapter.interrupt_keys)
