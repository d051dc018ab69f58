"""The lock that Codex holds on each thread that it may write to. A killed Codex leaves the file, but not the lock.

No lock is ever taken here, not even for an instant: a Codex that found its thread locked would refuse to open it.
"""

import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from byre.agents import places
from byre.agents.codex import rollouts
from byre.system.platform import PLATFORM


def holders(store: Path, among: Container[str] | None) -> dict[str, int]:
    """The pid that holds each thread, or 0 where the system does not tell. The thread taken last comes first."""
    files: dict[Path, os.stat_result] = {}
    for path in store.glob("thread-writer-locks/*.lock"):
        with suppress(OSError):
            if rollouts.ID.fullmatch(path.stem) and (among is None or path.stem in among):
                files[path] = path.stat()
    if not files:
        return {}  # Listing the kernel's locks takes milliseconds.
    found = PLATFORM.flock_holders({str(path): status for path, status in files.items()})
    held = {Path(path): pid for path, pid, sure in found if sure or (pid and _could_hold(pid, Path(path)))}
    return {path.stem: held[path] for path in sorted(held, key=lambda path: -files[path].st_mtime_ns)}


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
