"""The operations on workspaces, on trusting them, and on the work in them."""

from msgspec import Struct

from byre.api import parameters as p
from byre.api import trust as t
from byre.api import workspaces as w
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.lifecycle.folder_trust import FolderTrust
from byre.model.workspace import Workspace
from byre.system.paths import Home
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.git_access import git_for
from byre.workspaces.repointing import Repointer
from byre.workspaces.review import Review
from byre.workspaces.setup import Setups
from byre.workspaces.workspaces import Workspaces


class WorkspaceHandlers(Struct):
    home: Home
    registry: Registry
    guard: GuardRail
    workspaces: Workspaces
    setups: Setups
    cleanup: WorktreeCleanup
    review: Review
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
        return await self.cleanup.remove(record, params.origin, close=params.close, ignored=params.ignored)

    async def workspaces_prune(self, params: w.Prune, caller: Caller) -> list[w.Removal]:
        return await self.cleanup.prune(params.origin, params.dry_run)

    async def workspaces_setup(self, params: w.Folder, caller: Caller) -> w.Setup:
        spot = await self.workspaces.existing(params.path)
        return await self.setups.describe(await git_for(self.home, spot.path, params.origin))

    async def workspaces_trust(self, params: w.Trust, caller: Caller) -> w.Setup:
        self.guard.require_person(caller, "trust a set-up command")
        spot = await self.workspaces.existing(params.path)
        return await self.setups.trust(await git_for(self.home, spot.path, params.origin), params.command)

    async def folders_trust(self, params: t.TrustFolder, caller: Caller) -> t.FolderTrust:
        self.guard.require_person(caller, "trust a folder")
        spot = await self.workspaces.existing(params.path)
        return t.FolderTrust(await self.folders.decide(spot.path, trusted=params.trusted), params.trusted)

    async def sessions_diff(self, params: w.ShowDiff, caller: Caller) -> w.Diff:
        return await self.review.diff(self.registry.find(params.session), params)

    async def sessions_merge(self, params: w.Merge, caller: Caller) -> w.Merged:
        return await self.review.merge(self.registry.find(params.session), params)
