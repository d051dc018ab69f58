"""The operations that find a session or a conversation again, and bring it back."""

import os

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.api import parameters as p
from byre.api import results as r
from byre.core.callers import environment_of, login_origin
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.history.history import History
from byre.lifecycle.forgetting import Forgetter
from byre.lifecycle.restore import Restorer, is_restorable
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.model.errors import ByreError
from byre.model.history import Match, Query
from byre.model.session import Session as SessionInfo
from byre.observing.observer import Observer
from byre.tasks.scheduler import Scheduler


class RestoreHandlers(Struct):
    registry: Registry
    configuration: Configuration
    forgetter: Forgetter
    supervisor: Supervisor
    restorer: Restorer
    history: History
    observer: Observer
    guard: GuardRail
    scheduler: Scheduler

    async def sessions_resume(self, params: p.Resume, caller: Caller) -> SessionInfo:
        await self.observer.record_deaths()
        await self.history.collect_lost()
        origin = await login_origin(params.origin)
        try:
            session = self.registry.find(params.session)
        except ByreError as error:
            if error.code != "not_found":
                raise
            session = await self.history.import_conversation(params.session, await environment_of(origin))
        session.require_own("resume")
        await self.supervisor.start(session, Reason(origin, caller.notify, params.env))
        return session.shown

    async def sessions_restore(self, params: p.Restore, caller: Caller) -> list[r.Restoration]:
        await self.observer.catch_up(params.origin)
        await self.observer.record_deaths()
        await self.history.collect_lost()
        if not params.dry_run and params.origin and params.origin.env and not self.guard.agent_behind(caller):
            self.scheduler.offer(params.origin.env)
        return await self.restorer.restore(params, caller.notify)

    async def sessions_forget(self, params: p.Forget, caller: Caller) -> list[SessionInfo]:
        await self.observer.record_deaths()
        await self.history.collect_lost()
        sessions = [self.registry.find(reference) for reference in params.sessions]
        sessions += [session for session in self.registry if params.lost and is_restorable(session)]
        for session in sessions:
            await self.forgetter.forget(session)
        return [session.shown for session in sessions]

    async def history_search(self, params: p.Search, caller: Caller) -> list[Match]:
        for agent in params.agents:
            self.configuration.catalog.get(agent)
        query = Query(params.words, tuple(params.agents), params.under, params.since, limit=params.limit)
        return await self.history.search(query, (params.origin and params.origin.env) or os.environ, caller.notify)
