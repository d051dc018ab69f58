"""Keeps a conversation to one writer, even when an agent opens it by itself with --continue or /resume."""

import asyncio

from msgspec import Struct

from byre.agents import outside
from byre.core.registry import Registry
from byre.core.session import ConversationChanged, Session
from byre.runs.runs import Runs
from byre.system.paths import Home


class OneWriter(Struct):
    home: Home
    registry: Registry
    runs: Runs

    def on_conversation_changed(self, signal: ConversationChanged) -> None:
        session, record = signal.session, signal.session.record
        first = self.registry.writer_of(record.conversation, record.agent_spec.store, besides=session)
        if first and not (record.run.guest or session.is_observed or first.is_observed):
            session.disown_conversation(f"stopped, because its conversation is already open in session {first.name!r}")
            session.tasks.spawn(self._stop(session))
        else:
            session.tasks.spawn(self._flag_duplicate(session, record.agent_spec.store, first is not None))

    async def _stop(self, session: Session) -> None:
        async with session.lock:
            if session.record.run.intent == "fail":
                await self.runs.stop(session, "fail")

    async def _flag_duplicate(self, session: Session, store: str | None, known: bool) -> None:
        if (run := self.runs.of(session)) and store and (conversation := session.record.conversation):
            writers = await asyncio.to_thread(outside.writers, self.home, run.agent.adapter, store, conversation)
            own = {process.pid for process in await run.processes()} if writers else set()
            if run.record is session.record.run:
                session.set_duplicate(known or (not session.is_observed and bool(set(writers) - own - {0})))
