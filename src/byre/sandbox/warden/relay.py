"""Passing bytes between two sockets, with a thread for each direction."""

import fcntl
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_MOST_CONNECTIONS = 200  # For each listener. Further ones wait in its queue.
_PIECE = 1 << 20


def spawn(work: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    room = threading.Semaphore(_MOST_CONNECTIONS)

    def attend(client: socket.socket) -> None:
        try:
            with client, suppress(OSError):
                handle(client)
        finally:
            room.release()

    def accept() -> None:
        while room.acquire():
            try:
                spawn(attend, listener.accept()[0])
            except (OSError, RuntimeError):  # It is out of descriptors or threads.
                room.release()
                time.sleep(0.1)

    spawn(accept)


def join(client: socket.socket, server: socket.socket) -> None:
    """Until both have finished. It closes the server's socket."""
    with server:
        for end in (client, server):
            end.settimeout(None)
            if end.family != socket.AF_UNIX:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = spawn(pump, client, server)
        pump(server, client)
        upstream.join()


def pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        _copy(source, sink)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    while data := source.recv(1 << 16):
        sink.sendall(data)
        # Splicing takes a pipe, of which a user has only so many large ones. So it is kept for downloads.
        if sys.platform == "linux" and len(data) == 1 << 16 and source.family != socket.AF_UNIX:
            return _splice(source.fileno(), sink.fileno())
    return None


if sys.platform == "linux":

    def _splice(source: int, sink: int) -> None:
        reader, writer = os.pipe()
        try:
            with suppress(OSError):
                fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIECE)
            while left := os.splice(source, writer, _PIECE):
                while left:
                    left -= os.splice(reader, sink, left)
        finally:
            os.close(reader)
            os.close(writer)
