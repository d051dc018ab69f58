"""A running terminal program whose panes byre reads. Methods block, for at most TIMEOUT seconds a request."""

import errno
import os
import socket
from collections.abc import Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from byre.model.errors import ByreError
from byre.model.place import Endpoint
from byre.system import commands, sockets

TIMEOUT = 3.0
PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"


class Pane(Struct, frozen=True):
    id: str
    pid: int  # The pid of its first process.
    last_output: float | None = None  # It has had no output since this time. None if the program does not report it.


class Picture(Struct, frozen=True):
    text: str  # Rows, with the sequences that style them.
    size: tuple[int, int]
    title: str = ""
    cursor: tuple[int, int] | None = None
    cursor_visible: bool = True


class Host(Struct, eq=False):
    """Methods raise ByreError if the program fails, hangs or gives an invalid answer."""

    name: ClassVar[str]
    endpoint: Endpoint

    @classmethod
    def endpoints(cls, env: Mapping[str, str]) -> list[Endpoint]:
        """The endpoints that a client's environment names. It does not block."""
        raise NotImplementedError

    def instances(self) -> list[Endpoint]:
        """The running instances at this endpoint, which may be a folder of sockets."""
        return [self.endpoint] if listens(self.endpoint.address) else []

    def panes(self) -> list[Pane]:
        raise NotImplementedError

    def capture(self, pane: str, history: int = 0) -> Picture:
        """The screen, and at least `history` rows above it if there are as many."""
        raise NotImplementedError

    def capture_all(self, panes: Sequence[str]) -> dict[str, Picture]:
        """A pane that has just closed is left out, and those after it may be too."""
        pictures = {}
        for pane in panes:
            try:
                pictures[pane] = self.capture(pane)
            except ByreError:
                break
        return pictures

    def write(self, pane: str, data: bytes) -> None:
        """Write a key, or a bracketed paste."""
        raise NotImplementedError

    def focus(self, pane: str) -> None:
        raise NotImplementedError

    def _run(self, argv: Sequence[str], env: Mapping[str, str] | None = None, given: bytes = b"") -> str:
        output, error = commands.ask(argv, {**os.environ, **(env or {})}, TIMEOUT, given, verbatim=True)
        if error:
            raise ByreError("failed", f"{self.name} does not answer ({error})")
        return output


def listens(address: str) -> bool:
    """Whether something listens on the socket. A program that was killed leaves the file behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            sockets.connect(probe, address)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return True
