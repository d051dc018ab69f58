"""A checkout's work, uncommitted and untracked files included, as a commit.

It is built with an index and an object store of byre's own, so nothing at all is written to the repository.
"""

import os
import tempfile
from contextlib import suppress

from msgspec import Struct

from byre.git.program import Git, joined, split
from byre.git.status import Status, read_status
from byre.model.errors import ByreError
from byre.model.workspace import Worktree

LARGEST_FILE = 16 << 20
MOST_FILES = 20_000
# Fixed, so that the same work is the same commit.
_NOBODY = {
    f"GIT_{role}_{what}": value
    for role in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "byre"), ("EMAIL", "byre@localhost"), ("DATE", "@1000000000 +0000"))
}


class Snapshot(Struct, frozen=True):
    commit: str  # HEAD itself if nothing is uncommitted.
    status: Status
    left_out: tuple[str, ...] = ()  # Too large, unreadable, or repositories of their own.


def in_scratch(git: Git, repository: str, scratch: str) -> Git:
    """A git that reads the repository's objects, and writes its own into `scratch`."""
    os.makedirs(f"{scratch}/info", exist_ok=True)
    with suppress(FileExistsError):
        os.symlink(f"{repository}/objects", f"{scratch}/info/source")
    # By way of a link and a relative path, since a list of folders cannot hold every name.
    with open(os.open(f"{scratch}/info/alternates", os.O_WRONLY | os.O_CREAT, 0o600), "w") as alternates:
        alternates.write("info/source\n")
    return git.given(GIT_OBJECT_DIRECTORY=scratch, **_NOBODY)


def take(git: Git) -> Snapshot:
    """`git` is in scratch, at the top of the checkout."""
    status = read_status(git)
    if status.head and not status.paths:
        return Snapshot(status.head, status)
    if len(status.paths) > MOST_FILES:
        raise ByreError(
            "unsupported",
            f"{git.folder} has over {MOST_FILES:,} uncommitted files; commit them, or have git ignore them",
        )
    present = [*status.modified, *status.untracked]
    left_out = {path for path in present if _is_unwieldy(f"{git.folder}/{path}")}
    with tempfile.TemporaryDirectory(dir=git.env["GIT_OBJECT_DIRECTORY"]) as folder:
        own = git.given(GIT_INDEX_FILE=f"{folder}/index")
        own.run("read-tree", status.head or "--empty")
        if status.deleted:
            own.run("update-index", "--force-remove", "-z", "--stdin", feed=joined(status.deleted))
        paths = joined(path for path in present if path not in left_out)
        own.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=paths)
        tree = own.line("write-tree")
    return Snapshot(_commit(git, tree, status.head or nothing(git)), status, tuple(sorted(left_out)))


def nothing(git: Git) -> str:
    """An empty commit, which stands for the HEAD of a repository that has none."""
    return _commit(git, git.line("mktree"))


def with_squash(git: Git, tip: str, worktree: Worktree | None) -> str:
    """`tip` as it would be had byre merged the worktree's work, where in fact it squashed it."""
    if worktree and (squash := worktree.squash) and git.contains(tip, squash.commit) and git.commit_of(squash.tip):
        return _commit(git, f"{tip}^{{tree}}", tip, squash.tip)
    return tip


def merge_trees(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict in it. No index or checkout is involved."""
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    status, output, complaint = git.attempt("merge-tree", *options, ours, theirs)
    if status not in (0, 1) or not output:  # 1 is also what an unknown commit gives.
        raise ByreError("failed", f"git cannot merge the two: {complaint.removeprefix('fatal: ')}")
    tree, *paths = split(output)
    # A file in the way of a folder is reported under the name that it would be moved to.
    names = dict.fromkeys(path.removesuffix(f"~{ours}").removesuffix(f"~{theirs}") for path in paths if path)
    return tree, list(names) or ["(a renamed folder)"] * status


def _commit(git: Git, tree: str, *parents: str) -> str:
    words = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    return git.line("commit-tree", "--no-gpg-sign", "-m", "snapshot", *words, tree)


def _is_unwieldy(path: str) -> bool:
    try:
        if path.endswith("/"):
            return True
        return not os.path.islink(path) and (os.path.getsize(path) > LARGEST_FILE or not os.access(path, os.R_OK))
    except OSError:  # It has gone since.
        return False
