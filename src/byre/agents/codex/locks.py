"""The lock that Codex holds on each thread that it may write to. A killed Codex leaves the file, but not the lock.

No lock is ever taken here, not even for an instant: a Codex that found its thread locked would refuse to open it.
"""

import fcntl
import os
import re
import struct
import sys
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path

from byre.agents import places
from byre.agents.codex import rollouts

_HELD = re.compile(r"^\d+: FLOCK +\w+ +WRITE +(-?\d+) +([0-9a-f]+):([0-9a-f]+):(\d+) ", re.MULTILINE)
_BSD_FLOCK = struct.Struct("qqihh")  # Start, length, pid, type and whence.


def holders(store: Path, among: Container[str] | None) -> dict[str, int]:
    """The pid that holds each thread, or 0 where the system does not tell. The thread taken last comes first."""
    files: dict[Path, os.stat_result] = {}
    for path in store.glob("thread-writer-locks/*.lock"):
        with suppress(OSError):
            if rollouts.ID.fullmatch(path.stem) and (among is None or path.stem in among):
                files[path] = path.stat()
    if not files:
        return {}  # Listing the kernel's locks takes milliseconds.
    held = _listed(files) if sys.platform == "linux" else {path: 0 for path in files if _would_block(path)}
    return {path.stem: held[path] for path in sorted(held, key=lambda path: -files[path].st_mtime_ns)}


def _listed(files: Mapping[Path, os.stat_result]) -> dict[Path, int]:
    try:
        table = Path("/proc/locks").read_text()
    except OSError:
        return {}
    by_inode, held = {status.st_ino: path for path, status in files.items()}, {}
    for pid, major, minor, inode in _HELD.findall(table):
        if path := by_inode.get(int(inode)):
            # On Btrfs and overlays, a file's device is not the one that its locks are listed under.
            same_device = files[path].st_dev == os.makedev(int(major, 16), int(minor, 16))
            if same_device or (int(pid) > 0 and _could_hold(int(pid), path)):
                held[path] = max(0, int(pid))
    return held


def _could_hold(pid: int, path: Path) -> bool:
    files = places.written_files(pid)
    return path.resolve() in files if files else places.runs(pid, "codex")


def files_of(pid: int, store: Path) -> list[Path]:
    """The locks of a Codex and their transcripts. On Linux it hides its open files from all but root."""
    if files := places.written_files(pid):
        return files
    threads = [thread for thread, holder in holders(store, None).items() if holder == pid]
    transcripts = (rollouts.find(store, thread, anywhere=False) for thread in threads)
    return [*(store / f"thread-writer-locks/{thread}.lock" for thread in threads), *filter(None, transcripts)]


def _would_block(path: Path) -> bool:
    """On macOS, unlike Linux, the question about record locks is answered for `flock` too."""
    try:
        with path.open("rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _BSD_FLOCK.pack(0, 0, 0, fcntl.F_WRLCK, os.SEEK_SET))
    except OSError:
        return False
    return bool(_BSD_FLOCK.unpack(answer)[3] != fcntl.F_UNLCK)
