"""A session's work: showing it, and merging it into its base."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from byre.api.origin import Origin
from byre.api.workspaces import Diff, Merge, Merged, ShowDiff
from byre.core.callers import Tell, origin_of
from byre.core.session import Session, SessionSignal
from byre.core.signals import Signals
from byre.git import committing, trial_merge, work
from byre.git.program import Git, legible
from byre.git.trial_merge import TrialMerge
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord, is_within, short_name
from byre.runs.run import Run
from byre.runs.runs import Runs
from byre.system.paths import Home
from byre.workspaces.changes import ChangeTracker, CheckoutRef
from byre.workspaces.checks import Checks
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.commands import places_of
from byre.workspaces.git_access import git_for, in_own_thread, is_folder, locked
from byre.workspaces.merging import Merger, check_folder, title_of
from byre.workspaces.workspaces import Workspaces


class WorkMerged(SessionSignal, frozen=True):
    into: str


class Review(Struct):
    home: Home
    workspaces: Workspaces
    changes: ChangeTracker
    cleanup: WorktreeCleanup
    runs: Runs
    checks: Checks
    signals: Signals
    _turns: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def git_in(self, session: Session, record: WorkspaceRecord, origin: Origin) -> tuple[CheckoutRef, Git]:
        if (checkout := await self.changes.find_checkout(record, origin)) is None:
            raise ByreError(
                "invalid", f"{session.name!r} works in {session.shown.cwd}, which is not in a git repository"
            )
        git = await git_for(self.home, checkout.top, origin)
        exists = record.is_listed and await is_folder(checkout.top)
        return checkout, git if exists else git.inside(checkout.repository)

    @asynccontextmanager
    async def scratch_of(self, session: Session, origin: Origin | None) -> AsyncIterator[Git]:
        checkout, git = await self.git_in(session, await self.workspaces.of(session), origin_of(session, origin))
        async with self.changes.stores.open(git, checkout.repository) as scratch:
            yield scratch.git

    async def diff(self, session: Session, wanted: ShowDiff) -> Diff:
        record = await self.workspaces.of(session)
        checkout, git = await self.git_in(session, record, origin_of(session, wanted.origin))
        work.require_inside(git, wanted.paths)
        async with self.changes.stores.open(git, checkout.repository) as scratch:
            if earlier := await in_own_thread(_stored_diff, scratch.git, wanted):
                return earlier
            found = await self.changes.scan(scratch, checkout, record)
            self.changes.compare_if_new(checkout, record, found)
            if not wanted.range:
                return await in_own_thread(_current_diff, scratch.git, found, wanted)
            # The range's snapshot had been deleted. The scan recreated it, unless the work has changed.
            if earlier := await in_own_thread(_stored_diff, scratch.git, wanted):
                return earlier
            raise ByreError("not_found", "byre has no diff with that range; ask again without one")

    async def merge(self, session: Session, wanted: Merge, tell: Tell) -> Merged:
        record, origin = await self.workspaces.of(session), origin_of(session, wanted.origin)
        if wanted.close:
            session.require_own("close")
        self._require_finished(record, wanted)
        with self.workspaces.hold(record, "its work is being merged") as was_used:
            async with self.workspaces.lock(record):
                self._require_finished(record, wanted)
                trial, commit, notes = await self._merge(session, record, origin, wanted, was_used, tell)
            if not record.has_unmerged_work:
                self.signals.emit(WorkMerged(session, trial.into))
            # Retaking the lock lets a session that waits to be woken for a message go first, so it is not closed.
            async with self.workspaces.lock(record):
                deleted = await self.cleanup.drop_merged_branch(record, origin)
            if wanted.close:
                at_stake = _why_keep_open(session, self.runs.live(session))
                if why := at_stake or (was_used() and "it was used during the merge"):
                    notes.append(f"did not close {session.name}: {why}; you can still close it")
                else:
                    notes += await self.cleanup.close(session, wanted.origin)
        notes += [deleted] if deleted else []
        return Merged(session=session.shown, into=trial.into, commit=commit, files=trial.files, notes=notes)

    async def commit(self, session: Session, origin: Origin) -> str:
        """All of its work, as a commit on its branch."""
        record = await self.workspaces.of(session)
        with self.workspaces.hold(record, "its work is being committed"):
            async with self.workspaces.lock(record):
                checkout, git = await self.git_in(session, record, origin)
                async with (
                    locked(git, checkout.top) as own,
                    self.changes.stores.open(git, checkout.repository) as scratch,
                ):
                    found = await self.changes.scan(scratch, checkout, record)
                    if not found.snapshot.status.paths:
                        return found.snapshot.commit
                    own = await self.checks.sandboxes.with_hooks(own, places_of(record)[0], session, record)
                    try:
                        await in_own_thread(trial_merge.require_committable, own, found, True)
                        return (await in_own_thread(committing.commit_all, own, found.snapshot, title_of(session))).head
                    except ByreError as error:
                        why = error.cause.removeprefix("nothing was merged: ")
                        raise error.reworded(f"the work of {session.name} cannot be committed: {why}") from None

    def _require_finished(self, record: WorkspaceRecord, wanted: Merge) -> None:
        """Without --commit or --close, only what the agent has committed is merged, and the agent goes on."""
        for other in self.workspaces.writers(record) if wanted.commit or wanted.close else ():
            if other.is_busy:
                why = "is in the middle of a turn" if other.is_working else "has messages queued"
                raise ByreError("busy", f"nothing was merged: {other.name!r} {why}; wait, or interrupt it")

    async def _merge(
        self,
        session: Session,
        record: WorkspaceRecord,
        origin: Origin,
        wanted: Merge,
        was_used: Callable[[], bool],
        tell: Tell,
    ) -> tuple[TrialMerge, str | None, list[str]]:
        checkout, git = await self.git_in(session, record, origin)
        notes = await check_folder(session, record, wanted)
        async with (
            locked(git, checkout.top) as exclusive,
            self.changes.stores.open(git, checkout.repository) as scratch,
        ):
            found = await self.changes.scan(scratch, checkout, record)
            if was_used() and (wanted.commit or wanted.close):
                raise ByreError("busy", f"nothing was merged: {session.name!r} has just been used; try again")
            commands = (await self.checks.commands.preparation(places_of(record)[0])).commands
            has_check = "check" in commands or (record.worktree and record.worktree.check)
            check = partial(self.checks.before_merge, session, record, tell) if wanted.check and has_check else None
            merger = Merger(session, record, checkout, wanted, scratch.git, was_used, check, self._turns)
            root = record.worktree.root if record.worktree else checkout.top
            trial, commit = await merger.run(
                await self.checks.sandboxes.with_hooks(exclusive, root, session, record), found
            )
            self.workspaces.save(record)
            with suppress(ByreError):
                await self.changes.scan(scratch, checkout, record)
        self.changes.note_merge(checkout, record)
        return trial, commit, notes


def _why_keep_open(session: Session, run: Run | None) -> str | None:
    """What closing would interrupt. A plain command that is merely running does not count."""
    return run.at_stake() if run and (session.holds_agent or run.agent.is_shell) else session.why_busy


def _stored_diff(scratch: Git, wanted: ShowDiff) -> Diff | None:
    """The diff of the range that the caller names, if its snapshots are still stored."""
    if not (wanted.range and work.has_range(scratch, wanted.range)):
        return None
    old, _, new = wanted.range.partition("..")
    files = work.changed_files(scratch, old, new, wanted.paths)
    return with_text(scratch, Diff(range=wanted.range, files=files), wanted)


def _current_diff(scratch: Git, found: Work, wanted: ShowDiff) -> Diff:
    status, conflicts = found.snapshot.status, list[str]()
    with suppress(ByreError):
        conflicts = work.conflicts_with_base(scratch, found)
    work.require_known(scratch, found, wanted.paths)
    paths = [os.path.normpath(os.path.join(scratch.folder, path)) for path in wanted.paths]
    files = [f for f in found.files if not paths or any(is_within(f"{scratch.folder}/{f.path}", p) for p in paths)]
    diff = Diff(
        branch=status.branch and legible(status.branch),
        base=legible(short_name(found.base)) if found.base else "HEAD",
        mergeable=found.base is not None,
        uncommitted=len(status.paths - {file.old_path for file in found.files}),
        conflicts=conflicts,
        range=f"{found.fork}..{found.snapshot.commit}",
        files=files,
    )
    return with_text(scratch, diff, wanted)


def with_text(scratch: Git, diff: Diff, wanted: ShowDiff) -> Diff:
    if wanted.format == "none":
        return diff
    old, _, new = diff.range.partition("..")
    options = ["--color=always" if wanted.colour else "--no-color"]
    options += [f"--stat={wanted.width}"] * (wanted.format == "stat")
    text, truncated = work.render(scratch, old, new, wanted.paths, options, wanted.limit, plain=not wanted.raw)
    if wanted.raw:
        return replace(diff, data=text, truncated=truncated)
    return replace(diff, text=text.decode(errors="replace"), truncated=truncated)
