"""Blocks of ports. One is chosen once and stored: ports that are probed at each start would move."""

import errno
import socket
import zlib
from collections.abc import Container

_BLOCK = 10
_FIRSTS = range(20_000, 32_000, _BLOCK)  # Below the ports that systems give to outgoing connections.


def free_block(folder: str, taken: Container[int | None]) -> int | None:
    """The search begins at a place that depends on the folder, so that two users' daemons rarely want the same."""
    start = zlib.crc32(folder.encode(errors="replace")) % len(_FIRSTS)
    firsts = (first for first in (*_FIRSTS[start:], *_FIRSTS[:start]) if first not in taken)
    return next((first for first in firsts if all(map(_is_free, range(first, first + _BLOCK)))), None)


def _is_free(port: int) -> bool:
    for family, address in ((socket.AF_INET, "0.0.0.0"), (socket.AF_INET6, "::")):
        try:
            with socket.socket(family) as probe:
                probe.bind((address, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
    return True
