"""Sending turns, waiting for them and taking them back, across all sessions."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

from byre.agents.configuration import Configuration
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Heard, Session
from byre.model.errors import ByreError
from byre.model.facts import Text
from byre.model.names import one_line
from byre.model.turn import CANCELLED, LONGEST_MESSAGE, Turn, TurnRecord
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system.tasks import happens
from byre.turns import long_replies
from byre.turns.queue import TurnQueue
from byre.turns.recorder import Recorder
from byre.turns.steps import TurnSteps

_EXPLAIN_AFTER = 3.0
MOST_QUEUED = 1000
_MOST_QUEUED_TEXT = 64 << 20
CONTINUE = "Continue from where you were cut off."


def check_message(text: str) -> None:
    if not text.strip():
        raise ByreError("invalid", "the message is empty")
    if len(text) > LONGEST_MESSAGE or len(text.encode()) > LONGEST_MESSAGE:
        raise ByreError("invalid", "a message may have 10 MiB; put the rest in a file and give the agent its path")


class Turns:
    def __init__(
        self,
        registry: Registry,
        runs: Runs,
        journal: Journal,
        events: Events,
        configuration: Configuration,
        steps: TurnSteps,
        recorder: Recorder,
    ) -> None:
        self._runs = runs
        self._steps = steps
        self._registry = registry
        self._journal = journal
        self._events = events
        self._configuration = configuration
        self.recorder = recorder
        self._queues: dict[str, TurnQueue] = {}
        self._open: dict[str, TurnRecord] = {}
        self._unstored: set[str] = set()
        self._waiters: dict[str, set[asyncio.Event]] = {}
        self._awaiting_reset: set[str] = set()
        self._sending: WeakKeyDictionary[Session, asyncio.Lock] = WeakKeyDictionary()  # Keeps the order of calls.

    async def load(self) -> None:
        messages = self._journal.load("messages", bytes)
        records = sorted(self._journal.load("open_turns", TurnRecord).values(), key=lambda record: record.order)
        said = await self.recorder.load([record for record in records if record.bound])
        for record in records:
            turn = record.turn
            if (session := self._registry.get(turn.session)) is None:
                self._journal.delete("open_turns", turn.id)
                continue
            queue = self.queue(session)
            texts = [fact for fact in said.get(turn.id, ()) if isinstance(fact, Text)]
            queue.take_over(record, messages.get(turn.id, b"").decode(), texts)
            if self._journal.replaced:
                # The backup cannot know what happened after it was made.
                queue.end(record, "failed", error="the database was damaged, so what became of this turn is unknown")

    def finish_steps(self) -> None:
        """Run those that the last daemon still owed to turns that have ended."""
        for session in self._registry:
            if session.record.owes_steps:
                self.queue(session).session_changed()

    def queue(self, session: Session) -> TurnQueue:
        if session.id not in self._queues:
            self._queues[session.id] = TurnQueue(
                session, self._runs, self._journal, self._events, self._steps, partial(self._moved, session)
            )
        return self._queues[session.id]

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        if session.is_running or session.id in self._queues:
            (queue := self.queue(session)).session_changed()
            if queue.is_empty and not session.is_running:
                del self._queues[session.id]
        if session.shown.resets_at and session.is_running and session.id not in self._awaiting_reset:
            self._awaiting_reset.add(session.id)
            session.tasks.spawn(self._continue_at_reset(session))

    async def _continue_at_reset(self, session: Session) -> None:
        try:
            while (resets_at := session.shown.resets_at) and session.is_running:
                # Sleep in short steps, since a suspend stops the loop's timers.
                await asyncio.sleep(min(60.0, max(1.0, resets_at - session.clock.wall() + 1)))
                if (resets_at := session.shown.resets_at) and session.clock.wall() >= resets_at:
                    queue = self.queue(session)
                    if self.continues_at_reset(session) and queue.is_held and not queue.active:
                        self.go_on(session)
                    return
        finally:
            self._awaiting_reset.remove(session.id)

    def continues_at_reset(self, session: Session) -> bool:
        cut_off = session.record.cut_off
        return self._configuration.settings.continue_after_limit or bool(cut_off and cut_off.waits)

    def go_on(self, session: Session, text: str = CONTINUE) -> TurnRecord:
        """Ahead of the queue, and in place of any turn that a usage limit has cut off."""
        cut_off, turn_id = session.record.cut_off, secrets.token_hex(8)
        session.set_cut_off(None, turn_id)
        return self._add(session, turn_id, text, first=True, deny_requests=bool(cut_off and cut_off.deny_requests))

    def take_in(self, session: Session, turn_id: str, text: str, *, deny_requests: bool) -> None:
        """One that was queued on another machine."""
        self._add(session, turn_id, text, deny_requests=deny_requests)

    def on_heard(self, signal: Heard) -> None:
        queue = self.queue(signal.session)
        queue.hear(signal.fact, signal.at, signal.channel)
        if queue.open and signal.channel == "protocol":
            self.recorder.hear(queue.open.turn, signal.fact)

    def _moved(self, session: Session, record: TurnRecord) -> None:
        turn = record.turn
        queue = self._queues.get(session.id)  # It is dropped as soon as a stopped session's last turn ends.
        self.recorder.moved(session, record, queue.messages.get(turn.id, turn.prompt) if queue else turn.prompt)
        if turn.phase == "ended":
            self._open.pop(turn.id, None)
        else:
            self._open[turn.id] = record
        for waiter in self._waiters.get(turn.id, ()):
            waiter.set()

    async def sent_before(self, session: Session, key: str | None) -> Turn | None:
        return await self._look_up(_turn_id(session, key)) if key else None

    async def confirm(self, session: Session, key: str) -> Turn:
        """For a sender that got no answer. Its call may still be on the way, so an unknown key is used up."""
        async with self._sending.setdefault(session, asyncio.Lock()):
            if (turn := await self.sent_before(session, key)) is None:
                now = session.clock.wall()
                turn = Turn(id=_turn_id(session, key), session=session.id, prompt=CANCELLED, created=now, ended=now)
                turn.phase, turn.outcome, turn.error = "ended", "interrupted", CANCELLED
                self._journal.put("ended_turns", turn.id, turn)
        return await self._once_stored(turn)

    async def message(self, turn_id: str) -> str:
        queue = self._queues.get((await self.find(turn_id)).session)
        if queue is None or turn_id not in queue.messages:
            raise ByreError("conflict", "that message is no longer queued")
        return queue.messages[turn_id]

    async def _look_up(self, turn_id: str) -> Turn | None:
        if record := self._open.get(turn_id):
            return record.turn
        turn = await self._journal.get("ended_turns", turn_id, Turn)
        return turn and await long_replies.restored(self._journal, turn)

    async def send(
        self, session: Session, text: str, key: str | None = None, *, first: bool = False, deny_requests: bool = False
    ) -> Turn:
        """Returns once the turn is on disk."""
        check_message(text)
        if run := self._runs.live(session):
            run.driver.check(text)
        async with self._sending.setdefault(session, asyncio.Lock()):
            if earlier := await self.sent_before(session, key):
                return await self._once_stored(earlier)
            session.require_here()
            if self._journal.failure:
                raise ByreError("failed", f"nothing was sent, because byre {self._journal.failure}; free some space")
            if session.queued >= MOST_QUEUED:
                raise ByreError("conflict", f"{MOST_QUEUED} turns are queued for {session.name!r}; wait for some")
            if sum(map(len, self.queue(session).messages.values()), len(text)) > _MOST_QUEUED_TEXT:
                raise ByreError("conflict", f"64 MiB of messages are queued for {session.name!r}; wait for some")
            record = self._add(
                session, _turn_id(session, key or secrets.token_hex(16)), text, first=first, deny_requests=deny_requests
            )
            self._unstored.add(record.turn.id)
            self._journal.once_stored(lambda: self._unstored.discard(record.turn.id))
        session.mark_seen()
        # The turn is already queued, so the agent does not wait for the disk.
        await self._once_stored(record.turn)
        await self._journal.committed(durable=True)
        await self.queue(session).prepared(record)
        return record.turn

    async def _once_stored(self, turn: Turn) -> Turn:
        await self._journal.committed()
        if turn.id in self._unstored:
            raise ByreError(
                "unavailable",
                f"the turn is not on disk, because byre {self._journal.failure}. Free some space: it is then sent, "
                f"unless the daemon has stopped meanwhile",
                f"`byre wait --turn {turn.id}` tells which",
            )
        return turn

    def _add(
        self, session: Session, turn_id: str, text: str, *, first: bool = False, deny_requests: bool = False
    ) -> TurnRecord:
        queue = self.queue(session)
        turn = Turn(id=turn_id, session=session.id, prompt=one_line(text), created=session.clock.wall())
        order = queue.queued[0].order - 1 if first and queue.queued else self._events.last
        record = TurnRecord(turn, order, deny_requests=deny_requests)
        queue.add(record, text, first=first)
        return record

    async def find(self, turn_id: str) -> Turn:
        if turn := await self._look_up(turn_id):
            return turn
        raise ByreError(
            "not_found", "there is no such turn", f"{turn_id!r} must be the whole id that `byre send` printed"
        )

    async def last_reply(self, session: Session) -> str | None:
        """From the last turn, if no transcript is followed or the agent's protocol may be ahead of it."""
        turn = await self._look_up(session.record.last_turn) if session.record.last_turn else None
        headless = session.mode == "headless" and session.is_running
        if turn is None or session.clock.from_wall(turn.created) < session.record.run.bookmark.since:
            return None
        return turn.reply if headless or session.record.transcript is None else None

    async def wait(
        self, turn: Turn, timeout: float | None, *, through_requests: bool, tell: Callable[[str, object], None]
    ) -> Turn:
        """Until it has ended or is blocked on a request, or the time is up. Collecting a reply marks it as read."""
        moved = asyncio.Event()
        self._waiters.setdefault(turn.id, set()).add(moved)
        try:
            async with asyncio.timeout(timeout):
                while turn.phase != "ended" and (through_requests or turn.request is None):
                    # Say why it waits only once it has stalled.
                    if not await happens(moved, _EXPLAIN_AFTER) and turn.waiting:
                        tell("waiting", {"turn": turn.id, "why": turn.waiting})
                    moved.clear()
        except TimeoutError:
            return turn
        finally:
            self._waiters[turn.id].remove(moved)
            if not self._waiters[turn.id]:
                del self._waiters[turn.id]
        if session := self._registry.get(turn.session):
            await session.checkpointed()
            session.mark_awaited()
            queue = self._queues.get(session.id)
            if turn.phase == "ended" and (queue is None or queue.active is None):
                session.mark_seen(collected=True)
        return turn

    def is_awaited(self, turn_id: str | None) -> bool:
        return turn_id in self._waiters

    async def cancel(self, turn_id: str) -> Turn:
        turn = await self.find(turn_id)
        if turn.phase == "queued":
            self._registry.find(turn.session).require_here()
            self._queues[turn.session].end(self._open[turn.id], "interrupted", error=CANCELLED)
        elif turn.phase != "ended":
            raise ByreError(
                "conflict", "the agent already has that turn", f"stop it with `byre interrupt {turn.session}`"
            )
        elif turn.source is not None:
            raise ByreError("conflict", f"that turn has already ended ({turn.outcome})")
        return turn

    def abandon(self, session: Session, why: str) -> None:
        queue = self.queue(session)
        for record in queue.records:
            queue.end(record, "failed", error=f"it was never sent: {why}")

    def interrupt(self, session: Session) -> Turn | None:
        """Returns the turn, if byre knows it. An idle agent gets no keys, since they could clear or quit it."""
        if (run := self._runs.live(session)) is None:
            raise ByreError("conflict", f"{session.name!r} is {session.state}, so there is nothing to interrupt")
        run.driver.check()
        if record := self.queue(session).active:
            record.interrupting = True
        if record or run.verdict.activity == "working" or run.agent.is_plain:
            run.driver.interrupt()
        return record.turn if record else None


def _turn_id(session: Session, key: str) -> str:
    return hashlib.sha256(f"{session.id}:{key}".encode()).hexdigest()[:16]
