"""The operations that read a session's conversation."""

import msgspec
from msgspec import Struct

from byre.api import parameters as p
from byre.api import results as r
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.model.events import Event
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.turns import conversation
from byre.turns.turns import Turns

_TURN_EVENTS = """
    SELECT body FROM events WHERE id >= ? AND json_extract(CAST(body AS TEXT), '$.session') = ?
    AND json_extract(CAST(body AS TEXT), '$.type') LIKE 'turn.%' ORDER BY id
"""


class ConversationHandlers(Struct):
    registry: Registry
    runs: Runs
    journal: Journal
    turns: Turns

    async def sessions_last(self, params: p.OneSession, caller: Caller) -> r.Text:
        session = self.registry.find(params.session)
        reply = await self.turns.last_reply(session)
        if reply is None:
            reply = await conversation.last_reply(session, self.runs.agent_of(session))
        session.mark_seen()
        return r.Text(reply)

    async def sessions_transcript(self, params: p.Transcript, caller: Caller) -> list[r.Passage]:
        session = self.registry.find(params.session)
        return await conversation.conversation(session, self.runs.agent_of(session), params.turns)

    async def turns_events(self, params: p.OneSession, caller: Caller) -> list[Event]:
        session, journal = self.registry.find(params.session), self.journal
        since = 0
        if self.runs.agent_of(session).adapter.reader:
            if not (unended := self.turns.queue(session).records):
                return []
            since = min(record.order for record in unended)
        await journal.committed()
        return [
            msgspec.json.decode(body, type=Event) for (body,) in await journal.query(_TURN_EVENTS, since, session.id)
        ]
