"""The operations on the daemon itself: its agents, its events, its state and its uploads."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from byre import __version__
from byre.agents.configuration import Configuration
from byre.api import parameters as p
from byre.api import results as r
from byre.api.hosts import Store
from byre.core.events import Events
from byre.core.registry import Registry
from byre.daemon import uploads
from byre.daemon.dispatch import Caller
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
                ["terminal", "headless"] if agent.adapter.protocol else ["terminal"],
                agent.adapter.resumes,
                agent.adapter.reader is not None,
                agent.is_plain,
            )
            for agent in self.configuration.catalog
        ]

    async def events_follow(self, params: p.Follow, caller: Caller) -> None:
        session = self.registry.find(params.session).id if params.session else None
        since = self.events.published if params.since is None else params.since
        caller.notify("following", {"since": since, "session": session})
        async for events in self.events.follow(since):
            for event in events:
                if session is None or event.session in (session, None):
                    caller.notify("event", event)
            await caller.drain()

    async def daemon_status(self, params: p.Nothing, caller: Caller) -> r.DaemonStatus:
        problems = [self.configuration.problem, self.journal.failure, self.journal.damage, self.desktop_problem]
        problems += [run.problem for run in self.runs]
        return r.DaemonStatus(
            pid=os.getpid(),
            version=__version__,
            started=self.started,
            home=self.home.state,
            user_home=os.path.expanduser("~"),
            running=sum(session.is_running and not session.is_observed for session in self.registry),
            last_event=self.events.published,
            problems=[str(problem) for problem in problems if problem],
        )

    async def daemon_stop(self, params: p.Nothing, caller: Caller) -> r.DaemonStatus:
        self.retire()
        return await self.daemon_status(params, caller)

    async def uploads_store(self, params: Store, caller: Caller) -> r.Upload:
        return await uploads.store(Path(self.home.uploads), params.name, params.content)
