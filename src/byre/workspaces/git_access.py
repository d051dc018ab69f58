"""How the daemon runs git: as the user would, in threads of its own, and under locks that git inherits.

A hook may take minutes. So git never runs in asyncio's shared threads, which transcripts are read in, and waiting for
a lock takes no thread at all. Each lock covers as little as it can:

- a repository's, while git's list of worktrees changes, which runs no checkout and no commit hook;
- a checkout's, while it is filled, committed in or removed;
- a branch's, while something is merged into it.

When two are needed, the checkout's is taken first.
"""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import ParamSpec, TypeVar

from msgspec.structs import replace

from byre.api.origin import Origin
from byre.core.callers import environment_of
from byre.git.program import Git
from byre.git.repository import fingerprint
from byre.model.errors import ByreError
from byre.sandbox import git_sync
from byre.sandbox.git_view import View
from byre.system.clock import clock
from byre.system.paths import Home
from byre.system.repository import top_of
from byre.system.sandboxes import marked_around, place_of

_P = ParamSpec("_P")
_T = TypeVar("_T")

_LOCK_TIMEOUT = 600.0
_TRY_EVERY = 0.02


async def in_own_thread(work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    pool = ThreadPoolExecutor(1, "git")
    running = pool.submit(work, *args, **kwargs)
    pool.shutdown(wait=False)
    return await asyncio.wrap_future(running)


async def is_folder(path: str) -> bool:
    return await asyncio.to_thread(os.path.isdir, path)


def view_of(home: Home, folder: str) -> View | None:
    """The repository of the sandbox that has this folder."""
    if (top := marked_around(home.sandboxes, folder)) is None or top_of(top) != top:
        return None
    view = View(os.path.realpath(place_of(home.sandboxes, top)), top)
    return view if os.path.exists(f"{view.place}/synced") else None


async def git_for(home: Home, folder: str, origin: Origin | None, *, syncs: bool = True) -> Git:
    """The client's own git, with its identity and its settings. It finds all that a sandbox has committed."""

    def find() -> Git:
        with suppress(OSError):  # The next write there reports the error.
            os.makedirs(home.git, mode=0o700, exist_ok=True)
        git = Git.find(folder, env, origin.umask if origin else None, home.git, home.sandboxes)
        if syncs and (view := view_of(home, folder)) and git_sync.has_news(view):
            with suppress(ByreError):  # Its work then counts as uncommitted.
                git_sync.sync(git, view)
        return git

    env = await environment_of(origin)
    return await in_own_thread(find)


async def git_inside(home: Home, repository: str, origin: Origin | None) -> Git:
    return (await git_for(home, repository, origin)).inside(repository)


@asynccontextmanager
async def locked(git: Git, subject: str) -> AsyncIterator[Git]:
    """Lock `subject`, and yield a git that inherits the lock, so that a new daemon waits for the last one's git."""
    path, deadline = f"{git.temporary}/{fingerprint(subject)}.lock", clock.now() + _LOCK_TIMEOUT
    while (lock := _try_lock(path)) is None:
        if clock.now() > deadline:
            raise ByreError("busy", f"an earlier git or its hook is still at work on {subject}; wait for it, or end it")
        await asyncio.sleep(_TRY_EVERY)
    try:
        yield replace(git, holding=(*git.holding, lock))
    finally:
        with suppress(OSError):
            os.unlink(path)  # Closing is not enough if a hook has left a process behind.
        os.close(lock)


def _try_lock(path: str) -> int | None:
    try:
        lock = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise ByreError("failed", f"cannot write {path}: {error.strerror}") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock
