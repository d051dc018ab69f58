"""Keeping each workspace's changes and each session's conflicts up to date.

git runs when a turn ends, or when somebody asks for a diff or a merge. Nothing is polled.
"""

import asyncio
import itertools
import logging
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec import Struct, field

from byre.git import work
from byre.git.program import Git
from byre.git.repository import fingerprint
from byre.git.snapshot import in_scratch
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.workspace import Conflict, WorkspaceRecord
from byre.sessions.registry import Entry, Registry
from byre.sessions.tasks import spawn
from byre.sessions.workspaces import Workspaces
from byre.system.paths import Home
from byre.system.repository import repository_of, top_of

log = logging.getLogger(__name__)

_CHEAP = 0.1  # A look that takes longer is not repeated at once for another session's sake...
_REST = 200  # ...but only after this many times as long.
_LOOKS_PER_SCRATCH = 1000
_MOST_FILES = 50


class Site(Struct, frozen=True):
    top: str
    repository: str


class _Look(Struct):
    work: Work | None  # None if git refused.
    stale_at: float


class _Repository(Struct):
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    looks: dict[str, _Look] = field(default_factory=dict)  # By the top of the checkout.
    clashes: dict[tuple[str, ...], list[str]] = field(default_factory=dict)  # By the commits involved.
    taken: int = _LOOKS_PER_SCRATCH  # So that it starts by emptying what the last daemon left.


class Comparing:
    def __init__(self, home: Home, registry: Registry, workspaces: Workspaces) -> None:
        self._home = home
        self._registry = registry
        self._workspaces = workspaces
        self._repositories: dict[str, _Repository] = {}
        self._sites: dict[str, Site | None] = {}  # By the workspace's folder.
        self._busy = {entry.id: _busyness(entry) for entry in registry}
        self._due: set[str] = set()
        self.under_way: set[asyncio.Task[None]] = set()
        registry.on_change.append(self._changed)

    def _changed(self, entry: Entry) -> None:
        before, now = self._busy.get(entry.id, set()), _busyness(entry)
        self._busy[entry.id] = now
        if before - now and entry.workspace and entry.record.run.intent != "close":
            self.look_soon(entry.workspace)
        if entry.record.state == "ended" and entry.record.conflicts:
            self._registry.clear_conflicts(entry)

    def look_soon(self, record: WorkspaceRecord) -> None:
        if record.id not in self._due and record.is_listed:
            self._due.add(record.id)
            self.under_way.add(task := spawn(self._refresh(record)))
            task.add_done_callback(self.under_way.discard)

    def merged(self, site: Site, record: WorkspaceRecord) -> None:
        """A base has moved, so the others' work may now conflict with it. One look at any of them takes in all."""
        self._repositories[site.repository].looks.clear()
        others = (
            other for other in self._workspaces if other.worktree and other.worktree.repository == site.repository
        )
        self.look_soon(next((other for other in others if other is not record), record))

    async def site_of(self, record: WorkspaceRecord) -> Site | None:
        if record.worktree:
            return Site(record.path, record.worktree.repository)
        self._sites[record.path] = site = await asyncio.to_thread(_site, record.path)
        return site

    @asynccontextmanager
    async def scratch(self, git: Git, site: Site) -> AsyncIterator[Git]:
        """A git that writes nothing to the repository. What it writes lasts at least until the end of the block."""
        state = self._repositories.setdefault(site.repository, _Repository())
        folder = f"{self._home.git}/objects-{fingerprint(site.repository)}"
        async with state.lock:
            if state.taken >= _LOOKS_PER_SCRATCH:
                state.looks, state.taken = {}, 0
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            try:
                scratch = await asyncio.to_thread(in_scratch, git, site.repository, folder)
            except OSError as error:
                raise ByreError("failed", f"cannot write in {folder}: {error.strerror}") from None
            yield scratch

    async def look(self, scratch: Git, site: Site, record: WorkspaceRecord) -> Work:
        """The workspace's work as it is now, which its sessions then show."""
        state, began, found = self._repositories[site.repository], time.monotonic(), None
        state.taken += 1
        try:
            found = await asyncio.to_thread(_survey, scratch, site, record)
            return found
        finally:
            took = time.monotonic() - began
            state.looks[site.top] = _Look(found, time.monotonic() + took * _REST * (took > _CHEAP))
            if (changes := found.changes if found else None) != record.changes and record in self._workspaces.ever():
                record.changes = changes
                self._workspaces.save(record, durable=False)

    async def _refresh(self, record: WorkspaceRecord) -> None:
        env = next((entry.env for entry in self._workspaces.members(record) if entry.env), os.environ)
        waiting = True
        try:
            if site := await self.site_of(record):
                git = await asyncio.to_thread(Git.find, site.top, env)
                async with self.scratch(git, site) as scratch:
                    self._due.discard(record.id)  # A turn that ends from here on needs another look.
                    waiting = False
                    await self._compare(scratch, site, record)
        except ByreError as error:
            log.debug("cannot compare %s: %s", record.path, error)
        finally:
            if waiting:
                self._due.discard(record.id)

    async def _compare(self, scratch: Git, site: Site, record: WorkspaceRecord) -> None:
        state, peers = self._repositories[site.repository], await self._peers(site.repository)
        seen = set()
        for top, other in [(site.top, record), *((top, entry.workspace) for entry, top in peers.items())]:
            if other is None or other.id in seen:
                continue
            seen.add(other.id)
            look, busy = state.looks.get(top), any(self._busy.get(e.id) for e in peers if e.workspace is other)
            if look is None or look.stale_at < time.monotonic() or (look.work and (other is record or busy)):
                with suppress(ByreError):
                    await self.look(scratch, Site(top, site.repository), other)
        state.looks = {top: look for top, look in state.looks.items() if top in peers.values()}
        works = {top: look.work for top, look in state.looks.items() if look.work}
        found = await asyncio.to_thread(_clashes, scratch.at(site.repository), works, state)
        peers = {entry: top for entry, top in peers.items() if entry.record.state != "ended"}
        for entry, top in peers.items():
            rivals = [(other.id, found.get(frozenset((top, theirs)))) for other, theirs in peers.items()]
            clashing = [*rivals, (None, found.get(frozenset((top, None))))]
            self._flag(entry, tuple(Conflict(other, tuple(files[:_MOST_FILES])) for other, files in clashing if files))

    async def _peers(self, repository: str) -> dict[Entry, str]:
        """The repository's sessions that have not ended, each with the top of its checkout."""
        peers = {}
        for entry in self._registry:
            if (record := entry.workspace) and entry.record.state != "ended":
                known = not record.worktree and record.path in self._sites
                site = self._sites[record.path] if known else await self.site_of(record)
                if site and site.repository == repository:
                    peers[entry] = site.top
        return peers

    def _flag(self, entry: Entry, conflicts: tuple[Conflict, ...]) -> None:
        if conflicts != entry.record.conflicts:
            entry.record.conflicts = conflicts
            self._registry.changed(entry)


