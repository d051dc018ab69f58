"""Sending turns, waiting for them and taking them back, across all sessions."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable

import msgspec

from byre.agents.configuration import Configuration
from byre.model.errors import ByreError
from byre.model.events import Event
from byre.model.facts import Fact, Text
from byre.model.names import one_line
from byre.model.turn import LONGEST_MESSAGE, Turn, TurnRecord
from byre.sessions.events import Events
from byre.sessions.registry import Channel, Entry, Registry
from byre.sessions.screen_run import ScreenRun
from byre.sessions.tasks import happens
from byre.sessions.turn_queue import TurnQueue
from byre.store.journal import Journal
from byre.system.clock import clock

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
    def __init__(self, registry: Registry, journal: Journal, events: Events, configuration: Configuration) -> None:
        self._registry = registry
        self._journal = journal
        self._events = events
        self._configuration = configuration
        self._queues: dict[str, TurnQueue] = {}
        self._open: dict[str, TurnRecord] = {}
        self._unstored: set[str] = set()
        self._waiters: dict[str, set[asyncio.Event]] = {}
        self._resets: dict[str, asyncio.TimerHandle] = {}
        registry.on_change.append(self._changed)
        registry.on_fact.append(self._heard)

    async def load(self) -> None:
        messages = self._journal.load("messages", bytes)
        records = sorted(self._journal.load("open_turns", TurnRecord).values(), key=lambda record: record.order)
        said = await self._said_in([record for record in records if record.bound])
        for record in records:
            turn = record.turn
            if (entry := self._registry.get(turn.session)) is None:
                self._journal.delete("open_turns", turn.id)
                continue
            queue = self.queue(entry)
            self._open[turn.id], queue.messages[turn.id] = record, messages.get(turn.id, b"").decode()
            if record.bound:
                queue.open = record
                for text in said[turn.id]:
                    queue.remember(text)
            elif turn.phase == "queued":
                queue.queued.append(record)
            else:
                queue.sent = record
            queue.count()
            if self._journal.replaced:
                # The backup cannot know what happened after it was made.
                queue.end(record, "failed", error="the database was damaged, so what became of this turn is unknown")
            self._registry.changed(entry)

    async def _said_in(self, records: list[TurnRecord]) -> dict[str | None, list[Text]]:
        """The text so far of each of these turns, from one pass over the events."""
        said: dict[str | None, list[Text]] = {record.turn.id: [] for record in records}
        since = min((record.order for record in records), default=self._events.last)
        for (body,) in await self._journal.query("SELECT body FROM events WHERE id > ?", since):
            event = msgspec.json.decode(body, type=Event)
            if event.type == "turn.text" and event.turn in said:
                said[event.turn].append(Text(**event.data))
        return said

    def queue(self, entry: Entry) -> TurnQueue:
        if entry.id not in self._queues:
            self._queues[entry.id] = TurnQueue(entry, self._registry, self._journal, self._events, self.moved)
        return self._queues[entry.id]

    def _changed(self, entry: Entry) -> None:
        if queue := self._queues.get(entry.id):
            queue.advance_soon()
            if not queue.records and not entry.is_running:
                del self._queues[entry.id]
        resets_at = entry.shown.resets_at
        if resets_at and entry.is_running and entry.id not in self._resets:
            delay = min(60.0, max(1.0, resets_at - time.time() + 1))  # In steps, since a laptop may be suspended.
            self._resets[entry.id] = asyncio.get_running_loop().call_later(delay, self._continue_at_reset, entry)

    def _continue_at_reset(self, entry: Entry) -> None:
        del self._resets[entry.id]
        resets_at, queue = entry.shown.resets_at, self.queue(entry)
        if resets_at and time.time() < resets_at:
            self._changed(entry)
        elif resets_at and self._configuration.settings.continue_after_limit and queue.is_held and not queue.active:
            self._add(entry, secrets.token_hex(8), CONTINUE, first=True)

    def _heard(self, entry: Entry, fact: Fact, at: float, channel: Channel) -> None:
        self.queue(entry).hear(fact, at, channel)

    def moved(self, record: TurnRecord) -> None:
        turn = record.turn
        if turn.phase == "ended":
            self._open.pop(turn.id, None)
        else:
            self._open[turn.id] = record
        if entry := self._registry.get(turn.session):
            entry.reply = (turn.reply or "")[:2000]
        for waiter in self._waiters.get(turn.id, ()):
            waiter.set()

    async def sent_before(self, entry: Entry, key: str | None) -> Turn | None:
        return await self._look_up(_turn_id(entry, key)) if key else None

    async def _look_up(self, turn_id: str) -> Turn | None:
        if record := self._open.get(turn_id):
            return record.turn
        return await self._journal.get("ended_turns", turn_id, Turn)

    async def send(
        self, entry: Entry, text: str, key: str | None = None, *, first: bool = False, deny_requests: bool = False
    ) -> Turn:
        """Returns once the turn is on disk."""
        check_message(text)
        if isinstance(entry.run, ScreenRun) and entry.is_running:
            entry.run.require_keyboard()
            entry.run.agent.adapter.pasteable(text)
        async with entry.sending:
            if earlier := await self.sent_before(entry, key):
                return await self._once_stored(earlier)
            if self._journal.failure:
                raise ByreError("failed", f"nothing was sent, because byre {self._journal.failure}; free some space")
            if entry.queued >= MOST_QUEUED:
                raise ByreError("conflict", f"{MOST_QUEUED} turns are queued for {entry.name!r}; wait for some")
            if sum(map(len, self.queue(entry).messages.values()), len(text)) > _MOST_QUEUED_TEXT:
                raise ByreError("conflict", f"64 MiB of messages are queued for {entry.name!r}; wait for some")
            record = self._add(
                entry, _turn_id(entry, key or secrets.token_hex(16)), text, first=first, deny_requests=deny_requests
            )
            self._unstored.add(record.turn.id)
            self._journal.once_stored(lambda: self._unstored.discard(record.turn.id))
        self._registry.seen(entry)
        # The agent gets to work while the disk catches up.
        await self._once_stored(record.turn)
        self._registry.save(entry, durable=True)
        await self._journal.committed()
        return record.turn

    async def _once_stored(self, turn: Turn) -> Turn:
        await self._journal.committed()
        if turn.id in self._unstored:
            raise ByreError(
                "unavailable",
                f"the turn is not on disk, because byre {self._journal.failure}. Free some space: it is then sent, "
                f"unless the daemon has stopped meanwhile. `byre wait --turn {turn.id}` tells which",
            )
        return turn

    def _add(
        self, entry: Entry, turn_id: str, text: str, *, first: bool = False, deny_requests: bool = False
    ) -> TurnRecord:
        queue = self.queue(entry)
        turn = Turn(id=turn_id, session=entry.id, prompt=one_line(text), created=time.time())
        order = queue.queued[0].order - 1 if first and queue.queued else self._events.last
        record = TurnRecord(turn, order, deny_requests=deny_requests)
        queue.add(record, text, first=first)
        return record

    async def find(self, turn_id: str) -> Turn:
        if turn := await self._look_up(turn_id):
            return turn
        raise ByreError("not_found", f"there is no turn {turn_id!r}; use the whole id that `byre send` printed")

    async def last_reply(self, entry: Entry) -> str | None:
        """For where no transcript is being followed. An agent's protocol is ahead of its transcript, too."""
        turn = await self._look_up(entry.record.last_turn) if entry.record.last_turn else None
        headless = entry.record.recipe.mode == "headless" and entry.is_running
        if turn is None or clock.from_wall(turn.created) < entry.record.run.bookmark.since:
            return None
        return turn.reply if headless or entry.record.transcript is None else None

    async def wait(
        self, turn: Turn, timeout: float | None, *, through_requests: bool, tell: Callable[[str, object], None]
    ) -> Turn:
        """Until it has ended or is blocked on a request, or the time is up. Collecting a reply marks it as read."""
        moved = asyncio.Event()
        self._waiters.setdefault(turn.id, set()).add(moved)
        try:
            async with asyncio.timeout(timeout):
                while turn.phase != "ended" and (through_requests or turn.request is None):
                    # A queue that moves needs no explaining.
                    if not await happens(moved, _EXPLAIN_AFTER) and turn.waiting:
                        tell("waiting", {"turn": turn.id, "why": turn.waiting})
                    moved.clear()
        except TimeoutError:
            return turn
        finally:
            self._waiters[turn.id].remove(moved)
            if not self._waiters[turn.id]:
                del self._waiters[turn.id]
        if entry := self._registry.get(turn.session):
            entry.awaited_at, queue = clock.now(), self._queues.get(entry.id)
            if turn.phase == "ended" and (queue is None or queue.active is None):
                self._registry.seen(entry, collected=True)
        return turn

    def is_awaited(self, turn_id: str | None) -> bool:
        return turn_id in self._waiters

    async def cancel(self, turn_id: str) -> Turn:
        turn = await self.find(turn_id)
        if turn.phase == "queued":
            self._queues[turn.session].end(self._open[turn.id], "interrupted", error="cancelled before it was sent")
        elif turn.phase != "ended":
            raise ByreError(
                "conflict", f"the agent already has that turn; stop it with `byre interrupt {turn.session}`"
            )
        elif turn.source is not None:
            raise ByreError("conflict", f"that turn has already ended ({turn.outcome})")
        return turn

    def abandon(self, entry: Entry, why: str) -> None:
        queue = self.queue(entry)
        for record in queue.records:
            queue.end(record, "failed", error=f"it was never sent: {why}")

    def interrupt(self, entry: Entry) -> Turn | None:
        """The turn that is being stopped, if byre knows it. An idle agent is left alone: its keys could mean more."""
        record, run = self.queue(entry).active, entry.run
        if run is None or not entry.is_running:
            raise ByreError("conflict", f"{entry.name!r} is {entry.record.state}, so there is nothing to interrupt")
        if isinstance(run, ScreenRun):
            run.require_keyboard()
        if record:
            record.interrupting = True
        if record or run.verdict.activity == "working" or run.agent.is_plain:
            run.interrupt()
        return record.turn if record else None


def _turn_id(entry: Entry, key: str) -> str:
    return hashlib.sha256(f"{entry.id}:{key}".encode()).hexdigest()[:16]
