"""Merges a session's work into its base, exactly as it was scanned, while the session's queue is held."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Awaitable, Callable

from msgspec import Struct

from byre.api.workspaces import Merge
from byre.core.session import Session
from byre.git import committing, merge_commit, trial_merge
from byre.git.program import Git, legible
from byre.git.snapshot import Snapshot, is_as_shown
from byre.git.status import Status
from byre.git.trial_merge import TrialMerge
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.model.workspace import WorkspaceRecord
from byre.workspaces.changes import CheckoutRef
from byre.workspaces.git_access import in_own_thread, is_folder, locked

_MOST_CHECKS = 3


class Merger(Struct, frozen=True):
    """One merge. The caller holds the workspace's lock."""

    session: Session
    record: WorkspaceRecord
    checkout: CheckoutRef
    wanted: Merge
    scratch: Git
    was_used: Callable[[], bool]  # Whether any session has worked in the checkout since the merge began.
    check: Callable[[Git, Snapshot, TrialMerge], Awaitable[None]] | None  # Raises unless the merged result is good.
    turns: defaultdict[str, asyncio.Lock]  # By the target. Merges into one take turns, however long a check takes.

    async def run(self, git: Git, found: Work) -> tuple[TrialMerge, str | None]:
        """What was merged, and the target's new commit."""
        wanted, work, into = self.wanted, found.snapshot, trial_merge.target_of(found, self.wanted.into)
        if wanted.reviewed and not await in_own_thread(is_as_shown, self.scratch, wanted.reviewed, work):
            raise ByreError("conflict", "nothing was merged: the work has changed since it was shown; look again")
        target = f"{into} in {self.checkout.repository}"
        if not git.in_git_folder:
            await in_own_thread(trial_merge.require_committable, git, found, wanted.commit)
        if work.status.paths:
            # The commit's hooks may be slow, so other merges go ahead meanwhile, and this one is tried twice.
            async with locked(git, target):
                await in_own_thread(self._try, git, work, into, commits=True)
            head = await self._commit(git, work)
            work = Snapshot(head, Status(head, work.status.branch))
        committed = work is not found.snapshot
        async with self.turns[target], locked(git, target) as locked_git:
            trial, method = await in_own_thread(self._try, locked_git, work, into, commits=committed)
            if self.check:
                trial, method = await self._until_checked(locked_git, work, trial, committed=committed)
            return await in_own_thread(self._apply, locked_git, work, trial, method)

    async def _until_checked(
        self, git: Git, work: Snapshot, trial: TrialMerge, *, committed: bool
    ) -> tuple[TrialMerge, trial_merge.Method]:
        """A person may commit to the target while the check runs."""
        assert self.check
        for _ in range(_MOST_CHECKS):
            await self.check(git, work, checked := trial)
            trial, method = await in_own_thread(self._try, git, work, trial.into, commits=committed)
            if trial.tip == checked.tip:
                return trial, method
        raise trial_merge.not_merged(f"{trial.into} kept changing while the check ran; try again")

    @property
    def _root(self) -> str:
        return self.record.worktree.root if self.record.worktree else self.checkout.top

    @property
    def _message(self) -> str:
        return self.wanted.message if self.wanted.message and self.wanted.message.strip() else ""

    @property
    def _title(self) -> str:
        return self._message or title_of(self.session)

    def _try(self, git: Git, work: Snapshot, into: str, *, commits: bool) -> tuple[TrialMerge, trial_merge.Method]:
        trial = trial_merge.try_merge(git, self.scratch, work, self.record.worktree, into)
        keeps_message = bool(self._message) and not commits
        method = trial_merge.method_for(git, trial, squash=self.wanted.squash, keeps_message=keeps_message)
        if commits or not (method == "fast-forward" or trial.is_merged):
            trial_merge.require_author(git)
        return trial, method

    async def _commit(self, git: Git, work: Snapshot) -> str:
        committed = await in_own_thread(committing.commit_all, git, work, self._title)
        if committed.altered and self.was_used():
            raise ByreError(
                "busy",
                f"nothing was merged: work went on while a hook changed the commit, {committed.head[:7]}, "
                "which may now hold part of that work; look at it, then merge again",
            )
        return committed.head

    def _apply(
        self, git: Git, work: Snapshot, trial: TrialMerge, method: trial_merge.Method
    ) -> tuple[TrialMerge, str | None]:
        message = self._message or f"Merge branch '{legible(work.status.branch or work.commit[:7])}' into {trial.into}"
        if method == "squash" and not self._message:
            message = trial_merge.squash_message(self.scratch, trial.ours, work.commit, self._title)
        plan = merge_commit.MergePlan(trial, work.commit, method, message, self._root, self.checkout.repository)
        commit, squash = merge_commit.apply_merge(git, plan, tree := self.record.worktree)
        if tree and squash:
            tree.squash = squash
        return trial, commit


def title_of(session: Session) -> str:
    """For a commit of its work."""
    return one_line(session.record.first_prompt or session.record.name or f"Work of {session.name}", 72)


async def check_folder(session: Session, record: WorkspaceRecord, wanted: Merge) -> list[str]:
    """Refuse or warn if the worktree's folder is gone: it may have been moved, with uncommitted work in it."""
    tree = record.worktree
    if not (tree and record.is_listed) or await is_folder(record.path):
        return []
    if wanted.commit or tree.uncommitted:
        raise ByreError(
            "conflict",
            f"nothing was merged: its worktree is no longer in {record.path}, so uncommitted work would be left out",
            f"if it has moved, run `byre workspace repoint {record.id} NEW_FOLDER`. "
            f"If it was deleted, `byre close {shlex.quote(session.name)}` accepts that",
        )
    return [f"its worktree is no longer in {record.path}, so only what is committed on {tree.branch} counts"]
