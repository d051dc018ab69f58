"""A session's services and shells. Each is a session of its own, and so has a keeper, a screen and a way back."""

import asyncio
import os
from collections import defaultdict

from msgspec import Struct, field, structs

from byre.api.origin import Origin
from byre.api.parameters import New
from byre.config.repository import FILE
from byre.core.registry import Registry
from byre.core.session import Session
from byre.git.branch_names import numbered
from byre.git.program import some
from byre.lifecycle.forgetting import Forgetter
from byre.lifecycle.supervisor import Supervisor
from byre.model.errors import ByreError
from byre.model.names import LONGEST_NAME
from byre.runs.runs import Runs
from byre.workspaces.commands import Commands, places_of
from byre.workspaces.running import environment_in
from byre.workspaces.workspaces import Workspaces


class Companions(Struct):
    registry: Registry
    runs: Runs
    workspaces: Workspaces
    commands: Commands
    supervisor: Supervisor
    forgetter: Forgetter
    _starting: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def _owner(self, session: Session) -> Session:
        return self.registry.get(session.record.owner or "") or session

    async def serve(self, session: Session, name: str | None, origin: Origin | None) -> list[Session]:
        """One that runs already, for any session of the workspace, is left as it is."""
        session = self._owner(session)
        record = await self.workspaces.of(session)
        root, top = places_of(record)
        known = (await self.commands.preparation(root)).services
        if not known:
            example = '[services] with `dev = "npm run dev -- --port $BYRE_PORT"`'
            raise ByreError("missing", f"{root} has no services; add them to its {FILE}, such as {example}")
        if name and name not in known:
            raise ByreError("not_found", f"{root} has no service {name!r}; it has {some(known)}")
        if session.shown.closed:
            raise ByreError("conflict", f"{session.name!r} is closed", "`byre resume` starts it again")
        commands = {each: await self.commands.allowed(root, f"services.{each}") for each in ([name] if name else known)}
        async with self._starting[record.id]:
            return [await self._start(session, each, command or "", top, origin) for each, command in commands.items()]

    async def _start(self, session: Session, name: str, command: str, top: str, origin: Origin | None) -> Session:
        for earlier in await self._services(session, name):
            if earlier.is_running:
                return earlier
            await self.runs.close(earlier)
            await self.forgetter.forget(earlier)
        return await self._create(session, New(args=["/bin/sh", "-c", command], cwd=top), name, origin)

    async def stop(self, session: Session, name: str | None) -> list[Session]:
        services = [each for each in await self._services(self._owner(session), name) if not each.shown.closed]
        if not services:
            raise ByreError("not_found", f"{session.name!r} runs no service" + f" called {name!r}" * bool(name))
        await asyncio.gather(*map(self.runs.close, services))
        return services

    async def _services(self, session: Session, name: str | None) -> list[Session]:
        record = await self.workspaces.of(session)
        near = (each for each in self.registry if each.workspace is record or each.record.owner == session.id)
        return [each for each in near if each.record.service and name in (None, each.record.service)]

    async def shell(self, session: Session, origin: Origin | None) -> Session:
        """The one that it has, if that is still open."""
        session = self._owner(session)
        async with self._starting[session.id]:
            shells = (each for each in self.registry.owned_by(session) if not each.record.service and each.is_running)
            return next(shells, None) or await self._create(
                session, New(agent="shell", cwd=folder_of(session)), None, origin
            )

    async def _create(self, owner: Session, new: New, service: str | None, origin: Origin | None) -> Session:
        env = await environment_in(owner, origin)
        origin = structs.replace(origin or Origin(), env=env, umask=owner.record.spec.umask, inherit=False)
        stem = f"{owner.name[: LONGEST_NAME - 40]}:{service or 'shell'}"
        name = next(name for name in numbered(stem) if not self.registry.named(name))
        return await self.supervisor.accompany(owner, structs.replace(new, name=name, origin=origin), service)


def folder_of(session: Session) -> str:
    if not os.path.isdir(cwd := session.shown.cwd):
        raise ByreError("missing", f"{cwd} is gone", f"`byre resume {session.id}` brings a worktree back")
    return cwd
