"""Carries the sandbox's commits out to its own branch, and the repository's references in. All of this blocks.

Objects come out as from a stranger's server: git hashes and checks each. No other branch is ever moved.
"""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from byre.git.program import Git, joined
from byre.git.repository import HEADS, operation_in_progress
from byre.model.errors import ByreError
from byre.sandbox import git_view, proof
from byre.sandbox.git_view import Synced, View
from byre.sandbox.mounts import Mounts
from byre.sandbox.warden import beneath
from byre.sandbox.warden.policy import VARIABLE, Policy
from byre.system import own

_COMMIT = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_MOST_RESCUED = 50
_TIME_LIMIT = 300
_GIT = "git -c core.hooksPath=/dev/null -c core.fsmonitor=false"
_BRING_IN = f"""
head=$1 was=$2 tip=$3 switches=$4
old=$({_GIT} rev-parse -q --verify HEAD) on=$({_GIT} symbolic-ref -q HEAD || echo HEAD)
{_GIT} update-ref --no-deref --stdin
[ "$was" = "$tip" ] || [ -z "$tip" ] || {_GIT} update-ref --no-deref -m 'moved outside' "$head" "$tip" "$was" || exit
[ -z "$switches" ] || [ "$head" = HEAD ] || {_GIT} symbolic-ref HEAD "$head"
if [ -n "$tip" ] && [ "$old" != "$tip" ] && {{ [ -n "$switches" ] || [ "$on" = "$head" ]; }}; then
    {_GIT} read-tree -m -i $old "$tip" || {_GIT} read-tree --reset "$tip"
fi
"""
_LIST_WORK = f"""
{_GIT} for-each-ref --format='%(objectname) %(refname:lstrip=2)' refs/heads
{_GIT} log --walk-reflogs --no-show-signature --format='%H stash-%h' refs/stash -- 2>/dev/null
{_GIT} symbolic-ref -q HEAD >/dev/null || echo "$({_GIT} rev-parse HEAD) detached"
"""


