"""A run in somebody else's terminal. It has no keeper: the observer shows it pictures of its pane, if it has one."""

import asyncio
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from byre.agents import matching, outside
from byre.agents.configuration import Configuration
from byre.agents.screen_classifier import ScreenClassifier
from byre.core.session import ProcessesChanged, ScreenChanged, Session
from byre.model.ending import Stop, observed_ending
from byre.model.facts import Conversation, Status, TurnEnded
from byre.model.place import Place
from byre.model.process import Process
from byre.panes.host import Host, Picture
from byre.runs.console import plain_title
from byre.runs.conversation_finder import ConversationFinder
from byre.runs.file_poller import FilePoller
from byre.runs.pane import Pane, draw
from byre.runs.run import BUSY, Run
from byre.runs.screen import Screen, Screens
from byre.runs.typist import Typist
from byre.store.journal import Journal
from byre.system import processes
from byre.system.paths import Home
from byre.system.tasks import Alarm
from byre.system.termination import gone, send
from byre.terminal.emulator import clamp_size

_SECOND_LOOK = 0.35
_RESTS_AFTER = 3.0
_PANE_FOLLOWS = 1.0  # At shutdown an agent may go a moment before its pane.
_LONGEST_EXIT = 30.0


class ObservedRun(Run):
    console: Pane

    def __init__(
        self,
        session: Session,
        journal: Journal,
        configuration: Configuration,
        screens: Screens,
        home: Home,
        peers: Iterable[Run],
    ) -> None:
        super().__init__(session, journal, configuration)
        assert self.record.process
        self.process: Process = self.record.process
        self._home = home
        self._poller = FilePoller(self.poll, self.tasks)
        self.screen = Screen(screens, session.record)
        self.console = Pane(self, self.screen, self._poller, journal)
        self.console.show = self.show
        self._finder = ConversationFinder(self, self.console, peers)
        self.driver = Typist(self.console, self._finder.obstacle)
        self.caught_up_at = self._clock.now()
        self.settled.set()
        session.record.spoken |= bool(session.record.conversation) and self.agent.adapter.reader is None
        self._picture: Picture | None = None
        self._named = False  # A file of the agent's has named the conversation.
        self._classifier = ScreenClassifier(self.evidence, self.agent)
        self._polling = asyncio.Lock()
        self._alarm = Alarm(self.tasks, self._look)

    async def connect(self, unwritten: dict[int, bytes] | None = None) -> None:
        if self.record.stop or not processes.is_alive(self.process):
            self.is_ending = True
            await self._record_end(grace=0)

    # What is seen.

    def set_place(self, place: Place | None, host: Host | None, root: Process | None = None) -> None:
        self.console.host, self.record.root = host, root or self.record.root
        if place != self.record.place:
            self.record.place, self._picture, self.evidence.sighting = place, None, None
            self.session.changed()

    def show(self, picture: Picture) -> None:
        if picture == self._picture or self.is_ending:
            return
        now, first = self._clock.now(), self._picture is None
        self._picture = picture
        with self.screen as emulator:
            draw(emulator, picture)
            if first and (rules := self.agent.rules):
                self.evidence.sighting = rules.judge(emulator.view())
        self.session.record.spec.size = clamp_size(*picture.size)
        if not first:
            self.console.last_output = now
            self.evidence.rhythm.output(now)
        title = plain_title(picture.title)
        retitled, self.record.title = title != self.record.title, title
        self._look(dirty=retitled)
        self._poller.soon(urgent=True)
        self.session.signal(ScreenChanged)
        self.session.signal(ProcessesChanged)

    def _look(self, *, dirty: bool = False) -> None:
        self._alarm.cancel()
        if self.is_ending:
            return
        now, steady = self._clock.now(), True
        if self._picture:
            with self.screen as emulator:
                steady = self._classifier.look(emulator, now)
        verdict = self._classifier.verdict(now)
        self.conclude(verdict, now, dirty=dirty)
        if due := verdict.due if steady else now + _SECOND_LOOK:
            self._alarm.within(max(0.0, due - now) + 0.001)

    def name_conversation(self, conversation: str, registered_args: list[str] | None) -> None:
        """An agent that has registered tells its own options, which its command line may no longer show."""
        if registered_args is not None:
            self.record.registered, self.session.record.spec.args = True, registered_args
        self._named = True
        if conversation != self.session.record.conversation:
            self.note(Conversation(conversation), self._clock.now(), "file")
            self._poller.soon(urgent=True)

    async def poll(self) -> None:
        async with self._polling:
            record, stored = self.record, self.session.record
            store = Path(stored.spec.store) if stored.spec.store else None
            before = (stored.conversation, stored.transcript, stored.first_prompt, record.bookmark)
            findings = await self.read_files(self.process, store, _RESTS_AFTER)
            if record.stop or before[0] != stored.conversation:
                return
            self.evidence.status = None
            self.note_findings(findings)
            # A turn may have come and gone between two looks.
            stored.attention.owed |= any(isinstance(fact, TurnEnded) for _, fact in findings.followed)
            self._named |= findings.named is not None
            if self.evidence.status is None and record.place is None:
                in_turn = self.evidence.turn_at and not self.evidence.ending
                self.evidence.status = Status("working" if in_turn else "idle")
            if self._picture and (self.agent.adapter.anonymous or not self._named):
                await self._finder.follow(self.process, store)
            await self._open_transcript(before[1])
            after = (stored.conversation, stored.transcript, stored.first_prompt, record.bookmark)
            self._look(dirty=before != after)
            if before != after:
                self.session.signal(ProcessesChanged)

    async def _open_transcript(self, before: str | None) -> None:
        """What was said before byre first looked is not announced, but it tells what the conversation is."""
        stored, reader = self.session.record, self.agent.adapter.reader
        if not (reader and (path := stored.transcript)) or (path == before and stored.first_prompt):
            return
        stored.first_prompt = await asyncio.to_thread(matching.first_prompt, reader, Path(path))
        stored.spoken = stored.transcribed = bool(stored.first_prompt)
        if stored.first_prompt and self.record.place is None and not self.evidence.turn_at:
            with suppress(OSError):
                if (await asyncio.to_thread(matching.last_turn, reader, Path(path))).ending is None:
                    self.evidence.turn_at = self.record.bookmark.since

    # The end.

    def ask_to_quit(self, firmly: bool) -> None:
        send(self.process, signal.SIGHUP if firmly else signal.SIGTERM)
        self.tasks.spawn(self._await_exit())

    async def _await_exit(self) -> None:
        if await gone([self.process], _LONGEST_EXIT):
            self.died()

    def died(self) -> None:
        if not self.is_ending:
            self.is_ending = True
            self.tasks.spawn(self._record_end(grace=0 if self.record.intent else _PANE_FOLLOWS))

    def dismiss(self) -> None:
        """Observing has been turned off. The agent goes on."""
        if not self.is_ending:
            self.is_ending, self.record.jobs = True, []
            self.tasks.spawn(self._close(Stop("ended", "no longer observed")))

    async def _record_end(self, grace: float) -> None:
        record, stored = self.record, self.session.record
        if stop := record.stop:
            await self._close(stop)
            return
        await self.poll()
        crashed, resumable = await asyncio.to_thread(self._inspect_exit)
        pane_gone = record.root is None or await gone([record.root], grace if crashed is None else 0)
        stop = observed_ending(
            intent=record.intent,
            rebooted=record.boot != processes.boot_id(),
            pane_gone=pane_gone,
            crashed=True if record.signalled else crashed,
            resumable=resumable,
        )
        stored.mid_turn = stop.state == "lost" and record.activity in BUSY
        await self._note_leftovers()
        # With no keeper to hold them, this is how `close` finds them.
        stored.orphans += [process for job in record.jobs if not job.leased for process in (job.process, *job.members)]
        await self._close(stop)

    def _inspect_exit(self) -> tuple[bool | None, bool]:
        """Whether its files show a crash (None if they do not say), and whether there is a conversation to resume."""
        stored, adapter = self.session.record, self.agent.adapter
        store, conversation = stored.spec.store, stored.conversation
        if not (store and conversation and adapter.resumes):
            return None, False
        resumable = bool(stored.first_prompt) or adapter.reader is None
        if self.record.registered:
            left = outside.registrations(self._home)
            return any(found.conversation == conversation for _, found in left), resumable
        return adapter.left_stale_files(self.process.pid, Path(store)) or None, resumable

    async def _close(self, stop: Stop) -> None:
        self._poller.stop()
        self.record.stop = stop
        self.session.record.attention.unread &= stop.state != "ended"
        self.session.changed(durable=True)
        if self._picture:
            await self.screen.save(lambda: 1)
        self.exited.set()
        self.release()

    def disconnect(self) -> None:
        self.screen.unload()
