"""Adding and removing worktrees, and their branches.

`git worktree prune` is never run: it would also forget the user's own worktrees on a disk that is not mounted.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from byre.git.hooks import with_hooks_of
from byre.git.losses import Loss, losses, submodules_folder
from byre.git.program import Git
from byre.git.repository import HEADS, checkout_at, checkouts
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.model.workspace import Worktree, short_name
from byre.system.repository import git_folder_of, is_foreign


def register(git: Git, path: str, worktree: Worktree) -> None:
    """Add the worktree without its files. Only this quick step needs the repository's lock."""
    found = checkout_at(git, path)
    if found and not found.missing:
        return
    if found and (reasons := remove(git, path, worktree, ())):
        raise ByreError("conflict", f"the worktree {path} was deleted, but git must remember it: {reasons[0].reason}")
    if os.path.isdir(path) and os.listdir(path):
        raise ByreError("conflict", f"git no longer knows {path} as a worktree; move it away, or `git worktree repair`")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    worktree.checked_out = False
    add = ("worktree", "add", "--quiet", "--no-checkout")
    if git.commit_of(HEADS + worktree.branch):
        git.run(*add, "--", path, worktree.branch)
    elif worktree.made_branch:
        worktree.start, worktree.squash = git.commit_of(worktree.base) or worktree.start, None
        git.run(*add, "--no-track", "-b", worktree.branch, "--", path, worktree.begins_at or worktree.start)
        worktree.begins_at = None
    elif remote := remote_branch(git, worktree.branch):
        git.run(*add, "--track", "-b", worktree.branch, "--", path, remote)
    else:
        raise ByreError("missing", f"its worktree and its branch {worktree.branch} are both gone; start a new session")


def check_out(git: Git, path: str, worktree: Worktree) -> list[str]:
    """Check out a registered worktree, continuing any earlier attempt. Returns notes for the user."""
    checkout = git.at(path)
    if worktree.checked_out:
        return []
    if is_unfilled(path):
        try:
            fill(checkout, worktree.root, worktree.repository)
        except ByreError as error:
            git.attempt("worktree", "remove", "--force", "--", path)
            raise error.reworded(f"no worktree was made: {error.cause}") from None
    elif not os.path.exists(f"{git_folder_of(path)}/index"):
        checkout.run("read-tree", "HEAD")  # An earlier checkout was interrupted.
        checkout.attempt("checkout-index", "--all", "--quiet", "--index")  # It replaces no file.
        git.attempt("worktree", "unlock", path)
    if is_foreign(path) or checkout.marked:  # The hook would run what a stranger or a sandbox has written.
        return []
    head = checkout.line("rev-parse", "HEAD")
    hook = ("hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(head), head, "1")
    status, _, stderr = with_hooks_of(checkout, worktree.root).attempt(*hook)
    detail = f": {one_line(stderr[-300:], 300)}" if stderr else ""
    # As with `git checkout`, the hook cannot undo the checkout.
    return [f"the post-checkout hook failed with status {status}{detail}"] if status else []


def is_unfilled(path: str) -> bool:
    is_empty = os.path.isdir(path) and os.listdir(path) == [".git"]
    return is_empty and not os.path.exists(f"{git_folder_of(path)}/index")


def fill(git: Git, root: str, repository: str) -> None:
    """Write the files of an empty checkout that was made from `root`."""
    link = f"{git_folder_of(git.folder)}/git-crypt"  # git-crypt looks for its keys in each checkout's own git folder.
    keys = (f"{folder}/git-crypt" for folder in (git_folder_of(root), repository))
    if (found := next(filter(os.path.isdir, keys), None)) and not os.path.lexists(link):
        os.symlink(os.path.relpath(os.path.realpath(found), os.path.realpath(os.path.dirname(link))), link)
    git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")


def remote_branch(git: Git, branch: str) -> str | None:
    """The branch of that name on a remote, if exactly one has it."""
    found = git.line("for-each-ref", "--format=%(refname)", f"refs/remotes/*/{branch}").split("\n")
    return found[0] if len(found) == 1 and found[0].endswith(f"/{branch}") else None


def remove(git: Git, path: str, worktree: Worktree, disposable: Sequence[str]) -> list[Loss]:
    """Remove the worktree, or return the reasons to keep it."""
    if reasons := reasons_to_keep(git, path, worktree, disposable):
        return reasons
    if found := checkout_at(git, path):
        # Without --force git checks again, which narrows the race with a writer, but it refuses any submodule.
        force = ["--force"] if not found.missing and (submodules_folder(git.at(path)) or is_unfilled(path)) else []
        git.run("worktree", "remove", *force, "--", path)
    with suppress(OSError):
        os.rmdir(path)
    return []


def reasons_to_keep(git: Git, path: str, worktree: Worktree, disposable: Sequence[str]) -> list[Loss]:
    found = checkout_at(git, path)
    if found is None:
        return [Loss("git no longer knows it as a worktree")] if os.path.isdir(path) and os.listdir(path) else []
    if not (worktree.made or found.missing):
        return [Loss("byre did not make it")]
    try:
        return [] if is_unfilled(path) and not found.locked else list(losses(git, found, worktree, disposable))
    except OSError as error:
        return [Loss(f"{error.filename} cannot be read ({error.strerror})")]


def delete_merged_branch(git: Git, worktree: Worktree, *, is_a_base: bool) -> str | None:
    """Delete the branch if byre made it and it is merged. Otherwise return why it was kept."""
    if (tip := git.commit_of(HEADS + worktree.branch)) is None:
        return None
    squash, base = worktree.squash, git.commit_of(worktree.base)
    squashed = squash and squash.tip == tip and base and git.contains(base, squash.commit)
    # If the base is a bare commit, no branch keeps the work reachable.
    others = ("--not", f"--exclude={worktree.branch}", "--branches", "--tags", "--remotes")
    merged = base and git.contains(base, tip) and not git.line("rev-list", "-1", tip, *others)
    if not (squashed or merged or (worktree.landed and git.contains(worktree.landed, tip))):
        return f"is not merged into {short_name(worktree.base)}"
    if not worktree.made_branch:
        return "byre did not make"
    if is_a_base or any(checkout.branch == worktree.branch for checkout in checkouts(git)):
        return "another worktree needs"
    try:
        git.run("branch", "--delete", "--force", "--quiet", "--", worktree.branch)
    except ByreError as error:
        return f"could not be deleted: {error}"
    return None
