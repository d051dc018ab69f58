"""Following a folder that has moved: by itself where git or a process can tell, and else by `workspace repoint`."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from byre.api.origin import Origin
from byre.core.session import Session
from byre.git import moves
from byre.git.program import legible
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord, is_within
from byre.system import processes
from byre.system.paths import Home
from byre.workspaces.git_access import git_inside, in_own_thread
from byre.workspaces.workspaces import Workspaces

CloseAll = Callable[[list[Session]], Awaitable[None]]


class Repointer:
    def __init__(self, home: Home, workspaces: Workspaces) -> None:
        self._home = home
        self._workspaces = workspaces

    async def follow(self, record: WorkspaceRecord, origin: Origin | None, hints: Sequence[str] = ()) -> None:
        """If this is a worktree that is no longer in its place, look for it. `hints` are folders that may be in it."""
        if not ((tree := record.worktree) and record.is_listed) or await _exists(old := record.path):
            return
        pids = [session.shown.pid for session in self._workspaces.members(record) if session.shown.pid]
        hints = [*hints, *filter(None, map(processes.folder, pids))]
        others = {other.path for other in self._workspaces if other.worktree}
        with suppress(ByreError, OSError):
            git = await git_inside(self._home, tree.repository, origin)
            new = await in_own_thread(moves.find_moved, git, old, tree, hints, others)
            if new and new == legible(new) and record.path == old:
                await self._move_workspace(record, new)

    async def repoint(self, reference: str, folder: str, origin: Origin | None, close: CloseAll) -> WorkspaceRecord:
        """`reference` is a workspace, or a folder that is gone and had sessions. Returns their workspace."""
        new = (await self._workspaces.existing(folder)).path
        if os.path.isabs(reference) and "\0" not in reference:
            old, moved = await asyncio.to_thread(_what_moved, os.path.realpath(reference), new)
            record = self._workspaces.at(old)
            is_removed = any(other.path == old for other in self._workspaces.ever())
            if not (record or is_removed) and self._workspaces.working_in(old) and not await _exists(old):
                return await self._repoint_folder(old, moved, origin, close)
            if record:
                return await self._repoint_workspace(record, moved, origin, close)
        return await self._repoint_workspace(await self._workspaces.find(reference), new, origin, close)

    async def _repoint_folder(self, old: str, new: str, origin: Origin | None, close: CloseAll) -> WorkspaceRecord:
        for inner in [record for record in self._workspaces if is_within(record.path, old)]:
            if await _exists(moved := new + inner.path[len(old) :]):
                await self._repoint_workspace(inner, moved, origin, close)
        # Those of a worktree that is missing altogether stay with it: it can be checked out again.
        sessions = [
            session
            for session in self._workspaces.working_in(old)
            if not (session.workspace and session.workspace.worktree and is_within(session.workspace.path, old))
        ]
        await close([session for session in sessions if session.is_running])
        await self._move_sessions(sessions, old, new)
        return self._workspaces.around(await self._workspaces.locate(new))

    async def _repoint_workspace(
        self, record: WorkspaceRecord, new: str, origin: Origin | None, close: CloseAll
    ) -> WorkspaceRecord:
        async with self._workspaces.lock(record):
            old, members = record.path, self._workspaces.members(record)
            stranded = [session for session in members if not await _exists(session.shown.cwd)]
            if is_within(new, old) and (stranded or new == old):  # Only a folder inside it has moved.
                await close([session for session in stranded if session.is_running])
                for session in stranded:
                    await self._move_sessions([session], session.shown.cwd, new)
                return record
            if await _exists(old):
                if record.worktree:
                    raise ByreError("unsupported", f"{record.name} is still in {old}; `git worktree move` moves it")
                if other := self._workspaces.at(new):
                    raise ByreError("conflict", f"{new} is the workspace {other.name} already; remove that one first")
            if tree := record.worktree:
                git = await git_inside(self._home, tree.repository, origin)
                if (other := self._workspaces.at(new)) and other.worktree:
                    raise ByreError("conflict", f"{new} is another worktree, {other.name}")
                await in_own_thread(moves.reconnect, git, new, tree)
            await close([session for session in members if session.is_running])
            await self._move_workspace(record, new)
            await self._repair_worktrees(old, new, origin)
            return record

    async def _move_workspace(self, record: WorkspaceRecord, new: str) -> None:
        """A session may have been started in the new folder since, which made a second workspace of it."""
        old, twin = record.path, self._workspaces.at(new)
        record.path = new
        if not record.worktree:
            record.changes = None
        members, joining = self._workspaces.members(record), self._workspaces.members(twin) if twin else []
        if twin:
            self._workspaces.drop(twin)
        self._workspaces.save(record)
        for session in joining:
            await self._workspaces.place(session)
        await self._move_sessions(members, old, new)

    async def _move_sessions(self, sessions: list[Session], old: str, new: str) -> None:
        for session in sessions:
            folders = {}
            for cwd in {session.record.spec.cwd, session.record.agent_spec.cwd}:
                inner = new + cwd[len(old) :] if is_within(cwd, old) else new
                folders[cwd] = inner if await _exists(inner) else new
            session.repoint(folders)
            await self._workspaces.place(session)

    async def _repair_worktrees(self, old: str, new: str, origin: Origin | None) -> None:
        """If the repository itself has moved, its worktrees must be told."""
        for record in self._workspaces.ever():
            if not ((tree := record.worktree) and is_within(tree.root, old)) or await _exists(tree.root):
                continue
            tree.root = new + tree.root[len(old) :]
            if is_within(tree.repository, old):
                with suppress(ByreError):
                    git = await git_inside(self._home, new + tree.repository[len(old) :], origin)
                    await in_own_thread(git.run, "worktree", "repair", *[record.path] * record.is_listed)
                    tree.repository = git.folder
            self._workspaces.save(record)


async def _exists(folder: str) -> bool:
    return await asyncio.to_thread(os.path.isdir, folder)


def _what_moved(old: str, new: str) -> tuple[str, str]:
    """If a/src is now b/src and there is no a, then a is now b."""
    while os.path.basename(old) == os.path.basename(new) and not os.path.isdir(os.path.dirname(old)):
        old, new = os.path.dirname(old), os.path.dirname(new)
    return old, new
