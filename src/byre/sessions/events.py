"""The event stream. An event is published only once it is committed, so its number is never given out twice."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator

import msgspec

from byre.model.events import Event
from byre.store.journal import Journal

_RECENT = 256
_PAGE = 500


class Events:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.last = self.published = journal.last_id("events")
        self._recent: deque[Event] = deque(maxlen=_RECENT)
        self._news = asyncio.Event()

    def emit(self, type: str, session: str | None, data: object, turn: str | None = None) -> None:
        self.last += 1
        # Encoded now: `data` may change before anybody reads the event.
        event = Event(self.last, time.time(), type, session, turn, msgspec.Raw(msgspec.json.encode(data)))
        self._journal.put("events", event.seq, event)
        self._journal.after(lambda: self._publish(event))

    def skip(self, count: int) -> None:
        """Leave a hole, so that a client that saw events since lost is told to reload."""
        self.last = self.published = self.last + count
        self._recent.clear()

    def _publish(self, event: Event) -> None:
        self._recent.append(event)
        self.published = event.seq
        self._news.set()
        self._news = asyncio.Event()

    async def page(self, since: int) -> list[Event]:
        """The next events after `since`, or one `reload` if they are no longer kept."""
        if since == self.published:
            return []
        if self._recent and self._recent[0].seq <= since + 1 <= self.published:
            return [event for event in self._recent if event.seq > since]
        rows = await self._journal.query(
            "SELECT id, body FROM events WHERE id > ? AND id <= ? AND id <= ?", since, since + _PAGE, self.published
        )
        if rows and rows[0][0] == since + 1:
            return [msgspec.json.decode(body, type=Event) for _, body in rows]
        return [Event(self.published, time.time(), "reload", None, None, {})]

    async def follow(self, since: int) -> AsyncIterator[list[Event]]:
        while True:
            news = self._news
            if events := await self.page(since):
                since = events[-1].seq
                yield events
            else:
                await news.wait()
