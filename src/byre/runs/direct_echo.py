"""While somebody types, the keeper writes each echo to their terminal itself, which saves the hop to the daemon.

It needs a permit for each. A permit waits in a socket that the keeper looks at only when it has output, so giving one
wakes nobody, and whoever reads it first has either used it or revoked it. The other side is `keeper/direct_echo.py`.
"""

import socket
import time
from collections.abc import Callable
from contextlib import suppress

from byre.keeper import wire
from byre.runs.link import Link
from byre.runs.screen import Screen
from byre.runs.viewer import Viewer
from byre.terminal.sequences import NEEDS_FILTERING

_TYPING_LASTS = 2.0
_FLOOD = 3000  # After a record of this size, the next is unlikely to be an echo.


class DirectEcho:
    def __init__(self, link: Callable[[], Link | None], screen: Screen) -> None:
        self._link = link
        self._screen = screen
        self._driver: Viewer | None = None
        self._ends: tuple[socket.socket, socket.socket] | None = None
        self._typed_at = 0.0
        self._shown = self._serial = 0
        self._offset = -1  # That of the permit that is out.

    def set_driver(self, driver: Viewer | None) -> None:
        """Its terminal must match the emulator. Unset it before writing it anything but the next output."""
        self.reset()
        self._driver = driver
        self.prepare()

    def prepare(self) -> None:
        """Ahead of the first key, since a keeper takes milliseconds over its first outlet."""
        with suppress(OSError):
            if self._driver and not self._ends and (outlet := self._driver.outlet()):
                self._open(*outlet)

    def typed(self, offset: int) -> None:
        self._typed_at = time.monotonic()
        if offset != self._offset:
            self.advanced(offset)

    def advanced(self, offset: int, size: int = 0) -> None:
        """The driver has been given the stream up to `offset`. Permit the next piece, if that is likely an echo."""
        if size >= _FLOOD or time.monotonic() - self._typed_at > _TYPING_LASTS or self._screen.is_midway:
            return
        with suppress(OSError):  # The echo then goes through the daemon.
            if self._driver and (outlet := self._driver.outlet()) and (ends := self._ends or self._open(*outlet)):
                self._revoke()
                self._serial += 1
                ends[0].send(wire.PERMIT.pack(offset, self._serial))
                self._offset = offset

    def _open(self, descriptor: int, label: bytes) -> tuple[socket.socket, socket.socket] | None:
        self._ends = socket.socketpair(type=socket.SOCK_DGRAM)
        for end in self._ends:
            end.setblocking(False)
        if not (
            (link := self._link())
            and link.send_with(wire.OUTLET, label, descriptor)
            and link.send_with(wire.PERMITS, NEEDS_FILTERING, self._ends[1].fileno())
        ):
            self.reset()
        return self._ends

    def _revoke(self) -> None:
        if self._ends and self._offset >= 0:
            self._offset = -1
            with suppress(OSError):
                self._ends[1].recv(wire.PERMIT.size)

    def used(self, shown: bytes) -> None:
        """The keeper's SHOWN. One from before a `reset` was for a terminal that has been painted over since."""
        if self._driver and self._offset >= 0 and shown.startswith(wire.PERMIT.pack(self._offset, self._serial)):
            self._offset, (self._shown,) = -1, wire.NUMBER.unpack_from(shown, wire.PERMIT.size)
            self._driver.echoed(self._shown)

    def unshown(self, output: bytes) -> bytes:
        if not self._shown:
            return output
        rest, self._shown = output[self._shown :], max(0, self._shown - len(output))
        return rest

    def reset(self) -> None:
        """Take the outlet from the keeper, until the next key."""
        self._revoke()
        if self._ends and (link := self._link()):
            link.send(wire.CLOSE_OUTLET)
        for end in self._ends or ():
            end.close()
        self._ends, self._typed_at, self._shown = None, 0.0, 0
