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
from byre.git.status import keep_sparse
from byre.model.errors import ByreError
from byre.sandbox import git_view, proof
from byre.sandbox.git_view import Synced, View
from byre.sandbox.mounts import Mounts
from byre.sandbox.warden import beneath
from byre.sandbox.warden.policy import VARIABLE, Policy
from byre.system import own

_COMMIT = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_BRANCH = re.compile(r"ref: (refs/heads(?:/\w[\w.+@-]*){1,9})")
_MOST_RESCUED = 50
_TIME_LIMIT = 300
_GIT = "git -c core.hooksPath=/dev/null -c core.fsmonitor=false"
_BRING_IN = f"""
head=$1 was=$2 tip=$3 switches=$4
old=$({_GIT} rev-parse -q --verify HEAD) on=$({_GIT} symbolic-ref -q HEAD || echo HEAD)
if [ -n "$tip" ] && [ "$old" != "$tip" ] && {{ [ -n "$switches" ] || [ "$on" = "$head" ]; }}; then
    old=${{old:-$({_GIT} hash-object -t tree /dev/null)}}
    {_GIT} diff-tree --quiet -r "$old" "$tip" || {_GIT} diff-tree -r -z --name-only --no-renames "$old" "$tip" |
        {_GIT} --literal-pathspecs reset -q "$tip" --pathspec-from-file=- --pathspec-file-nul || exit
fi
[ "$was" = "$tip" ] || [ -z "$tip" ] || {_GIT} update-ref --no-deref -m 'moved outside' "$head" "$tip" $was || exit
[ -z "$switches" ] || [ "$head" = HEAD ] || {_GIT} symbolic-ref HEAD "$head"
{_GIT} update-ref --no-deref --stdin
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


def _aside(view: View, own: str) -> tuple[str, str] | None:
    """The branch that is checked out inside, and its commit, unless that is its own."""
    head = beneath.read(view.private, os.path.relpath(f"{view.private_own}/HEAD", view.private)) or b""
    found = _BRANCH.fullmatch(head.decode(errors="replace").strip())
    return (found[1], tip) if found and found[1] != own and (tip := _tip_inside(view, found[1])) else None


def has_news(view: View) -> bool:
    """Whether the sandbox has committed. This runs no git."""
    last = view.synced
    return bool(
        last and (_tip_inside(view, last.head) not in (None, last.tip) or _aside(view, last.head) != last.aside)
    )


def sync(git: Git, view: View) -> list[str]:
    """Returns notes for the user."""
    git = git.at(view.top)
    with _locked(view):
        if (last := view.synced) is None:
            view.create(git)
            return []
        now, inside, notes = replace(git_view.outside_now(git), aside=last.aside), _tip_inside(view, last.head), []
        if (now == last and not has_news(view)) or operation_in_progress(git, also_inside=False):
            return []
        if inside and inside != last.tip:
            notes += _carry_out(git, view, last, now, inside)
            view.store(last := replace(last, tip=inside, references=last.references | {last.head: inside}))
        if (aside := _aside(view, last.head)) != last.aside:
            notes += _carry_aside(git, view, last, *aside) if aside else []
            view.store(last := replace(last, aside=aside))
        return notes + _bring_in(git, view, last, replace(git_view.outside_now(git), aside=aside))


def _carry_out(git: Git, view: View, last: Synced, now: Synced, commit: str) -> list[str]:
    outside = now.tip if now.head == last.head else now.references.get(last.head)
    _fetch(git, view, commit, last.tip)
    if outside and outside != last.tip and git.contains(outside, commit):
        return []
    if now.head != last.head or not (outside == last.tip or (outside and git.contains(commit, outside))):
        name = _keep(git, view, commit, commit[:7])
        return [f"its branch changed outside the sandbox too, so what it committed inside is on the branch {name}"]
    # The index goes first: if it stayed behind, the user's next commit would take this one back.
    before = outside or git.line("hash-object", "-t", "tree", "--stdin")
    fields = git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, commit)
    changes = {path: header[1:].split() for header, path in zip(fields[::2], fields[1::2], strict=True)}
    entries = (f"{mode} {blob}\t{path}" for path, (_, mode, _, blob, _) in changes.items())
    git.run("update-index", "--add", "--replace", "-z", "--index-info", feed=joined(entries))
    keep_sparse(git, [path for path, (*_, letter) in changes.items() if letter != "D"])
    # The user's own git would look into a new submodule, whose configuration the agent may have written.
    if added := [path for path, (old, new, *_) in changes.items() if new == "160000" != old]:
        git.run("update-index", "--assume-unchanged", "-z", "--stdin", feed=joined(added))
    git.run("update-ref", "--no-deref", "-m", "commit in the sandbox", last.head, commit, outside or "")
    return []


def _carry_aside(git: Git, view: View, last: Synced, name: str, commit: str) -> list[str]:
    """Under a name of byre's, which follows it for as long as nobody else moves that."""
    _fetch(git, view, commit, last.tip)
    short, is_known = name.removeprefix(HEADS), bool(last.aside and last.aside[0] == name)
    copy = f"{HEADS}sandbox/{os.path.basename(view.top)}/{short}"
    if last.aside and is_known and not git.attempt("update-ref", copy, commit, last.aside[1]).status:
        return []
    own = last.head.removeprefix(HEADS)
    return [f"the sandbox has left its branch {own} for {short}, which outside is {_keep(git, view, commit, short)}"]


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


