"""The daemon's second lock, which outlasts the deletion of its state folder: one byte of the folder above that."""

import fcntl
import os
import signal
import zlib
from contextlib import suppress

from byre.system.paths import identity
from byre.system.platform import PLATFORM

REPAIR_NOW = signal.SIGURG  # Harmless to a process that does not expect it.


class OuterLock:
    """Some network file systems lock no folders. There it is never held, and the lock file has to do."""

    def __init__(self, state: str) -> None:
        self._path, name = os.path.split(os.path.realpath(state))
        self._byte = zlib.crc32(os.fsencode(name))
        self._folder = -1
        with suppress(OSError):
            self._folder = os.open(self._path, os.O_RDONLY)

    @property
    def is_gone(self) -> bool:
        """The folder above has been deleted too."""
        return identity(self._folder) != identity(self._path) if self._folder >= 0 else not os.path.isdir(self._path)

    def hold(self) -> None:
        """A folder takes only shared locks, so this always succeeds: ask `is_held_by_another` afterwards."""
        self._set(fcntl.LOCK_SH)

    def release(self) -> None:
        self._set(fcntl.LOCK_UN)

    def _set(self, how: int) -> None:
        with suppress(OSError, ValueError):
            fcntl.lockf(self._folder, how | fcntl.LOCK_NB, 1, self._byte)

    def is_held_by_another(self, *, ask_to_repair: bool = False) -> bool:
        """Another user's process does not count, since it cannot be signalled."""
        with suppress(OSError, ValueError):
            if pid := PLATFORM.record_lock_holder(self._folder, self._byte):
                os.kill(pid, REPAIR_NOW if ask_to_repair else 0)
                return True
        return False
