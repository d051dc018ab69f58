"""A run in somebody else's terminal. It has no keeper: the observer shows it pictures of its pane, if it has one."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from byre.agents import matching, outside, places
from byre.agents.witness import Witness
from byre.model.ending import Stop, observed_ending
from byre.model.errors import ByreError
from byre.model.facts import Conversation, Fact, Status, TurnEnded
from byre.model.names import one_line
from byre.model.place import Place
from byre.model.process import Process
from byre.model.verdict import Verdict
from byre.panes.host import Host, Picture
from byre.sessions.family import gone
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.screen import Screen
from byre.sessions.screen_run import ScreenRun, plain_title
from byre.sessions.study import Study, Subject, examine
from byre.sessions.tasks import spawn
from byre.system import processes, relays
from byre.system.clock import clock
from byre.terminal.emulator import Emulator, clamp_size

log = logging.getLogger(__name__)

_FRESH = 0.6  # An older picture is not trusted to show that the input is empty.
_HURRY_FOR = 2.0
_SECOND_LOOK = 0.35
_RESTED = 3.0
_PANE_FOLLOWS = 1.0  # At shutdown an agent may go a moment before its pane.
_LONGEST_EXIT = 30.0


class ObservedRun(ScreenRun):
    def __init__(self, entry: Entry, around: Surroundings) -> None:
        super().__init__(entry, around)
        assert self.record.process
        self.process: Process = self.record.process
        self.screen = Screen(around.screens, entry.record)
        entry.record.spoken |= bool(entry.record.conversation) and self.agent.adapter.reader is None
        self.host: Host | None = None
        self.hurry: Callable[[], None] = lambda: None  # Has the pane looked at now.
        self.hurried_until = 0.0
        self.looked_at = 0.0  # The pane was as in the picture then.
        self._picture: Picture | None = None
        self._unmatched = True  # The screen has changed since it was last compared with transcripts.
        self._named = False  # A file of the agent's has named the conversation.
        self._witness = Witness(self.evidence, self.agent)
        self._study = Study(self.study)
        self._studying = asyncio.Lock()
        self._writing = asyncio.Lock()
        self._writes = 0
        self._timer: asyncio.TimerHandle | None = None

    async def connect(self, unwritten: dict[int, bytes] | None = None) -> None:
        self.current = True
        if self.record.stop or not processes.is_alive(self.process):
            self.is_concluding = True
            await self._record_end(grace=0)
        self.settled.set()

    # What is seen.

    def seat(self, place: Place | None, host: Host | None) -> None:
        self.host = host
        if place != self.record.place:
            self.record.place, self._picture, self.evidence.sighting = place, None, None
            self._around.registry.changed(self.entry)

    def show(self, picture: Picture) -> None:
        if picture == self._picture or self.is_concluding:
            return
        now, first = clock.now(), self._picture is None
        self._picture, self._unmatched = picture, True
        with self.screen as emulator:
            _draw(emulator, picture)
            if first and (rules := self.agent.rules):
                self.evidence.sighting = rules.judge(emulator.view())
        self.entry.record.recipe.size = clamp_size(*picture.size)
        if not first:
            self.last_output = now
            self.evidence.rhythm.output(now)
        title = plain_title(picture.title)
        retitled, self.record.title = title != self.record.title, title
        self._look(dirty=retitled)
        self._study.stir(urgent=True)
        self._around.registry.stirred(self.entry)

    def _look(self, *, dirty: bool = False) -> None:
        if self._timer:
            self._timer.cancel()
        if self.is_concluding:
            return
        now, steady = clock.now(), True
        if self._picture:
            with self.screen as emulator:
                steady = self._witness.look(emulator, now)
        verdict, ending = self._witness.verdict(now), self.evidence.ending
        if verdict.activity == "idle" and ending and ending.outcome == "failed":
            verdict = Verdict("error", "turn", ending.error or "the turn failed")
        self.conclude(verdict, now, dirty=dirty)
        if due := verdict.due if steady else now + _SECOND_LOOK:
            self._timer = asyncio.get_running_loop().call_later(max(0.0, due - now) + 0.001, self._look)

    def name_conversation(self, conversation: str) -> None:
        self._named = True
        if conversation != self.entry.record.conversation:
            self.note(Conversation(conversation), clock.now(), "file")
            self._study.stir(urgent=True)

    async def study(self) -> None:
        async with self._studying:
            record, session = self.record, self.entry.record
            store = Path(session.recipe.store) if session.recipe.store else None
            busy_at = max(self.entry.since, self.evidence.prompted_at, record.bookmark.latest)
            resting = record.activity in ("idle", "error") and clock.now() - busy_at > _RESTED
            before = (session.conversation, session.transcript, session.first_prompt, record.bookmark)
            subject = Subject(self.agent, self.process, store, *before[:2], record.bookmark, resting)
            findings = await asyncio.to_thread(examine, subject)
            if record.stop or before[0] != session.conversation:
                return
            record.bookmark, self.evidence.status = findings.bookmark, None
            if findings.bookmark.offset == subject.bookmark.offset:
                self.studied_at = findings.at
            for at, fact in findings.followed:
                self.note(fact, at, "transcript")
                session.attention.owed |= isinstance(fact, TurnEnded)  # It may have come and gone between two looks.
            for fact in findings.inspected:
                self._named |= isinstance(fact, Conversation) and (fact.id != before[0] or before[1] is not None)
                self.note(fact, findings.at, "file")
            if self.evidence.status is None and record.place is None:
                self.evidence.status = self._status_by_transcript()
            for fact in await self._match(store):
                self.note(fact, clock.now(), "file")
            await self._open_transcript(before[1])
            after = (session.conversation, session.transcript, session.first_prompt, record.bookmark)
            self._look(dirty=before != after)
            if before != after:
                self._around.registry.stirred(self.entry)

    def _status_by_transcript(self) -> Status:
        return Status("working" if self.evidence.turn_at and not self.evidence.ending else "idle")

    async def _match(self, store: Path | None) -> list[Fact]:
        session, adapter = self.entry.record, self.agent.adapter
        if self._named or not (store and adapter.reader and self._picture) or self.record.activity != "idle":
            return []
        if not self._unmatched:
            return []
        self._unmatched = clock.now() - self.last_output < _HURRY_FOR  # The transcript may trail the screen.
        with self.screen as emulator:
            screen = emulator.text()
        taken = {e.record.conversation for e in self._around.registry if e.is_running and e is not self.entry}
        since = places.started_at(self.process.pid) - 1
        found = await asyncio.to_thread(
            matching.conversation_shown, adapter, store, session.recipe.cwd, since, screen, taken
        )
        return [found] if found and not self.record.stop else []

    async def _open_transcript(self, before: str | None) -> None:
        """What was said before byre first looked is not announced, but it tells what the conversation is."""
        session, reader = self.entry.record, self.agent.adapter.reader
        if not (reader and (path := session.transcript)) or (path == before and session.first_prompt):
            return
        session.first_prompt = await asyncio.to_thread(matching.first_prompt, reader, Path(path))
        session.spoken = session.transcribed = bool(session.first_prompt)
        if session.first_prompt and self.record.place is None and not self.evidence.turn_at:
            with suppress(OSError):
                if (await asyncio.to_thread(matching.last_turn, reader, Path(path)))[1] is None:
                    self.evidence.turn_at = self.record.bookmark.since

    def study_soon(self) -> None:
        self._study.stir(urgent=True)
        was_hurried, self.hurried_until = clock.now() < self.hurried_until, clock.now() + _HURRY_FOR
        if not was_hurried:
            self.hurry()

    async def read(self, lines: int | None) -> str:
        host, pane = self.require_pane()
        picture = await asyncio.to_thread(host.capture, pane, lines or 0)
        with closing(Emulator(*clamp_size(*picture.size), lines or 0)) as emulator:
            await asyncio.to_thread(_draw, emulator, picture)
            return emulator.text(lines)

    # Input.

    def require_pane(self) -> tuple[Host, str]:
        if self.host is None or self.record.place is None:
            name = self.entry.name
            raise ByreError(
                "unsupported", f"{name!r} is in a terminal that byre cannot reach; `byre adopt` brings it in"
            )
        return self.host, self.record.place.pane

    def require_keyboard(self) -> None:
        self.require_pane()
        if not self._has_keyboard():
            raise ByreError("conflict", f"{self.entry.name!r} is not the program in front in its pane")

    def _has_keyboard(self) -> bool:
        """Or else what is typed would reach the shell behind it."""
        root = self.record.root or self.process
        return processes.is_alive(self.process) and relays.has_keyboard(self.process.pid, root.pid)

    @property
    def is_writing(self) -> bool:
        return self._writes > 0

    def holds(self, message: str) -> bool:
        self.study_soon()
        return self.looked_at > self.evidence.rhythm.prodded + _FRESH and super().holds(message)

    def obstacle(self) -> str | None:
        self.study_soon()
        if clock.now() - self.looked_at > _FRESH:
            return "its pane has not answered yet"
        return super().obstacle() if self._has_keyboard() else "it is not the program in front in its pane"

    def write(self, parts: list[tuple[int, bytes]], *, stored: bool = True) -> asyncio.Event:
        """At most once: without a keeper, nothing could tell the next daemon whether it happened."""
        done = asyncio.Event()
        self._writes += 1
        spawn(self._write(parts, done))
        return done

    async def _write(self, parts: list[tuple[int, bytes]], done: asyncio.Event) -> None:
        try:
            async with self._writing:
                await self._around.journal.committed()
                for pause, data in parts:
                    await asyncio.sleep(pause / 1000)
                    self.require_keyboard()
                    host, pane = self.require_pane()
                    await asyncio.to_thread(host.write, pane, data)
            done.set()
        except ByreError as error:
            log.warning("cannot type into %s: %s", self.entry.id, error)
        finally:
            self._writes -= 1
            self.evidence.rhythm.prodded = clock.now()
            self.study_soon()

    # The end.

    def ask_to_quit(self, firmly: bool) -> None:
        processes.send_signal(self.process, signal.SIGHUP if firmly else signal.SIGTERM)
        processes.send_signal(self.process, signal.SIGCONT)
        spawn(self._await_exit())

    async def _await_exit(self) -> None:
        if await gone([self.process], _LONGEST_EXIT):
            self.died()

    def died(self) -> None:
        if not self.is_concluding:
            self.is_concluding = True
            spawn(self._record_end(grace=0 if self.record.intent else _PANE_FOLLOWS))

    def dismiss(self) -> None:
        """Observing has been turned off. The agent goes on."""
        if not self.is_concluding:
            self.is_concluding, self.record.jobs = True, []
            spawn(self._close(Stop("ended", "no longer observed")))

    async def _record_end(self, grace: float) -> None:
        record, session = self.record, self.entry.record
        if stop := record.stop:
            await self._close(stop)
            return
        await self.study()
        crashed, resumable = await asyncio.to_thread(self._remains)
        pane_gone = record.root is None or await gone([record.root], grace if crashed is None else 0)
        stop = observed_ending(
            intent=record.intent,
            rebooted=record.boot != processes.boot_id(),
            pane_gone=pane_gone,
            crashed=True if record.signalled else crashed,
            resumable=resumable,
        )
        session.mid_turn = stop.state == "lost" and record.activity in ("working", "blocked")
        await self._note_leftovers()
        # With no keeper to hold them, this is how `close` finds them.
        session.orphans += [process for job in record.jobs if not job.leased for process in (job.process, *job.members)]
        await self._close(stop)

    def _remains(self) -> tuple[bool | None, bool]:
        """Whether what it left tells of a crash, or of a quit; and whether there is a conversation to resume."""
        session, adapter = self.entry.record, self.agent.adapter
        store, conversation = session.recipe.store, session.conversation
        if not (store and conversation and adapter.resumes):
            return None, False
        resumable = bool(session.first_prompt) or adapter.reader is None
        if self.record.registered:
            left = outside.registrations(self._around.home)
            return any(found.conversation == conversation for _, found in left), resumable
        return adapter.left_untidily(self.process.pid, Path(store)) or None, resumable

    async def _close(self, stop: Stop) -> None:
        self._study.stop()
        self.record.stop = stop
        self.entry.record.attention.unread &= stop.state != "ended"
        self._around.registry.changed(self.entry, durable=True)
        if self._picture:
            await self.screen.save(1, self._around.journal)
        self.exited.set()
        self.preserved.set()
        self.release()

    def disconnect(self) -> None:
        self.screen.unload()


def _draw(emulator: Emulator, picture: Picture) -> None:
    emulator.resize(*picture.size)
    rows = picture.text.removesuffix("\n").replace("\r\n", "\n").replace("\n", "\r\n")
    cursor = f"\x1b[{picture.cursor[1] + 1};{picture.cursor[0] + 1}H" if picture.cursor else ""
    visibility = "" if picture.cursor_visible else "\x1b[?25l"
    # A picture tells no modes. Every agent takes bracketed pastes, and the host drops the brackets if it knows better.
    start = f"\x18\x1b[0m\x1b[H\x1b[2J\x1b[3J\x1b[?25h\x1b[?2004h\x1b]2;{one_line(picture.title)}\x07"
    emulator.feed((start + rows + cursor + visibility).encode(errors="replace"))
