"""Which files in an agent's store have changed, found without opening any."""

import os
import stat
from contextlib import suppress

from msgspec import Struct

from byre.system.paths import identity
from byre.system.platform import PLATFORM
from byre.system.platform.inotify import Watch

_Stamp = tuple[int, int, int, int]


class FileWatch(Struct):
    """Tracks the files at most `depth` folders below `root`, with inotify or else by comparing their stats."""

    root: str
    depth: int
    suffixes: tuple[str, ...] = (".jsonl",)
    watch: Watch | None = None  # Created only once `root` exists, since inotify instances are limited.
    _identity: tuple[int, int] | None = None
    _stamps: dict[str, _Stamp] = {}
    _has_links: bool = False  # A write to a link's target raises no event here.

    def changes(self) -> set[str]:
        """The files that were created, changed or deleted since the last call."""
        touched = self.watch.touched() if self.watch else None
        before, self._identity = self._identity, None
        with suppress(OSError):
            self._identity = identity(self.root)
        if touched is None or self._has_links or before != self._identity or any(map(os.path.islink, touched)):
            return self._compare_all()
        files = {path for path in touched if path.endswith(self.suffixes)}
        for path in files:
            self._stamps[path] = (-1, 0, 0, 0)  # So that the next comparison notices if it is gone.
        return files

    def _compare_all(self) -> set[str]:
        before, self._stamps, self._has_links = self._stamps, {}, False
        if self._identity:
            self.watch = self.watch or PLATFORM.watch()
            self._walk(self.root, self.depth)
        return {path for path, _ in before.items() ^ self._stamps.items()}

    def _walk(self, folder: str, depth: int) -> None:
        if self.watch:
            self.watch.add(folder)  # Before listing it, so that no file created in between is missed.
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(OSError):
                    self._has_links |= entry.is_symlink()
                    if entry.name.endswith(self.suffixes) and stat.S_ISREG((status := entry.stat()).st_mode):
                        self._stamps[entry.path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
                    elif depth and entry.is_dir():
                        self._walk(entry.path, depth - 1)

    def close(self) -> None:
        if self.watch:
            self.watch.close()
