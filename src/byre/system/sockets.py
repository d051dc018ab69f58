"""Unix sockets at paths of any length. Uses `_socket`, since importing `socket` would slow every command."""

import _socket
import os
import sys

_LONGEST_PATH = 100  # The limit is 108 bytes on Linux and 104 on macOS.


def connect(sock: _socket.socket, path: str) -> None:
    _reach(sock, "connect", path)


def bind(sock: _socket.socket, path: str) -> None:
    _reach(sock, "bind", path)


def _reach(sock: _socket.socket, verb: str, path: str) -> None:
    act = getattr(sock, verb)
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        act(path)
        return
    parent, name = os.path.split(path)
    folder = os.open(parent, os.O_RDONLY)
    try:
        if sys.platform == "linux":
            act(f"/proc/self/fd/{folder}/{name}")
        else:
            here = os.open(".", os.O_RDONLY)
            try:
                os.fchdir(folder)
                act(name)
            finally:
                os.fchdir(here)
                os.close(here)
    finally:
        os.close(folder)


def peer_pid(sock: _socket.socket) -> int:
    if sys.platform == "linux":
        credentials = sock.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        return int.from_bytes(credentials[:4], sys.byteorder)
    sol_local, local_peerpid = 0, 2
    return sock.getsockopt(sol_local, local_peerpid)
