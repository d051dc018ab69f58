"""Reading what lies outside the terminal: the process in front, the agent's own files, and its transcript."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from byre.agents import transcript_file
from byre.agents.adapter import TranscriptReader
from byre.agents.catalog import Agent
from byre.agents.turn_reader import only_tokens
from byre.model.facts import Conversation, Fact
from byre.model.process import Process
from byre.model.records import Bookmark
from byre.system import processes
from byre.system.clock import clock
from byre.system.tasks import TaskGroup, happens

_SOON = 0.02
_WHILE_BUSY = 0.5
_WHILE_STARTING = 1.5  # It has written little yet, and needs the cores.
_GIVE_UP_AFTER = 3.0  # Files are written within this long of the output that they go with.


class Subject(Struct, frozen=True):
    agent: Agent
    process: Process | None
    store: Path | None
    conversation: str | None
    transcript: str | None
    bookmark: Bookmark
    resting: bool
    named: str | None = None


class Findings(Struct):
    subject: Subject
    bookmark: Bookmark
    at: float = field(default_factory=clock.now)
    named: str | None = None  # The conversation, by the agent's own files.
    inspected: list[Fact] = field(default_factory=list)
    followed: list[tuple[float, Fact]] = field(default_factory=list)


def examine(subject: Subject) -> Findings:
    adapter, findings = subject.agent.adapter, Findings(subject, subject.bookmark)
    if subject.store is None:
        return findings
    if subject.process and processes.is_alive(subject.process):
        findings.inspected = adapter.inspect(subject.process.pid, subject.store)
        findings.named = next((fact.id for fact in findings.inspected if isinstance(fact, Conversation)), None)
        if adapter.anonymous and findings.named == subject.named:  # That may have gone out of date since.
            findings.inspected = [fact for fact in findings.inspected if not isinstance(fact, Conversation)]
    transcript = subject.transcript
    if subject.conversation and not transcript and (path := adapter.transcript(subject.store, subject.conversation)):
        transcript = str(path)
        findings.inspected.insert(0, Conversation(subject.conversation, transcript))
    if adapter.reader and transcript:
        with suppress(OSError):
            findings.followed, findings.bookmark = transcript_file.follow(
                adapter.reader, Path(transcript), subject.bookmark, resting=subject.resting, convert=clock.from_wall
            )
            _follow_subagents(subject, adapter.reader, Path(transcript), findings)
    return findings


def _follow_subagents(subject: Subject, reader: type[TranscriptReader], transcript: Path, findings: Findings) -> None:
    assert subject.store
    marks = dict(subject.bookmark.subagents) if subject.bookmark.path == str(transcript) else {}
    pid = subject.process.pid if subject.process and processes.is_alive(subject.process) else 0
    found = subject.agent.adapter.subagent_transcripts(pid, subject.store, transcript) if pid else ()
    for path in {*marks, *map(str, found)}:
        with suppress(OSError):
            mark = marks.get(path, Bookmark(findings.bookmark.since))
            facts, mark = transcript_file.follow(reader, Path(path), mark, convert=clock.from_wall)
            mark.reader.pop("reply", None)  # It is stored with the session, and nobody asks for it.
            marks[path] = mark
            findings.followed += [(findings.at, fact) for fact in only_tokens(fact for _, fact in facts)]
    findings.bookmark.subagents = marks


class FilePoller(Struct):
    """Calls `poll` soon after it is asked to, and then ever more rarely, so that a quiet session costs nothing."""

    poll: Callable[[], Awaitable[None]]
    tasks: TaskGroup
    is_starting: Callable[[], bool] = lambda: False
    _urged: asyncio.Event = field(default_factory=asyncio.Event)
    _until: float = 0.0
    _task: asyncio.Task[None] | None = None

    def soon(self, *, urgent: bool = False) -> None:
        self._until = clock.now() + _GIVE_UP_AFTER
        if urgent:
            self._urged.set()
        if self._task is None:
            self._task = self.tasks.spawn(self._run())

    async def _run(self) -> None:
        pause = _WHILE_BUSY / 4
        try:
            while clock.now() < self._until:
                urged = await happens(self._urged, _WHILE_STARTING if self.is_starting() else pause)
                pause = _SOON if urged else min(pause * 2, _WHILE_BUSY)
                self._urged.clear()
                await self.poll()
        finally:
            self._task = None

    def stop(self) -> None:
        self._until = 0.0
