"""Tries a merge in memory. Every reason to refuse it is found here, before anything is changed."""

import os
from typing import Literal

from msgspec import Struct

from byre.git import snapshot
from byre.git.program import Git, legible, some
from byre.git.repository import HEADS, Checkout, being_rebased, checkouts, operation_in_progress
from byre.git.snapshot import Snapshot
from byre.git.status import Status, read_status
from byre.git.work import Work, folders_of
from byre.model.errors import ByreError
from byre.model.workspace import Worktree, short_name

Method = Literal["fast-forward", "merge", "squash"]


class TrialMerge(Struct, frozen=True):
    """A merge that has been tried in memory, and would succeed."""

    into: str
    tip: str
    checkout: Checkout | None  # Where the target is checked out.
    ours: str  # `tip`, with an earlier squash recorded as a merge.
    files: list[str]
    is_merged: bool  # The target has the work already.
    is_ahead: bool  # The work contains the target's tip.


def target_of(work: Work, into: str | None) -> str:
    if into:
        return into
    if work.base is None:
        raise ByreError(
            "invalid", "it works in the main checkout, so it has no base to merge into", "`byre new -w` gives one"
        )
    if not work.base.startswith(HEADS):
        raise ByreError("invalid", f"its base, {short_name(work.base)}, is no local branch", "name one with --into")
    return work.base.removeprefix(HEADS)


def require_committable(git: Git, work: Work, commit: bool) -> None:
    """`git` is in the session's checkout."""
    status = work.snapshot.status
    _require_no_operation(git)
    _require_resolved(git.folder, status)
    if inner := [*status.submodules, *(path for path in status.untracked if path.endswith("/"))]:
        raise not_merged(
            f"there is uncommitted work in a repository of its own, {some(inner)}; "
            "commit it there, or have git ignore it"
        )
    if status.paths and not commit:
        raise not_merged(f"there is uncommitted work in {some(status.paths)}", way_out="--commit includes it")


def try_merge(git: Git, scratch: Git, work: Snapshot, worktree: Worktree | None, into: str) -> TrialMerge:
    if (tip := git.commit_of(HEADS + into)) is None or git.maybe("check-ref-format", HEADS + into) is None:
        raise ByreError("invalid", f"there is no branch {into!r} to merge into", "name one with --into")
    if into == work.status.branch:
        raise ByreError("invalid", f"its work is on {into} itself", "name another branch with --into")
    ours = snapshot.with_squash(scratch, tip, worktree)
    tree, conflicts = snapshot.merge_trees(scratch, ours, work.commit)
    if conflicts:
        raise not_merged(
            f"it conflicts with {into} in {some(conflicts, 50)}. "
            f"Have the agent commit, run `git merge {into}` and resolve that, then merge again"
        )
    fields = scratch.fields("diff-tree", "-r", "-z", "--name-status", tip, tree)
    changed = dict(zip(fields[1::2], fields[::2], strict=True))
    untracked = set(work.status.untracked)
    changed |= {path: "A" if path in untracked else "M" for path in work.left_out}
    checkout = checkout_of(git, into, worktree.root if worktree else git.folder)
    is_merged = scratch.contains(ours, work.commit)
    if checkout and not is_merged:
        _require_clean(git.at(checkout.path), changed)
    return TrialMerge(
        into, tip, checkout, ours, sorted(map(legible, changed)), is_merged, scratch.contains(work.commit, tip)
    )


def checkout_of(git: Git, branch: str, root: str) -> Checkout | None:
    present = [found for found in checkouts(git, root) if not (found.missing or found.bare)]
    for there in (git.at(found.path) for found in present if found.branch is None):
        if os.path.exists(f"{there.folder}/.git") and being_rebased(there) == branch:
            _require_no_operation(there)  # Aborting the rebase would put the branch back, and so drop the merge.
    checkout = next((found for found in present if found.branch == branch), None)
    if checkout and not os.path.exists(f"{checkout.path}/.git"):
        raise ByreError(
            "unsupported",
            f"nothing was merged: {branch} is checked out, but git cannot tell where (it says {checkout.path}); "
            "run `git merge` there",
        )
    return checkout


def not_merged(why: str, way_out: str = "") -> ByreError:
    return ByreError("conflict", f"nothing was merged: {why}", way_out)


def _require_resolved(folder: str, status: Status) -> None:
    if status.unmerged:
        files = some(status.unmerged, 50)
        raise not_merged(f"{folder} has unresolved conflicts in {files}; resolve them and `git add` the files")


def _require_no_operation(git: Git) -> None:
    if what := operation_in_progress(git):
        raise not_merged(f"{what} is under way in {git.folder}; finish or abort it")


def _require_clean(git: Git, changed: dict[str, str]) -> None:
    _require_no_operation(git)
    _require_resolved(git.folder, status := read_status(git))

    def is_in_the_way(path: str, *, folder: bool) -> bool:
        full = f"{git.folder}/{path}"
        if os.path.isdir(full) and not os.path.islink(full):
            return not folder and bool(git.run("ls-files", "--others", "--", f":(literal){path}"))
        return os.path.lexists(full) and changed.get(path) != "D"

    # This includes ignored files, which git would overwrite silently.
    added = [path for path, letter in changed.items() if letter == "A"]
    above = {folder for path in added for folder in folders_of(path)}
    edited = status.tracked - set(status.unstaged_submodules)  # A merge touches nothing inside a submodule.
    dirty = {path for path in edited if path in above or changed.keys() & {path, *folders_of(path)}}
    dirty |= {path for path in added if is_in_the_way(path, folder=False)}
    if dirty := dirty | {path for path in above if is_in_the_way(path, folder=True)}:
        raise not_merged(
            f"{git.folder} has uncommitted changes in {some(dirty, 50)}, which the merge needs; commit or stash them"
        )


def require_author(git: Git) -> None:
    if not (git.maybe("var", "GIT_AUTHOR_IDENT") and git.maybe("var", "GIT_COMMITTER_IDENT")):
        raise ByreError("missing", "nothing was merged: git does not know who you are; set user.name and user.email")


def method_for(git: Git, trial: TrialMerge, *, squash: bool, keeps_message: bool) -> Method:
    """Follows the user's `merge.ff` setting. With `keeps_message`, a given message still needs a commit."""
    if squash:
        return "squash"
    only = git.maybe("config", "merge.ff") == "only"
    never = git.maybe("config", "--type=bool", "merge.ff") == "false"
    if trial.is_ahead and not (keeps_message or never):
        return "fast-forward"
    if only and not trial.is_merged:
        need = "a message needs" if trial.is_ahead else f"{trial.into} has moved on, so it needs"
        hint = "leave the message out" if trial.is_ahead else "have the agent rebase"
        raise not_merged(f"{need} a merge commit, which merge.ff=only forbids; squash, or {hint}")
    return "merge"


def squash_message(scratch: Git, since: str, head: str, title: str) -> str:
    """A single commit keeps its message. Several are listed under the title."""
    messages = scratch.fields(
        "log", "-z", "--no-merges", "--no-show-signature", "--reverse", "--format=%B", head, f"^{since}"
    )
    messages = [legible(message).strip() for message in messages]
    if len(messages) == 1:
        return messages[0]
    return "\n".join([title, "", *("* " + message.partition("\n")[0] for message in messages)])
