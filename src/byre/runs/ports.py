"""Finds the ports on which a service, or a session's background work, listens."""

import asyncio

from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.model.process import Process
from byre.system import processes

_FIRST_LOOK = 0.2
_LONGEST_PAUSE = 60.0  # Nothing announces a new port, and a server opens its own soon after it starts.
_SLOWER = 1.4


class PortFinder:
    def __init__(self, registry: Registry) -> None:
        self._watching: dict[Session, tuple[list[Process], asyncio.Task[None]]] = {}
        for session in registry:
            self.on_changed(Changed(session))

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        roots, (before, task) = _roots(session), self._watching.get(session, ([], None))
        if roots == before:
            return
        if task:
            task.cancel()
            del self._watching[session]
        if roots:
            self._watching[session] = roots, session.tasks.spawn(_watch(session, roots))
        else:
            session.set_ports(())


def _roots(session: Session) -> list[Process]:
    run = session.record.run
    own = [run.process] if session.record.service and session.is_running and run.process else []
    return [*own, *(process for job in run.jobs for process in (job.process, *job.members))]


async def _watch(session: Session, roots: list[Process]) -> None:
    pause = _FIRST_LOOK
    while True:
        await asyncio.sleep(pause)
        ports, first = await asyncio.to_thread(_ports_of, roots), session.shown.port or 0
        # No other port of a sandbox can be reached.
        session.set_ports(tuple(port for port in ports if not session.shown.sandbox or first <= port < first + 10))
        pause = min(pause * _SLOWER, _LONGEST_PAUSE)


def _ports_of(roots: list[Process]) -> tuple[int, ...]:
    tree = {found for root in filter(processes.is_alive, roots) for found in (root, *processes.descendants(root))}
    return tuple(sorted({port for process in tree for port in processes.listening_ports(process.pid)}))