def _bring_in(git: Git, view: View, last: Synced, now: Synced) -> list[str]:
    gone = last.references.keys() - now.references.keys() - {"HEAD"}
    moved = {name: tip for name, tip in now.references.items() - last.references.items() if name != now.head}
    switches, inside, kept = now.head != last.head, _tip_inside(view, now.head), []
    for name in (each for each in (*gone, *moved, *[now.head] * switches) if each.startswith(HEADS)):
        if (tip := _tip_inside(view, name)) not in (None, last.references.get(name), now.references.get(name)):
            kept += _keep_if_unique(git, view, tip or "", name.removeprefix(HEADS))
    lines = [*(f"delete {name}\n" for name in gone), *(f"update {name} {tip}\n" for name, tip in moved.items())]
    if not switches and inside not in (None, last.tip):
        return []  # It has just committed again.
    if lines or switches or inside != now.tip:
        was = "" if switches else inside or ""
        git, command = _inside(git, view, _BRING_IN, now.head, was, now.tip or "", "yes" * switches)
        if git.script(command, feed="".join(lines).encode()).status:  # Its git is at work. The next time will do.
            now = (
                replace(now, references=last.references)
                if _tip_inside(view, now.head) == now.tip and not switches
                else last
            )
    view.store(now)
    return [f"a branch of its own changed outside the sandbox, so its commits are on {name}" for name in kept]


def _keep_if_unique(git: Git, view: View, commit: str, name: str) -> list[str]:
    _fetch(git, view, commit, None)
    is_unique = git.line("rev-list", "-1", commit, "--not", "--branches", "--tags", "--remotes")
    return [_keep(git, view, commit, name)] if is_unique else []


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
                if len(kept) == _MOST_RESCUED:
                    raise ByreError("conflict", f"its sandbox has over {_MOST_RESCUED} branches and stashes")
                kept += _keep_if_unique(git, view, commit, name)
    return notes + [f"what only its sandbox had is now on {', '.join(kept)}"] * bool(kept)


def _inside(git: Git, view: View, script: str, *arguments: str) -> tuple[Git, str]:
    """A command for `Git.script` that runs this one in a sandbox with nothing but the repository."""
    policy, mounts = (
        Policy(),
        Mounts(git.env.get("HOME", "/nowhere"), [os.path.dirname(os.path.dirname(view.place))], git.sandboxes),
    )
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
    return [*found, last and (_tip_inside(view, last.head), _aside(view, last.head))]
