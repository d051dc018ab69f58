"""What the dashboard knows, and which session is selected. No I/O."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from byre.local import wording
from byre.local.families import families

# As the daemon gives them in JSON.
Session = dict[str, Any]
Request = dict[str, Any]
Host = dict[str, Any]
Task = dict[str, Any]
Event = dict[str, Any]


def needs_attention(session: Session) -> bool:
    return bool(session["unread"] or wording.needs_you(session) or session.get("asks_about_limit"))


def is_running(session: Session) -> bool:
    return session["pid"] is not None or session["state"] == "starting"


def is_outside(session: Session) -> bool:
    return session["mode"] == "observed" and is_running(session)


def root_of(session: Session) -> str:
    """A worktree is listed under the checkout that it was made from."""
    return str(session["root"] or session["cwd"])


def _has_moved(gone: Session, other: Session) -> bool:
    """A session that moves to another machine has a new id there."""
    is_same = all(gone[key] == other[key] for key in ("name", "agent")) and gone["host"] != other["host"]
    return is_same and bool(gone["reason"].startswith("moving to "))


def _nested(group: list[Session]) -> list[tuple[Session, int]]:
    """Parents are sorted first, so that a family stays where its parent is."""
    ids = {session["id"] for session in group}
    return families(sorted(group, key=lambda session: session["parent"] in ids))


@dataclass
class Moving:
    """A move that this dashboard has asked for."""

    to: str
    hang_up: Callable[[], object]
    progress: str = ""


@dataclass
class Board:
    sessions: dict[str, Session] = field(default_factory=dict)
    requests: dict[str, Request] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    hosts: dict[str, Host] = field(default_factory=dict)
    workspaces: dict[str, str] = field(default_factory=dict)  # This machine's names, by folder.
    agents: list[dict[str, Any]] = field(default_factory=list)
    drafts: dict[str, str] = field(default_factory=dict)  # By session.
    history_words: str = ""  # The last search.
    task_draft: dict[str, Any] = field(default_factory=dict)  # The fields of a task that has not been added.
    start_draft: dict[str, Any] = field(default_factory=dict)  # The same for a session.
    delays: dict[str, str] = field(default_factory=dict)  # Why a session's queued messages wait.
    moves: dict[str, Moving] = field(default_factory=dict)  # By session.
    adoptions: dict[str, Callable[[], object]] = field(default_factory=dict)  # By session, what calls each off.
    loaded: bool = False
    away: str = ""  # Why the daemon cannot be reached. Everything else here is then stale.
    problems: list[str] = field(default_factory=list)
    words: str = ""  # The filter.
    only_attention: bool = False
    chosen: str | None = None
    chosen_task: str | None = None  # By its id, since its row moves when its state changes.
    listed: list[Session] = field(default_factory=list)  # As of the last `arrange`.
    depths: dict[str, int] = field(default_factory=dict)  # How many parents each is listed under.

    def load(self, sessions: list[Session], requests: list[Request]) -> None:
        self.sessions = {session["id"]: session for session in sessions}
        self.requests = {request["id"]: request for request in requests}
        self.loaded = True

    def take(self, event: Event) -> bool:
        """Returns whether the event changed anything."""
        kind, data = event["type"], event["data"]
        if kind == "session.removed":
            self.sessions.pop(data["id"], None)
        elif kind in ("session.created", "session.state", "session.changed"):
            self.sessions[data["id"]] = data
        elif kind == "request.opened":
            self.requests[data["id"]] = data
        elif kind == "request.closed":
            self.requests.pop(data["id"], None)
        elif kind in ("task.created", "task.changed"):
            self.tasks[data["id"]] = data
        elif kind == "task.removed":
            self.tasks.pop(data["id"], None)
        elif kind == "host.changed":
            self.hosts[data["name"]] = data
        elif kind == "host.removed":
            self.hosts.pop(data["name"], None)
        elif kind in ("workspace.created", "workspace.changed"):
            self.workspaces[data["path"]] = data["name"]
        elif kind in ("turn.waiting", "turn.started", "turn.ended"):
            self.delays[event["session"]] = data["waiting"] if kind == "turn.waiting" else ""
        else:
            return False
        return True

    @property
    def selected(self) -> Session | None:
        return self.sessions.get(self.chosen or "")

    @property
    def present(self) -> list[Session]:
        """An ended session stays for as long as it is unread, has a draft or unmerged work, or is being looked at."""
        return [
            session
            for session in self.sessions.values()
            if session["state"] != "ended"
            or session["unread"]
            or session["unmerged"]
            or wording.has_crashed(session)
            or session["id"] in self.drafts
            or (session["id"] == self.chosen and not session["closed"])
        ]

    def requests_of(self, session: Session | None) -> list[Request]:
        """A sandbox's come first, or a dialog that only the keyboard can answer would hide them."""
        own = (request for request in self.requests.values() if session and request["session"] == session["id"])
        return sorted(own, key=lambda request: not request.get("address"))

    def host_is_away(self, name: str | None) -> bool:
        return name is not None and self.hosts.get(name, {}).get("state") != "up"

    def is_stale(self, shown: Session | Task) -> bool:
        return bool(self.away) or self.host_is_away(shown["host"])

    def workspace_name(self, session: Session) -> str:
        root = root_of(session)
        named = None if session["host"] else self.workspaces.get(root)
        return named or wording.place(root, 4096).rpartition("/")[2] or root

    def arrange(self) -> None:
        """By host and workspace, never by state: a row must not move from under a key or a click."""
        wording.note_requests(self.sessions.values(), self.requests.values())
        at_limit = {request["session"] for request in self.requests.values() if request.get("about") == "limit"}
        for session in self.sessions.values():
            session["asks_about_limit"] = session["id"] in at_limit
        was = next((session for session in self.listed if session["id"] == self.chosen), None)
        before = [session["id"] for session in self.listed]
        groups: dict[tuple[str, str], list[Session]] = {}
        for session in sorted(self.present, key=lambda session: (session["host"] or "", session["order"])):
            groups.setdefault((session["host"] or "", root_of(session)), []).append(session)
        rows = [row for group in groups.values() for row in _nested(list(filter(self._passes, group)))]
        self.listed, self.depths = [session for session, _ in rows], {session["id"]: depth for session, depth in rows}
        ids = {session["id"] for session in self.listed}
        if self.chosen in ids:
            return
        if was and (arrived := next((one for one in self.listed if _has_moved(was, one)), None)):
            self.chosen = arrived["id"]
            return
        at = before.index(self.chosen) if self.chosen in before else None
        neighbours = [] if at is None else [*before[at + 1 :], *reversed(before[:at])]
        by_urgency = (session["id"] for session in sorted(self.listed, key=self._urgency))
        self.chosen = next((other for other in neighbours if other in ids), None) or next(by_urgency, None)

    def _urgency(self, session: Session) -> tuple[bool, int]:
        return self.is_stale(session), wording.urgency(session)

    def _passes(self, session: Session) -> bool:
        if self.only_attention and not needs_attention(session) and session["id"] != self.chosen:
            return False
        if not self.words:
            return True
        facts = [session[key] or "" for key in ("name", "agent", "title", "branch", "host")]
        said = " ".join([*facts, self.workspace_name(session), wording.state(session).plain]).casefold()
        return all(word in said for word in self.words.casefold().split())

    def step(self, rows: int) -> str | None:
        ids = [session["id"] for session in self.listed]
        return ids[min(max(ids.index(self.chosen) + rows, 0), len(ids) - 1)] if self.chosen in ids else None

    def next_needing_attention(self, direction: int = 1) -> str | None:
        """Cycles through the blocked sessions, and then the unread ones."""
        waiting = (session for session in self.listed if needs_attention(session) and not self.is_stale(session))
        ring = [session["id"] for session in sorted(waiting, key=lambda session: not wording.needs_you(session))]
        if self.chosen in ring:
            return str(ring[(ring.index(self.chosen) + direction) % len(ring)])
        return ring[min(direction, 0)] if ring else None
