"""The object stores that snapshots are written to: one for each repository, replaced when it is mostly garbage.

A store can be deleted safely, since the same work gives the same snapshot again.
"""

import glob
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec import Struct

from byre.git import temporary_checkout
from byre.git.program import Git
from byre.git.snapshot import in_scratch
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord
from byre.system.tasks import TaskGroup
from byre.system.threads import with_rests
from byre.workspaces.git_access import in_own_thread

_PREFIX = "objects-"
_ALLOWED_GARBAGE = 8 << 20  # Less than this is not worth taking every snapshot again.
_LARGEST = 256 << 20


class Scan(Struct):
    record: WorkspaceRecord
    work: Work | None  # None if git failed.
    stale_at: float


class Store(Struct, eq=False):
    folder: str
    scans: dict[str, Scan] = {}  # The latest scan of each checkout, by its top folder.
    users: int = 0


class Scratch(Struct, frozen=True):
    git: Git  # It writes nothing to the repository.
    store: Store


class ScratchStores:
    def __init__(self, folder: str, is_in_use: Callable[[WorkspaceRecord], bool], tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._folder = folder
        self._is_in_use = is_in_use
        self._current: dict[str, Store] = {}  # By the repository.
        for prefix in (_PREFIX, temporary_checkout.PREFIX):
            for leftover in glob.glob(f"{glob.escape(folder)}/{prefix}*"):  # From the last daemon.
                self._tasks.spawn(in_own_thread(shutil.rmtree, leftover, ignore_errors=True))

    @asynccontextmanager
    async def open(self, git: Git, repository: str) -> AsyncIterator[Scratch]:
        """What is written lasts at least until the end of the block. Any number may be open at once."""
        store = self._current.setdefault(repository, Store(f"{self._folder}/{_PREFIX}{secrets.token_hex(8)}"))
        store.users += 1
        try:
            try:
                writing = await in_own_thread(in_scratch, git, repository, store.folder)
            except OSError as error:
                raise ByreError("failed", f"cannot write in {store.folder}: {error.strerror}") from None
            yield Scratch(writing, store)
        finally:
            store.users -= 1
            self._tasks.spawn(self._trim(repository, store))

    def forget_scans(self, repository: str) -> None:
        if store := self._current.get(repository):
            store.scans.clear()

    def trim_soon(self) -> None:
        for repository, store in self._current.items():
            self._tasks.spawn(self._trim(repository, store))

    async def _trim(self, repository: str, store: Store) -> None:
        size = await in_own_thread(_size, store.folder)
        works = (scan.work for scan in store.scans.values() if scan.work and self._is_in_use(scan.record))
        needed = sum(work.snapshot.size for work in works)
        if size > min(2 * needed + _ALLOWED_GARBAGE, _LARGEST) and self._current.get(repository) is store:
            del self._current[repository]
        if self._current.get(repository) is not store and not store.users:
            await in_own_thread(shutil.rmtree, store.folder, ignore_errors=True)


def _size(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in with_rests(names):
            with suppress(OSError):
                total += os.lstat(f"{parent}/{name}").st_blocks * 512
    return total
