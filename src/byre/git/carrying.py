"""A checkout's commits, index and files as one pack, for a clone on another machine."""

import re
import tempfile
from collections.abc import Sequence

from msgspec import Struct

from byre.api.moves import LARGEST_PARCEL, Commit
from byre.git import packs, snapshot
from byre.git.program import Git, joined, some
from byre.git.repository import operation_in_progress
from byre.git.status import hidden_changes, read_status
from byre.model.errors import ByreError

_SECRET = re.compile(
    r"""(^|/)(\.env(?!.*\.(example|sample|template|dist)$)(rc|\.[^/]*)?|\.(netrc|npmrc|pypirc|pgpass|git-credentials)
    |id_(rsa|dsa|ecdsa|ed25519)|\.?(credentials|secrets)(\.(json|ya?ml|toml))?|[^/]*\.(pem|key|p12|pfx|keystore))$""",
    re.VERBOSE,
)
_SEARCHED = 20_000  # Commits.


class Work(Struct, frozen=True):
    head: Commit
    staged: Commit
    files: Commit


def is_secret(path: str) -> bool:
    """By its name. It matters only for a file that git neither tracks nor ignores."""
    return bool(_SECRET.search(path))


def secrets_in(git: Git) -> list[str]:
    return list(filter(is_secret, read_status(git).untracked))


def work_in(scratch: Git) -> Work:
    """Refuses a checkout that could not be made again from it. `scratch` comes from `snapshot.in_scratch`."""
    if operation := operation_in_progress(scratch):
        raise ByreError("conflict", f"{operation} is under way in {scratch.folder}; finish it first")
    taken = snapshot.take(scratch, is_secret)
    if (status := taken.status).head is None:
        raise ByreError("invalid", f"{scratch.folder} has no commit yet; commit first")
    if paths := [*taken.left_out, *status.submodules, *status.unmerged, *hidden_changes(scratch)]:
        why = "is too large, hidden from git, in conflict or in another repository"
        raise ByreError("conflict", f"uncommitted work in {some(paths, 5)} {why}; commit it, or have git ignore it")
    if not status.staged:
        return Work(status.head, status.head, taken.commit)
    with tempfile.TemporaryDirectory(dir=scratch.temporary) as folder:
        indexed, removed = scratch.given(GIT_INDEX_FILE=f"{folder}/index"), f"0 {'0' * len(status.head)}"
        indexed.run("read-tree", status.head)
        entries = joined(f"{entry or removed}\t{path}" for path, entry in status.staged.items())
        indexed.run("update-index", "-z", "--index-info", feed=entries)
        staged = indexed.line(
            "commit-tree", "--no-gpg-sign", "-m", "index", "-p", status.head, indexed.line("write-tree")
        )
    return Work(status.head, staged, taken.commit)


def landmarks(git: Git, base: str | None) -> list[str]:
    """Commits of HEAD's history, ever further apart, among which the other clone can find one that it has."""
    history = git.line("rev-list", "--first-parent", f"--max-count={_SEARCHED}", "HEAD", "--").split()
    places = {int(1.25**power) - 1 for power in range(46)} | {len(history) - 1}
    fork = git.maybe("merge-base", base, "HEAD") if base else None
    return [commit for place, commit in enumerate(history) if place in places or commit == fork]


def among(git: Git, commits: Sequence[str]) -> list[str]:
    """From the newest of them that a reference of this clone leads to. Others may be what an earlier move left."""
    feed = "".join(f"{commit}\n" for commit in commits).encode()
    found = git.given(GIT_NO_LAZY_FETCH="1").line("cat-file", "--batch-check=%(objecttype) %(objectname)", feed=feed)
    present = [line.removeprefix("commit ") for line in found.split("\n") if line.startswith("commit ")]
    stray = set(git.line("rev-list", *present, "--not", "--all", "--").split()) if present else set()
    return [commit for commit in present if commit not in stray]


def pack(scratch: Git, work: Work, known: Sequence[str]) -> bytes:
    """A changed file goes as its difference from one that the other clone has."""
    feed = "".join([f"{work.files}\n{work.staged}\n", *(f"^{commit}\n" for commit in known)]).encode()
    options = ("--quiet", "--stdout", "--revs", "--thin", "--delta-base-offset")
    return scratch.run("pack-objects", *options, feed=feed, limit=LARGEST_PARCEL)


def unpack(git: Git, work: Work, content: bytes) -> None:
    git.configured("core.fsync=pack,pack-metadata").run("index-pack", "--stdin", "--fix-thin", feed=content)
    if not packs.is_whole(git, [work.head, work.staged, work.files]):
        raise ByreError("failed", f"{git.folder} lacks some of the history that the work builds on; fetch it there")


def lay_out(git: Git, work: Work) -> None:
    """In a fresh worktree. No hook runs."""
    git = git.configured("core.hooksPath=/dev/null")
    if git.commit_of("HEAD") != work.files:
        git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", work.files)
    git.run("update-ref", "HEAD", work.head)
    git.run("read-tree", "--reset", work.staged)
    git.attempt("update-index", "-q", "--refresh")
