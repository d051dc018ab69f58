"""Bringing an observed session inside byre. Nothing is stopped until all that could refuse has been asked."""

import asyncio

from byre.agents import environment, outside, secrets
from byre.api.origin import Origin
from byre.model.errors import ByreError
from byre.sessions import waiting
from byre.sessions.launch import Launcher
from byre.sessions.observed_run import ObservedRun
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.supervisor import Supervisor
from byre.sessions.tasks import spawn
from byre.system import processes
from byre.system.clock import clock

_LOOK_WITHIN = 5.0


class Adoption:
    def __init__(self, around: Surroundings, launcher: Launcher, supervisor: Supervisor) -> None:
        self._around = around
        self._launcher = launcher
        self._supervisor = supervisor

    async def adopt(self, entry: Entry, origin: Origin | None, timeout: float | None) -> None:
        if not (isinstance(run := entry.run, ObservedRun) and entry.is_running):
            if entry.is_running:
                return None
            raise ByreError("conflict", f"{entry.name!r} is {entry.record.state}; `byre resume` starts it inside byre")
        if not run.agent.adapter.resumes:
            raise ByreError("unsupported", f"{run.agent.name} cannot resume a conversation, so nothing was stopped")
        deadline = None if timeout is None else clock.now() + timeout
        while True:
            left = None if deadline is None else max(0.0, deadline - clock.now())
            await waiting.wait(self._around.registry, [entry], ("idle", "error"), False, left)
            await _look_again(run)
            if entry.run is not run:
                return await self.adopt(entry, origin, left)
            if entry.record.state in ("idle", "error") and not entry.busy:
                break
        with self._around.registry.hold([entry], "the agent is being adopted"):
            await self._check(run)
            if entry.run is run and not run.record.intent:
                own = processes.environment(run.process.pid)
                args = self._around.configuration.catalog.arguments_in(run.agent, processes.argv(run.process.pid))
                _, hidden = secrets.conceal(run.agent.adapter.lasting_args(args))
                entry.env = environment.first_environment(run.agent, own, hidden) if own else None
                # A caller that gives up may cut the wait short, but not the change.
                await asyncio.shield(spawn(self._supervisor.restart(entry, origin)))
        return None

    async def _check(self, run: ObservedRun) -> None:
        session, name = run.entry.record, run.entry.name
        if session.conversation is None:
            hint = f"`byre integrate {run.agent.name}` makes it tell" if run.agent.adapter.integration else ""
            raise ByreError(
                "conflict",
                f"byre does not know which conversation {name!r} is in, so nothing was stopped. "
                + (hint or "Try again after its next reply"),
            )
        self._launcher.require_room()
        why = (run.draft_obstacle() if run.verdict.sure else "its screen is not recognised") if run.host else None
        if why and why != "somebody is typing":
            raise ByreError("conflict", f"{name!r} was left alone, because {why}")
        writers = await asyncio.to_thread(
            outside.writers, self._around.home, run.agent.adapter, session.recipe.store, session.conversation
        )
        for pid in set(writers) - {process.pid for process in await run.family()} - {0}:
            if not run.agent.adapter.is_shared_server(processes.argv(pid)):
                raise ByreError("conflict", f"{name!r} was left alone, because process {pid} has its conversation too")


async def _look_again(run: ObservedRun) -> None:
    """The state may be a second old, and a person may have begun a turn since."""
    asked = clock.now()
    while run.host and run.looked_at < asked and not run.record.stop:
        if clock.now() > asked + _LOOK_WITHIN:
            raise ByreError("failed", f"the pane of {run.entry.name!r} does not answer, so nothing was stopped")
        run.study_soon()
        await asyncio.sleep(0.05)
    await run.study()
