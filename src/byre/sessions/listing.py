"""The list of sessions, with each folder's branch as it is now."""

import asyncio
from collections.abc import Collection

from byre.api.parameters import List
from byre.model.session import Session
from byre.model.workspace import is_within
from byre.sessions.registry import Entry, Registry
from byre.sessions.tasks import spawn
from byre.system.repository import branch_of

_PATIENCE = 0.05  # A folder on a hung network drive must not hang the list.
_FOR_COMPARING = 0.3  # A list taken as a turn ends has that turn's changes, in all but a huge repository.
_looking: set[asyncio.Task[None]] = set()


async def list_sessions(registry: Registry, wanted: List, comparing: Collection[asyncio.Task[None]]) -> list[Session]:
    if comparing:
        await asyncio.wait(comparing, timeout=_FOR_COMPARING)
    entries = [entry for entry in registry if _is_wanted(entry, wanted)]
    if not _looking:
        _looking.add(task := spawn(_refresh_branches(registry, [e for e in entries if e.record.state != "ended"])))
        task.add_done_callback(_looking.discard)
        await asyncio.wait([task], timeout=_PATIENCE)
    return sorted((entry.shown for entry in entries), key=lambda session: session.order)


def move(registry: Registry, entry: Entry, to: int) -> None:
    """A workspace's sessions trade places among themselves, so the workspace keeps its own."""
    others = [
        other
        for other in sorted(registry, key=lambda other: other.shown.order)
        if other is not entry and _group(other) == _group(entry) and other.shown.state != "ended"
    ]
    others.insert(min(max(to, 0), len(others)), entry)
    for other, order in zip(others, sorted(other.shown.order for other in others), strict=True):
        if other.shown.order != order:
            other.record.order = order
            registry.changed(other, durable=True)


def _group(entry: Entry) -> str:
    return entry.shown.root or entry.shown.cwd


def _is_wanted(entry: Entry, wanted: List) -> bool:
    state, cwd = entry.record.state, entry.record.recipe.cwd
    if wanted.under and not (is_within(cwd, wanted.under) or is_within(_group(entry), wanted.under)):
        return False
    if wanted.states:
        return state in wanted.states
    return wanted.all or entry.shown.is_listed


async def _refresh_branches(registry: Registry, entries: list[Entry]) -> None:
    folders = {entry.record.recipe.cwd for entry in entries}
    branches = await asyncio.to_thread(lambda: {folder: branch_of(folder) for folder in folders})
    for entry in entries:
        if (branch := branches.get(entry.record.recipe.cwd)) != entry.record.branch:
            entry.record.branch = branch
            registry.changed(entry)
