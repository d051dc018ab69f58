"""Gathers a terminal run's evidence, from its reports, screen, foreground and files, and has it judged."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from byre.agents import secrets, work
from byre.agents.witness import LOOK_EVERY, Witness
from byre.model.facts import Conversation
from byre.model.reports import Mark, ResumeReport
from byre.sessions.guests import Foreground
from byre.sessions.keyboard import Keyboard
from byre.sessions.run import Surroundings
from byre.sessions.screen_run import ScreenRun, plain_title
from byre.sessions.study import Study, Subject, examine
from byre.system.clock import clock

_RESTED = 1.5  # An agent that has been at its prompt this long has written all that it will about its turn.
_STORE_TYPING_EVERY = 5
_SUSPENDS_WITHIN = 10.0
_COMMAND_STARTS_WITHIN = 3.0


class Gathering:
    def __init__(
        self, run: ScreenRun, around: Surroundings, keyboard: Keyboard, on_conversation: Callable[[], None]
    ) -> None:
        self.study = Study(self.study_now, lambda: not run.evidence.ready)
        self._run, self._record, self._evidence = run, run.record, run.evidence
        self._around = around
        self._keyboard = keyboard
        self._on_conversation = on_conversation
        self._witness = Witness(run.evidence, run.agent)
        self._foreground = Foreground(run.entry.record, lambda: keyboard.foreground, self._guest_changed)
        self._studying = asyncio.Lock()
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0.0
        self._stirred = False  # There has been output or input since the last look.
        self._typing_stored = self._typing

    def mark(self, mark: Mark, at: float) -> None:
        if self._run.current:
            self.check_foreground()
        if isinstance(mark, ResumeReport):
            self._note_resume(mark)
            return
        self._witness.mark(mark, at)
        self.judge(at, dirty=True)
        self.study.stir(urgent=True)

    def _note_resume(self, report: ResumeReport) -> None:
        """Only the run's own agent counts: the program itself, what it wraps, or in a shell the job in front."""
        record, catalog = self._record, self._around.configuration.catalog
        root = record.foreground if record.plain else record.process and record.process.pid
        if root and (report.pid == root or catalog.is_wrapped(self._run.agent, root, report.pid)):
            record.resumable = bool(report.argv)
            argv, hidden = secrets.conceal(report.argv)
            self._run.entry.record.resume = structs.replace(report, argv=tuple(argv)) if argv else None
            self._run.entry.env = self._run.entry.env and self._run.entry.env | hidden
            self._around.registry.save(self._run.entry)
            self.study.stir(urgent=True)

    def stir(self) -> None:
        if not self._stirred:
            self._stirred = True
            self._wake_at(clock.now() + LOOK_EVERY)

    def _wake_at(self, due: float) -> None:
        if self._timer is None or due < self._timer_due:
            if self._timer:
                self._timer.cancel()
            self._timer_due = due
            self._timer = self._loop.call_later(max(0.0, due - clock.now()) + 0.001, self.look)

    def look(self) -> None:
        self._timer = None
        stirred, self._stirred = self._stirred, False
        if not self._run.current or self._run.is_concluding:
            self._stirred = stirred
            return
        now, dirty = clock.now(), self._typing != self._typing_stored
        self._typing_stored = self._typing
        if stirred:
            self.check_foreground()
            with self._run.screen as emulator:
                # While the agent reports, the screen is not asked: `explain` looks for itself.
                if "" in self._evidence.reports:
                    self._evidence.sighting = None
                elif not self._witness.look(emulator, now):
                    self.stir()
                title = plain_title(emulator.title)
            dirty |= title != self._record.title
            self._record.title = title
            if not self.is_bare_shell:
                self.study.stir()
            typed = now - self._evidence.typed_at < _SUSPENDS_WITHIN
            if typed and not self._record.plain and self._keyboard.in_line_mode:
                # Ctrl-Z: the agent has handed its terminal back, and there is no shell to return it.
                self._keyboard.continue_foreground()
                self.stir()
        dirty |= self._note_command(now)
        self.judge(now, dirty=dirty)

    def _note_command(self, now: float) -> bool:
        """Whether a shell's command has changed. A silent one gives no sign as it starts, so a key is followed up."""
        if not (self._run.agent.is_shell or self._evidence.command):
            return False
        if now < self._evidence.rhythm.prodded + _COMMAND_STARTS_WITHIN:
            self._wake_at(now + _COMMAND_STARTS_WITHIN / 8)
        command = work.describe(self._record.foreground) if self._run.runs_a_command else ""
        if command == (before := self._evidence.command):
            return False
        self._evidence.command, self._evidence.command_at = command, self._evidence.command_at if before else now
        return True

    def judge(self, at: float, *, dirty: bool = False) -> None:
        was_ready, verdict = self._evidence.ready, self._witness.verdict(at)
        self._run.conclude(verdict, at, dirty=dirty or was_ready != self._evidence.ready)
        if self._evidence.ready and not was_ready and not self.is_bare_shell:
            self.study.stir(urgent=True)
        if verdict.due:
            self._wake_at(verdict.due)

    @property
    def is_bare_shell(self) -> bool:
        return self._foreground.is_the_shell and self._run.agent.is_shell

    def check_foreground(self) -> None:
        if self._foreground.check():
            self.study.stir(urgent=not self.is_bare_shell)

    def _guest_changed(self) -> None:
        self._witness.follow(self._run.agent)
        self.judge(clock.now(), dirty=True)
        self.stir()

    async def study_now(self) -> None:
        async with self._studying:
            record, session = self._record, self._run.entry.record
            process, recipe = record.process, session.recipe
            if record.plain:
                await self._foreground.look(self._around.configuration.catalog)
                if (guest := self._foreground.guest) is None:
                    self._run.studied_at = clock.now()
                    return
                process, recipe = guest.process, guest.recipe
                if session.resume and (named := guest.agent.adapter.conversation_in(session.resume.argv[1:])):
                    self._run.note(Conversation(named), clock.now(), "file")
            store = Path(recipe.store) if recipe.store else None
            busy_at = max(self._run.entry.since, self._evidence.prompted_at, record.bookmark.latest)
            resting = record.activity in ("idle", "error") and self._run.current and clock.now() - busy_at > _RESTED
            conversation, transcript = session.conversation, session.transcript
            subject = Subject(self._run.agent, process, store, conversation, transcript, record.bookmark, resting)
            findings = await asyncio.to_thread(examine, subject)
            if record.stop or subject.agent.name != self._run.agent.name:
                return
            before = (session.conversation, session.transcript, self._evidence.status, record.bookmark)
            record.bookmark = findings.bookmark
            if findings.bookmark.offset == subject.bookmark.offset:
                self._run.studied_at = findings.at
            for at, fact in findings.followed:
                self._run.note(fact, at, "transcript")
            for fact in findings.inspected:
                self._run.note(fact, findings.at, "file")
            if before != (session.conversation, session.transcript, self._evidence.status, record.bookmark):
                self.judge(clock.now(), dirty=True)
                self.study.stir(urgent=before[1] != session.transcript)
                if before[0] != session.conversation:
                    self._on_conversation()

    @property
    def _typing(self) -> float:
        """Stored when it changes, for the next daemon to know of a draft, and that an exit was asked for."""
        return self._evidence.typed_at // _STORE_TYPING_EVERY if self._record.drafting else self._evidence.typed_at
