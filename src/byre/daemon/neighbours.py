"""The other sessions, as an attached terminal knows them: which comes next, and which need the user."""

from collections.abc import Callable, Collection, Sequence

from byre.daemon.hosts.remote import Remote
from byre.model.session import Session
from byre.sessions.registry import Entry, Registry


class Neighbours:
    def __init__(self, registry: Registry, hosts: Sequence[Remote], on_change: Callable[[], None]) -> None:
        self._registry = registry
        self._hosts = hosts
        self._on_change = on_change
        self._blocked_here = {entry.id for entry in registry if entry.record.state == "blocked"}
        self._blocked_on_hosts: set[str] = set()

    def __enter__(self) -> None:
        self._registry.on_change.append(self._changed)
        for remote in self._hosts:
            remote.on_change.append(self._host_changed)
        self._host_changed()

    def __exit__(self, *_: object) -> None:
        self._registry.on_change.remove(self._changed)
        for remote in self._hosts:
            remote.on_change.remove(self._host_changed)

    @property
    def needing(self) -> set[str]:
        return self._blocked_here | self._blocked_on_hosts

    def _changed(self, entry: Entry) -> None:
        (self._blocked_here.add if entry.record.state == "blocked" else self._blocked_here.discard)(entry.id)
        self._on_change()

    def _host_changed(self) -> None:
        mirrors = (remote.mirror for remote in self._hosts if remote.is_up)
        self._blocked_on_hosts = {request.session for mirror in mirrors for request in mirror.requests.values()}
        self._on_change()

    def of(self, current: str, move: str, besides: Collection[str]) -> str | None:
        """The next (`n`) or previous (`p`) running terminal session, or the next that wants attention (`a`)."""
        ring: list[tuple[Session, bool]] = [(entry.shown, entry.is_running) for entry in self._registry]
        for remote in self._hosts:
            ring += [(session, remote.is_up and bool(session.pid)) for session in remote.mirror.sessions.values()]
        here = next((index for index, (session, _) in enumerate(ring) if session.id == current), -1)
        others = [
            session
            for session, reachable in ring[here + 1 :] + ring[: max(here, 0)]
            if reachable and session.mode == "terminal" and session.id not in besides
        ]
        if move == "a":
            others = [other for other in others if other.state == "blocked"] or [s for s in others if s.unread]
        return others[-1 if move == "p" else 0].id if others else None
