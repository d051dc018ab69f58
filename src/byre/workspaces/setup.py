"""A repository's set-up command: whether it may run, and running it where the user can watch."""

import asyncio
import codecs
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.api.workspaces import Setup
from byre.config.repository import Preparation, preparation_for
from byre.core.callers import Tell
from byre.core.events import Events
from byre.git.program import Git
from byre.git.repository import fingerprint, locate
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord, Worktree
from byre.store.journal import Journal
from byre.system import processes
from byre.system.paths import Home
from byre.system.termination import terminate
from byre.workspaces.git_access import in_own_thread
from byre.workspaces.workspaces import Workspaces

_TIMEOUT = 1800.0
_RELAY_EVERY = 0.1
_MOST_RELAYED = 16 << 10  # Bytes at a time. After a failure, the log has all the output.
_LAST_LINES = 15
_LOG_KEPT_FOR = 7 * 86400  # Only a command that failed leaves one.


class Setups(Struct):
    home: Home
    journal: Journal
    events: Events
    configuration: Configuration
    workspaces: Workspaces

    async def preparation(self, root: str) -> Preparation:
        return await asyncio.to_thread(preparation_for, root, self.configuration.settings)

    async def may_run(self, root: str, preparation: Preparation) -> bool:
        """Trust is for one command in one repository, so a changed command must be read again."""
        if not (preparation.setup and preparation.foreign):
            return True
        return await self.journal.get("meta", f"trust {root}", str) == fingerprint(preparation.setup)

    async def describe(self, git: Git) -> Setup:
        top, _ = await in_own_thread(locate, git)
        root = record.describe().root if (record := self.workspaces.at(top)) else top
        preparation = await self.preparation(root)
        return Setup(root, preparation.setup, await self.may_run(root, preparation))

    async def trust(self, git: Git, command: str | None) -> Setup:
        setup = await self.describe(git)
        if command not in (None, setup.command):
            raise ByreError("conflict", f"that is not the set-up command of {setup.repository} now; read it again")
        self.journal.put("meta", f"trust {setup.repository}", command and fingerprint(command), durable=True)
        await self.journal.committed()
        return await self.describe(git)

    async def run(self, record: WorkspaceRecord, command: str, env: Mapping[str, str], umask: int, tell: Tell) -> None:
        tree = record.worktree
        assert tree
        await self.stop(tree)
        log = f"{self.home.git}/setup-{fingerprint(record.path)}.log"
        variables = {"BYRE_ROOT": tree.root, "BYRE_BRANCH": tree.branch, "PWD": record.path}

        def start() -> subprocess.Popen[bytes]:
            _delete_old_logs(self.home.git)
            # A file, not a pipe: the command must not die halfway just because the daemon does.
            with open(log, "wb") as output:
                return subprocess.Popen(
                    ["/bin/sh", "-ec", command],
                    cwd=record.path,
                    env={**env, **variables},
                    umask=umask,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )

        def relay(text: str) -> None:
            tell("setup", text)
            self.events.emit("workspace.setup", None, {"workspace": record.id, "text": text})

        try:
            child = await asyncio.to_thread(start)
        except OSError as error:
            raise ByreError("failed", f"cannot run the set-up command: {error}") from None
        tree.setting_up = processes.identify(child.pid)
        self.workspaces.save(record)
        relay(f"$ {command}\n")
        last = await _follow(child, log, relay)
        how = "took over 30 minutes" if child.returncode is None else f"failed with status {child.returncode}"
        await self.stop(tree)
        if await asyncio.to_thread(child.wait):
            lines = "".join(f"\n  {line}" for line in last.strip().splitlines()[-_LAST_LINES:])
            raise ByreError(
                "failed", f"the set-up command {how}, so no session was started. Its output is in {log}{lines}"
            )
        with suppress(OSError):
            os.unlink(log)

    async def stop(self, tree: Worktree) -> None:
        """End a set-up command that still runs, such as one that the last daemon started."""
        if leader := tree.setting_up:
            await terminate([leader], find_more=lambda: asyncio.to_thread(processes.descendants, leader))
            tree.setting_up = None


def _delete_old_logs(folder: str) -> None:
    for log in Path(folder).glob("setup-*.log"):
        with suppress(OSError):
            if time.time() - log.stat().st_mtime > _LOG_KEPT_FOR:
                log.unlink()


async def _follow(child: subprocess.Popen[bytes], log: str, relay: Callable[[str], None]) -> str:
    """Relay its output until it exits or its time is up, and return the end of that."""
    decode, last = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
    deadline = time.monotonic() + _TIMEOUT
    with open(log, "rb", buffering=0) as file:
        while True:
            await asyncio.sleep(_RELAY_EVERY)
            done = child.poll() is not None  # Many may run at once, so none may hold a thread to wait in.
            file.seek(max(file.tell(), os.fstat(file.fileno()).st_size - _MOST_RELAYED))
            if text := decode(file.read(_MOST_RELAYED)):
                relay(text)
                last = (last + text)[-2000:]
            if done or time.monotonic() > deadline:
                return last
