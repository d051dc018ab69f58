"""Works out a terminal run's state from its reports, its screen, the program in front, and the agent's files."""

import asyncio
from pathlib import Path

from msgspec import structs

from byre.agents import secrets, work
from byre.agents.configuration import Configuration
from byre.agents.screen_classifier import LOOK_EVERY, ScreenClassifier
from byre.model.facts import Conversation
from byre.model.reports import Mark, ResumeReport, StatusReport
from byre.runs.console import plain_title
from byre.runs.conversation_finder import ConversationFinder
from byre.runs.file_poller import FilePoller
from byre.runs.keyboard import Keyboard
from byre.runs.run import Run
from byre.runs.screen import Screen
from byre.runs.shell_agents import Foreground
from byre.system.tasks import Alarm
from byre.terminal.emulator import Emulator

_RESTS_AFTER = 1.5
_STORE_TYPING_EVERY = 5
_SUSPENDS_WITHIN = 10.0
_COMMAND_STARTS_WITHIN = 3.0


class StateDetector:
    def __init__(
        self, run: Run, screen: Screen, keyboard: Keyboard, configuration: Configuration, finder: ConversationFinder
    ) -> None:
        self._finder = finder
        self.poller = FilePoller(self.poll, run.tasks, lambda: not run.evidence.ready)
        self._run, self._record, self._evidence = run, run.record, run.evidence
        self._screen = screen
        self._configuration = configuration
        self._clock = run.session.clock
        self._keyboard = keyboard
        self._classifier = ScreenClassifier(run.evidence, run.agent)
        self._foreground = Foreground(run.session.record, lambda: keyboard.foreground, self._guest_changed)
        self._polling = asyncio.Lock()
        self._alarm = Alarm(run.tasks, self.look)
        self._was_active = False  # There has been output or input since the last look.
        self._typing_stored = self._typing

    def mark(self, mark: Mark, at: float) -> None:
        if self._run.is_current:
            self.check_foreground()
        if isinstance(mark, ResumeReport):
            self._note_resume(mark)
            return
        self._classifier.mark(mark, at)
        self.judge(at, dirty=True)
        self.poller.soon(urgent=True)

    def _note_resume(self, report: ResumeReport) -> None:
        """Only the run's own agent counts: the program itself, what it wraps, or in a shell the job in front."""
        record, catalog = self._record, self._configuration.catalog
        root = record.foreground if record.plain else record.process and record.process.pid
        if root and (report.pid == root or catalog.is_wrapped(self._run.agent, root, report.pid)):
            record.resumable = bool(report.argv)
            argv, hidden = secrets.conceal(report.argv)
            self._run.session.record.resume = structs.replace(report, argv=tuple(argv)) if argv else None
            self._run.session.env = self._run.session.env and self._run.session.env | hidden
            self._run.session.save()
            self.poller.soon(urgent=True)

    def look_soon(self) -> None:
        if not self._was_active:
            self._was_active = True
            self._wake_at(self._clock.now() + LOOK_EVERY)

    def _wake_at(self, due: float) -> None:
        self._alarm.within(max(0.0, due - self._clock.now()) + 0.001)

    def look(self) -> None:
        was_active, self._was_active = self._was_active, False
        if not self._run.is_current or self._run.is_ending:
            self._was_active = was_active
            return
        now, dirty = self._clock.now(), self._typing != self._typing_stored
        self._typing_stored = self._typing
        if was_active:
            self.check_foreground()
            with self._screen as emulator:
                if report := self._evidence.reports.get(""):
                    self._look_for_dialog(emulator, report)
                elif not self._classifier.look(emulator, now):
                    self.look_soon()
                title = plain_title(emulator.title)
            dirty |= title != self._record.title
            self._record.title = title
            if not self.is_bare_shell:
                self.poller.soon()
            typed = now - self._evidence.typed_at < _SUSPENDS_WITHIN
            if typed and not self._record.plain and self._keyboard.in_line_mode:
                # Ctrl-Z: the agent has handed its terminal back, and there is no shell to return it.
                self._keyboard.continue_foreground()
                self.look_soon()
        dirty |= self._note_command(now)
        self.judge(now, dirty=dirty)

    def _look_for_dialog(self, emulator: Emulator, report: StatusReport) -> None:
        """An agent reports idle under its log-in and its menus. Nothing else is asked of its screen."""
        rules, may_be_open = self._run.agent.rules, self._evidence.sighting or not self._record.drafting
        seen = rules.judge(emulator.view()) if rules and may_be_open and report.state in ("idle", "done") else None
        self._evidence.sighting = seen if seen and seen.activity == "blocked" else None

    def _note_command(self, now: float) -> bool:
        """Whether a shell's command has changed. A silent one gives no sign as it starts, so a key is followed up."""
        if not (self._run.agent.is_shell or self._evidence.command):
            return False
        if now < self._evidence.rhythm.prodded + _COMMAND_STARTS_WITHIN:
            self._wake_at(now + _COMMAND_STARTS_WITHIN / 8)
        command = work.describe(self._record.foreground) if self.runs_a_command else ""
        if command == (before := self._evidence.command):
            return False
        self._evidence.command, self._evidence.command_at = command, self._evidence.command_at if before else now
        return True

    def judge(self, at: float, *, dirty: bool = False) -> None:
        was_ready, verdict = self._evidence.ready, self._classifier.verdict(at)
        self._run.conclude(verdict, at, dirty=dirty or was_ready != self._evidence.ready)
        if self._evidence.ready and not was_ready and not self.is_bare_shell:
            self.poller.soon(urgent=True)
        if verdict.due:
            self._wake_at(verdict.due)

    @property
    def is_bare_shell(self) -> bool:
        return self._foreground.is_the_shell and self._run.agent.is_shell

    @property
    def runs_a_command(self) -> bool:
        """The shell has handed the terminal to a program that shows no prompt of its own."""
        self.check_foreground()
        return self._run.agent.is_shell and not self.is_bare_shell and self._keyboard.in_line_mode

    def check_foreground(self) -> None:
        if self._foreground.check():
            self.poller.soon(urgent=not self.is_bare_shell)

    def _guest_changed(self) -> None:
        self._classifier.follow(self._run.agent)
        self.judge(self._clock.now(), dirty=True)
        self.look_soon()

    async def poll(self) -> None:
        async with self._polling:
            record, stored = self._record, self._run.session.record
            process, spec = record.process, stored.spec
            if record.plain:
                await self._foreground.look(self._configuration.catalog)
                if (guest := self._foreground.guest) is None:
                    self._run.polled_at = self._clock.now()
                    return
                process, spec = guest.process, guest.spec
                if stored.resume and (named := guest.agent.adapter.conversation_in(stored.resume.argv[1:])):
                    self._run.note(Conversation(named), self._clock.now(), "file")
            store = Path(spec.store) if spec.store else None
            findings = await self._run.read_files(process, store, _RESTS_AFTER)
            if record.stop or findings.subject.agent.name != self._run.agent.name:
                return
            before = (stored.conversation, stored.transcript, self._evidence.status, record.bookmark)
            self._run.note_findings(findings)
            if process and self._run.agent.adapter.anonymous:
                await self._finder.follow(process, store)
            if before != (stored.conversation, stored.transcript, self._evidence.status, record.bookmark):
                self.judge(self._clock.now(), dirty=True)
                self.poller.soon(urgent=before[1] != stored.transcript)
                if before[0] != stored.conversation:
                    self._run.snapshot_soon()

    @property
    def _typing(self) -> float:
        """Stored when it changes, for the next daemon to know of a draft, and that an exit was asked for."""
        return self._evidence.typed_at // _STORE_TYPING_EVERY if self._record.drafting else self._evidence.typed_at
