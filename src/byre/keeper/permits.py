"""Showing an echo without waking the daemon first, where the daemon has permitted it. `wire` has the terms."""

import os

from byre.keeper import wire


class Outlet:
    def __init__(self, descriptor: int, label: bytes) -> None:
        self._descriptor, self._label = descriptor, label
        self._permits = -1

    def take_permits(self, descriptor: int, pattern: bytes) -> None:
        try:
            import re  # Not at the start, which it would slow. Most runs are never typed in.

            self._unfit = re.compile(pattern).search
        except Exception:  # Python has been replaced since, or the daemon's is newer. Echoes then go by the daemon.
            os.close(descriptor)
            return
        os.set_blocking(descriptor, False)
        self._permits = descriptor

    def show(self, offset: int, output: bytes) -> bytes:
        """Returns the SHOWN frame if any of the output, which starts at `offset`, has been written."""
        try:
            permit = os.read(self._permits, wire.PERMIT.size)
            if not permit.startswith(wire.NUMBER.pack(offset)) or self._unfit(output):
                return b""
            label = self._label and self._label + wire.LENGTH.pack(len(output))
            count = os.write(self._descriptor, label + output) - len(label)
        except OSError:
            return b""
        return wire.frame(wire.SHOWN, permit + wire.NUMBER.pack(count))

    def close(self) -> None:
        os.close(self._descriptor)
        if self._permits >= 0:
            os.close(self._permits)
