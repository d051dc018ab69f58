"""Sends each operation to the machine that it is about. Lists come from the mirrors, and wait for no host."""

import asyncio
from functools import partial
from itertools import chain
from typing import Any

from msgspec import Struct, structs

from byre.api import parameters as p
from byre.api import results as r
from byre.api.operations import OPERATIONS
from byre.api.tasks import OneTask
from byre.core.events import Events
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller, Handler, Table, table_of
from byre.daemon.guard_rail import GuardRail
from byre.daemon.hosts.calling import call
from byre.daemon.hosts.naming import REFERENCES
from byre.daemon.hosts.remote import OVERDUE_AFTER, Remote
from byre.daemon.hosts.remote_seat import RemoteSeat
from byre.daemon.hosts.roster import Roster
from byre.daemon.seat import Seat
from byre.model.errors import ByreError
from byre.model.history import Match
from byre.model.request import Request
from byre.model.session import Session as SessionInfo
from byre.runs.viewer import Viewer
from byre.system.tasks import TaskGroup


class Router(Struct):
    own: Table  # The handlers that know nothing of hosts.
    roster: Roster
    guard: GuardRail
    registry: Registry
    events: Events

    def handlers(self) -> dict[str, Handler]:
        return {name: partial(self._perform, name) for name in self.own} | table_of(self)

    def _locate(self, params: Struct) -> tuple[Remote | None, Any]:
        """The host that the parameters name, and the parameters as it knows them."""
        named = getattr(getattr(params, "create", None) or params, "host", None)
        remote = None if named is None else self.roster.named(named)
        for field in (*REFERENCES, *["task"] * isinstance(params, OneTask)):
            if isinstance(reference := getattr(params, field, None), str):
                host, there = self.roster.split(reference)
                if host and remote not in (None, host):
                    raise ByreError("invalid", f"{reference!r} is on {host.name}, and not on {named}")
                remote, params = remote or host, structs.replace(params, **{field: there})
        return remote, params

    async def _perform(self, name: str, params: Any, caller: Caller) -> Any:
        return await self.on(*self._locate(params), name, caller)

    async def on(self, remote: Remote | None, params: Any, name: str, caller: Caller) -> Any:
        if remote:
            self._offer(params, caller)
            return await call(remote, OPERATIONS[name], params, caller, self.guard.agent_behind(caller))
        try:
            return await self.own[name](params, caller)
        except ByreError as error:
            wanted = getattr(params, "session", None)
            host = next((session.host for session in self._mirrored() if session.name == wanted), None)
            if error.code != "not_found" or not host:
                raise
            raise ByreError(error.code, f"there is no session {wanted!r} here; try {f'{host}/{wanted}'!r}") from None

    def _offer(self, params: object, caller: Caller) -> None:
        if caller.connection and (origin := getattr(params, "origin", None)) and origin.env:
            for remote in self.roster:
                remote.offer(origin.env)

    def _mirrored(self) -> list[SessionInfo]:
        return [
            session
            for remote in self.roster
            for session in sorted(remote.mirror.sessions.values(), key=lambda session: session.order)
        ]

    def warn(self, caller: Caller) -> None:
        for remote in self.roster:
            if not remote.is_up:
                caller.notify("warning", f"{remote.full_status}; what is shown of it is as last known")

    def by_host(self, references: list[str]) -> dict[Remote | None, list[str]]:
        groups: dict[Remote | None, list[str]] = {}
        for remote, there in map(self.roster.split, references):
            groups.setdefault(remote, []).append(there)
        return groups

    # Operations that span machines.

    async def sessions_list(self, params: p.List, caller: Caller) -> list[SessionInfo]:
        sessions: Any = await self.own["sessions.list"](params, caller)
        if params.under:  # A folder of this machine.
            return list(sessions)
        self._offer(params, caller)
        self.warn(caller)
        states = params.states
        mirrored = [s for s in self._mirrored() if (s.state in states if states else params.all or s.is_listed)]
        return [*sessions, *mirrored]

    async def requests_list(self, params: p.Nothing, caller: Caller) -> list[Request]:
        requests: Any = await self.own["requests.list"](params, caller)
        self.warn(caller)
        mirrored = [request for remote in self.roster for request in remote.mirror.requests.values()]
        return sorted([*requests, *mirrored], key=lambda request: request.created) if mirrored else list(requests)

    async def history_search(self, params: p.Search, caller: Caller) -> list[Match]:
        remotes = [] if params.under else list(self.roster)  # That is a folder of this machine.
        tasks = TaskGroup()
        searches = [tasks.spawn(self._search_on(remote, params, caller)) for remote in remotes]
        try:
            own: Any = await self.own["history.search"](params, caller)
            found = [*own, *chain.from_iterable(await asyncio.gather(*searches))]
        finally:
            tasks.cancel()
        return sorted(found, key=lambda match: -match.updated)[: params.limit]

    async def _search_on(self, remote: Remote, params: p.Search, caller: Caller) -> list[Match]:
        """It is waited for only as long as it is up."""
        limit = asyncio.timeout(None)

        def give_up() -> None:
            if not (remote.is_up or limit.expired()):
                limit.reschedule(0)

        try:
            if remote.is_up:
                async with limit:
                    with remote.watched(give_up):
                        return list(await self.on(remote, params, "history.search", caller))
        except TimeoutError:
            pass
        except ByreError as error:
            caller.notify("warning", f"{remote.name} was not searched: {error}")
            return []
        caller.notify("warning", f"{remote.full_status}, so it was not searched")
        return []

    async def sessions_show(self, params: p.OneSession, caller: Caller) -> Any:
        remote, there = self.roster.split(params.session)
        if remote is None:
            return await self._perform("sessions.show", params, caller)
        overdue = remote.tasks.later(OVERDUE_AFTER, lambda: caller.notify("warning", f"waiting for {remote.name}"))
        try:
            return await self._perform("sessions.show", params, caller)
        except ByreError:
            if remote.is_up:
                raise
        finally:
            overdue.cancel()
        return r.Details(**structs.asdict(remote.mirror.find(there)), args=[], transcript=None, resume_command=None)

    async def sessions_forget(self, params: p.Forget, caller: Caller) -> list[SessionInfo]:
        forgotten, groups = [], self.by_host(params.sessions)
        groups.setdefault(None, [])
        for remote, there in groups.items():
            part = p.Forget(sessions=there, lost=params.lost and not remote)
            forgotten += await self.on(remote, part, "sessions.forget", caller)
        return forgotten

    async def sessions_wait(self, params: p.Wait, caller: Caller) -> list[SessionInfo]:
        groups = self.by_host(params.sessions) or {None: []}
        tasks = TaskGroup()
        waits = [
            tasks.spawn(self.on(remote, structs.replace(params, sessions=there), "sessions.wait", caller))
            for remote, there in groups.items()
        ]
        try:
            if params.any:
                return await _first_to_succeed(waits)
            return [session for sessions in await asyncio.gather(*waits) for session in sessions]
        finally:
            tasks.cancel()

    async def events_follow(self, params: p.Follow, caller: Caller) -> None:
        session = None
        if params.session:
            remote, there = self.roster.split(params.session)
            session = remote.mirror.find(there).id if remote else self.registry.find(there).id
        since = self.events.published if params.since is None else params.since
        caller.notify("following", {"since": since, "session": session})
        async for events in self.events.follow(since):
            for event in events:
                if session is None or event.session in (session, None):
                    caller.notify("event", event)
            await caller.drain()

    def seat(self, reference: str, viewer: Viewer, caller: Caller) -> Seat:
        remote, there = self.roster.split(reference)
        if remote is None:
            return self.own.seat(reference, viewer, caller)
        return RemoteSeat(remote, remote.mirror.find(there), viewer, self.guard.agent_behind(caller))


async def _first_to_succeed(waits: list[asyncio.Task[list[SessionInfo]]]) -> list[SessionInfo]:
    failures: list[ByreError] = []
    for finished in asyncio.as_completed(waits):
        try:
            return await finished
        except ByreError as error:
            if error.code not in ("failed", "timeout"):
                raise
            failures.append(error)
    raise failures[-1]
