"""A session's work: showing it, and merging it into its base."""

import asyncio
import os
from contextlib import suppress

from msgspec.structs import replace

from byre.api.workspaces import Diff, Merge, Merged, ShowDiff
from byre.git import merging, work
from byre.git.program import Git, legible
from byre.git.repository import exclusively
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.model.workspace import WorkspaceRecord, short_name
from byre.sessions.comparing import Comparing, Site
from byre.sessions.registry import Entry
from byre.sessions.tidying import Tidying, git_for, origin_of
from byre.sessions.workspaces import Workspaces
from byre.system.paths import Home


class Review:
    def __init__(self, home: Home, workspaces: Workspaces, comparing: Comparing, tidying: Tidying) -> None:
        self._home = home
        self._workspaces = workspaces
        self._comparing = comparing
        self._tidying = tidying

    async def _site_of(self, entry: Entry) -> tuple[WorkspaceRecord, Site]:
        record = entry.workspace or self._workspaces.around(await self._workspaces.locate(entry.shown.cwd))
        if (site := await self._comparing.site_of(record)) is None:
            raise ByreError("invalid", f"{entry.name!r} works in {entry.shown.cwd}, which is not in a git repository")
        return record, site

    async def _git(self, entry: Entry, site: Site, wanted: ShowDiff | Merge) -> Git:
        folder = site.top if await asyncio.to_thread(os.path.isdir, site.top) else site.repository
        return await git_for(folder, origin_of(entry, wanted.origin))

    async def diff(self, entry: Entry, wanted: ShowDiff) -> Diff:
        record, site = await self._site_of(entry)
        async with self._comparing.scratch(await self._git(entry, site, wanted), site) as scratch:
            work.require_inside(scratch, wanted.paths)
            if wanted.range:
                files = await asyncio.to_thread(work.files_again, scratch, wanted.range, wanted.paths)
                return await asyncio.to_thread(_with_text, scratch, Diff(range=wanted.range, files=files), wanted)
            before = record.changes
            found = await self._comparing.look(scratch, site, record)
            if record.changes != before:
                self._comparing.look_soon(record)
            return await asyncio.to_thread(lambda: _with_text(scratch, _summary(scratch, found, wanted), wanted))

    async def merge(self, entry: Entry, wanted: Merge) -> Merged:
        record, site = await self._site_of(entry)
        if wanted.close:
            entry.require_own("close")
        async with self._workspaces.lock(record):
            at_work = [e for e in self._workspaces.members(record) if _is_in_a_turn(e)]
            if at_work and (wanted.commit or wanted.close):
                name = at_work[0].name
                raise ByreError(
                    "busy", f"nothing was merged: {name!r} is in the middle of a turn; wait, or interrupt it"
                )
            git = await self._git(entry, site, wanted)
            async with self._comparing.scratch(git, site) as scratch:
                found = await self._comparing.look(scratch, site, record)
                if wanted.reviewed and wanted.reviewed.partition("..")[2] != found.snapshot.commit:
                    raise ByreError(
                        "conflict", "nothing was merged: the work has changed since it was shown; look again"
                    )
                title = _title(entry, wanted)
                trial, commit = await asyncio.to_thread(self._merge, git, scratch, site, record, found, wanted, title)
                self._workspaces.save(record)
                with suppress(ByreError):
                    await self._comparing.look(scratch, site, record)
            self._comparing.merged(site, record)
            deleted = await self._tidying.drop_merged_branch(record, origin_of(entry, wanted.origin))
        notes = await self._tidying.close(entry, wanted.origin) if wanted.close else []
        notes += [deleted] if deleted else []
        return Merged(session=entry.shown, into=trial.into, commit=commit, files=trial.files, notes=notes)

    def _merge(
        self, git: Git, scratch: Git, site: Site, record: WorkspaceRecord, found: Work, wanted: Merge, title: str
    ) -> tuple[merging.Trial, str | None]:
        tree, status = record.worktree, found.snapshot.status
        into = merging.target_of(found, wanted.into)
        with exclusively(git, site.repository, self._home.git) as alone:
            if git.folder == site.top:
                merging.require_committable(alone, found, wanted.commit)
            trial = merging.try_merge(alone, scratch, found, tree, into)
            if status.paths or wanted.squash or not alone.contains(found.snapshot.commit, trial.tip):
                merging.require_author(alone)
            head = merging.commit_all(alone, title) if status.paths else found.snapshot.commit
            message = wanted.message or f"Merge branch '{legible(status.branch or head[:7])}' into {into}"
            if wanted.squash and not wanted.message:
                message = merging.squash_message(scratch, trial, head, title)
            commit, squash = merging.prepare(alone, trial, head, tree, message, squash=wanted.squash)
            if commit:
                merging.advance(alone, trial, commit)
            if tree and squash:
                tree.squash = squash
            return trial, commit


def _is_in_a_turn(entry: Entry) -> bool:
    """One that waits for an approval has done only part of its work."""
    return entry.holds_agent and entry.shown.state in ("working", "blocked")


def _title(entry: Entry, wanted: Merge) -> str:
    """For the commit of what is uncommitted."""
    if wanted.message and wanted.message.strip():
        return wanted.message
    return one_line(entry.record.first_prompt or entry.record.name or f"Work of {entry.name}", 72)


def _summary(scratch: Git, found: Work, wanted: ShowDiff) -> Diff:
    status, conflicts = found.snapshot.status, list[str]()
    with suppress(ByreError):
        conflicts = work.clashes_with_base(scratch, found)
    paths = [path.rstrip("/") + "/" for path in wanted.paths]
    return Diff(
        branch=status.branch and legible(status.branch),
        base=legible(short_name(found.base)) if found.base else "HEAD",
        mergeable=found.base is not None,
        uncommitted=len(status.paths - {file.old_path for file in found.files}),
        conflicts=conflicts,
        range=f"{found.fork}..{found.snapshot.commit}",
        files=[file for file in found.files if not paths or f"{file.path}/".startswith(tuple(paths))],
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
