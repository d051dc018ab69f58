"""Watching for agents outside byre. Each terminal program has a task of its own, so one that hangs holds up no other.

Where to look is learnt from clients' environments, and remembered. With no lead, nothing is polled.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from byre.agents import environment, places
from byre.api.origin import Origin
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.model.place import Lead, Place
from byre.panes import hosts
from byre.sessions import discovery
from byre.sessions.discovery import Found
from byre.sessions.observed_run import ObservedRun
from byre.sessions.pane_watch import PaneWatch
from byre.sessions.planning import blank_run
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.tasks import happens, spawn
from byre.system import processes
from byre.system.clock import clock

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
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._registry = around.registry
        self._leads = _Leads()
        with suppress(msgspec.ValidationError):
            self._leads = msgspec.convert(around.journal.meta.get("leads", {}), _Leads)
        self._watches: dict[str, PaneWatch] = {}
        self._task: asyncio.Task[None] | None = None
        self._search: asyncio.Task[None] | None = None
        self._searched = 0.0
        self._welcomed = asyncio.Event()
        around.registry.on_conversation.append(self._supersede)

    def _runs(self) -> list[ObservedRun]:
        return [entry.run for entry in self._registry if isinstance(entry.run, ObservedRun) and entry.is_running]

    def start(self) -> None:
        if self._task is None and (self._leads.stores or self._runs()):
            self._task = spawn(self._go_on())

    async def catch_up(self, client: Origin | None) -> None:
        """Learn where the client is, and return once all that answers promptly has been looked at."""
        if not self._around.configuration.settings.observe:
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
        for agent in self._around.configuration.catalog:
            with suppress(ByreError):
                store = agent.adapter.store({**client, **environment.configured(agent, client)})
                if store and store.is_absolute() and str(store).isprintable() and str(store) not in stores:
                    stores[str(store)] = agent.name
        new = [lead for lead in hosts.leads_in(client) if lead not in known.hosts]
        if new or not stores.items() <= known.stores.items():
            kept = [lead for lead in known.hosts if all(lead.address != other.address for other in new)]
            self._leads = _Leads([*kept, *new][-_MOST_LEADS:], dict([*(known.stores | stores).items()][-_MOST_LEADS:]))
            self._around.journal.put("meta", "leads", self._leads)
            self._search, self._searched = None, 0.0

    async def _go_on(self) -> None:
        try:
            while self._around.configuration.settings.observe:
                if clock.now() - self._searched > _SEARCH_EVERY:
                    self._around.configuration.refresh()
                    self._search_once()
                runs = self._runs()
                for run in await asyncio.to_thread(_dead_among, runs) if runs else ():
                    run.died()
                for run in runs:
                    if run.record.place is None:
                        spawn(run.study())
                self._welcomed.clear()
                await happens(self._welcomed, _CHECK_EVERY if runs else _SEARCH_EVERY)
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
            self._search = spawn(self._search_now())
        return self._search

    async def _search_now(self) -> None:
        """For terminal programs that have started, and for agents that only their files tell of."""
        leads, configuration = self._leads, self._around.configuration
        for lead in await asyncio.to_thread(_instances, leads.hosts):
            watch = self._watches.get(lead.address)
            if configuration.settings.observe and (watch is None or watch.is_over):
                self._watches[lead.address] = PaneWatch(hosts.host_at(lead), configuration, self._runs, self._welcome)
        self._watches = {address: watch for address, watch in self._watches.items() if not watch.is_over}
        known = {process for entry in self._registry if entry.is_running and (process := entry.record.run.process)}
        found = await asyncio.to_thread(
            lambda: list(discovery.by_files(self._around.home, configuration.catalog, leads.stores, known))
        )
        # A pane tells more, so it gets the first word.
        watches = list(self._watches.values()) if any(one.process not in known for one in found) else []
        for watch in watches:
            await watch.caught_up(LONGEST_WAIT / 2)
        for one in found:
            if (run := self._welcome(one, None)) and one.conversation:
                if one.registered:  # It tells its own options, which its command line may no longer show.
                    run.record.registered, run.entry.record.recipe.args = True, one.recipe.args
                run.name_conversation(one.conversation)
                if one.process not in known:
                    await run.study()
        for watch in watches:
            await watch.caught_up(LONGEST_WAIT / 2)  # It may be in a pane, under a name that told nothing.
        if leads is self._leads:
            self._searched = clock.now()

    def _welcome(self, found: Found, place: Place | None) -> ObservedRun | None:
        """The run that stands for this agent. It is made if there is none."""
        registry = self._registry
        if not (self._around.configuration.settings.observe and processes.is_alive(found.process)):
            return None
        for entry in registry:
            if entry.is_running and entry.record.run.process == found.process:
                return entry.run if isinstance(entry.run, ObservedRun) else None
        record = blank_run()
        record.process, record.root, record.place = found.process, found.root, place
        record.evidence.rhythm.started = clock.from_wall(places.started_at(found.process.pid))
        holder = registry.holder_of(found.conversation, found.recipe.store) if found.conversation else None
        if holder and not (holder.is_running or holder.lock.locked()):
            entry, session = holder, holder.record
            if entry.run:  # It has only just stopped.
                entry.run.release()
            if session.state == "ended" and registry.named(entry.name):
                session.name = ""
            record.jobs = session.run.jobs
            session.recipe, session.run, session.guest_recipe, entry.env = found.recipe, record, None, None
        else:
            session = registry.new_record(found.recipe, record)
            session.conversation = found.conversation
            entry = registry.add(session)
        entry.run = run = ObservedRun(entry, self._around)
        run.current, session.used_at = True, clock.now()
        run.settled.set()
        registry.changed(entry, durable=True)
        if session.conversation:
            self._supersede(entry)
        self._welcomed.set()
        return run

    def _supersede(self, entry: Entry) -> None:
        """A lost conversation that the user has taken up by hand is lost no more."""
        record = entry.record
        for other in self._registry if entry.is_observed else ():
            same = (other.record.conversation, other.record.recipe.store) == (record.conversation, record.recipe.store)
            if same and other.record.state in ("lost", "asleep") and not other.lock.locked():
                other.record.run.stop = Stop("ended", f"it goes on as {entry.name}")
                self._registry.changed(other)


def _instances(leads: list[Lead]) -> list[Lead]:
    return [instance for lead in leads for instance in hosts.host_at(lead).instances()]


def _dead_among(runs: list[ObservedRun]) -> list[ObservedRun]:
    return [run for run in runs if not processes.is_alive(run.process)]
