"""What makes a process the one daemon of its home: its locks, and the socket that clients find it by.

The lock file can be deleted, and the whole state folder with it. So the daemon also locks one byte of the folder above,
chosen by the state folder's name. A newcomer that finds that byte locked asks its holder to repair the rest.
"""

import fcntl
import os
import signal
import socket
import time
import zlib
from contextlib import suppress

from byre.model.errors import ByreError
from byre.system import sockets
from byre.system.paths import Home, identity
from byre.system.platform import PLATFORM

LOOK_NOW = signal.SIGURG  # Harmless to a process that does not expect it.
_WAIT_FOR_PREDECESSOR = 30.0


class Claim:
    listener: socket.socket

    def __init__(self, home: Home) -> None:
        self._home = home
        self._above, name = os.path.split(os.path.realpath(home.state))
        self._byte = zlib.crc32(os.fsencode(name))
        self._lock = self._state = self._parent = -1
        self._socket: tuple[int, int] | None = None
        with suppress(OSError):
            self._parent = os.open(self._above, os.O_RDONLY)

    def take(self) -> bool:
        """False if another daemon serves. One that is on its way out is waited for."""
        deadline = time.monotonic() + _WAIT_FOR_PREDECESSOR
        while time.monotonic() < deadline:
            self._home.create()
            if self._lock_file():
                self._mark(fcntl.LOCK_SH)  # Before asking, so that of two newcomers at least one sees the other.
                if not self._has_rival():
                    self._listen()
                    return True
                self._mark(fcntl.LOCK_UN)
                os.close(self._lock)
                self._lock = -1
            if self._another_answers():
                return False
            self._has_rival(ask_to_repair=True)
            time.sleep(0.02)
        raise ByreError("unavailable", f"a daemon holds {self._home.lock} but does not answer; end that process")

    @property
    def is_homeless(self) -> bool:
        """The folder above the state folder has gone too, and with it the byte that keeps other daemons out."""
        return _differs(self._parent, self._above) if self._parent >= 0 else not os.path.isdir(self._above)

    @property
    def has_lost_folder(self) -> bool:
        return _differs(self._state, self._home.state)

    def renew(self) -> bool:
        """Make again whatever has been deleted. False if another process has the lock now."""
        self._mark(fcntl.LOCK_SH)  # Closing any descriptor of that folder, as after listing it, drops the lock.
        if not all(map(os.path.isdir, (self._home.runs, self._home.checkpoints))):
            self._home.create()
        if _differs(self._lock, self._home.lock) and not self._lock_file():
            return False
        if identity(self._home.socket) != self._socket:
            self._listen()
        return True

    def is_superseded(self) -> bool:
        return identity(self._home.socket) != self._socket and self._another_answers()

    def _lock_file(self) -> bool:
        lock = os.open(self._home.lock, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return False
        for old in (self._lock, self._state):
            if old >= 0:
                os.close(old)
        self._lock, self._state = lock, os.open(self._home.state, os.O_RDONLY)
        return True

    def _mark(self, how: int) -> None:
        """A folder takes only shared locks. Some network file systems lock no folders, which leaves the lock file."""
        with suppress(OSError, ValueError):
            fcntl.lockf(self._parent, how | fcntl.LOCK_NB, 1, self._byte)

    def _has_rival(self, *, ask_to_repair: bool = False) -> bool:
        """Another user can lock the byte too, but cannot be signalled."""
        with suppress(OSError, ValueError):
            if pid := PLATFORM.record_lock_holder(self._parent, self._byte):
                os.kill(pid, LOOK_NOW if ask_to_repair else 0)
                return True
        return False

    def _another_answers(self) -> bool:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            sockets.connect(probe, self._home.socket)
            return True
        return False

    def _listen(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._home.socket)
        listener = socket.socket(socket.AF_UNIX)
        try:
            sockets.bind(listener, self._home.socket)
            listener.listen(1024)
        except OSError:
            listener.close()
            raise
        self.listener, self._socket = listener, identity(self._home.socket)


def _differs(descriptor: int, path: str) -> bool:
    return identity(descriptor) != identity(path)
