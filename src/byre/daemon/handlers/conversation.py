"""The operations that read a session's conversation."""

import os

from msgspec import Struct

from byre.api import parameters as p
from byre.api import results as r
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.history.history import History
from byre.model.errors import ByreError
from byre.runs.runs import Runs
from byre.turns.conversation import Conversation
from byre.turns.turns import Turns


class ConversationHandlers(Struct):
    registry: Registry
    runs: Runs
    turns: Turns
    history: History

    def _of(self, params: p.OneSession) -> Conversation:
        session = self.registry.find(params.session)
        return Conversation(session, self.runs.agent_of(session), self.turns)

    async def sessions_last(self, params: p.OneSession, caller: Caller) -> r.Text:
        conversation = self._of(params)
        reply = await conversation.last_reply()
        conversation.session.mark_seen()
        return r.Text(reply)

    async def sessions_transcript(self, params: p.Transcript, caller: Caller) -> list[r.Passage]:
        return await self._of(params).passages(params.turns)

    async def sessions_conversation(self, params: p.ReadConversation, caller: Caller) -> r.ConversationPage:
        if params.before and params.after:
            raise ByreError("invalid", "give `before` or `after`, not both")
        if params.before:
            return await self._of(params).before(params.before, params.turns)
        if params.after:
            return await self._of(params).after(params.after, params.turns)
        return await self._of(params).latest(params.turns)

    async def history_read(self, params: p.ReadPast, caller: Caller) -> r.ConversationPage:
        try:
            conversation = self._of(params)
        except ByreError as error:
            if error.code != "not_found":
                raise
            client = (params.origin and params.origin.env) or os.environ
            return await self.history.read(params.session, client, params.turns, params.before)
        return await (
            conversation.before(params.before, params.turns) if params.before else conversation.latest(params.turns)
        )
