"""Moving a session from one run to the next, or to none."""

import asyncio
from collections.abc import Callable, Mapping

from byre.agents import outside
from byre.api.origin import Origin
from byre.model.errors import ByreError
from byre.model.words import Mode
from byre.sessions.launch import Launcher
from byre.sessions.planning import Planner
from byre.sessions.registry import Entry, Registry
from byre.sessions.stopping import stop
from byre.sessions.tasks import spawn
from byre.sessions.turns import Turns
from byre.store.journal import Journal
from byre.system.clock import clock
from byre.system.paths import Home

_LET_GO_WITHIN = 120.0


class Lifecycle:
    def __init__(
        self, home: Home, registry: Registry, journal: Journal, planner: Planner, launcher: Launcher, turns: Turns
    ) -> None:
        self._home = home
        self._registry = registry
        self._journal = journal
        self._planner = planner
        self._launcher = launcher
        self._turns = turns
        self._reviving: set[Entry] = set()
        registry.on_change.append(self._revive_for_queue)
        registry.on_conversation.append(self._keep_one_writer)

    async def close(self, entry: Entry) -> None:
        entry.require_own("close")
        async with entry.lock:
            await stop(entry, "close", self._registry, self._journal)

    async def restart(
        self, entry: Entry, origin: Origin | None, given: Mapping[str, str] | None = None, mode: Mode | None = None
    ) -> None:
        async with entry.lock:
            if entry.run:
                # Whatever could refuse the next run is found before this one is touched. That plan cannot be
                # kept: on its way out the agent may write its transcript, or withdraw its resume command.
                self._planner.discard(await self._planner.again(entry, origin, given, mode))
                await stop(entry, "restart", self._registry, self._journal)
            if entry.is_observed:
                await self._until_let_go(entry)
            try:
                await self._launcher.start_again(entry, await self._planner.again(entry, origin, given, mode))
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
            writers = await asyncio.to_thread(outside.writers, self._home, adapter, store, conversation)
            if not writers:
                return
            await asyncio.sleep(0.5)

    async def revive(
        self,
        entry: Entry,
        origin: Origin | None,
        given: Mapping[str, str] | None = None,
        only_if: Callable[[Entry], bool] = lambda entry: True,
    ) -> None:
        """Start a run unless there is one. However many callers race, one does; `only_if` is asked in its turn."""
        async with entry.lock:
            if not entry.is_running and self._registry.get(entry.id) and only_if(entry):
                await self._launcher.start_again(entry, await self._planner.again(entry, origin, given))

    async def revive_for_turn(self, entry: Entry, origin: Origin | None) -> None:
        def starts_unasked(entry: Entry) -> bool:
            state = entry.record.state
            return state == "asleep" or (entry.record.recipe.mode == "headless" and state != "ended")

        await self.revive(entry, origin, only_if=starts_unasked)
        if not entry.is_running:
            state = f"{entry.shown.state} ({entry.shown.reason})"
            raise ByreError("conflict", f"nothing was sent: {entry.name!r} is {state}. `byre resume` starts it again")

    async def switch(self, entry: Entry, mode: Mode, force: bool, origin: Origin | None) -> None:
        entry.require_own("switch")
        if entry.record.recipe.mode == mode and entry.is_running:
            return
        if entry.record.run.plain:
            raise ByreError(
                "unsupported", f"{entry.name!r} is a shell or a plain command, which runs only in a terminal"
            )
        self._planner.discard(await self._planner.again(entry, origin, mode=mode))
        with self._registry.hold([entry], "the agent is being switched"):  # Queued turns go to the next run.
            if not force:
                await self._between_turns(entry)
            # A caller that gives up may cut the wait short, but not the change.
            await asyncio.shield(spawn(self.restart(entry, origin, mode=mode)))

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

    def _keep_one_writer(self, entry: Entry) -> None:
        """An agent can move to a conversation by itself, as with --continue or /resume."""
        record = entry.record
        store = (record.guest_recipe or record.recipe).store
        first = self._registry.writer_of(record.conversation, store, besides=entry)
        if first and not (record.run.guest or entry.is_observed or first.is_observed):
            record.run.intent, record.run.again = "fail", False
            record.run.failure = f"stopped, because its conversation is already open in session {first.name!r}"
            record.forget_conversation()
            spawn(self._fail(entry))
        else:
            spawn(self._flag_duplicate(entry, store, first is not None))

    async def _fail(self, entry: Entry) -> None:
        async with entry.lock:
            if entry.record.run.intent == "fail":
                await stop(entry, "fail", self._registry, self._journal)

    async def _flag_duplicate(self, entry: Entry, store: str | None, known: bool) -> None:
        if (run := entry.run) and store and (conversation := entry.record.conversation):
            writers = await asyncio.to_thread(outside.writers, self._home, run.agent.adapter, store, conversation)
            own = {process.pid for process in await run.family()} if writers else set()
            run.record.duplicate = known or (not entry.is_observed and bool(set(writers) - own - {0}))
            self._registry.changed(entry)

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
