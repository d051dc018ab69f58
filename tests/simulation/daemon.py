"""The real queue, inbox, supervisor and runs, wired to a planner and to workspaces that only take time."""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

from byre.agents.adapter import Command
from byre.agents.catalog import Agent
from byre.config.settings import Settings
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Heard, RunStarted
from byre.core.signals import Signals
from byre.lifecycle.admission import Admission
from byre.lifecycle.planning import Plan
from byre.lifecycle.recovery import Recovery
from byre.lifecycle.sending import Sender
from byre.lifecycle.sleep import Sleep
from byre.lifecycle.supervisor import Supervisor
from byre.model.errors import ByreError
from byre.model.records import LaunchSpec, SessionRecord
from byre.runs.run import blank_run
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system.tasks import TaskGroup
from byre.turns.recorder import Recorder
from byre.turns.requests import Requests
from byre.turns.turns import Turns
from simulation.machine import Toy

_TOY = Agent("toy", Toy("toy"), None)
_HOME = SimpleNamespace(run=lambda run: f"/dev/null/{run}")


class Slow:
    """Stands for the planner, the workspaces and the copies of transcripts. A variable REFUSE fails the plan."""

    def __init__(self, machine):
        self._machine = machine

    async def _take_time(self, *_):
        await asyncio.sleep(self._machine.loop.delay())

    locate = put_back = _take_time

    def discard(self, *_):
        return None

    ensure_for = discard

    def discarding_if_refused(self, plan):
        return nullcontext()

    @asynccontextmanager
    async def ensure_present(self, *_):
        await self._take_time()
        yield

    async def first(self, new, parent, within=None):
        return await self._plan(LaunchSpec("toy", "headless", "/dev/null"), None)

    async def again(self, session, origin, given=(), mode=None):
        if "REFUSE" in given:
            raise ByreError("invalid", "refused")
        return await self._plan(deepcopy(session.record.spec), session.record.conversation)

    async def _plan(self, spec, conversation):
        await self._take_time()
        run = blank_run(self._machine.clock.now())
        return Plan(spec, run, Command([]), {}, conversation, None, "resumed", can_sleep=True, contested=False)


class PatchableRuns(Runs, dict=True):
    """A test may replace its methods."""


class Daemon:
    def __init__(self, machine, steps, max_awake):
        self.tasks, self.signals = tasks, signals = TaskGroup(), Signals()
        self.journal = journal = Journal(Path("/dev/null/database"))
        self.events = events = Events(journal)
        configuration = SimpleNamespace(
            settings=Settings(max_awake=max_awake), catalog=SimpleNamespace(running=lambda *_: _TOY)
        )
        screens = SimpleNamespace(guard=SimpleNamespace(culprit=None, arm=lambda: None))
        records = journal.load("sessions", SessionRecord).values()
        self.registry = registry = Registry(records, journal, events, signals, machine.clock, tasks)
        self.runs = runs = PatchableRuns(_HOME, registry, journal, configuration, screens, tasks)
        self.turns = turns = Turns(registry, runs, journal, events, configuration, steps, Recorder(journal))
        self.requests = requests = Requests(registry, runs, turns, journal, events, signals)
        slow = Slow(machine)
        self.supervisor = Supervisor(registry, runs, slow, Admission(registry, configuration), slow, slow, slow)
        self.sender = Sender(registry, self.supervisor, turns, tasks)
        self.sleep = Sleep(registry, runs, configuration, tasks)
        self._recovery = Recovery(_HOME, registry, runs, journal, screens)
        signals.on(Heard, turns.on_heard, requests.on_heard)
        signals.on(Changed, turns.on_changed, requests.on_changed, self.sender.on_changed, self.sleep.on_changed)
        signals.on(RunStarted, self.sleep.on_run_started)

    async def start(self):
        await self.turns.load()
        await self._recovery.reconnect()
