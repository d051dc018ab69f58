"""Each operation, as a call to its use case. A method's name is the operation's."""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import structs

from byre import __version__
from byre.api import parameters as p
from byre.api import results as r
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import require_person
from byre.model.errors import ByreError
from byre.model.history import Match, Query
from byre.model.request import Request
from byre.model.session import Session
from byre.model.turn import LONGEST_MESSAGE, Turn
from byre.sessions import reading, waiting
from byre.sessions.comparing import Comparing
from byre.sessions.events import Events
from byre.sessions.history import History
from byre.sessions.launch import Launcher
from byre.sessions.lifecycle import Lifecycle
from byre.sessions.listing import list_sessions
from byre.sessions.observed_run import ObservedRun
from byre.sessions.observer import Observer
from byre.sessions.planning import environment_of, login_origin
from byre.sessions.registry import Entry
from byre.sessions.requests import Requests
from byre.sessions.restore import Restorer, is_restorable
from byre.sessions.run import Surroundings
from byre.sessions.screen_run import ScreenRun
from byre.sessions.sleep import Sleep
from byre.sessions.starting import Starting
from byre.sessions.tasks import happens, spawn
from byre.sessions.tidying import Tidying
from byre.sessions.turns import Turns, check_message
from byre.sessions.worktrees import Worktrees

_KEYS_TAKEN_WITHIN = 10.0


