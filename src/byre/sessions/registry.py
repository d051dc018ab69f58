"""All sessions: finding them, naming them, and telling everybody when one changes."""

import asyncio
import secrets
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from byre.model.errors import ByreError
from byre.model.facts import Fact
from byre.model.names import abbreviates, clean_name, one_line
from byre.model.records import Recipe, RunRecord, SessionRecord, derive_state, work_behind
from byre.model.session import Session
from byre.model.workspace import WorkspaceRecord
from byre.sessions.events import Events
from byre.store.journal import Journal
from byre.system import processes
from byre.system.clock import clock

if TYPE_CHECKING:
    from byre.sessions.run import Run

Channel = Literal["hook", "file", "transcript", "protocol"]


@dataclass(eq=False)
class Entry:
    """A session inside the daemon: its record, and what is known only in memory."""

    record: SessionRecord
    run: "Run | None" = None  # Until its keeper is released.
    workspace: WorkspaceRecord | None = None
    env: dict[str, str] | None = None  # That of its last run.
    viewers: int = 0
    driven: bool = False
    queued: int = 0
    in_turn: bool = False  # The agent has a turn that byre sent.
    turn: str | None = None  # The one that it is in, whoever began it.
    reply: str = ""  # The start of it, if its last turn has ended.
    awaited_at: float = 0.0  # When a caller that had waited was last told how it stands.
    holds: list[str] = field(default_factory=list)  # Why no turn may be handed over for now.
    sending: asyncio.Lock = field(default_factory=asyncio.Lock)  # Keeps turns in the order of their calls.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Held while a run is being started or stopped.
    shown: Session = field(init=False)

    def __post_init__(self) -> None:
        self.shown = self.describe()

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name or self.record.default_name

    @property
    def is_running(self) -> bool:
        return self.record.run.stop is None

    @property
    def since(self) -> float:
        """When it entered its state, in steady time."""
        return clock.from_wall(self.record.since)

    @property
    def working(self) -> str | None:
        """How the agent is in the middle of a turn, if it is. One that waits for an approval has done only part."""
        if not self.is_running:
            return None
        if self.record.state == "blocked":
            return "it waits for an answer"
        if self.in_turn or (self.record.state == "working" and self.holds_agent):
            return "it is in the middle of a turn"
        return None

    @property
    def busy(self) -> str | None:
        """Why its work is not finished: it is in a turn, or has turns to do. All code that asks this asks here."""
        return self.working or ("it has messages queued" if self.queued else None)

    @property
    def is_observed(self) -> bool:
        return self.record.recipe.mode == "observed"

    @property
    def went_with_the_machine(self) -> bool:
        run = self.record.run
        return run.boot != processes.boot_id() or (run.exit is not None and run.exit.interrupted)

    def require_own(self, what: str) -> None:
        if self.is_observed and self.is_running:
            raise ByreError(
                "unsupported",
                f"{self.name!r} runs in another terminal, so byre cannot {what} it. "
                f"`byre focus {self.id}` goes there, and `byre adopt {self.id}` brings it inside byre",
            )

    @property
    def holds_agent(self) -> bool:
        return self.record.run.guest is not None or not self.record.run.plain

    def describe(self) -> Session:
        record, run, recipe = self.record, self.record.run, self.record.recipe
        ending, workspace = run.evidence.ending, self.workspace and self.workspace.describe()
        return Session(
            id=record.id,
            name=self.name,
            agent=run.guest or recipe.agent,
            mode=recipe.mode,
            state=record.state,
            reason=one_line(derive_state(run)[1], 500),
            since=record.since,
            unread=record.attention.unread,
            cwd=recipe.cwd,
            conversation=record.conversation,
            pid=run.process.pid if run.process and self.is_running else None,
            created=record.created,
            parent=record.parent,
            inside=recipe.agent if run.guest else None,
            pane=run.place.label if run.place and self.is_running else None,
            title=record.first_prompt or run.title or (one_line(shlex.join(recipe.args)) if run.plain else ""),
            branch=record.branch or (workspace.branch if workspace else None),
            exit_code=run.exit.code if run.exit else None,
            background=work_behind(run),
            viewers=self.viewers,
            driven=self.driven,
            queued=self.queued,
            resets_at=ending.resets_at if ending and ending.limited else None,
            usage=record.usage,
            colour=record.colour,
            order=record.order or record.number,
            workspace=self.workspace.id if self.workspace and self.workspace.is_listed else None,
            root=workspace.root if workspace else None,
            base=workspace.base if workspace else None,
            changes=workspace.changes if workspace else None,
            conflicts=record.conflicts,
            turn=self.turn,
        )


