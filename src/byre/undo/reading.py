"""Takes a checkpoint: one `git status`, and a copy of each uncommitted file as it is on the disk.

Committed files are not copied until a turn changes them. Nothing is written to the repository.
"""

import os
import re
import stat
import time
from collections.abc import Iterable

from byre.git.program import Git
from byre.git.status import read_status
from byre.system.repository import git_folder_of
from byre.system.threads import with_rests
from byre.undo.records import Checkpoint, Seen, Version
from byre.undo.store import Store

LARGEST_FILE = 16 << 20
MOST_BYTES = 128 << 20  # Read for one checkpoint. What has not changed since the last is not read again.
MOST_FILES = 20_000
_COARSEST_CLOCK = 2.0  # A file that changed this shortly before it was read may change again with the same stamp.
_UNWATCHED = re.compile(rb"\0[a-zS] ([^\0]+)")
_unwatched_by_checkout: dict[str, tuple[object, list[bytes]]] = {}  # Each with the stamp of its index.


class Disk:
    """Reads a checkout's files into the store, within one checkpoint's limits."""

    def __init__(self, top: str, store: Store, earlier: Checkpoint | None = None) -> None:
        self.top = os.fsencode(top)
        self._store = store
        self._earlier = earlier or Checkpoint(0.0)
        self._bytes, self._files = MOST_BYTES, MOST_FILES
        self._folders: dict[bytes, bool] = {b"": True}

    def full(self, path: bytes) -> bytes:
        return self.top + b"/" + path

    def is_folder(self, path: bytes) -> bool:
        """A link to a folder is none: what lies behind it is not part of the checkout."""
        if path not in self._folders:
            is_one = os.path.isdir(self.full(path)) and not os.path.islink(self.full(path))
            self._folders[path] = is_one and self.is_folder(os.path.dirname(path))
        return self._folders[path]

    def look(self, path: bytes) -> tuple[Seen, int]:
        """What is known without reading it, and its mode. That is 0 if there is nothing to read."""
        path, folder = path.rstrip(b"/"), os.path.dirname(path.rstrip(b"/"))
        try:
            if not (self.is_folder(folder) and os.path.lexists(self.full(path))):
                while not self.is_folder(folder):
                    folder = os.path.dirname(folder)
                return Seen(changed_at=os.lstat(self.full(folder)).st_ctime), 0
            found = os.lstat(self.full(path))
        except OSError:
            return Seen(gap="unreadable"), 0
        if stat.S_ISDIR(found.st_mode):
            return Seen(
                None, "repository" if os.path.lexists(self.full(path) + b"/.git") else None, 0, found.st_ctime
            ), 0
        if not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            return Seen(None, "unreadable", 0, found.st_ctime), 0
        return Seen(None, None, found.st_size, found.st_ctime), found.st_mode

    def read(self, paths: Iterable[bytes]) -> dict[bytes, Seen]:
        """The smallest first, so that the limits leave out as few as they can."""
        looks = sorted(((path, *self.look(path)) for path in with_rests(paths)), key=lambda each: each[1].size)
        return {path: self._read(path, seen, mode) if mode else seen for path, seen, mode in with_rests(looks)}

    def _read(self, path: bytes, seen: Seen, mode: int) -> Seen:
        known = self._earlier.files.get(path)
        if known and known.version and (known.size, known.changed_at) == (seen.size, seen.changed_at):
            if seen.changed_at < self._earlier.at - _COARSEST_CLOCK:
                return known
        elif seen.size > min(LARGEST_FILE, self._bytes) or not self._files:
            return Seen(None, "large", seen.size, seen.changed_at)
        else:
            self._bytes, self._files = self._bytes - seen.size, self._files - 1
        try:
            content = content_of(self.full(path), mode)
        except OSError:
            return Seen(None, "unreadable", seen.size, seen.changed_at)
        return Seen(Version(mode, self._store.add(content)), None, seen.size, seen.changed_at)


def content_of(path: bytes, mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return os.readlink(path)
    with open(path, "rb") as file:
        return file.read()


def take(git: Git, store: Store, earlier: Checkpoint | None) -> Checkpoint:
    """`git` is at the top of the checkout. `earlier` only saves reading."""
    at, disk = time.time(), Disk(git.folder, store, earlier)
    status = read_status(git.configured("core.trustctime=true", "core.checkStat=default"), with_ignored=True)
    files = disk.read({*map(os.fsencode, status.tracked), *_unwatched(git)})
    files |= disk.read(set(map(os.fsencode, status.untracked)) - files.keys())
    for path in set(map(os.fsencode, status.ignored)) - files.keys():
        seen, _ = disk.look(path)
        files[path] = Seen(None, "ignored", seen.size, seen.changed_at)
    staged = {os.fsencode(path): entry for path, entry in status.staged.items()}
    return Checkpoint(at, status.head, status.branch, files, staged)


def _unwatched(git: Git) -> list[bytes]:
    """Files that are marked assume-unchanged or skip-worktree, whose edits `git status` does not show."""
    try:
        index = os.stat(f"{git_folder_of(git.folder)}/index")
    except FileNotFoundError:
        return []
    stamp, paths = _unwatched_by_checkout.get(git.folder, (None, []))
    if stamp != (index.st_ino, index.st_ctime_ns):
        marked = _UNWATCHED.findall(b"\0" + git.run("ls-files", "-z", "-v"))
        paths = [path for path in marked if os.path.lexists(os.fsencode(git.folder) + b"/" + path)]
        _unwatched_by_checkout[git.folder] = (index.st_ino, index.st_ctime_ns), paths
    return paths
