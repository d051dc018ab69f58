"""Merging work into a branch. Whatever could refuse is asked first, with nothing changed.

The merge is made in memory, and the target only ever moves forward to it. So there is no half-merged state.
"""

import os

from msgspec import Struct

from byre.git import snapshot
from byre.git.program import Git, legible, some
from byre.git.repository import HEADS, Checkout, being_rebased, checkouts, under_way
from byre.git.status import read_status
from byre.git.work import Work, folders_of
from byre.model.errors import ByreError
from byre.model.workspace import Squash, Worktree, short_name


class Trial(Struct, frozen=True):
    """A merge that has been tried, and would go through."""

    into: str
    tip: str
    checkout: Checkout | None  # Where the target is checked out.
    ours: str  # `tip`, with an earlier squash made known to git.
    files: list[str]


def target_of(work: Work, into: str | None) -> str:
    if into:
        return into
    if work.base is None:
        raise ByreError(
            "invalid", "it works in the main checkout, so it has no base to merge into; `byre new -w` gives one"
        )
    if not work.base.startswith(HEADS):
        raise ByreError("invalid", f"its base, {short_name(work.base)}, is no local branch; name one with --into")
    return work.base.removeprefix(HEADS)


def require_committable(git: Git, work: Work, commit: bool) -> None:
    """`git` is in the session's checkout."""
    status = work.snapshot.status
    _require_at_rest(git)
    if inner := [*status.submodules, *(path for path in status.untracked if path.endswith("/"))]:
        raise ByreError(
            "conflict",
            f"nothing was merged: there is uncommitted work in a repository of its own, {some(inner)}; "
            "commit it there, or have git ignore it",
        )
    if status.paths and not commit:
        raise ByreError(
            "conflict", f"nothing was merged: there is uncommitted work in {some(status.paths)}; --commit includes it"
        )


def try_merge(git: Git, scratch: Git, work: Work, worktree: Worktree | None, into: str) -> Trial:
    if (tip := git.commit_of(HEADS + into)) is None or git.maybe("check-ref-format", HEADS + into) is None:
        raise ByreError("invalid", f"there is no branch {into!r} to merge into; name one with --into")
    if into == work.snapshot.status.branch:
        raise ByreError("invalid", f"its work is on {into} itself; name another branch with --into")
    ours = snapshot.with_squash(scratch, tip, worktree)
    tree, conflicts = snapshot.merge_trees(scratch, ours, work.snapshot.commit)
    if conflicts:
        raise ByreError(
            "conflict",
            f"nothing was merged: it conflicts with {into} in {some(conflicts, 50)}. "
            f"Have the agent commit, run `git merge {into}` and resolve that, then merge again",
        )
    fields = scratch.fields("diff-tree", "-r", "-z", "--name-status", tip, tree)
    changed = dict(zip(fields[1::2], fields[::2], strict=True))
    changed |= {path: "A" if path in work.snapshot.status.untracked else "M" for path in work.snapshot.left_out}
    checkout = _checkout_of(git, into)
    if checkout and not scratch.contains(ours, work.snapshot.commit):
        _require_clean(git.at(checkout.path), changed)
    return Trial(into, tip, checkout, ours, sorted(map(legible, changed)))


def _checkout_of(git: Git, branch: str) -> Checkout | None:
    present = [found for found in checkouts(git) if not found.missing]
    for there in (git.at(found.path) for found in present if found.branch is None):
        if os.path.exists(f"{there.folder}/.git") and being_rebased(there) == branch:
            _require_at_rest(there)  # Aborting the rebase would put the branch back, and so drop the merge.
    return next((found for found in present if found.branch == branch), None)


def _require_at_rest(git: Git) -> None:
    if what := under_way(git):
        raise ByreError("conflict", f"nothing was merged: {what} is under way in {git.folder}; finish or abort it")


