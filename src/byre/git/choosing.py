"""Chooses a task's worktree: its earlier one, a leftover, or a new one. Nothing is changed here."""

import os
import re
from collections.abc import Collection, Mapping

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
    key: str | None  # The call's idempotency key. The call is repeated if the daemon dies.
    pull_request: int | None = None  # It decides the branch and the base.
    begins_at: str | None = None
    check: str | None = None
    laid_over: str | None = None  # A commit that it is moved to after its set-up, which must not run what is in that.
    from_sandbox: bool = False  # It must be given no worktree that exists, and nothing may run there outside.

    @property
    def digests(self) -> list[str]:
        """A task is the same as an earlier one if it has the same call key, or the same agent, name and prompt."""
        return [digest for digest in (self.call_digest, self.task_digest) if digest]

    @property
    def call_digest(self) -> str | None:
        return self.key and fingerprint(f"key\0{self.base or ''}\0{self.key}")

    @property
    def task_digest(self) -> str | None:
        facts = ("task", self.base or "", self.agent, self.name, " ".join(self.prompt.split()))
        return fingerprint("\0".join(facts)) if self.name and not self.from_sandbox else None


class Choice(Struct, frozen=True):
    path: str
    source: str  # The top of the checkout in which the request was made.
    worktree: Worktree  # A known one, or a new one.


def choose(git: Git, task: Task, home: str, known: Mapping[str, Worktree], occupied: Collection[str] = ()) -> Choice:
    """`home` is byre's folder of worktrees. `known` has those on record by their paths; `occupied` have a session."""
    source, repository = locate(git)
    if legible(source + repository) != source + repository:
        raise ByreError("invalid", f"the name of {legible(source)} is not UTF-8; rename it")
    if task.branch is not None:
        branch_names.require_valid(git, task.branch)
    base, start = resolve_base(git, task.base)
    home, existing, present = os.path.realpath(home), branches(git), checkouts(git, source)
    ours = {path: tree for path, tree in known.items() if tree.repository == repository and not tree.discarded}
    reserved = {tree.branch for tree in known.values() if tree.repository == repository}
    root = ours[source].root if source in ours else source

    def holder_of(branch: str) -> Checkout | None:
        return next((checkout for checkout in present if checkout.branch == branch), None)

    def is_leftover(checkout: Checkout) -> bool:
        if checkout is present[0] or not is_within(checkout.path, home):
            return False
        return checkout.path not in ours or ours[checkout.path].removed

    def is_free(branch: str) -> bool:
        return not (branch_names.colliding(branch, existing) or branch in reserved)

    path = _earlier_worktree(task, ours, occupied, holder_of(task.branch) if task.branch else None)
    if path and not ours[path].removed:
        branch = ours[path].branch
        if (holder := holder_of(branch)) and all(c.path != path or c.missing for c in present) and holder.path != path:
            raise _in_use(branch, holder)
        if task.base:
            ours[path].base, ours[path].start = base, start
        return Choice(path, source, ours[path])

    stem = branch_names.slug(task.name) or branch_names.slug(task.prompt)
    names = branch_names.candidates(stem or branch_names.slug(task.agent) or "task", existing)
    branch = task.branch or (ours[path].branch if path else "")
    branch = branch or next(filter(is_free, names))
    if base == f"refs/heads/{branch}" and not holder_of(branch):
        raise ByreError("invalid", f"the branch {branch} cannot be its own base", "name another with --base")
    fresh = Worktree(repository, root, branch, base, start, task.begins_at, task.check)
    if holder := holder_of(branch):
        if not is_leftover(holder):
            raise _in_use(branch, holder)
        fresh.made, fresh.made_branch, fresh.checked_out = holder.missing, False, True
        return Choice(holder.path, source, fresh)
    if branch in existing:
        fresh.made_branch = False
        if path and not task.base:
            return Choice(path, source, ours[path])
    elif other := branch_names.colliding(branch, existing):
        raise ByreError("conflict", f"git cannot have a branch {branch} beside the branch {other}; choose another name")
    elif task.branch and not task.base and remote_branch(git, branch):
        fresh.made_branch = False
    return Choice(path or _free_folder(home, fresh, {*known, *(c.path for c in present)}), source, fresh)


def _earlier_worktree(
    task: Task, ours: Mapping[str, Worktree], occupied: Collection[str], holder: Checkout | None
) -> str | None:
    if holder and holder.path in ours:
        return holder.path
    if task.branch:
        return next((path for path, tree in ours.items() if tree.branch == task.branch), None)
    retried = [path for path, tree in ours.items() if task.call_digest in tree.tasks]
    repeated = [path for path, tree in ours.items() if task.task_digest in tree.tasks and path not in occupied]
    return next(iter(retried or reversed(repeated)), None)


def _in_use(branch: str, holder: Checkout) -> ByreError:
    cause = f"the branch {branch} is checked out in {legible(holder.path)}"
    if holder.missing:
        return ByreError("conflict", f"{cause}; `git worktree prune` frees it")
    return ByreError("conflict", cause, "work there without -w, or name another --branch")


def project_folder(home: str, root: str, repository: str) -> str:
    """The parent folder of all worktrees made from one checkout."""
    return f"{home}/{branch_names.slug(os.path.basename(root)) or 'repository'}-{fingerprint(repository)[:4]}"


def _free_folder(home: str, worktree: Worktree, taken: set[str]) -> str:
    stem = branch_names.slug(re.sub("^byre[/-]", "", worktree.branch)) or "task"
    paths = branch_names.numbered(f"{project_folder(home, worktree.root, worktree.repository)}/{stem}")
    return next(path for path in paths if path not in taken and not os.path.lexists(path))
