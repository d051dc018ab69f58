"""While somebody types, the keeper writes each echo to their terminal itself, which saves it the hop to the daemon.

It needs a permit for each. A permit waits in a socket that the keeper looks at only when it has output, so giving one
wakes nobody, and whoever reads it first has either used it or taken it back.
"""

import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from byre.keeper import wire
from byre.terminal.sequences import NEEDS_SIFTING

_TYPING_LASTS = 2.0


class Outlet(Protocol):
    """Where a driver's output goes: its own terminal, or the link to the machine that it is on."""

    @property
    def opening(self) -> tuple[int, bytes] | None:
        """The descriptor and the label for a permit. None while anything waits that an echo would overtake."""

    def echoed(self, count: int) -> None:
        """The keeper has written so many bytes there."""


class Shortcut:
    def __init__(self, open_to_keeper: Callable[[bytes, bytes, int], bool]) -> None:
        self._open_to_keeper = open_to_keeper
        self._ends: tuple[socket.socket, socket.socket] | None = None
        self._outlet: Outlet | None = None  # The one that the permits since the last `close` have been for.
        self._typed_at = 0.0
        self._shown = self._serial = 0
        self.offset = -1  # That of the permit that is out.

    def typed(self, outlet: Outlet) -> None:
        self._outlet, self._typed_at = outlet, time.monotonic()

    def permit(self, offset: int) -> None:
        """The terminal has been given all output up to `offset`, and is between two sequences."""
        if not (
            self._outlet and time.monotonic() - self._typed_at < _TYPING_LASTS and (opening := self._outlet.opening)
        ):
            return
        descriptor, label = opening
        with suppress(OSError):  # The echo then goes the long way.
            if self._ends is None:
                self._ends = socket.socketpair(type=socket.SOCK_DGRAM)
                for end in self._ends:
                    end.setblocking(False)
                if not self._open_to_keeper(wire.PERMITS, NEEDS_SIFTING, self._ends[1].fileno()):
                    self.close()
                    return
            self._take_back()
            rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptor.to_bytes(4, sys.byteorder))
            self._serial += 1
            self._ends[0].sendmsg([wire.PERMIT.pack(offset, self._serial), label], [rights])
            self.offset = offset

    def _take_back(self) -> None:
        if self._ends and self.offset >= 0:
            self.offset = -1
            with suppress(OSError):
                for terminal in socket.recv_fds(self._ends[1], wire.PERMIT.size, 1)[1]:
                    os.close(terminal)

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
        for end in self._ends or ():
            end.close()
        self._ends, self._outlet, self._shown = None, None, 0
