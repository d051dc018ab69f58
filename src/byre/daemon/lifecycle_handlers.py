"""The operations that start a session, stop it, or move it to its next run."""

from msgspec import Struct, structs

from byre.api import parameters as p
from byre.api import results as r
from byre.daemon.dispatch import Caller
from byre.model.session import Session
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.sleep import Sleep
from byre.sessions.starting import Starting
from byre.sessions.supervisor import Supervisor
from byre.sessions.tidying import Tidying


class LifecycleHandlers(Struct):
    around: Surroundings
    supervisor: Supervisor
    sleep: Sleep
    starting: Starting
    tidying: Tidying

    async def sessions_new(self, params: p.New, caller: Caller) -> r.Noted:
        return _noted(*await self.starting.new(params, caller.pid, caller.notify))

    async def sessions_restart(self, params: p.Restart, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        entry.require_own("restart")
        await self.supervisor.restart(entry, params.origin, caller.notify, params.env)
        return entry.shown

    async def sessions_switch(self, params: p.Switch, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        await self.supervisor.switch(entry, params.to, params.force, params.origin, caller.notify)
        return entry.shown

    async def sessions_sleep(self, params: p.OneSession, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        await self.sleep.put_to_sleep(entry)
        return entry.shown

    async def sessions_fork(self, params: p.Fork, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        return (await self.supervisor.fork(entry, params.name, params.key, params.origin, caller.notify)).shown

    async def sessions_close(self, params: p.OneSession, caller: Caller) -> r.Noted:
        entry = self.around.registry.find(params.session)
        return _noted(entry, await self.tidying.close(entry))


def _noted(entry: Entry, notes: list[str]) -> r.Noted:
    return r.Noted(**structs.asdict(entry.shown), notes=tuple(notes))
