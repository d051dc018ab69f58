"""The branch of a folder, read from git's files: a list of sessions must not run git a hundred times."""

import os


def branch_of(folder: str) -> str | None:
    """The branch, the short commit of a detached HEAD, or None outside a repository."""
    try:
        while not os.path.exists(git := os.path.join(folder, ".git")):
            if folder == (folder := os.path.dirname(folder)):
                return None
        if os.path.isfile(git):
            git = os.path.join(folder, _first_line(git).removeprefix("gitdir: "))
        head = _first_line(os.path.join(git, "HEAD"))
    except OSError:
        return None
    if head == "ref: refs/heads/.invalid":  # The references are in a reftable.
        return None
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7] or None


def _first_line(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.readline(4096).strip()
