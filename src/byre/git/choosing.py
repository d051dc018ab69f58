"""Which worktree a task gets: the one that it had, a leftover, or a new one. Nothing is changed here."""

import os
import re
from collections.abc import Mapping

from msgspec import Struct

from byre.git import branch_names
from byre.git.program import Git, legible
from byre.git.repository import Checkout, branches, checkouts, fingerprint, locate, resolve_base
from byre.git.worktrees import remote_branch
from byre.model.errors import ByreError
from byre.model.workspace import Worktree, is_within


class Task(Struct, frozen=True):
    agent: str
    name: str
    prompt: str
    branch: str | None
    base: str | None
    key: str | None  # Of the call, which is made again if the daemon dies.

    @property
    def digests(self) -> list[str]:
        """What makes it the same task as an earlier one, the strongest first."""
        marks = {"key": self.key, "prompt": " ".join(self.prompt.split()), "name": self.name}
        return [fingerprint(f"{kind}\0{self.base or ''}\0{mark}") for kind, mark in marks.items() if mark]


class Choice(Struct, frozen=True):
    path: str
    source: str  # The top of the checkout from which it was asked for.
    worktree: Worktree  # One of those that were known, or a new one.


def choose(git: Git, task: Task, home: str, known: Mapping[str, Worktree]) -> Choice:
    """`home` is byre's folder of worktrees, and `known` has those on record by their paths."""
    source, repository = locate(git)
    if legible(source + repository) != source + repository:
        raise ByreError("invalid", f"the name of {legible(source)} is not UTF-8; rename it")
    if task.branch is not None:
        branch_names.require_valid(git, task.branch)
    base, start = resolve_base(git, task.base)
    home, existing, present = os.path.realpath(home), branches(git), checkouts(git)
    mine = {path: tree for path, tree in known.items() if tree.repository == repository}
    root = mine[source].root if source in mine else source

    def holder_of(branch: str) -> Checkout | None:
        return next((checkout for checkout in present if checkout.branch == branch), None)

    def is_leftover(checkout: Checkout | None) -> bool:
        if checkout is None or checkout is present[0] or not is_within(checkout.path, home):
            return False
        return checkout.path not in mine or mine[checkout.path].removed

    def is_free(branch: str) -> bool:
        return not (branch_names.obstacle(branch, existing) or any(tree.branch == branch for tree in mine.values()))

    path = _earlier(task, mine, holder_of(task.branch) if task.branch else None)
    if path and not mine[path].removed:
        branch = mine[path].branch
        if (holder := holder_of(branch)) and all(c.path != path or c.missing for c in present) and holder.path != path:
            raise _in_use(branch, holder)
        if task.base:
            mine[path].base, mine[path].start = base, start
        return Choice(path, source, mine[path])

    about = branch_names.slug(task.name) or branch_names.slug(task.prompt)
    names = branch_names.candidates(about or branch_names.slug(task.agent) or "task", existing)
    branch = task.branch or (mine[path].branch if path else "")
    branch = branch or next(name for name in names if is_free(name) or (about and is_leftover(holder_of(name))))
    if base == f"refs/heads/{branch}" and not holder_of(branch):
        raise ByreError("invalid", f"the branch {branch} cannot be its own base; name another with --base")
    fresh = Worktree(repository, root, branch, base, start)
    if holder := holder_of(branch):
        if not is_leftover(holder):
            raise _in_use(branch, holder)
        fresh.made, fresh.made_branch, fresh.checked_out = holder.missing, False, True
        return Choice(holder.path, source, fresh)
    if branch in existing:
        fresh.made_branch = False
        if path and not task.base:
            return Choice(path, source, mine[path])
    elif other := branch_names.obstacle(branch, existing):
        raise ByreError("conflict", f"git cannot have a branch {branch} beside the branch {other}; choose another name")
    elif task.branch and not task.base and remote_branch(git, branch):
        fresh.made_branch = False
    return Choice(path or _free_folder(home, fresh, {*known, *(c.path for c in present)}), source, fresh)


def _earlier(task: Task, mine: Mapping[str, Worktree], holder: Checkout | None) -> str | None:
    if holder and holder.path in mine:
        return holder.path
    if task.branch:
        return next((path for path, tree in mine.items() if tree.branch == task.branch), None)
    return next((path for mark in task.digests for path, tree in mine.items() if mark in tree.tasks), None)


def _in_use(branch: str, holder: Checkout) -> ByreError:
    way = "`git worktree prune` frees it" if holder.missing else "work there without -w, or name another --branch"
    return ByreError("conflict", f"the branch {branch} is checked out in {legible(holder.path)}; {way}")


def _free_folder(home: str, worktree: Worktree, taken: set[str]) -> str:
    project = branch_names.slug(os.path.basename(worktree.root)) or "repository"
    stem = branch_names.slug(re.sub("^byre[/-]", "", worktree.branch)) or "task"
    paths = branch_names.numbered(f"{home}/{project}-{fingerprint(worktree.repository)[:4]}/{stem}")
    return next(path for path in paths if path not in taken and not os.path.lexists(path))
