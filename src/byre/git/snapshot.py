"""A checkout's work, uncommitted and untracked files included, as a commit.

It is built with an index and an object store of byre's own, so nothing at all is written to the repository.
"""

import os
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress

from msgspec import Struct

from byre.git.program import Git, joined, split
from byre.git.repository import fingerprint
from byre.git.status import Status, read_status
from byre.model.errors import ByreError
from byre.model.workspace import Worktree
from byre.system.threads import with_rests

LARGEST_FILE = 16 << 20
MOST_BYTES = 32 << 20  # Of all the files that one snapshot copies.
MOST_FILES = 20_000
# A snapshot runs no hook and starts no repack, which a fetch in a partial clone otherwise could.
_NO_SIDE_EFFECTS = (f"core.hooksPath={os.devnull}", "core.safecrlf=false", "maintenance.auto=false", "gc.auto=0")
# Fixed, so that the same work always gives the same commit.
_FIXED_AUTHOR = {
    f"GIT_{role}_{what}": value
    for role in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "byre"), ("EMAIL", "byre@localhost"), ("DATE", "@1000000000 +0000"))
}


class Snapshot(Struct, frozen=True):
    commit: str  # HEAD itself if nothing is uncommitted.
    status: Status
    left_out: tuple[str, ...] = ()  # Too large, unreadable, or repositories of their own.
    stamp: str = ""  # Of the uncommitted files, before they were read.
    size: int = 0  # On disk, of the files that were copied.


def in_scratch(git: Git, repository: str, scratch: str) -> Git:
    """A git that reads the repository's objects, and writes its own into `scratch`."""
    os.makedirs(f"{scratch}/info", exist_ok=True)
    with suppress(FileExistsError):
        os.symlink(f"{repository}/objects", f"{scratch}/info/source")
    # A link and a relative path are used because the alternates file cannot represent every path.
    with open(os.open(f"{scratch}/info/alternates", os.O_WRONLY | os.O_CREAT, 0o600), "w") as alternates:
        alternates.write("info/source\n")
    return git.given(GIT_OBJECT_DIRECTORY=scratch, **_FIXED_AUTHOR).configured(*_NO_SIDE_EFFECTS)


def take(git: Git, stays: Callable[[str], object] = lambda path: False) -> Snapshot:
    """`git` comes from `in_scratch`, and is at the top of the checkout. An untracked file that `stays` is no work."""
    try:
        status = read_status(git)
    except ByreError:
        if git.maybe("rev-parse", "--is-bare-repository") != "true":
            raise
        raise ByreError(
            "invalid", f"{git.folder} is a bare repository, with no files of its own", "`byre new -w` gives a checkout"
        ) from None
    status.untracked = [path for path in status.untracked if not stays(path)]
    if status.head and not status.paths:
        return Snapshot(status.head, status)
    if len(status.paths) > MOST_FILES:
        raise ByreError(
            "unsupported",
            f"{git.folder} has over {MOST_FILES:,} uncommitted files; commit them, or have git ignore them",
        )
    present = [*status.modified, *status.untracked]
    stamp = stamp_of(git.folder, status.paths)
    kept, size = _within_bounds(git.folder, status)
    left_out = tuple(sorted(set(present) - kept))
    with tempfile.TemporaryDirectory(dir=git.env["GIT_OBJECT_DIRECTORY"]) as folder:
        indexed = git.given(GIT_INDEX_FILE=f"{folder}/index")
        indexed.run("read-tree", status.head or "--empty")
        if status.deleted:
            indexed.run("update-index", "--force-remove", "-z", "--stdin", feed=joined(status.deleted))
        paths = joined(path for path in present if path in kept)
        indexed.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=paths)
        tree = indexed.line("write-tree")
    # A diff is identified by this commit, so it must also change when a file that was left out does.
    commit = _commit(git, tree, status.head or empty_commit(git), stamp=stamp_of(git.folder, left_out))
    return Snapshot(commit, status, left_out, stamp, size)


