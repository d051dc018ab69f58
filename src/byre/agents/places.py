"""Finds an agent's folder and its process."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from byre.system import processes
from byre.system.platform import PLATFORM

_WRAPPERS = 3


def folder(env: Mapping[str, str], pattern: str) -> Path:
    """Expands ${VARIABLE:-DEFAULT}, and then ~, in that environment."""
    given = re.sub(r"\$\{(\w+):-(.*?)\}", lambda found: env.get(found[1]) or found[2], pattern)
    return Path(env.get("HOME") or Path.home(), given[2:]) if given == "~" or given.startswith("~/") else Path(given)


def unwrap(pid: int, program: str) -> Iterator[int]:
    """The process and what it wraps, shallowest first. What the program itself started is left out."""
    level = [pid]
    for _ in range(_WRAPPERS + 1):
        yield from level
        level = [child for parent in level if not runs(parent, program) for child in processes.children(parent)]


def as_seen_by(pid: int, store: Path) -> tuple[int, Path]:
    """The process's pid and its store, both of which are others inside a sandbox."""
    own = PLATFORM.own_pid(pid)
    return (pid, store) if own == pid else (own, Path(f"/proc/{pid}/root{store}"))


def runs(pid: int, program: str) -> bool:
    return any(os.path.basename(word).startswith(program) for word in processes.argv(pid)[:1])


def started_at(pid: int) -> float:
    """In seconds since the epoch; never, for a process that is gone."""
    try:
        return psutil.Process(pid).create_time()
    except (psutil.Error, OSError):
        return math.inf


def written_files(pid: int) -> list[Path]:
    """What the process has open for writing. macOS does not tell reading from writing."""
    try:
        return [Path(file.path) for file in psutil.Process(pid).open_files() if getattr(file, "mode", "w") != "r"]
    except (psutil.Error, OSError):
        return []
