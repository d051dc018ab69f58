"""Keeps each workspace's changes and each session's conflicts up to date.

git runs when a turn ends, or when somebody asks for a diff or a merge. Nothing is polled. After a scan that fails, the
last known result stays.
"""

import asyncio
import itertools
import logging
import os
import time
from collections import defaultdict
from contextlib import suppress

from msgspec import Struct, field

from byre.api.origin import Origin
from byre.core.registry import Registry
from byre.core.session import Changed, Removed, Session
from byre.git import snapshot, work
from byre.git.program import Git
from byre.git.work import Work, WorkGone
from byre.model.errors import ByreError
from byre.model.workspace import Conflict, WorkspaceRecord
from byre.system.paths import Home
from byre.system.repository import branch_of, repository_of, top_of
from byre.system.tasks import TaskGroup
from byre.workspaces.git_access import git_for, in_own_thread
from byre.workspaces.repointing import Repointer
from byre.workspaces.scratch import Scan, Scratch, ScratchStores
from byre.workspaces.staleness import Staleness
from byre.workspaces.workspaces import Workspaces

log = logging.getLogger(__name__)

_SLOW_SCAN = 0.1  # A scan slower than this is not repeated for another session's conflict check...
_BACKOFF = 200  # ...until this many times its duration has passed.
_ASLEEP_FOR = 300.0  # So much longer where no agent runs. Otherwise each finished task would slow all later ones.
_MOST_FILES = 50
_LIST_TIMEOUT = 0.3


class CheckoutRef(Struct, frozen=True):
    top: str
    repository: str


class _Repository(Struct):
    comparing: asyncio.Lock = field(default_factory=asyncio.Lock)
    # By the checkout's top folder.
    scanning: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    conflicts: dict[tuple[str, ...], list[str]] = field(default_factory=dict)  # A cache, by the commits involved.


