"""While somebody types, the keeper writes each echo to their terminal itself, which saves it the hop to the daemon.

It needs a permit for each. A permit waits in a socket that the keeper looks at only when it has output, so giving one
wakes nobody, and whoever reads it first has either used it or taken it back.
"""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from byre.keeper import wire
from byre.runs.link import Link
from byre.terminal.sequences import NEEDS_SIFTING

_TYPING_LASTS = 2.0


class Outlet(Protocol):
    """Where a driver's output goes: its own terminal, or the link to the machine that it is on."""

    @property
    def descriptor(self) -> int: ...

    @property
    def label(self) -> bytes:
        """See `wire.OUTLET`."""

    @property
    def is_clear(self) -> bool:
        """It can take an echo, and nothing waits that the echo would overtake."""

    def echoed(self, count: int) -> None:
        """The keeper has written so many bytes there."""


class DirectEcho:
    def __init__(self, link: Callable[[], Link | None]) -> None:
        self._link = link
        self._ends: tuple[socket.socket, socket.socket] | None = None
        self._outlet: Outlet | None = None  # The one that the permits since the last `close` have been for.
        self._typed_at = 0.0
        self._shown = self._serial = 0
        self.offset = -1  # That of the permit that is out.

    def typed(self, outlet: Outlet) -> None:
        self._outlet, self._typed_at = outlet, time.monotonic()

    def permit(self, offset: int) -> None:
        """The terminal has been given all output up to `offset`, and is between two sequences."""
        if not (self._outlet and time.monotonic() - self._typed_at < _TYPING_LASTS and self._outlet.is_clear):
            return
        with suppress(OSError):  # The echo then goes the long way.
            if ends := self._ends or self._open(self._outlet):
                self._take_back()
                self._serial += 1
                ends[0].send(wire.PERMIT.pack(offset, self._serial))
                self.offset = offset

    def _open(self, outlet: Outlet) -> tuple[socket.socket, socket.socket] | None:
        self._ends = socket.socketpair(type=socket.SOCK_DGRAM)
        for end in self._ends:
            end.setblocking(False)
        if not (
            (link := self._link())
            and link.send_with(wire.OUTLET, outlet.label, outlet.descriptor)
            and link.send_with(wire.PERMITS, NEEDS_SIFTING, self._ends[1].fileno())
        ):
            self.close()
        return self._ends

    def _take_back(self) -> None:
        if self._ends and self.offset >= 0:
            self.offset = -1
            with suppress(OSError):
                self._ends[1].recv(wire.PERMIT.size)

    def used(self, shown: bytes) -> None:
        """The keeper's SHOWN. One that `close` has overtaken was for a terminal that has been painted over since."""
        if self._outlet and self.offset >= 0 and shown.startswith(wire.PERMIT.pack(self.offset, self._serial)):
            self.offset, (self._shown,) = -1, wire.NUMBER.unpack_from(shown, wire.PERMIT.size)
            self._outlet.echoed(self._shown)

    def unshown(self, output: bytes) -> bytes:
        if not self._shown:
            return output
        rest, self._shown = output[self._shown :], max(0, self._shown - len(output))
        return rest

    def close(self) -> None:
        """Before the terminal is given anything but the program's next output, or is no longer the driver's."""
        self._take_back()
        if self._ends and (link := self._link()):
            link.send(wire.CLOSE_OUTLET)
        for end in self._ends or ():
            end.close()
        self._ends, self._outlet, self._shown = None, None, 0
