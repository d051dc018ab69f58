"""A sandbox's requests to reach a host. One stays open after its program has given up, so that a retry can succeed."""

import asyncio
from collections import defaultdict

from msgspec import Struct, field

from byre.agents.configuration import Configuration
from byre.agents.trust import root_of
from byre.config.addresses import parse_address
from byre.config.repository import own_settings
from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.model.errors import ByreError
from byre.model.records import Boundary
from byre.model.request import Request, RequestRecord
from byre.sandbox import grants
from byre.sandbox.warden.policy import matches
from byre.system.paths import Home
from byre.turns.requests import Decision, Requests
from byre.turns.turns import Turns

MOST_OPEN = 10  # For one session. Further hosts are refused meanwhile.


class HostRequests(Struct):
    home: Home
    registry: Registry
    configuration: Configuration
    turns: Turns
    requests: Requests
    _waiting: defaultdict[str, set[asyncio.Future[bool]]] = field(default_factory=lambda: defaultdict(set))

    def start(self) -> None:
        """Whoever still waits asks again."""
        for session in self.registry:
            if session.record.run.reaching:
                self._show(session)

    async def reach(self, session: Session, address: str) -> bool:
        """Whether the session may. It waits for a person if nobody has said."""
        if await self._is_allowed(session, address):
            return True
        if (decided := session.record.run.hosts.get(address)) is not None:
            return decided
        listed, active = self.requests.for_hosts(session), self.turns.queue(session).active
        record = next((each for each in listed if each.request.address == address), None)
        if (active and active.deny_requests) or (record is None and len(listed) >= MOST_OPEN):
            return False
        record = record or self.requests.add_for_host(session, address)
        waiting = self._waiting[record.request.id]
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        waiting.add(answer)
        try:
            self._show(session)
            return await answer
        finally:
            waiting.discard(answer)
            if not waiting:
                self._waiting.pop(record.request.id, None)
            self._show(session)

    async def _is_allowed(self, session: Session, address: str) -> bool:
        def look(boundary: Boundary) -> bool:
            listed = [*settings.sandbox.hosts, *own_settings(root := root_of(boundary.folder), settings).hosts]
            return matches(
                [*filter(None, map(parse_address, listed)), *grants.granted(self.home, root)], host, port or 443
            )

        if (parsed := parse_address(address)) is None or "*" in address or not session.record.spec.sandbox:
            raise ByreError("invalid", f"{address!r} is no host")
        (host, port), settings = parsed, self.configuration.settings
        return await asyncio.to_thread(look, session.record.spec.sandbox)

    def _show(self, session: Session) -> None:
        awaited = (each.request for each in self.requests.for_hosts(session) if self._waiting.get(each.request.id))
        if not session.is_removed and session.set_reaching(tuple(request.address or "" for request in awaited)):
            self.requests.tell_turn(session)
            self.on_changed(Changed(session))

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        for record in self.requests.for_hosts(session) if session.record.spec.sandbox else ():
            is_over = record.run != session.record.run.id or not session.is_running
            if is_over and not (record.closed or self._waiting.get(record.request.id)):
                self.requests.close(session, record, "stale: the run that asked has stopped")

    async def settle(self, record: RequestRecord, decision: Decision, *, in_repository: bool) -> Request:
        request, session = record.request, self.registry.get(record.request.session)
        assert session and session.record.spec.sandbox and request.address
        if decision == "answer":
            raise ByreError("invalid", "this asks for approval", f"use `byre approve {request.id}` or `byre deny`")
        if decision == "always" and in_repository:
            raise ByreError("invalid", "choose either this repository or always")
        if is_lasting := decision == "always" or in_repository:
            grants.grant(
                self.home, request.address, root_of(session.record.spec.sandbox.folder) if in_repository else None
            )
        else:
            session.decide_host(request.address, decision == "approve")
        self._close(session, record, "denied" if decision == "deny" else "approved" + " for good" * is_lasting)
        for other in self.requests.records if is_lasting else ():
            asker = self.registry.get(other.request.session) if other.request.address == request.address else None
            if asker and await self._is_allowed(asker, request.address) and not other.closed:
                self._close(asker, other, "approved for good")
        return request

    def _close(self, session: Session, record: RequestRecord, how: str) -> None:
        self.requests.close(session, record, how)
        for answer in self._waiting.get(record.request.id, ()):
            if not answer.done():
                answer.set_result(how != "denied")
        self._show(session)
