"""Giving a session a worktree. Each step is on record before it is taken, so that a retry goes on from there."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from msgspec import Struct, field

from byre.api.origin import Origin
from byre.config.repository import FILE
from byre.core.callers import Tell, environment_of
from byre.core.session import Session
from byre.git import worktrees
from byre.git.choosing import Task, choose
from byre.git.copies import copy_ignored, digest
from byre.git.program import Git, some
from byre.git.status import read_status
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord, is_within, short_name
from byre.store.journal import Journal
from byre.system.paths import Home
from byre.system.tasks import TaskGroup
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.git_access import git_for, git_inside, in_own_thread, locked
from byre.workspaces.repointing import Repointer
from byre.workspaces.setup import Setups
from byre.workspaces.workspaces import Workspaces

_MOST_TASKS = 50


class Provided(Struct):
    cwd: str
    notes: list[str] = field(default_factory=list)


class Worktrees:
    def __init__(
        self,
        home: Home,
        journal: Journal,
        workspaces: Workspaces,
        setups: Setups,
        cleanup: WorktreeCleanup,
        tasks: TaskGroup,
    ) -> None:
        self._tasks = tasks
        self._home = home
        self._journal = journal
        self._workspaces = workspaces
        self._setups = setups
        self._cleanup = cleanup
        self._repointer = Repointer(home, workspaces)
        self._choosing = asyncio.Lock()

    @asynccontextmanager
    async def provide(self, task: Task, folder: str, origin: Origin, tell: Tell) -> AsyncIterator[Provided]:
        """The folder to start in. If the start is refused, a worktree that was made for it is taken back."""
        spot = await self._workspaces.existing(folder)
        git = await git_for(self._home, spot.path, origin)
        await self._setups.describe(git)  # Broken settings are refused before anything is made.
        record, source, reused = await self._choose(git, task, origin)
        tree = record.worktree
        assert tree
        provided = Provided(record.path)
        async with self._workspaces.lock(record):
            try:
                left_behind = self._tasks.spawn(in_own_thread(_uncommitted, git.at(source)))
                provided.notes += await self._prepare(record, git, origin, tell)
                if reused:
                    provided.notes.append(f"the same task had the worktree {record.path}, so it goes on there")
                elif not tree.made:
                    provided.notes.append(f"adopted the leftover worktree {record.path}, which byre will never remove")
                elif paths := await left_behind:
                    provided.notes.append(f"uncommitted changes stay behind in {source}: {some(paths, 5)}")
                if not reused and not tree.base.startswith("refs/") and not task.base:
                    provided.notes.append(
                        f"HEAD is detached, so its base is {short_name(tree.base)}: merging needs --into"
                    )
                inner = record.path + (spot.path[len(source) :] if is_within(spot.path, source) else "")
                provided.cwd = inner if await asyncio.to_thread(os.path.isdir, inner) else record.path
                yield provided
            except ByreError as error:
                if not reused and not (removal := await self._cleanup.remove_worktree(record, origin)).removed:
                    raise ByreError(error.code, f"{error}\n{removal.note}") from None
                raise

    async def _choose(self, git: Git, task: Task, origin: Origin) -> tuple[WorkspaceRecord, str, bool]:
        """The workspace, the checkout that it was asked from, and whether it has been worked in."""
        async with self._choosing:
            for record in list(self._workspaces):
                if (tree := record.worktree) and (tree.branch == task.branch or task.task_digest in tree.tasks):
                    await self._repointer.follow(record, origin)
            records = {record.path: record for record in self._workspaces.ever() if record.worktree}
            known = {path: record.worktree for path, record in records.items() if record.worktree}
            same = (path for path, tree in known.items() if task.task_digest in tree.tasks)
            occupied = {path for path in same if self._workspaces.occupants(records[path])}
            choice = await in_own_thread(choose, git, task, self._home.worktrees, known, occupied)
            self._workspaces.around(await self._workspaces.locate(choice.worktree.root))
            record = records.get(choice.path) or self._workspaces.at(choice.path) or self._workspaces.blank(choice.path)
            tree = choice.worktree
            reused = tree is record.worktree and (tree.removed or bool(self._workspaces.members(record)))
            record.worktree = tree
            tree.tasks = list(dict.fromkeys([*task.digests, *tree.tasks]))[:_MOST_TASKS]
            return self._workspaces.save(record), choice.source, reused

    @asynccontextmanager
    async def kept_for(
        self, session: Session, origin: Origin | None, tell: Tell, is_wanted: Callable[[], bool]
    ) -> AsyncIterator[None]:
        """While a session is started again. If its worktree has gone, its branch is checked out anew.

        `is_wanted` is asked once the workspace is free, since a merge may have closed the session meanwhile.
        """
        record = session.workspace
        if session.is_running or record is None or (tree := record.worktree) is None:
            yield
            return
        async with self._workspaces.lock(record):
            await self._repointer.follow(record, origin)
            if is_wanted() and (tree.removed or not await asyncio.to_thread(os.path.isdir, record.path)):
                git = await git_inside(self._home, tree.repository, origin)
                try:
                    for note in await self._prepare(record, git, origin, tell):
                        tell("warning", note)
                except ByreError:
                    await self._cleanup.remove_worktree(record, origin)
                    raise
            yield

    async def _prepare(self, record: WorkspaceRecord, git: Git, origin: Origin | None, tell: Tell) -> list[str]:
        tree = record.worktree
        assert tree
        there, env = git.at(record.path), await environment_of(origin)
        preparation = await self._setups.preparation(tree.root)
        if not await asyncio.to_thread(os.path.exists, f"{record.path}/.git"):
            tree.made, tree.checked_out, tree.copies, tree.set_up = True, False, None, False
        tree.removed = False
        self._workspaces.save(record)
        if not await self._journal.committed():
            raise ByreError("failed", f"no worktree was made, because byre {self._journal.failure}; free some space")

        async with locked(git.inside(tree.repository), record.path) as own:
            began = await asyncio.to_thread(_now, self._home.worktrees)
            async with locked(own, tree.repository) as alone:
                await in_own_thread(worktrees.register, alone, record.path, tree)
            fresh = await asyncio.to_thread(worktrees.is_unfilled, record.path)
            notes = await in_own_thread(worktrees.check_out, own, record.path, tree)
        tree.checked_out = True
        if fresh and tree.uncommitted:
            tree.uncommitted = False
            notes.append(f"{record.path} was gone, so its branch is checked out again, without the uncommitted files")
        if tree.copies is None:
            tree.copies, skipped = await in_own_thread(copy_ignored, there, tree.root, preparation.copy)
            notes += skipped
        if preparation.setup and not tree.set_up:
            if await self._setups.may_run(tree.root, preparation):
                try:
                    await self._setups.run(record, preparation.setup, _for_setup(git, env), git.umask, tell)
                finally:
                    if fresh:
                        await in_own_thread(self._note_ready, record, began)
                tree.set_up = True
            else:
                notes.append(
                    f"did not run the set-up command in {FILE}, `{preparation.setup}`; "
                    f"`byre workspace trust {shlex.quote(tree.root)}` allows it"
                )
        elif fresh and await asyncio.to_thread(os.path.exists, f"{record.path}/.gitmodules"):
            notes.append(
                "its submodules are not checked out; `git submodule update --init` as set-up command does that"
            )
        if fresh and not tree.set_up:
            await in_own_thread(self._note_ready, record, began)
        self._workspaces.save(record)
        return notes

    def _note_ready(self, record: WorkspaceRecord, began: int) -> None:
        """Nobody has worked in it yet, so whatever ignored files it has now can be made again."""
        tree = record.worktree
        assert tree
        tree.copies = {path: digest(f"{record.path}/{path}") or "" for path in tree.copies or {}}
        tree.ready_at = (began, _now(self._home.worktrees))


def _for_setup(git: Git, env: Mapping[str, str]) -> dict[str, str]:
    """The client's environment, less what would point git at the source."""
    return {name: value for name, value in env.items() if name in git.env}


def _uncommitted(git: Git) -> set[str]:
    with suppress(ByreError):
        return read_status(git).paths
    return set()


def _now(folder: str) -> int:
    """By the clock that stamps files, which is not the system's."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            return os.fstat(file.fileno()).st_ctime_ns
    except OSError as error:
        raise ByreError("failed", f"cannot write in {folder}: {error.strerror}") from None
