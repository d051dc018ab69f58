"""An agent's screen and keyboard, used as a person would use them: in byre's own terminal, or in a pane."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from byre.agents.catalog import Agent
from byre.agents.confirmations import confirmation
from byre.core.session import EnterPressed, Session
from byre.model.errors import ByreError
from byre.model.facts import RequestOpened, Settlement
from byre.model.names import one_line
from byre.model.records import RunRecord
from byre.model.turn import resembles
from byre.model.verdict import Verdict
from byre.runs.dialogs import Dialog, read_dialog
from byre.runs.screen import Screen
from byre.terminal.keys import encode_keys, encode_paste

# Milliseconds. Agents take keys that come together for a paste, in which Enter is only a new line.
_BETWEEN_KEYS = 150
_BEFORE_ENTER = 50
_KEY_SHOWS_WITHIN = 1.0  # A key takes a moment to show up as a draft.
_KEY_ANSWERED_WITHIN = 5.0
_PASTE_START = b"\x1b[200~"
_ORNAMENT = re.compile(r"^[^\w~/.\[(]+")  # Agents put a spinner before their title.


def plain_title(title: str) -> str:
    return one_line(_ORNAMENT.sub("", title))


class Owner(Protocol):
    """The run that a console belongs to."""

    session: Session
    record: RunRecord
    verdict: Verdict
    caught_up_at: float
    polled_at: float

    @property
    def agent(self) -> Agent: ...


class Console(ABC):
    sees_typing = True  # All that a person types comes through byre.

    def __init__(self, run: Owner, screen: Screen) -> None:
        self.run = run
        self.screen = screen
        self.last_output = 0.0
        self.last_message = ""  # The start of the one that byre typed last.
        self._evidence = run.record.evidence
        self._clock = run.session.clock

    @abstractmethod
    def write(self, parts: list[tuple[int, bytes]], *, stored: bool) -> asyncio.Event:
        """Each part is milliseconds to pause, and bytes. The event is set once all have reached the program."""

    @property
    @abstractmethod
    def is_writing(self) -> bool: ...

    @abstractmethod
    def require_keyboard(self) -> None:
        """Raise ByreError if nothing can be typed to the agent."""

    @abstractmethod
    def poll_soon(self) -> None:
        """Have the agent's files read."""

    @property
    def runs_a_command(self) -> bool:
        return False

    def answer_hook(self, request: RequestOpened, settlement: Settlement | None) -> None:  # noqa: B027
        """Release the hook that waits on a request, where requests come by hooks."""

    # Reading.

    async def refresh(self) -> None:  # noqa: B027
        """Bring the screen up to date."""

    def text(self, lines: int | None) -> str:
        with self.screen as emulator:
            return emulator.text(lines)

    def dialog(self) -> Dialog:
        run = self.run
        with self.screen as emulator:
            return read_dialog(
                emulator.view(), run.agent.rules, run.record.reason, by_screen=run.verdict.source == "screen"
            )

    def draft(self) -> str | None:
        """What the agent's input holds, or None if that cannot be seen."""
        rules = self.run.agent.rules
        with self.screen as emulator:
            return rules.draft(emulator.view()) if rules else None

    @property
    def has_draft(self) -> bool:
        return self._counts_as_draft(self.draft())

    def _counts_as_draft(self, shown: str | None) -> bool:
        return self.run.record.drafting if shown is None else bool(shown)

    def own_draft(self) -> str | None:
        """The draft, if nobody has typed since byre's last message."""
        return self.draft() if self._evidence.typed_at < self._evidence.prompted_at else None

    def holds(self, message: str) -> bool:
        """Whether the input shows byre's own last message: an agent may miss the Enter, or put a message back."""
        draft = self.own_draft()
        return bool(draft and (resembles(message, draft) or draft.lower().startswith("[paste")))

    @property
    def is_being_typed_in(self) -> bool:
        return self.is_writing or self._clock.now() - self._evidence.typed_at < _KEY_SHOWS_WITHIN

    @property
    def is_at_rest(self) -> bool:
        """Whether the screen can be trusted to show what a key would meet."""
        typed_at, now = self._evidence.typed_at, self._clock.now()
        is_unanswered = typed_at > self.last_output and now - typed_at < _KEY_ANSWERED_WITHIN
        return self.run.caught_up_at > 0 and not (self.is_being_typed_in or is_unanswered)

    @property
    def shows_own_panel(self) -> bool:
        """A panel that asks nothing is open, and nobody has typed since byre's last message."""
        rules = self.run.agent.rules
        with self.screen as emulator:
            sighting = rules.judge(emulator.view()) if rules else None
        return bool(sighting and sighting.rule == "panel") and self._evidence.typed_at < self._evidence.prompted_at

    def obstacle(self) -> str | None:
        """Why a message that was typed now would not be taken as one."""
        if not self.run.verdict.sure:
            return "its screen is not recognised"
        if self.runs_a_command:
            return "a command is running"
        return "somebody is typing" if self.is_being_typed_in else self.input_obstacle()

    def input_obstacle(self) -> str | None:
        rules = self.run.agent.rules
        with self.screen as emulator:
            view = emulator.view()
        if rules and (sighting := rules.judge(view)) and sighting.activity == "blocked":
            return "a menu is open"  # An agent reports idle under its own menus.
        if rules is None and confirmation(view):
            return "it asks a question"
        draft = rules.draft(view) if rules else None
        if self._counts_as_draft(draft):
            return "its input holds a draft"
        if rules and rules.knows_input and draft is None:
            return "its prompt is not on the screen"
        return None

    def refusal(self, message: str) -> str | None:
        try:
            self.run.agent.adapter.pasteable(message)
        except ByreError as error:
            return str(error)
        return None

    # Typing.

    def note_input(self, *, submits: bool) -> None:
        self._evidence.note_typing(self._clock.now())
        if submits and self.run.record.drafting:
            self._note_spoken()
        self.run.record.drafting = not submits
        self.run.session.mark_seen()
        if submits:
            self.run.session.signal(EnterPressed)

    def news_before(self, typed: bytes) -> bytes:
        """What the agent must hear, as a paste, if a person begins a message with these keys. They see it there."""
        session = self.run.session
        begins = typed.removeprefix(_PASTE_START)[:1]
        if session.has_typed_news or not (begins.isalpha() or begins > b"\x7f") or not session.holds_agent:
            return b""
        if self.run.verdict.activity != "idle" or self.draft() != "" or self.input_obstacle():
            return b""
        session.has_typed_news = True
        with self.screen as emulator:
            return encode_paste(emulator, session.news) if emulator.bracketed_paste else b""

    def _note_spoken(self) -> None:
        """Of an agent that is known only by its output, a quick turn leaves no other sign."""
        agent = self.run.agent
        self.run.session.record.spoken |= not (agent.is_plain or agent.adapter.reader)

    def press(self, words: Sequence[str]) -> asyncio.Event:
        with self.screen as emulator:
            keys = encode_keys(emulator, words)
            if self.run.agent.rules and emulator.bracketed_paste:
                # A busy agent reads text and the Enter after it together, guesses at a paste, and submits nothing.
                texts = [
                    len(word) > 1 and word.isprintable() and key == word.encode()
                    for word, key in zip(words, keys, strict=True)
                ]
                keys = [
                    encode_paste(emulator, key.decode()) if text else key for key, text in zip(keys, texts, strict=True)
                ]
        if self.run.session.record.untold and len(words[0]) > 1 and (news := self.news_before(keys[0])):
            keys.insert(0, news)
        self.note_input(submits=words[-1] in ("Enter", "C-c", "C-u", "C-m"))
        pause = 10 if self.run.agent.is_plain else _BETWEEN_KEYS
        return self.write([(pause if index else 0, key) for index, key in enumerate(keys)], stored=False)

    def tap(self, *words: str) -> asyncio.Event:
        """Keys that are byre's own doing, and no sign that a person is here."""
        with self.screen as emulator:
            keys = encode_keys(emulator, words)
        return self.write([(_BETWEEN_KEYS if index else 0, key) for index, key in enumerate(keys)], stored=False)

    def type_text(self, text: str, *, pasted: bool) -> asyncio.Event:
        with self.screen as emulator:
            typed = encode_paste(emulator, text) if pasted else "".join(filter(str.isprintable, text)).encode()
        return self.write([(0, typed)], stored=False)

    def submit(self, message: str) -> None:
        with self.screen as emulator:
            paste = encode_paste(emulator, self.run.agent.adapter.pasteable(message))
            (enter,) = encode_keys(emulator, ["Enter"])
        self._evidence.prompted_at, self.last_message = self._clock.now(), message[:400]
        self._note_spoken()
        self.write([(0, paste), (_BEFORE_ENTER, enter)], stored=True)
