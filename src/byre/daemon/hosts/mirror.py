"""A host's sessions and requests as last known. They are committed with this machine's events about them."""

import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from byre.core.events import Events
from byre.daemon.hosts.link import ProtocolViolation
from byre.daemon.hosts.naming import Closed, qualified
from byre.daemon.hosts.protocol import News, Snapshot
from byre.model.errors import no_such
from byre.model.events import Event
from byre.model.names import abbreviates
from byre.model.notice import STALE_AFTER
from byre.model.request import Request
from byre.model.session import Session as SessionInfo
from byre.model.task import Task
from byre.store.journal import Journal

_MOST = 50_000  # Sessions, requests and tasks of one host.


class Mirror(Struct):
    host: str
    journal: Journal
    events: Events
    sessions: dict[str, SessionInfo] = {}  # As they are shown.
    requests: dict[str, Request] = {}
    tasks: dict[str, Task] = {}
    home: str = ""
    seq: int | None = None
    _known: dict[str, SessionInfo] = {}  # As the host sent them.
    _stale_because: str = ""

    def load(self, stored: Mapping[str, object]) -> None:
        for key, value in stored.items():
            kind, _, name = key.partition(" ")
            if name.partition("/")[0] == self.host:
                with suppress(msgspec.ValidationError):  # The next snapshot has it again.
                    if kind == "host.session":
                        self._known[name] = self.sessions[name] = msgspec.convert(value, SessionInfo)
                    elif kind == "host.request":
                        self.requests[name] = msgspec.convert(value, Request)
                    elif kind == "host.task":
                        self.tasks[name] = msgspec.convert(value, Task)
                    elif kind == "host.seq":
                        self.home, self.seq = msgspec.convert(value, tuple[str, int])

    def find(self, reference: str) -> SessionInfo:
        """For what must work while the host cannot be asked: by id, by name, or by the start of an id."""
        key = f"{self.host}/{reference}"
        if key in self.sessions:
            return self.sessions[key]
        if named := [session for session in self.sessions.values() if session.name == reference]:
            return max(named, key=lambda session: (session.state != "ended", session.since))
        if len(begun := [known for known in self.sessions if abbreviates(reference, known.partition("/")[2])]) == 1:
            return self.sessions[begun[0]]
        raise no_such("session", key, "ls --all")

    def mark_stale(self, why: str) -> None:
        """While there is a `why`, each session's reason begins with it, so no interface takes its state for fresh."""
        if why != self._stale_because:
            self._stale_because = why
            for session in self._known.values():
                self._show(session)

    def take(self, message: News | Snapshot) -> None:
        if isinstance(message, Snapshot):
            self._replace(qualified(self.host, message.sessions), qualified(self.host, message.requests))
            self._replace_tasks(qualified(self.host, message.tasks))
        else:
            for event in message.events:
                self._receive(qualified(self.host, event))
        self.seq = message.seq
        self.journal.put("meta", f"host.seq {self.host}", (self.home, self.seq))

    def clear(self) -> None:
        self._replace([], [])
        self._replace_tasks([])
        self.journal.delete("meta", f"host.seq {self.host}")

    def _replace(self, sessions: list[SessionInfo], requests: list[Request]) -> None:
        for gone in self.requests.keys() - {request.id for request in requests}:
            self._close(Closed(gone, "withdrawn"))
        for gone in self._known.keys() - {session.id for session in sessions}:
            self._remove(gone)
        for session in sessions:
            self._keep(session)
        for request in requests:
            self._open(request)

    def _replace_tasks(self, tasks: list[Task]) -> None:
        for gone in self.tasks.keys() - {task.id for task in tasks}:
            self._remove_task(gone)
        for task in tasks:
            self._keep_task(task)

    def _keep_task(self, task: Task) -> None:
        if task != (before := self.tasks.get(task.id)):
            self._require_room()
            self.tasks[task.id] = task
            self.journal.put("meta", f"host.task {task.id}", task)
            self.events.emit("task.changed" if before else "task.created", None, task)

    def _remove_task(self, task: str) -> None:
        if task in self.tasks:
            self.journal.delete("meta", f"host.task {task}")
            self.events.emit("task.removed", None, self.tasks.pop(task))

    def _receive(self, event: Event) -> None:
        data = event.data
        if isinstance(data, SessionInfo):
            self._remove(data.id) if event.type == "session.removed" else self._keep(data)
        elif isinstance(data, Task):
            self._remove_task(data.id) if event.type == "task.removed" else self._keep_task(data)
        elif isinstance(data, Request):
            self._open(data)
        elif isinstance(data, Closed):
            self._close(data)
        elif event.type == "notice" and time.time() - event.at > STALE_AFTER:
            pass  # From while the link was down.
        elif event.type == "notice" or (event.type.startswith("turn.") and event.session):
            self.events.emit(event.type, event.session, data, event.turn)

    def _require_room(self) -> None:
        if len(self._known) + len(self.requests) + len(self.tasks) > _MOST:
            raise ProtocolViolation(f"more than {_MOST} sessions, requests and tasks")

    def _keep(self, session: SessionInfo) -> None:
        if session != self._known.get(session.id):
            self._require_room()
            self._known[session.id] = session
            self.journal.put("meta", f"host.session {session.id}", session)
            self._show(session)

    def _show(self, session: SessionInfo) -> None:
        if self._stale_because and session.state != "ended":
            session = structs.replace(session, reason="; ".join(filter(None, (self._stale_because, session.reason))))
        before, self.sessions[session.id] = self.sessions.get(session.id), session
        if session != before:
            kind = "created" if before is None else "state" if before.state != session.state else "changed"
            self.events.emit(f"session.{kind}", session.id, session)

    def _remove(self, session: str) -> None:
        if self._known.pop(session, None):
            self.journal.delete("meta", f"host.session {session}")
            self.events.emit("session.removed", session, self.sessions.pop(session))

    def _open(self, request: Request) -> None:
        if request.id not in self.requests:
            self._require_room()
            self.requests[request.id] = request
            self.journal.put("meta", f"host.request {request.id}", request)
            self.events.emit("request.opened", request.session, request, request.turn)

    def _close(self, closed: Closed) -> None:
        if request := self.requests.pop(closed.id, None):
            self.journal.delete("meta", f"host.request {closed.id}")
            self.events.emit("request.closed", request.session, closed, request.turn)
