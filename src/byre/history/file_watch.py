"""Which files in an agent's store have changed, found without opening any."""

import os
import stat
from contextlib import suppress

from byre.system.platform import PLATFORM
from byre.system.platform.inotify import Watch

_Stamp = tuple[int, int, int, int]


class FileWatch:
    """Tracks the .jsonl files at most `depth` folders below `root`, with inotify or else by comparing their stats."""

    def __init__(self, root: str, depth: int) -> None:
        self._root, self._depth = root, depth
        self._identity: tuple[int, int] | None = None
        self._stamps: dict[str, _Stamp] = {}
        self._has_links = False  # A write to a link's target raises no event here.
        self.watch: Watch | None = None  # Created only once `root` exists, since inotify instances are limited.

    def changes(self) -> set[str]:
        """The files that were created, changed or deleted since the last call."""
        touched = self.watch.touched() if self.watch else None
        before, self._identity = self._identity, _identity(self._root)
        if touched is None or self._has_links or before != self._identity or any(map(os.path.islink, touched)):
            return self._compare_all()
        files = {path for path in touched if path.endswith(".jsonl")}
        for path in files:
            self._stamps[path] = (-1, 0, 0, 0)  # So that the next comparison notices if it is gone.
        return files

    def _compare_all(self) -> set[str]:
        before, self._stamps, self._has_links = self._stamps, {}, False
        if self._identity:
            self.watch = self.watch or PLATFORM.watch()
            self._walk(self._root, self._depth)
        return {path for path, _ in before.items() ^ self._stamps.items()}

    def _walk(self, folder: str, depth: int) -> None:
        if self.watch:
            self.watch.add(folder)  # Before listing it, so that no file created in between is missed.
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                try:
                    self._has_links |= entry.is_symlink()
                    if entry.name.endswith(".jsonl") and stat.S_ISREG((status := entry.stat()).st_mode):
                        self._stamps[entry.path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
                    elif depth and entry.is_dir():
                        self._walk(entry.path, depth - 1)
                except OSError:
                    continue

    def close(self) -> None:
        if self.watch:
            self.watch.close()


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_dev, status.st_ino
