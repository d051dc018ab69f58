"""Removing worktrees and workspaces. Nothing goes that exists only there, and no folder of the user's ever does."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from byre.api.origin import Origin
from byre.api.workspaces import Removal
from byre.git import worktrees
from byre.git.program import Git, legible
from byre.git.repository import HEADS, checkout_at, exclusively
from byre.model.errors import ByreError
from byre.model.workspace import Changes, WorkspaceRecord, Worktree, is_within
from byre.sessions.lifecycle import Lifecycle
from byre.sessions.planning import environment_of, login_origin
from byre.sessions.registry import Entry
from byre.sessions.setup import Setups
from byre.sessions.workspaces import Workspaces
from byre.system.paths import Home


async def git_for(folder: str, origin: Origin | None) -> Git:
    """The client's own git, with its identity and its settings."""
    return await asyncio.to_thread(Git.find, folder, await environment_of(origin), origin.umask if origin else None)


def origin_of(entry: Entry, origin: Origin | None = None) -> Origin:
    """For a caller with no environment of its own, the session's serves."""
    return origin if origin and origin.env is not None else Origin(entry.env, umask=entry.record.recipe.umask)


class Tidying:
    def __init__(self, home: Home, workspaces: Workspaces, setups: Setups, lifecycle: Lifecycle) -> None:
        self._home = home
        self._workspaces = workspaces
        self._setups = setups
        self._lifecycle = lifecycle

    async def close(self, entry: Entry, origin: Origin | None = None) -> list[str]:
        """Close a session, and say what became of its worktree."""
        origin, record = origin_of(entry, origin), entry.workspace
        await self._lifecycle.close(entry)
        if record is None or record.worktree is None:
            return []
        async with self._workspaces.lock(record):
            return [(await self.remove_worktree(record, origin)).note] if record.is_listed else []

    async def remove_worktree(
        self, record: WorkspaceRecord, origin: Origin | None, *, ignored: bool = False, dry_run: bool = False
    ) -> Removal:
        """The caller holds the workspace's lock."""
        tree = record.worktree
        assert tree
        shown, reasons, branch = record.describe(), [], ""
        if occupants := self._workspaces.occupants(record):
            reasons = [f"{_names(occupants)} still in it"]
        else:
            try:
                if not dry_run:
                    await self._setups.stop(record)
                disposable = ["*"] if ignored else (await self._setups.preparation(tree.root)).disposable
                git = await git_for(tree.repository, origin)
                reasons, branch = await asyncio.to_thread(self._remove, git, record, disposable, dry_run)
            except ByreError as error:
                reasons = [str(error)]
        if reasons:
            note = f"kept the worktree {record.path}: {'; '.join(reasons)}"
            if any("ignored files" in reason or "changed copies" in reason for reason in reasons):
                note += f". `byre workspace remove {record.id} --ignored` lets those go"
            return Removal(shown, False, note)
        if dry_run:
            return Removal(shown, True, f"would remove the worktree {record.path}")
        tree.removed = True
        record.changes = (record.changes or Changes(0, 0, 0)) if branch else None
        if branch or self._workspaces.members(record):
            self._workspaces.save(record)
        else:
            self._workspaces.drop(record)
        return Removal(shown, True, f"removed the worktree {record.path}{branch or ' and its branch'}")

    async def drop_merged_branch(self, record: WorkspaceRecord, origin: Origin | None) -> str | None:
        """For a worktree that was removed before its branch was merged. The caller holds the workspace's lock."""
        tree = record.worktree
        if not (tree and tree.removed):
            return None

        def retire(git: Git) -> bool:
            with exclusively(git, tree.repository, self._home.git) as alone:
                is_there = alone.commit_of(HEADS + tree.branch) is not None
                return is_there and not worktrees.retire_branch(alone, tree, is_a_base=self._is_a_base(tree))

        with suppress(ByreError):
            if await asyncio.to_thread(retire, await git_for(tree.repository, origin)):
                record.changes = None
                self._workspaces.save(record)
                return f"deleted the branch {tree.branch}, which is merged"
        return None

    def _is_a_base(self, tree: Worktree) -> bool:
        """Of a worktree that is there, or whose branch still has work."""
        others = (other.worktree for other in self._workspaces.ever() if other.is_listed or other.changes)
        return any(o and (o.repository, o.base) == (tree.repository, HEADS + tree.branch) for o in others)

    def _remove(
        self, git: Git, record: WorkspaceRecord, disposable: Sequence[str], dry_run: bool
    ) -> tuple[list[str], str]:
        """The reasons why it was kept, or else what to say if its branch was."""
        tree = record.worktree
        assert tree
        if not os.path.isdir(tree.repository):
            return [f"its repository, {tree.repository}, is gone"] if os.path.isdir(record.path) else [], ""
        with exclusively(git, tree.repository, self._home.git) as alone:
            if dry_run:
                return worktrees.objections(alone, record.path, tree, disposable), ""
            found = checkout_at(alone, record.path)
            if reasons := worktrees.remove(alone, record.path, tree, disposable):
                return reasons, ""
            kept = {tree.branch: worktrees.retire_branch(alone, tree, is_a_base=self._is_a_base(tree))}
            if found and found.branch not in (None, tree.branch):  # The agent made a branch of its own.
                tree.branch, tree.made_branch = legible(found.branch or ""), False
                kept[tree.branch] = worktrees.retire_branch(alone, tree, is_a_base=True)
            return [], "".join(f"; kept the branch {name}, which {why}" for name, why in kept.items() if why)

    async def remove(self, record: WorkspaceRecord, origin: Origin | None, *, close: bool, ignored: bool) -> Removal:
        async with self._workspaces.lock(record):
            if (open_ones := self._open_in(record)) and not close:
                raise ByreError("conflict", f"{_names(open_ones)} still in {record.name}; --close closes them first")
            await self._close_all(open_ones)
            if record.worktree and record.worktree.made:
                if not (removal := await self.remove_worktree(record, origin, ignored=ignored)).removed:
                    raise ByreError("conflict", removal.note)
                return removal
            self._workspaces.drop(record)
            return Removal(record.describe(), True, f"forgot {record.name}; {record.path} is untouched")

    async def prune(self, origin: Origin | None, dry_run: bool) -> list[Removal]:
        removals, origin = [], await login_origin(origin)
        for record in self._workspaces.ever():
            if not (lock := self._workspaces.lock(record)).locked():
                async with lock:
                    if removal := await self._prune(record, origin, dry_run):
                        removals.append(removal)
        return removals

    async def _prune(self, record: WorkspaceRecord, origin: Origin, dry_run: bool) -> Removal | None:
        if not record.is_listed:
            note = None if dry_run or not record.changes else await self.drop_merged_branch(record, origin)
            if not (dry_run or record.changes or self._workspaces.members(record)):
                self._workspaces.drop(record)
            return Removal(record.describe(), True, note) if note else None
        is_gone = not await asyncio.to_thread(os.path.isdir, record.path)
        if record.worktree and (is_gone or not self._workspaces.occupants(record)):
            return await self.remove_worktree(record, origin, dry_run=dry_run)
        if not is_gone or self._open_in(record):
            return None
        if not dry_run:
            self._workspaces.drop(record)
        verb = "would forget" if dry_run else "forgot"
        return Removal(record.describe(), True, f"{verb} {record.name}, since {record.path} is gone")

    async def repoint(self, record: WorkspaceRecord, folder: str, origin: Origin | None) -> None:
        if record.worktree:
            raise ByreError("unsupported", f"{record.name} is one of byre's worktrees, which stay where they are")
        async with self._workspaces.lock(record):
            old, new = record.path, (await self._workspaces.existing(folder)).path
            if new == old:
                return
            self._require_vacant(new)
            await self._close_all(self._open_in(record))
            self._require_vacant(new)
            for entry in self._workspaces.members(record):
                entry.record.moved = True
                for recipe in filter(None, (entry.record.recipe, entry.record.guest_recipe)):
                    inner = new + recipe.cwd[len(old) :] if is_within(recipe.cwd, old) else new
                    recipe.cwd = inner if await asyncio.to_thread(os.path.isdir, inner) else new
            record.path, record.changes = new, None
            self._workspaces.save(record)
            await self._follow_move(old, new, origin)

    async def _follow_move(self, old: str, new: str, origin: Origin | None) -> None:
        """If the repository itself has moved, its worktrees must be told."""
        for record in self._workspaces.ever():
            if (tree := record.worktree) and tree.root == old and is_within(tree.repository, old):
                moved = new + tree.repository[len(old) :]
                if await asyncio.to_thread(os.path.isdir, tree.repository):
                    continue
                with suppress(ByreError):
                    git = await git_for(moved, origin)
                    await asyncio.to_thread(git.run, "worktree", "repair", *[record.path] * record.is_listed)
                    tree.root, tree.repository = new, moved
                    self._workspaces.save(record)

    def _require_vacant(self, path: str) -> None:
        if other := self._workspaces.at(path):
            raise ByreError("conflict", f"{path} is the workspace {other.name} already; remove that one first")

    def _open_in(self, record: WorkspaceRecord) -> list[Entry]:
        return [entry for entry in self._workspaces.members(record) if entry.record.state != "ended"]

    async def _close_all(self, entries: list[Entry]) -> None:
        for entry in entries:
            entry.require_own("close")
        await asyncio.gather(*map(self._lifecycle.close, entries))


def _names(entries: list[Entry]) -> str:
    more = f" and {len(entries) - 5} more" * (len(entries) > 5)
    return ", ".join(entry.name for entry in entries[:5]) + more + (" is" if len(entries) == 1 else " are")
