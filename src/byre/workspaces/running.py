"""Runs one of a repository's commands to its end, where the user can watch."""

import asyncio
import codecs
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from byre.agents import secrets
from byre.api.origin import Origin
from byre.api.shipping import LONGEST_OUTPUT, Ran, Surroundings
from byre.core.callers import environment_of
from byre.core.session import Session
from byre.git.program import without_repository
from byre.model.errors import ByreError
from byre.model.printable import plain_output
from byre.model.process import Process
from byre.system import processes
from byre.system.termination import gone, terminate

_TIMEOUT = 1800.0
_RELAY_EVERY = 0.05
_MOST_RELAYED = 16 << 10  # Bytes at a time. After a failure, the log has all the output.
_LAST_LINES = 15
_LOG_KEPT_FOR = 7 * 86400  # Only a command that failed leaves one.


class Invocation(NamedTuple):
    command: str
    cwd: str
    env: Mapping[str, str]
    umask: int
    prefix: Sequence[str] = ()  # What puts it into a sandbox.


class Finished(NamedTuple):
    status: int
    is_overdue: bool
    output: str  # Its end, as plain text.
    log: str

    @property
    def how(self) -> str:
        return "took over 30 minutes" if self.is_overdue else f"failed with status {self.status}"

    @property
    def details(self) -> str:
        return f"Its output is in {self.log}" + "".join(
            f"\n  {line}" for line in self.output.splitlines()[-_LAST_LINES:]
        )


async def environment_in(session: Session, origin: Origin | None) -> dict[str, str]:
    """That of its agent. Once that has stopped, the caller's, under the variables that are stored."""
    if (env := session.env) is None:
        stored = session.record.spec.variables
        env = {name: value for name, value in (await environment_of(origin) | stored).items() if value is not None}
    own = session.workspace.variables if session.workspace else {}
    hidden = secrets.among(env)
    return without_repository({name: value for name, value in env.items() if name not in hidden}) | own


async def run(
    invocation: Invocation, log: str, relay: Callable[[str], None], on_start: Callable[[Process | None], None]
) -> Finished:
    def start() -> subprocess.Popen[bytes]:
        _delete_old_logs(os.path.dirname(log))
        # A file, not a pipe: the command must not die halfway just because the daemon does.
        with open(log, "wb") as output:
            return subprocess.Popen(
                [*invocation.prefix, "/bin/sh", "-ec", invocation.command],
                cwd=invocation.cwd,
                env={**invocation.env, "PWD": invocation.cwd},
                umask=invocation.umask,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    try:
        child = await asyncio.to_thread(start)
    except OSError as error:
        raise ByreError("failed", f"cannot run `{invocation.command}`: {error}") from None
    on_start(leader := processes.identify(child.pid))
    relay(f"$ {invocation.command}\n")
    last = await _follow(child, log, relay)
    is_overdue = child.returncode is None
    await stop(leader)
    if not (status := await asyncio.to_thread(child.wait)):
        with suppress(OSError):
            os.unlink(log)
    return Finished(status or int(is_overdue), is_overdue, plain_output(last).strip(), log)


async def capture(argv: list[str], there: Surroundings, umask: int, timeout: float | None) -> Ran:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            child = await asyncio.to_thread(
                subprocess.Popen[bytes],
                [*there.prefix, *argv],
                cwd=there.cwd,
                env=there.env,
                umask=umask,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise ByreError("missing", f"cannot run {argv[0]!r}: {getattr(error, 'strerror', error)}") from None
        leader = processes.identify(child.pid)
        is_over = await gone([leader] if leader else [], _TIMEOUT if timeout is None else timeout)
        await stop(leader)
        status = await asyncio.to_thread(child.wait)
        if not is_over:
            raise ByreError("timeout", f"timed out, so {argv[0]!r} was stopped")
        printed = [os.pread(file.fileno(), LONGEST_OUTPUT, 0) for file in (stdout, stderr)]
    return Ran(status if status >= 0 else 128 - status, *printed)


async def stop(leader: Process | None) -> None:
    """End a command that still runs, such as one that the last daemon started."""
    if leader:
        await terminate([leader], find_more=lambda: asyncio.to_thread(processes.descendants, leader))


def _delete_old_logs(folder: str) -> None:
    for log in Path(folder).glob("*.log"):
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
                last = (last + text)[-_MOST_RELAYED:]
            if done or time.monotonic() > deadline:
                return last
