"""Finds an agent's folder and its process."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from byre.system import processes

_WRAPPERS = 3


def folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """The folder that `variable` names, or else `default` in that environment's home."""
    home = Path(env.get("HOME") or Path.home())
    given = env.get(variable) or f"~/{default}"
    return home / given[2:] if given == "~" or given.startswith("~/") else Path(given)


def unwrap(pid: int, program: str) -> Iterator[int]:
    """The process and what it wraps, shallowest first. What the program itself started is another agent's affair."""
    level = [pid]
    for _ in range(_WRAPPERS + 1):
        yield from level
        level = [child for parent in level if not runs(parent, program) for child in processes.children(parent)]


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
