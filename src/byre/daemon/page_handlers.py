"""The operations that a page needs and a command line does not: arranging the list, and catching up with a turn."""

import msgspec
from msgspec import Struct

from byre.api import parameters as p
from byre.daemon.dispatch import Caller
from byre.model.events import Event
from byre.model.session import Session
from byre.sessions import reading
from byre.sessions.listing import move
from byre.sessions.run import Surroundings
from byre.sessions.turns import Turns

_TURN_EVENTS = """
    SELECT body FROM events WHERE id >= ? AND json_extract(CAST(body AS TEXT), '$.session') = ?
    AND json_extract(CAST(body AS TEXT), '$.type') LIKE 'turn.%' ORDER BY id
"""


class PageHandlers(Struct):
    around: Surroundings
    turns: Turns

    async def sessions_colour(self, params: p.Paint, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        entry.record.colour = params.colour
        self.around.registry.changed(entry, durable=True)
        return entry.shown

    async def sessions_move(self, params: p.Move, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        move(self.around.registry, entry, params.to)
        return entry.shown

    async def sessions_seen(self, params: p.OneSession, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        self.around.registry.seen(entry)
        return entry.shown

    async def turns_events(self, params: p.OneSession, caller: Caller) -> list[Event]:
        entry, journal = self.around.registry.find(params.session), self.around.journal
        since = 0
        if reading.agent_of(entry, self.around.configuration.catalog).adapter.reader:
            if not (unended := self.turns.queue(entry).records):
                return []
            since = min(record.order for record in unended)
        await journal.committed()
        return [msgspec.json.decode(body, type=Event) for (body,) in await journal.query(_TURN_EVENTS, since, entry.id)]
