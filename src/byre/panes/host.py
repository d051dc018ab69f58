"""A running terminal program whose panes byre reads. Every method blocks, for PATIENCE at most each call."""

import errno
import os
import socket
from collections.abc import Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from byre.model.errors import ByreError
from byre.model.place import Lead
from byre.system import commands, sockets

PATIENCE = 3.0
PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"


class Pane(Struct, frozen=True):
    id: str
    pid: int  # Of its first process.
    stirred: float | None = None  # It has had no output since. None where the program does not tell.


class Picture(Struct, frozen=True):
    text: str  # Rows, with the sequences that style them.
    size: tuple[int, int]
    title: str = ""
    cursor: tuple[int, int] | None = None
    cursor_visible: bool = True


class Host:
    """A program that fails, hangs or talks nonsense raises ByreError."""

    name: ClassVar[str]

    def __init__(self, lead: Lead) -> None:
        self.lead = lead

    @classmethod
    def leads(cls, env: Mapping[str, str]) -> list[Lead]:
        """Those in a client's environment. This one does not block."""
        raise NotImplementedError

    def instances(self) -> list[Lead]:
        """Those behind the lead that are running."""
        return [self.lead] if listens(self.lead.address) else []

    def panes(self) -> list[Pane]:
        raise NotImplementedError

    def capture(self, pane: str, history: int = 0) -> Picture:
        """The screen, and at least `history` rows above it if there are as many."""
        raise NotImplementedError

    def capture_all(self, panes: Sequence[str]) -> dict[str, Picture]:
        """A pane that has just closed is left out, and so may those after it be."""
        pictures = {}
        for pane in panes:
            try:
                pictures[pane] = self.capture(pane)
            except ByreError:
                break
        return pictures

    def write(self, pane: str, data: bytes) -> None:
        """A key, or a bracketed paste."""
        raise NotImplementedError

    def focus(self, pane: str) -> None:
        raise NotImplementedError

    def _run(self, argv: Sequence[str], env: Mapping[str, str] | None = None, given: bytes = b"") -> str:
        output, complaint = commands.ask(argv, {**os.environ, **(env or {})}, PATIENCE, given, verbatim=True)
        if complaint:
            raise ByreError("failed", f"{self.name} does not answer ({complaint})")
        return output


def listens(address: str) -> bool:
    """A program that was killed leaves its socket behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            sockets.connect(probe, address)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return True
