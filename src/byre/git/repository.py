"""A repository, its checkouts and its references."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct
from msgspec.structs import replace

from byre.git.program import Git
from byre.model.errors import ByreError

HEADS = "refs/heads/"
_LOCK_WITHIN = 600.0
_UNDER_WAY = {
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


def locate(git: Git) -> tuple[str, str]:
    """The top of the checkout that git's folder is in, and the repository's common git folder."""
    status, output, complaint = git.attempt("rev-parse", "--path-format=absolute", "--show-toplevel")
    if status:
        said = complaint.partition("\n")[0].removeprefix("fatal: ")
        raise ByreError("invalid", f"{git.folder} is not in a checkout of a git repository (git says: {said})")
    common = git.line("rev-parse", "--path-format=absolute", "--git-common-dir")
    return os.path.realpath(os.fsdecode(output).removesuffix("\n")), os.path.realpath(common)


def checkouts(git: Git) -> list[Checkout]:
    """The main one comes first."""
    found: list[Checkout] = []
    for block in os.fsdecode(git.run("worktree", "list", "--porcelain", "-z")).split("\0\0")[:-1]:
        facts = dict(line.partition(" ")[::2] for line in block.split("\0"))
        path = os.path.realpath(facts["worktree"])
        if not found and "bare" not in facts and not os.path.exists(f"{path}/.git"):
            # For a submodule, git names its git folder instead.
            path = os.path.normpath(os.path.join(path, git.at(path).maybe("config", "core.worktree") or ""))
        head, branch = facts.get("HEAD", "").strip("0") and facts["HEAD"], facts.get("branch", "").removeprefix(HEADS)
        found.append(Checkout(path, head or None, branch or None, "locked" in facts, not os.path.isdir(path)))
    return found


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


def under_way(git: Git) -> str | None:
    """What git is in the middle of, in this checkout."""
    own = git.line("rev-parse", "--absolute-git-dir")
    return next((what for name, what in _UNDER_WAY.items() if os.path.exists(f"{own}/{name}")), None)


def being_rebased(git: Git) -> str | None:
    """The branch that a rebase in this checkout will move or put back. HEAD is detached meanwhile."""
    own = git.line("rev-parse", "--absolute-git-dir")
    for folder in ("rebase-merge", "rebase-apply"):
        with suppress(OSError), open(f"{own}/{folder}/head-name", "rb") as file:
            return os.fsdecode(file.read()).removesuffix("\n").removeprefix(HEADS)
    return None


def fingerprint(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


@contextmanager
def exclusively(git: Git, repository: str, folder: str) -> Iterator[Git]:
    """A git that has the repository to itself. It holds the lock too, so a new daemon waits for the last one's git."""
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/{fingerprint(repository)}.lock", "w") as lock:
        deadline = time.monotonic() + _LOCK_WITHIN
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise ByreError("busy", f"an earlier git or its hook still holds {lock.name}; end it") from None
                time.sleep(0.02)
        try:
            yield replace(git, holding=(lock.fileno(),))
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing is not enough if a hook has left a process behind.
