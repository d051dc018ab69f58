"""A host's command, from its start to the greeting of the daemon at its other end."""

import asyncio
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from byre import __version__
from byre.daemon.hosts import causes
from byre.daemon.hosts.link import Link
from byre.daemon.hosts.protocol import MARK, Greeting, are_compatible
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.system.tasks import happens
from byre.system.termination import kill_group

_GREETS_WITHIN = 25.0
_ERRORS_COME_WITHIN = 1.0  # Its error message may come a moment after its output has closed.
_LONGEST_BANNER = 1 << 16
_KEPT_ERRORS = 4096
# The link lasts for days. It must not hold the ports, the agent or the master socket meant for the user's own log-ins.
_SSH_OPTIONS = (
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ControlMaster=no",
    "RemoteCommand=none",
    "ServerAliveInterval=15",
)


def over_ssh(name: str, *, login: bool = False) -> list[str]:
    """A command over ssh gets a bare PATH, often without ~/.local/bin. A `login` shell has the user's."""
    there = ["exec \"$SHELL\" -lc 'exec byre bridge'"] if login else ["byre", "bridge"]
    return ["ssh", "-Tax", *(f"-o{option}" for option in _SSH_OPTIONS), name, *there]


class Line:
    greeting: Greeting
    link: Link
    banner = ""  # What came before the greeting.

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.command = command
        self._loop = asyncio.get_running_loop()
        pipe = subprocess.PIPE
        try:
            # With no terminal and no askpass, a prompt fails and does not hang.
            self._process = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                bufsize=0,
                env={**env, "SSH_ASKPASS_REQUIRE": "never"},
                cwd="/",
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise ByreError("missing", f"cannot run {command[0]!r} on this machine: {why}") from None
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._stdin, self._stdout, self._stderr = (pipe.fileno() for pipe in self._pipes)
        self._printed = {self._stdout: b"", self._stderr: b""}
        self._closed = {self._stdout: asyncio.Event(), self._stderr: asyncio.Event()}
        self._has_printed = asyncio.Event()
        for descriptor in self._printed:
            self._loop.add_reader(descriptor, self._read, descriptor)

    def _read(self, descriptor: int) -> None:
        if not (data := os.read(descriptor, 1 << 16)):
            self._closed[descriptor].set()
        printed = self._printed[descriptor] + data
        self._printed[descriptor] = printed[-_KEPT_ERRORS:] if descriptor == self._stderr else printed
        if not data or len(self._printed[descriptor]) > _LONGEST_BANNER:
            self._loop.remove_reader(descriptor)
        self._has_printed.set()

    def _text(self, descriptor: int) -> str:
        return self._printed[descriptor].decode(errors="replace")

    async def greet(self) -> None:
        """Nothing is written until the greeting has come: it could be taken for a password."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_GREETS_WITHIN):
                while not (self._closed[self._stdout].is_set() or self._has_greeted()):
                    self._has_printed.clear()
                    asks = any(causes.is_prompt(self._text(descriptor)) for descriptor in self._printed)
                    if not await happens(self._has_printed, _ERRORS_COME_WITHIN) and asks:
                        break
        if not self._has_greeted():
            status = await self._status() if self._closed[self._stdout].is_set() else None
            raise causes.cause(self.command, status, self._text(self._stdout), self._text(self._stderr))
        banner, _, rest = self._printed[self._stdout].partition(MARK)
        greeting, _, rest = rest.partition(b"\n")
        self.greeting, self.banner = _checked(greeting), one_line(banner.decode(errors="replace"), 60)
        self._loop.remove_reader(self._stdout)
        self._printed[self._stderr] = b""
        self.link = Link(os.dup(self._stdout), os.dup(self._stdin))
        self.link.feed(rest)

    def _has_greeted(self) -> bool:
        printed = self._printed[self._stdout]
        greeted = b"\n" in printed.partition(MARK)[2]
        if len(printed) > _LONGEST_BANNER and not greeted:
            start = one_line(self._text(self._stdout), 60)
            raise ByreError("missing", f"it prints without end ({start}), and is not `byre bridge`")
        return greeted

    async def _status(self) -> int | None:
        await happens(self._closed[self._stderr], _ERRORS_COME_WITHIN)
        with suppress(subprocess.TimeoutExpired):
            return await asyncio.to_thread(self._process.wait, _ERRORS_COME_WITHIN)
        return None

    async def last_lines(self) -> str:
        await happens(self._closed[self._stderr], _ERRORS_COME_WITHIN / 4)
        return causes.last_lines(self._text(self._stderr))

    def hang_up(self) -> None:
        if hasattr(self, "link"):
            self.link.close()
        for descriptor in self._printed:
            self._loop.remove_reader(descriptor)
        for pipe in self._pipes:
            pipe.close()
        kill_group(self._process)
        self._loop.run_in_executor(None, self._process.wait)


def _checked(text: bytes) -> Greeting:
    try:
        greeting = msgspec.json.decode(text, type=Greeting)
    except (ValueError, RecursionError):
        raise ByreError("missing", "its greeting is garbled; is byre there the same version as here?") from None
    version = one_line(greeting.version, 40)
    if not are_compatible(version, __version__):
        raise ByreError(
            "missing",
            f"it has byre version {version} and this machine has {__version__}, which cannot work together; "
            "upgrade the older one. Its agents keep running",
        )
    return msgspec.structs.replace(greeting, version=version)


async def dial(command: Sequence[str], env: Mapping[str, str]) -> Line:
    line = Line(command, env)
    try:
        await line.greet()
    except BaseException:
        line.hang_up()
        raise
    return line
