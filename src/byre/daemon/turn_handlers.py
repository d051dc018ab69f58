"""The operations on turns, and on the requests that they wait on."""

import asyncio

from msgspec import Struct

from byre.api import parameters as p
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import require_person
from byre.model.request import Request
from byre.model.turn import Turn
from byre.sessions.requests import Requests
from byre.sessions.run import Surroundings
from byre.sessions.starting import Starting
from byre.sessions.tasks import spawn
from byre.sessions.turns import Turns, check_message


class TurnHandlers(Struct):
    around: Surroundings
    turns: Turns
    requests: Requests
    starting: Starting

    async def sessions_interrupt(self, params: p.OneSession, caller: Caller) -> Turn | None:
        entry = self.around.registry.find(params.session)
        if entry.record.state == "blocked" and entry.record.recipe.mode == "terminal":
            require_person(self.around, caller, "press keys in a session that waits for a person")
        return self.turns.interrupt(entry)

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
