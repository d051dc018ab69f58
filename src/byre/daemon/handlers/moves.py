"""This machine's part in a move between machines, and its accounts."""

from msgspec import Struct

from byre.api import moves as m
from byre.api.parameters import Nothing
from byre.api.results import Noted
from byre.core.callers import login_origin
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.daemon.handlers.lifecycle import noted
from byre.model.account import Account
from byre.moves import parcel
from byre.moves.accounts import Accounts
from byre.moves.arrivals import Arrivals
from byre.moves.departures import Departures
from byre.workspaces.git_access import in_own_thread

_WHAT = "move a session"


class MoveHandlers(Struct):
    registry: Registry
    guard: GuardRail
    accounts: Accounts
    departures: Departures
    arrivals: Arrivals

    async def accounts_list(self, params: Nothing, caller: Caller) -> list[Account]:
        return self.accounts.all()

    async def moves_outline(self, params: m.AskOutline, caller: Caller) -> m.Outline:
        self.guard.require_person(caller, _WHAT)
        return await self.departures.outline(self.registry.find(params.session), params.origin)

    async def moves_check(self, params: m.Check, caller: Caller) -> m.Landing:
        self.guard.require_person(caller, _WHAT)
        origin = await login_origin(params.origin)
        admitted = await self.arrivals.entry.admit(params.outline, params.cwd, params.vouched, origin)
        return m.Landing(admitted.git.folder, admitted.commits)

    async def moves_pack(self, params: m.Pack, caller: Caller) -> m.Packed:
        self.guard.require_person(caller, _WHAT)
        return await self.departures.pack(params, caller.notify)

    async def moves_read(self, params: m.Piece, caller: Caller) -> bytes:
        self.guard.require_person(caller, _WHAT)
        return await in_own_thread(parcel.read_piece, self.departures.path(params.key), params.offset)

    async def moves_write(self, params: m.Piece, caller: Caller) -> None:
        self.guard.require_person(caller, _WHAT)
        await in_own_thread(parcel.write_piece, self.arrivals.path(params.key), params.offset, params.data)

    async def moves_unpack(self, params: m.Unpack, caller: Caller) -> None:
        self.guard.require_person(caller, _WHAT)
        await self.arrivals.unpack(params, await login_origin(params.origin), caller.notify)

    async def moves_release(self, params: m.OneMove, caller: Caller) -> bool:
        self.guard.require_person(caller, _WHAT)
        return await self.departures.release(params.key, params.origin)

    async def moves_land(self, params: m.OneMove, caller: Caller) -> Noted | None:
        self.guard.require_person(caller, _WHAT)
        session, notes = await self.arrivals.land(params.key, params.origin)
        return noted(session, notes) if session else None

    async def moves_leave(self, params: m.OneMove, caller: Caller) -> list[str]:
        self.guard.require_person(caller, _WHAT)
        return await self.departures.leave(params.key, params.origin)

    async def moves_abort(self, params: m.OneMove, caller: Caller) -> None:
        self.guard.require_person(caller, _WHAT)
        await self.departures.abort(params.key, params.origin)
        await self.arrivals.abort(params.key, params.origin)
