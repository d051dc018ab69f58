"""Agents that are started by hand inside a shell session, and what becomes of the evidence when a program exits."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from byre.agents import outside
from byre.agents.catalog import Agent, Catalog
from byre.model.process import Process
from byre.model.records import LaunchSpec, SessionRecord
from byre.system import processes
from byre.system.clock import clock
from byre.system.own import is_own


class ShellAgent(Struct, frozen=True):
    agent: Agent
    process: Process
    spec: LaunchSpec


def find_shell_agent(catalog: Catalog, foreground: int, host: LaunchSpec) -> ShellAgent | None:
    """The shallowest agent in the terminal's foreground job."""
    leader = processes.identify(foreground)
    for process in [leader, *processes.descendants(leader, is_own)] if leader else []:
        if recognised := catalog.recognise(processes.argv(process.pid)):
            agent, args = recognised
            if host.sandbox:  # Its variables and its store are the sandbox's word.
                return ShellAgent(agent, process, LaunchSpec(agent.name, "terminal", host.cwd, agent.adapter.like))
            if spec := outside.spec_of_process(agent, process.pid, [arg for arg in args if arg]):
                spec.size = host.size
                return ShellAgent(agent, process, spec)
    return None


class Foreground:
    """Follows which program has a shell's terminal. `changed` is called when that is another agent, or none."""

    def __init__(self, session: SessionRecord, group: Callable[[], int], changed: Callable[[], None]) -> None:
        self._session = session
        self._run = session.run
        self._group = group
        self._changed = changed
        self.guest: ShellAgent | None = None

    @property
    def is_the_shell(self) -> bool:
        return self._run.process is not None and self._run.foreground == self._run.process.pid

    def check(self) -> bool:
        """Whether another job has come to the front. What a program has reported goes when that program does."""
        run = self._run
        if not (run.plain and (group := self._group()) and group != run.foreground):
            return False
        before, run.foreground = run.foreground, group
        if run.guest or (before and not processes.identify(before)):
            self._set_agent(None)
        return True

    async def look(self, catalog: Catalog) -> None:
        self.check()
        run, group = self._run, self._run.foreground
        if not self._group() or (self.guest and processes.is_alive(self.guest.process)):
            return
        found = await asyncio.to_thread(find_shell_agent, catalog, group, self._session.spec)
        if group == run.foreground and self._group():
            if (found and found.agent.name) != run.guest:
                self._set_agent(found)
            self.guest = found

    def _set_agent(self, guest: ShellAgent | None) -> None:
        session, run = self._session, self._run
        if run.guest:
            session.forget_conversation()
            session.usage = session.usage.counts()
        if guest is None:
            run.evidence.forget_program()
            session.resume = None
        self.guest = guest
        run.guest, session.guest_spec = (guest.agent.name, guest.spec) if guest else (None, None)
        run.evidence.ready, run.evidence.rhythm.started = guest is None, clock.now()
        self._changed()
