"""All sessions: finding them, naming them, adding and removing them."""

import secrets
from collections.abc import Iterable, Iterator
from functools import partial

from byre.core.events import Events
from byre.core.session import Removed, Session
from byre.core.signals import Signals
from byre.model.errors import ByreError, no_such
from byre.model.names import abbreviates, clean_name, one_line
from byre.model.process import Process
from byre.model.records import LaunchSpec, RunRecord, SessionRecord
from byre.model.workspace import WorkspaceRecord
from byre.store.journal import Journal
from byre.system import processes
from byre.system.clock import Clock
from byre.system.tasks import TaskGroup


class Registry:
    def __init__(
        self,
        records: Iterable[SessionRecord],
        journal: Journal,
        events: Events,
        signals: Signals,
        clock: Clock,
        tasks: TaskGroup,
    ) -> None:
        self._journal = journal
        self._events = events
        self._clock = clock
        self._open = partial(Session, journal=journal, events=events, signals=signals, clock=clock, tasks=tasks)
        self._sessions = {record.id: self._open(record) for record in sorted(records, key=lambda record: record.number)}
        self._wardens: dict[Process, Session] = {}
        self._number = max([int(journal.meta.get("number", 0)), *(session.record.number for session in self)])

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._sessions.values()))

    def get(self, session_id: str) -> Session | None:
        return self._sessions.get(session_id)

    def named(self, name: str) -> Session | None:
        """The session that holds this name: one that has not ended."""
        return next((session for session in self if session.state != "ended" and session.name == name), None)

    def find(self, reference: str) -> Session:
        def in_conversation(session: Session) -> bool:
            conversation = session.record.conversation
            return conversation is not None and reference in (conversation, f"{session.shown.agent}:{conversation}")

        name = clean_name(reference)
        if exact := self.named(name) or self.get(reference):
            return exact
        if namesakes := [session for session in self if session.name == name]:
            return max(namesakes, key=lambda session: session.record.since)
        matches = [session for session in self if abbreviates(reference, session.id) or in_conversation(session)]
        matches = matches or [
            session for session in self if session.shown.pane and _names_pane(reference, session.shown.pane)
        ]
        if matches and all(map(in_conversation, matches)):
            matches = [session for session in matches if session.state != "ended"] or matches[-1:]
        if len(matches) == 1:
            return matches[0]
        if matches:
            listed = ", ".join(f"{session.id} ({one_line(session.name, 40)})" for session in matches[:20])
            raise ByreError(
                "conflict", f"{reference!r} could mean any of: {listed}", "give more of the id, or the name"
            )
        raise no_such("session", reference, "ls --all")

    def containing(self, pid: int) -> Session | None:
        """The session inside whose run this process was started."""
        runs = ((session, session.record.run) for session in self if not session.record.run.released)
        keepers = self._wardens | {
            top: session for session, run in runs if (top := run.process if session.is_observed else run.keeper)
        }
        for session in self:  # A check runs what an agent wrote.
            if session.holds_agent and session.workspace and (check := session.workspace.check) and check.process:
                keepers[check.process] = session
        if not keepers:
            return None
        ancestors = processes.lineage(pid, since=min(keeper.started for keeper in keepers))
        return next((keepers[ancestor] for ancestor in ancestors if ancestor in keepers), None)

    def note_warden(self, pid: int, session: Session) -> None:
        """That of a check or of `exec` is under no keeper."""
        if (warden := processes.identify(pid)) and warden not in self._wardens:
            self._wardens = {each: its for each, its in self._wardens.items() if processes.is_alive(each)}
            self._wardens[warden] = session

    def require_free(self, name: str, owner: Session | None = None) -> None:
        holder = self.named(name)
        if holder and holder is not owner:
            raise ByreError(
                "conflict",
                f"the name {name!r} belongs to another session, which is {holder.record.state}; "
                "choose another, or close that one",
                f"its id is {holder.id}",
            )

    def lineage(self, session: Session | None) -> Iterator[Session]:
        """The session, the one from which it was started, and so on."""
        while session:
            yield session
            session = self.get(session.record.parent or "")

    def owned_by(self, session: Session) -> list[Session]:
        """Its services and shells."""
        return [other for other in self if other.record.owner == session.id]

    def _holders(self, conversation: str | None, store: str | None) -> list[Session]:
        return [
            session
            for session in (self if conversation else ())
            if (session.record.conversation, session.record.agent_spec.store) == (conversation, store)
        ]

    def writer_of(self, conversation: str | None, store: str | None, besides: Session | None) -> Session | None:
        holders = self._holders(conversation, store)
        return next((session for session in holders if session.is_running and session is not besides), None)

    def holder_of(self, conversation: str, store: str | None) -> Session | None:
        """The session that has this conversation open, or else had it last."""
        holders = self._holders(conversation, store)
        return max(holders, key=lambda session: (session.is_running, session.record.since), default=None)

    def new_record(self, spec: LaunchSpec, run: RunRecord) -> SessionRecord:
        self._number += 1
        while self.named(f"{spec.agent}-{self._number}"):
            self._number += 1
        self._journal.put("meta", "number", self._number)
        while self.get(session_id := secrets.token_hex(4)):
            pass
        return SessionRecord(session_id, self._number, self._clock.wall(), spec, run, since=self._clock.wall())

    def add(self, record: SessionRecord, workspace: WorkspaceRecord | None = None) -> Session:
        record.workspace = workspace.id if workspace else None
        session = self._sessions[record.id] = self._open(record)
        session.load_workspace(workspace)
        session.save(durable=True)
        self._events.emit("session.created", session.id, session.shown)
        return session

    def remove(self, session: Session) -> None:
        del self._sessions[session.id]
        session.is_removed = True
        session.tasks.cancel()
        self._journal.delete("sessions", session.id)
        self._events.emit("session.removed", session.id, session.shown)
        session.signal(Removed)

    def rename(self, session: Session, text: str) -> None:
        name = clean_name(text)
        if session.state != "ended":
            self.require_free(name or session.record.default_name, session)
        session.rename(name)

    def reopen(self, session: Session) -> None:
        """Before an ended session comes back: it gives up its name if another has taken that meanwhile."""
        if session.state == "ended" and self.named(session.name):
            session.record.name = ""


def _names_pane(reference: str, label: str) -> bool:
    return reference in (label, label.partition(":")[2])
