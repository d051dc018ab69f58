"""What can be read from git's own files: a list of sessions must not run git a hundred times."""

import os


def top_of(folder: str) -> str | None:
    """The top of the checkout that the folder is in."""
    while not (os.path.isdir(git := os.path.join(folder, ".git")) or os.path.isfile(git)):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def repository_of(top: str) -> str:
    """The git folder that all of a repository's checkouts have in common."""
    git = git_folder_of(top)
    shared = os.path.join(git, "commondir")
    return os.path.realpath(os.path.join(git, _first_line(shared)) if os.path.exists(shared) else git)


def branch_of(folder: str) -> str | None:
    """The branch, the short commit of a detached HEAD, or None outside a repository."""
    try:
        if not os.path.isdir(folder) or (top := top_of(folder)) is None:
            return None
        head = _first_line(os.path.join(git_folder_of(top), "HEAD"))
    except OSError:
        return None
    if head == "ref: refs/heads/.invalid":  # The references are in a reftable.
        return None
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7] or None


def foreign_mark(top: str) -> str:
    """A file that says that this worktree holds a stranger's code, to which its repository's trust does not reach."""
    return f"{git_folder_of(top)}/byre-foreign"


def is_foreign(top: str) -> bool:
    return os.path.exists(foreign_mark(top))


def linked_checkouts(repository: str) -> list[str]:
    """The top of each worktree but the main one, as git last knew it."""
    folder = f"{repository}/worktrees"
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [top for name in names if (top := registered_top(f"{folder}/{name}"))]


def registered_top(git_folder: str) -> str:
    """Where git believes the worktree to be that has this git folder of its own. Empty if there is none."""
    try:
        return os.path.realpath(os.path.dirname(os.path.join(git_folder, _first_line(f"{git_folder}/gitdir"))))
    except OSError:
        return ""


def git_folder_of(top: str) -> str:
    git = os.path.join(top, ".git")
    return os.path.join(top, _first_line(git).removeprefix("gitdir: ")) if os.path.isfile(git) else git


def _first_line(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.readline(4096).strip()
