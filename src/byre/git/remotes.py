"""Pushing a branch, and fetching a pull request's."""

from byre.git.program import Git, some
from byre.git.repository import HEADS
from byre.model.errors import ByreError

_REMOTES = "refs/remotes/"


def remote_for(git: Git, branch: str | None, base: str | None) -> str:
    """Where git would push the branch, or else where its base comes from."""
    if not (names := git.line("remote").split()):
        raise ByreError("missing", "the repository has no remote; add one with `git remote add origin URL`")
    keys = [f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"]
    keys.append(f"branch.{(base or '').removeprefix(HEADS)}.remote")
    of_base = (name for name in names if (base or "").startswith(f"{_REMOTES}{name}/"))
    wishes = [*(git.maybe("config", key) for key in keys), *of_base, "origin", *(names if len(names) == 1 else ())]
    if (remote := next((name for name in wishes if name in names), None)) is None:
        raise ByreError("missing", f"the repository has the remotes {some(names)}; choose one with remote.pushDefault")
    return remote


def url_of(git: Git, remote: str) -> str:
    """As it is written, unless only git's rewriting makes it an address."""
    written = git.maybe("config", f"remote.{remote}.url") or ""
    return written if "." in written.partition(":")[0] or "://" in written else git.line("remote", "get-url", remote)


def branch_there(base: str, remote: str) -> str:
    for prefix in (HEADS, f"{_REMOTES}{remote}/"):
        if base.startswith(prefix):
            return base.removeprefix(prefix)
    raise ByreError("invalid", "its base is no branch, so a pull request would have no target")


def push(git: Git, remote: str, branch: str, commit: str, pushed: str | None, theirs: str | None) -> str | None:
    """After an undo or a rebase it replaces what byre has `pushed`, but never `theirs`. Returns the new `theirs`."""
    if (seen := git.commit_of(f"{_REMOTES}{remote}/{branch}")) not in (None, pushed):
        theirs = seen
    may_replace = pushed and not git.contains(commit, pushed) and (theirs is None or git.contains(commit, theirs))
    lease = [f"--force-with-lease={HEADS}{branch}:{pushed}"] if may_replace else []
    status, _, stderr = git.attempt("push", "--quiet", *lease, "--", remote, f"{commit}:{HEADS}{branch}")
    if status:
        said = "\n".join(line for line in stderr.splitlines() if not line.startswith("hint:"))
        way_out = f". If {remote} has newer commits, have the agent run `git pull {remote} {branch}`" * (
            "rejected" in said
        )
        raise ByreError("failed", f"git could not push {branch} to {remote}{way_out}:\n{said}")
    if not git.maybe("config", f"branch.{branch}.remote"):
        git.attempt("branch", f"--set-upstream-to={remote}/{branch}", "--", branch)
    return theirs


def fetch(git: Git, remote: str, source: str, name: str) -> str:
    """Fetch a reference as the remote's branch `name`, and return its commit."""
    target = f"{_REMOTES}{remote}/{name}"
    if git.maybe("check-ref-format", target) is None or name.startswith("-"):
        raise ByreError("invalid", f"git cannot have a branch called {name!r}")
    git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", remote, f"+{source}:{target}")
    return git.line("rev-parse", target)


def nearest_base(git: Git, remote: str, base: str, head: str) -> str:
    """The user's own branch, unless it is behind the place where `head` left the remote's."""
    fork = git.maybe("merge-base", fetch(git, remote, HEADS + base, base), head)
    return base if fork and git.contains(HEADS + base, fork) else f"{_REMOTES}{remote}/{base}"
