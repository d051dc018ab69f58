"""The operations on agents outside byre, and on background work."""

from msgspec import Struct

from byre.api import parameters as p
from byre.core.registry import Registry
from byre.core.session import Session
from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.model.job import Job
from byre.model.session import Session as SessionInfo
from byre.observing.adoption import Adoption
from byre.observing.observer import Observer
from byre.runs.jobs import Jobs
from byre.runs.runs import Runs


class ObservingHandlers(Struct):
    registry: Registry
    runs: Runs
    observer: Observer
    adoption: Adoption
    jobs: Jobs

    async def sessions_adopt(self, params: p.Adopt, caller: Caller) -> SessionInfo:
        await self.observer.catch_up(params.origin)
        session = self.registry.find(params.session)
        await self.adoption.adopt(session, params.origin, params.timeout, caller.notify)
        return session.shown

    async def sessions_focus(self, params: p.Focus, caller: Caller) -> SessionInfo:
        await self.observer.catch_up(params.origin)
        session = self.registry.find(params.session)
        if not session.is_running:
            raise ByreError("conflict", f"{session.name!r} is {session.state}", "`byre resume` starts it again")
        if (run := self.runs.observed(session)) is None:
            raise ByreError("unsupported", f"{session.name!r} runs inside byre, and has no pane", "use `byre attach`")
        await run.console.focus()
        session.mark_seen()
        return session.shown

    def _chosen(self, reference: str | None) -> list[Session]:
        return list(self.registry) if reference is None else [self.registry.find(reference)]

    async def jobs_list(self, params: p.Jobs, caller: Caller) -> list[Job]:
        return await self.jobs.of(self._chosen(params.session))

    async def jobs_stop(self, params: p.StopJob, caller: Caller) -> Job:
        return await self.jobs.stop(self._chosen(params.session), params.pid)

    async def jobs_lease(self, params: p.Lease, caller: Caller) -> Job:
        await self.observer.catch_up(params.origin)
        if params.session is not None:
            session: Session | None = self.registry.find(params.session)
        else:
            named = (params.origin and params.origin.env) or {}
            session = self.registry.containing(caller.pid) or self.registry.get(named.get("BYRE_SESSION", ""))
        if session is None:
            raise ByreError("invalid", "this is not inside a session", "name one with --session")
        return await self.jobs.lease(session, params.pid, params.description)
