"""Throwing a worktree and its branch away so that they can be brought back. Every step can be repeated.

The folder is moved as it is, so nothing in it is too large or too odd to keep. The commits are kept as a pack, since
git will collect them.
"""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from byre.git import packs
from byre.git.branch_names import colliding, numbered
from byre.git.generated import is_generated
from byre.git.losses import worktree_commits
from byre.git.program import Git
from byre.git.repository import HEADS, branches, checkout_at, checkouts
from byre.git.status import read_status
from byre.model.errors import ByreError
from byre.model.workspace import Discarded, Worktree
from byre.system.paths import replace_file
from byre.system.repository import git_folder_of

_RECENT_COMMITS = 100
_LARGEST_PACK = 128 << 20


def require_discardable(git: Git, path: str, tree: Worktree) -> None:
    found = checkout_at(git, path)
    if not tree.made:
        raise _refusal(f"byre did not make {path}; `git worktree remove` removes it")
    if found and found.locked:
        raise _refusal(f"{path} is locked; `git worktree unlock` frees it")
    if found and not found.missing and git.at(path).maybe("rev-parse", "--show-toplevel") != path:
        raise _refusal(f"git no longer recognises {path}; `git worktree repair` may help")


def preserve(git: Git, path: str, tree: Worktree, trash: str) -> Discarded:
    """Pack the commits, and say where everything stood. `git` is in the repository."""
    tip, found = git.commit_of(HEADS + tree.branch), checkout_at(git, path)
    checkout = git.at(path) if found and not found.missing else None
    head, branch = (found.head, found.branch) if found else (tip, tree.branch)
    index = checkout.maybe("write-tree") if checkout else None
    wanted = [*filter(None, (tip, head, index)), *(worktree_commits(checkout) if checkout else ())]
    os.makedirs(trash, mode=0o700, exist_ok=True)
    if wanted:
        replace_file(f"{trash}/commits.pack", _pack(git, wanted, git.commit_of(tree.base) or git.commit_of(tree.start)))
    return Discarded(time.time(), tip, head, branch)


def _pack(git: Git, wanted: list[str], base: str | None) -> bytes:
    """With the recent history that they build on, if that is not too much: the base may be rebased meanwhile."""
    fork = base and git.maybe("merge-base", base, wanted[0])
    settled = fork and git.commit_of(f"{fork}~{_RECENT_COMMITS}")
    whole = packs.pack(git, *wanted, *([f"^{settled}"] if settled else []), limit=_LARGEST_PACK)
    return whole or packs.pack(git, *wanted, *([f"^{base}"] if base else [])) or b""


def throw_away(git: Git, path: str, tree: Worktree, trash: str, *, is_a_base: bool) -> str | None:
    """Returns why the branch was kept, if it was."""
    assert tree.discarded
    if os.path.exists(f"{path}/.git") and not os.path.exists(f"{trash}/files"):
        for entry in read_status(git.at(path), with_ignored=True).ignored:
            if entry.endswith("/") and _is_all_generated(path, entry.rstrip("/")):
                shutil.rmtree(f"{path}/{entry}", ignore_errors=True)
            else:
                _move_over(f"{path}/{entry.rstrip('/')}", f"{trash}/ignored/{entry.rstrip('/')}")
        shutil.rmtree(f"{trash}/git", ignore_errors=True)
        shutil.copytree(git_folder_of(path), f"{trash}/git", symlinks=True, ignore=_links_back(git_folder_of(path)))
        shutil.move(path, f"{trash}/files")
    if checkout_at(git, path):
        git.run("worktree", "remove", "--", path)
    if (tip := git.commit_of(HEADS + tree.branch)) is None:
        return None
    if not tree.made_branch:
        return "byre did not make"
    if is_a_base or tip != tree.discarded.tip or any(each.branch == tree.branch for each in checkouts(git)):
        return "another worktree needs"
    git.run("branch", "--delete", "--force", "--quiet", "--", tree.branch)
    return None


def _is_all_generated(top: str, folder: str) -> bool:
    """Such as node_modules, which would otherwise fill the disk for two weeks."""
    return is_generated(top, folder) or all(
        is_generated(top, f"{folder}/{name}") for name in os.listdir(f"{top}/{folder}")
    )


def _links_back(git_folder: str) -> Callable[[str, list[str]], list[str]]:
    """What ties a worktree's git folder to its place. git writes that anew."""
    return lambda folder, names: ["gitdir", "commondir"] if folder == git_folder else []


def _move_over(source: str, target: str) -> None:
    """Into a folder that may exist, in place of the files of the same names there."""
    if all(os.path.isdir(path) and not os.path.islink(path) for path in (source, target)):
        for name in os.listdir(source):
            _move_over(f"{source}/{name}", f"{target}/{name}")
        os.rmdir(source)
        return
    if os.path.isdir(target) and not os.path.islink(target):
        shutil.rmtree(target)
    elif os.path.lexists(target):
        os.unlink(target)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.move(source, target)


def restore_branch(git: Git, path: str, tree: Worktree, trash: str) -> list[str]:
    """Returns notes for the user."""
    assert tree.discarded
    if os.path.exists(pack := f"{trash}/commits.pack"):
        packs.unpack(git, Path(pack).read_bytes())
    tip, before = tree.discarded.tip, tree.branch
    if not packs.is_whole(git, [*filter(None, (tip, tree.discarded.head))] or ["--all"]):
        why = "the history that it builds on has been rewritten, and git has collected that"
        raise ByreError("missing", f"its work cannot be put back: {why}. Its files are in {trash}")
    is_held = any(each.branch == before and each.path != path for each in checkouts(git))
    if tip is None or (git.commit_of(HEADS + before) == tip and not is_held) or os.path.exists(f"{path}/.git"):
        return []
    taken = branches(git)
    tree.branch, tree.made_branch = next(name for name in numbered(before) if not colliding(name, taken)), True
    git.run("branch", "--no-track", "--", tree.branch, tip)
    return [f"{before} is another branch by now, so its work is on {tree.branch}"] * (tree.branch != before)


def restore_files(git: Git, path: str, tree: Worktree, trash: str) -> None:
    """`path` has just been registered as a worktree. The ignored files wait for `restore_ignored`."""
    was, checkout = tree.discarded, git.at(path)
    assert was
    if not os.path.isdir(files := f"{trash}/files"):
        return
    if os.path.isdir(f"{trash}/git"):
        _move_over(f"{trash}/git", git_folder_of(path))
    if was.branch and was.head == was.tip:
        checkout.run("symbolic-ref", "HEAD", HEADS + tree.branch)
    elif was.head and checkout.commit_of("HEAD") != was.head:  # Another branch was checked out, and has moved since.
        checkout.run("update-ref", "--no-deref", "HEAD", was.head)
    Path(files, ".git").unlink(missing_ok=True)
    _move_over(files, path)
    checkout.attempt("update-index", "-q", "--refresh")


def restore_ignored(path: str, trash: str) -> None:
    """After the set-up, which may write files of the same names."""
    if os.path.isdir(f"{trash}/ignored"):
        _move_over(f"{trash}/ignored", path)


def _refusal(why: str) -> ByreError:
    return ByreError("conflict", f"nothing was discarded: {why}")
