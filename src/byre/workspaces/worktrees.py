"""Gives a session a worktree. Each step is recorded before it is taken, so that a retry continues from there."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec import Struct, field, structs

from byre.api.origin import Origin
from byre.core.callers import Tell
from byre.core.session import Session
from byre.git import carrying, discarding, worktrees
from byre.git.choosing import Task, choose
from byre.git.copies import copy_ignored, digest
from byre.git.program import Git, some
from byre.git.status import read_status
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord, Worktree, is_within, short_name
from byre.store.journal import Journal
from byre.system.paths import Home
from byre.system.repository import foreign_mark
from byre.system.tasks import TaskGroup
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.git_access import git_for, git_inside, in_own_thread, is_folder, locked
from byre.workspaces.pull_requests import PullRequests
from byre.workspaces.repointing import Repointer
from byre.workspaces.setup import Setups
from byre.workspaces.trash import Trash
from byre.workspaces.workspaces import Workspaces

_MOST_TASKS = 50


class PreparedWorktree(Struct):
    path: str
    cwd: str
    notes: list[str] = field(default_factory=list)


class Worktrees(Struct):
    home: Home
    journal: Journal
    workspaces: Workspaces
    setups: Setups
    cleanup: WorktreeCleanup
    trash: Trash
    pull_requests: PullRequests
    tasks: TaskGroup
    _choosing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @asynccontextmanager
    async def provide(self, task: Task, folder: str, origin: Origin, tell: Tell) -> AsyncIterator[PreparedWorktree]:
        """Yields the folder to start in. If the start fails, a worktree that was made for it is removed."""
        location = await self.workspaces.existing(folder)
        git = await git_for(self.home, location.path, origin)
        await self.setups.commands.describe(git)  # Broken settings are refused before anything is made.
        fetched = await self.pull_requests.fetch(git, task.pull_request) if task.pull_request else None
        if fetched:
            task = structs.replace(task, branch=fetched.branch, base=fetched.base)
        record, source, reused = await self._choose(git, task, origin)
        tree = record.worktree
        assert tree
        prepared = PreparedWorktree(record.path, record.path, fetched.notes if fetched else [])
        if fetched:
            tree.made_branch |= fetched.is_new
            self.pull_requests.follow(record, fetched.record, git)
        async with self.workspaces.lock(record):
            try:
                if task.from_sandbox:
                    await asyncio.to_thread(self.setups.sandboxes.confiner.mark, record.path)
                left_behind = self.tasks.spawn(in_own_thread(_uncommitted, git.at(source)))
                prepared.notes += await self._prepare(record, git, origin, tell)
                if task.laid_over:
                    await in_own_thread(carrying.lay_out, git.at(record.path), carrying.Work(*[task.laid_over] * 3))
                if reused:
                    prepared.notes.append(f"the same task had the worktree {record.path}, so it goes on there")
                elif not tree.made:
                    prepared.notes.append(f"adopted the leftover worktree {record.path}, which byre will never remove")
                elif paths := await left_behind:
                    prepared.notes.append(f"uncommitted changes stay behind in {source}: {some(paths, 5)}")
                if not reused and not tree.base.startswith("refs/") and not task.base:
                    prepared.notes.append(
                        f"HEAD is detached, so its base is {short_name(tree.base)}: a merge needs a target"
                    )
                inner = record.path + (location.path[len(source) :] if is_within(location.path, source) else "")
                prepared.cwd = inner if await is_folder(inner) else record.path
                yield prepared
            except ByreError as error:
                if not reused and not (removal := await self.cleanup.remove_worktree(record, origin)).removed:
                    raise error.reworded(f"{error.cause}\n{removal.note}") from None
                raise

    async def _choose(self, git: Git, task: Task, origin: Origin) -> tuple[WorkspaceRecord, str, bool]:
        """The workspace, the checkout in which the request was made, and whether the worktree was used before."""
        async with self._choosing:
            for record in list(self.workspaces):
                if (tree := record.worktree) and (tree.branch == task.branch or task.task_digest in tree.tasks):
                    await Repointer(self.home, self.workspaces).follow(record, origin)
            records = {record.path: record for record in self.workspaces.all_records() if record.worktree}
            known = {path: record.worktree for path, record in records.items() if record.worktree}
            same = (path for path, tree in known.items() if task.task_digest in tree.tasks)
            occupied = {path for path in same if self.workspaces.occupants(records[path])}
            choice = await in_own_thread(choose, git, task, self.home.worktrees, known, occupied)
            self.workspaces.ensure_for(await self.workspaces.locate(choice.worktree.root))
            record = (
                records.get(choice.path) or self.workspaces.at(choice.path) or self.workspaces.new_record(choice.path)
            )
            tree = choice.worktree
            reused = tree is record.worktree and (tree.removed or bool(self.workspaces.members(record)))
            record.worktree = tree
            tree.tasks = list(dict.fromkeys([*task.digests, *tree.tasks]))[:_MOST_TASKS]
            return self.workspaces.save(record), choice.source, reused

    @asynccontextmanager
    async def ensure_present(
        self, session: Session, origin: Origin | None, tell: Tell, is_wanted: Callable[[], bool]
    ) -> AsyncIterator[None]:
        """Holds the worktree while a session starts again. If it is gone, its branch is checked out again.

        `is_wanted` is called once the workspace's lock is held, since a merge may have closed the session meanwhile.
        """
        record = session.workspace
        if session.is_running or record is None or (tree := record.worktree) is None:
            yield
            return
        async with self.workspaces.lock(record):
            await Repointer(self.home, self.workspaces).follow(record, origin)
            if is_wanted() and (tree.removed or tree.discarded or not await is_folder(record.path)):
                git = await git_inside(self.home, tree.repository, origin)
                try:
                    for note in await self._prepare(record, git, origin, tell):
                        tell("warning", note)
                except ByreError:
                    if not tree.discarded:
                        await self.cleanup.remove_worktree(record, origin)
                    elif not await is_folder(record.path):
                        tree.removed = True
                        self.workspaces.save(record)
                    raise
            yield

    async def _prepare(self, record: WorkspaceRecord, git: Git, origin: Origin | None, tell: Tell) -> list[str]:
        tree = record.worktree
        assert tree
        preparation, trash, notes = await self.setups.commands.preparation(tree.root), self.trash.folder(record), []
        if not await asyncio.to_thread(os.path.exists, f"{record.path}/.git"):
            tree.made, tree.checked_out, tree.copies, tree.set_up = True, False, None, False
        tree.removed = False
        self.workspaces.save(record)
        if not await self.journal.committed():
            raise ByreError("failed", f"no worktree was made, because byre {self.journal.failure}; free some space")

        async with locked(git.inside(tree.repository), record.path) as own:
            began = await asyncio.to_thread(_file_system_time, self.home.worktrees)
            async with locked(own, tree.repository) as locked_git:
                if tree.discarded:
                    notes += await in_own_thread(discarding.restore_branch, locked_git, record.path, tree, trash)
                await in_own_thread(worktrees.register, locked_git, record.path, tree)
            if record.pull_request and record.pull_request.from_fork:
                await asyncio.to_thread(Path(foreign_mark(record.path)).touch)
                tree.copies = {}
            if tree.discarded:
                await in_own_thread(discarding.restore_files, own, record.path, tree, trash)
            fresh = await asyncio.to_thread(worktrees.is_unfilled, record.path)
            notes += await in_own_thread(worktrees.check_out, own, record.path, tree)
        tree.checked_out = True
        if fresh and tree.uncommitted:
            tree.uncommitted = False
            notes.append(f"{record.path} was gone, so its branch is checked out again, without the uncommitted files")
        if tree.copies is None:
            tree.copies, skipped = await in_own_thread(copy_ignored, git.at(record.path), tree.root, preparation.copy)
            notes += skipped
        if "setup" in preparation.commands and not tree.set_up:
            try:
                await self._set_up(record, origin, tell, "no session was started")
            except ByreError as error:
                if error.code != "forbidden":
                    raise
                notes.append(str(error))
            finally:
                if fresh:
                    await in_own_thread(self._record_baseline, record.path, tree, began)
        elif fresh and await asyncio.to_thread(os.path.exists, f"{record.path}/.gitmodules"):
            notes.append(
                "its submodules are not checked out; `git submodule update --init` as set-up command does that"
            )
        if fresh and not tree.set_up:
            await in_own_thread(self._record_baseline, record.path, tree, began)
        if tree.discarded:
            await in_own_thread(discarding.restore_ignored, record.path, trash)
            await self.trash.empty(record)
            self.cleanup.changes.refresh_soon(record)
        self.workspaces.save(record)
        return notes

    async def _set_up(self, record: WorkspaceRecord, origin: Origin | None, tell: Tell, consequence: str) -> None:
        assert record.worktree
        if (finished := await self.setups.run(record, "setup", origin, tell)) and finished.status:
            raise ByreError("failed", f"the set-up command {finished.how}, so {consequence}. {finished.details}")
        record.worktree.set_up = True

    async def set_up_waiting(self, root: str, origin: Origin | None, tell: Tell) -> list[str]:
        """In the worktrees in use that were made before the command was trusted. Returns notes for the user."""
        notes = []
        for record in self.workspaces:
            if (
                (tree := record.worktree)
                and tree.root == root
                and not tree.set_up
                and self.workspaces.occupants(record)
            ):
                with self.workspaces.hold(record, "its worktree is being set up"):
                    async with self.workspaces.lock(record):
                        if tree.set_up or not record.is_listed:
                            continue
                        try:
                            await self._set_up(record, origin, tell, f"{record.path} is not set up")
                            notes.append(f"ran the set-up command in {record.path}")
                        except ByreError as error:
                            notes.append(str(error))
                        self.workspaces.save(record)
        return notes

    def _record_baseline(self, folder: str, tree: Worktree, began: int) -> None:
        """Record the state before any work. The ignored files that exist now can be made again, so they are no loss."""
        tree.copies = {path: digest(f"{folder}/{path}") or "" for path in tree.copies or {}}
        tree.ready_at = (began, _file_system_time(self.home.worktrees))


def _uncommitted(git: Git) -> set[str]:
    with suppress(ByreError):
        return read_status(git).paths
    return set()


def _file_system_time(folder: str) -> int:
    """The time by the clock that stamps files, which can differ from the system clock."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            return os.fstat(file.fileno()).st_ctime_ns
    except OSError as error:
        raise ByreError("failed", f"cannot write in {folder}: {error.strerror}") from None
