"""Linux's inotify, read only on demand.

The kernel queues an event before the write that causes it returns, so an empty queue proves that nothing has changed.
Until it is read, the queue costs this process nothing.
"""

import ctypes
import os
import struct
from collections.abc import Iterator
from contextlib import suppress

_MODIFY, _ATTRIB, _MOVED, _CREATE, _DELETE = 0x2, 0x4, 0xC0, 0x100, 0x200
_SELF_GONE, _UNMOUNT, _OVERFLOW, _IGNORED, _IS_FOLDER = 0xC00, 0x2000, 0x4000, 0x8000, 0x40000000
_WANTED = _MODIFY | _ATTRIB | _MOVED | _CREATE | _DELETE | _SELF_GONE
_EVENT = struct.Struct("iIII")  # Watch, mask, cookie, and the length of the name that follows.
# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlays. What another machine writes to a shared folder raises no event.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630}


class Watch:
    """`sees_all` turns false for good once any folder could not be watched."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._folders: dict[int, str] = {}
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.sees_all = self.descriptor >= 0

    def add(self, folder: str) -> None:
        if self.descriptor < 0:
            return
        name, facts = os.fsencode(folder), (ctypes.c_ulong * 64)()
        number = self._libc.inotify_add_watch(self.descriptor, name, _WANTED)
        is_local = self._libc.statfs(name, facts) == 0 and facts[0] & 0xFFFFFFFF in _LOCAL
        # A folder with two names reports under only one of them.
        if number < 0 or not is_local or self._folders.setdefault(number, folder) != folder:
            self.sees_all = False

    def touched(self) -> set[str] | None:
        """The files that have changed since the last call. None if folders have, or if events were lost."""
        files, complete = set(), self.sees_all
        for number, mask, name in self._events():
            if mask & (_IS_FOLDER | _SELF_GONE | _UNMOUNT | _OVERFLOW | _IGNORED) or number not in self._folders:
                complete = False
            else:
                files.add(os.path.join(self._folders[number], name))
        if not complete:
            self._folders.clear()  # The caller adds each folder again, under its current name.
        return files if complete else None

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while self.descriptor >= 0:
                batch, at = os.read(self.descriptor, 1 << 16), 0
                while at < len(batch):
                    number, mask, _, length = _EVENT.unpack_from(batch, at)
                    at += _EVENT.size + length
                    yield number, mask, os.fsdecode(batch[at - length : at].rstrip(b"\0"))

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
        self.descriptor, self.sees_all = -1, False
