"""The operations on turns, on the requests that they wait on, and on keys, which may answer those."""

import asyncio

from msgspec import Struct

from byre.api import parameters as p
from byre.daemon import expiry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import require_person
from byre.model.errors import ByreError
from byre.model.request import Request
from byre.model.session import Session
from byre.model.turn import LONGEST_MESSAGE, Turn
from byre.sessions.requests import Requests
from byre.sessions.run import Surroundings
from byre.sessions.screen_run import ScreenRun
from byre.sessions.starting import Starting
from byre.sessions.tasks import happens, spawn
from byre.sessions.turns import Turns, check_message

_KEYS_TAKEN_WITHIN = 10.0


class TurnHandlers(Struct):
    around: Surroundings
    turns: Turns
    requests: Requests
    starting: Starting

    async def sessions_interrupt(self, params: p.Interrupt, caller: Caller) -> Turn | None:
        entry = self.around.registry.find(params.session)
        if entry.record.state == "blocked" and entry.record.recipe.mode != "headless":
            require_person(self.around, caller, "press keys in a session that waits for a person")
        expiry.require_fresh(params.stamp)
        if params.turn not in (None, entry.shown.turn or ""):
            raise ByreError("conflict", f"nothing was interrupted: that turn of {entry.name!r} is over")
        return self.turns.interrupt(entry)

    async def sessions_stamp(self, params: p.OneSession, caller: Caller) -> float:
        self.around.registry.find(params.session)
        return expiry.stamp()

    async def sessions_keys(self, params: p.Keys, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        if sum(map(len, params.keys)) > LONGEST_MESSAGE:
            raise ByreError("invalid", "keys may have 10 MiB in all")
        async with entry.lock:
            run = entry.run
        if entry.record.recipe.mode == "headless":
            raise ByreError("unsupported", f"{entry.name!r} is headless and has no keyboard; use `byre send`")
        if not (isinstance(run, ScreenRun) and entry.is_running):
            raise ByreError("conflict", f"{entry.name!r} is {entry.record.state}; `byre resume` starts it again")
        if entry.record.state == "blocked":
            require_person(self.around, caller, "press keys in a session that waits for a person")
        run.require_keyboard()
        expiry.require_fresh(params.stamp)
        if params.request is not None:
            self.requests.require_shown(entry, run, params.request)
        if not await happens(run.press(params.keys), _KEYS_TAKEN_WITHIN + len(params.keys) / 5):
            raise ByreError("timeout", f"{entry.name!r} is not reading its input; the keys wait until it does")
        return entry.shown

    async def turns_send(self, params: p.Send, caller: Caller) -> Turn:
        check_message(params.text)
        # A caller that hangs up gives up the wait, but never leaves a session half started.
        turn = await asyncio.shield(spawn(self.starting.send(params, caller.pid, caller.notify)))
        if not params.wait:
            return turn
        through = params.on_request != "return"
        return await self.turns.wait(turn, params.timeout, through_requests=through, tell=caller.notify)

    async def turns_wait(self, params: p.WaitTurn, caller: Caller) -> Turn:
        turn = await self.turns.find(params.turn)
        return await self.turns.wait(
            turn, params.timeout, through_requests=params.on_request == "wait", tell=caller.notify
        )

    async def turns_cancel(self, params: p.OneTurn, caller: Caller) -> Turn:
        return await self.turns.cancel(params.turn)

    async def requests_list(self, params: p.Nothing, caller: Caller) -> list[Request]:
        return self.requests.all()

    async def requests_approve(self, params: p.Approve, caller: Caller) -> Request:
        require_person(self.around, caller, "settle a request")
        return await self.requests.settle(params.request, "always" if params.always else "approve")

    async def requests_deny(self, params: p.Deny, caller: Caller) -> Request:
        require_person(self.around, caller, "settle a request")
        return await self.requests.settle(params.request, "deny", reason=params.reason)

    async def requests_answer(self, params: p.Answer, caller: Caller) -> Request:
        require_person(self.around, caller, "settle a request")
        return await self.requests.settle(params.request, "answer", texts=params.answers)
