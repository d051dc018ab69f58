"""The selected session's screen or conversation, live. Looking takes no seat, resizes nothing and wakes nobody."""

import asyncio
from functools import partial

from rich.text import Text

from byre.dashboard.background import background
from byre.dashboard.board import Event, Session, is_running
from byre.dashboard.facts import sentence
from byre.dashboard.lines import Lines, prose
from byre.dashboard.link import ask
from byre.dashboard.picture import fitted
from byre.dashboard.thread import Thread
from byre.model.errors import ByreError

_BETWEEN_FRAMES = 0.12
_BETWEEN_FRAMES_UNFOCUSED = 0.5
_SETTLES = 0.03  # A held arrow key must not load every screen on its way.
_TURNS = 5


class Preview(Lines):
    def __init__(self) -> None:
        super().__init__(id="preview", follows=True)
        self.prefers_conversation = False
        self._subject: tuple[object, ...] | None = None
        self._session: str | None = None
        self._events: asyncio.Queue[Event] | None = None

    def turn_to(self, session: Session | None, *, stale: bool) -> None:
        """While it is `stale`, its last picture stays."""
        talks = session is not None and (session["mode"] == "headless" or self.prefers_conversation)
        shown = session["id"] if session else None
        subject = (shown, talks, session["conversation"] if session and talks else None, stale)
        if subject == self._subject:
            return
        self.workers.cancel_node(self)
        if shown != self._session:
            self.say(Text("Its screen cannot be reached now." * stale, "dim"), afresh=True)
        self._subject, self._session, self._events = subject, shown, None
        if session and not stale:
            background(self, partial(self._follow, session, talks))

    def hear(self, event: Event) -> None:
        if event["type"] == "reload":
            self._subject = None
        elif self._events and event["session"] == self._session and event["type"].startswith("turn."):
            self._events.put_nowait(event)

    async def _follow(self, session: Session, talks: bool) -> None:
        await asyncio.sleep(_SETTLES)
        try:
            await (self._follow_conversation(session["id"]) if talks else self._follow_screen(session))
        except (ByreError, OSError) as error:
            self._subject = self._events = None  # The next change tries again.
            self.say(prose(sentence(str(error)), "dim"))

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
        events = self._events = asyncio.Queue()
        try:
            recorded = await ask("sessions.transcript", session=session, turns=_TURNS)
        except ByreError as error:
            if error.code != "unsupported":
                raise
            recorded = []  # Then the daemon has kept the events of all its turns.
        kept = await ask("turns.events", session=session)
        early = [events.get_nowait() for _ in range(events.qsize())]
        thread = Thread([(item["role"], item["text"], item["tool"]) for item in recorded], kept, early)
        while True:
            self.show(thread.lines)
            await self._pause()
            thread.take(await events.get())
            while not events.empty():
                thread.take(events.get_nowait())
