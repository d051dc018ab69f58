"""Commits exactly the uncommitted work that a snapshot holds, and nothing written since."""

from msgspec import Struct

from byre.git.program import Git
from byre.git.snapshot import Snapshot, stamp_of
from byre.git.status import read_status
from byre.model.errors import ByreError


class Committed(Struct, frozen=True):
    head: str
    altered: bool  # The commit differs from what was staged, as when a hook formats files.


def commit_all(git: Git, work: Snapshot, message: str) -> Committed:
    """The user's hooks run. If one refuses, the index is put back."""
    before = git.line("write-tree")
    try:
        git.run("add", "--all", "--sparse")
        staged = git.line("write-tree")
        _require_unchanged(git, work)
        if staged == git.line("rev-parse", "HEAD^{tree}"):
            return Committed(git.line("rev-parse", "HEAD"), altered=False)
        git.run("commit", "--quiet", "--cleanup=whitespace", "--file=-", feed=message.encode())
    except ByreError as error:
        if git.commit_of("HEAD") == work.status.head:
            git.run("read-tree", "--reset", before)
        raise error.reworded(f"nothing was merged: {error.cause}") from None
    head = first_after(git, work.status.head, "HEAD") or git.line("rev-parse", "HEAD")
    return Committed(head, altered=git.line("rev-parse", f"{head}^{{tree}}") != staged)


def first_after(git: Git, parent: str | None, reference: str) -> str | None:
    """The commit that was just made on `parent`. Others may have followed while a post-commit hook ran."""
    commits = git.line("rev-list", "--first-parent", reference, *([f"^{parent}"] if parent else []), "--").split()
    return commits[-1] if commits else None


def _require_unchanged(git: Git, work: Snapshot) -> None:
    """Compares files and not trees, since an encrypting filter may give a different blob each time."""
    now, seen = read_status(git), work.status
    if now.head != seen.head or now.paths - seen.paths or stamp_of(git.folder, seen.paths) != work.stamp:
        raise ByreError("conflict", "the work changed while it was being committed; look again")
