"""The operations on the daemon itself: its agents, its state and its uploads."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from byre import __version__
from byre.agents import recorded
from byre.agents.configuration import Configuration
from byre.api import parameters as p
from byre.api import results as r
from byre.api.hosts import Store
from byre.core.events import Events
from byre.core.registry import Registry
from byre.daemon import uploads
from byre.daemon.dispatch import Caller
from byre.daemon.web.port import want_no_successor
from byre.runs import inspection
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system.paths import Home
from byre.system.platform import PLATFORM


class DaemonHandlers(Struct):
    home: Home
    registry: Registry
    runs: Runs
    journal: Journal
    configuration: Configuration
    events: Events
    retire: Callable[[], None]
    started: float = field(default_factory=time.time)
    desktop_problem: str | None = field(default_factory=PLATFORM.desktop_problem)

    async def agents_list(self, params: p.Nothing, caller: Caller) -> list[r.AgentInfo]:
        return [
            r.AgentInfo(
                agent.name,
                ["terminal", "headless"] if agent.adapter.runs_headless else ["terminal"],
                agent.adapter.resumes,
                recorded.readable(agent.adapter).reader is not None,
                agent.is_plain,
            )
            for agent in self.configuration.catalog
        ]

    async def daemon_status(self, params: p.Nothing, caller: Caller) -> r.DaemonStatus:
        problems = [self.configuration.problem, self.journal.failure, self.journal.damage, self.desktop_problem]
        problems += [run.problem for run in self.runs]
        live = [run for run in self.runs if run.session.is_running]
        return r.DaemonStatus(
            pid=os.getpid(),
            version=__version__,
            started=self.started,
            home=self.home.state,
            user_home=os.path.expanduser("~"),
            running=sum(session.is_running and not session.is_observed for session in self.registry),
            last_event=self.events.published,
            problems=[str(problem) for problem in problems if problem],
            unknown=[f"{run.session.name}: {unknown}" for run in live for unknown in inspection.unknowns(run)],
        )

    async def daemon_stop(self, params: p.Nothing, caller: Caller) -> r.DaemonStatus:
        want_no_successor(self.home.state)
        self.retire()
        return await self.daemon_status(params, caller)

    async def uploads_store(self, params: Store, caller: Caller) -> r.Upload:
        return await asyncio.to_thread(uploads.store, Path(self.home.uploads), params.name, params.content)
