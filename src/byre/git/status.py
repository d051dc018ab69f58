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
    ignored: list[str] = []  # Only if asked for. A folder that is ignored as a whole ends with a slash.
    staged: dict[str, str] = {}  # Each index entry that differs from HEAD's, as "MODE OBJECT". Empty if it is removed.
    unmerged: list[str] = []  # With a conflict that nobody has resolved.

    @property
    def tracked(self) -> set[str]:
        return {*self.modified, *self.deleted}

    @property
    def paths(self) -> set[str]:
        return {*self.tracked, *self.untracked}


def read_status(git: Git, *, with_ignored: bool = False) -> Status:
    """`git` is at the top of the checkout."""
    status = Status()
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=none")
    for line in git.fields("status", *options, *["--ignored=matching"] * with_ignored):
        if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
            status.head = line.split(" ")[2]
        elif line == "# branch.head (detached)":
            status.branch = current_branch(git)  # A branch may have that very name.
        elif line.startswith("# branch.head "):
            status.branch = line.split(" ", 2)[2]
        elif line.startswith("? "):
            status.untracked.append(line[2:])
        elif line.startswith("! "):
            status.ignored.append(line[2:])
        elif line.startswith(("1 ", "u ")):
            _, letters, submodule, _, staged_mode, mode, _, staged, path = line.split(" ", 8)
            if line.startswith("u "):
                _, _, submodule, _, _, _, mode, _, _, _, path = line.split(" ", 10)
                status.unmerged.append(path)
            elif letters[0] != ".":
                status.staged[path] = "" if letters[0] == "D" else f"{staged_mode} {staged}"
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


def among_ignored(git: Git, paths: Collection[str]) -> set[str]:
    """Those that git ignores, whether or not they exist."""
    if not paths:
        return set()
    found = git.attempt("check-ignore", "-z", "--stdin", feed=joined(f"./{path}" for path in paths)).output
    return {path.removeprefix("./") for path in split(found)}


def keep_sparse(git: Git, paths: Collection[str]) -> None:
    """After their index entries were written, those that a sparse checkout lacks would look deleted."""
    if paths and git.maybe("config", "--type=bool", "core.sparseCheckout") == "true":
        absent = [path for path in paths if not os.path.lexists(f"{git.folder}/{path}")]
        git.run("update-index", "--skip-worktree", "-z", "--stdin", feed=joined(absent))
