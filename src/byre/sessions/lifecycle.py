"""Moving a session from one run to the next, or to none."""

import asyncio
from collections.abc import Mapping

from byre.api.origin import Origin
from byre.model.errors import ByreError
from byre.model.words import Mode
from byre.sessions.launch import Launcher
from byre.sessions.registry import Entry, Registry
from byre.sessions.stopping import stop
from byre.sessions.tasks import spawn
from byre.store.journal import Journal


class Lifecycle:
    def __init__(self, registry: Registry, journal: Journal, launcher: Launcher) -> None:
        self._registry = registry
        self._journal = journal
        self._launcher = launcher
        self._reviving: set[Entry] = set()
        registry.on_change.append(self._revive_for_queue)

    async def close(self, entry: Entry) -> None:
        async with entry.lock:
            await stop(entry, "close", self._registry, self._journal)

    async def restart(
        self, entry: Entry, origin: Origin | None, given: Mapping[str, str] | None = None, mode: Mode | None = None
    ) -> None:
        async with entry.lock:
            # Whatever could refuse the next run is found before this one is touched.
            self._launcher.discard(await self._launcher.plan_again(entry, origin, given, mode))
            if entry.run:
                await stop(entry, "restart", self._registry, self._journal)
            try:
                await self._launcher.start_again(entry, await self._launcher.plan_again(entry, origin, given, mode))
            except ByreError:
                entry.record.run.intent = None
                self._registry.changed(entry)
                raise

    async def revive(self, entry: Entry, origin: Origin | None, given: Mapping[str, str] | None = None) -> bool:
        """Start a run unless there is one. However many callers race, one does."""
        async with entry.lock:
            if entry.is_running:
                return False
            await self._launcher.start_again(entry, await self._launcher.plan_again(entry, origin, given))
            return True

    async def revive_for_turn(self, entry: Entry, origin: Origin | None) -> None:
        async with entry.lock:  # It may be between two runs.
            state, headless = entry.record.state, entry.record.recipe.mode == "headless"
        if state == "asleep" or (headless and state != "ended"):
            await self.revive(entry, origin)
        elif not entry.is_running:
            raise ByreError("conflict", f"nothing was sent: {entry.name!r} is {state}. `byre resume` starts it again")

    async def switch(self, entry: Entry, mode: Mode, force: bool, origin: Origin | None) -> None:
        if entry.record.recipe.mode == mode and entry.is_running:
            return
        if entry.record.run.plain:
            raise ByreError(
                "unsupported", f"{entry.name!r} is a shell or a plain command, which runs only in a terminal"
            )
        self._launcher.discard(await self._launcher.plan_again(entry, origin, mode=mode))
        entry.paused += 1  # Queued turns go to the next run.
        try:
            if not force:
                await self._between_turns(entry)
            # A caller that gives up may cut the wait short, but not the change.
            await asyncio.shield(spawn(self.restart(entry, origin, mode=mode)))
        finally:
            entry.paused -= 1
            self._registry.changed(entry)

    async def _between_turns(self, entry: Entry) -> None:
        changed = asyncio.Event()

        def listen(_: Entry) -> None:
            changed.set()

        self._registry.on_change.append(listen)
        try:
            while entry.is_running and (entry.in_turn or entry.record.state in ("starting", "working", "blocked")):
                await changed.wait()
                changed.clear()
        finally:
            self._registry.on_change.remove(listen)

    def _revive_for_queue(self, entry: Entry) -> None:
        """A headless agent that dies takes only its open turn with it: the rest of the queue gets a new run."""
        record = entry.record
        crashed = record.state == "lost" and record.recipe.mode == "headless" and record.run.evidence.ready
        meant = record.run.intent or (record.run.exit and record.run.exit.interrupted)
        if crashed and not meant and entry.queued and entry.env is not None and entry not in self._reviving:
            self._reviving.add(entry)
            spawn(self._revive_if_still_needed(entry))

    async def _revive_if_still_needed(self, entry: Entry) -> None:
        try:
            await asyncio.sleep(0.5)  # So that one which always dies at once cannot spin.
            if entry.record.state == "lost" and entry.queued:
                await self.revive(entry, None)
        finally:
            self._reviving.discard(entry)
