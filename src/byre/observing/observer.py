"""Watches for agents outside byre. Each terminal program is polled by its own task, so one that hangs delays no other.

The locations to watch, terminal programs' sockets and agents' stores, come from clients' environments and are stored.
With none, nothing is polled.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct, field, structs

from byre.agents import environment, places
from byre.agents.configuration import Configuration
from byre.api.origin import Origin
from byre.core.registry import Registry
from byre.core.session import ConversationChanged, Session
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.model.place import Endpoint, Place
from byre.observing import discovery
from byre.observing.discovery import Found
from byre.observing.pane_watch import PaneWatch
from byre.panes import hosts
from byre.runs.observed_run import ObservedRun
from byre.runs.run import blank_run
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system import processes
from byre.system.clock import clock
from byre.system.paths import Home
from byre.system.tasks import TaskGroup, happens

LONGEST_WAIT = 1.0  # How long a list of sessions waits for discovery.
_CHECK_EVERY = 1.0
_SEARCH_EVERY = 10.0
_EXIT_TIMEOUT = 10.0
_RECENT = 1.0
_MOST_LOCATIONS = 64


class _Locations(Struct):
    hosts: list[Endpoint] = []
    stores: dict[str, str] = {}  # From folder to agent name.


class Observer(Struct):
    home: Home
    registry: Registry
    runs: Runs
    journal: Journal
    configuration: Configuration
    tasks: TaskGroup
    _locations: _Locations = field(default_factory=_Locations)
    _watches: dict[str, PaneWatch] = {}
    _task: asyncio.Task[None] | None = None
    _search: asyncio.Task[None] | None = None
    _searched_at: float = 0.0
    _tracked: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        with suppress(msgspec.ValidationError):
            self._locations = msgspec.convert(self.journal.meta.get("leads", {}), _Locations)

    def _observed(self) -> list[ObservedRun]:
        return [run for session in self.registry if (run := self.runs.observed(session))]

    def start(self) -> None:
        if self._task is None and (self._locations.stores or self._observed()):
            self._task = self.tasks.spawn(self._poll())

    async def catch_up(self, client: Origin | None) -> None:
        """Add the client's locations, and wait briefly for discovery to be current."""
        if not self.configuration.settings.observe:
            self._stop()
            return
        if client and client.env:
            self._add_locations(client.env)
        self.start()
        if self._task:
            with suppress(TimeoutError):
                async with asyncio.timeout(LONGEST_WAIT):
                    if clock.now() - self._searched_at > _RECENT:
                        await asyncio.shield(self._start_search())
                    for watch in list(self._watches.values()):
                        await watch.catch_up(LONGEST_WAIT)

    async def record_deaths(self) -> None:
        """Record exits now, for a caller that is about to act on lost sessions."""
        dead = await asyncio.to_thread(_dead_among, self._observed())
        for run in dead:
            run.died()
        await asyncio.gather(*(happens(run.exited, _EXIT_TIMEOUT) for run in dead))

    def _add_locations(self, client: Mapping[str, str]) -> None:
        known, stores = self._locations, {}
        for agent in self.configuration.catalog:
            with suppress(ByreError):
                store = agent.adapter.store({**client, **environment.configured(agent, client)})
                if store and store.is_absolute() and str(store).isprintable() and str(store) not in stores:
                    stores[str(store)] = agent.name
        new = [endpoint for endpoint in hosts.endpoints_in(client) if endpoint not in known.hosts]
        if new or not stores.items() <= known.stores.items():
            kept = [endpoint for endpoint in known.hosts if all(endpoint.address != other.address for other in new)]
            self._locations = _Locations(
                [*kept, *new][-_MOST_LOCATIONS:], dict([*(known.stores | stores).items()][-_MOST_LOCATIONS:])
            )
            self.journal.put("meta", "leads", self._locations)
            self._search, self._searched_at = None, 0.0

    async def _poll(self) -> None:
        try:
            while self.configuration.settings.observe:
                if clock.now() - self._searched_at > _SEARCH_EVERY:
                    self.configuration.refresh()
                    self._start_search()
                runs = self._observed()
                for run in await asyncio.to_thread(_dead_among, runs) if runs else ():
                    run.died()
                for run in runs:
                    if run.record.place is None:
                        run.tasks.spawn(run.poll())
                self._tracked.clear()
                await happens(self._tracked, _CHECK_EVERY if runs else _SEARCH_EVERY)
            self._stop()
        finally:
            self._task = None

    def _stop(self) -> None:
        for watch in self._watches.values():
            watch.stop()
        self._watches.clear()
        self._searched_at = 0.0
        for run in self._observed():
            run.dismiss()

    def _start_search(self) -> asyncio.Task[None]:
        if self._search is None or self._search.done():
            self._search = self.tasks.spawn(self._search_all())
        return self._search

    async def _search_all(self) -> None:
        """Look for new terminal programs, and for agents that only their files reveal."""
        locations, configuration = self._locations, self.configuration
        for endpoint in await asyncio.to_thread(_instances, locations.hosts):
            watch = self._watches.get(endpoint.address)
            if configuration.settings.observe and (watch is None or watch.is_done):
                self._watches[endpoint.address] = PaneWatch(
                    hosts.host_at(endpoint), configuration, self._observed, self._track, self.tasks
                )
        self._watches = {address: watch for address, watch in self._watches.items() if not watch.is_done}
        known = {process for session in self.registry if session.is_running and (process := session.record.run.process)}
        found = await asyncio.to_thread(
            lambda: list(discovery.by_files(self.home, configuration.catalog, locations.stores, known))
        )
        # A pane gives more information than a file, so panes are polled first.
        watches = list(self._watches.values()) if any(agent.process not in known for agent in found) else []
        for watch in watches:
            await watch.catch_up(LONGEST_WAIT / 2)
        for agent in found:
            if (run := self._track(agent, None)) and agent.conversation:
                run.name_conversation(agent.conversation, agent.spec.args if agent.registered else None)
                if agent.process not in known:
                    await run.poll()
        for watch in watches:
            # It may be in a pane, under a program name that was not recognised.
            await watch.catch_up(LONGEST_WAIT / 2)
        if locations is self._locations:
            self._searched_at = clock.now()

    def _track(self, found: Found, place: Place | None) -> ObservedRun | None:
        """The observed run of this agent, created if there is none."""
        if not (self.configuration.settings.observe and processes.is_alive(found.process)):
            return None
        for session in self.registry:
            if session.is_running and session.record.run.process == found.process:
                return self.runs.observed(session)
        record = structs.replace(blank_run(clock.now()), process=found.process, root=found.root, place=place)
        record.evidence.rhythm.started = clock.from_wall(places.started_at(found.process.pid))
        holder = self.registry.holder_of(found.conversation, found.spec.store) if found.conversation else None
        if holder and not (holder.is_running or holder.lock.locked()):
            session = holder
            if last := self.runs.of(session):  # It has only just stopped.
                last.release()
            self.registry.reopen(session)
        else:
            new = self.registry.new_record(found.spec, record)
            session = self.registry.add(structs.replace(new, conversation=found.conversation))
        session.begin_run(found.spec, record, None)
        run = self.runs.observe(session)
        if session.record.conversation:
            self._supersede(session)
        self._tracked.set()
        return run

    def on_conversation_changed(self, signal: ConversationChanged) -> None:
        self._supersede(signal.session)

    def _supersede(self, session: Session) -> None:
        """End a lost or sleeping session whose conversation the user has resumed by hand."""
        record = session.record
        for other in self.registry if session.is_observed else ():
            same = (other.record.conversation, other.record.spec.store) == (record.conversation, record.spec.store)
            if same and other.state in ("lost", "asleep") and not other.lock.locked():
                other.set_stop(Stop("ended", f"it goes on as {session.name}"))


def _instances(endpoints: list[Endpoint]) -> list[Endpoint]:
    return [instance for endpoint in endpoints for instance in hosts.host_at(endpoint).instances()]


def _dead_among(runs: list[ObservedRun]) -> list[ObservedRun]:
    return [run for run in runs if not processes.is_alive(run.process)]
