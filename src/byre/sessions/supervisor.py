"""The one way to a session's later runs: restart, resume, wake, switch, fork and restore all come here.

The steps are its worktree, its transcript, its plan and its keeper. All that could refuse a run is asked before the
last one is stopped.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from byre.agents import outside
from byre.api.origin import Origin
from byre.model.errors import ByreError
from byre.model.words import Mode
from byre.sessions.launch import Launcher
from byre.sessions.planning import Plan, Planner
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.setup import Tell
from byre.sessions.stopping import stop
from byre.sessions.tasks import spawn
from byre.sessions.transcript_copies import TranscriptCopies
from byre.sessions.turns import Turns
from byre.sessions.worktrees import Worktrees
from byre.system.clock import clock

_LET_GO_WITHIN = 120.0


def _nobody(method: str, params: object) -> None:
    pass


class Supervisor:
    def __init__(
        self,
        around: Surroundings,
        planner: Planner,
        launcher: Launcher,
        worktrees: Worktrees,
        copies: TranscriptCopies,
        turns: Turns,
    ) -> None:
        self._around = around
        self._registry = around.registry
        self._planner = planner
        self._launcher = launcher
        self._worktrees = worktrees
        self._copies = copies
        self._turns = turns
        self._reviving: set[Entry] = set()
        around.registry.on_change.append(self._revive_for_queue)

    @asynccontextmanager
    async def _prepared(
        self, entry: Entry, origin: Origin | None, tell: Tell, is_wanted: Callable[[], bool] = lambda: True
    ) -> AsyncIterator[None]:
        """With its folder and its transcript in place. The entry's lock is taken inside this, never around it."""
        async with self._worktrees.kept_for(entry, origin, tell, is_wanted):
            await self._copies.put_back(entry.record)
            yield

    async def plan(self, entry: Entry, origin: Origin | None, tell: Tell = _nobody) -> Plan:
        """For a caller that looks at many plans before it starts any."""
        async with self._prepared(entry, origin, tell):
            return await self._planner.again(entry, origin)

    async def start(self, entry: Entry, plan: Plan, tell: Tell = _nobody) -> None:
        """The caller holds the entry's lock, and its last run has stopped."""
        await self._launcher.start_again(entry, plan)
        _tell_notes(entry, tell)

    async def fork(self, source: Entry, name: str | None, key: str | None, origin: Origin | None, tell: Tell) -> Entry:
        async with self._prepared(source, origin, tell):
            entry = await self._launcher.fork(source, name, key, origin)
        _tell_notes(entry, tell)
        return entry

    async def restart(
        self,
        entry: Entry,
        origin: Origin | None,
        tell: Tell = _nobody,
        given: Mapping[str, str] | None = None,
        mode: Mode | None = None,
    ) -> None:
        async with self._prepared(entry, origin, tell), entry.lock:
            if entry.run:
                # This plan cannot be kept: on its way out the agent may write its transcript, or withdraw its
                # resume command.
                self._planner.discard(await self._planner.again(entry, origin, given, mode))
                await stop(entry, "restart", self._registry, self._around.journal)
            if entry.is_observed:
                await self._until_let_go(entry)
            try:
                await self.start(entry, await self._planner.again(entry, origin, given, mode), tell)
            except ByreError:
                if entry.record.run.intent == "restart":
                    entry.record.run.intent = None
                    self._registry.changed(entry)
                raise

    async def _until_let_go(self, entry: Entry) -> None:
        """A shared server keeps a conversation open for a while after its last terminal has left."""
        record, deadline = entry.record, clock.now() + _LET_GO_WITHIN
        adapter = self._planner.adapter_of(record.recipe)
        while clock.now() < deadline:
            store, conversation = record.recipe.store, record.conversation
            if not await asyncio.to_thread(outside.writers, self._around.home, adapter, store, conversation):
                return
            await asyncio.sleep(0.5)

    async def revive(
        self,
        entry: Entry,
        origin: Origin | None,
        tell: Tell = _nobody,
        given: Mapping[str, str] | None = None,
        only_if: Callable[[Entry], bool] = lambda entry: True,
    ) -> None:
        """Start a run unless there is one. However many callers race, one does; `only_if` is asked in its turn."""

        def is_wanted() -> bool:
            return not entry.is_running and self._registry.get(entry.id) is not None and only_if(entry)

        async with entry.lock:  # It may be falling asleep.
            if not is_wanted():
                return
        async with self._prepared(entry, origin, tell, is_wanted), entry.lock:
            if is_wanted():
                await self.start(entry, await self._planner.again(entry, origin, given), tell)

    async def revive_for_turn(self, entry: Entry, origin: Origin | None, tell: Tell) -> None:
        def starts_unasked(entry: Entry) -> bool:
            state = entry.record.state
            return state == "asleep" or (entry.record.recipe.mode == "headless" and state != "ended")

        await self.revive(entry, origin, tell, only_if=starts_unasked)
        if not entry.is_running:
            state = f"{entry.shown.state} ({entry.shown.reason})"
            raise ByreError("conflict", f"nothing was sent: {entry.name!r} is {state}. `byre resume` starts it again")

    async def switch(self, entry: Entry, mode: Mode, force: bool, origin: Origin | None, tell: Tell) -> None:
        entry.require_own("switch")
        if entry.record.recipe.mode == mode and entry.is_running:
            return
        if entry.record.run.plain:
            raise ByreError(
                "unsupported", f"{entry.name!r} is a shell or a plain command, which runs only in a terminal"
            )
        async with self._prepared(entry, origin, tell):
            self._planner.discard(await self._planner.again(entry, origin, mode=mode))
        with self._registry.hold([entry], "the agent is being switched"):  # Queued turns go to the next run.
            if not force:
                await self._between_turns(entry)
            # A caller that gives up may cut the wait short, but not the change.
            await asyncio.shield(spawn(self.restart(entry, origin, tell, mode=mode)))

    async def _between_turns(self, entry: Entry) -> None:
        changed = asyncio.Event()

        def listen(_: Entry) -> None:
            changed.set()

        self._registry.on_change.append(listen)
        try:
            while entry.working or (entry.is_running and entry.record.state == "starting"):
                await changed.wait()
                changed.clear()
        finally:
            self._registry.on_change.remove(listen)

    def _revive_for_queue(self, entry: Entry) -> None:
        """A headless agent that dies takes only its open turn with it: the rest of the queue gets a new run.

        So does a turn that was queued just as its agent fell asleep.
        """
        if entry.queued and entry not in self._reviving and _can_go_on(entry):
            self._reviving.add(entry)
            spawn(self._revive_if_still_needed(entry))

    async def _revive_if_still_needed(self, entry: Entry) -> None:
        try:
            await asyncio.sleep(0.5)  # So that one which always dies at once cannot spin.
            if entry.record.state == "lost" and not entry.record.run.evidence.ready:
                raise ByreError("failed", f"the agent stopped before it was ready ({entry.shown.reason})")
            await self.revive(entry, None, only_if=lambda entry: entry.queued > 0 and _can_go_on(entry))
        except ByreError as error:
            self._turns.abandon(entry, str(error))
        finally:
            self._reviving.discard(entry)


def _can_go_on(entry: Entry) -> bool:
    record, run = entry.record, entry.record.run
    crashed = record.state == "lost" and not run.intent and not entry.went_with_the_machine
    return record.state == "asleep" or (crashed and record.recipe.mode == "headless")


def _tell_notes(entry: Entry, tell: Tell) -> None:
    for note in entry.record.run.notes:
        tell("warning", f"{entry.name}: {note}")
