"""A run under a keeper: the position in its stream, writes that happen once, and its exit."""

import asyncio
import os
import signal
from abc import abstractmethod
from contextlib import suppress

import msgspec

from byre.agents.configuration import Configuration
from byre.agents.sources import parse_line
from byre.core.session import ProcessesChanged, Session
from byre.keeper import wire
from byre.model.ending import Circumstances, Exit, Stop, ending
from byre.model.errors import ByreError
from byre.model.facts import Fact
from byre.model.verdict import Verdict, judge
from byre.runs import process_tree, sandboxed
from byre.runs.keeper_process import make_run_folder
from byre.runs.link import Link, Welcome
from byre.runs.run import BUSY, Run
from byre.runs.screen import Screens
from byre.store.journal import Journal
from byre.system import processes
from byre.system.termination import terminate

_EXIT_TAKES = 3.0  # A signalled agent stops its turn, and says so, before it exits.
_TYPING_LASTS = 1.0
_RECENT_INPUT = 10.0  # Input this recent explains an exit.
_REPAIRED_WITHIN = 5.0
_OUT_OF_REACH = "it still runs, but its keeper's socket was deleted; `byre restart` brings it back within reach"


class KeptRun(Run):
    def __init__(
        self, session: Session, journal: Journal, configuration: Configuration, screens: Screens, folder: str
    ) -> None:
        super().__init__(session, journal, configuration)
        self.folder = folder
        self.failed_to_start = False  # Its program could not be executed.
        self._screens = screens
        self._link: Link | None = None
        self._position = self.record.seen  # Behind `seen` while a screen is being brought up to date.
        self._unwritten: dict[int, bytes] = {}
        self._written: dict[int, asyncio.Event] = {}
        self._behind_stored = False
        self._keeper_repairs = True

    @property
    def must_yield(self) -> bool:
        typed_in, at = self._screens.typed
        return typed_in is not self.session and self._clock.now() - at < _TYPING_LASTS

    @property
    def is_held(self) -> bool:
        return False

    def first_slice(self, output: bytes) -> bytes:
        return output

    # What each mode does in its own way.

    @abstractmethod
    def _connected(self, welcome: Welcome) -> None: ...

    @abstractmethod
    def _take(self, kind: bytes, end: int, at: float, payload: bytes, fresh: bool) -> None:
        """`fresh` is false for a record whose meaning is already on record."""

    @abstractmethod
    def _caught_up(self) -> None: ...

    @abstractmethod
    async def _finish_reading(self) -> str:
        """Finish reading what the program left, and return the end of its output."""

    async def _preserve(self) -> bool:
        """Store whatever must outlive the keeper."""
        return await self._journal.committed()

    @abstractmethod
    def _left_by_signal(self, exit: Exit, prompted: bool) -> bool: ...

    # The link.

    async def connect(self, unwritten: dict[int, bytes] | None = None) -> None:
        self._unwritten |= unwritten or {}
        if not await self._try_to_connect():
            self.tasks.spawn(self._wait_for_socket())

    async def _try_to_connect(self) -> bool:
        """False if the keeper lives but cannot be reached, which must not be taken for its death."""
        keeper = self.record.keeper
        was_alive = keeper is not None and processes.is_alive(keeper)  # Asked first: it may be saving its tail.
        link, welcome = await Link.open(self.folder)
        if link.is_empty and was_alive:
            return False
        self._link = link
        link.follow(self._position, self)
        if welcome:
            self._welcomed(welcome)
        return True

    async def _wait_for_socket(self) -> None:
        """A keeper of the first format never recreates it. It holds the output, and saves that when it ends."""
        began = self._clock.now()
        while not (self.record.released or await self._try_to_connect()):
            if self._clock.now() - began > _REPAIRED_WITHIN and not self.record.out_of_reach:
                self.record.out_of_reach = True
                self.conclude(self.verdict, self._clock.now())
            if self.record.out_of_reach:
                self.settled.set()
            await asyncio.sleep(0.5 if self.record.out_of_reach else 0.05)

    def conclude(self, verdict: Verdict, at: float, *, dirty: bool = False) -> None:
        if self.record.out_of_reach:
            verdict = Verdict("error", verdict.source, _OUT_OF_REACH, sure=False)
        super().conclude(verdict, at, dirty=dirty)

    def require_reach(self) -> None:
        if self.record.out_of_reach:
            raise ByreError("unavailable", f"nothing can be sent to {self.session.name!r}: {_OUT_OF_REACH}")

    def repair(self) -> None:
        """Something in its folder has been deleted."""
        if self._keeper_repairs:
            self.send(wire.REPAIR, os.fsencode(self.folder))
        elif self.problem is None and not self.is_ending:
            with suppress(OSError):
                make_run_folder(self.folder)  # An agent takes a hook that cannot be run for a refusal.
            if not os.path.exists(f"{self.folder}/{wire.SOCKET}"):
                self.problem = (
                    f"the socket of {self.session.name!r} was deleted, and its keeper is too old to make another. Its "
                    f"hooks are lost, and the next daemon will not reach it; run `byre restart {self.session.id}`"
                )

    def _welcomed(self, welcome: Welcome) -> None:
        self._keeper_repairs = welcome.repairs
        if self.record.out_of_reach:
            self.record.out_of_reach = False
            self.conclude(judge(self.evidence, self._clock.now()), self._clock.now())
        self.failed_to_start = welcome.failed
        self.session.env = welcome.spec["env"] | welcome.spec.get("secrets", {})
        self.record.writes = max(self.record.writes, welcome.taken)
        if self.record.keeper is None:
            self.record.keeper = processes.identify(welcome.keeper)
            self.record.process = processes.identify(welcome.pid) if welcome.pid else None
            self.session.changed()
        if self.session.record.spec.sandbox:
            self.tasks.spawn(sandboxed.find_program(self.session, self.record))
        for number, body in sorted(self._unwritten.items()):
            if number > welcome.taken:
                self.send(wire.WRITE, body)
        self._connected(welcome)

    def send(self, kind: bytes, body: bytes = b"") -> None:
        if self._link:
            self._link.send(kind, body)

    def take(self, kind: bytes, end: int, at: float, payload: bytes) -> None:
        if kind == wire.CURRENT:
            self.caught_up_at = self._clock.now()
            self._caught_up()
            if not self.is_ending:
                self.settled.set()
        elif kind == wire.REAPED:
            if self.exited.is_set():
                self.tasks.spawn(self._release_if_alone())
            else:
                self.session.signal(ProcessesChanged)
        elif kind == wire.EXIT:
            self._end(msgspec.json.decode(payload, type=Exit), at)
        elif end > self._position:
            record = self.record
            if kind == wire.OUTPUT and end - len(payload) < max(self._position, record.seen):
                payload = payload[-(end - self._position) :]
                if (old := record.seen - (end - len(payload))) > 0 and end > record.seen:
                    self.take(kind, record.seen, at, payload[:old])
                    payload = payload[old:]
            fresh, self._position = end > record.seen, end
            if fresh:
                record.seen = end
            if kind == wire.WRITTEN:
                self._forget_write(wire.NUMBER.unpack(payload)[0])
            self._take(kind, end, at, payload, fresh)

    def hung_up(self) -> None:
        was_connected, self.caught_up_at = self._link is not None and self._link.was_connected, 0.0
        if self.is_ending:
            self.tasks.spawn(self._release_if_alone())
        elif was_connected:
            self.tasks.spawn(self.connect())  # The keeper may only have dropped a daemon that was slow.
        else:
            self._end(None, self._clock.now())

    def write(self, parts: list[tuple[int, bytes]], *, stored: bool = True) -> asyncio.Event:
        """Have the keeper write to the program, once whatever has changed so far is committed.

        A stored write happens exactly once even if the daemon dies. Another happens at most once.
        """
        self.record.writes = number = self.record.writes + 1
        self._unwritten[number] = body = wire.NUMBER.pack(number) + wire.pack_parts(parts)
        self._written[number] = done = asyncio.Event()
        if stored:
            self._journal.put("writes", f"{self.record.id}:{number}", body)
        self.session.save()
        # None may overtake a stored one, which the keeper would then take for a repeat.
        self._behind_stored = stored or (self._behind_stored and len(self._unwritten) > 1)
        journal = self._journal
        (journal.once_stored if self._behind_stored else journal.after)(lambda: self.send(wire.WRITE, body))
        return done

    def _forget_write(self, number: int) -> None:
        if self._unwritten.pop(number, None):
            self._journal.delete("writes", f"{self.record.id}:{number}")
        if done := self._written.pop(number, None):
            done.set()

    def _hook_facts(self, payload: bytes) -> list[Fact]:
        message = parse_line(payload)
        return self.agent.adapter.hear(message) if message else []

    # The end.

    def _end(self, exit: Exit | None, at: float) -> None:
        if not self.is_ending:
            self.is_ending = True
            self.tasks.spawn(self._record_stop(exit, at))

    async def _record_stop(self, exit: Exit | None, at: float) -> None:
        record, stored = self.record, self.session.record
        last_words = await self._finish_reading()
        for number in list(self._unwritten):
            self._forget_write(number)
        if exit is None and record.process:
            # Without its keeper it can never be reached again, and must not write beside its successor.
            await terminate([record.process], ask=signal.SIGHUP)
        if record.stop is None:
            await terminate(await asyncio.to_thread(process_tree.unwrapped, record, self._configuration.catalog))
            await self._note_leftovers()
            # Input that the agent took for a turn, and finished, did not ask it to leave.
            given = max(self.evidence.typed_at, self.evidence.prompted_at)
            prompted = at - given < _RECENT_INPUT and not (self.evidence.ending and self.evidence.turn_at > given)
            run = Circumstances(
                intent=record.intent,
                ready=self.evidence.ready,
                plain=record.plain,
                prompted=prompted,
                signalled=exit is not None and self._left_by_signal(exit, prompted),
                rebooted=record.boot != processes.boot_id(),
                last_words=record.failure or last_words,
            )
            record.exit, record.stop = exit, ending(exit, run)
            if exit is None and self.record.out_of_reach and not record.intent:
                record.stop = Stop("lost", "it stopped while it was out of reach")
            if self.evidence.ready:
                finished = self.evidence.ending is not None and self.evidence.ending.outcome != "interrupted"
                cut_short = at - record.busy_at < _EXIT_TAKES and exit is not None and not finished
                was_busy = self.session.holds_agent and (record.activity in BUSY or cut_short)  # A shell has no turns.
                stored.mid_turn = record.stop.state == "lost" and was_busy
            finished_alone = record.plain and not self.agent.is_shell and not record.intent
            if record.stop.state == "error" or (record.stop.state == "ended" and finished_alone):
                stored.attention.unread = True
            elif record.stop.state == "ended":
                stored.attention.unread = False
            self.session.changed(at, durable=True)
        self.exited.set()
        self.settled.set()
        while not record.released and not await self._preserve():
            await asyncio.sleep(5)  # The disk is full. Until it is not, the keeper holds the only record.
        self.preserved.set()
        await self._release_if_alone()

    async def _release_if_alone(self) -> None:
        """The keeper stays while it has orphans, so that `close` can still find them."""
        if self.preserved.is_set() and not await self.processes():
            self.release()

    def release(self) -> None:
        if not self.record.released:
            self.send(wire.RELEASE)
        super().release()

    def disconnect(self) -> None:
        if self._link:
            self._link.close()
