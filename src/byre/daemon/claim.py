"""What makes a process the one daemon of its home: its locks, and the socket that clients find it by.

The lock file can be deleted, and the whole state folder with it. A new daemon then still finds the outer lock held, and
asks its holder to repair the rest.
"""

import fcntl
import os
import socket
import time
from contextlib import suppress

from byre.model.errors import ByreError
from byre.system import sockets
from byre.system.outer_lock import OuterLock
from byre.system.paths import Home, identity

_WAIT_FOR_PREDECESSOR = 30.0


class Claim:
    listener: socket.socket

    def __init__(self, home: Home) -> None:
        self._home = home
        self.outer = OuterLock(home.state)
        self._lock = self._state = -1
        self._socket: tuple[int, int] | None = None

    def take(self) -> bool:
        """False if another daemon serves. One that is on its way out is waited for."""
        deadline = time.monotonic() + _WAIT_FOR_PREDECESSOR
        while time.monotonic() < deadline:
            self._home.create()
            if self._lock_file():
                self.outer.hold()  # Before asking, so that of two new daemons at least one sees the other.
                if not self.outer.is_held_by_another():
                    self._listen()
                    return True
                self.outer.release()
                os.close(self._lock)
                self._lock = -1
            if self._another_answers():
                return False
            self.outer.is_held_by_another(ask_to_repair=True)
            time.sleep(0.02)
        raise ByreError("unavailable", f"a daemon holds {self._home.lock} but does not answer; end that process")

    @property
    def has_lost_folder(self) -> bool:
        return identity(self._state) != identity(self._home.state)

    def renew(self) -> bool:
        """Recreate whatever has been deleted. False if another process has the lock now."""
        self.outer.hold()  # Closing any descriptor of that folder, as after listing it, drops the lock.
        if not all(map(os.path.isdir, (self._home.runs, self._home.screen_snapshots))):
            self._home.create()
        if identity(self._lock) != identity(self._home.lock) and not self._lock_file():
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

    def _another_answers(self) -> bool:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            sockets.connect(probe, self._home.socket)
            return True
        return False

    def _listen(self) -> None:
        self.listener, self._socket = sockets.listen(self._home.socket, 1024), identity(self._home.socket)
