"""What is uncommitted in a checkout, whatever the user's settings would hide."""

import os
from collections.abc import Collection

from msgspec import Struct

from byre.git.program import Git, joined, split
from byre.git.repository import current_branch


class Status(Struct):
    head: str | None = None
    branch: str | None = None
    modified: list[str] = []  # Tracked, or staged.
    deleted: list[str] = []
    untracked: list[str] = []  # A repository inside this one ends with a slash.
    submodules: list[str] = []  # Those with uncommitted work inside.
    unstaged_submodules: list[str] = []  # Those whose changes are all unstaged.
    unmerged: list[str] = []  # With a conflict that nobody has resolved.

    @property
    def tracked(self) -> set[str]:
        return {*self.modified, *self.deleted}

    @property
    def paths(self) -> set[str]:
        return {*self.tracked, *self.untracked}


def read_status(git: Git) -> Status:
    """`git` is at the top of the checkout."""
    status = Status()
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=none")
    for line in git.fields("status", *options):
        if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
            status.head = line.split(" ")[2]
        elif line == "# branch.head (detached)":
            status.branch = current_branch(git)  # A branch may have that very name.
        elif line.startswith("# branch.head "):
            status.branch = line.split(" ", 2)[2]
        elif line.startswith("? "):
            status.untracked.append(line[2:])
        elif line.startswith(("1 ", "u ")):
            _, letters, submodule, *_, mode, _, _, path = line.split(" ", 8)
            if line.startswith("u "):
                _, _, submodule, _, _, _, mode, _, _, _, path = line.split(" ", 10)
                status.unmerged.append(path)
            (status.deleted if mode == "000000" else status.modified).append(path)
            if submodule.startswith("S") and submodule[2:] != "..":
                status.submodules.append(path)
            if submodule.startswith("S") and letters[0] == ".":
                status.unstaged_submodules.append(path)
    return status


def hidden_changes(git: Git) -> list[str]:
    """Files that differ from the index although git was told not to look: assume-unchanged and skip-worktree."""
    found = []
    for line in git.fields("ls-files", "-z", "-v", "--stage"):
        if line[0] == "S" or line[0].islower():
            stage, _, path = line.partition("\t")
            if os.path.isfile(f"{git.folder}/{path}") and git.maybe("hash-object", "--", path) != stage.split()[2]:
                found.append(path)
    return found


def ignored(git: Git) -> list[str]:
    """A folder that is ignored as a whole is one entry, and ends with a slash."""
    lines = git.fields("status", "--porcelain=v2", "-z", "--no-renames", "--ignored=matching")
    return [line[2:] for line in lines if line.startswith("! ")]


def among_ignored(git: Git, paths: Collection[str]) -> set[str]:
    """Those that git ignores, whether or not they exist."""
    if not paths:
        return set()
    found = git.attempt("check-ignore", "-z", "--stdin", feed=joined(f"./{path}" for path in paths)).output
    return {path.removeprefix("./") for path in split(found)}
