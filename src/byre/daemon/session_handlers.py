"""The operations that list, read, wait for, rename and type into sessions."""

from msgspec import Struct

from byre.api import parameters as p
from byre.api import results as r
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import require_person
from byre.model.errors import ByreError
from byre.model.session import Session
from byre.model.turn import LONGEST_MESSAGE
from byre.sessions import reading, waiting
from byre.sessions.comparing import Comparing
from byre.sessions.history import History
from byre.sessions.listing import list_sessions
from byre.sessions.observed_run import ObservedRun
from byre.sessions.observer import Observer
from byre.sessions.run import Surroundings
from byre.sessions.screen_run import ScreenRun
from byre.sessions.tasks import happens
from byre.sessions.turns import Turns

_KEYS_TAKEN_WITHIN = 10.0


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

    async def sessions_keys(self, params: p.Keys, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        if sum(map(len, params.keys)) > LONGEST_MESSAGE:
            raise ByreError("invalid", "keys may have 10 MiB in all")
        async with entry.lock:
            run = entry.run
        if entry.record.recipe.mode == "headless":
            raise ByreError("unsupported", f"{entry.name!r} is headless and has no keyboard; use `byre send`")
        if not (isinstance(run, ScreenRun) and entry.is_running):
            raise ByreError("conflict", f"{entry.name!r} is {entry.record.state}; `byre resume` starts it again")
        if entry.record.state == "blocked":
            require_person(self.around, caller, "press keys in a session that waits for a person")
        run.require_keyboard()
        if not await happens(run.press(params.keys), _KEYS_TAKEN_WITHIN + len(params.keys) / 5):
            raise ByreError("timeout", f"{entry.name!r} is not reading its input; the keys wait until it does")
        return entry.shown

    async def sessions_rename(self, params: p.Rename, caller: Caller) -> Session:
        entry = self.around.registry.find(params.session)
        self.around.registry.rename(entry, params.name)
        if isinstance(entry.run, ScreenRun):
            entry.run.rest_soon()
        return entry.shown
