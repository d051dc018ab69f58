"""What a call from inside a sandbox may do: start sessions like itself, and deal with those. All else is refused.

Nothing that such a call says of its surroundings is believed. It has the environment that its session was given.
"""

import asyncio
import os
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import structs

from byre.agents.catalog import COMMAND
from byre.agents.configuration import Configuration
from byre.api import parameters as p
from byre.api.origin import Origin
from byre.api.sandbox import Reach
from byre.api.tasks import TaskOptions
from byre.core.registry import Registry
from byre.core.session import Session
from byre.daemon.dispatch import Caller, Handler, Table
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.tasks.board import Board
from byre.turns.host_requests import HostRequests
from byre.turns.turns import Turns
from byre.workspaces.running import environment_in
from byre.workspaces.sandboxes import Sandboxes, require_inside

_ON_ITS_OWN = "show explain read last transcript conversation diff turns check checked serve rename"
_ON_A_CHILD = "close sleep interrupt"
_OPERATIONS_ON = {f"sessions.{name}": name in _ON_A_CHILD.split() for name in f"{_ON_ITS_OWN} {_ON_A_CHILD}".split()}


class SandboxGate:
    def __init__(
        self,
        registry: Registry,
        configuration: Configuration,
        turns: Turns,
        hosts: HostRequests,
        sandboxes: Sandboxes,
        board: Board,
    ) -> None:
        self._registry = registry
        self._configuration = configuration
        self._turns = turns
        self._hosts = hosts
        self._sandboxes = sandboxes
        self._board = board

    def guard(self, table: Table) -> None:
        table.update({name: partial(self._pass, name, handler) for name, handler in table.items()})

    async def sandbox_enter(self, params: p.OneSession, caller: Caller) -> None:
        session, connection = self._registry.get(params.session), caller.connection
        if not (session and session.record.spec.sandbox and connection):
            raise ByreError("not_found", f"there is no sandboxed session {params.session!r}")
        connection.sandbox = session.id
        self._registry.note_warden(caller.pid, session)

    async def sandbox_reach(self, params: Reach, caller: Caller) -> bool:
        return await self._hosts.reach(self._inside(caller), params.address)

    async def sandbox_sync(self, params: p.Nothing, caller: Caller) -> None:
        await self._sandboxes.sync(self._inside(caller))

    def _inside(self, caller: Caller) -> Session:
        if session := self._registry.get((caller.connection and caller.connection.sandbox) or ""):
            return session
        raise ByreError("forbidden", "this call is from no session's sandbox")

    async def _pass(self, name: str, handler: Handler, params: Any, caller: Caller) -> object:
        if not (caller.connection and caller.connection.sandbox):
            return await handler(params, caller)
        own = self._inside(caller)
        if hasattr(params, "origin"):
            params = structs.replace(params, origin=None if name == "sessions.list" else await _origin(own, params))
        if name in ("sessions.list", "requests.list"):
            found: Any = await handler(params, caller)
            ids = (getattr(each, "session", None) or each.id for each in found)
            return [each for each, its in zip(found, ids, strict=True) if self._is_its(own, self._registry.get(its))]
        if name == "tasks.list":
            tasks: Any = await handler(structs.replace(params, origin=None), caller)
            return [
                task for task in tasks if not task.host and self._is_its(own, self._registry.get(task.parent or ""))
            ]
        return await handler(await self._narrowed(name, params, own), caller)

    async def _narrowed(self, name: str, params: Any, own: Session) -> object:
        if name in ("agents.list", "sandbox.reach", "sandbox.sync"):
            return params
        if name in _OPERATIONS_ON:
            return structs.replace(params, session=self._find(own, params.session, is_child=_OPERATIONS_ON[name]).id)
        if name == "sessions.wait":
            return structs.replace(params, sessions=[self._find(own, each).id for each in params.sessions])
        if name == "sessions.new":
            return await self._child(params, own)
        if name == "turns.send":
            if params.create and not self._registry.named(clean_name(params.session)):
                create = await self._child(structs.replace(params.create, origin=params.origin), own)
                return structs.replace(params, session=_local(params.session), create=create)
            return structs.replace(params, session=self._find(own, params.session, is_child=True).id, create=None)
        if name in ("turns.wait", "turns.cancel"):
            turn = await self._turns.find(params.turn)
            self._find(own, turn.session, is_child=True)
            return structs.replace(params, turn=turn.id)
        if name in ("tasks.add", "tasks.add_list"):
            return await self._task(params, own)
        if name in ("tasks.show", "tasks.cancel"):
            return structs.replace(params, task=self._find_task(own, params.task))
        if name == "tasks.wait" and params.tasks:
            return structs.replace(params, tasks=[self._find_task(own, each) for each in params.tasks])
        raise ByreError("forbidden", f"a sandbox may not call {name}; ask the user")

    def _is_its(self, own: Session, session: Session | None) -> bool:
        """Itself, or one that it has started."""
        lineage = list(self._registry.lineage(session))
        return own in lineage and all(each.record.spec.sandbox for each in lineage[: lineage.index(own)])

    def _find(self, own: Session, reference: str, *, is_child: bool = False) -> Session:
        """The answer is the same whether or not another session has that name."""
        try:
            session = self._registry.find(reference)
        except ByreError:
            session = None
        if session is None or not self._is_its(own, session):
            raise ByreError(
                "forbidden", f"a sandbox reaches only the sessions that it has started, and not {reference!r}"
            )
        if is_child and session is own:
            raise ByreError("forbidden", "a sandbox may not drive its own session")
        return session

    def _find_task(self, own: Session, reference: str) -> str:
        with suppress(ByreError):
            if self._is_its(own, self._registry.get((task := self._board.find(reference)).parent or "")):
                return task.id
        raise ByreError("forbidden", f"a sandbox reaches only the tasks that it has added, and not {reference!r}")

    async def _task(self, options: TaskOptions, own: Session) -> TaskOptions:
        if options.every is not None:
            raise ByreError("forbidden", "a sandbox may not add a schedule, which would outlive it; ask the user")
        agents = options.agents or [own.record.spec.agent]
        for agent in agents:
            new = p.New(agent=agent, args=options.args.get(agent, []), cwd=options.cwd, worktree=True)
            new = await self._child(
                structs.replace(new, sandbox=options.sandbox, host=options.host, key=options.key), own
            )
        after = options.after and self._find_task(own, options.after)
        return structs.replace(options, agents=agents, cwd=new.cwd, like=None, sandbox=True, key=new.key, after=after)

    async def _child(self, new: p.New, own: Session) -> p.New:
        boundary, agent = own.record.spec.sandbox, self._configuration.catalog.get(new.agent or COMMAND)
        assert boundary
        asked = {"--no-sandbox": new.sandbox is False, "--env": new.env, "--host": new.host, "--pr": new.pull_request}
        if option := next(
            (name for name, given in (asked | {"--branch": new.branch is not None}).items() if given), None
        ):
            raise ByreError("forbidden", f"a sandbox may not start a session with {option}")
        if not (agent.is_plain or agent.name in (boundary.agent, *self._configuration.settings.sandbox.may_start)):
            raise ByreError(
                "forbidden",
                f"a sandbox may not start {agent.name}, whose log-in it would gain. The user can allow that with "
                f'may_start = ["{agent.name}"] under [sandbox] in config.toml',
            )
        options = agent.adapter.options
        for item in () if agent.is_plain else options.parse(new.args).items:
            if item.option not in options.harmless.split():  # byre itself reads the files that some options name.
                raise ByreError("forbidden", f"a sandbox may not give {agent.name} the argument {item.words[0]!r}")
        cwd = new.cwd or own.record.spec.cwd
        await asyncio.to_thread(require_inside, boundary, cwd)
        in_worktree = new.worktree or new.base is not None
        cwd = boundary.folder if in_worktree else await asyncio.to_thread(os.path.realpath, cwd)
        return structs.replace(new, sandbox=True, cwd=cwd, key=new.key and f"{own.id} {new.key}")


async def _origin(own: Session, params: Any) -> Origin:
    env = own.env or await environment_in(own, None)
    return Origin(env, params.origin.size if params.origin else None, own.record.spec.umask)


def _local(name: str) -> str:
    if "/" in name:
        raise ByreError("forbidden", "a sandbox may not start a session on another machine")
    return name
