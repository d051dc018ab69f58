"""Polling one terminal program. Only a pane that has had output is searched for an agent, or captured."""

import asyncio
from collections.abc import Callable, Mapping

from msgspec import Struct, field

from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.model.errors import ByreError
from byre.model.place import Place
from byre.model.process import Process
from byre.observing import discovery
from byre.observing.discovery import Found
from byre.panes.host import Host, Picture
from byre.runs.observed_run import ObservedRun
from byre.system import relays
from byre.system.clock import clock
from byre.system.tasks import TaskGroup, happens

_HURRIED = 0.25
_WITH_AGENTS = 1.0
_WITHOUT = 4.0
_RECENT = 1.5
_SILENT_START = 10.0  # An agent may be under way for this long after the last output of its pane.


class _Round(Struct):
    at: float = field(default_factory=clock.now)
    panes: set[str] = field(default_factory=set)
    quiet: set[str] = field(default_factory=set)
    unplaced: dict[Process, Agent] = field(default_factory=dict)  # Known by their files, and in no pane so far.
    found: dict[str, Found] = field(default_factory=dict)
    pictures: dict[str, Picture] = field(default_factory=dict)


class PaneWatch:
    def __init__(
        self,
        host: Host,
        configuration: Configuration,
        runs: Callable[[], list[ObservedRun]],
        admit: Callable[[Found, Place], ObservedRun | None],
        tasks: TaskGroup,
    ) -> None:
        self._host = host
        self._configuration = configuration
        self._runs = runs
        self._admit = admit
        self._last = _Round(0.0)
        self._began = clock.now()
        self._failing = False
        self._urged = asyncio.Event()
        self._rested = asyncio.Event()  # Clear during a round.
        self._task = tasks.spawn(self._go_on())

    @property
    def is_over(self) -> bool:
        return self._task.done()

    def stop(self) -> None:
        self._task.cancel()

    async def caught_up(self, patience: float) -> None:
        """A round that has already outlasted the patience, or follows one that failed, is not waited for."""
        is_recent = clock.now() - self._last.at < _RECENT and self._unplaced().keys() <= self._last.unplaced.keys()
        if self._failing or self.is_over or is_recent:
            return
        if self._rested.is_set():
            self._began = clock.now()
            self._rested.clear()
            self._urged.set()
        await happens(self._rested, self._began + patience - clock.now())

    def _unplaced(self) -> dict[Process, Agent]:
        return {run.process: run.agent for run in self._runs() if run.record.place is None}

    def _placed(self) -> dict[str, ObservedRun]:
        address = self._host.lead.address
        return {
            place.pane: run for run in self._runs() if (place := run.record.place) and place.lead.address == address
        }

    async def _go_on(self) -> None:
        while True:
            self._began = clock.now()
            self._urged.clear()
            self._rested.clear()
            try:
                await self._round()
                self._failing = False
            except ByreError:
                self._failing = True
                if not await asyncio.to_thread(self._host.instances):
                    return
            finally:
                self._rested.set()
            runs = self._placed().values()
            hurried = not self._failing and any(clock.now() < run.console.hurried_until for run in runs)
            await happens(self._urged, _HURRIED if hurried else _WITH_AGENTS if runs else _WITHOUT)

    async def _round(self) -> None:
        placed = self._placed()
        for run in placed.values():
            run.console.host, run.console.hurry = self._host, self._urged.set
        seen = await asyncio.to_thread(self._look, dict(placed), self._unplaced())
        for pane, found in seen.found.items():
            place = Place(self._host.lead, pane)
            if newcomer := self._admit(found, place):
                if (before := placed.get(pane)) and before is not newcomer:
                    before.set_place(None, None)
                newcomer.set_place(place, self._host, found.root)
                newcomer.console.hurry = self._urged.set
                placed[pane] = newcomer
        newcomers = [run for run in placed.values() if not run.console.looked_at]
        for pane, run in placed.items():
            if picture := seen.pictures.get(pane):
                run.show(picture)
            if picture or pane in seen.quiet:
                run.console.looked_at = seen.at
        await asyncio.gather(*(run.poll() for run in newcomers))
        self._last = seen

    def _look(self, placed: Mapping[str, ObservedRun], unplaced: dict[Process, Agent]) -> _Round:
        seen, wanted = _Round(unplaced=unplaced), []
        has_news = bool(unplaced.keys() - self._last.unplaced.keys())
        for pane in self._host.panes():
            seen.panes.add(pane.id)
            stirred = seen.at if pane.stirred is None else clock.from_wall(pane.stirred)
            if run := placed.get(pane.id):
                if stirred < run.console.looked_at:
                    seen.quiet.add(pane.id)
                    continue
                may_have_another = not relays.has_keyboard(run.process.pid, pane.pid)
            else:
                may_have_another = (
                    has_news or pane.id not in self._last.panes or stirred + _SILENT_START > self._last.at
                )
            if may_have_another and (found := discovery.in_pane(self._configuration.catalog, pane.pid, unplaced)):
                seen.found[pane.id] = found
            if run or pane.id in seen.found:
                wanted.append(pane.id)
        seen.pictures = self._host.capture_all(wanted)
        return seen