class Registry:
    def __init__(self, journal: Journal, events: Events, records: Iterable[SessionRecord]) -> None:
        self._journal = journal
        self._events = events
        self._entries = {record.id: Entry(record) for record in sorted(records, key=lambda record: record.number)}
        self._number = max([int(journal.meta.get("number", 0)), *(entry.record.number for entry in self)])
        self.on_change: list[Callable[[Entry], None]] = []
        self.on_start: list[Callable[[Entry], object]] = []
        self.on_stir: list[Callable[[Entry], None]] = []
        self.on_blocked: list[Callable[[Entry], None]] = []  # Judged blocked, maybe again and on another dialog.
        self.on_conversation: list[Callable[[Entry], object]] = []
        self.on_alert: list[Callable[[str], None]] = []  # The attached terminals.
        self.on_fact: list[Callable[[Entry, Fact, float, Channel], None]] = []

    def __iter__(self) -> Iterator[Entry]:
        return iter(list(self._entries.values()))

    def get(self, session_id: str) -> Entry | None:
        return self._entries.get(session_id)

    def named(self, name: str) -> Entry | None:
        """The session that holds this name: one that has not ended."""
        return next((entry for entry in self if entry.record.state != "ended" and entry.name == name), None)

    def find(self, reference: str) -> Entry:
        def in_conversation(entry: Entry) -> bool:
            conversation = entry.record.conversation
            return conversation is not None and reference in (conversation, f"{entry.shown.agent}:{conversation}")

        name = clean_name(reference)
        if exact := self.named(name) or self.get(reference):
            return exact
        if namesakes := [entry for entry in self if entry.name == name]:
            return max(namesakes, key=lambda entry: entry.record.since)
        matches = [entry for entry in self if abbreviates(reference, entry.id) or in_conversation(entry)]
        matches = matches or [entry for entry in self if entry.shown.pane and _names_pane(reference, entry.shown.pane)]
        if matches and all(map(in_conversation, matches)):
            matches = [entry for entry in matches if entry.record.state != "ended"] or matches[-1:]
        if len(matches) == 1:
            return matches[0]
        if matches:
            listed = ", ".join(f"{entry.id} ({one_line(entry.name, 40)})" for entry in matches[:20])
            raise ByreError("conflict", f"{reference!r} could mean any of: {listed}. Give more of the id, or the name")
        raise ByreError("not_found", f"there is no session {reference!r}; `byre ls --all` lists them")

    def containing(self, pid: int) -> Entry | None:
        """The session inside whose run this process was started."""
        runs = ((entry, entry.record.run) for entry in self if entry.run)
        keepers = {top: entry for entry, run in runs if (top := run.process if entry.is_observed else run.keeper)}
        if not keepers:
            return None
        ancestors = processes.lineage(pid, since=min(keeper.started for keeper in keepers))
        return next((keepers[ancestor] for ancestor in ancestors if ancestor in keepers), None)

    def require_free(self, name: str, owner: Entry | None = None) -> None:
        holder = self.named(name)
        if holder and holder is not owner:
            raise ByreError(
                "conflict",
                f"the name {name!r} belongs to session {holder.id}, which is {holder.record.state}; "
                "choose another, or close that one",
            )

    def lineage(self, entry: Entry | None) -> Iterator[Entry]:
        """The session, the one from which it was started, and so on."""
        while entry:
            yield entry
            entry = self.get(entry.record.parent or "")

    def _holders(self, conversation: str | None, store: str | None) -> list[Entry]:
        return [
            entry
            for entry in (self if conversation else ())
            if (entry.record.conversation, (entry.record.guest_recipe or entry.record.recipe).store)
            == (conversation, store)
        ]

    def writer_of(self, conversation: str | None, store: str | None, besides: Entry | None) -> Entry | None:
        return next(
            (entry for entry in self._holders(conversation, store) if entry.is_running and entry is not besides), None
        )

    def holder_of(self, conversation: str, store: str | None) -> Entry | None:
        """The session that has this conversation open, or else had it last."""
        return max(
            self._holders(conversation, store), key=lambda entry: (entry.is_running, entry.record.since), default=None
        )

    def new_record(self, recipe: Recipe, run: RunRecord) -> SessionRecord:
        self._number += 1
        while self.named(f"{recipe.agent}-{self._number}"):
            self._number += 1
        self._journal.put("meta", "number", self._number)
        while self.get(session_id := secrets.token_hex(4)):
            pass
        return SessionRecord(session_id, self._number, time.time(), recipe, run, since=time.time())

    def add(self, record: SessionRecord, workspace: WorkspaceRecord | None = None) -> Entry:
        record.workspace = workspace.id if workspace else None
        entry = self._entries[record.id] = Entry(record, workspace=workspace)
        self.save(entry, durable=True)
        self._events.emit("session.created", entry.id, entry.shown)
        return entry

    def remove(self, entry: Entry) -> None:
        del self._entries[entry.id]
        self._journal.delete("sessions", entry.id)
        self._events.emit("session.removed", entry.id, entry.shown)
        self.clear_conflicts(entry)

    def clear_conflicts(self, entry: Entry) -> None:
        """Its work is nobody's rival any more."""
        for other in self:
            kept = tuple(c for c in other.record.conflicts if entry.id not in (other.id, c.session))
            if kept != other.record.conflicts:
                other.record.conflicts = kept
                self.changed(other)

    def rename(self, entry: Entry, text: str) -> None:
        name = clean_name(text)
        if entry.record.state != "ended":
            self.require_free(name or entry.record.default_name, entry)
        entry.record.name = name
        self.changed(entry, durable=True)

    def save(self, entry: Entry, *, durable: bool = False) -> None:
        if entry.id in self._entries:
            entry.record.revision += 1
            self._journal.put("sessions", entry.id, entry.record, durable=durable)

    def changed(self, entry: Entry, at: float | None = None, *, durable: bool = False) -> None:
        """Store the record, and announce whatever is now different about the session."""
        record, before = entry.record, entry.shown
        state, _ = derive_state(record.run)
        if state != record.state:
            record.state, record.since = state, clock.to_wall(at or clock.now())
        self.save(entry, durable=durable)
        entry.shown = entry.describe()
        if entry.shown != before and entry.id in self._entries:
            self._events.emit("session.state" if state != before.state else "session.changed", entry.id, entry.shown)
        for listener in list(self.on_change):
            listener(entry)

    @contextmanager
    def hold(self, entries: Iterable[Entry], why: str) -> Iterator[None]:
        """Meanwhile no turn is handed to these sessions. Those that are queued show `why`."""
        entries = list(entries)
        for entry in entries:
            entry.holds.append(why)
        try:
            yield
        finally:
            for entry in entries:
                entry.holds.remove(why)
                self.changed(entry)

    def stirred(self, entry: Entry) -> None:
        """The processes under it may have changed."""
        for listener in self.on_stir:
            listener(entry)

    def alert(self, text: str) -> None:
        """Tell every attached terminal, and by an event every dashboard."""
        self._events.emit("alert", None, {"text": text})
        for listener in self.on_alert:
            listener(text)

    def seen(self, entry: Entry, *, collected: bool = False) -> None:
        """Somebody has looked at the session, given it input, or `collected` the reply of its last turn."""
        attention, entry.record.used_at = entry.record.attention, clock.now()
        if any(before := (attention.unread, attention.owed)):
            attention.seen(over=collected or entry.record.run.activity == "idle")
            if (attention.unread, attention.owed) != before:
                self.changed(entry)


def _names_pane(reference: str, label: str) -> bool:
    return reference in (label, label.partition(":")[2])
