"""Moves an observed session into byre. Every check is made before the agent is stopped."""

import asyncio

from msgspec import Struct

from byre.agents import environment, outside, secrets
from byre.agents.configuration import Configuration
from byre.api.origin import Origin
from byre.core.callers import Tell
from byre.core.session import Session
from byre.core.signals import Signals
from byre.lifecycle.admission import Admission
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.model.errors import ByreError
from byre.runs.observed_run import ObservedRun
from byre.runs.runs import Runs
from byre.system import processes
from byre.system.clock import clock
from byre.system.paths import Home
from byre.turns import waiting

_REFRESH_TIMEOUT = 5.0


class Adoption(Struct):
    home: Home
    runs: Runs
    supervisor: Supervisor
    admission: Admission
    configuration: Configuration
    signals: Signals

    async def adopt(self, session: Session, origin: Origin | None, timeout: float | None, tell: Tell) -> None:
        if (run := self.runs.observed(session)) is None:
            if session.is_running:
                return
            raise ByreError("conflict", f"{session.name!r} is {session.state}", "`byre resume` starts it inside byre")
        if not run.agent.adapter.resumes:
            raise ByreError("unsupported", f"{run.agent.name} cannot resume a conversation, so nothing was stopped")
        deadline = None if timeout is None else clock.now() + timeout
        while True:
            remaining = None if deadline is None else max(0.0, deadline - clock.now())
            if session.state not in ("idle", "error"):
                awaited = "its background work" if session.state == "background" else "its turn"
                awaited = "it to start" if session.state == "starting" else f"{awaited} to end"
                tell("progress", f"{session.name}: waiting for {awaited}")
            await waiting.wait(self.signals, [session], ("idle", "error"), False, remaining)
            await _refresh_state(run)
            if self.runs.of(session) is not run:
                await self.adopt(session, origin, remaining, tell)
                return
            if session.state in ("idle", "error") and not session.is_busy:
                break
        with session.hold("the agent is being adopted"):
            await self._check(run)
            if self.runs.of(session) is run and not run.record.intent:
                env = processes.environment(run.process.pid)
                args = self.configuration.catalog.arguments_in(run.agent, processes.argv(run.process.pid))
                _, hidden = secrets.conceal(run.agent.adapter.lasting_args(args))
                session.set_env(environment.first_environment(run.agent, env, hidden) if env else None)
                await session.tasks.finish(self.supervisor.start(session, Reason(origin, tell, replaces=True)))

    async def _check(self, run: ObservedRun) -> None:
        record, name = run.session.record, run.session.name
        if record.conversation is None:
            hint = f"`byre integrate {run.agent.name}` makes it tell" if run.agent.adapter.integration else ""
            raise ByreError(
                "conflict",
                f"byre does not know which conversation {name!r} is in, so nothing was stopped. "
                + (hint or "Try again after its next reply"),
            )
        self.admission.require_room()
        why = run.console.input_obstacle() if run.verdict.sure else "its screen is not recognised"
        if why and run.console.host:
            raise ByreError("conflict", f"{name!r} was left alone, because {why}")
        writers = await asyncio.to_thread(
            outside.writers, self.home, run.agent.adapter, record.spec.store, record.conversation
        )
        for pid in set(writers) - {process.pid for process in await run.processes()} - {0}:
            if not run.agent.adapter.is_shared_server(processes.argv(pid)):
                raise ByreError("conflict", f"{name!r} was left alone, because process {pid} has its conversation too")


async def _refresh_state(run: ObservedRun) -> None:
    """The state may be a second old, and the user may have begun a turn since."""
    asked = clock.now()
    while run.console.host and run.console.looked_at < asked and not run.record.stop:
        if clock.now() > asked + _REFRESH_TIMEOUT:
            raise ByreError("failed", f"the pane of {run.session.name!r} does not answer, so nothing was stopped")
        run.console.poll_soon()
        await asyncio.sleep(0.05)
    await run.poll()
