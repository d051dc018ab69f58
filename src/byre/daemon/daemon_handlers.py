"""The operations on the daemon itself: its agents, its events and its state."""

import os
import time
from collections.abc import Callable

from msgspec import Struct, field

from byre import __version__
from byre.api import parameters as p
from byre.api import results as r
from byre.daemon.dispatch import Caller
from byre.sessions.events import Events
from byre.sessions.kept_run import KeptRun
from byre.sessions.run import Surroundings
from byre.system.platform import PLATFORM


class DaemonHandlers(Struct):
    around: Surroundings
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
            for agent in self.around.configuration.catalog
        ]

    async def events_follow(self, params: p.Follow, caller: Caller) -> None:
        session = self.around.registry.find(params.session).id if params.session else None
        since = self.events.published if params.since is None else params.since
        caller.notify("following", {"since": since, "session": session})
        async for events in self.events.follow(since):
            for event in events:
                if session is None or event.session in (session, None):
                    caller.notify("event", event)
            await caller.drain()

    async def daemon_status(self, params: p.Nothing, caller: Caller) -> r.DaemonStatus:
        around = self.around
        problems = [around.configuration.problem, around.journal.failure, around.journal.damage, self.desktop_problem]
        problems += [entry.run.problem for entry in around.registry if isinstance(entry.run, KeptRun)]
        return r.DaemonStatus(
            pid=os.getpid(),
            version=__version__,
            started=self.started,
            home=around.home.state,
            user_home=os.path.expanduser("~"),
            running=sum(entry.is_running and not entry.is_observed for entry in around.registry),
            last_event=self.events.published,
            problems=[str(problem) for problem in problems if problem],
        )

    async def daemon_stop(self, params: p.Nothing, caller: Caller) -> r.DaemonStatus:
        self.retire()
        return await self.daemon_status(params, caller)
