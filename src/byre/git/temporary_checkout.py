"""A checkout that git does not list as a worktree: after a crash, one that it did would hold its branch."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from byre.git import worktrees
from byre.git.program import Git
from byre.git.repository import HEADS, fingerprint

PREFIX = "merge-"  # Of their folders.


@contextmanager
def temporary_checkout(git: Git, root: str, repository: str, branch: str, commit: str | None = None) -> Iterator[Git]:
    """Of `branch`, or else of a `commit` that is meant for it. There is one at a time for each branch."""
    # Inside the repository, since settings such as the user's identity may depend on where the git folder is.
    git_folder = Path(repository, f"byre-merge-{fingerprint(HEADS + branch)}")
    shutil.rmtree(git_folder, ignore_errors=True)
    try:
        with tempfile.TemporaryDirectory("", PREFIX, git.temporary, ignore_cleanup_errors=True) as folder:
            (git_folder / "reftable").mkdir(parents=True)
            (git_folder / "commondir").write_text("..\n")
            (git_folder / "HEAD").write_bytes(os.fsencode(f"ref: {HEADS}{branch}\n"))
            Path(folder, ".git").write_bytes(os.fsencode(f"gitdir: {git_folder}\n"))
            checkout = git.at(os.path.realpath(folder))
            checkout.run("symbolic-ref", "HEAD", HEADS + branch)  # With reftable storage, git ignores the HEAD file.
            if commit:
                checkout.run("update-ref", "--no-deref", "HEAD", commit)
            worktrees.fill(checkout, root, repository)
            yield checkout
    finally:
        shutil.rmtree(git_folder, ignore_errors=True)
