"""Removes worktrees and workspaces. It never deletes work that exists nowhere else, or a folder of the user's."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from byre.api.origin import Origin
from byre.api.workspaces import Removal
from byre.core.callers import ignore_progress, login_origin, origin_of
from byre.core.session import Session
from byre.git import discarding, worktrees
from byre.git.losses import Loss
from byre.git.program import Git, legible
from byre.git.repository import HEADS, checkout_at
from byre.model.errors import ByreError
from byre.model.workspace import Changes, WorkspaceRecord, Worktree, is_within
from byre.runs.runs import Runs
from byre.system import processes
from byre.system.paths import Home
from byre.workspaces.changes import ChangeTracker
from byre.workspaces.git_access import git_inside, in_own_thread, is_folder, locked
from byre.workspaces.repointing import Repointer
from byre.workspaces.setup import Setups
from byre.workspaces.trash import KEPT_DAYS, Trash
from byre.workspaces.workspaces import Workspaces


class WorktreeCleanup(Struct):
    home: Home
    workspaces: Workspaces
    setups: Setups
    runs: Runs
    changes: ChangeTracker
    trash: Trash

    async def close(self, session: Session, origin: Origin | None = None, *, discard: bool = False) -> list[str]:
        """Close a session, and say what became of its worktree."""
        origin, record = origin_of(session, origin), session.workspace
        folders = [folder] if session.shown.pid and (folder := processes.folder(session.shown.pid)) else []
        closing = [session, *(each for each in self.runs.registry.owned_by(session) if self._goes_with_owner(each))]
        if discard:
            await self._require_discardable(session.name, record, closing, origin)
        await self.close_all(closing)
        owner = self.runs.registry.get(session.record.owner or "")
        if record is None or record.worktree is None or (owner and not owner.shown.closed):
            return []
        async with self.workspaces.lock(record):
            await Repointer(self.home, self.workspaces).follow(record, origin, folders)
            if discard:
                return [await self._discard(record, origin)]
            notes = [(await self.remove_worktree(record, origin)).note] if record.is_listed else []
            if record.is_listed or record.changes:
                await self.changes.rescan(record)
            return notes

    def _goes_with_owner(self, session: Session) -> bool:
        """A service does. So does a shell, unless somebody is in the middle of something there."""
        run = self.runs.live(session)
        return bool(session.record.service) or not (run and run.at_stake())

    async def _require_discardable(
        self, name: str, record: WorkspaceRecord | None, closing: list[Session], origin: Origin | None
    ) -> None:
        if not (record and (tree := record.worktree)):
            raise ByreError(
                "invalid",
                f"nothing was discarded: {name!r} is in none of byre's worktrees",
                "`byre undo` takes turns back",
            )
        if others := [each for each in self.workspaces.occupants(record) if each not in closing]:
            way_out = f"`byre workspace remove {record.id} --close --discard` closes them all"
            raise ByreError("conflict", f"nothing was discarded: {_names(others)} still in {record.path}", way_out)
        await Repointer(self.home, self.workspaces).follow(record, origin)
        git = await git_inside(self.home, tree.repository, origin)
        await in_own_thread(discarding.require_discardable, git, record.path, tree)

    async def _discard(self, record: WorkspaceRecord, origin: Origin | None) -> str:
        """The caller holds the workspace's lock."""
        tree = record.worktree
        assert tree
        await self._require_discardable(record.name, record, [], origin)
        await self.setups.stop(tree)
        failure = await self._tear_down(record, origin)
        git = await git_inside(self.home, tree.repository, origin)
        rescued = await self.setups.sandboxes.rescue(record.path, origin, insists=True)
        kept = await self.trash.put(git, record, is_a_base=self._is_a_base(tree))
        await self.setups.sandboxes.empty(record.path)
        branch = f"; kept the branch {tree.branch}, which {kept}" if kept else f" and the branch {tree.branch}"
        sessions = [session for session in self.workspaces.members(record) if not session.record.owner]
        way_back = f"`byre resume {sessions[-1].id}` brings" if sessions else f"{self.trash.folder(record)} holds"
        note = f"discarded the worktree {record.path}{branch}. For {KEPT_DAYS} days, {way_back} it"
        return note + " back" * bool(sessions) + "".join(f"\n{each}" for each in (failure, *rescued) if each)

    async def _tear_down(self, record: WorkspaceRecord, origin: Origin | None) -> ByreError | None:
        """Returns why it did not run or has failed, if so."""
        if not (record.is_listed and await is_folder(record.path)):
            return None
        try:
            finished = await self.setups.run(record, "teardown", origin, ignore_progress)
        except ByreError as error:
            return error
        if finished and finished.status:
            return ByreError("failed", f"the teardown command {finished.how}. {finished.details}")
        return None

    async def remove_worktree(
        self, record: WorkspaceRecord, origin: Origin | None, *, ignored: bool = False, dry_run: bool = False
    ) -> Removal:
        """The caller holds the workspace's lock."""
        tree = record.worktree
        assert tree
        shown, reasons, branch_note, skipped = record.describe(), [], "", None
        exists, rescued = await is_folder(record.path), []
        if occupants := self.workspaces.occupants(record):
            reasons = [Loss(f"{_names(occupants)} still in it")]
        elif tree.discarded:
            reasons = [
                Loss("it is only half discarded or half back; resuming its session or discarding it finishes that")
            ]
        else:
            try:
                if not dry_run:
                    await self.setups.stop(tree)
                    rescued = await self.setups.sandboxes.rescue(record.path, origin)
                preparation = await self.setups.commands.preparation(tree.root)
                disposable = ["*"] if ignored else preparation.disposable
                git = await git_inside(self.home, tree.repository, origin)
                # Only a worktree that is about to go is torn down.
                if "teardown" in preparation.commands and not dry_run:
                    reasons, _ = await self._remove(git, record, disposable, dry_run=True)
                    skipped = None if reasons else await self._tear_down(record, origin)
                    if skipped and skipped.code == "failed":
                        raise skipped
                if not reasons:
                    reasons, branch_note = await self._remove(git, record, disposable, dry_run)
            except ByreError as error:
                reasons = [Loss(error.cause)]
        if reasons:
            note = f"kept the worktree {record.path}: {'; '.join(loss.reason for loss in reasons)}"
            if any(loss.is_ignored_files for loss in reasons):
                note += f". `byre workspace remove {record.id} --ignored` lets those go"
            return Removal(shown, False, "; ".join([note, *rescued]))
        if dry_run:
            return Removal(shown, True, f"would remove the worktree {record.path}")
        tree.removed, tree.uncommitted = True, False
        await self.setups.sandboxes.empty(record.path)
        record.changes = (record.changes or Changes(0, 0, 0)) if branch_note else None
        if branch_note or self.workspaces.members(record):
            self.workspaces.save(record)
        else:
            self.workspaces.drop(record)
        gone = "" if exists else " (its folder was gone already)"
        note = f"removed the worktree {record.path}{gone}{branch_note or ' and its branch'}"
        return Removal(shown, True, note + "".join(f"; {each}" for each in (skipped, *rescued) if each))

    async def drop_merged_branch(self, record: WorkspaceRecord, origin: Origin | None) -> str | None:
        """For a worktree that was removed before its branch was merged. The caller holds the workspace's lock."""
        tree = record.worktree
        if not (tree and tree.removed) or tree.discarded:
            return None

        def delete(git: Git) -> bool:
            exists = git.commit_of(HEADS + tree.branch) is not None
            return exists and not worktrees.delete_merged_branch(git, tree, is_a_base=self._is_a_base(tree))

        with suppress(ByreError):
            async with locked(await git_inside(self.home, tree.repository, origin), tree.repository) as locked_git:
                if await in_own_thread(delete, locked_git):
                    record.changes = None
                    self.workspaces.save(record)
                    return f"deleted the branch {tree.branch}, which is merged"
        return None

    def _is_a_base(self, tree: Worktree) -> bool:
        """Whether its branch is the base of a worktree that exists, or whose branch still has work."""
        others = (other.worktree for other in self.workspaces.all_records() if other.is_listed or other.changes)
        return any(o and (o.repository, o.base) == (tree.repository, HEADS + tree.branch) for o in others)

    async def _remove(
        self, git: Git, record: WorkspaceRecord, disposable: Sequence[str], dry_run: bool
    ) -> tuple[list[Loss], str]:
        """The reasons to keep the worktree, or else a note on any branch that was kept."""
        tree = record.worktree
        assert tree
        if not await is_folder(tree.repository):
            loss = Loss(f"its repository, {tree.repository}, is gone")
            return [loss] if await is_folder(record.path) else [], ""
        if dry_run:
            return await in_own_thread(worktrees.reasons_to_keep, git, record.path, tree, disposable), ""

        def remove(locked_git: Git) -> tuple[list[Loss], str]:
            found = checkout_at(locked_git, record.path)
            if reasons := worktrees.remove(locked_git, record.path, tree, disposable):
                return reasons, ""
            with suppress(OSError):
                if is_within(project := os.path.dirname(record.path), os.path.realpath(self.home.worktrees)):
                    os.rmdir(project)
            kept = {tree.branch: worktrees.delete_merged_branch(locked_git, tree, is_a_base=self._is_a_base(tree))}
            if found and found.branch not in (None, tree.branch):  # The agent made a branch of its own.
                tree.branch, tree.made_branch = legible(found.branch or ""), False
                kept[tree.branch] = worktrees.delete_merged_branch(locked_git, tree, is_a_base=True)
            return [], "".join(f"; kept the branch {name}, which {why}" for name, why in kept.items() if why)

        async with locked(git, record.path) as own, locked(own, tree.repository) as locked_git:
            return await in_own_thread(remove, locked_git)

    async def remove(
        self, record: WorkspaceRecord, origin: Origin | None, *, close: bool, ignored: bool, discard: bool
    ) -> Removal:
        async with self.workspaces.lock(record):
            if (sessions := self._open_sessions(record)) and not close:
                raise ByreError("conflict", f"{_names(sessions)} still in {record.name}", "--close closes them first")
            await Repointer(self.home, self.workspaces).follow(record, origin)
            if discard:
                await self._require_discardable(record.name, record, sessions, origin)
            await self.close_all(sessions)
            if discard:
                return Removal(record.describe(), True, await self._discard(record, origin))
            if record.worktree and record.worktree.made:
                if not (removal := await self.remove_worktree(record, origin, ignored=ignored)).removed:
                    raise ByreError("conflict", removal.note)
                return removal
            self.workspaces.drop(record)
            return Removal(record.describe(), True, f"forgot {record.name}; {record.path} is untouched")

    async def prune(self, origin: Origin | None, dry_run: bool) -> list[Removal]:
        removals, origin = [], await login_origin(origin)
        for record in self.workspaces.all_records():
            if not (lock := self.workspaces.lock(record)).locked():
                async with lock:
                    if removal := await self._prune(record, origin, dry_run):
                        removals.append(removal)
        return removals

    async def _prune(self, record: WorkspaceRecord, origin: Origin, dry_run: bool) -> Removal | None:
        if not record.is_listed:
            note = None if dry_run or not record.changes else await self.drop_merged_branch(record, origin)
            is_discarded = record.worktree and record.worktree.discarded
            if not (dry_run or record.changes or is_discarded or self.workspaces.members(record)):
                self.workspaces.drop(record)
            return Removal(record.describe(), True, note) if note else None
        await Repointer(self.home, self.workspaces).follow(record, origin)
        is_gone = not await is_folder(record.path)
        if record.worktree and (is_gone or not self.workspaces.occupants(record)):
            return await self.remove_worktree(record, origin, dry_run=dry_run)
        if not is_gone or self._open_sessions(record):
            return None
        if not dry_run:
            self.workspaces.drop(record)
        verb = "would forget" if dry_run else "forgot"
        return Removal(record.describe(), True, f"{verb} {record.name}, since {record.path} is gone")

    def _open_sessions(self, record: WorkspaceRecord) -> list[Session]:
        return [session for session in self.workspaces.members(record) if session.state != "ended"]

    async def close_all(self, sessions: list[Session]) -> None:
        for session in sessions:
            session.require_own("close")
        await asyncio.gather(*map(self.runs.close, sessions))


def _names(sessions: list[Session]) -> str:
    more = f" and {len(sessions) - 5} more" * (len(sessions) > 5)
    return ", ".join(session.name for session in sessions[:5]) + more + (" is" if len(sessions) == 1 else " are")
