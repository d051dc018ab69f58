"""Following a terminal through relays: programs such as `script`, which run another on a terminal of their own.

`root` is always a process on the outer terminal.
"""

import os
import termios
from itertools import pairwise
from typing import NamedTuple

from byre.system import processes
from byre.system.platform import PLATFORM

_LOCAL_MODES = 3
_NO_SIZE = (0, 0)  # A simple relay never sets one.


class _Settings(NamedTuple):
    is_raw: bool
    size: tuple[int, int]


def fills_terminal(pid: int, root: int) -> bool:
    """Whether the outer terminal is the process's own, or shows that whole. An editor's inner window is smaller."""
    if (chain := _chain(pid, root)) is None:
        return False
    return all(
        (own := _settings(inner))
        and (outer := _settings(relay))
        and outer.is_raw
        and own.size in (outer.size, _NO_SIZE)
        for inner, relay in pairwise(chain)
    )


def has_keyboard(pid: int, root: int) -> bool:
    """Whether what is typed on the outer terminal reaches the process, and not a shell before or behind it."""
    if (chain := _chain(pid, root)) is None or not all(map(processes.is_in_front, chain)):
        return False
    # A relay that reads something else leaves the terminal in line mode, where keys wait for the shell.
    return all((outer := _settings(relay)) and outer.is_raw for relay in chain[1:])


def _chain(pid: int, root: int) -> list[int] | None:
    """The process, and each relay out to the one on the outer terminal. None if it is not under that terminal."""
    chain, outermost = [pid], processes.leader(root)
    while (session := processes.leader(chain[-1])) != outermost:
        if not (session and (relay := processes.parent(session))):
            return None
        chain.append(relay.pid)
    return chain if outermost else None


def _settings(pid: int) -> _Settings | None:
    if (terminal := PLATFORM.terminal(pid)) is None:
        return None
    try:
        descriptor = os.open(terminal.path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            is_raw = not termios.tcgetattr(descriptor)[_LOCAL_MODES] & termios.ICANON
            return _Settings(is_raw, termios.tcgetwinsize(descriptor))
        finally:
            os.close(descriptor)
    except (OSError, termios.error):
        return None
