"""The operations that start a session, stop it, or move it to its next run."""

from msgspec import Struct, structs

from byre.api import parameters as p
from byre.api import results as r
from byre.api.origin import Origin
from byre.api.workspaces import Close
from byre.core.registry import Registry
from byre.core.session import Session
from byre.core.signals import Signals
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.daemon.seat import LocalSeat, Seat
from byre.lifecycle.sending import Sender
from byre.lifecycle.sleep import Sleep
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.lifecycle.switching import switch
from byre.model.session import Session as SessionInfo
from byre.moves.agents import AgentMoves
from byre.runs.runs import Runs
from byre.runs.viewer import Viewer
from byre.workspaces.cleanup import WorktreeCleanup


class LifecycleHandlers(Struct):
    registry: Registry
    runs: Runs
    signals: Signals
    supervisor: Supervisor
    sleep: Sleep
    sender: Sender
    cleanup: WorktreeCleanup
    guard: GuardRail
    moves: AgentMoves

    def seat(self, reference: str, viewer: Viewer, caller: Caller) -> Seat:
        """At a session of this machine, which is woken if it sleeps."""

        async def wake(session: Session, origin: Origin | None) -> None:
            if session.state == "asleep":
                await self.supervisor.start(session, Reason(origin, caller.notify))

        return LocalSeat(self.registry.find(reference), viewer, self.runs, wake)

    async def sessions_new(self, params: p.New, caller: Caller) -> r.Noted:
        async with self.sender.claim(params.key) as repeated:
            started = noted(*await self.sender.new(params, caller.pid, caller.notify))
        return structs.replace(started, repeated=repeated)

    async def sessions_restart(self, params: p.Restart, caller: Caller) -> SessionInfo:
        session = self.registry.find(params.session)
        session.require_own("restart")
        await self.supervisor.start(session, Reason(params.origin, caller.notify, params.env, replaces=True))
        return session.shown

    async def sessions_switch(self, params: p.Switch, caller: Caller) -> r.Noted:
        session = self.registry.find(params.session)
        reason = Reason(params.origin, caller.notify, mode=params.to)
        if params.agent is None:
            await switch(session, reason, self.supervisor, self.signals, force=params.force)
            return noted(session, [])
        self.guard.require_person(caller, "give a conversation to another account or agent")
        return noted(session, await self.moves.switch(session, params.agent, reason, force=params.force))

    async def sessions_sleep(self, params: p.OneSession, caller: Caller) -> SessionInfo:
        session = self.registry.find(params.session)
        await self.sleep.put_to_sleep(session)
        return session.shown

    async def sessions_fork(self, params: p.Fork, caller: Caller) -> r.Noted:
        session = self.registry.find(params.session)
        if params.agent is None or params.agent == session.shown.agent:
            return noted(await self.supervisor.fork(session, params.name, params.key, params.origin, caller.notify), [])
        self.guard.require_person(caller, "give a conversation to another account or agent")
        reason = Reason(params.origin, caller.notify)
        return noted(*await self.moves.fork(session, params.agent, params.name, params.key, reason))

    async def sessions_close(self, params: Close, caller: Caller) -> r.Noted:
        session = self.registry.find(params.session)
        return noted(session, await self.cleanup.close(session, discard=params.discard))


def noted(session: Session, notes: list[str]) -> r.Noted:
    return r.Noted(**structs.asdict(session.shown), notes=tuple(notes))
