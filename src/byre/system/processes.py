"""Looking at processes and signalling them. Every walk starts from a given process; nothing lists the machine's."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from byre.model.process import Process

_PROCFS = sys.platform == "linux"
_LISTS_CHILDREN = _PROCFS and os.path.exists(f"/proc/self/task/{os.getpid()}/children")


class _Row(NamedTuple):
    parent: int
    started: int
    stopped: bool


def _row(pid: int) -> _Row | None:
    """None for a process that is gone, or a zombie."""
    try:
        if _PROCFS:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                fields = file.read().rpartition(b")")[2].split()
            return None if fields[0] in b"ZX" else _Row(int(fields[1]), int(fields[19]), fields[0] == b"T")
        process = psutil.Process(pid)
        status = process.status()
        if status == psutil.STATUS_ZOMBIE:
            return None
        return _Row(process.ppid(), round(process.create_time() * 1e6), status == psutil.STATUS_STOPPED)
    except (OSError, IndexError, ValueError, psutil.Error):
        return None


@cache
def boot_id() -> str:
    if not _PROCFS:
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], text=True).strip()
    # WSL distributions and containers restart under a kernel that keeps running: init's start tells them apart.
    init = _row(1)
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}+{init.started if init else 0}"


def identify(pid: int) -> Process | None:
    row = _row(pid)
    return Process(pid, row.started, boot_id()) if row else None


def is_alive(process: Process) -> bool:
    return process.boot == boot_id() and identify(process.pid) == process


class Pulse:
    """Whether one process is alive and not stopped. It keeps its file open, since it is asked before a key's echo."""

    def __init__(self, pid: int) -> None:
        self._pid, self._stat = pid, -1
        with suppress(OSError):
            self._stat = os.open(f"/proc/{pid}/stat", os.O_RDONLY) if _PROCFS else -1

    def beats(self) -> bool:
        if self._stat < 0:
            return (row := _row(self._pid)) is not None and not row.stopped
        try:
            start = os.pread(self._stat, 128, 0)
        except OSError:
            return False
        return start[start.rfind(b")") + 2] not in b"TZX"

    def close(self) -> None:
        if self._stat >= 0:
            os.close(self._stat)
        self._stat = -1


def send_signal(process: Process, number: int) -> None:
    """Signal this very process, or nothing."""
    with suppress(ProcessLookupError, PermissionError):
        if is_alive(process):
            os.kill(process.pid, number)


def argv(pid: int) -> list[str]:
    try:
        return psutil.Process(pid).cmdline()
    except (psutil.Error, OSError):
        return []


def environment(pid: int) -> dict[str, str]:
    try:
        return psutil.Process(pid).environ()
    except (psutil.Error, OSError):
        return {}


def folder(pid: int) -> str | None:
    try:
        return psutil.Process(pid).cwd()
    except (psutil.Error, OSError):
        return None


def nearest_open(pid: int) -> int:
    """The process, or else the first above it that shows its environment and folder.

    Linux shows those, and the open files, only to root once a program has asked not to be traced.
    """
    above = identify(pid)
    while above and not environment(above.pid) and owner(above.pid) == os.getuid():
        above = parent(above.pid)
    return above.pid if above and owner(above.pid) == os.getuid() else pid


def owner(pid: int) -> int | None:
    try:
        return int(psutil.Process(pid).uids().real)
    except (psutil.Error, OSError):
        return None


def parent(pid: int) -> Process | None:
    row = _row(pid)
    return identify(row.parent) if row and row.parent > 1 else None


def leader(pid: int) -> int:
    """The pid of the first process of its terminal session, or 0."""
    try:
        return os.getsid(pid)
    except OSError:
        return 0


def _terminal_row(pid: int) -> tuple[int, int]:
    """The device number of its terminal, and the process group that has that. Both are 0 if it has none."""
    with suppress(OSError, IndexError, ValueError):
        if _PROCFS:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return int(fields[4]), max(0, int(fields[5]))
        asked = ["/bin/ps", "-o", "tty=,tpgid=", "-p", str(pid)]
        name, group = subprocess.run(asked, capture_output=True, text=True).stdout.split()
        return os.stat(f"/dev/{name}").st_rdev, int(group)
    return 0, 0


def terminal(pid: int) -> int:
    """The device number of its terminal, or 0."""
    return _terminal_row(pid)[0]


def is_in_front(pid: int) -> bool:
    """Whether it is of the job that has its terminal."""
    try:
        return _terminal_row(pid)[1] == os.getpgid(pid)
    except OSError:
        return False


def is_piped(pid: int, parent: int) -> bool:
    """Whether its input is a pipe or a socket that it has not merely inherited. Only Linux tells."""
    own = parents = ""
    with suppress(OSError):
        own = os.readlink(f"/proc/{pid}/fd/0")
        parents = os.readlink(f"/proc/{parent}/fd/0")
    return own.startswith(("pipe:", "socket:")) and own != parents


def children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError, psutil.Error):
        if not _LISTS_CHILDREN:
            return [child.pid for child in psutil.Process(pid).children()]
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as file:
                found += map(int, file.read().split())
    return found


def descendants(root: Process, spare: Callable[[list[str]], bool] = lambda argv: False) -> list[Process]:
    """Shallowest first. A process whose arguments `spare` accepts is left out, with everything under it."""
    found: list[Process] = []
    parents = [root.pid] if is_alive(root) else []
    for parent in parents:
        for pid in children(parent):
            row = _row(pid)
            if row and row.parent in parents and pid not in parents and not spare(argv(pid)):
                found.append(Process(pid, row.started, boot_id()))
                parents.append(pid)
    return found


def lineage(pid: int, since: int) -> Iterator[Process]:
    """The process and its ancestors, as far back as those that started at `since`."""
    while pid > 1 and (row := _row(pid)) and row.started >= since:
        yield Process(pid, row.started, boot_id())
        pid = row.parent
