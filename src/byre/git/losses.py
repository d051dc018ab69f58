"""What removing a worktree would lose. `git worktree remove` checks far less. Anything in doubt counts as a loss."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from byre.git.copies import digest
from byre.git.generated import is_generated, matches_any
from byre.git.program import Git, legible, some
from byre.git.repository import Checkout, operation_in_progress
from byre.git.status import hidden_changes, read_status
from byre.model.workspace import Worktree

_MOST_NAMED = 100
_MOST_IN_A_FOLDER = 3


class Loss(Struct, frozen=True):
    """A reason to keep a worktree."""

    reason: str
    is_ignored_files: bool = False  # `workspace remove --ignored` overrides it.
    is_uncommitted: bool = False  # A snapshot would have it.


def losses(git: Git, checkout: Checkout, worktree: Worktree, disposable: Sequence[str]) -> Iterator[Loss]:
    """`disposable` are patterns for further ignored files that may be deleted."""
    if checkout.locked:
        yield Loss("it is locked (`git worktree unlock` frees it)")
    elif checkout.missing:
        yield from _unreachable(git, [checkout.head] if checkout.head else [])
    elif (git := git.at(checkout.path)).maybe("rev-parse", "--show-toplevel") != checkout.path:
        yield Loss("git no longer recognises the folder (`git worktree repair` may help)")
    else:
        yield from _file_losses(git, worktree, disposable)
        if operation := operation_in_progress(git):
            yield Loss(f"{operation} is under way in it")
        yield from _unreachable(git, worktree_commits(git))
        yield from _submodule_losses(git)


def _file_losses(git: Git, worktree: Worktree, disposable: Sequence[str]) -> Iterator[Loss]:
    status, copies = read_status(git, with_ignored=True), worktree.copies or {}
    if paths := [*status.tracked, *hidden_changes(git)]:
        yield Loss(f"it has uncommitted changes in {some(paths, 5)}", is_uncommitted=True)
    if status.untracked:
        yield Loss(f"it has untracked files: {some(status.untracked, 5)}", is_uncommitted=True)
    changed = [path for path, original in copies.items() if digest(f"{git.folder}/{path}") not in (original, None)]
    if changed and "*" not in disposable:
        yield Loss(f"it has changed copies of {some(changed, 5)}", is_ignored_files=True)
    if paths := _unique_ignored(git, status.ignored, worktree, disposable):
        yield Loss(f"it has ignored files that exist only there: {some(paths, 5)}", is_ignored_files=True)


def _unique_ignored(git: Git, ignored: list[str], worktree: Worktree, disposable: Sequence[str]) -> list[str]:
    """The ignored files that were not copied in, made by the set-up, or generated."""
    began, ended = worktree.ready_at
    patterns = [pattern.strip("/") for pattern in disposable]

    def walk(path: str) -> Iterator[str]:
        full = f"{git.folder}/{path}"
        if any(matches_any(name, patterns) for name in (path, *path.split("/"))) or is_generated(git.folder, path):
            return
        if os.path.isdir(full) and not os.path.islink(full):
            for name in os.listdir(full):
                yield from walk(f"{path}/{name}")
        elif legible(path) not in (worktree.copies or {}) and not began <= os.lstat(full).st_ctime_ns <= ended:
            yield path

    def listed(entry: str) -> list[str]:
        """A folder with many files is listed as one entry, so that it does not crowd out the others."""
        paths = list(islice(walk(entry), _MOST_IN_A_FOLDER + 1))
        return paths if len(paths) <= _MOST_IN_A_FOLDER else [f"{entry}/"]

    found = (path for entry in ignored for path in listed(entry.rstrip("/")))
    return list(islice(found, _MOST_NAMED))


def worktree_commits(git: Git) -> list[str]:
    """Commits that perhaps only this worktree refers to: its HEAD, its own references, and those made in it."""
    log = git.maybe("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--") or ""
    made = {line.partition(" ")[0] for line in log.split("\n") if line.partition(" ")[2].startswith("commit")}
    if made:  # A commit that was once on a branch was amended or rebased away on purpose.
        made -= set((git.maybe("rev-list", "--walk-reflogs", "--branches", "--") or "").split())
    own = git.line("for-each-ref", "--format=%(objectname)", "refs/worktree/").split()
    return [*filter(None, [git.commit_of("HEAD")]), *own, *sorted(made)]


def _unreachable(git: Git, commits: list[str]) -> Iterator[Loss]:
    feed = "".join(f"{commit}\n" for commit in commits).encode()
    words = ("rev-list", "-1", "--stdin", "--not", "--branches", "--tags", "--remotes")
    if commits and (lost := git.line(*words, feed=feed)[:10]):
        yield Loss(f"commit {lost} is on no branch (`git branch NAME {lost}` puts it on one)")


def submodules_folder(git: Git) -> str | None:
    folder = git.line("rev-parse", "--absolute-git-dir") + "/modules"
    return folder if os.path.isdir(folder) else None


def _submodule_losses(git: Git) -> Iterator[Loss]:
    """A worktree has its own clone of each submodule, which is deleted with it."""
    if git.marked:
        entries = (line.partition("\t") for line in git.fields("ls-files", "--stage", "-z"))
        links = (f"{git.folder}/{path}" for stage, _, path in entries if stage.startswith("160000"))
        if filled := [path for path in links if os.path.isdir(path) and set(os.listdir(path)) - {".git"}]:
            yield Loss(f"byre runs no git in the submodules of a sandbox, so it cannot vouch for {some(filled, 5)}")
    elif (modules := submodules_folder(git)) is not None:
        yield from _clone_losses(git, modules)


def _clone_losses(git: Git, modules: str) -> Iterator[Loss]:
    for folder, folders, files in os.walk(modules):
        if "HEAD" in files and "objects" in folders:
            folders[:] = [name for name in folders if name == "modules"]
            clone, name = git.given(GIT_DIR=folder, GIT_WORK_TREE=folder), legible(os.path.relpath(folder, modules))
            if clone.maybe("rev-list", "-1", "--all", "--not", "--remotes", "--tags") != "":
                yield Loss(f"its submodule {name} has commits that were not pushed")
    if git.maybe("submodule", "--quiet", "foreach", "--recursive", "git status --porcelain --ignored") != "":
        yield Loss("a submodule has files that exist only there")
