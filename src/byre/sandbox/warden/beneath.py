"""Files in a folder that a sandbox can write to. No link below `base` is followed, since it could lead anywhere."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_LONGEST = 64 << 20


@contextmanager
def parent_of(base: str, path: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
    """A descriptor of the folder that holds `path`, and its name there. `make` also replaces links on the way."""
    *folders, name = path.split("/")
    at = os.open(base, _FOLDER)
    try:
        for folder in folders:
            if make:
                _make_folder(at, folder)
            inner = os.open(folder, _FOLDER, dir_fd=at)
            os.close(at)
            at = inner
        yield at, name
    finally:
        os.close(at)


def _make_folder(at: int, name: str) -> None:
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(name, dir_fd=at).st_mode):
            os.unlink(name, dir_fd=at)
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=at)


def make_folder(base: str, path: str) -> None:
    with parent_of(base, path, make=True) as (at, name):
        _make_folder(at, name)


def mode_of(base: str, path: str) -> int:
    """0 if there is nothing there, or a link is on the way."""
    with suppress(OSError), parent_of(base, path) as (at, name):
        return os.lstat(name, dir_fd=at).st_mode
    return 0


def read(base: str, path: str) -> bytes | None:
    """None unless it is a plain file."""
    with suppress(OSError), parent_of(base, path) as (at, name):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=at)
        try:
            status = os.fstat(descriptor)
            return os.read(descriptor, min(status.st_size, _LONGEST)) if stat.S_ISREG(status.st_mode) else None
        finally:
            os.close(descriptor)
    return None


def write(base: str, path: str, content: bytes) -> None:
    """In place if it is a plain file, since that may be mounted."""
    with parent_of(base, path, make=True) as (at, name):
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(os.lstat(name, dir_fd=at).st_mode):
                os.unlink(name, dir_fd=at)
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, 0o600, dir_fd=at), "wb") as file:
            file.write(content)


def remove(base: str, path: str) -> None:
    """A file, or an empty folder."""
    with suppress(OSError), parent_of(base, path) as (at, name):
        (os.rmdir if stat.S_ISDIR(os.lstat(name, dir_fd=at).st_mode) else os.unlink)(name, dir_fd=at)
