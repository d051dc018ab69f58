"""The event stream. An event is published only once it is committed, so its number is never given out twice."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator

import msgspec

from byre.model.events import Event
from byre.store.journal import Journal

_RECENT, _RECENT_BYTES = 256, 1 << 20
_PAGE, _PAGE_BYTES = 500, 256 << 10  # A reader that stalls holds one page. The event that fills it is part of it.


class _Stored(Event, frozen=True):
    data: msgspec.Raw


class Events:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.last = self.published = journal.last_id("events")
        self._recent: deque[Event] = deque()
        self._recent_bytes = 0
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
        self._recent_bytes = 0

    def _publish(self, event: Event) -> None:
        self._recent.append(event)
        self._recent_bytes += len(event.data)
        while len(self._recent) > _RECENT or self._recent_bytes - len(self._recent[0].data) > _RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popleft().data)
        self.published = event.seq
        self._news.set()
        self._news = asyncio.Event()

    async def page(self, since: int) -> list[Event]:
        """The next events after `since`, or one `reload` if they are no longer kept."""
        if since == self.published:
            return []
        if self._recent and self._recent[0].seq <= since + 1 <= self.published:
            events = [event for event in self._recent if event.seq > since]
            return events[: _fitting(since, [(event.seq, len(event.data)) for event in events])]
        rows = "FROM events WHERE id > ? AND id <= ?"
        sizes = await self._journal.query(f"SELECT id, length(body) {rows}", since, min(since + _PAGE, self.published))
        count = _fitting(since, sizes)
        bodies = await self._journal.query(f"SELECT body {rows}", since, since + count)
        if 0 < count == len(bodies):  # Unless they have just been pruned.
            return [msgspec.json.decode(body, type=_Stored) for (body,) in bodies]
        return [Event(self.published, time.time(), "reload", None, None, {})]

    async def follow(self, since: int) -> AsyncIterator[list[Event]]:
        while True:
            news = self._news
            if events := await self.page(since):
                since = events[-1].seq
                yield events
            else:
                await news.wait()


def _fitting(since: int, sizes: list[tuple[int, int]]) -> int:
    """How many of these events, each a number and a size, follow `since` with no gap and make one page."""
    count = total = 0
    for seq, size in sizes:
        if seq != since + count + 1 or total >= _PAGE_BYTES:
            break
        count, total = count + 1, total + size
    return count
