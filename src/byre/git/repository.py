"""A repository, its checkouts and its references."""

import hashlib
import os
import time
from contextlib import suppress

from msgspec import Struct

from byre.git.program import Git
from byre.model.errors import ByreError
from byre.system.repository import git_folder_of, repository_of
from byre.system.sandboxes import place_of, private_git_folder

HEADS = "refs/heads/"
_OPERATIONS = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "BISECT_LOG": "a bisection",
}


class Checkout(Struct, frozen=True):
    path: str
    head: str | None
    branch: str | None  # Without refs/heads/.
    locked: bool
    missing: bool  # Its folder is gone.
    bare: bool = False


def locate(git: Git) -> tuple[str, str]:
    """The top of the checkout that git's folder is in, and the repository's common git folder.

    At the root of a bare layout, the checkout is that of the default branch. With none, the root stands in for it.
    """
    status, output, stderr = git.attempt("rev-parse", "--path-format=absolute", "--show-toplevel")
    if status and git.maybe("rev-parse", "--is-bare-repository") != "true":
        message = stderr.partition("\n")[0].removeprefix("fatal: ")
        raise ByreError("invalid", f"{git.folder} is not in a checkout of a git repository (git says: {message})")
    common = os.path.realpath(git.line("rev-parse", "--path-format=absolute", "--git-common-dir"))
    if not status:
        return os.path.realpath(os.fsdecode(output).removesuffix("\n")), common
    default = current_branch(git)
    tops = (found.path for found in checkouts(git) if default and found.branch == default and not found.missing)
    return next(tops, git.folder), common


def checkouts(git: Git, root: str | None = None) -> list[Checkout]:
    """The main one comes first. After --separate-git-dir git does not know where that is, but it may be `root`."""
    found: list[Checkout] = []
    for block in _listing(git).split("\0\0")[:-1]:
        fields = dict(line.partition(" ")[::2] for line in block.split("\0"))
        path, bare = os.path.realpath(fields["worktree"]), "bare" in fields
        if not (found or bare):
            path = root if root and is_main(root) else _main_top(git, path)
        head = fields["HEAD"] if fields.get("HEAD", "").strip("0") else None  # It is all zeros before the first commit.
        branch = fields.get("branch", "").removeprefix(HEADS) or None
        found.append(Checkout(path, head, branch, "locked" in fields, not os.path.isdir(path), bare))
    return found


def _listing(git: Git) -> str:
    words = ("worktree", "list", "--porcelain", "-z")
    for _ in range(3):  # Listing fails while another git is adding a worktree.
        if (listing := git.maybe(*words)) is not None:
            return listing
        time.sleep(0.05)
    return git.line(*words)


def is_main(top: str) -> bool:
    """Whether it is a repository's main checkout, not a linked worktree."""
    git_folder = git_folder_of(top)
    return os.path.isdir(git_folder) and not os.path.exists(f"{git_folder}/commondir")


def _main_top(git: Git, listed: str) -> str:
    if os.path.exists(f"{listed}/.git"):
        return listed
    # For a submodule, git lists the git folder in place of the checkout.
    return os.path.normpath(os.path.join(listed, git.inside(listed).maybe("config", "core.worktree") or ""))


def checkout_at(git: Git, path: str) -> Checkout | None:
    return next((checkout for checkout in checkouts(git) if checkout.path == path), None)


def current_branch(git: Git) -> str | None:
    reference = git.maybe("symbolic-ref", "--quiet", "HEAD")
    return reference and reference.removeprefix(HEADS)


def branches(git: Git) -> set[str]:
    return set(git.line("for-each-ref", "--format=%(refname:lstrip=2)", HEADS).split("\n")) - {""}


def resolve_base(git: Git, given: str | None) -> tuple[str, str]:
    """The base, as a reference in full or else a commit, and its commit."""
    if (commit := git.commit_of(given or "HEAD")) is None:
        if given:
            raise ByreError("invalid", f"there is no branch, tag or commit {given!r} in {git.folder}")
        raise ByreError("invalid", f"{git.folder} has no commit yet, so there is nothing to branch from; commit first")
    if given and (tip := git.commit_of(HEADS + given)):  # A branch wins over a tag of its name.
        return HEADS + given, tip
    full = git.maybe("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", given or "HEAD") or ""
    return full if full.startswith("refs/") else commit, commit


def operation_in_progress(git: Git, *, also_inside: bool = True) -> str | None:
    """The unfinished rebase, merge or similar operation in this checkout, or in its sandbox's own repository."""
    folders = [git.line("rev-parse", "--absolute-git-dir")]
    if also_inside and git.sandboxes and (top := git.marked):
        folders.append(private_git_folder(place_of(git.sandboxes, top), repository_of(top), folders[0]))
    found = (what for each in folders for name, what in _OPERATIONS.items() if os.path.exists(f"{each}/{name}"))
    return next(found, None)


def being_rebased(git: Git) -> str | None:
    """The branch that a rebase in this checkout will move or put back. HEAD is detached meanwhile."""
    git_folder = git.line("rev-parse", "--absolute-git-dir")
    for folder in ("rebase-merge", "rebase-apply"):
        with suppress(OSError), open(f"{git_folder}/{folder}/head-name", "rb") as file:
            return os.fsdecode(file.read()).removesuffix("\n").removeprefix(HEADS)
    return None


def first_commit(git: Git) -> str:
    """It tells a repository from another, whatever its clones are called."""
    return git.line("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")


def fingerprint(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
