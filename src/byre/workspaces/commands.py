"""A repository's commands, and whether they may run. They are read from the checkout that a worktree came from, so an
agent that edits its own copy changes nothing.
"""

import asyncio
import shlex

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.api.workspaces import Setup
from byre.config.repository import FILE, Preparation, preparation_for
from byre.git.program import Git
from byre.git.repository import fingerprint, locate
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord
from byre.store.journal import Journal
from byre.system.repository import top_of
from byre.workspaces.git_access import in_own_thread
from byre.workspaces.workspaces import Workspaces


class Untrusted(ByreError):
    def __init__(self, root: str, key: str, command: str) -> None:
        what = "set-up" if key == "setup" else key
        way_out = f"`byre workspace trust {shlex.quote(root)}` allows it"
        super().__init__(
            "forbidden",
            f"did not run the {what} command in {FILE}, `{command}`, since you have not trusted it",
            way_out,
        )


class Commands(Struct):
    journal: Journal
    configuration: Configuration
    workspaces: Workspaces

    async def preparation(self, root: str) -> Preparation:
        return await asyncio.to_thread(preparation_for, root, self.configuration.settings)

    async def _trusted(self, root: str) -> set[str]:
        """Trust is for each exact command in one checkout, so a changed command must be read again."""
        return set((await self.journal.get("meta", f"trust {root}", str) or "").split())

    async def allowed(self, root: str, key: str) -> str | None:
        """None if there is no such command. Raises `Untrusted`."""
        preparation = await self.preparation(root)
        command = preparation.commands.get(key)
        if command and key in preparation.foreign and fingerprint(command) not in await self._trusted(root):
            raise Untrusted(root, key, command)
        return command

    async def describe(self, git: Git) -> Setup:
        top, _ = await in_own_thread(locate, git)
        root = record.describe().root if (record := self.workspaces.at(top)) else top
        preparation = await self.preparation(root)
        trusted = {fingerprint(preparation.commands[key]) for key in preparation.foreign} <= await self._trusted(root)
        return Setup(root, preparation.commands.get("setup"), trusted, preparation.commands)

    async def trust(self, git: Git, commands: set[str]) -> Setup:
        setup = await self.describe(git)
        if not commands <= set(setup.commands.values()):
            raise ByreError("conflict", f"that is not a command of {setup.repository} now; read them again")
        current = {fingerprint(command) for command in setup.commands.values()} & await self._trusted(setup.repository)
        marks = " ".join(sorted({*current, *map(fingerprint, commands)})) if commands else None
        self.journal.put("meta", f"trust {setup.repository}", marks, durable=True)
        await self.journal.committed()
        return await self.describe(git)


def places_of(record: WorkspaceRecord) -> tuple[str, str]:
    """The folder whose commands a workspace runs, and the one that it runs them in."""
    top = record.path if record.worktree else top_of(record.path) or record.path
    return record.worktree.root if record.worktree else top, top
