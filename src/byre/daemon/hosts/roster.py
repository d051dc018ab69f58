"""The hosts of this machine: adding, listing and removing them, and telling which one a reference names."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec

from byre.api.hosts import AddHost, OneHost
from byre.api.parameters import Nothing
from byre.core.events import Events
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.daemon.hosts.causes import NotInstalled
from byre.daemon.hosts.line import Line, dial, over_ssh
from byre.daemon.hosts.remote import HostRecord, Remote
from byre.model.errors import ByreError
from byre.model.host import Host, check_host_name
from byre.model.names import clean_name
from byre.store.journal import Journal
from byre.system.tasks import TaskGroup

_MOST_HOSTS = 100
_LISTS_WITHIN = 30.0


class Roster:
    def __init__(
        self, registry: Registry, journal: Journal, events: Events, guard: GuardRail, daemon: str, tasks: TaskGroup
    ) -> None:
        self._registry = registry
        self._journal = journal
        self._guard = guard
        self._tasks = tasks
        self._events = events
        self._daemon = daemon
        self._remotes: dict[str, Remote] = {}
        for key, record in journal.meta.items():
            kind, _, name = key.partition(" ")
            if kind == "host":
                self._add(name, msgspec.convert(record, HostRecord)).mirror.load(journal.meta)

    def _add(self, name: str, record: HostRecord) -> Remote:
        remote = self._remotes[name] = Remote(name, record, self._journal, self._events, self._tasks)
        return remote

    def start(self) -> None:
        for remote in self:
            remote.start()

    def __iter__(self) -> Iterator[Remote]:
        return iter(list(self._remotes.values()))

    def named(self, name: str) -> Remote:
        if name not in self._remotes:
            known = f"there are {', '.join(self._remotes)}" if self._remotes else "`byre host add NAME` adds one"
            raise ByreError("not_found", f"there is no host {name[:120]!r}; {known}")
        return self._remotes[name]

    def split(self, reference: str) -> tuple[Remote | None, str]:
        """The host, and the reference there. A session here whose name is the whole of it comes first."""
        host, slash, rest = reference.partition("/")
        if slash and host in self._remotes and not self._registry.named(clean_name(reference[:200])):
            return self._remotes[host], rest
        return None, reference

    async def hosts_list(self, params: Nothing, caller: Caller) -> list[Host]:
        return [remote.shown for remote in self]

    async def hosts_add(self, params: AddHost, caller: Caller) -> Host:
        """A host is kept only once it has answered. Adding it again connects afresh, with the new command."""
        self._guard.require_person(caller, "add a host")
        name, env = params.name, (params.origin and params.origin.env) or dict(os.environ)
        check_host_name(name)
        if name not in self._remotes and len(self._remotes) >= _MOST_HOSTS:
            raise ByreError("conflict", f"there are {_MOST_HOSTS} hosts already; remove one")
        try:
            line = await self._dial(params, env)
        except ByreError as error:
            raise error.reworded(f"cannot add {name}: {error.cause}") from None
        known = self._remotes.get(name)
        if line.greeting.daemon == self._daemon:
            line.hang_up()
            raise ByreError(
                "invalid", f"cannot add {name}: that is this very machine, whose sessions are listed anyway"
            )
        remote = known or self._add(name, HostRecord([]))
        remote.start(line, env)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LISTS_WITHIN):
                await remote.until(lambda: remote.shown.state != "connecting")
        if not remote.is_up and not known:
            why = remote.shown.reason or "it greets, and then does not answer"
            if not remote.is_removed:
                self._remotes.pop(name).remove()
            raise ByreError("unavailable", f"cannot add {name}: {why}")
        return remote.shown

    async def _dial(self, params: AddHost, env: Mapping[str, str]) -> Line:
        if params.command:
            return await dial(params.command, env)
        if known := self._remotes.get(params.name):
            return await dial(known.shown.command, env)
        try:
            return await dial(over_ssh(params.name), env)
        except NotInstalled:
            return await dial(over_ssh(params.name, login=True), env)

    async def hosts_remove(self, params: OneHost, caller: Caller) -> Host:
        self._guard.require_person(caller, "remove a host")
        remote = self._remotes.pop(self.named(params.name).name)
        remote.remove()
        return remote.shown
