"""The operations on workspaces, on trusting them, and on the work in them."""

import os

from msgspec import Struct, structs

from byre.api import parameters as p
from byre.api import trust as t
from byre.api import workspaces as w
from byre.core.callers import login_origin
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.git.program import Git
from byre.lifecycle.folder_trust import FolderTrust
from byre.model.workspace import Workspace
from byre.system.paths import Home
from byre.undo.past import Past
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.commands import Commands
from byre.workspaces.git_access import git_for
from byre.workspaces.repointing import Repointer
from byre.workspaces.review import Review
from byre.workspaces.workspaces import Workspaces
from byre.workspaces.worktrees import Worktrees


class WorkspaceHandlers(Struct):
    home: Home
    registry: Registry
    guard: GuardRail
    workspaces: Workspaces
    commands: Commands
    worktrees: Worktrees
    cleanup: WorktreeCleanup
    review: Review
    past: Past
    folders: FolderTrust

    async def workspaces_list(self, params: p.Nothing, caller: Caller) -> list[Workspace]:
        return [record.describe() for record in self.workspaces]

    async def workspaces_add(self, params: w.AddWorkspace, caller: Caller) -> Workspace:
        return (await self.workspaces.add(params.path, params.name)).describe()

    async def workspaces_rename(self, params: w.RenameWorkspace, caller: Caller) -> Workspace:
        return self.workspaces.rename(await self.workspaces.find(params.workspace), params.name).describe()

    async def workspaces_repoint(self, params: w.Repoint, caller: Caller) -> Workspace:
        repointer = Repointer(self.home, self.workspaces)
        return (
            await repointer.repoint(params.workspace, params.path, params.origin, self.cleanup.close_all)
        ).describe()

    async def workspaces_remove(self, params: w.RemoveWorkspace, caller: Caller) -> w.Removal:
        record = await self.workspaces.find(params.workspace)
        return await self.cleanup.remove(
            record, params.origin, close=params.close, ignored=params.ignored, discard=params.discard
        )

    async def workspaces_prune(self, params: w.Prune, caller: Caller) -> list[w.Removal]:
        return await self.cleanup.prune(params.origin, params.dry_run)

    async def workspaces_setup(self, params: w.Folder, caller: Caller) -> w.Setup:
        return await self.commands.describe(await self._git_in(params))

    async def _git_in(self, params: w.Folder) -> Git:
        """From another machine, the path may start at the home folder."""
        spot = await self.workspaces.existing(os.path.join(os.path.expanduser("~"), os.path.expanduser(params.path)))
        return await git_for(self.home, spot.path, params.origin)

    async def workspaces_trust(self, params: w.Trust, caller: Caller) -> w.Setup:
        self.guard.require_person(caller, "trust a repository's commands")
        commands = {*params.commands, *filter(None, [params.command])}
        setup = await self.commands.trust(await self._git_in(params), commands)
        if setup.command not in commands:
            return setup
        origin = await login_origin(params.origin)
        return structs.replace(
            setup, notes=await self.worktrees.set_up_waiting(setup.repository, origin, caller.notify)
        )

    async def folders_trust(self, params: t.TrustFolder, caller: Caller) -> t.FolderTrust:
        self.guard.require_person(caller, "trust a folder")
        spot = await self.workspaces.existing(params.path)
        return t.FolderTrust(await self.folders.decide(spot.path, trusted=params.trusted), params.trusted)

    async def sessions_diff(self, params: w.ShowDiff, caller: Caller) -> w.Diff:
        return await (self.past if params.turn else self.review).diff(self.registry.find(params.session), params)

    async def sessions_merge(self, params: w.Merge, caller: Caller) -> w.Merged:
        return await self.review.merge(self.registry.find(params.session), params, caller.notify)
