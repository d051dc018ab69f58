"""The operation by which a person trusts a folder."""

from msgspec import Struct

from byre.api import trust as t
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import require_person
from byre.sessions.folder_trust import FolderTrust
from byre.sessions.run import Surroundings
from byre.sessions.workspaces import Workspaces


class TrustHandlers(Struct):
    around: Surroundings
    workspaces: Workspaces
    folders: FolderTrust

    async def folders_trust(self, params: t.TrustFolder, caller: Caller) -> t.FolderTrust:
        require_person(self.around, caller, "trust a folder")
        spot = await self.workspaces.existing(params.path)
        return t.FolderTrust(await self.folders.decide(spot.path, trusted=params.trusted), params.trusted)
