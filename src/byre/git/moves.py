"""Finding a worktree again after somebody has moved its folder."""

import os
from collections.abc import Collection, Iterable

from byre.git.program import Git
from byre.git.repository import checkouts, is_main
from byre.model.errors import ByreError
from byre.model.workspace import Worktree
from byre.system.repository import git_folder_of, registered_top, repository_of, top_of


def find_moved(git: Git, old: str, worktree: Worktree, hints: Iterable[str], others: Collection[str]) -> str | None:
    """The new folder of a worktree that has left `old`. `hints` may be inside it. `others` are byre's other ones."""
    linked = checkouts(git)[1:]
    if all(found.path != old for found in linked):  # git moved it, or has forgotten it.
        holders = (found for found in linked if found.branch == worktree.branch and not found.missing)
        return next((found.path for found in holders if found.path not in others), None)
    parent = os.path.dirname(old)
    siblings = [f"{parent}/{name}" for name in os.listdir(parent)] if os.path.isdir(parent) else []
    for top in filter(None, map(top_of, [*hints, *siblings])):
        if registered_top(git_folder_of(top)) == old:
            reconnect(git, top, worktree)
            return top
    return None


def reconnect(git: Git, top: str, worktree: Worktree) -> None:
    """Tell git where the worktree is now."""
    if top_of(top) != top or is_main(top) or repository_of(top) != worktree.repository:
        raise ByreError("invalid", f"{top} is no worktree of {worktree.root}; name the folder that it was moved to")
    git.run("worktree", "repair", "--", top)
