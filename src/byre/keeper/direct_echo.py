"""Showing an echo without waking the daemon first, where `runs/direct_echo.py` permits it. `wire` has the terms."""

import os
import select

from byre.keeper import wire

_ECHO_TAKES = 0.001


class DirectEcho:
    """One for each connection. It owns the descriptors that come over that."""

    def __init__(self) -> None:
        self._passed = self._outlet = self._permits = -1
        self._label = b""

    def hold(self, descriptor: int) -> None:
        """Until the frame that it came with has been read."""
        _close(self._passed)
        self._passed = descriptor

    def handle(self, kind: bytes, body: bytes) -> None:
        if kind in (wire.OUTLET, wire.CLOSE_OUTLET):
            _close(self._outlet, self._permits)
            self._outlet = self._permits = -1
        if kind == wire.OUTLET:
            self._outlet, self._label, self._passed = self._passed, body, -1
        elif kind == wire.PERMITS and self._outlet >= 0 and self._passed >= 0:
            try:
                import re  # Not at the start, which it would slow. Most runs are never typed in.

                self._needs_filtering = re.compile(body).search
            except Exception:  # Python has been replaced since, or the daemon's is newer. Echoes then go by the daemon.
                return
            os.set_blocking(self._passed, False)
            self._permits, self._passed = self._passed, -1

    def show(self, offset: int, output: bytes) -> bytes:
        """Returns the SHOWN frame if any of the output, which starts at `offset`, has been written."""
        if self._permits < 0 or len(output) > wire.LONGEST_ECHO:
            return b""
        try:
            permit = os.read(self._permits, wire.PERMIT.size)
            if not permit.startswith(wire.NUMBER.pack(offset)) or self._needs_filtering(output):
                return b""
            label = self._label and self._label + wire.LENGTH.pack(len(output))
            count = os.write(self._outlet, label + output) - len(label)
        except OSError:
            return b""
        return wire.frame(wire.SHOWN, permit + wire.NUMBER.pack(count))

    def close(self) -> None:
        _close(self._passed, self._outlet, self._permits)
        self._passed = self._outlet = self._permits = -1


def let_echo_pass(output: int) -> None:
    """The echo needs a core to get to the terminal, which waking the daemon now would take. More output ends this."""
    select.select((output,), (), (), _ECHO_TAKES)


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        if descriptor >= 0:
            os.close(descriptor)
