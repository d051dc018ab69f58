"""The operations that run a session's work, check it, and offer it as a pull request."""

import asyncio

from msgspec import Struct

from byre.agents.environment import is_text
from byre.api import parameters as p
from byre.api import shipping as s
from byre.core.callers import origin_of
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.lifecycle.companions import Companions, folder_of
from byre.lifecycle.sending import Sender
from byre.model.errors import ByreError
from byre.model.session import Session as SessionInfo
from byre.model.turn import Turn
from byre.model.workspace import Check
from byre.workspaces.checks import Checks, message_about
from byre.workspaces.publishing import Publisher
from byre.workspaces.running import Invocation, capture, environment_in


class ShippingHandlers(Struct):
    registry: Registry
    guard: GuardRail
    companions: Companions
    checks: Checks
    publisher: Publisher
    sender: Sender

    async def sessions_serve(self, params: s.Serve, caller: Caller) -> list[SessionInfo]:
        session, companions = self.registry.find(params.session), self.companions
        work = (
            companions.stop(session, params.name)
            if params.stop
            else companions.serve(session, params.name, params.origin)
        )
        return [service.shown for service in await work]

    async def sessions_shell(self, params: s.InSession, caller: Caller) -> SessionInfo:
        self.guard.require_person(caller, "open a shell in a session")
        return (await self.companions.shell(self.registry.find(params.session), params.origin)).shown

    async def sessions_surroundings(self, params: s.InSession, caller: Caller) -> s.Surroundings:
        self.guard.require_person(caller, "run a command with a session's environment")
        session = self.registry.find(params.session)
        cwd, env = await asyncio.to_thread(folder_of, session), await environment_in(session, params.origin)
        there = await self.checks.sandboxes.confined(Invocation("", cwd, env, 0), session, session.workspace)
        env = {name: value for name, value in there.env.items() if is_text(name + value)}
        return s.Surroundings(cwd, env | {"PWD": cwd}, tuple(there.prefix))

    async def sessions_exec(self, params: s.Exec, caller: Caller) -> s.Ran:
        there = await self.sessions_surroundings(params, caller)
        umask = self.registry.find(params.session).record.spec.umask
        return await capture(params.command, there, umask, params.timeout)

    async def sessions_check(self, params: s.RunCheck, caller: Caller) -> Check:
        session = self.registry.find(params.session)
        return await self.checks.check(session, origin_of(session, params.origin), caller.notify, params.timeout)

    async def sessions_checked(self, params: p.OneSession, caller: Caller) -> Check | None:
        if (record := self.registry.find(params.session).workspace) and record.check:
            await self.checks.changes.rescan(record)
        return record.check.result if record and record.check else None

    async def sessions_publish(self, params: s.Publish, caller: Caller) -> s.Published:
        return await self.publisher.publish(self.registry.find(params.session), params)

    async def sessions_send_back(self, params: s.SendBack, caller: Caller) -> Turn:
        self.guard.require_person(caller, "send a session its feedback")
        session = self.registry.find(params.session)
        if not session.holds_agent:
            raise ByreError("unsupported", f"nothing was sent: {session.name!r} is no agent, and would run the text")
        if params.what == "pull_request":
            text = await self.publisher.feedback(session)
        elif (check := await self.sessions_checked(params, caller)) and check.state == "failed":
            text = message_about(check)
        else:
            raise ByreError(
                "conflict", f"nothing was sent: no check has failed on the present files of {session.name!r}"
            )
        send = p.Send(session=session.id, text=text, key=params.key, origin=params.origin)
        return await self.sender.send(send, caller.pid, caller.notify)
