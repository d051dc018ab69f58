"""Merges committed work into the target branch, with the hooks and the signature that `git merge` would use.

Hooks inspect a checkout's files, so the commit is made in the target's checkout, which is restored if a hook refuses.
"""

from msgspec import Struct

from byre.git import hooks, snapshot
from byre.git.committing import first_after
from byre.git.program import Git, joined, legible, some
from byre.git.repository import HEADS
from byre.git.status import keep_sparse, read_status
from byre.git.temporary_checkout import temporary_checkout
from byre.git.trial_merge import Method, TrialMerge, checkout_of, not_merged
from byre.model.errors import ByreError
from byre.model.workspace import Squash, Worktree

_HOOKS = {
    "merge": ("pre-merge-commit", "prepare-commit-msg", "commit-msg"),
    "squash": ("pre-commit", "prepare-commit-msg", "commit-msg"),
}
_MERGE = "git merge --quiet --no-squash --no-overwrite-ignore --no-autostash"
_STAGE = 'git update-index -q --refresh; git read-tree -m -u --no-recurse-submodules "$tip" "$tree"'
_COMMIT = 'git commit --quiet --cleanup=whitespace -m "$message"'
_STEPS = {
    "fast-forward": f'{_MERGE} --ff-only "$head"',
    "merge": f'{_MERGE} --no-ff --commit --no-edit --cleanup=whitespace -m "$message" "$head"',
    "squash": f"{_STAGE} && {_COMMIT} && {{ git hook run --ignore-missing post-merge -- 1; true; }}",
    # git does not know of an earlier squash and could report false conflicts, so it is given the merged tree.
    "merge after a squash": f"{_STAGE} && git hook run --ignore-missing pre-merge-commit && "
    f'echo "$head" > "$(git rev-parse --git-path MERGE_HEAD)" && {_COMMIT} && '
    "{ git hook run --ignore-missing post-merge -- 0; true; }",
}
# The step and its undo are one script, so that a refusal is cleaned up even if the daemon has died. Unlike `git merge
# --abort`, reverting from the merged tree keeps whatever was staged meanwhile.
_RUN_OR_UNDO = """
tip=$1 head=$2 tree=$3 message=$4
trap : TERM
{step} && exit
[ "$(git rev-parse HEAD)" = "$tip" ] || exit 1
{{
    [ -z "$(git ls-files --unmerged)" ] || git merge --abort
    git update-index -q --refresh
    git diff-index --cached --quiet HEAD -- || git read-tree -m -u --no-recurse-submodules "$tree" HEAD
    git merge --quit
}} >/dev/null 2>&1
exit 1
"""
# git would refuse a merge beside staged changes, and a squash would commit them. So it is given an index without them,
# and the real one then follows HEAD.
_BESIDE_STAGED = """
own=$(git rev-parse --path-format=absolute --git-path index)
cp "$own" "$own.byre" && export GIT_INDEX_FILE="$own.byre" && git read-tree --reset HEAD || exit 1
trap 'unset GIT_INDEX_FILE; rm -f "$own.byre"; git read-tree -m -i "$tip" HEAD; git update-index -q --refresh' EXIT
"""


class MergePlan(Struct, frozen=True):
    trial: TrialMerge
    head: str
    method: Method
    message: str
    root: str  # The checkout that the work was branched from.
    repository: str


def apply_merge(git: Git, plan: MergePlan, worktree: Worktree | None) -> tuple[str | None, Squash | None]:
    """The target's new commit, or None if it had the work already. `git` holds the target's lock."""
    trial, head, method = plan.trial, plan.head, plan.method
    if trial.is_merged:
        return None, None
    _require_signature(git, head)
    tree, step = f"{head}^{{tree}}", _STEPS[method]
    if method != "fast-forward":
        ours = snapshot.with_squash(git, trial.tip, worktree)
        tree, conflicts = snapshot.merge_trees(git, ours, head)
        if conflicts:
            raise not_merged(f"it conflicts with {trial.into} in {some(conflicts)}")
        if method == "squash" and tree == git.line("rev-parse", f"{trial.tip}^{{tree}}"):
            return None, Squash(head, trial.tip)
        if method == "merge" and ours != trial.tip:
            step = _STEPS["merge after a squash"]
    if trial.checkout:
        commit = _in_checkout(git.at(trial.checkout.path), plan, step, tree)
    elif method != "fast-forward" and hooks.has_any(git, _HOOKS[method]):
        commit = _in_temporary_checkout(git, plan, step, tree)
    else:
        commit = head if method == "fast-forward" else _commit_tree(git, plan, tree)
        git.run("update-ref", "-m", "byre merge", HEADS + trial.into, commit, trial.tip)
    return commit, Squash(head, commit) if method == "squash" else None


