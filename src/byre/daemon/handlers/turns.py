"""The operations on turns, on the requests that they wait on, and on keys, which may answer those."""

import asyncio
import time
from collections.abc import Sequence

from msgspec import Struct, structs

from byre.api import parameters as p
from byre.api.results import Text
from byre.core.registry import Registry
from byre.daemon import expiry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.lifecycle.sending import Sender
from byre.model.errors import ByreError
from byre.model.request import Reply, Request
from byre.model.session import Session as SessionInfo
from byre.model.turn import LONGEST_MESSAGE, Turn
from byre.moves.consent import Consent
from byre.moves.limits import Limits
from byre.runs.runs import Runs
from byre.system.tasks import happens
from byre.turns.host_requests import HostRequests
from byre.turns.requests import Decision, Requests
from byre.turns.turns import Turns

_KEYS_TAKEN_WITHIN = 10.0


class TurnHandlers(Struct):
    registry: Registry
    runs: Runs
    guard: GuardRail
    turns: Turns
    requests: Requests
    hosts: HostRequests
    sender: Sender
    limits: Limits
    consent: Consent

    async def sessions_interrupt(self, params: p.Interrupt, caller: Caller) -> Turn | None:
        session = self.registry.find(params.session)
        if session.state == "blocked" and session.mode != "headless":
            self.guard.require_person(caller, "press keys in a session that waits for a person")
        expiry.require_fresh(params.stamp)
        if params.turn not in (None, session.shown.turn or ""):
            raise ByreError("conflict", f"nothing was interrupted: that turn of {session.name!r} is over")
        return self.turns.interrupt(session)

    async def sessions_stamp(self, params: p.OneSession, caller: Caller) -> float:
        self.registry.find(params.session)
        return time.time()

    async def sessions_keys(self, params: p.Keys, caller: Caller) -> SessionInfo:
        session = self.registry.find(params.session)
        if sum(map(len, params.keys)) > LONGEST_MESSAGE:
            raise ByreError("invalid", "keys may have 10 MiB in all")
        async with session.lock:
            console = run.console if (run := self.runs.live(session)) else None
        if session.mode == "headless":
            raise ByreError("unsupported", f"{session.name!r} is headless and has no keyboard", "use `byre send`")
        if console is None:
            raise ByreError("conflict", f"{session.name!r} is {session.state}", "`byre resume` starts it again")
        if session.state == "blocked":
            self.guard.require_person(caller, "press keys in a session that waits for a person")
        console.require_keyboard()
        expiry.require_fresh(params.stamp)
        if params.request is not None:
            self.requests.require_shown(session, console, params.request)
        if not await happens(console.press(params.keys), _KEYS_TAKEN_WITHIN + len(params.keys) / 5):
            raise ByreError("timeout", f"{session.name!r} is not reading its input; the keys wait until it does")
        return session.shown

    async def turns_send(self, params: p.Send, caller: Caller) -> Turn:
        turn = await self.sender.send(params, caller.pid, caller.notify)
        if not params.wait:
            return turn
        return await self._wait(turn, params.timeout, caller, through_requests=params.on_request != "return")

    async def turns_wait(self, params: p.WaitTurn, caller: Caller) -> Turn:
        turn = await self.turns.find(params.turn)
        through, at_reset = params.on_request == "wait", params.through_limits
        return await self._wait(turn, params.timeout, caller, through_requests=through, at_reset=at_reset)

    async def _wait(
        self, turn: Turn, timeout: float | None, caller: Caller, *, through_requests: bool, at_reset: bool = False
    ) -> Turn:
        """For a turn that meets a usage limit, the result is that of the turn which carries it on."""
        began = time.monotonic()

        def left() -> float | None:
            return None if timeout is None else max(0.0, began + timeout - time.monotonic())

        while (
            turn := await self.turns.wait(turn, left(), through_requests=through_requests, tell=caller.notify)
        ).limited:
            try:
                async with asyncio.timeout(left()):
                    later = await self.limits.successor(turn, at_reset=at_reset, tell=caller.notify)
            except TimeoutError:
                return structs.replace(turn, phase="accepted", outcome=None, ended=None)  # It is still to go on.
            if later is None:
                break
            turn = later
        return turn

    async def turns_cancel(self, params: p.OneTurn, caller: Caller) -> Turn:
        return await self.turns.cancel(params.turn)

    async def turns_message(self, params: p.OneTurn, caller: Caller) -> Text:
        return Text(await self.turns.message(params.turn))

    async def turns_confirm(self, params: p.SentKey, caller: Caller) -> Turn:
        return await self.turns.confirm(self.registry.find(params.session), params.key)

    async def requests_list(self, params: p.Nothing, caller: Caller) -> list[Request]:
        return self.requests.all()

    async def requests_approve(self, params: p.Approve, caller: Caller) -> Request:
        decision: Decision = "always" if params.always else "approve"
        return await self._settle(caller, params.request, decision, in_repository=params.repository)

    async def requests_deny(self, params: p.Deny, caller: Caller) -> Request:
        return await self._settle(caller, params.request, "deny", params.reason)

    async def requests_answer(self, params: p.Answer, caller: Caller) -> Request:
        return await self._settle(caller, params.request, "answer", texts=params.answers)

    async def _settle(
        self,
        caller: Caller,
        reference: str,
        decision: Decision,
        reason: str = "",
        texts: Sequence[str | Reply] = (),
        *,
        in_repository: bool = False,
    ) -> Request:
        self.guard.require_person(caller, "settle a request")
        if (record := await self.requests.find(reference)).request.address:
            return await self.hosts.settle(record, decision, in_repository=in_repository)
        if record.request.about == "arrival":
            return self.consent.settle(record, decision)
        if record.request.about == "limit":
            return await self.limits.settle(record, decision, texts, caller.notify)
        if in_repository:
            raise ByreError("unsupported", "only a sandbox's host can be allowed for a repository; leave that out")
        return await self.requests.settle(record, decision, reason, texts)
