"""The selected session's screen or conversation, live. Previewing neither attaches to it, resizes it nor wakes it."""

import asyncio
from functools import partial
from typing import Any

from rich.text import Text

from byre.client.async_channel import ask
from byre.dashboard.background import background
from byre.dashboard.board import Event, Session, is_running
from byre.dashboard.facts import sentence
from byre.dashboard.lines import Lines, prose
from byre.dashboard.passages import MOST_PASSAGES, conversation_lines
from byre.dashboard.picture import fitted
from byre.model.errors import ByreError, cause_of

_BETWEEN_FRAMES = 0.12
_BETWEEN_FRAMES_UNFOCUSED = 0.5
_DEBOUNCE = 0.03  # A held arrow key must not load every screen on its way.
_TURNS = 5


class Preview(Lines):
    def __init__(self) -> None:
        super().__init__(id="preview", follows=True)
        self.prefers_conversation = False
        self._subject: tuple[object, ...] | None = None
        self._session: str | None = None
        self._changed = asyncio.Event()

    def set_session(self, session: Session | None, *, stale: bool) -> None:
        """While it is `stale`, its last picture stays."""
        as_conversation = session is not None and (session["mode"] == "headless" or self.prefers_conversation)
        shown = session["id"] if session else None
        subject = (shown, as_conversation, session["conversation"] if session and as_conversation else None, stale)
        if subject == self._subject:
            return
        self.workers.cancel_node(self)
        if shown != self._session:
            self.say(Text("Its screen cannot be reached now." * stale, "dim"), afresh=True)
        self._subject, self._session = subject, shown
        if session and not stale:
            background(self, partial(self._follow, session, as_conversation))

    def hear(self, event: Event) -> None:
        if event["type"] == "reload":
            self._subject = None
        elif event["session"] == self._session:
            self._changed.set()

    async def _follow(self, session: Session, as_conversation: bool) -> None:
        await asyncio.sleep(_DEBOUNCE)
        try:
            await (self._follow_conversation(session["id"]) if as_conversation else self._follow_screen(session))
        except (ByreError, OSError) as error:
            self._subject = None  # The next change tries again.
            self.say(prose(sentence(cause_of(error)), "dim"))

    async def _pause(self) -> None:
        await asyncio.sleep(_BETWEEN_FRAMES if self.app.app_focus else _BETWEEN_FRAMES_UNFOCUSED)

    async def _follow_screen(self, session: Session) -> None:
        mark = None
        while True:
            picture = await ask("sessions.preview", session=session["id"], after=mark)
            mark = picture["mark"]
            if picture["rows"]:
                self.show(partial(fitted, picture["rows"], picture["cols"]))
            else:
                self.say(Text("Its screen is empty." if is_running(session) else "It left no screen.", "dim"))
            await self._pause()

    async def _follow_conversation(self, session: str) -> None:
        passages: list[dict[str, Any]] = []
        cursor = None
        while True:
            self._changed.clear()
            page = await ask("sessions.conversation", session=session, turns=_TURNS, after=cursor)
            passages = ((passages if page["continues"] else []) + page["passages"])[-MOST_PASSAGES:]
            cursor = page["next"]
            self.show(partial(conversation_lines, passages + page["live"]))
            await self._pause()
            await self._changed.wait()