def content_of(git: Git, taken: Snapshot) -> str:
    """Identifies the files, whether or not they are committed."""
    return git.line("rev-parse", f"{taken.commit}^{{tree}}") + stamp_of(git.folder, taken.left_out)


def is_as_shown(scratch: Git, shown_range: str, work: Snapshot) -> bool:
    """Also once byre has committed just those files, for a merge that was then refused."""
    if (shown := shown_range.partition("..")[2]) == work.commit:
        return True
    if work.left_out:  # No tree has these, so equal trees say nothing about them.
        return False
    ends = [f"{commit}{part}" for commit in (shown, work.commit) for part in ("^{tree}", "^")]
    found = (scratch.maybe("rev-parse", *ends) or "").split() if shown.isalnum() else []
    return len(found) == 4 and found[:2] == found[2:]


def trial_commit(git: Git, tip: str, head: str, worktree: Worktree | None) -> str:
    """A merge of the two that no branch has."""
    git = git.given(**_FIXED_AUTHOR)
    return _commit(git, merge_trees(git, with_squash(git, tip, worktree), head)[0], tip, head)


def stamp_of(top: str, paths: Collection[str]) -> str:
    """A digest that changes whenever one of these files does."""

    def stat_of(path: str) -> object:
        with suppress(OSError):
            if not path.endswith("/"):
                found = os.lstat(f"{top}/{path}")
                return found.st_size, found.st_ctime_ns
        return None

    return fingerprint(repr([(path, stat_of(path)) for path in with_rests(sorted(paths))])) if paths else ""


def empty_commit(git: Git) -> str:
    """Stands in for HEAD in a repository with no commits."""
    return _commit(git, git.line("mktree"))


def with_squash(git: Git, tip: str, worktree: Worktree | None) -> str:
    """`tip`, with an earlier squash of the worktree's work recorded as a real merge."""
    if worktree and (squash := worktree.squash) and git.contains(tip, squash.commit) and git.commit_of(squash.tip):
        return _commit(git, f"{tip}^{{tree}}", tip, squash.tip)
    return tip


def merge_trees(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict in it. No index or checkout is involved."""
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    status, output, stderr = git.attempt("merge-tree", *options, ours, theirs)
    if status not in (0, 1) or not output:  # 1 is also what an unknown commit gives.
        raise ByreError("failed", f"git cannot merge the two: {stderr.removeprefix('fatal: ')}")
    tree, *paths = split(output)
    # A file in the way of a folder is reported under the name that it would be moved to.
    names = dict.fromkeys(path.removesuffix(f"~{ours}").removesuffix(f"~{theirs}") for path in paths if path)
    return tree, list(names) or ["(a renamed folder)"] * status


def _commit(git: Git, tree: str, *parents: str, stamp: str = "") -> str:
    words = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    return git.line("commit-tree", "--no-gpg-sign", "-m", f"snapshot {stamp}", *words, tree)


def _within_bounds(top: str, status: Status) -> tuple[set[str], int]:
    """The files to copy, and their size on disk. Tracked files come first, and then the smallest."""
    kept, total, on_disk = set(), 0, 0
    for paths in (status.modified, status.untracked):
        sizes = {path: size for path in with_rests(paths) if (size := _size(f"{top}/{path}")) is not None}
        for size, path in sorted((size, path) for path, size in sizes.items()):
            if size > LARGEST_FILE or total + size > MOST_BYTES:
                break
            kept.add(path)
            total, on_disk = total + size, on_disk + size + 4096
    return kept, on_disk


def _size(path: str) -> int | None:
    """None for what cannot be copied."""
    try:
        size = os.lstat(path).st_size
    except OSError:  # It has gone since.
        return 0
    return size if not path.endswith("/") and (os.path.islink(path) or os.access(path, os.R_OK)) else None
