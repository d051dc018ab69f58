"""One process serving a session, in whatever mode."""

import asyncio
import shutil

from msgspec import Struct

from byre.agents import work
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.model.evidence import Evidence
from byre.model.facts import Fact, RequestOpened, Settlement
from byre.model.job import JobRecord
from byre.model.names import one_line
from byre.model.process import Process
from byre.model.records import work_behind
from byre.model.verdict import Verdict, background, judge
from byre.sessions.family import family_of, gone, members
from byre.sessions.learning import learn
from byre.sessions.registry import Channel, Entry, Registry
from byre.sessions.screen import Screens
from byre.sessions.tasks import spawn
from byre.store.journal import Journal
from byre.system.clock import clock
from byre.system.paths import Home

BUSY = ("working", "blocked")
_FOLLOWING_IT = 0.3  # What goes with its program takes a moment to do so.


class Surroundings(Struct, frozen=True):
    """What every run works with."""

    home: Home
    journal: Journal
    registry: Registry
    configuration: Configuration
    screens: Screens


class Run:
    """The part that the modes share: facts, the verdict, and the processes."""

    def __init__(self, entry: Entry, around: Surroundings) -> None:
        self.entry = entry
        self.record = entry.record.run
        self.evidence: Evidence = self.record.evidence
        self.verdict = judge(self.evidence, clock.now())
        self.current = False  # All that the keeper held has been taken.
        self.failed_to_start = False  # Its program could not be executed.
        self.settled = asyncio.Event()  # Set once the state can be trusted: it is current, or has stopped.
        self.exited = asyncio.Event()  # Set once the stop is on record.
        self.preserved = asyncio.Event()  # Set once nothing depends on the keeper any more.
        self._around = around
        self._folder = around.home.run(self.record.id)
        self.is_concluding = False

    @property
    def agent(self) -> Agent:
        """The one in front: in a shell, whichever was started there."""
        recipe, catalog = self.entry.record.recipe, self._around.configuration.catalog
        return (
            catalog.running(self.record.guest, None)
            if self.record.guest
            else catalog.running(recipe.agent, recipe.like)
        )

    # What each mode does in its own way.

    async def connect(self, unwritten: dict[int, bytes] | None = None) -> None:
        """Begin to follow it. `unwritten` are the stored writes that the last daemon had not seen finished."""
        raise NotImplementedError

    def write(self, parts: list[tuple[int, bytes]], *, stored: bool = True) -> asyncio.Event:
        """Each part is milliseconds to pause, and bytes. The event is set once all have reached the program."""
        raise NotImplementedError

    def obstacle(self) -> str | None:
        """Why a turn cannot be handed to the agent right now."""
        raise NotImplementedError

    def prompt(self, text: str) -> None:
        raise NotImplementedError

    def interrupt(self) -> None:
        raise NotImplementedError

    def settle(self, request: RequestOpened, settlement: Settlement) -> None:
        raise NotImplementedError

    def ask_to_quit(self, firmly: bool) -> None:
        raise NotImplementedError

    def release_hook(self, key: str, answer: bytes = b"") -> None:
        """Let go the hook that waits on a request, where requests come by hooks."""

    @property
    def can_resume(self) -> bool:
        """False if the agent has said that it cannot take up a conversation."""
        return True

    def at_stake(self) -> str | None:
        """What would be cut off if it were stopped now."""
        if behind := work_behind(self.record):
            return self.entry.busy or f"it has background work: {one_line(', '.join(behind))}"
        return self.entry.busy

    # What is learnt.

    def note(self, fact: Fact, at: float, channel: Channel) -> None:
        if self.entry.record.run is self.record:
            learn(self._around.registry, self.entry, fact, at, channel)

    def conclude(self, verdict: Verdict, at: float, *, dirty: bool = False) -> None:
        """Make the verdict the session's state. With `dirty` the record is stored even if that changes nothing."""
        record, attention = self.record, self.entry.record.attention
        if record.stop:
            return
        before = (self.verdict.sure, record.activity, record.reason, record.background, attention.unread)
        attention.follow(record.activity, verdict)
        if record.activity in BUSY and verdict.activity not in BUSY:
            record.busy_at = self.entry.record.used_at = at
        self.verdict = verdict
        self.entry.record.spoken |= verdict.activity == "working"
        record.activity, record.reason, record.background = verdict.activity, verdict.reason, background(self.evidence)
        if dirty or before != (verdict.sure, record.activity, record.reason, record.background, attention.unread):
            self._around.registry.changed(self.entry, at)
        elif verdict.activity == "blocked":
            for listener in self._around.registry.on_blocked:
                listener(self.entry)

    # The end.

    async def family(self) -> list[Process]:
        return await asyncio.to_thread(members, self.record, self._around.configuration.catalog)

    async def _work(self) -> list[JobRecord]:
        catalog = self._around.configuration.catalog
        return (await asyncio.to_thread(work.survey, catalog, family_of(self.record))).jobs

    async def _note_leftovers(self) -> None:
        """Before the stop is announced, so that it is never `ended` first and `background` afterwards."""
        if not self.record.intent:
            await gone([job.process for job in await self._work()], _FOLLOWING_IT)
            self.record.jobs = await self._work()

    async def has_work_behind(self) -> bool:
        return bool(self.record.busy_at and await self._work())

    def release(self) -> None:
        if self.record.released:
            return
        self.disconnect()
        self.record.released = True
        if self.entry.run is self:
            self.entry.run = None
        self._around.registry.save(self.entry)
        self._around.journal.after(lambda: _remove_later(self._folder))

    async def suspend(self) -> None:
        """The daemon is stopping."""

    def disconnect(self) -> None:
        """Let go of all that following it holds."""


def _remove_later(folder: str) -> None:
    spawn(asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True))
