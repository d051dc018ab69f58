"""Sending to a session that may have to be made or woken first."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from msgspec import Struct, field, structs

from byre.api.parameters import New, Send
from byre.core.callers import Tell
from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.turn import Turn
from byre.system.tasks import TaskGroup
from byre.turns.turns import Turns, check_message

_FIRST_PROMPT_KEY = "first prompt"
_RESTART_DELAY = 0.5  # Keeps an agent that always dies at once from restarting in a tight loop.


class Sender(Struct):
    registry: Registry
    supervisor: Supervisor
    turns: Turns
    tasks: TaskGroup
    _creating: dict[str, asyncio.Task[tuple[Session, list[str]]]] = {}
    _restarting: set[Session] = set()
    _claims: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @asynccontextmanager
    async def claim(self, key: str | None) -> AsyncIterator[bool]:
        """Waits for an earlier `new` with this key, and yields whether one has made a session."""
        async with self._claims.setdefault(key, asyncio.Lock()) if key else asyncio.Lock():
            yield bool(key) and any(session.record.key == key for session in self.registry)

    async def new(self, new: New, caller: int, tell: Tell) -> tuple[Session, list[str]]:
        """Create a session and send its first prompt. Returns it with notes for the user. `caller` is a pid."""
        if new.prompt is not None:
            check_message(new.prompt)
        parent = self.registry.containing(caller)
        session, notes = await self.supervisor.create(new, new.prompt or new.task or "", parent, tell)
        # The daemon may have died before the keeper had begun, in which case this call is a retry.
        await self.supervisor.start(session, Reason(new.origin, only_if=lambda session: session.record.never_began))
        if new.prompt is not None and session.state != "error":
            if not (session.is_running or await self.turns.sent_before(session, _FIRST_PROMPT_KEY)):
                raise ByreError("conflict", f"the prompt was not sent: {session.name!r} is {session.state}")
            await self.turns.send(session, new.prompt, _FIRST_PROMPT_KEY)
        return session, notes

    async def send(self, send: Send, caller: int, tell: Tell) -> Turn:
        """Runs to its end even if the caller disconnects, so that no session is left half started."""
        check_message(send.text)
        return await self.tasks.finish(self._send(send, caller, tell))

    async def _send(self, send: Send, caller: int, tell: Tell) -> Turn:
        session = await self._find_or_create(send, caller, tell) if send.create else self.registry.find(send.session)
        if not session.is_running:
            earlier = await self.turns.sent_before(session, send.key)
            if earlier and not (earlier.phase == "queued" and session.mode == "headless"):
                return earlier
            await self.supervisor.start(session, Reason(send.origin, tell, only_if=_wakes_for_a_message))
            if not session.is_running:
                state = f"{session.name!r} is {session.state} ({session.shown.reason})"
                raise ByreError("conflict", f"nothing was sent: {state}", "`byre resume` starts it again")
        return await self.turns.send(session, send.text, send.key, deny_requests=send.on_request == "deny")

    async def _find_or_create(self, send: Send, caller: int, tell: Tell) -> Session:
        assert send.create
        if not (name := clean_name(send.session)):
            raise ByreError("invalid", "a session that is created on first use needs a name")
        if name not in self._creating:
            if session := self.registry.named(name):
                return session
            new = structs.replace(send.create, name=name, headless=True, origin=send.create.origin or send.origin)
            creating = self.supervisor.create(new, "", self.registry.containing(caller), tell)
            self._creating[name] = self.tasks.spawn(creating)
            self._creating[name].add_done_callback(lambda _: self._creating.pop(name))
        session, notes = await self._creating[name]
        for note in notes:
            tell("warning", note)
        return session

    def on_changed(self, signal: Changed) -> None:
        """Start a new run for queued turns, if a headless agent has died or an agent fell asleep as one was queued."""
        if (session := signal.session) not in self._restarting and _needs_run_for_queue(session):
            self._restarting.add(session)
            session.tasks.spawn(self._restart(session))

    async def _restart(self, session: Session) -> None:
        try:
            await asyncio.sleep(_RESTART_DELAY)
            if session.state == "lost" and not session.record.run.evidence.ready:
                raise ByreError("failed", f"the agent stopped before it was ready ({session.shown.reason})")
            await self.supervisor.start(session, Reason(only_if=_needs_run_for_queue))
        except ByreError as error:
            self.turns.abandon(session, error.cause)
        finally:
            self._restarting.discard(session)


def _wakes_for_a_message(session: Session) -> bool:
    return session.state == "asleep" or (session.mode == "headless" and session.state != "ended")


def _needs_run_for_queue(session: Session) -> bool:
    if not session.queued or session.record.leaving:
        return False
    crashed = session.state == "lost" and not session.record.run.intent and not session.was_stopped_by_shutdown
    return session.state == "asleep" or (crashed and session.mode == "headless")
