"""The object stores that snapshots are written to: one for each repository, replaced whenever it is mostly garbage.

Nothing in one is precious. The same work gives the same snapshot again.
"""

import glob
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress

from msgspec import Struct, field

from byre.git.landing import CHECKOUT_PREFIX
from byre.git.program import Git
from byre.git.snapshot import in_scratch
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.workspace import WorkspaceRecord
from byre.system.tasks import TaskGroup
from byre.workspaces.git_access import in_own_thread

_PREFIX = "objects-"
_SLACK = 8 << 20  # Garbage that is not worth taking every snapshot again for.
_LARGEST = 256 << 20


class Look(Struct):
    record: WorkspaceRecord
    work: Work | None  # None if git refused.
    stale_at: float


class Store(Struct, eq=False):
    folder: str
    looks: dict[str, Look] = field(default_factory=dict)  # The latest of each checkout, by its top.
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
        left = (glob.glob(f"{glob.escape(folder)}/{prefix}*") for prefix in (_PREFIX, CHECKOUT_PREFIX))
        if paths := [path for found in left for path in found]:  # By the last daemon.
            self._tasks.spawn(in_own_thread(_delete, paths))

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

    def forget_looks(self, repository: str) -> None:
        if store := self._current.get(repository):
            store.looks.clear()

    def trim_soon(self) -> None:
        for repository, store in self._current.items():
            self._tasks.spawn(self._trim(repository, store))

    async def _trim(self, repository: str, store: Store) -> None:
        size = await in_own_thread(_size, store.folder)
        works = (look.work for look in store.looks.values() if look.work and self._is_in_use(look.record))
        needed = sum(work.snapshot.size for work in works)
        if size > min(2 * needed + _SLACK, _LARGEST) and self._current.get(repository) is store:
            del self._current[repository]
        if self._current.get(repository) is not store and not store.users:
            await in_own_thread(_delete, [store.folder])


def _size(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{parent}/{name}").st_blocks * 512
    return total


def _delete(folders: Iterable[str]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