@dataclass
class Handlers:
    around: Surroundings
    events: Events
    launcher: Launcher
    lifecycle: Lifecycle
    turns: Turns
    requests: Requests
    sleep: Sleep
    restorer: Restorer
    history: History
    observer: Observer
    starting: Starting
    worktrees: Worktrees
    tidying: Tidying
    comparing: Comparing
    retire: Callable[[], None]
    started: float = field(default_factory=time.time)

    def _find(self, reference: str) -> Entry:
        return self.around.registry.find(reference)

    async def sessions_new(self, params: p.New, caller: Caller) -> r.Noted:
        return _noted(*await self.starting.new(params, caller.pid, caller.notify))

    async def sessions_list(self, params: p.List, caller: Caller) -> list[Session]:
        await self.observer.catch_up(params.origin)
        await self.history.collect_lost()
        return await list_sessions(self.around.registry, params, self.comparing.under_way)

    async def sessions_show(self, params: p.OneSession, caller: Caller) -> r.Details:
        entry = self._find(params.session)
        return reading.details(entry, reading.agent_of(entry, self.around.configuration.catalog))

    async def sessions_explain(self, params: p.OneSession, caller: Caller) -> r.Explanation:
        return reading.explain(self._find(params.session))

    async def sessions_read(self, params: p.Read, caller: Caller) -> r.Text:
        entry = self._find(params.session)
        if entry.record.recipe.mode == "headless":
            raise ByreError("unsupported", f"{entry.name!r} is headless and has no screen; use --last or --transcript")
        if isinstance(entry.run, ObservedRun) and entry.is_running:
            return r.Text(await entry.run.read(params.lines))
        with reading.emulator_of(entry, self.around.screens) as emulator:
            return r.Text(emulator.text(params.lines))

    async def sessions_last(self, params: p.OneSession, caller: Caller) -> r.Text:
        entry = self._find(params.session)
        agent = reading.agent_of(entry, self.around.configuration.catalog)
        reply = await self.turns.last_reply(entry)
        if reply is None:
            reply = await reading.last_reply(entry, agent)
        self.around.registry.seen(entry)
        return r.Text(reply)

    async def sessions_transcript(self, params: p.Transcript, caller: Caller) -> list[r.Passage]:
        entry = self._find(params.session)
        return await reading.conversation(
            entry, reading.agent_of(entry, self.around.configuration.catalog), params.turns
        )

    async def sessions_wait(self, params: p.Wait, caller: Caller) -> list[Session]:
        entries = [self._find(reference) for reference in params.sessions]
        return await waiting.wait(self.around.registry, entries, params.until, params.any, params.timeout)

    async def sessions_keys(self, params: p.Keys, caller: Caller) -> Session:
        entry = self._find(params.session)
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
        entry = self._find(params.session)
        self.around.registry.rename(entry, params.name)
        if isinstance(entry.run, ScreenRun):
            entry.run.rest_soon()
        return entry.shown

    async def sessions_restart(self, params: p.Restart, caller: Caller) -> Session:
        entry = self._find(params.session)
        entry.require_own("restart")
        async with self.worktrees.kept_for(entry, params.origin, caller.notify):
            await self.lifecycle.restart(entry, params.origin, params.env)
        return entry.shown

    async def sessions_switch(self, params: p.Switch, caller: Caller) -> Session:
        entry = self._find(params.session)
        await self.lifecycle.switch(entry, params.to, params.force, params.origin)
        return entry.shown

    async def sessions_sleep(self, params: p.OneSession, caller: Caller) -> Session:
        entry = self._find(params.session)
        await self.sleep.put_to_sleep(entry)
        return entry.shown

    async def sessions_resume(self, params: p.Resume, caller: Caller) -> Session:
        await self.observer.record_deaths()
        await self.history.collect_lost()
        origin = await login_origin(params.origin)
        try:
            entry = self._find(params.session)
        except ByreError as error:
            if error.code != "not_found":
                raise
            entry = await self.history.take_up(params.session, await environment_of(origin))
        entry.require_own("resume")
        async with self.worktrees.kept_for(entry, origin, caller.notify):
            await self.lifecycle.revive(entry, origin, params.env)
        return entry.shown

    async def sessions_fork(self, params: p.Fork, caller: Caller) -> Session:
        entry = self._find(params.session)
        async with self.worktrees.kept_for(entry, params.origin, caller.notify):
            return (await self.launcher.fork(entry, params.name, params.key, params.origin)).shown

    async def sessions_restore(self, params: p.Restore, caller: Caller) -> list[r.Restoration]:
        await self.observer.catch_up(params.origin)
        await self.observer.record_deaths()
        await self.history.collect_lost()
        return await self.restorer.restore(params)

    async def sessions_forget(self, params: p.Forget, caller: Caller) -> list[Session]:
        await self.observer.record_deaths()
        await self.history.collect_lost()
        entries = [self._find(reference) for reference in params.sessions]
        entries += [entry for entry in self.around.registry if params.lost and is_restorable(entry)]
        for entry in entries:
            await self.restorer.forget(entry)
        return [entry.shown for entry in entries]

    async def history_search(self, params: p.Search, caller: Caller) -> list[Match]:
        for agent in params.agents:
            self.around.configuration.catalog.get(agent)
        query = Query(params.words, tuple(params.agents), params.under, params.since, limit=params.limit)
        return await self.history.search(query, (params.origin and params.origin.env) or os.environ, caller.notify)

    async def sessions_close(self, params: p.OneSession, caller: Caller) -> r.Noted:
        entry = self._find(params.session)
        return _noted(entry, await self.tidying.close(entry))

    async def sessions_interrupt(self, params: p.OneSession, caller: Caller) -> Turn | None:
        entry = self._find(params.session)
        if entry.record.state == "blocked" and entry.record.recipe.mode == "terminal":
            require_person(self.around, caller, "press keys in a session that waits for a person")
        return self.turns.interrupt(entry)

    async def turns_send(self, params: p.Send, caller: Caller) -> Turn:
        check_message(params.text)
        # A caller that hangs up gives up the wait, but never leaves a session half started.
        turn = await asyncio.shield(spawn(self.starting.send(params, caller.pid, caller.notify)))
        if not params.wait:
            return turn
        through = params.on_request != "return"
        return await self.turns.wait(turn, params.timeout, through_requests=through, tell=caller.notify)

    async def turns_wait(self, params: p.WaitTurn, caller: Caller) -> Turn:
        turn = await self.turns.find(params.turn)
        return await self.turns.wait(
            turn, params.timeout, through_requests=params.on_request == "wait", tell=caller.notify
        )

    async def turns_cancel(self, params: p.OneTurn, caller: Caller) -> Turn:
        return await self.turns.cancel(params.turn)

    async def requests_list(self, params: p.Nothing, caller: Caller) -> list[Request]:
        return self.requests.all()

    async def requests_approve(self, params: p.Approve, caller: Caller) -> Request:
        require_person(self.around, caller, "settle a request")
        return await self.requests.settle(params.request, "always" if params.always else "approve")

    async def requests_deny(self, params: p.Deny, caller: Caller) -> Request:
        require_person(self.around, caller, "settle a request")
        return await self.requests.settle(params.request, "deny", reason=params.reason)

    async def requests_answer(self, params: p.Answer, caller: Caller) -> Request:
        require_person(self.around, caller, "settle a request")
        return await self.requests.settle(params.request, "answer", texts=params.answers)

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
        session = self._find(params.session).id if params.session else None
        since = self.events.published if params.since is None else params.since
        caller.notify("following", {"since": since, "session": session})
        async for events in self.events.follow(since):
            for event in events:
                if session is None or event.session in (session, None):
                    caller.notify("event", event)
            await caller.drain()

    async def daemon_status(self, params: p.Nothing, caller: Caller) -> r.DaemonStatus:
        around = self.around
        problems = (around.configuration.problem, around.journal.failure, around.journal.damage)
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


def _noted(entry: Entry, notes: list[str]) -> r.Noted:
    return r.Noted(**structs.asdict(entry.shown), notes=tuple(notes))
