"""A checkout's work against its base: the files, their lines, and whether it would merge with other work."""

import os
import re
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from byre.git import snapshot
from byre.git.program import Git, legible
from byre.git.repository import HEADS, current_branch, is_main
from byre.git.snapshot import Snapshot
from byre.git.status import Status
from byre.model import diff
from byre.model.diff import FileChange
from byre.model.errors import ByreError
from byre.model.workspace import Changes, Worktree
from byre.system.repository import repository_of

_STATUS: dict[str, diff.Status] = {"A": "added", "D": "deleted", "R": "renamed"}
_PLAIN = (
    *("--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/", "--find-renames", "--submodule=short"),
    *("--ignore-submodules=none", f"-O{os.devnull}"),  # So that the patches are those of `changed_files`, in its order.
)
_FILE_HEADER = re.compile(rb"^(?:\x1b\[[0-9;]*m)?diff --git ", re.MULTILINE)


class WorkGone(ByreError):
    """The worktree and its branch are both gone. Unlike after other errors, the known changes are cleared."""


class Work(Struct, frozen=True, dict=True):
    snapshot: Snapshot
    base: str | None  # None in the main checkout, where the work is whatever is uncommitted.
    target: str  # The base's commit.
    fork: str  # The last commit that the two have in common.
    files: list[FileChange]

    @property
    def changes(self) -> Changes:
        return Changes(len(self.files), sum(f.added for f in self.files), sum(f.removed for f in self.files))

    @cached_property
    def touched(self) -> set[str]:
        return {path for file in self.files for path in (file.path, file.old_path) if path}

    @cached_property
    def folders(self) -> set[str]:
        return {folder for path in self.touched for folder in folders_of(path)}

    @cached_property
    def emptied(self) -> set[str]:
        """The folders that it moved files out of. A file that the other side adds there may conflict."""
        return {os.path.dirname(file.old_path) for file in self.files if file.old_path} - {""}

    def overlaps(self, path: str) -> bool:
        if path in self.touched or path in self.folders:
            return True
        return any(folder in self.touched or folder in self.emptied for folder in folders_of(path))


def folders_of(path: str) -> list[str]:
    return [path[:index] for index, letter in enumerate(path) if letter == "/"]


def read_work(git: Git, worktree: Worktree | None, *, present: bool = True) -> Work:
    """`git` comes from `in_scratch`. If the worktree is not `present`, only its branch is read."""
    if worktree and not present:
        if (tip := git.commit_of(HEADS + worktree.branch)) is None:
            raise WorkGone("missing", f"its worktree and its branch {worktree.branch} are both gone")
        taken = Snapshot(tip, Status(tip, worktree.branch))
    else:
        taken = snapshot.take(git)
    base = worktree.base if worktree else _main_branch(git, taken.status.branch)
    if base is None:
        target = fork = taken.status.head or snapshot.empty_commit(git)
    else:
        found = git.commit_of(base) or (worktree and git.commit_of(worktree.start))
        target = snapshot.with_squash(git, found or snapshot.empty_commit(git), worktree)
        fork = git.maybe("merge-base", target, taken.commit) or snapshot.empty_commit(git)
        # A pull request has merged that much, whether or not the base has been pulled since.
        if worktree and worktree.landed and (landed := git.maybe("merge-base", worktree.landed, taken.commit)):
            fork = fork if git.contains(fork, landed) else landed
    files = [] if fork == taken.commit else changed_files(git, fork, taken.commit)
    left_out, untracked = set(map(legible, taken.left_out)), set(taken.status.untracked)
    files = [file for file in files if file.path not in left_out]
    for path in taken.left_out:
        status: diff.Status = "added" if path in untracked else "modified"
        files.append(FileChange(legible(path.rstrip("/")), status, opaque="repository" if path[-1] == "/" else "large"))
    return Work(taken, base, target, fork, sorted(files, key=lambda file: file.path))


def _main_branch(git: Git, own: str | None) -> str | None:
    """For one of the user's own worktrees, the main checkout's branch, or a bare repository's default one."""
    if is_main(git.folder):
        return None
    main = current_branch(git.inside(repository_of(git.folder)))
    return HEADS + main if main and main != own else None