class ChangeTracker:
    def __init__(self, home: Home, registry: Registry, workspaces: Workspaces, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._home = home
        self._registry = registry
        self._workspaces = workspaces
        self._repositories: defaultdict[str, _Repository] = defaultdict(_Repository)
        self.stores = ScratchStores(home.git, lambda record: bool(workspaces.occupants(record)), tasks)
        self._repointer = Repointer(home, workspaces)
        self._checkouts: dict[str, CheckoutRef | None] = {}  # By the workspace's folder.
        self._busy = {session.id: _activities(session) for session in registry if session.state != "ended"}
        self._stale = Staleness(registry)
        self._staleness: asyncio.Task[None] | None = None
        self._due: set[str] = set()
        self._refreshes: set[asyncio.Task[None]] = set()

    async def settle(self) -> None:
        """Wait briefly for running scans, so that a list taken as a turn ends includes that turn's changes."""
        if self._staleness is None or self._staleness.done():
            self._staleness = self._tasks.spawn(self._rescan_stale()) if self._stale.candidates() else None
        if waiting := {*self._refreshes, *filter(None, [self._staleness])}:
            await asyncio.wait(waiting, timeout=_LIST_TIMEOUT)

    async def _rescan_stale(self) -> None:
        for record in await asyncio.to_thread(self._stale.find, self._stale.candidates()):
            await self.rescan(record)

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        before, now = self._busy.get(session.id, set()), _activities(session)
        if session.state != "ended":
            self._busy[session.id] = now
        elif self._busy.pop(session.id, None) is not None:
            self.stores.trim_soon()
        if before - now and session.workspace and not session.record.service and session.record.run.intent != "close":
            self.refresh_soon(session.workspace)
        if session.state == "ended" and session.record.conflicts:
            self._clear_conflicts(session)

    def on_removed(self, signal: Removed) -> None:
        self._busy.pop(signal.session.id, None)
        self._clear_conflicts(signal.session)

    def _clear_conflicts(self, gone: Session) -> None:
        """An ended session is left out of conflict checks."""
        for other in self._registry:
            other.set_conflicts(tuple(c for c in other.record.conflicts if gone.id not in (other.id, c.session)))

    def refresh_soon(self, record: WorkspaceRecord) -> None:
        if record.id not in self._due and record.is_listed:
            self._due.add(record.id)
            self._refreshes.add(task := self._tasks.spawn(self._refresh(record)))
            task.add_done_callback(self._refreshes.discard)

    async def rescan(self, record: WorkspaceRecord) -> None:
        """One workspace alone, even if only its branch is left."""
        with suppress(ByreError):
            if checkout := await self._checkout_of(record):
                git = await git_for(self._home, checkout.top, self.origin_for(record))
                async with self.stores.open(git, checkout.repository) as scratch:
                    await self.scan(scratch, checkout, record)

    def origin_for(self, record: WorkspaceRecord) -> Origin:
        """For work that no caller has asked for."""
        environments = (session.env for session in self._workspaces.members(record) if session.env)
        return Origin(next(environments, dict(os.environ)))

    def note_merge(self, checkout: CheckoutRef, record: WorkspaceRecord) -> None:
        """The base has moved, so other work may now conflict with it. Refreshing one workspace checks them all."""
        self.stores.forget_scans(checkout.repository)
        others = (
            other for other in self._workspaces if other.worktree and other.worktree.repository == checkout.repository
        )
        self.refresh_soon(next((other for other in others if other is not record), record))

    async def find_checkout(self, record: WorkspaceRecord, origin: Origin) -> CheckoutRef | None:
        """The workspace's checkout, after following a worktree that has moved."""
        await self._repointer.follow(record, origin)
        return await self._checkout_of(record)

    async def _checkout_of(self, record: WorkspaceRecord) -> CheckoutRef | None:
        if record.worktree:
            return CheckoutRef(record.path, record.worktree.repository)
        self._checkouts[record.path] = checkout = await asyncio.to_thread(_find_checkout, record.path)
        return checkout

    async def scan(self, scratch: Scratch, checkout: CheckoutRef, record: WorkspaceRecord) -> Work:
        """Read the workspace's current work, and update what its sessions show."""
        async with self._repositories[checkout.repository].scanning[checkout.top]:
            began, found = time.monotonic(), None
            check, at = record.check, time.time()
            try:
                found, is_there = await in_own_thread(_read_work, scratch.git, checkout, record)
                if check and check.content:
                    git = scratch.git.at(checkout.top) if is_there else scratch.git.inside(checkout.repository)
                    check.verified_at, now = at, await in_own_thread(snapshot.content_of, git, found.snapshot)
                    if now != check.content and record.check is check:
                        record.check = None
                        self._workspaces.save(record, durable=False)
            except WorkGone:
                self._store_changes(record, None, is_there=False)
                raise
            finally:
                took = time.monotonic() - began
                backoff = took * _BACKOFF if took > _SLOW_SCAN else 0
                scratch.store.scans[checkout.top] = Scan(record, found, time.monotonic() + backoff)
            self._store_changes(record, found, is_there=is_there)
            if is_there:
                branch = await asyncio.to_thread(branch_of, checkout.top)
                for session in self._workspaces.members(record):
                    if session.shown.is_listed:
                        session.set_branch(branch)
            return found

    def compare_if_new(self, checkout: CheckoutRef, record: WorkspaceRecord, found: Work) -> None:
        """Its files or its base may have been changed by hand, and then the conflicts that lists show are old."""
        if _against_base(found) not in self._repositories[checkout.repository].conflicts:
            self.refresh_soon(record)

    def _store_changes(self, record: WorkspaceRecord, found: Work | None, *, is_there: bool) -> None:
        tree, changes = record.worktree, found.changes if found else None
        is_new, record.changes = changes != record.changes, changes
        if tree and found and is_there and tree.uncommitted != bool(found.snapshot.status.paths):
            is_new, tree.uncommitted = True, not tree.uncommitted
        if is_new and record in self._workspaces.all_records():
            self._workspaces.save(record, durable=False)

    async def _refresh(self, record: WorkspaceRecord) -> None:
        origin, waiting = self.origin_for(record), True
        try:
            if checkout := await self.find_checkout(record, origin):
                git = await git_for(self._home, checkout.top, origin)
                async with (
                    self._repositories[checkout.repository].comparing,
                    self.stores.open(git, checkout.repository) as scratch,
                ):
                    self._due.discard(record.id)  # A turn that ends from here on needs another scan.
                    waiting = False
                    await self._compare(scratch, checkout, record)
        except ByreError as error:
            log.debug("cannot compare %s: %s", record.path, error)
        finally:
            if waiting:
                self._due.discard(record.id)

    async def _compare(self, scratch: Scratch, checkout: CheckoutRef, record: WorkspaceRecord) -> None:
        state, peers = self._repositories[checkout.repository], await self._peers(checkout.repository)
        scans, seen = scratch.store.scans, set()
        for top, other in [(checkout.top, record), *((top, session.workspace) for session, top in peers.items())]:
            if other is None or other.id in seen:
                continue
            seen.add(other.id)
            scan, busy = scans.get(top), any(self._busy.get(peer.id) for peer in peers if peer.workspace is other)
            patience = 0.0 if any(peer.is_running for peer in peers if peer.workspace is other) else _ASLEEP_FOR
            if scan is None or scan.stale_at + patience < time.monotonic() or other is record or (scan.work and busy):
                try:
                    await self.scan(scratch, CheckoutRef(top, checkout.repository), other)
                except ByreError as error:
                    log.debug("cannot look at %s: %s", top, error)
        works = {top: scan.work for top, scan in scans.items() if scan.work and top in peers.values()}
        found = await in_own_thread(_find_conflicts, scratch.git.inside(checkout.repository), works, state)
        peers = {session: top for session, top in peers.items() if session.state != "ended"}
        for session, top in peers.items():
            known = {conflict.session: list(conflict.files) for conflict in session.record.conflicts}
            task = session.record.task  # Of its attempts only one is merged.
            others = [(other.id, theirs) for other, theirs in peers.items() if not task or other.record.task != task]
            sides = [*others, (None, None)]
            conflicts = [(other, found.get(frozenset((top, theirs)), known.get(other))) for other, theirs in sides]
            session.set_conflicts(
                tuple(Conflict(other, tuple(files[:_MOST_FILES])) for other, files in conflicts if files)
            )

    async def _peers(self, repository: str) -> dict[Session, str]:
        """The repository's sessions that have not ended, each with the top of its checkout."""
        peers = {}
        for session in self._registry:
            if (record := session.workspace) and session.state != "ended" and not session.record.owner:
                known = not record.worktree and record.path in self._checkouts
                checkout = self._checkouts[record.path] if known else await self._checkout_of(record)
                if checkout and checkout.repository == repository:
                    peers[session] = checkout.top
        return peers


def _activities(session: Session) -> set[str]:
    """When any of these ends, the session's files may have changed."""
    state = session.state
    facts = {
        f"turn {session.turn}": session.turn is not None,
        "busy": session.is_busy,
        state: state in ("working", "background"),
        "running": session.is_running,
    }
    return {name for name, holds in facts.items() if holds}


def _find_checkout(folder: str) -> CheckoutRef | None:
    with suppress(OSError):
        if top := top_of(folder):
            return CheckoutRef(top, repository_of(top))
    return None


def _read_work(scratch: Git, checkout: CheckoutRef, record: WorkspaceRecord) -> tuple[Work, bool]:
    """The work, and whether the checkout's folder exists."""
    if record.worktree and record.worktree.discarded and record.worktree.removed:  # Its branch may be another's by now.
        raise WorkGone("missing", "its work was discarded", "`byre resume` brings it back")
    present = record.is_listed and os.path.isdir(checkout.top)
    if present and not os.path.exists(f"{checkout.top}/.git"):
        raise ByreError("missing", f"git no longer knows {checkout.top} as a checkout; `git worktree repair` may help")
    git = scratch.at(checkout.top) if present else scratch.inside(checkout.repository)
    return work.read_work(git, record.worktree, present=present), present


def _against_base(one: Work) -> tuple[str, ...]:
    return (one.target, one.snapshot.commit, *one.snapshot.status.unmerged)


def _find_conflicts(git: Git, works: dict[str, Work], state: _Repository) -> dict[frozenset[str | None], list[str]]:
    """Conflicting files by pair of checkouts. None stands for a checkout's base. Pairs that git fails on are absent."""

    def at(top: str) -> Git:
        """Merge inside a checkout, since its .gitattributes may set merge drivers."""
        return git.at(top) if os.path.exists(f"{top}/.git") else git

    found: dict[frozenset[str | None], list[str]] = {frozenset((top,)): [] for top in works}
    earlier, state.conflicts = state.conflicts, {}
    for top, one in works.items():
        key = _against_base(one)
        with suppress(ByreError):
            files = earlier[key] if key in earlier else work.conflicts_with_base(at(top), one)
            found[frozenset((top, None))] = state.conflicts[key] = files
    for (top, one), (other_top, other) in itertools.combinations(sorted(works.items(), key=lambda item: item[0]), 2):
        key = (one.fork, one.snapshot.commit, other.fork, other.snapshot.commit)
        with suppress(ByreError):  # For example, unrelated histories.
            files = earlier[key] if key in earlier else work.conflicts_between(at(top), one, other)
            found[frozenset((top, other_top))] = state.conflicts[key] = files
    return found