def _busyness(entry: Entry) -> set[str]:
    """Losing any of these is the end of some work."""
    state = entry.record.state
    facts = {"turn": entry.in_turn, state: state in ("working", "background"), "running": entry.is_running}
    return {name for name, holds in facts.items() if holds}


def _site(folder: str) -> Site | None:
    with suppress(OSError):
        if top := top_of(folder):
            return Site(top, repository_of(top))
    return None


def _survey(scratch: Git, site: Site, record: WorkspaceRecord) -> Work:
    present = record.is_listed and os.path.isdir(site.top)
    if present and not os.path.exists(f"{site.top}/.git"):
        raise ByreError("missing", f"git no longer knows {site.top} as a checkout; `git worktree repair` may help")
    return work.survey(scratch.at(site.top if present else site.repository), record.worktree, present=present)


def _clashes(git: Git, works: dict[str, Work], state: _Repository) -> dict[frozenset[str | None], list[str]]:
    """By the tops of the two checkouts, where None stands for the other's base."""
    found: dict[frozenset[str | None], list[str]] = {}
    earlier, state.clashes = state.clashes, {}
    for top, one in works.items():
        key: tuple[str, ...] = (one.target, one.snapshot.commit)
        with suppress(ByreError):
            files = earlier[key] if key in earlier else work.clashes_with_base(git, one)
            found[frozenset((top, None))] = state.clashes[key] = files
    for (top, one), (other_top, other) in itertools.combinations(sorted(works.items(), key=lambda item: item[0]), 2):
        key = (one.fork, one.snapshot.commit, other.fork, other.snapshot.commit)
        with suppress(ByreError):  # Unrelated histories, for one.
            files = earlier[key] if key in earlier else work.clashes(git, one, other)
            found[frozenset((top, other_top))] = state.clashes[key] = files
    return found