def _require_signature(git: Git, head: str) -> None:
    if git.maybe("config", "--type=bool", "merge.verifySignatures") == "true" and git.attempt("verify-commit", head)[0]:
        raise not_merged(f"merge.verifySignatures is set, and {head[:7]} has no good signature")


def _commit_tree(git: Git, plan: MergePlan, tree: str) -> str:
    parents = ["-p", plan.trial.tip, *["-p", plan.head] * (plan.method == "merge")]
    signing = ["-S"] if git.maybe("config", "--type=bool", "commit.gpgSign") == "true" else []
    return git.line("commit-tree", *signing, *parents, tree, feed=plan.message.strip().encode() + b"\n")


def _in_checkout(git: Git, plan: MergePlan, step: str, tree: str, *, is_temporary: bool = False) -> str:
    into, tip = plan.trial.into, plan.trial.tip
    if (git.maybe("symbolic-ref", "--quiet", "HEAD"), git.commit_of("HEAD")) != (HEADS + into, tip):
        raise not_merged(f"{into} has just changed in {git.folder}; try again")
    has_staged = plan.method != "fast-forward" and git.maybe("diff-index", "--cached", "--quiet", "HEAD", "--") is None
    script = _BESIDE_STAGED * has_staged + _RUN_OR_UNDO.format(step=step)
    status, _, stderr = git.given(GIT_REFLOG_ACTION="byre merge").script(script, tip, plan.head, tree, plan.message)
    if has_staged and not status:
        keep_sparse(git, git.fields("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", tip, "HEAD"))
    made = first_after(git, tip, HEADS + into)
    if made and not status:
        return plan.head if plan.method == "fast-forward" else made
    if made or not status:
        raise ByreError("conflict", f"{git.folder} changed while its hooks ran; see `git log {into}` for what it has")
    # The merge has been undone, so git's advice to finish it by hand is dropped.
    lines = [line for line in stderr.splitlines() if not line.startswith("Not committing merge;")]
    if is_temporary:
        lines.append(f"{into} is not checked out, so its hooks ran in a temporary checkout, with no ignored files")
    else:
        lines += _stash_leftovers(git, tip, tree)
    raise ByreError("failed", f"nothing was merged: git refused the commit on {into}: " + "\n".join(lines))


def _stash_leftovers(git: Git, tip: str, tree: str) -> list[str]:
    """Stash merged files that a hook or a person edited meanwhile, which the undo could not restore."""
    merged = git.fields("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules", tip, tree)
    if not (paths := read_status(git).tracked.intersection(merged)):
        return []
    git.run("stash", "store", "-m", "byre merge: refused", git.line("stash", "create"))
    restore = ("restore", "--source=HEAD", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
    git.given(GIT_LITERAL_PATHSPECS="1").run(*restore, feed=joined(paths))
    return [f"Merged files were edited in {legible(git.folder)} meanwhile; `git stash show -p` there has the edits"]


def _in_temporary_checkout(git: Git, plan: MergePlan, step: str, tree: str) -> str:
    trial = plan.trial
    with temporary_checkout(git, plan.root, plan.repository, trial.into) as checkout:
        commit = _in_checkout(checkout, plan, step, tree, is_temporary=True)
    if found := checkout_of(git, trial.into, plan.root):  # Somebody switched to it while the hooks ran.
        git.at(found.path).attempt("read-tree", "-m", "-u", "--no-recurse-submodules", trial.tip, commit)
    return commit
