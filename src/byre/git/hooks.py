"""Finding the user's hooks from any checkout."""

import os

from byre.git.program import Git, split
from byre.git.repository import checkouts


def with_hooks_of(git: Git, root: str) -> Git:
    return git.configured(f"core.hooksPath={hooks_of(git, root)}")


def hooks_of(git: Git, root: str) -> str:
    """The folder with the hooks of the checkout at `root`, or else of the main one.

    A relative core.hooksPath is read from the top of each checkout. A worktree lacks that folder if git ignores it,
    as with Husky, and an agent may have edited it if not.
    """
    in_root = git.at(root) if os.path.isdir(root) else git
    if not (path := hooks_setting(in_root)):
        return git.line("rev-parse", "--path-format=absolute", "--git-common-dir") + "/hooks"
    folders = (os.path.join(top, path) for top in (root, checkouts(git, root)[0].path))
    return next(filter(os.path.isdir, folders), os.devnull if git.marked else path)


def hooks_setting(git: Git) -> str | None:
    """The user's core.hooksPath, whatever byre has put in its place."""
    fields = split(git.attempt("config", "-z", "--show-scope", "--get-all", "--type=path", "core.hooksPath").output)
    own = [path for scope, path in zip(fields[::2], fields[1::2], strict=True) if scope != "command" or not git.marked]
    return own[-1] if own else None


def has_any(git: Git, names: tuple[str, ...]) -> bool:
    folder = git.line("rev-parse", "--path-format=absolute", "--git-path", "hooks")
    configured = (git.maybe("config", "--get-regexp", r"^hook\..*\.event$") or "").split()  # Newer gits have these too.
    return any(name in configured or os.access(f"{folder}/{name}", os.X_OK) for name in names)
