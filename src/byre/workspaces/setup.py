"""A worktree's set-up and teardown commands."""

from typing import Literal

from msgspec import Struct

from byre.api.origin import Origin
from byre.core.callers import Tell, environment_of
from byre.core.events import Events
from byre.git.program import without_repository
from byre.git.repository import fingerprint
from byre.model.errors import ByreError
from byre.model.process import Process
from byre.model.workspace import WorkspaceRecord, Worktree
from byre.system.paths import Home
from byre.system.repository import is_foreign
from byre.workspaces import running
from byre.workspaces.commands import Commands
from byre.workspaces.sandboxes import Sandboxes
from byre.workspaces.workspaces import Workspaces


class Setups(Struct):
    home: Home
    events: Events
    commands: Commands
    workspaces: Workspaces
    sandboxes: Sandboxes

    async def run(
        self, record: WorkspaceRecord, key: Literal["setup", "teardown"], origin: Origin | None, tell: Tell
    ) -> running.Finished | None:
        """None if there is no such command. Raises `Untrusted`."""
        tree = record.worktree
        assert tree
        if (command := await self.commands.allowed(tree.root, key)) is None:
            return None
        if is_foreign(record.path):
            raise ByreError("forbidden", f"did not run `{command}`, since the code in {record.path} is a stranger's")

        def relay(text: str) -> None:
            tell("setup", text)
            self.events.emit("workspace.setup", None, {"workspace": record.id, "text": text})

        def note_process(process: Process | None) -> None:
            tree.setting_up = process
            self.workspaces.save(record)

        await self.stop(tree)
        env = without_repository(await environment_of(origin)) | record.variables
        invocation = running.Invocation(
            command, record.path, env, 0o022 if not origin or origin.umask is None else origin.umask
        )
        invocation = await self.sandboxes.confined(invocation, None, record)
        finished = await running.run(
            invocation, f"{self.home.git}/{key}-{fingerprint(record.path)}.log", relay, note_process
        )
        tree.setting_up = None
        return finished

    async def stop(self, tree: Worktree) -> None:
        await running.stop(tree.setting_up)
        tree.setting_up = None
