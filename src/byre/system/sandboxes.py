"""Which folders a sandboxed program has had. Each has a place among byre's sandboxes, which is its mark."""

import hashlib
import os

from byre.system.paths import replace_file


def place_of(sandboxes: str, folder: str) -> str:
    return f"{sandboxes}/{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"


def marked_around(sandboxes: str | None, path: str) -> str | None:
    """The outermost such folder that `path` is in, by its spelling or in truth."""
    if not (sandboxes and os.path.isdir(sandboxes)):
        return None
    for spelling in dict.fromkeys((os.path.abspath(path), os.path.realpath(path))):
        parts = spelling.split("/")
        for folder in ("/".join(parts[:length]) for length in range(2, len(parts) + 1)):
            if os.path.exists(f"{place_of(sandboxes, folder)}/folder"):
                return folder
    return None


def path_outside(sandboxes: str | None, path: str) -> str:
    """A value for PATH on which no sandbox can have left a program."""
    if not (sandboxes and os.path.isdir(sandboxes)):
        return path
    folders = (each for each in path.split(":") if os.path.isabs(each) and not each.startswith(f"{sandboxes}/"))
    return ":".join(each for each in folders if not marked_around(sandboxes, each))


def private_git_folder(place: str, repository: str, git_folder: str) -> str:
    """The sandbox's own counterpart of a checkout's git folder."""
    return os.path.normpath(os.path.join(place, "git", os.path.relpath(os.path.realpath(git_folder), repository)))


def follow_move(sandboxes: str, old: str, new: str) -> None:
    """The folder has moved, and its mark and its place go with it."""
    if os.path.isdir(place := place_of(sandboxes, old)) and not os.path.exists(moved := place_of(sandboxes, new)):
        os.rename(place, moved)
        replace_file(f"{moved}/folder", os.fsencode(new))
