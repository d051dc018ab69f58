"""The operations that list, read, wait for and rename sessions."""

from msgspec import Struct

from byre.api import parameters as p
from byre.api import results as r
from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.model.session import Session
from byre.sessions import reading, waiting
from byre.sessions.comparing import Comparing
from byre.sessions.history import History
from byre.sessions.listing import list_sessions
from byre.sessions.observed_run import ObservedRun
from byre.sessions.observer import Observer
from byre.sessions.run import Surroundings
from byre.sessions.screen_run import ScreenRun
from byre.sessions.turns import Turns


class SessionHandlers(Struct):
    around: Surroundings
    turns: Turns
    history: History
    observer: Observer
    comparing: Comparing

    async def sessions_list(self, params: p.List, caller: Caller) -> list[Session]:
        await self.observer.catch_up(params.origin)
        await self.history.collect_lost()
        return await list_sessions(self.around.registry, params, self.comparing.under_way)

    async def sessions_show(self, params: p.OneSession, caller: Caller) -> r.Details:
        entry = self.around.registry.find(params.session)
        return reading.details(entry, self.around.configuration.catalog)

    async def sessions_explain(self, params: p.OneSession, caller: Caller) -> r.Explanation:
        return reading.explain(self.around.registry.find(params.session))

    async def sessions_read(self, params: p.Read, caller: Caller) -> r.Text:
        entry = self.around.registry.find(params.session)
        if entry.record.recipe.mode == "headless":
            raise ByreError("unsupported", f"{entry.name!r} is headless and has no screen; use --last or --transcript")
        if isinstance(entry.run, ObservedRun) and entry.is_running:
            return r.Text(await entry.run.read(params.lines))
        if entry.record.state == "ended":
            self.around.registry.seen(entry)
        with reading.emulator_of(entry, self.around.screens) as emulator:
            return r.Text(emulator.text(params.lines))

    async def sessions_last(self, params: p.OneSession, caller: Caller) -> r.Text:
        entry = self.around.registry.find(params.session)
        agent = reading.agent_of(entry, self.around.configuration.catalog)
        reply = await self.turns.last_reply(entry)
        if reply is None:
            reply = await reading.last_reply(entry, agent)
        self.around.registry.seen(entry)
        return r.Text(reply)

    async def sessions_transcript(self, params: p.Transcript, caller: Caller) -> list[r.Passage]:
        entry = self.around.registry.find(params.session)
        return await reading.conversation(
            entry, reading.agent_of(entry, self.around.configuration.catalog), params.turns
        )

    async def sessions_wait(self, params: p.Wait, caller: Caller) -> list[Session]:
        entries = [self.around.registry.find(reference) for reference in params.sessions]
        return await waiting.wait(self.around.registry, entries, params.until, params.any, params.timeout)

    async def sessions_rename(self, params: p.Rename, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        self.around.registry.rename(entry, params.name)
        if isinstance(entry.run, ScreenRun):
            entry.run.rest_soon()
        return entry.shown
