"""Finding the user's hooks from any checkout."""

import os

from byre.git.program import Git
from byre.git.repository import checkouts


def with_hooks_of(git: Git, root: str) -> Git:
    """A git that runs the hooks of the checkout at `root`, or else of the main one.

    A relative core.hooksPath is read from the top of each checkout. A worktree lacks that folder if git ignores it,
    as with Husky, and an agent may have edited it if not.
    """
    in_root = git.at(root) if os.path.isdir(root) else git
    path = in_root.maybe("config", "--type=path", "core.hooksPath")
    if not path:
        return git
    folders = (os.path.join(top, path) for top in (root, checkouts(git, root)[0].path))
    found = next(filter(os.path.isdir, folders), None)
    return git.configured(f"core.hooksPath={found}") if found else git


def has_any(git: Git, names: tuple[str, ...]) -> bool:
    folder = git.line("rev-parse", "--path-format=absolute", "--git-path", "hooks")
    configured = (git.maybe("config", "--get-regexp", r"^hook\..*\.event$") or "").split()  # Newer gits have these too.
    return any(name in configured or os.access(f"{folder}/{name}", os.X_OK) for name in names)
