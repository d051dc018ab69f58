"""Keeps the web server's port bound while no daemon runs, so that no other user of the machine can take it.

A program of its own, with only the standard library. Its arguments are descriptors: a Unix socket on which daemons
find it, then the listening sockets. It lends those to each daemon that connects, and leaves when one sends QUIT or
when its socket's file is gone. While no daemon is connected it turns callers away, so that nothing waits in the
backlog to be carried out later.

If a daemon goes without having been told to stop, it starts the next, which a phone cannot do.
"""

import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress

SOCKET = "port.sock"
SUCCESSOR = "daemon.successor"  # JSON: the command that does so, and its environment.
QUIT = b"q"
_LOOK_EVERY = 1.0
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


class _Reviver:
    """A daemon that keeps failing is started ever less often."""

    def __init__(self) -> None:
        self._pause, self._due, self._tried = _FIRST_PAUSE, 0.0, 0.0
        self._starter: subprocess.Popen[bytes] | None = None

    def look(self, *, has_daemon: bool) -> None:
        now, is_starting = time.monotonic(), self._starter and self._starter.poll() is None
        if has_daemon or is_starting:
            self._due = 0.0
            self._pause = _FIRST_PAUSE if now - self._tried > _LONGEST_PAUSE else self._pause
        elif not self._due:
            self._due = now + self._pause
        elif now >= self._due:
            self._due = 0.0
            with suppress(OSError, ValueError), open(SUCCESSOR) as file:
                command, env = json.load(file)
                self._pause, self._tried = min(2 * self._pause, _LONGEST_PAUSE), now
                self._starter = subprocess.Popen(command, env=env, cwd="/", stdin=subprocess.DEVNULL)


def hold(control: socket.socket, listeners: list[socket.socket]) -> None:
    inode = os.stat(SOCKET).st_ino
    daemons: list[socket.socket] = []
    reviver = _Reviver()
    while os.stat(SOCKET).st_ino == inode:
        reviver.look(has_daemon=bool(daemons))
        ready = select.select([control, *(daemons or listeners)], [], [], _LOOK_EVERY * (5 if daemons else 1))[0]
        if control in ready:
            with suppress(OSError):
                daemons.append(daemon := control.accept()[0])
                socket.send_fds(daemon, [b"."], [listener.fileno() for listener in listeners])
            continue
        for sock in ready:
            if sock in listeners:
                with suppress(OSError):
                    sock.accept()[0].close()
            elif _said_by(sock) == QUIT:
                for held in (*listeners, control):  # Before the daemon sees this process go.
                    held.close()
                return
            else:
                daemons.remove(sock)
                sock.close()


def _said_by(daemon: socket.socket) -> bytes:
    try:
        return daemon.recv(1)
    except OSError:
        return b""


def main() -> None:
    # `select` takes only low numbers, and a busy daemon passes high ones.
    control, *listeners = (socket.socket(fileno=os.dup(int(number))) for number in sys.argv[1:])
    for number in sys.argv[1:]:
        os.close(int(number))
    for listener in listeners:
        listener.setblocking(False)
    if os.fork() == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        with suppress(FileNotFoundError):
            hold(control, listeners)


if __name__ == "__main__":
    main()
