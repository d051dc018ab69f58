"""The operations that list, read, wait for and arrange sessions."""

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.api import parameters as p
from byre.api import results as r
from byre.core.listing import Listing, move
from byre.core.registry import Registry
from byre.core.signals import Signals
from byre.daemon.dispatch import Caller
from byre.history.history import History
from byre.model.errors import ByreError
from byre.model.session import Session as SessionInfo
from byre.observing.observer import Observer
from byre.runs import inspection
from byre.runs.runs import Runs
from byre.turns import waiting
from byre.workspaces.changes import ChangeTracker
from byre.workspaces.pull_requests import PullRequests


class SessionHandlers(Struct):
    registry: Registry
    runs: Runs
    signals: Signals
    configuration: Configuration
    listing: Listing
    history: History
    observer: Observer
    changes: ChangeTracker
    pull_requests: PullRequests

    async def sessions_list(self, params: p.List, caller: Caller) -> list[SessionInfo]:
        await self.observer.catch_up(params.origin)
        await self.history.collect_lost()
        self.pull_requests.hurry()
        await self.changes.settle()
        return await self.listing.sessions(params)

    async def sessions_show(self, params: p.OneSession, caller: Caller) -> r.Details:
        session = self.registry.find(params.session)
        if session.shown.check:
            await self.changes.settle()
        return inspection.details(session, self.runs, self.configuration.catalog)

    async def sessions_explain(self, params: p.OneSession, caller: Caller) -> r.Explanation:
        return inspection.explain(self.registry.find(params.session), self.runs)

    async def sessions_read(self, params: p.Read, caller: Caller) -> r.Text:
        session = self.registry.find(params.session)
        if session.mode == "headless":
            raise ByreError(
                "unsupported", f"{session.name!r} is headless and has no screen", "use --last or --transcript"
            )
        if run := self.runs.observed(session):
            return r.Text(await run.console.read(params.lines))
        if session.state == "ended" and not params.peek:
            session.mark_seen()
        with self.runs.emulator_of(session) as emulator:
            return r.Text(emulator.text(params.lines))

    async def sessions_wait(self, params: p.Wait, caller: Caller) -> list[SessionInfo]:
        sessions = [self.registry.find(reference) for reference in params.sessions]
        return await waiting.wait(self.signals, sessions, params.until, params.any, params.timeout)

    async def sessions_rename(self, params: p.Rename, caller: Caller) -> SessionInfo:
        session = self.registry.find(params.session)
        self.registry.rename(session, params.name)
        if run := self.runs.of(session):
            run.snapshot_soon()
        return session.shown

    async def sessions_colour(self, params: p.Paint, caller: Caller) -> SessionInfo:
        (session := self.registry.find(params.session)).set_colour(params.colour)
        return session.shown

    async def sessions_move(self, params: p.Move, caller: Caller) -> SessionInfo:
        move(self.registry, session := self.registry.find(params.session), params.to)
        return session.shown

    async def sessions_seen(self, params: p.OneSession, caller: Caller) -> SessionInfo:
        (session := self.registry.find(params.session)).mark_seen()
        return session.shown
