"""The operation by which a person trusts a folder."""

from msgspec import Struct

from byre.api import trust as t
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.lifecycle.folder_trust import FolderTrust
from byre.workspaces.workspaces import Workspaces


class TrustHandlers(Struct):
    guard: GuardRail
    workspaces: Workspaces
    folders: FolderTrust

    async def folders_trust(self, params: t.TrustFolder, caller: Caller) -> t.FolderTrust:
        self.guard.require_person(caller, "trust a folder")
        spot = await self.workspaces.existing(params.path)
        return t.FolderTrust(await self.folders.decide(spot.path, trusted=params.trusted), params.trusted)
