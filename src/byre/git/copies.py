"""Copying ignored files, such as .env, from a checkout into a new worktree."""

import glob
import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence

from byre.git.program import Git, legible, some
from byre.git.status import among_ignored
from byre.model.workspace import is_within

_INCLUDE = ".worktreeinclude"


def copy_ignored(git: Git, source: str, patterns: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Returns the digest of each copy, and notes for the user. `git` is in the worktree. No file is overwritten."""
    found = {pattern: set(_matches(source, pattern)) for pattern in patterns}
    named = {path for paths in found.values() for path in paths}
    wanted = {path for path in named | _included(git.at(source)) if _stays_in(git.folder, path)}
    # A copy that git does not ignore would be committed with the work, including any secrets.
    ignored = among_ignored(git, wanted)
    copies, notes, not_ignored = {}, [], []
    for path in sorted(wanted):
        original, copy = f"{source}/{path}", f"{git.folder}/{path}"
        if path not in ignored:
            not_ignored += [] if os.path.lexists(copy) or path not in named else [path]
            continue
        try:
            if not os.path.lexists(copy):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                if os.path.islink(original):
                    os.symlink(os.path.realpath(original), copy)
                else:
                    shutil.copy2(original, copy)
            elif digest(copy) != digest(original):
                continue
            copies[legible(path)] = digest(copy) or ""
        except OSError as error:
            notes.append(f"cannot copy {legible(path)}: {error.strerror}")
    if not_ignored:
        notes.append(f"did not copy {some(not_ignored)}, which git does not ignore in the worktree")
    if unmatched := [pattern for pattern, paths in found.items() if not paths]:
        notes.append(f"`copy` names {some(unmatched)}, but there is no such file in {source}")
    return copies, notes


def _included(git: Git) -> set[str]:
    """The untracked files that the checkout's .worktreeinclude names, as a .gitignore would."""
    if not os.path.isfile(f"{git.folder}/{_INCLUDE}"):
        return set()
    paths = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={_INCLUDE}")
    return {path for path in paths if not path.endswith("/")}


def digest(path: str) -> str | None:
    """None if there is no such file."""
    if os.path.islink(path):
        return f"link {legible(os.path.realpath(path))}"
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _matches(source: str, pattern: str) -> Iterator[str]:
    def files_in(path: str) -> Iterator[str]:
        full = f"{source}/{path}"
        if ".git" in path.split("/") or not _stays_in(source, path):
            return
        if os.path.islink(full) or os.path.isfile(full):
            yield path
        elif os.path.isdir(full):
            for name in os.listdir(full):
                yield from files_in(os.path.normpath(f"{path}/{name}"))

    for found in glob.iglob(pattern, root_dir=source, recursive=True, include_hidden=True):
        yield from files_in(os.path.normpath(found))


def _stays_in(top: str, path: str) -> bool:
    """False if a symbolic link in the path leads outside `top`."""
    return is_within(os.path.realpath(os.path.dirname(f"{top}/{path}")), top)
