"""The other sessions, as an attached terminal knows them: which comes next, and which need the user."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from byre.core.registry import Registry
from byre.core.session import Changed
from byre.core.signals import Signals
from byre.daemon.hosts.remote import Remote
from byre.model.session import Session as SessionInfo


class Neighbours:
    def __init__(self, registry: Registry, hosts: Sequence[Remote], signals: Signals) -> None:
        self._registry = registry
        self._hosts = hosts
        self._signals = signals
        self._on_change: Callable[[], None] = lambda: None
        self._blocked_here = {session.id for session in registry if session.state == "blocked"}
        self._blocked_on_hosts: set[str] = set()

    @contextmanager
    def followed(self, on_change: Callable[[], None]) -> Iterator[None]:
        self._on_change = on_change
        with self._signals.listening(Changed, self._changed), ExitStack() as hosts:
            for remote in self._hosts:
                hosts.enter_context(remote.watched(self._host_changed))
            self._host_changed()
            yield

    @property
    def needing(self) -> set[str]:
        return self._blocked_here | self._blocked_on_hosts

    def _changed(self, signal: Changed) -> None:
        session = signal.session
        (self._blocked_here.add if session.state == "blocked" else self._blocked_here.discard)(session.id)
        self._on_change()

    def _host_changed(self) -> None:
        mirrors = (remote.mirror for remote in self._hosts if remote.is_up)
        self._blocked_on_hosts = {request.session for mirror in mirrors for request in mirror.requests.values()}
        self._on_change()

    def of(self, current: str, move: str, besides: Collection[str]) -> str | None:
        """The next (`n`) or previous (`p`) running terminal session, or the next that wants attention (`a`)."""
        ring: list[tuple[SessionInfo, bool]] = [(session.shown, session.is_running) for session in self._registry]
        for remote in self._hosts:
            ring += [(shown, remote.is_up and bool(shown.pid)) for shown in remote.mirror.sessions.values()]
        here = next((index for index, (shown, _) in enumerate(ring) if shown.id == current), -1)
        others = [
            shown
            for shown, reachable in ring[here + 1 :] + ring[: max(here, 0)]
            if reachable and shown.mode == "terminal" and shown.id not in besides
        ]
        if move == "a":
            others = [other for other in others if other.state == "blocked"] or [s for s in others if s.unread]
        return others[-1 if move == "p" else 0].id if others else None