@contextmanager
def _locked(view: View) -> Iterator[None]:
    try:
        with open(f"{view.place}/sync.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise ByreError("failed", f"cannot exchange commits with the sandbox of {view.top}: {error}") from None


def _tip_inside(view: View, name: str) -> str | None:
    loose = os.path.relpath(f"{view.private_own}/HEAD", view.private) if name == "HEAD" else name
    if (text := beneath.read(view.private, loose)) is None:
        packed = beneath.read(view.private, "packed-refs") or b""
        text = packed[: max(0, packed.find(os.fsencode(f" {name}\n")))].rpartition(b"\n")[2]
    return found[0] if (found := _COMMIT.fullmatch(text.decode(errors="replace").strip())) else None


def has_news(view: View) -> bool:
    """Whether the sandbox has moved its branch. This runs no git."""
    return (last := view.synced) is not None and _tip_inside(view, last.head) not in (None, last.tip)


def sync(git: Git, view: View) -> list[str]:
    """Returns notes for the user."""
    git = git.at(view.top)
    with _locked(view):
        if (last := view.synced) is None:
            view.create(git)
            return []
        now, inside, notes = git_view.outside_now(git), _tip_inside(view, last.head), []
        if now == last and inside in (None, last.tip):
            return []
        if operation_in_progress(git, also_inside=False):
            return []
        if inside and inside != last.tip:
            notes = _carry_out(git, view, last, now, inside)
            now = git_view.outside_now(git)
            view.store(last := replace(last, tip=inside, references=last.references | {last.head: inside}))
        _bring_in(git, view, last, now, inside if now.head == last.head else _tip_inside(view, now.head))
        return notes


def _carry_out(git: Git, view: View, last: Synced, now: Synced, commit: str) -> list[str]:
    outside = now.tip if now.head == last.head else now.references.get(last.head)
    _fetch(git, view, commit, last.tip)
    if outside and outside != last.tip and git.contains(outside, commit):
        return []
    if now.head != last.head or not (outside == last.tip or (outside and git.contains(commit, outside))):
        name = _keep(git, view, commit, commit[:7])
        return [f"its branch changed outside the sandbox too, so what it committed inside is on the branch {name}"]
    git.run("update-ref", "--no-deref", "-m", "commit in the sandbox", last.head, commit, outside or "")
    if git.attempt("read-tree", "-m", "-i", *filter(None, [outside]), commit).status:
        git.run("read-tree", "--reset", commit)
    # The user's own git would look into a new submodule, whose configuration the agent may have written.
    empty = git.line("hash-object", "-t", "tree", "--stdin")
    changes = git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", outside or empty, commit)
    pairs = zip(changes[::2], changes[1::2], strict=True)
    if added := [path for modes, path in pairs if modes[8:14] == "160000" != modes[1:7]]:
        git.run("update-index", "--assume-unchanged", "-z", "--stdin", feed=joined(added))
    return []


def _keep(git: Git, view: View, commit: str, name: str) -> str:
    branch = f"sandbox/{os.path.basename(view.top)}/{name}"
    if git.commit_of(HEADS + branch) != commit and git.attempt("update-ref", HEADS + branch, commit, "").status:
        git.run("update-ref", HEADS + (branch := f"sandbox-{commit[:12]}"), commit)
    return branch


def _fetch(git: Git, view: View, commit: str, known: str | None) -> None:
    wanted = f"{commit}\\n" + f"^{known}\\n" * bool(known and git.commit_of(known))
    git, pack = _inside(git, view, f"{_GIT} pack-objects --revs --local --quiet --stdout")
    status, _, complaint = git.script(f"printf '{wanted}' | {pack} | git unpack-objects --strict -q")
    if not status:
        status, _, complaint = git.attempt("rev-list", "--objects", "--quiet", commit, "--not", "--all")
    if status or git.commit_of(commit) != commit:
        raise ByreError("failed", f"git refuses commit {commit[:7]} from the sandbox of {view.top}: {complaint}")
    _fetch_large_files(view)


def _fetch_large_files(view: View) -> None:
    """Those of Git LFS. The name of each is its hash, so a link could only ever yield what the sandbox has."""
    for path in Path(view.private).glob("lfs/objects/??/??/*"):
        relative = str(path.relative_to(view.private))
        if (target := Path(view.repository, relative)).exists() or not path.is_file() or path.is_symlink():
            continue
        with tempfile.TemporaryDirectory(dir=view.repository) as folder:
            with open(shutil.copyfile(path, f"{folder}/draft"), "rb") as draft:
                is_sound = hashlib.file_digest(draft, "sha256").hexdigest() == path.name
            if is_sound and relative == f"lfs/objects/{path.name[:2]}/{path.name[2:4]}/{path.name}":
                target.parent.mkdir(parents=True, exist_ok=True)
                os.rename(f"{folder}/draft", target)


def _bring_in(git: Git, view: View, last: Synced, now: Synced, inside: str | None) -> None:
    lines = [f"delete {name}\n" for name in last.references.keys() - now.references.keys() if name != "HEAD"]
    others = now.references.items() - last.references.items()
    lines += [f"update {name} {tip}\n" for name, tip in others if name != now.head]
    switches = now.head != last.head
    if lines or switches or inside != now.tip:
        was = "" if switches and now.head == "HEAD" else inside or ""
        script = _BRING_IN.replace('"$tip" "$was"', '"$tip"') if switches else _BRING_IN
        git, command = _inside(git, view, script, now.head, was, now.tip or "", "yes" * switches)
        if git.script(command, feed="".join(lines).encode()).status:
            return  # Its git is at work. The next time will do.
    view.store(now)


def rescue(git: Git, view: View) -> list[str]:
    """Before the sandbox's repository is deleted: its other branches and its stashes become branches outside."""
    if view.synced is None:
        return []
    notes, git = sync(git, view), git.at(view.top)
    with _locked(view), tempfile.NamedTemporaryFile(dir=git.temporary) as listing:
        inner, command = _inside(git, view, _LIST_WORK)
        if (done := inner.script(f'{command} > "$1"', listing.name)).status:
            raise ByreError("failed", f"cannot look for work in the sandbox of {view.top}: {done.stderr}")
        known, kept = (view.synced or Synced("", None, {})).references, list[str]()
        for commit, _, name in (
            line.partition(" ") for line in listing.read(1 << 24).decode(errors="ignore").split("\n")
        ):
            if _COMMIT.fullmatch(commit) and known.get(HEADS + name) != commit:
                _fetch(git, view, commit, None)
                if git.line("rev-list", "-1", commit, "--not", "--branches", "--tags", "--remotes"):
                    if len(kept) == _MOST_RESCUED:
                        raise ByreError("conflict", f"its sandbox has over {_MOST_RESCUED} branches and stashes")
                    kept.append(_keep(git, view, commit, name))
    return notes + [f"what only its sandbox had is now on {', '.join(kept)}"] * bool(kept)


def _inside(git: Git, view: View, script: str, *arguments: str) -> tuple[Git, str]:
    """A command for `Git.script` that runs this one in a sandbox with nothing but the repository."""
    policy, mounts = Policy(), Mounts(git.env.get("HOME", "/nowhere"), [os.path.dirname(os.path.dirname(view.place))])
    policy.program, policy.place, policy.folder = proof.find_program(git.env, git.sandboxes), view.place, view.top
    mounts.show_toolchains(git.env)
    mounts.add("read", view.top, view.top)
    view.mount(mounts)
    policy.mounts, policy.passed, policy.time_limit = mounts.all(), ["PATH", "HOME"], _TIME_LIMIT
    policy.variables = [("GIT_COMMITTER_NAME", "byre"), ("GIT_COMMITTER_EMAIL", "byre@localhost")]
    policy.variables = [*policy.variables, ("BYRE_SANDBOX_GIT", view.private_own)]
    command = shlex.join([*own.WARDEN, "/bin/sh", "-c", script, "sh", *arguments])
    return git.given(**{VARIABLE: policy.encode()}), command


def stamp(view: View, base: str | None) -> list[object]:
    """It changes when either side moves the sandbox's branch, or the base moves. This runs no git."""
    last, found = view.synced, list[object]()
    names = [name for name in (last and last.head, base, "packed-refs", "reftable/tables.list") if name]
    for path in (f"{view.git_folder}/HEAD", *(f"{view.repository}/{name}" for name in names)):
        with suppress(OSError):
            found.append((path, os.stat(path).st_ino, os.stat(path).st_mtime_ns))
    return [*found, last and _tip_inside(view, last.head)]
