"""Unix sockets at paths of any length. Uses `_socket`, since importing `socket` would slow every command."""

from __future__ import annotations

import _socket
import os

from byre.system.platform import PLATFORM

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable

_LONGEST_PATH = 100  # The limit is 108 bytes on Linux and 104 on macOS.


def connect(sock: _socket.socket, path: str) -> None:
    _with_short_path(sock.connect, path)


def bind(sock: _socket.socket, path: str) -> None:
    _with_short_path(sock.bind, path)


def listen(path: str, backlog: int = 128) -> socket.socket:
    """It replaces any socket that an earlier process left there."""
    import socket

    if os.path.lexists(path):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    try:
        bind(listener, path)
        listener.listen(backlog)
    except OSError:
        listener.close()
        raise
    return listener


def _with_short_path(act: Callable[[str], object], path: str) -> None:
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        act(path)
    else:
        folder, name = os.path.split(path)
        PLATFORM.through_short_path(folder, lambda short: act(f"{short}/{name}"))


def peer_pid(sock: _socket.socket) -> int:
    return PLATFORM.peer_pid(sock.getsockopt)
