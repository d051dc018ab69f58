"""The operations that find a session or a conversation again, and bring it back."""

import os

from msgspec import Struct

from byre.api import parameters as p
from byre.api import results as r
from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.model.history import Match, Query
from byre.model.session import Session
from byre.sessions.history import History
from byre.sessions.observer import Observer
from byre.sessions.planning import environment_of, login_origin
from byre.sessions.restore import Restorer, is_restorable
from byre.sessions.run import Surroundings
from byre.sessions.supervisor import Supervisor


class RestoreHandlers(Struct):
    around: Surroundings
    supervisor: Supervisor
    restorer: Restorer
    history: History
    observer: Observer

    async def sessions_resume(self, params: p.Resume, caller: Caller) -> Session:
        await self.observer.record_deaths()
        await self.history.collect_lost()
        origin = await login_origin(params.origin)
        try:
            entry = self.around.registry.find(params.session)
        except ByreError as error:
            if error.code != "not_found":
                raise
            entry = await self.history.take_up(params.session, await environment_of(origin))
        entry.require_own("resume")
        await self.supervisor.revive(entry, origin, caller.notify, params.env)
        return entry.shown

    async def sessions_restore(self, params: p.Restore, caller: Caller) -> list[r.Restoration]:
        await self.observer.catch_up(params.origin)
        await self.observer.record_deaths()
        await self.history.collect_lost()
        return await self.restorer.restore(params, caller.notify)

    async def sessions_forget(self, params: p.Forget, caller: Caller) -> list[Session]:
        await self.observer.record_deaths()
        await self.history.collect_lost()
        entries = [self.around.registry.find(reference) for reference in params.sessions]
        entries += [entry for entry in self.around.registry if params.lost and is_restorable(entry)]
        for entry in entries:
            await self.restorer.forget(entry)
        return [entry.shown for entry in entries]

    async def history_search(self, params: p.Search, caller: Caller) -> list[Match]:
        for agent in params.agents:
            self.around.configuration.catalog.get(agent)
        query = Query(params.words, tuple(params.agents), params.under, params.since, limit=params.limit)
        return await self.history.search(query, (params.origin and params.origin.env) or os.environ, caller.notify)
