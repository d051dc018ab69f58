"""Watching for agents outside byre. Each terminal program has a task of its own, so one that hangs holds up no other.

Where to look is learnt from clients' environments, and remembered. With no lead, nothing is polled.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from byre.agents import environment, places
from byre.agents.configuration import Configuration
from byre.api.origin import Origin
from byre.core.registry import Registry
from byre.core.session import ConversationChanged, Session
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.model.place import Lead, Place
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

LONGEST_WAIT = 1.0  # For a list of sessions.
_CHECK_EVERY = 1.0
_SEARCH_EVERY = 10.0
_LONGEST_END = 10.0
_RECENT = 1.0
_MOST_LEADS = 64


class _Leads(Struct):
    hosts: list[Lead] = []
    stores: dict[str, str] = {}  # Each with its agent's name.


class Observer:
    def __init__(
        self,
        home: Home,
        registry: Registry,
        runs: Runs,
        journal: Journal,
        configuration: Configuration,
        tasks: TaskGroup,
    ) -> None:
        self._home = home
        self._registry = registry
        self._all_runs = runs
        self._journal = journal
        self._configuration = configuration
        self._tasks = tasks
        self._leads = _Leads()
        with suppress(msgspec.ValidationError):
            self._leads = msgspec.convert(journal.meta.get("leads", {}), _Leads)
        self._watches: dict[str, PaneWatch] = {}
        self._task: asyncio.Task[None] | None = None
        self._search: asyncio.Task[None] | None = None
        self._searched = 0.0
        self._admitted = asyncio.Event()

    def _runs(self) -> list[ObservedRun]:
        return [run for session in self._registry if (run := self._all_runs.observed(session))]

    def start(self) -> None:
        if self._task is None and (self._leads.stores or self._runs()):
            self._task = self._tasks.spawn(self._go_on())

    async def catch_up(self, client: Origin | None) -> None:
        """Learn where the client is, and return once all that answers promptly has been looked at."""
        if not self._configuration.settings.observe:
            self._stop()
            return
        if client and client.env:
            self._learn(client.env)
        self.start()
        if self._task:
            with suppress(TimeoutError):
                async with asyncio.timeout(LONGEST_WAIT):
                    if clock.now() - self._searched > _RECENT:
                        await asyncio.shield(self._search_once())
                    for watch in list(self._watches.values()):
                        await watch.caught_up(LONGEST_WAIT)

    async def record_deaths(self) -> None:
        """For a caller that acts on what is lost, and so must not be a moment behind."""
        dead = await asyncio.to_thread(_dead_among, self._runs())
        for run in dead:
            run.died()
        await asyncio.gather(*(happens(run.exited, _LONGEST_END) for run in dead))

    def _learn(self, client: Mapping[str, str]) -> None:
        known, stores = self._leads, {}
        for agent in self._configuration.catalog:
            with suppress(ByreError):
                store = agent.adapter.store({**client, **environment.configured(agent, client)})
                if store and store.is_absolute() and str(store).isprintable() and str(store) not in stores:
                    stores[str(store)] = agent.name
        new = [lead for lead in hosts.leads_in(client) if lead not in known.hosts]
        if new or not stores.items() <= known.stores.items():
            kept = [lead for lead in known.hosts if all(lead.address != other.address for other in new)]
            self._leads = _Leads([*kept, *new][-_MOST_LEADS:], dict([*(known.stores | stores).items()][-_MOST_LEADS:]))
            self._journal.put("meta", "leads", self._leads)
            self._search, self._searched = None, 0.0

    async def _go_on(self) -> None:
        try:
            while self._configuration.settings.observe:
                if clock.now() - self._searched > _SEARCH_EVERY:
                    self._configuration.refresh()
                    self._search_once()
                runs = self._runs()
                for run in await asyncio.to_thread(_dead_among, runs) if runs else ():
                    run.died()
                for run in runs:
                    if run.record.place is None:
                        run.tasks.spawn(run.poll())
                self._admitted.clear()
                await happens(self._admitted, _CHECK_EVERY if runs else _SEARCH_EVERY)
            self._stop()
        finally:
            self._task = None

    def _stop(self) -> None:
        for watch in self._watches.values():
            watch.stop()
        self._watches.clear()
        self._searched = 0.0
        for run in self._runs():
            run.dismiss()

    def _search_once(self) -> asyncio.Task[None]:
        if self._search is None or self._search.done():
            self._search = self._tasks.spawn(self._search_now())
        return self._search

    async def _search_now(self) -> None:
        """For terminal programs that have started, and for agents that only their files tell of."""
        leads, configuration = self._leads, self._configuration
        for lead in await asyncio.to_thread(_instances, leads.hosts):
            watch = self._watches.get(lead.address)
            if configuration.settings.observe and (watch is None or watch.is_over):
                self._watches[lead.address] = PaneWatch(
                    hosts.host_at(lead), configuration, self._runs, self._admit, self._tasks
                )
        self._watches = {address: watch for address, watch in self._watches.items() if not watch.is_over}
        known = {
            process for session in self._registry if session.is_running and (process := session.record.run.process)
        }
        found = await asyncio.to_thread(
            lambda: list(discovery.by_files(self._home, configuration.catalog, leads.stores, known))
        )
        # A pane tells more, so it is asked first.
        watches = list(self._watches.values()) if any(one.process not in known for one in found) else []
        for watch in watches:
            await watch.caught_up(LONGEST_WAIT / 2)
        for one in found:
            if (run := self._admit(one, None)) and one.conversation:
                run.name_conversation(one.conversation, one.spec.args if one.registered else None)
                if one.process not in known:
                    await run.poll()
        for watch in watches:
            await watch.caught_up(LONGEST_WAIT / 2)  # It may be in a pane, under a name that told nothing.
        if leads is self._leads:
            self._searched = clock.now()

    def _admit(self, found: Found, place: Place | None) -> ObservedRun | None:
        """The run that stands for this agent. It is made if there is none."""
        registry = self._registry
        if not (self._configuration.settings.observe and processes.is_alive(found.process)):
            return None
        for session in registry:
            if session.is_running and session.record.run.process == found.process:
                return self._all_runs.observed(session)
        record = structs.replace(blank_run(clock.now()), process=found.process, root=found.root, place=place)
        record.evidence.rhythm.started = clock.from_wall(places.started_at(found.process.pid))
        holder = registry.holder_of(found.conversation, found.spec.store) if found.conversation else None
        if holder and not (holder.is_running or holder.lock.locked()):
            session = holder
            if last := self._all_runs.of(session):  # It has only just stopped.
                last.release()
            registry.reopen(session)
        else:
            session = registry.add(
                structs.replace(registry.new_record(found.spec, record), conversation=found.conversation)
            )
        session.begin_run(found.spec, record, None)
        run = self._all_runs.observe(session)
        if session.record.conversation:
            self._supersede(session)
        self._admitted.set()
        return run

    def on_conversation_changed(self, signal: ConversationChanged) -> None:
        self._supersede(signal.session)

    def _supersede(self, session: Session) -> None:
        """A lost conversation that the user has taken up by hand is no longer lost."""
        record = session.record
        for other in self._registry if session.is_observed else ():
            same = (other.record.conversation, other.record.spec.store) == (record.conversation, record.spec.store)
            if same and other.state in ("lost", "asleep") and not other.lock.locked():
                other.set_stop(Stop("ended", f"it goes on as {session.name}"))


def _instances(leads: list[Lead]) -> list[Lead]:
    return [instance for lead in leads for instance in hosts.host_at(lead).instances()]


def _dead_among(runs: list[ObservedRun]) -> list[ObservedRun]:
    return [run for run in runs if not processes.is_alive(run.process)]
