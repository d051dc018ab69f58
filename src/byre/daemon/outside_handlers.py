"""The operations on agents outside byre, and on background work."""

import asyncio

from msgspec import Struct

from byre.api import parameters as p
from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.model.job import Job
from byre.model.session import Session
from byre.sessions.adoption import Adoption
from byre.sessions.jobs import Jobs
from byre.sessions.observed_run import ObservedRun
from byre.sessions.observer import Observer
from byre.sessions.registry import Entry, Registry


class OutsideHandlers(Struct):
    registry: Registry
    observer: Observer
    adoption: Adoption
    jobs: Jobs

    async def sessions_adopt(self, params: p.Adopt, caller: Caller) -> Session:
        await self.observer.catch_up(params.origin)
        entry = self.registry.find(params.session)
        await self.adoption.adopt(entry, params.origin, params.timeout)
        return entry.shown

    async def sessions_focus(self, params: p.Focus, caller: Caller) -> Session:
        await self.observer.catch_up(params.origin)
        entry = self.registry.find(params.session)
        if not entry.is_running:
            raise ByreError("conflict", f"{entry.name!r} is {entry.record.state}; `byre resume` starts it again")
        if not isinstance(entry.run, ObservedRun):
            raise ByreError("unsupported", f"{entry.name!r} runs inside byre, and has no pane; use `byre attach`")
        host, pane = entry.run.require_pane()
        await asyncio.to_thread(host.focus, pane)
        self.registry.seen(entry)
        return entry.shown

    def _chosen(self, reference: str | None) -> list[Entry]:
        return list(self.registry) if reference is None else [self.registry.find(reference)]

    async def jobs_list(self, params: p.Jobs, caller: Caller) -> list[Job]:
        return await self.jobs.of(self._chosen(params.session))

    async def jobs_stop(self, params: p.StopJob, caller: Caller) -> Job:
        return await self.jobs.stop(self._chosen(params.session), params.pid)

    async def jobs_lease(self, params: p.Lease, caller: Caller) -> Job:
        await self.observer.catch_up(params.origin)
        if params.session is not None:
            entry: Entry | None = self.registry.find(params.session)
        else:
            named = (params.origin and params.origin.env) or {}
            entry = self.registry.containing(caller.pid) or self.registry.get(named.get("BYRE_SESSION", ""))
        if entry is None:
            raise ByreError("invalid", "this is not inside a session; name one with --session")
        return await self.jobs.lease(entry, params.pid, params.description)
