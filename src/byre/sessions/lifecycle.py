"""Ending a session: when asked, and when its agent moves to a conversation that is open in another."""

import asyncio

from byre.agents import outside
from byre.sessions.registry import Entry, Registry
from byre.sessions.stopping import stop
from byre.sessions.tasks import spawn
from byre.store.journal import Journal
from byre.system.paths import Home


class Lifecycle:
    def __init__(self, home: Home, registry: Registry, journal: Journal) -> None:
        self._home = home
        self._registry = registry
        self._journal = journal
        registry.on_conversation.append(self._keep_one_writer)

    async def close(self, entry: Entry) -> None:
        entry.require_own("close")
        async with entry.lock:
            await stop(entry, "close", self._registry, self._journal)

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
