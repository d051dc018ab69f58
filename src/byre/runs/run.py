"""One process serving a session. This is what the modes share: facts, the verdict, and the process tree."""

import asyncio
from abc import ABC, abstractmethod
from pathlib import Path
from secrets import token_hex

from byre.agents import work
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.rights import rights_in
from byre.core.facts import Channel
from byre.core.session import Session, StillBlocked
from byre.model.evidence import Evidence
from byre.model.facts import Fact, Settings
from byre.model.job import JobRecord
from byre.model.names import one_line
from byre.model.process import Process
from byre.model.records import Bookmark, RunRecord, background_work
from byre.model.rhythm import Rhythm
from byre.model.verdict import Verdict, background, judge
from byre.runs import process_tree, sandboxed
from byre.runs.console import Console
from byre.runs.driver import Driver
from byre.runs.file_poller import Findings, Subject, examine
from byre.store.journal import Journal
from byre.system import processes
from byre.system.tasks import TaskGroup
from byre.system.termination import gone

BUSY = ("working", "blocked")
_LAST_WORD = 0.1  # A message that looks like a turn's last is so if the agent is still idle this much later.
_CHILDREN_EXIT_WITHIN = 0.3  # Those that go when their program does.


def blank_run(now: float) -> RunRecord:
    return RunRecord(token_hex(8), processes.boot_id(), Evidence(Rhythm(now)), Bookmark(now), token_hex(16))


class Run(ABC):
    driver: Driver
    console: Console | None = None  # Unless it is headless.

    def __init__(self, session: Session, journal: Journal, configuration: Configuration) -> None:
        self.session = session
        self.record = session.record.run
        self.evidence = self.record.evidence
        self.tasks = TaskGroup(session.tasks)  # Cancelled when the run is released.
        self.verdict = judge(self.evidence, session.clock.now())
        self.caught_up_at = 0.0  # Since when byre has taken all of its output, or 0.
        self.polled_at = 0.0  # All that its files held by then has been read.
        self.problem: str | None = None  # What is wrong that its state does not show.
        self.is_ending = False
        self.settled = asyncio.Event()  # Set once the state can be trusted: it is current, or has stopped.
        self.exited = asyncio.Event()  # Set once the stop is on record.
        self.preserved = asyncio.Event()  # Set once nothing depends on the keeper any more.
        self.released = asyncio.Event()
        self._journal = journal
        self._configuration = configuration
        self._clock = session.clock

    @property
    def agent(self) -> Agent:
        """The one in front: in a shell, whichever was started there."""
        spec, guest = self.session.record.spec, self.record.guest
        return self._configuration.catalog.running(guest or spec.agent, None if guest else spec.like)

    @property
    def is_current(self) -> bool:
        return self.caught_up_at > 0

    @abstractmethod
    async def connect(self, unwritten: dict[int, bytes] | None = None) -> None:
        """Begin to follow it. `unwritten` are the stored writes that the last daemon had not seen finished."""

    @abstractmethod
    def disconnect(self) -> None:
        """Stop following it, and free what that took."""

    @abstractmethod
    def ask_to_quit(self, firmly: bool) -> None: ...

    async def poll(self) -> None:  # noqa: B027
        """Read the agent's files now."""

    def snapshot_soon(self) -> None:  # noqa: B027
        """Its scrollback has been unpacked by a reader, or the record beside its screen is out of date."""

    async def suspend(self) -> None:  # noqa: B027
        """The daemon is stopping."""

    @property
    def can_resume(self) -> bool:
        """False if the agent has said that it cannot take up a conversation."""
        return True

    def at_stake(self) -> str | None:
        """What would be cut off if it were stopped now."""
        if why := self.session.why_busy:
            return why
        if behind := background_work(self.record):
            return f"it has background work: {one_line(', '.join(behind))}"
        return "its input holds a draft" if self.console and self.console.has_draft else None

    def note(self, fact: Fact, at: float, channel: Channel) -> None:
        stored, adapter = self.session.record, self.agent.adapter
        if stored.spec.sandbox and not sandboxed.is_believed(fact, stored.spec, adapter, stored.transcript):
            return
        if stored.run is self.record:
            self.session.hear(fact, at, channel, varies_model=adapter.varies_model)
            if isinstance(fact, Settings):
                self.note_rights()

    def note_rights(self) -> None:
        unasked = rights_in(self.session.record.agent_spec, self.agent).unasked or not self.session.holds_agent
        if unasked != self.record.unasked:
            self.record.unasked = unasked
            self.session.changed()

    async def read_files(self, process: Process | None, store: Path | None, rests_after: float) -> Findings:
        """An agent that has been at its prompt for `rests_after` seconds has written all that it will of its turn."""
        record, stored = self.record, self.session.record
        reader = self.agent.adapter.reader
        if reader and not reader.marks_endings and record.bookmark.reader.get("ending"):
            rests_after = _LAST_WORD
        elif reader:
            rests_after = max(rests_after, reader.patience)
        busy_at = max(self.session.since, self.evidence.prompted_at, record.bookmark.latest)
        resting = record.activity in ("idle", "error") and self.is_current and self._clock.now() - busy_at > rests_after
        subject = Subject(
            self.agent, process, store, stored.conversation, stored.transcript, record.bookmark, resting, record.named
        )
        return await asyncio.to_thread(examine, subject)

    def note_findings(self, findings: Findings) -> None:
        self.record.bookmark, self.record.named = findings.bookmark, findings.named or self.record.named
        if findings.bookmark.offset == findings.subject.bookmark.offset:
            self.polled_at = findings.at
        for at, fact in findings.followed:
            self.note(fact, at, "transcript")
        for fact in findings.inspected:
            self.note(fact, findings.at, "file")

    def conclude(self, verdict: Verdict, at: float, *, dirty: bool = False) -> None:
        """Make the verdict the session's state. With `dirty` the record is stored even if that changes nothing."""
        record, attention = self.record, self.session.record.attention
        if record.stop:
            return
        before = (self.verdict.sure, record.activity, record.reason, record.background, attention.unread)
        if not self.session.record.service:  # Its output is no finished work.
            attention.follow(record.activity, verdict)
        if record.activity in BUSY and verdict.activity not in BUSY:
            record.busy_at = self.session.record.used_at = at
        self.verdict = verdict
        self.session.record.spoken |= verdict.activity == "working"
        record.activity, record.reason, record.background = verdict.activity, verdict.reason, background(self.evidence)
        if dirty or before != (verdict.sure, record.activity, record.reason, record.background, attention.unread):
            self.session.changed(at)
        elif verdict.activity == "blocked":
            self.session.signal(StillBlocked)

    async def processes(self) -> list[Process]:
        return await asyncio.to_thread(process_tree.members, self.record, self._configuration.catalog)

    async def _jobs(self) -> list[JobRecord]:
        tree = process_tree.tree_of(self.record)
        return (await asyncio.to_thread(work.survey, self._configuration.catalog, tree)).jobs

    async def _note_leftovers(self) -> None:
        """Before the stop is announced, so that it is never `ended` first and `background` afterwards."""
        if not self.record.intent:
            await gone([job.process for job in await self._jobs()], _CHILDREN_EXIT_WITHIN)
            self.record.jobs = await self._jobs()

    async def has_background_jobs(self) -> bool:
        return bool(self.record.busy_at and await self._jobs())

    def release(self) -> None:
        if not self.record.released:
            self.disconnect()
            self.record.released = True
            self.session.save()
            self.preserved.set()
            self.released.set()
            self.tasks.cancel()
