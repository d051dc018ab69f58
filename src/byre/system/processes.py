"""Looking at processes and signalling them. Every walk starts from a given process; nothing lists the machine's."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import TypeVar

import psutil

from byre.model.process import Process
from byre.system.platform import PLATFORM

_T = TypeVar("_T")


@cache
def boot_id() -> str:
    return PLATFORM.boot_id()


def booted_at() -> float:
    return psutil.boot_time()


def listening_ports(pid: int) -> set[int]:
    if (inner := PLATFORM.inner_ports(pid)) is not None:
        return inner
    sockets = _read(pid, lambda process: process.net_connections("tcp")) or []
    return {socket.laddr.port for socket in sockets if socket.status == psutil.CONN_LISTEN}


def identify(pid: int) -> Process | None:
    status = PLATFORM.status(pid)
    return Process(pid, status.started, boot_id()) if status else None


def is_alive(process: Process) -> bool:
    return process.boot == boot_id() and identify(process.pid) == process


def send_signal(process: Process, number: int) -> None:
    """Never signals another process that has reused the pid."""
    with suppress(ProcessLookupError, PermissionError):
        if is_alive(process):
            os.kill(process.pid, number)


def _read(pid: int, getter: Callable[[psutil.Process], _T]) -> _T | None:
    try:
        return getter(psutil.Process(pid))
    except (psutil.Error, OSError):
        return None


def argv(pid: int) -> list[str]:
    return _read(pid, psutil.Process.cmdline) or []


def environment(pid: int) -> dict[str, str]:
    return _read(pid, psutil.Process.environ) or {}


def folder(pid: int) -> str | None:
    return _read(pid, psutil.Process.cwd)


def executable(pid: int) -> str:
    """The file that it runs, with links followed. Empty if unknown."""
    return _read(pid, psutil.Process.exe) or ""


def nearest_open(pid: int) -> int:
    """The process, or else its nearest ancestor whose environment and folder can be read.

    Linux shows those, and the open files, only to root once a program has asked not to be traced.
    """
    above = identify(pid)
    while above and not environment(above.pid) and owner(above.pid) == os.getuid():
        above = parent(above.pid)
    return above.pid if above and owner(above.pid) == os.getuid() else pid


def owner(pid: int) -> int | None:
    return _read(pid, lambda process: int(process.uids().real))


def parent(pid: int) -> Process | None:
    status = PLATFORM.status(pid)
    return identify(status.parent) if status and status.parent > 1 else None


def leader(pid: int) -> int:
    """The pid of the first process of its terminal session, or 0."""
    try:
        return os.getsid(pid)
    except OSError:
        return 0


def terminal(pid: int) -> int:
    """The device number of its terminal, or 0."""
    return found.device if (found := PLATFORM.terminal(pid)) else 0


def is_in_front(pid: int) -> bool:
    """Whether it is in its terminal's foreground job."""
    try:
        return (found := PLATFORM.terminal(pid)) is not None and found.foreground == os.getpgid(pid)
    except OSError:
        return False


def is_piped(pid: int, parent: int) -> bool:
    """Whether its input is a pipe or a socket that it has not merely inherited."""
    return (own := PLATFORM.input_pipe(pid)) is not None and own != PLATFORM.input_pipe(parent)


def children(pid: int) -> list[int]:
    return PLATFORM.children(pid)


def descendants(root: Process, spare: Callable[[list[str]], bool] = lambda argv: False) -> list[Process]:
    """Shallowest first. A process whose arguments `spare` accepts is left out, with everything under it."""
    found: list[Process] = []
    parents = [root.pid] if is_alive(root) else []
    for parent in parents:
        for pid in children(parent):
            status = PLATFORM.status(pid)
            if status and status.parent in parents and pid not in parents and not spare(argv(pid)):
                found.append(Process(pid, status.started, boot_id()))
                parents.append(pid)
    return found


def lineage(pid: int, since: int) -> Iterator[Process]:
    """The process and its ancestors, as far back as those that started at `since`."""
    while pid > 1 and (status := PLATFORM.status(pid)) and status.started >= since:
        yield Process(pid, status.started, boot_id())
        pid = status.parent
