"""Follows a folder that has moved: automatically if git or a process shows where, or by `workspace repoint`."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from byre.api.origin import Origin
from byre.core.session import Session
from byre.git import moves
from byre.git.program import legible
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord, is_within
from byre.system import processes
from byre.system.paths import Home
from byre.system.sandboxes import follow_move
from byre.workspaces.git_access import git_inside, in_own_thread, is_folder
from byre.workspaces.workspaces import Workspaces

CloseAll = Callable[[list[Session]], Awaitable[None]]


class Repointer(Struct):
    home: Home
    workspaces: Workspaces

    async def follow(self, record: WorkspaceRecord, origin: Origin | None, hints: Sequence[str] = ()) -> None:
        """If this is a worktree that is no longer in its place, look for it. `hints` are folders that may be in it."""
        if not ((tree := record.worktree) and record.is_listed) or await is_folder(old := record.path):
            return
        pids = [session.shown.pid for session in self.workspaces.members(record) if session.shown.pid]
        hints = [*hints, *filter(None, map(processes.folder, pids))]
        others = {other.path for other in self.workspaces if other.worktree}
        with suppress(ByreError, OSError):
            git = await git_inside(self.home, tree.repository, origin)
            new = await in_own_thread(moves.find_moved, git, old, tree, hints, others)
            if new and new == legible(new) and record.path == old:
                await self._move_workspace(record, new)

    async def repoint(self, reference: str, folder: str, origin: Origin | None, close: CloseAll) -> WorkspaceRecord:
        """`reference` is a workspace, or a folder that is gone and had sessions. Returns their workspace."""
        new = (await self.workspaces.existing(folder)).path
        if os.path.isabs(reference) and "\0" not in reference:
            old, moved = await asyncio.to_thread(_what_moved, os.path.realpath(reference), new)
            record = self.workspaces.at(old)
            is_removed = any(other.path == old for other in self.workspaces.all_records())
            if not (record or is_removed) and self.workspaces.working_in(old) and not await is_folder(old):
                return await self._repoint_folder(old, moved, origin, close)
            if record:
                return await self._repoint_workspace(record, moved, origin, close)
        return await self._repoint_workspace(await self.workspaces.find(reference), new, origin, close)

    async def _repoint_folder(self, old: str, new: str, origin: Origin | None, close: CloseAll) -> WorkspaceRecord:
        for inner in [record for record in self.workspaces if is_within(record.path, old)]:
            if await is_folder(moved := new + inner.path[len(old) :]):
                await self._repoint_workspace(inner, moved, origin, close)
        # Sessions of a worktree that is missing altogether stay with it, since it can be checked out again.
        sessions = [
            session
            for session in self.workspaces.working_in(old)
            if not (session.workspace and session.workspace.worktree and is_within(session.workspace.path, old))
        ]
        await close([session for session in sessions if session.is_running])
        await self._move_sessions(sessions, old, new)
        return self.workspaces.ensure_for(await self.workspaces.locate(new))

    async def _repoint_workspace(
        self, record: WorkspaceRecord, new: str, origin: Origin | None, close: CloseAll
    ) -> WorkspaceRecord:
        async with self.workspaces.lock(record):
            old, members = record.path, self.workspaces.members(record)
            folderless = [session for session in members if not await is_folder(session.shown.cwd)]
            if is_within(new, old) and (folderless or new == old):  # Only a folder inside it has moved.
                await close([session for session in folderless if session.is_running])
                for session in folderless:
                    await self._move_sessions([session], session.shown.cwd, new)
                return record
            if await is_folder(old):
                if record.worktree:
                    raise ByreError("unsupported", f"{record.name} is still in {old}; `git worktree move` moves it")
                if other := self.workspaces.at(new):
                    raise ByreError("conflict", f"{new} is the workspace {other.name} already; remove that one first")
            if tree := record.worktree:
                git = await git_inside(self.home, tree.repository, origin)
                if (other := self.workspaces.at(new)) and other.worktree:
                    raise ByreError("conflict", f"{new} is another worktree, {other.name}")
                await in_own_thread(moves.reconnect, git, new, tree)
            await close([session for session in members if session.is_running])
            await self._move_workspace(record, new)
            await self._repair_worktrees(old, new, origin)
            return record

    async def _move_workspace(self, record: WorkspaceRecord, new: str) -> None:
        """A session may have been started in the new folder since, which made a second workspace of it."""
        old, duplicate = record.path, self.workspaces.at(new)
        follow_move(self.home.sandboxes, old, new)
        record.path = new
        if not record.worktree:
            record.changes = None
        members, joining = self.workspaces.members(record), self.workspaces.members(duplicate) if duplicate else []
        if duplicate:
            self.workspaces.drop(duplicate)
        self.workspaces.save(record)
        for session in joining:
            await self.workspaces.place(session)
        await self._move_sessions(members, old, new)

    async def _move_sessions(self, sessions: list[Session], old: str, new: str) -> None:
        for session in sessions:
            folders = {}
            for cwd in {session.record.spec.cwd, session.record.agent_spec.cwd}:
                inner = new + cwd[len(old) :] if is_within(cwd, old) else new
                folders[cwd] = inner if await is_folder(inner) else new
            session.repoint(folders, old, new)
            await self.workspaces.place(session)

    async def _repair_worktrees(self, old: str, new: str, origin: Origin | None) -> None:
        """If the repository itself has moved, repair its worktrees' links to it."""
        for record in self.workspaces.all_records():
            if not ((tree := record.worktree) and is_within(tree.root, old)) or await is_folder(tree.root):
                continue
            tree.root = new + tree.root[len(old) :]
            if is_within(tree.repository, old):
                with suppress(ByreError):
                    git = await git_inside(self.home, new + tree.repository[len(old) :], origin)
                    await in_own_thread(git.run, "worktree", "repair", *[record.path] * record.is_listed)
                    tree.repository = git.folder
            self.workspaces.save(record)


def _what_moved(old: str, new: str) -> tuple[str, str]:
    """If a/src is now b/src and there is no a, then a is now b."""
    while os.path.basename(old) == os.path.basename(new) and not os.path.isdir(os.path.dirname(old)):
        old, new = os.path.dirname(old), os.path.dirname(new)
    return old, new
