"""The operations on a session's past turns."""

from msgspec import Struct

from byre.api import parameters as p
from byre.api import undo as u
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.undo.past import Past
from byre.undo.undoing import Undoer


class UndoHandlers(Struct):
    registry: Registry
    past: Past
    undoer: Undoer

    async def sessions_turns(self, params: p.OneSession, caller: Caller) -> list[u.TurnSummary]:
        return await self.past.summaries(self.registry.find(params.session))

    async def sessions_undo(self, params: u.Undo, caller: Caller) -> u.Undone:
        return await self.undoer.perform(self.registry.find(params.session), params)

    async def sessions_redo(self, params: u.Redo, caller: Caller) -> u.Undone:
        return await self.undoer.perform(self.registry.find(params.session), params)
