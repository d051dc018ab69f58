"""The list of sessions, with each folder's branch as it is now."""

import asyncio

from msgspec import Struct

from byre.api.parameters import List
from byre.core.registry import Registry
from byre.core.session import Session
from byre.model.session import Session as SessionInfo
from byre.model.workspace import is_within
from byre.system.repository import branch_of
from byre.system.tasks import TaskGroup

_BRANCHES_WITHIN = 0.05  # A folder on a hung network drive must not hang the list.


class Listing(Struct):
    registry: Registry
    tasks: TaskGroup
    _refreshing: asyncio.Task[None] | None = None

    async def sessions(self, wanted: List) -> list[SessionInfo]:
        sessions = [session for session in self.registry if _is_wanted(session, wanted)]
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = self.tasks.spawn(_refresh_branches([s for s in sessions if s.state != "ended"]))
            await asyncio.wait([self._refreshing], timeout=_BRANCHES_WITHIN)
        return sorted((session.shown for session in sessions), key=lambda shown: shown.order)


def move(registry: Registry, session: Session, to: int) -> None:
    """A workspace's sessions trade places among themselves, so the workspace keeps its own."""
    others = [
        other
        for other in sorted(registry, key=lambda other: other.shown.order)
        if other is not session and _group(other) == _group(session) and other.shown.state != "ended"
    ]
    others.insert(min(max(to, 0), len(others)), session)
    for other, order in zip(others, sorted(other.shown.order for other in others), strict=True):
        if other.shown.order != order:
            other.set_order(order)


def _group(session: Session) -> str:
    return session.shown.root or session.shown.cwd


def _is_wanted(session: Session, wanted: List) -> bool:
    state, cwd = session.state, session.record.spec.cwd
    if wanted.under and not (is_within(cwd, wanted.under) or is_within(_group(session), wanted.under)):
        return False
    if wanted.states:
        return state in wanted.states
    return wanted.all or session.shown.is_listed


async def _refresh_branches(sessions: list[Session]) -> None:
    folders = {session.record.spec.cwd for session in sessions}
    branches = await asyncio.to_thread(lambda: {folder: branch_of(folder) for folder in folders})
    for session in sessions:
        session.set_branch(branches.get(session.record.spec.cwd))
