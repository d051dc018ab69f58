"""Keeps the web server's port bound while no daemon runs, so that no other user of the machine can take it.

A program of its own, with only the standard library. Its arguments are descriptors: a Unix socket on which daemons
find it, then the listening sockets. It lends those to each daemon that connects, and leaves when one sends QUIT or
when its socket's file is gone. While no daemon is connected it turns callers away, so that nothing waits in the
backlog to be carried out later.
"""

import os
import select
import socket
import sys
from contextlib import suppress

SOCKET = "port.sock"
QUIT = b"q"
_LOOK_EVERY = 5.0


def hold(control: socket.socket, listeners: list[socket.socket]) -> None:
    inode = os.stat(SOCKET).st_ino
    daemons: list[socket.socket] = []
    while os.stat(SOCKET).st_ino == inode:
        ready = select.select([control, *(daemons or listeners)], [], [], _LOOK_EVERY)[0]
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
