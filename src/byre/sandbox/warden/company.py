"""What the sandboxes of one workspace have in common: a network, and placeholders for the paths that none may make.

A placeholder is an empty folder or a dead socket, neither of which git lists. The last warden to leave removes them.
"""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from byre.sandbox.warden import beneath
from byre.sandbox.warden.policy import Mount, Policy

_SETTINGS = {".json": b"{}", ".jsonc": b"{}", ".toml": b"", ".yaml": b"{}", ".yml": b"{}", ".env": b""}


@contextmanager
def turn(place: str) -> Iterator[None]:
    """Held while a sandbox starts or leaves."""
    os.makedirs(f"{place}/wardens", mode=0o700, exist_ok=True)
    lock = os.open(f"{place}/wardens", os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def enrol(place: str) -> str:
    """A folder for this warden, which counts as in use for as long as it lives."""
    os.mkdir(folder := f"{place}/wardens/{os.urandom(6).hex()}", 0o700)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    return folder


def live(place: str) -> list[str]:
    """The folders of the wardens that run. Those of the others are removed."""
    found = []
    for name in os.listdir(f"{place}/wardens"):
        lock = os.open(folder := f"{place}/wardens/{name}", os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            found.append(folder)
        else:
            _remove(folder)
        finally:
            os.close(lock)
    return found


def _remove(folder: str) -> None:
    for parent, folders, files in os.walk(folder, topdown=False):
        for name in (*files, *folders):
            beneath.remove(parent, name)
    with suppress(OSError):
        os.rmdir(folder)


def leave(place: str, workspace: str, own: str | None = None) -> bool:
    """Whether no warden is left."""
    with turn(place):
        if own:
            _remove(own)
        if live(place):
            return False
        for path in reversed(os.fsdecode(beneath.read(place, "placeholders") or b"").split("\0")[:-1]):
            if stat.S_IFMT(beneath.mode_of(workspace, path)) in (stat.S_IFDIR, stat.S_IFSOCK):
                beneath.remove(workspace, path)
        beneath.remove(place, "placeholders")
        return True


def protections(policy: Policy, own: str) -> Iterator[Mount]:
    """Each folder on the way to a protected path is mounted too, since it could otherwise be moved aside."""
    workspace = policy.folder
    for path in (*policy.reserved, *policy.kept):
        parents = [path[:index] for index, letter in enumerate(path) if letter == "/"]
        for each in (*parents, path) if path in policy.reserved else ():
            _hold(policy, each)
        # Within another of them it is read-only already, and the mounts on its way would open that one.
        is_covered = any(parent in policy.reserved or parent in policy.kept for parent in parents)
        if is_covered or not (mode := beneath.mode_of(workspace, path)) or stat.S_ISLNK(mode):
            continue
        yield from (("write", f"{workspace}/{parent}", f"{workspace}/{parent}") for parent in parents)
        source = f"{workspace}/{path}"
        if stat.S_ISSOCK(mode) and (empty := _SETTINGS.get(_suffix(path))) is not None:
            source = f"{own}/{os.path.basename(path)}"
            beneath.write(own, os.path.basename(path), b'{"mcpServers":{}}' if path.endswith("mcp.json") else empty)
        yield "read", source, f"{workspace}/{path}"


def _hold(policy: Policy, path: str) -> None:
    if beneath.mode_of(policy.folder, path):
        return
    with open(f"{policy.place}/placeholders", "ab") as record:
        record.write(os.fsencode(path) + b"\0")
    # It fails behind a link, and where nothing could be made from inside either.
    with suppress(OSError), beneath.parent_of(policy.folder, path) as (at, name):
        if name == ".git" or _suffix(name) in _SETTINGS:
            os.mknod(name, stat.S_IFSOCK | 0o600, dir_fd=at)
        else:
            os.mkdir(name, dir_fd=at)


def _suffix(path: str) -> str:
    return "." + path.rpartition(".")[2]