def require_inside(git: Git, paths: Sequence[str]) -> None:
    for path in paths:
        if not path or os.path.relpath(os.path.join(git.folder, path), git.folder).split("/")[0] == "..":
            raise ByreError("invalid", f"{path!r} is no path inside {git.folder}; give it from the repository's top")


def require_known(git: Git, work: Work, paths: Sequence[str]) -> None:
    """Refuse a path that does not exist, which would otherwise look like one with no changes."""
    for path in paths:
        exists = os.path.lexists(os.path.join(git.folder, path)) and not git.in_git_folder
        literal = git.given(GIT_LITERAL_PATHSPECS="1")
        if not (exists or any(literal.maybe("ls-tree", end, "--", path) for end in (work.fork, work.snapshot.commit))):
            raise ByreError(
                "invalid",
                f"its work has no file or folder {path!r}; name one session, and then paths from the repository's top",
            )


def has_range(git: Git, given: str) -> bool:
    """Whether both ends of a range are still stored. Old snapshots are deleted."""
    return all(git.maybe("cat-file", "-e", f"{end}^{{tree}}") is not None for end in given.split(".."))


def changed_files(git: Git, old: str, new: str, paths: Sequence[str] = ()) -> list[FileChange]:
    words = ("diff-tree", "-r", "-z", "--find-renames", "--raw", "--numstat", old, new, "--", *paths)
    fields = iter(git.given(GIT_LITERAL_PATHSPECS="1").fields(*words))
    kinds: list[tuple[str, list[str]]] = []
    files: list[FileChange] = []
    for field in fields:  # Every file's status, and then every file's counts, in the same order.
        if field.startswith(":"):
            letter = field.split(" ")[4][0]
            kinds.append((letter, [legible(next(fields)) for _ in range(2 if letter == "R" else 1)]))
            continue
        added, removed, name = field.split("\t", 2)
        if not name:
            next(fields), next(fields)
        letter, names = kinds[len(files)]
        status, old_path = _STATUS.get(letter, "modified"), names[0] if letter == "R" else None
        if added == "-":
            files.append(FileChange(names[-1], status, opaque="binary", old_path=old_path))
        else:
            files.append(FileChange(names[-1], status, int(added), int(removed), old_path=old_path))
    return files


def render(
    git: Git, old: str, new: str, paths: Sequence[str], options: Sequence[str], limit: int, *, plain: bool
) -> tuple[bytes, bool]:
    """What `git diff` prints, and whether files were left off its end. `plain` overrides the user's settings."""
    own = _PLAIN if plain else ("--no-ext-diff", "--no-textconv") * bool(git.marked)
    words = ("diff", *own, *options, old, new, "--", *paths)
    text = git.given(GIT_LITERAL_PATHSPECS="1").run(*words, limit=limit + 1)
    if len(text) <= limit:
        return text, False
    return text[: max((header.start() for header in _FILE_HEADER.finditer(text)), default=0)], True


def conflicts_between(git: Git, one: Work, other: Work) -> list[str]:
    """The files in which the work of both conflicts. All of a main checkout's commits count as its work."""
    sides = [work for work in (one, other) if work.base]
    if len(sides) == 2:
        if not (any(map(one.overlaps, other.touched)) or any(map(other.overlaps, one.touched))):
            return []
    elif not all(work.files for work in sides):
        return []
    paths = map(legible, snapshot.merge_trees(git, one.snapshot.commit, other.snapshot.commit)[1])
    # They may have branched at different times, and the base's changes in between belong to neither.
    return [path for path in paths if all(work.overlaps(path) or work.emptied for work in sides)]


def conflicts_with_base(git: Git, work: Work) -> list[str]:
    """Includes files with unresolved conflicts, as after `git stash pop`, whose markers would merge as plain text."""
    paths = set(work.snapshot.status.unmerged if work.base else ())
    if work.base and work.files and work.fork != work.target:
        paths.update(snapshot.merge_trees(git, work.target, work.snapshot.commit)[1])
    return sorted(map(legible, paths))
