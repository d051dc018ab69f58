"""Keeping each workspace's changes and each session's conflicts up to date.

git runs when a turn ends, or when somebody asks for a diff or a merge. Nothing is polled. A look that fails changes
nothing: what was last known stays, until the next one.
"""

import asyncio
import itertools
import logging
import os
import time
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, suppress

from msgspec import Struct, field

from byre.api.origin import Origin
from byre.core.registry import Registry
from byre.core.session import Changed, Removed, Session
from byre.git import work
from byre.git.program import Git
from byre.git.work import NoWorkLeft, Work
from byre.model.errors import ByreError
from byre.model.workspace import Conflict, WorkspaceRecord
from byre.system.paths import Home
from byre.system.repository import repository_of, top_of
from byre.system.tasks import TaskGroup
from byre.workspaces.git_access import git_for, in_own_thread
from byre.workspaces.repointing import Repointer
from byre.workspaces.scratch import Look, Scratch, ScratchStores
from byre.workspaces.workspaces import Workspaces

log = logging.getLogger(__name__)

_CHEAP = 0.1  # A look that takes longer is not repeated at once for another session's sake...
_REST = 200  # ...but only after this many times as long.
_MOST_FILES = 50
_LISTS_WAIT = 0.3


class Site(Struct, frozen=True):
    top: str
    repository: str


class _Repository(Struct):
    comparing: asyncio.Lock = field(default_factory=asyncio.Lock)
    looking: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))  # By the top.
    clashes: dict[tuple[str, ...], list[str]] = field(default_factory=dict)  # By the commits involved.


class ChangeTracker:
    def __init__(self, home: Home, registry: Registry, workspaces: Workspaces, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._home = home
        self._registry = registry
        self._workspaces = workspaces
        self._repositories: defaultdict[str, _Repository] = defaultdict(_Repository)
        self._stores = ScratchStores(home.git, lambda record: bool(workspaces.occupants(record)), tasks)
        self._repointer = Repointer(home, workspaces)
        self._sites: dict[str, Site | None] = {}  # By the workspace's folder.
        self._busy = {session.id: _work_under_way(session) for session in registry if session.state != "ended"}
        self._due: set[str] = set()
        self._under_way: set[asyncio.Task[None]] = set()

    async def settle(self) -> None:
        """So that a list taken as a turn ends has that turn's changes, in all but a huge repository."""
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=_LISTS_WAIT)

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        before, now = self._busy.get(session.id, set()), _work_under_way(session)
        if session.state != "ended":
            self._busy[session.id] = now
        elif self._busy.pop(session.id, None) is not None:
            self._stores.trim_soon()
        if before - now and session.workspace and session.record.run.intent != "close":
            self.look_soon(session.workspace)
        if session.state == "ended" and session.record.conflicts:
            self._clear_conflicts(session)

    def on_removed(self, signal: Removed) -> None:
        self._busy.pop(signal.session.id, None)
        self._clear_conflicts(signal.session)

    def _clear_conflicts(self, gone: Session) -> None:
        """An ended session is left out of conflict checks."""
        for other in self._registry:
            other.set_conflicts(tuple(c for c in other.record.conflicts if gone.id not in (other.id, c.session)))

    def look_soon(self, record: WorkspaceRecord) -> None:
        if record.id not in self._due and record.is_listed:
            self._due.add(record.id)
            self._under_way.add(task := self._tasks.spawn(self._refresh(record)))
            task.add_done_callback(self._under_way.discard)

    def merged(self, site: Site, record: WorkspaceRecord) -> None:
        """A base has moved, so the others' work may now conflict with it. One look at any of them takes in all."""
        self._stores.forget_looks(site.repository)
        others = (
            other for other in self._workspaces if other.worktree and other.worktree.repository == site.repository
        )
        self.look_soon(next((other for other in others if other is not record), record))

    async def find_site(self, record: WorkspaceRecord, origin: Origin) -> Site | None:
        """Its worktree is looked for if it has moved."""
        await self._repointer.follow(record, origin)
        return await self._site_of(record)

    async def _site_of(self, record: WorkspaceRecord) -> Site | None:
        if record.worktree:
            return Site(record.path, record.worktree.repository)
        self._sites[record.path] = site = await asyncio.to_thread(_site, record.path)
        return site

    def scratch(self, git: Git, site: Site) -> AbstractAsyncContextManager[Scratch]:
        return self._stores.open(git, site.repository)

    async def look(self, scratch: Scratch, site: Site, record: WorkspaceRecord) -> Work:
        """The workspace's work as it is now, which its sessions then show."""
        async with self._repositories[site.repository].looking[site.top]:
            began, found = time.monotonic(), None
            try:
                found, is_there = await in_own_thread(_survey, scratch.git, site, record)
            except NoWorkLeft:
                self._note(record, None, is_there=False)
                raise
            finally:
                took = time.monotonic() - began
                scratch.store.looks[site.top] = Look(record, found, time.monotonic() + took * _REST * (took > _CHEAP))
            self._note(record, found, is_there=is_there)
            return found

    def _note(self, record: WorkspaceRecord, found: Work | None, *, is_there: bool) -> None:
        tree, changes = record.worktree, found.changes if found else None
        is_new, record.changes = changes != record.changes, changes
        if tree and found and is_there and tree.uncommitted != bool(found.snapshot.status.paths):
            is_new, tree.uncommitted = True, not tree.uncommitted
        if is_new and record in self._workspaces.ever():
            self._workspaces.save(record, durable=False)

    async def _refresh(self, record: WorkspaceRecord) -> None:
        origin = Origin(
            next((session.env for session in self._workspaces.members(record) if session.env), dict(os.environ))
        )
        waiting = True
        try:
            if site := await self.find_site(record, origin):
                git = await git_for(self._home, site.top, origin)
                async with self._repositories[site.repository].comparing, self.scratch(git, site) as scratch:
                    self._due.discard(record.id)  # A turn that ends from here on needs another look.
                    waiting = False
                    await self._compare(scratch, site, record)
        except ByreError as error:
            log.debug("cannot compare %s: %s", record.path, error)
        finally:
            if waiting:
                self._due.discard(record.id)

    async def _compare(self, scratch: Scratch, site: Site, record: WorkspaceRecord) -> None:
        state, peers = self._repositories[site.repository], await self._peers(site.repository)
        looks, seen = scratch.store.looks, set()
        for top, other in [(site.top, record), *((top, session.workspace) for session, top in peers.items())]:
            if other is None or other.id in seen:
                continue
            seen.add(other.id)
            look, busy = looks.get(top), any(self._busy.get(e.id) for e in peers if e.workspace is other)
            if look is None or look.stale_at < time.monotonic() or other is record or (look.work and busy):
                try:
                    await self.look(scratch, Site(top, site.repository), other)
                except ByreError as error:
                    log.debug("cannot look at %s: %s", top, error)
        works = {top: look.work for top, look in looks.items() if look.work and top in peers.values()}
        found = await in_own_thread(_clashes, scratch.git.inside(site.repository), works, state)
        peers = {session: top for session, top in peers.items() if session.state != "ended"}
        for session, top in peers.items():
            known = {conflict.session: list(conflict.files) for conflict in session.record.conflicts}
            sides = [*((other.id, theirs) for other, theirs in peers.items()), (None, None)]
            clashing = [(other, found.get(frozenset((top, theirs)), known.get(other))) for other, theirs in sides]
            session.set_conflicts(
                tuple(Conflict(other, tuple(files[:_MOST_FILES])) for other, files in clashing if files)
            )

    async def _peers(self, repository: str) -> dict[Session, str]:
        """The repository's sessions that have not ended, each with the top of its checkout."""
        peers = {}
        for session in self._registry:
            if (record := session.workspace) and session.state != "ended":
                known = not record.worktree and record.path in self._sites
                site = self._sites[record.path] if known else await self._site_of(record)
                if site and site.repository == repository:
                    peers[session] = site.top
        return peers


