"""What removing a worktree would lose. `git worktree remove` checks far less. In doubt, it would be lost."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from byre.git.copies import digest
from byre.git.generated import is_generated
from byre.git.program import Git, legible, some
from byre.git.repository import Checkout, under_way
from byre.git.status import hidden_changes, ignored, read_status
from byre.model.workspace import Worktree

_MOST_NAMED = 100
_MOST_IN_A_FOLDER = 3


def losses(git: Git, checkout: Checkout, worktree: Worktree, disposable: Sequence[str]) -> list[str]:
    """Each reason to keep it. `disposable` are patterns for more ignored files that may go."""
    if checkout.locked:
        return ["it is locked (`git worktree unlock` frees it)"]
    if checkout.missing:
        return _stranded(git, [checkout.head] if checkout.head else [])
    git = git.at(checkout.path)
    if git.maybe("rev-parse", "--show-toplevel") != checkout.path:
        return ["git no longer recognises the folder (`git worktree repair` may help)"]
    status, copies = read_status(git), worktree.copies or {}
    changed = [path for path, was in copies.items() if digest(f"{git.folder}/{path}") not in (was, None)]
    files = {
        "uncommitted changes in": [*status.tracked, *hidden_changes(git)],
        "untracked files:": status.untracked,
        "changed copies of": [] if "*" in disposable else changed,
        "ignored files that exist only there:": _own_ignored(git, worktree, disposable),
    }
    reasons = [f"it has {what} {some(paths, 5)}" for what, paths in files.items() if paths]
    if what := under_way(git):
        reasons.append(f"{what} is under way in it")
    return [*reasons, *_stranded(git, _own_commits(git)), *_in_submodules(git)]


def _own_ignored(git: Git, worktree: Worktree, disposable: Sequence[str]) -> list[str]:
    """Those that were not copied, made by the set-up, or generated."""
    began, ended = worktree.ready_at

    def walk(path: str) -> Iterator[str]:
        full = f"{git.folder}/{path}"
        if _matches([path, *path.split("/")], disposable):
            return
        if is_generated(git.folder, path):
            return
        if os.path.isdir(full) and not os.path.islink(full):
            for name in os.listdir(full):
                yield from walk(f"{path}/{name}")
        elif legible(path) not in (worktree.copies or {}) and not began <= os.lstat(full).st_ctime_ns <= ended:
            yield path

    def named(entry: str) -> list[str]:
        """A full folder is named once, so that it hides no other file."""
        paths = list(islice(walk(entry), _MOST_IN_A_FOLDER + 1))
        return paths if len(paths) <= _MOST_IN_A_FOLDER else [f"{entry}/"]

    found = (path for entry in ignored(git) for path in named(entry.rstrip("/")))
    return list(islice(found, _MOST_NAMED))


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern.strip("/")) for pattern in patterns for name in names)


def _own_commits(git: Git) -> list[str]:
    """What only this worktree names: its HEAD, its own references, and the commits that were made in it."""
    log = git.maybe("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--") or ""
    made = {line.partition(" ")[0] for line in log.split("\n") if line.partition(" ")[2].startswith("commit")}
    if made:  # One that was amended or rebased away was on a branch once, and was left on purpose.
        made -= set((git.maybe("rev-list", "--walk-reflogs", "--branches", "--") or "").split())
    own = git.line("for-each-ref", "--format=%(objectname)", "refs/worktree/").split()
    return [*filter(None, [git.commit_of("HEAD")]), *own, *sorted(made)]


def _stranded(git: Git, commits: list[str]) -> list[str]:
    feed = "".join(f"{commit}\n" for commit in commits).encode()
    if commits and (
        lost := git.line("rev-list", "-1", "--stdin", "--not", "--branches", "--tags", "--remotes", feed=feed)
    ):
        return [f"commit {lost[:10]} is on no branch (`git branch NAME {lost[:10]}` puts it on one)"]
    return []


def has_submodules(git: Git) -> bool:
    return os.path.isdir(git.line("rev-parse", "--absolute-git-dir") + "/modules")


def _in_submodules(git: Git) -> Iterator[str]:
    """A worktree has its own clone of each, which goes with it."""
    if not has_submodules(git):
        return
    modules = git.line("rev-parse", "--absolute-git-dir") + "/modules"
    for folder, folders, files in os.walk(modules):
        if "HEAD" in files and "objects" in folders:
            folders[:] = [name for name in folders if name == "modules"]
            clone, name = git.given(GIT_DIR=folder, GIT_WORK_TREE=folder), legible(os.path.relpath(folder, modules))
            if clone.maybe("rev-list", "-1", "--all", "--not", "--remotes", "--tags") != "":
                yield f"its submodule {name} has commits that were not pushed"
    if git.maybe("submodule", "--quiet", "foreach", "--recursive", "git status --porcelain --ignored") != "":
        yield "a submodule has files that exist only there"
