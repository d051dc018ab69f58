"""A session's work: showing it, and merging it into its base."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from byre.api.origin import Origin
from byre.api.workspaces import Diff, Merge, Merged, ShowDiff
from byre.core.callers import origin_of
from byre.core.session import Session
from byre.git import work
from byre.git.merging import Trial
from byre.git.program import Git, legible
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord, is_within, short_name
from byre.runs.run import Run
from byre.runs.runs import Runs
from byre.system.paths import Home
from byre.workspaces.changes import ChangeTracker, Site
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.git_access import git_for, in_own_thread, locked
from byre.workspaces.merging import Merger, check_folder
from byre.workspaces.workspaces import Workspaces


class Review:
    def __init__(
        self, home: Home, workspaces: Workspaces, changes: ChangeTracker, cleanup: WorktreeCleanup, runs: Runs
    ) -> None:
        self._runs = runs
        self._home = home
        self._workspaces = workspaces
        self._changes = changes
        self._cleanup = cleanup

    async def _workspace_of(self, session: Session) -> WorkspaceRecord:
        return session.workspace or self._workspaces.around(await self._workspaces.locate(session.shown.cwd))

    async def _enter(self, session: Session, record: WorkspaceRecord, origin: Origin) -> tuple[Site, Git]:
        if (site := await self._changes.find_site(record, origin)) is None:
            raise ByreError(
                "invalid", f"{session.name!r} works in {session.shown.cwd}, which is not in a git repository"
            )
        git = await git_for(self._home, site.top, origin)
        is_there = record.is_listed and await asyncio.to_thread(os.path.isdir, site.top)
        return site, git if is_there else git.inside(site.repository)

    async def diff(self, session: Session, wanted: ShowDiff) -> Diff:
        record = await self._workspace_of(session)
        site, git = await self._enter(session, record, origin_of(session, wanted.origin))
        work.require_inside(git, wanted.paths)
        async with self._changes.scratch(git, site) as scratch:
            if earlier := await in_own_thread(_again, scratch.git, wanted):
                return earlier
            before = record.changes
            found = await self._changes.look(scratch, site, record)
            if record.changes != before:
                self._changes.look_soon(record)
            if not wanted.range:
                return await in_own_thread(
                    lambda: _with_text(scratch.git, _summary(scratch.git, found, wanted), wanted)
                )
            # It had been cleared away, and is back now unless the work has changed.
            if earlier := await in_own_thread(_again, scratch.git, wanted):
                return earlier
            raise ByreError("not_found", "byre has no diff with that range; ask again without one")

    async def merge(self, session: Session, wanted: Merge) -> Merged:
        record, origin = await self._workspace_of(session), origin_of(session, wanted.origin)
        if wanted.close:
            session.require_own("close")
        self._require_finished(record, wanted)
        with self._workspaces.hold(record, "its work is being merged") as was_used:
            async with self._workspaces.lock(record):
                self._require_finished(record, wanted)
                trial, commit, notes = await self._merge(session, record, origin, wanted, was_used)
            # A session that waited for the lock to be woken for a message goes first, and so is not closed.
            async with self._workspaces.lock(record):
                deleted = await self._cleanup.drop_merged_branch(record, origin)
            if wanted.close:
                if why := _at_stake(session, self._runs.live(session)) or (
                    was_used() and "it was used during the merge"
                ):
                    notes.append(f"did not close {session.name}: {why}; `byre close` would close it anyway")
                else:
                    notes += await self._cleanup.close(session, wanted.origin)
        notes += [deleted] if deleted else []
        return Merged(session=session.shown, into=trial.into, commit=commit, files=trial.files, notes=notes)

    def _require_finished(self, record: WorkspaceRecord, wanted: Merge) -> None:
        """Without --commit or --close, only what the agent has committed is merged, and the agent goes on."""
        for other in self._workspaces.writers(record) if wanted.commit or wanted.close else ():
            if other.is_busy:
                why = "is in the middle of a turn" if other.is_working else "has messages queued"
                raise ByreError("busy", f"nothing was merged: {other.name!r} {why}; wait, or interrupt it")

    async def _merge(
        self, session: Session, record: WorkspaceRecord, origin: Origin, wanted: Merge, was_used: Callable[[], bool]
    ) -> tuple[Trial, str | None, list[str]]:
        site, git = await self._enter(session, record, origin)
        notes = await check_folder(session, record, wanted)
        async with locked(git, site.top) as alone, self._changes.scratch(git, site) as scratch:
            found = await self._changes.look(scratch, site, record)
            if was_used() and (wanted.commit or wanted.close):
                raise ByreError("busy", f"nothing was merged: {session.name!r} has just been used; try again")
            trial, commit = await Merger(session, record, site, wanted, scratch.git, was_used).run(alone, found)
            self._workspaces.save(record)
            with suppress(ByreError):
                await self._changes.look(scratch, site, record)
        self._changes.merged(site, record)
        return trial, commit, notes


def _at_stake(session: Session, run: Run | None) -> str | None:
    """What closing would cut off. A session that is only a command is not spared for running it."""
    return run.at_stake() if run and (session.holds_agent or run.agent.is_shell) else session.why_busy


def _again(scratch: Git, wanted: ShowDiff) -> Diff | None:
    """The range that an earlier answer named, if that is wanted and is still stored."""
    if not (wanted.range and work.has_range(scratch, wanted.range)):
        return None
    old, _, new = wanted.range.partition("..")
    files = work.changed_files(scratch, old, new, wanted.paths)
    return _with_text(scratch, Diff(range=wanted.range, files=files), wanted)


def _summary(scratch: Git, found: Work, wanted: ShowDiff) -> Diff:
    status, conflicts = found.snapshot.status, list[str]()
    with suppress(ByreError):
        conflicts = work.clashes_with_base(scratch, found)
    work.require_known(scratch, found, wanted.paths)
    paths = [os.path.normpath(os.path.join(scratch.folder, path)) for path in wanted.paths]
    return Diff(
        branch=status.branch and legible(status.branch),
        base=legible(short_name(found.base)) if found.base else "HEAD",
        mergeable=found.base is not None,
        uncommitted=len(status.paths - {file.old_path for file in found.files}),
        conflicts=conflicts,
        range=f"{found.fork}..{found.snapshot.commit}",
        files=[
            file
            for file in found.files
            if not paths or any(is_within(f"{scratch.folder}/{file.path}", p) for p in paths)
        ],
    )


def _with_text(scratch: Git, diff: Diff, wanted: ShowDiff) -> Diff:
    if wanted.format == "none":
        return diff
    old, _, new = diff.range.partition("..")
    options = ["--color=always" if wanted.colour else "--no-color"]
    options += [f"--stat={wanted.width}"] * (wanted.format == "stat")
    text, truncated = work.render(scratch, old, new, wanted.paths, options, wanted.limit, plain=not wanted.raw)
    if wanted.raw:
        return replace(diff, data=text, truncated=truncated)
    return replace(diff, text=text.decode(errors="replace"), truncated=truncated)
