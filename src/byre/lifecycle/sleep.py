"""Putting agents to sleep: when asked, past `max_awake`, and after `sleep_after`."""

import asyncio
from pathlib import Path

from msgspec import structs

from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.core.session import Changed, RunStarted, Session
from byre.model.errors import ByreError
from byre.model.eviction import Sleeper, drowsiest_first, objection
from byre.model.records import SessionRecord
from byre.runs.run import Run
from byre.runs.runs import Runs
from byre.system.clock import Clock
from byre.system.tasks import TaskGroup, happens

_LONGEST_PAUSE = 60.0
_JUST_USED = 5.0  # Whoever started it, or had its reply, is likely to go on at once.


class Sleep:
    def __init__(self, registry: Registry, runs: Runs, configuration: Configuration, tasks: TaskGroup) -> None:
        self._registry = registry
        self._runs = runs
        self._configuration = configuration
        self._tasks = tasks
        self._making_room = asyncio.Lock()
        self._came_to_rest = asyncio.Event()
        self._enforcing: asyncio.Task[None] | None = None
        self._timing: asyncio.Task[None] | None = None

    def _counts(self, session: Session) -> bool:
        """Towards `max_awake`."""
        run = None if session.is_observed else self._runs.live(session)
        return bool(run and not run.record.intent and not run.record.plain and run.agent.adapter.resumes)

    @property
    def room(self) -> int:
        """For more agents to be awake. It is negative past the cap."""
        return self._configuration.settings.max_awake - sum(map(self._counts, self._registry))

    async def put_to_sleep(self, session: Session) -> None:
        session.require_own("stop")
        if session.state != "asleep" and (why := await self._try(session, asked=True)):
            raise ByreError("conflict", f"{session.name!r} cannot sleep: {why}")

    async def _try(self, session: Session, *, asked: bool = False) -> str | None:
        async with session.lock:
            if (run := self._runs.live(session)) is None:
                return f"it is {session.state}"
            await run.poll()  # It must wake in the conversation that it is in now.
            working_behind = await run.has_work_behind()
            # Nothing is awaited between this judgement and the intent, which stops turns from being handed over.
            if why := objection(structs.replace(self._sleeper(run), working_behind=working_behind), asked=asked):
                return why
            await self._runs.stop(session, "sleep")
            return None

    def _candidates(self) -> list[Session]:
        idle = {run.session.id: run for run in self._runs if self._counts(run.session) and run.session.state == "idle"}
        return [idle[sleeper.id].session for sleeper in drowsiest_first(map(self._sleeper, idle.values()))]

    def on_run_started(self, signal: RunStarted) -> None:
        self._tasks.spawn(self._make_room(signal.session))

    async def _make_room(self, newcomer: Session) -> None:
        async with self._making_room:
            if self._counts(newcomer) and self.room < 0:
                for session in self._candidates():
                    if session is not newcomer and await self._try(session) is None:
                        return
        self.on_changed(Changed(newcomer))

    def on_changed(self, signal: Changed) -> None:
        if self._configuration.settings.sleep_after_seconds and (self._timing is None or self._timing.done()):
            self._timing = self._tasks.spawn(self._sleep_idle())
        if signal.session.state == "idle" and self._counts(signal.session):
            self._came_to_rest.set()
            if (self._enforcing is None or self._enforcing.done()) and self.room < 0:
                self._enforcing = self._tasks.spawn(self._enforce_cap(signal.session.clock))

    async def _enforce_cap(self, clock: Clock) -> None:
        """Those that were all busy when the cap was passed go to sleep as they come to rest."""
        while self.room < 0:
            await happens(self._came_to_rest, _LONGEST_PAUSE)
            self._came_to_rest.clear()
            began = clock.now()
            await asyncio.sleep(_JUST_USED)
            async with self._making_room:
                for session in self._candidates():
                    if self.room < 0 and max(session.record.used_at, session.since) <= began:
                        await self._try(session)

    async def _sleep_idle(self) -> None:
        """Goes on while `sleep_after` is set and any agent is awake."""
        while after := self._configuration.settings.sleep_after_seconds:
            await asyncio.sleep(min(_LONGEST_PAUSE, after / 4))
            self._configuration.refresh()
            for session in self._registry:
                after = self._configuration.settings.sleep_after_seconds
                if after and self._counts(session) and session.clock.now() - session.record.used_at > after:
                    await self._try(session)
            if not any(map(self._counts, self._registry)):
                return

    def _sleeper(self, run: Run) -> Sleeper:
        session, console = run.session, run.console
        at_prompt = session.state in ("idle", "error")
        return Sleeper(
            id=session.id,
            state=session.state,
            used_at=session.record.used_at,
            # With a message but no transcript, as when the agent was told to keep none, the conversation would be lost.
            resumable=self._counts(session) and _can_resume(session.record, run),
            recognised=run.is_current and run.verdict.sure,
            driven=session.shown.driven,
            draft=bool(console and at_prompt and (console.is_being_typed_in or console.input_obstacle())),
            turns=session.is_busy,
        )


def _can_resume(session: SessionRecord, run: Run) -> bool:
    """Whether a later run would have all that was said in this one."""
    adapter = run.agent.adapter
    if not session.spoken:
        return True
    if not session.conversation:
        return False
    if adapter.reader is None or not (store := session.spec.store):
        return run.can_resume
    found = session.transcript or adapter.transcript(Path(store), session.conversation)
    return found is not None and Path(found).exists()
