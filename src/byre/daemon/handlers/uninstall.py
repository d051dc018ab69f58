"""Leaves nothing in the state folder that the user would miss, before `byre uninstall` deletes it."""

import asyncio
import shlex

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.api.origin import Origin
from byre.api.uninstall import Remains, WindUp
from byre.core.registry import Registry
from byre.core.session import Session
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.lifecycle.transcript_copies import TranscriptCopies
from byre.model.errors import ByreError
from byre.model.task import UNFINISHED
from byre.runs import inspection
from byre.runs.runs import Runs
from byre.tasks.scheduler import Scheduler
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.sandboxes import Sandboxes
from byre.workspaces.workspaces import Workspaces


class UninstallHandlers(Struct):
    registry: Registry
    runs: Runs
    configuration: Configuration
    guard: GuardRail
    scheduler: Scheduler
    workspaces: Workspaces
    cleanup: WorktreeCleanup
    sandboxes: Sandboxes
    copies: TranscriptCopies

    async def daemon_wind_up(self, params: WindUp, caller: Caller) -> Remains:
        self.guard.require_person(caller, "uninstall byre")
        if self.registry.containing(caller.pid):
            raise ByreError("conflict", "this terminal is one of byre's sessions", "run it from outside")
        own = [session for session in self.registry if not (session.is_observed and session.is_running)]
        open_ones = [session for session in own if session.state != "ended"]
        running = {session.id: session.name for session in open_ones if session.is_running or session.shown.background}
        tasks = [task for task in self.scheduler.board if task.state in UNFINISHED]
        commands = {s: command for s in own if s.shown.is_listed and (command := self._resume_command(s))}
        if any(session.record.leaving for session in own):
            raise ByreError("conflict", "a session is moving to another machine; wait for it to arrive")
        kept: list[str] = []
        keeps_sandboxes = False
        if params.shown is not None:
            if started := [name for key, name in running.items() if key not in params.shown]:
                raise ByreError("conflict", f"nothing was removed: {', '.join(started)} started meanwhile")
            for task in tasks:
                for attempt in task.attempts:
                    self.scheduler.stop(task, attempt, "cancelled", "byre was uninstalled")
            for session in open_ones:
                await self.copies.put_back(session.record)
            await self.cleanup.close_all(open_ones)
            keeps_sandboxes = not await self._empty_sandboxes(params.origin, kept)
        removed = await self._tidy_worktrees(list(commands), params, kept)
        resume = {session.name: command for session, command in commands.items()}
        return Remains(running, [task.name for task in tasks], resume, removed, kept, keeps_sandboxes)

    def _resume_command(self, session: Session) -> str | None:
        command = inspection.details(session, self.runs, self.configuration.catalog).resume_command
        return command and f"cd {shlex.quote(session.shown.cwd)} && {command}"

    async def _empty_sandboxes(self, origin: Origin | None, kept: list[str]) -> bool:
        """False if one still has commits of its own."""
        is_done = True
        for folder in await asyncio.to_thread(self.sandboxes.folders):  # One may have outlived its sessions.
            try:
                kept += [f"{folder}: {note}" for note in await self.sandboxes.rescue(folder, origin, insists=True)]
                await self.sandboxes.empty(folder, unmark=True)
            except ByreError as error:
                kept.append(f"kept the sandbox of {folder}: {error.cause}")
                is_done = False
        return is_done

    async def _tidy_worktrees(self, resumable: list[Session], params: WindUp, kept: list[str]) -> list[str]:
        """An agent resumes a conversation only in the folder where it began, so that one stays."""
        removed = []
        for record in self.workspaces.all_records():
            if not (record.worktree and record.is_listed):
                if record.worktree and record.changes:
                    kept.append(f"kept the branch {record.worktree.branch} in {record.worktree.root}: it is unmerged")
            elif names := [session.name for session in resumable if session.workspace is record]:
                kept.append(f"kept the worktree {record.path}: {names[0]} resumes there")
            elif params.shown is None and self.workspaces.occupants(record):
                removed.append(f"would remove the worktree {record.path}, unless it has work")
            else:
                async with self.workspaces.lock(record):
                    removal = await self.cleanup.remove_worktree(record, params.origin, dry_run=params.shown is None)
                (removed if removal.removed else kept).append(removal.note.partition(". `byre ")[0])
        return removed
