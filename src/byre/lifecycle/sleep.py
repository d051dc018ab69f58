"""Putting agents to sleep: when asked, past `max_awake`, and after `sleep_after`."""

import asyncio
from pathlib import Path

from msgspec import Struct, field, structs

from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.core.session import Changed, RunStarted, Session
from byre.model.errors import ByreError
from byre.model.eviction import SleepCandidate, eviction_order, why_awake
from byre.model.records import SessionRecord
from byre.runs.console import Console
from byre.runs.run import Run
from byre.runs.runs import Runs
from byre.system.clock import Clock
from byre.system.tasks import TaskGroup, happens

_LONGEST_PAUSE = 60.0
_STILL_FOR, _DRAWN_WITHIN = 1.0, 3.0
_JUST_USED = 5.0  # A session that was just started, or has just replied, is likely to be used again at once.


class Sleep(Struct):
    registry: Registry
    runs: Runs
    configuration: Configuration
    tasks: TaskGroup
    _making_room: asyncio.Lock = field(default_factory=asyncio.Lock)
    _became_idle: asyncio.Event = field(default_factory=asyncio.Event)
    _enforcing: asyncio.Task[None] | None = None
    _idle_timer: asyncio.Task[None] | None = None

    def _is_awake(self, session: Session) -> bool:
        """Whether it counts towards `max_awake`."""
        run = None if session.is_observed else self.runs.live(session)
        return bool(run and not run.record.intent and not run.record.plain and run.agent.adapter.resumes)

    @property
    def room(self) -> int:
        """How many more agents may be awake. Negative above `max_awake`."""
        return self.configuration.settings.max_awake - sum(map(self._is_awake, self.registry))

    async def put_to_sleep(self, session: Session) -> None:
        session.require_own("stop")
        if session.state == "idle" and (run := self.runs.live(session)) and run.console:
            await _until_drawn(run.console, session.clock)
        if session.state != "asleep" and (why := await self._try_sleep(session, asked=True)):
            raise ByreError("conflict", f"{session.name!r} cannot sleep: {why}")

    async def _try_sleep(self, session: Session, *, asked: bool = False) -> str | None:
        async with session.lock:
            if (run := self.runs.live(session)) is None:
                return f"it is {session.state}"
            await run.poll()  # Learn its current conversation, which is the one to wake in.
            has_jobs = await run.has_background_jobs()
            # Nothing is awaited between this check and the intent, which stops turns from being handed over.
            if why := why_awake(structs.replace(self._candidate(run), has_background_work=has_jobs), asked=asked):
                return why
            await self.runs.stop(session, "sleep")
            return None

    def _evictable(self) -> list[Session]:
        idle = {run.session.id: run for run in self.runs if self._is_awake(run.session) and run.session.state == "idle"}
        return [idle[candidate.id].session for candidate in eviction_order(map(self._candidate, idle.values()))]

    def on_run_started(self, signal: RunStarted) -> None:
        self.tasks.spawn(self._make_room(signal.session))

    async def _make_room(self, started: Session) -> None:
        async with self._making_room:
            if self._is_awake(started) and self.room < 0:
                for session in self._evictable():
                    if session is not started and await self._try_sleep(session) is None:
                        return
        self.on_changed(Changed(started))

    def on_changed(self, signal: Changed) -> None:
        if self.configuration.settings.sleep_after_seconds and (self._idle_timer is None or self._idle_timer.done()):
            self._idle_timer = self.tasks.spawn(self._sleep_idle())
        if signal.session.state == "idle" and self._is_awake(signal.session):
            self._became_idle.set()
            if (self._enforcing is None or self._enforcing.done()) and self.room < 0:
                self._enforcing = self.tasks.spawn(self._enforce_cap(signal.session.clock))

    async def _enforce_cap(self, clock: Clock) -> None:
        """If all agents were busy when `max_awake` was passed, put them to sleep as they become idle."""
        while self.room < 0:
            await happens(self._became_idle, _LONGEST_PAUSE)
            self._became_idle.clear()
            began = clock.now()
            await asyncio.sleep(_JUST_USED)
            async with self._making_room:
                for session in self._evictable():
                    if self.room < 0 and max(session.record.used_at, session.since) <= began:
                        await self._try_sleep(session)

    async def _sleep_idle(self) -> None:
        """Runs while `sleep_after` is set and any agent is awake."""
        while after := self.configuration.settings.sleep_after_seconds:
            await asyncio.sleep(min(_LONGEST_PAUSE, after / 4))
            self.configuration.refresh()
            for session in self.registry:
                after = self.configuration.settings.sleep_after_seconds
                if after and self._is_awake(session) and session.clock.now() - session.record.used_at > after:
                    await self._try_sleep(session)
            if not any(map(self._is_awake, self.registry)):
                return

    def _candidate(self, run: Run) -> SleepCandidate:
        session = run.session
        console = run.console if session.state in ("idle", "error") else None
        return SleepCandidate(
            id=session.id,
            state=session.state,
            used_at=session.record.used_at,
            # Without a transcript, as when the agent was told to keep none, sleep would lose the conversation.
            resumable=self._is_awake(session) and _can_resume(session.record, run),
            recognised=run.is_current and run.verdict.sure,
            driven=session.shown.driven,
            input_obstacle=console.input_obstacle() if console else None,
            draft=bool(console and console.is_being_typed_in),
            turns=session.is_busy,
        )


async def _until_drawn(console: Console, clock: Clock) -> None:
    """An idle agent that is painting its screen again shows no prompt, or half of one."""
    deadline = clock.now() + _DRAWN_WITHIN
    while clock.now() < min(deadline, console.last_output + _STILL_FOR) and console.input_obstacle():
        await asyncio.sleep(0.05)


def _can_resume(record: SessionRecord, run: Run) -> bool:
    """Whether a later run would have all that was said in this one."""
    adapter = run.agent.adapter
    if not record.spoken:
        return True
    if not record.conversation:
        return False
    if adapter.reader is None or not (store := record.spec.store):
        return run.can_resume
    found = record.transcript or adapter.transcript(Path(store), record.conversation)
    return found is not None and adapter.has(Path(found))
