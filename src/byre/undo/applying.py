"""Makes a checkout what an effect says. It can be repeated after an interruption, and skips what has changed since."""

import os
import stat
from contextlib import suppress

from byre.git.program import Git
from byre.git.repository import HEADS
from byre.git.status import keep_sparse
from byre.undo.comparing import index_info
from byre.undo.reading import Disk
from byre.undo.records import Effect, Version, alike
from byre.undo.store import Store

_DRAFT = b".byre-undo"


def apply_to_git(git: Git, effect: Effect) -> None:
    """It comes first, since a lock of git's may still refuse it."""
    if not effect.heads or git.commit_of("HEAD") not in effect.heads:
        return
    old, new = effect.heads

    def stage(side: int) -> None:
        entries = {path: sides[side] or f"0 {'0' * len(old)}" for path, sides in effect.index.items()}
        if entries:
            git.run("update-index", "-z", "--index-info", feed=index_info(entries))
            unwritten = {path for path, sides in effect.index.items() if sides[side]} - {c.path for c in effect.changes}
            keep_sparse(git, [*map(os.fsdecode, unwritten)])

    stage(1)
    if effect.moves_branch and git.commit_of("HEAD") == old:
        try:
            git.run("update-ref", "-m", "byre undo", f"{HEADS}{effect.branch}", new, old)
        except BaseException:
            stage(0)
            raise


def apply_to_files(top: str, store: Store, effect: Effect, in_use: str) -> list[bytes]:
    """Returns the files that were left as they are. The folder `in_use` stays, even if it becomes empty."""
    left = []
    for change in sorted(effect.changes, key=lambda change: change.new is not None):
        disk = Disk(top, store)  # Each change may turn a folder into a file, or back.
        now = disk.read([change.path])[change.path]
        try:
            if now.gap or not (alike(now.version, change.old) or alike(now.version, change.new)):
                left.append(change.path)
            elif change.new and not alike(now.version, change.new):
                _write(disk, change.path, store.content(change.new.digest), change.new, now.version)
            elif now.version and not change.new:
                os.unlink(disk.full(change.path))
                _remove_empty_folders(disk, change.path, os.fsencode(in_use))
        except OSError:
            left.append(change.path)
    return left


def _write(disk: Disk, path: bytes, content: bytes, version: Version, replaced: Version | None) -> None:
    target = disk.full(path)
    folder = os.path.dirname(target)
    if os.path.realpath(folder) != folder.rstrip(b"/"):
        raise NotADirectoryError(folder)
    os.makedirs(folder, exist_ok=True)
    if disk.is_folder(path):
        for inner, _, _ in os.walk(target, topdown=False):
            os.rmdir(inner)
    with suppress(FileNotFoundError):
        os.unlink(draft := os.path.join(folder, _DRAFT))
    try:
        if version.is_link:
            os.symlink(content, draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(content)
            os.chmod(draft, _permissions(version, replaced))
        os.replace(draft, target)
    except OSError:
        os.unlink(draft)
        raise


def _permissions(version: Version, replaced: Version | None) -> int:
    """A file that is private stays so: of a committed one, git knew only whether it is executable."""
    if replaced is None or replaced.is_link:
        return stat.S_IMODE(version.mode)
    plain = stat.S_IMODE(replaced.mode) & ~0o111
    return plain | (plain & 0o444) >> 2 if version.mode & stat.S_IXUSR else plain


def _remove_empty_folders(disk: Disk, path: bytes, in_use: bytes) -> None:
    with suppress(OSError):
        while (path := os.path.dirname(path)) and disk.full(path) != in_use:
            os.rmdir(disk.full(path))
