"""Putting agents to sleep: when asked, past `max_awake`, and after `sleep_after`."""

import asyncio
from pathlib import Path

from msgspec import structs

from byre.agents.configuration import Configuration
from byre.model.errors import ByreError
from byre.model.eviction import Sleeper, drowsiest_first, objection
from byre.model.records import SessionRecord
from byre.sessions.registry import Entry, Registry
from byre.sessions.run import Run
from byre.sessions.stopping import stop
from byre.sessions.tasks import happens, spawn
from byre.sessions.terminal_run import TerminalRun
from byre.store.journal import Journal
from byre.system.clock import clock

_LONGEST_PAUSE = 60.0
_JUST_USED = 5.0  # Whoever started it, or had its reply, is likely to go on at once.


def counts_as_awake(entry: Entry) -> bool:
    run = None if entry.is_observed else entry.run
    return bool(
        run and entry.is_running and not run.record.intent and not run.record.plain and run.agent.adapter.resumes
    )


class Sleep:
    def __init__(self, registry: Registry, journal: Journal, configuration: Configuration) -> None:
        self._registry = registry
        self._journal = journal
        self._configuration = configuration
        self._making_room = asyncio.Lock()
        self._enforcing = False
        self._rested = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        registry.on_start.append(lambda entry: spawn(self._make_room(entry)))
        registry.on_change.append(self._changed)

    async def put_to_sleep(self, entry: Entry) -> None:
        entry.require_own("stop")
        if entry.record.state != "asleep" and (why := await self._try(entry, asked=True)):
            raise ByreError("conflict", f"{entry.name!r} cannot sleep: {why}")

    async def _try(self, entry: Entry, *, asked: bool = False) -> str | None:
        async with entry.lock:
            if (run := entry.run) is None or not entry.is_running:
                return f"it is {entry.record.state}"
            if isinstance(run, TerminalRun):
                await run.study()  # It must wake in the conversation that it is in now.
            working_behind = await run.has_work_behind()
            # Nothing is awaited between this judgement and the intent, which stops turns from being handed over.
            if why := objection(structs.replace(_sleeper(entry, run), working_behind=working_behind), asked=asked):
                return why
            await stop(entry, "sleep", self._registry, self._journal)
            return None

    def _candidates(self) -> list[tuple[Entry, float]]:
        awake = {entry.id: entry for entry in self._registry if counts_as_awake(entry) and entry.record.state == "idle"}
        sleepers = drowsiest_first(_sleeper(entry, entry.run) for entry in awake.values() if entry.run)
        return [(awake[sleeper.id], sleeper.used_at) for sleeper in sleepers]

    def _excess(self) -> int:
        return sum(map(counts_as_awake, self._registry)) - self._configuration.settings.max_awake

    async def _make_room(self, newcomer: Entry) -> None:
        async with self._making_room:
            if counts_as_awake(newcomer) and self._excess() > 0:
                for entry, _ in self._candidates():
                    if entry is not newcomer and await self._try(entry) is None:
                        return
        self._changed(newcomer)

    def _changed(self, entry: Entry) -> None:
        self.watch_the_clock()
        if entry.record.state == "idle" and counts_as_awake(entry):
            self._rested.set()
            if not self._enforcing and self._excess() > 0:
                self._enforcing = True
                spawn(self._enforce_cap())

    async def _enforce_cap(self) -> None:
        """Those that were all busy when the cap was passed go to sleep as they come to rest."""
        try:
            while self._excess() > 0:
                await happens(self._rested, _LONGEST_PAUSE)
                self._rested.clear()
                began = clock.now()
                await asyncio.sleep(_JUST_USED)
                async with self._making_room:
                    for entry, _ in self._candidates():
                        if self._excess() > 0 and max(entry.record.used_at, entry.since) <= began:
                            await self._try(entry)
        finally:
            self._enforcing = False

    def watch_the_clock(self) -> None:
        if (after := self._configuration.settings.sleep_after_seconds) and self._timer is None:
            pause = min(_LONGEST_PAUSE, after / 4)
            self._timer = asyncio.get_running_loop().call_later(pause, lambda: spawn(self._tuck_in()))

    async def _tuck_in(self) -> None:
        try:
            self._configuration.refresh()
            if after := self._configuration.settings.sleep_after_seconds:
                overdue = [
                    entry
                    for entry in self._registry
                    if counts_as_awake(entry) and clock.now() - entry.record.used_at > after
                ]
                for entry in overdue:
                    if clock.now() - entry.record.used_at > after:
                        await self._try(entry)
        finally:
            self._timer = None
            if any(map(counts_as_awake, self._registry)):
                self.watch_the_clock()


def _sleeper(entry: Entry, run: Run) -> Sleeper:
    record, terminal = entry.record, run if isinstance(run, TerminalRun) else None
    return Sleeper(
        id=entry.id,
        state=record.state,
        used_at=entry.record.used_at,
        # With a message but no transcript, as when the agent was told to keep none, the conversation would be lost.
        resumable=counts_as_awake(entry) and _can_resume(record, run),
        recognised=run.current and run.verdict.sure,
        driven=bool(terminal and terminal.audience.driver),
        draft=bool(terminal and record.state in ("idle", "error") and terminal.draft_obstacle()),
        turns=bool(entry.busy),
    )


def _can_resume(session: SessionRecord, run: Run) -> bool:
    """Whether a later run would have all that was said in this one."""
    adapter = run.agent.adapter
    if not session.spoken:
        return True
    if not session.conversation:
        return False
    if adapter.reader is None or not (store := session.recipe.store):
        return run.can_resume
    found = session.transcript or adapter.transcript(Path(store), session.conversation)
    return found is not None and Path(found).exists()