def _work_under_way(session: Session) -> set[str]:
    """When any of these goes, its files may have changed."""
    state = session.state
    facts = {
        f"turn {session.turn}": session.turn is not None,
        "busy": session.is_busy,
        state: state in ("working", "background"),
        "running": session.is_running,
    }
    return {name for name, holds in facts.items() if holds}


def _site(folder: str) -> Site | None:
    with suppress(OSError):
        if top := top_of(folder):
            return Site(top, repository_of(top))
    return None


def _survey(scratch: Git, site: Site, record: WorkspaceRecord) -> tuple[Work, bool]:
    """With whether the checkout is there."""
    present = record.is_listed and os.path.isdir(site.top)
    if present and not os.path.exists(f"{site.top}/.git"):
        raise ByreError("missing", f"git no longer knows {site.top} as a checkout; `git worktree repair` may help")
    git = scratch.at(site.top) if present else scratch.inside(site.repository)
    return work.survey(git, record.worktree, present=present), present


def _clashes(git: Git, works: dict[str, Work], state: _Repository) -> dict[frozenset[str | None], list[str]]:
    """By the tops of the two checkouts, where None stands for the other's base. What git cannot tell is absent."""

    def at(top: str) -> Git:
        """In a checkout, since .gitattributes may say how its files merge."""
        return git.at(top) if os.path.exists(f"{top}/.git") else git

    found: dict[frozenset[str | None], list[str]] = {frozenset((top,)): [] for top in works}
    earlier, state.clashes = state.clashes, {}
    for top, one in works.items():
        key: tuple[str, ...] = (one.target, one.snapshot.commit, *one.snapshot.status.unmerged)
        with suppress(ByreError):
            files = earlier[key] if key in earlier else work.clashes_with_base(at(top), one)
            found[frozenset((top, None))] = state.clashes[key] = files
    for (top, one), (other_top, other) in itertools.combinations(sorted(works.items(), key=lambda item: item[0]), 2):
        key = (one.fork, one.snapshot.commit, other.fork, other.snapshot.commit)
        with suppress(ByreError):  # Unrelated histories, for one.
            files = earlier[key] if key in earlier else work.clashes(at(top), one, other)
            found[frozenset((top, other_top))] = state.clashes[key] = files
    return found
