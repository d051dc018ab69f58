"""Showing an echo without waking the daemon first, where the daemon has permitted it. `wire` has the terms."""

import _socket
import os
import re
import sys

from byre.keeper import wire

_ROOM = _socket.CMSG_LEN(4)  # For one descriptor, and no more.


def receive(sock: _socket.socket, most: int) -> tuple[bytes, int]:
    """What the socket holds, and the descriptor that came with it or -1."""
    data, extras, _, _ = sock.recvmsg(most, _ROOM)
    return data, int.from_bytes(extras[0][2][:4], sys.byteorder) if extras else -1


class Permits:
    def __init__(self, descriptor: int, pattern: bytes) -> None:
        self._sock = _socket.socket(fileno=descriptor)
        self._sock.setblocking(False)
        self._unfit = re.compile(pattern).search

    def show(self, offset: int, output: bytes) -> bytes:
        """Returns the SHOWN frame if any of the output, which starts at `offset`, has been written."""
        try:
            datagram, terminal = receive(self._sock, wire.PERMIT.size + wire.LONGEST_LABEL)
        except OSError:
            return b""
        if terminal < 0:
            return b""
        try:
            if not datagram.startswith(wire.NUMBER.pack(offset)) or self._unfit(output):
                return b""
            if label := datagram[wire.PERMIT.size :]:
                label += wire.LENGTH.pack(len(output))
            count = os.write(terminal, label + output) - len(label)
            return wire.frame(wire.SHOWN, datagram[: wire.PERMIT.size] + wire.NUMBER.pack(count))
        except OSError:
            return b""
        finally:
            os.close(terminal)

    def close(self) -> None:
        self._sock.close()
