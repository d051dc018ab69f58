"""Where discarded worktrees wait, for two weeks, to be brought back."""

import asyncio
import shutil
import time

from msgspec import Struct

from byre.git import discarding
from byre.git.program import Git
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord
from byre.store.journal import Journal
from byre.system.paths import Home
from byre.workspaces.git_access import in_own_thread, is_folder, locked
from byre.workspaces.workspaces import Workspaces

KEPT_DAYS = 14
_SWEEP_EVERY = 3600.0


class Trash(Struct):
    home: Home
    journal: Journal
    workspaces: Workspaces

    def folder(self, record: WorkspaceRecord) -> str:
        return f"{self.home.discarded}/{record.id}"

    async def put(self, git: Git, record: WorkspaceRecord, *, is_a_base: bool) -> str | None:
        """Returns why its branch was kept, if it was. `git` is in the repository."""
        tree, trash = record.worktree, self.folder(record)
        assert tree
        try:
            async with locked(git, record.path) as own, locked(own, tree.repository) as git:
                if not tree.discarded or await is_folder(record.path):  # Otherwise a daemon died in the middle.
                    tree.discarded = await in_own_thread(discarding.preserve, git, record.path, tree, trash)
                self.workspaces.save(record)
                if not await self.journal.committed(durable=True):
                    tree.discarded = None
                    raise ByreError("failed", f"nothing was discarded, because byre {self.journal.failure}")
                kept = await in_own_thread(discarding.throw_away, git, record.path, tree, trash, is_a_base=is_a_base)
        except OSError as error:
            raise ByreError("failed", f"cannot move {record.path} to {trash}: {error}") from None
        tree.removed, tree.uncommitted, tree.tasks, record.changes, record.check = True, False, [], None, None
        self.workspaces.save(record)
        return kept

    async def empty(self, record: WorkspaceRecord) -> None:
        assert record.worktree
        record.worktree.discarded = None
        self.workspaces.save(record)
        await self.journal.committed()
        await in_own_thread(shutil.rmtree, self.folder(record), ignore_errors=True)

    async def sweep_periodically(self) -> None:
        while True:
            for record in self.workspaces.all_records():
                tree, lock = record.worktree, self.workspaces.lock(record)
                is_old = tree and tree.discarded and time.time() - tree.discarded.at > KEPT_DAYS * 86400
                if tree and tree.removed and is_old and not lock.locked():
                    async with lock:
                        tree.uncommitted = True  # So that `resume` says that it comes back without its work.
                        await self.empty(record)
            await asyncio.sleep(_SWEEP_EVERY)