def _require_clean(git: Git, changed: dict[str, str]) -> None:
    _require_at_rest(git)

    def is_in_the_way(path: str, *, folder: bool) -> bool:
        full = f"{git.folder}/{path}"
        if os.path.isdir(full) and not os.path.islink(full):
            return not folder and bool(git.run("ls-files", "--others", "--", f":(literal){path}"))
        return os.path.lexists(full) and changed.get(path) != "D"

    # Ignored files too, which git itself would overwrite without a word.
    added = [path for path, letter in changed.items() if letter == "A"]
    above = {folder for path in added for folder in folders_of(path)}
    dirty = read_status(git).tracked | {path for path in added if is_in_the_way(path, folder=False)}
    if dirty := dirty | {path for path in above if is_in_the_way(path, folder=True)}:
        raise ByreError(
            "conflict",
            f"nothing was merged: {git.folder} has uncommitted changes in {some(dirty, 50)}; commit or stash them",
        )


def require_author(git: Git) -> None:
    if not (git.maybe("var", "GIT_AUTHOR_IDENT") and git.maybe("var", "GIT_COMMITTER_IDENT")):
        raise ByreError("missing", "nothing was merged: git does not know who you are; set user.name and user.email")


def commit_all(git: Git, message: str) -> str:
    """The user's hooks run. If one refuses, the index is put back."""
    staged = git.line("write-tree")
    try:
        git.run("add", "--all")
        if git.line("write-tree") != git.line("rev-parse", "HEAD^{tree}"):
            git.run("commit", "--quiet", "--cleanup=whitespace", "--file=-", feed=message.encode())
    except ByreError as error:
        git.run("read-tree", "--reset", staged)
        raise ByreError(error.code, f"nothing was merged: {error}") from None
    return git.line("rev-parse", "HEAD")


def prepare(
    git: Git, trial: Trial, head: str, worktree: Worktree | None, message: str, *, squash: bool
) -> tuple[str | None, Squash | None]:
    """The commit for the target to move to, or None if it has the work already. No reference moves yet."""
    ours = snapshot.with_squash(git, trial.tip, worktree)
    if git.contains(ours, head):
        return None, None
    if not squash and git.contains(head, trial.tip):
        return head, None
    tree, conflicts = snapshot.merge_trees(git, ours, head)
    if conflicts:
        raise ByreError(
            "conflict", f"nothing was merged: the work changed meanwhile, and conflicts in {some(conflicts)}"
        )
    if squash and tree == git.line("rev-parse", f"{trial.tip}^{{tree}}"):
        return None, Squash(head, trial.tip)
    parents = ["-p", trial.tip] if squash else ["-p", trial.tip, "-p", head]
    signing = ["-S"] if git.maybe("config", "--type=bool", "commit.gpgSign") == "true" else []
    commit = git.line("commit-tree", *signing, *parents, tree, feed=message.strip().encode() + b"\n")
    return commit, Squash(head, commit) if squash else None


def advance(git: Git, trial: Trial, commit: str) -> None:
    """Fails, and changes nothing, if the target has gone elsewhere since the trial."""
    if trial.checkout is None:
        git.run("update-ref", "-m", "byre merge", HEADS + trial.into, commit, trial.tip)
        return
    there = git.at(trial.checkout.path)
    if there.maybe("symbolic-ref", "--quiet", "HEAD") != HEADS + trial.into:
        raise ByreError("conflict", f"nothing was merged: {there.folder} has just left {trial.into}; try again")
    options = ("--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", "--no-autostash")
    there.given(GIT_REFLOG_ACTION="byre merge").run("merge", *options, commit)


def squash_message(scratch: Git, trial: Trial, head: str, title: str) -> str:
    """A single commit keeps its message. Several are listed under the title."""
    messages = scratch.fields(
        "log", "-z", "--no-merges", "--no-show-signature", "--reverse", "--format=%B", head, f"^{trial.ours}"
    )
    messages = [legible(message).strip() for message in messages]
    if len(messages) == 1:
        return messages[0]
    return "\n".join([title, "", *("* " + message.partition("\n")[0] for message in messages)])
