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

_FAST_INTERVAL = 0.25
_AGENT_INTERVAL = 1.0
_IDLE_INTERVAL = 4.0
_RECENT = 1.5
_SILENT_START = 10.0  # An agent may take this long to start after its pane's last output.


class _Round(Struct):
    at: float = field(default_factory=clock.now)
    panes: set[str] = set()
    quiet: set[str] = set()
    unplaced: dict[Process, Agent] = {}  # Found through their files, and not yet in any pane.
    found: dict[str, Found] = {}
    pictures: dict[str, Picture] = {}


class PaneWatch:
    def __init__(
        self,
        host: Host,
        configuration: Configuration,
        runs: Callable[[], list[ObservedRun]],
        track: Callable[[Found, Place], ObservedRun | None],
        tasks: TaskGroup,
    ) -> None:
        self._host = host
        self._configuration = configuration
        self._runs = runs
        self._track = track
        self._last = _Round(0.0)
        self._round_began = clock.now()
        self._failing = False
        self._wake = asyncio.Event()
        self._round_done = asyncio.Event()  # Clear during a round.
        self._task = tasks.spawn(self._poll())

    @property
    def is_done(self) -> bool:
        return self._task.done()

    def stop(self) -> None:
        self._task.cancel()

    async def catch_up(self, timeout: float) -> None:
        """Wait for a fresh round, unless the last one failed or the current one has already taken `timeout`."""
        is_recent = clock.now() - self._last.at < _RECENT and self._unplaced().keys() <= self._last.unplaced.keys()
        if self._failing or self.is_done or is_recent:
            return
        if self._round_done.is_set():
            self._round_began = clock.now()
            self._round_done.clear()
            self._wake.set()
        await happens(self._round_done, self._round_began + timeout - clock.now())

    def _unplaced(self) -> dict[Process, Agent]:
        return {run.process: run.agent for run in self._runs() if run.record.place is None}

    def _placed(self) -> dict[str, ObservedRun]:
        address = self._host.endpoint.address
        return {
            place.pane: run for run in self._runs() if (place := run.record.place) and place.endpoint.address == address
        }

    async def _poll(self) -> None:
        while True:
            self._round_began = clock.now()
            self._wake.clear()
            self._round_done.clear()
            try:
                await self._round()
                self._failing = False
            except ByreError:
                self._failing = True
                if not await asyncio.to_thread(self._host.instances):
                    return
            finally:
                self._round_done.set()
            runs = self._placed().values()
            hurried = not self._failing and any(clock.now() < run.console.hurried_until for run in runs)
            await happens(self._wake, _FAST_INTERVAL if hurried else _AGENT_INTERVAL if runs else _IDLE_INTERVAL)

    async def _round(self) -> None:
        placed = self._placed()
        for run in placed.values():
            run.console.host, run.console.hurry = self._host, self._wake.set
        seen = await asyncio.to_thread(self._scan, dict(placed), self._unplaced())
        for pane, found in seen.found.items():
            place = Place(self._host.endpoint, pane)
            if tracked := self._track(found, place):
                if (before := placed.get(pane)) and before is not tracked:
                    before.set_place(None, None)
                tracked.set_place(place, self._host, found.root)
                tracked.console.hurry = self._wake.set
                placed[pane] = tracked
        new_runs = [run for run in placed.values() if not run.console.looked_at]
        for pane, run in placed.items():
            if picture := seen.pictures.get(pane):
                run.show(picture)
            if picture or pane in seen.quiet:
                run.console.looked_at = seen.at
        await asyncio.gather(*(run.poll() for run in new_runs))
        self._last = seen

    def _scan(self, placed: Mapping[str, ObservedRun], unplaced: dict[Process, Agent]) -> _Round:
        seen, wanted = _Round(unplaced=unplaced), []
        has_new_agents = bool(unplaced.keys() - self._last.unplaced.keys())
        for pane in self._host.panes():
            seen.panes.add(pane.id)
            output_at = seen.at if pane.last_output is None else clock.from_wall(pane.last_output)
            if run := placed.get(pane.id):
                if output_at < run.console.looked_at:
                    seen.quiet.add(pane.id)
                    continue
                may_have_another = not relays.has_keyboard(run.process.pid, pane.pid)
            else:
                may_have_another = (
                    has_new_agents or pane.id not in self._last.panes or output_at + _SILENT_START > self._last.at
                )
            if may_have_another and (found := discovery.in_pane(self._configuration.catalog, pane.pid, unplaced)):
                seen.found[pane.id] = found
            if run or pane.id in seen.found:
                wanted.append(pane.id)
        seen.pictures = self._host.capture_all(wanted)
        return seen
