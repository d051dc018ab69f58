"""What changed between two checkpoints. The earlier version of a committed file is copied out of git here."""

import os
import tempfile
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from byre.git.program import Git
from byre.system.repository import git_folder_of
from byre.undo.reading import LARGEST_FILE, MOST_BYTES, Disk, content_of
from byre.undo.records import Change, Checkpoint, Gap, Seen, Version, alike
from byre.undo.store import Store

_MOST_NAMED = 200  # Beyond this, listing a whole commit is quicker than naming its files.
_SUBMODULE = "160000"


class Comparison(Struct):
    changes: list[Change] = []
    gaps: dict[bytes, Gap] = {}
    changed_at: dict[bytes, float] = {}
    index: dict[bytes, tuple[str, str]] = {}


def compare(git: Git, store: Store, before: Checkpoint, after: Checkpoint, since: float = 0.0) -> Comparison:
    """`after` is how the checkout is now. Files that have not changed `since` then are passed over."""
    found, disk = Comparison(), Disk(git.folder, store, before)
    committed = _between_commits(git, before.head, after.head)
    paths = {*before.files, *after.files, *committed}
    # A file that has left the list may be clean, gone or ignored by now, so the disk is asked.
    unlisted = [path for path in paths if path not in after.files or after.files[path].gap == "ignored"]
    wanted = [path for path in unlisted if path in committed or before.files.get(path, Seen(gap="ignored")).gap is None]
    wanted += [path for path in unlisted if path not in after.files and before.files.get(path, Seen()).gap]
    now = after.files | disk.read(path for path in wanted if not since or disk.look(path)[0].changed_at >= since)
    now = {path: seen for path, seen in now.items() if seen.changed_at >= since}
    # Of a sparse checkout, a commit may change files that are not on the disk.
    sparse = {p for p, entry in committed.items() if entry and p not in after.files and now.get(p) == disk.look(p)[0]}
    clean = [path for path in now if path not in before.files and path not in sparse]
    entries = _entries(git, before.head, {*clean, *committed, *before.staged, *after.staged})
    then = before.files | _committed(git, store, clean, entries)
    for path in sorted(now.keys() & then.keys()):
        old, new = then[path], now[path]
        if not (old.version or old.gap or path in before.files):
            old = _enclosing_gap(path, before) or old
        if gap := old.gap or new.gap:
            if (old.size, old.changed_at) != (new.size, new.changed_at):
                found.gaps[path] = gap
        elif not alike(old.version, new.version):
            found.changes.append(Change(path, old.version, new.version))
            found.changed_at[path] = new.changed_at
    for path in {*committed, *before.staged, *after.staged} if entries is not None else ():
        entry = (entries or {}).get(path, ("", 0))[0]
        sides = before.staged.get(path, entry), after.staged.get(path, committed.get(path, entry))
        if sides[0] != sides[1]:
            found.index[path] = sides
    return found


def rewind(git: Git, store: Store, earlier: Checkpoint | None, taken: Checkpoint, began: float) -> list[bytes]:
    """Correct a checkpoint that was `taken` once a turn had begun, since the agent may have been quicker.

    Files that have changed since then get their `earlier` versions. They are returned, because those may lack an edit
    that a person made in between.
    """
    uncovered = {path: seen for path, seen in taken.files.items() if seen.gap}
    earlier = earlier or Checkpoint(0.0, taken.head, taken.branch, uncovered)
    has_committed = earlier.head != taken.head and _head_moved_at(git) >= began
    late = compare(git, store, earlier, taken, since=0.0 if has_committed else began).changes
    taken.files = taken.files | {change.path: Seen(change.old) for change in late}
    if has_committed:
        taken.head, taken.branch, taken.staged = earlier.head, earlier.branch, earlier.staged
    return [change.path for change in late]


def _head_moved_at(git: Git) -> float:
    with suppress(OSError):
        return os.stat(f"{git_folder_of(git.folder)}/logs/HEAD").st_mtime
    return 0.0


def _enclosing_gap(path: bytes, checkpoint: Checkpoint) -> Seen | None:
    """A file in a folder that was not covered may have been there all along."""
    while path := os.path.dirname(path):
        for folder in (path + b"/", path):
            if (seen := checkpoint.files.get(folder)) and seen.gap:
                return Seen(gap=seen.gap)
    return None


def _between_commits(git: Git, old: str | None, new: str | None) -> dict[bytes, str]:
    """The files that differ, each with its entry in `new`."""
    if old == new:
        return {}
    ends = [commit or git.line("hash-object", "-t", "tree", "--stdin") for commit in (old, new)]
    fields = git.attempt("diff-tree", "-r", "-z", "--no-renames", *ends).output.split(b"\0")[:-1]
    lines = ((path, line.decode().split()) for line, path in zip(fields[::2], fields[1::2], strict=True))
    return {path: f"{words[1]} {words[3]}" if words[4] != "D" else "" for path, words in lines}


def _entries(git: Git, commit: str | None, paths: Collection[bytes]) -> dict[bytes, tuple[str, int]] | None:
    """The entry and the size of each that the commit has. None if git no longer has the commit."""
    if not (commit and paths):
        return {}
    named = [os.fsdecode(path.rstrip(b"/")) for path in paths] if len(paths) <= _MOST_NAMED else []
    status, output, _ = git.given(GIT_LITERAL_PATHSPECS="1").attempt("ls-tree", "-rlz", commit, "--", *named)
    lines = (line.partition(b"\t") for line in output.split(b"\0")[:-1])
    found = ((path, head.decode().split()) for head, _, path in lines if path in paths)
    return None if status else {p: (f"{w[0]} {w[2]}", int(w[3]) if w[3].isdigit() else 0) for p, w in found}


def _committed(
    git: Git, store: Store, paths: list[bytes], entries: dict[bytes, tuple[str, int]] | None
) -> dict[bytes, Seen]:
    """As git would check them out, with its filters and its line ends."""
    if entries is None:
        return dict.fromkeys(paths, Seen(gap="lost"))
    found, wanted, room = dict.fromkeys(paths, Seen()), {}, 2 * MOST_BYTES
    for path in sorted(entries.keys() & found.keys(), key=lambda path: entries[path][1]):
        entry, size = entries[path]
        if entry.startswith(_SUBMODULE) or size > min(LARGEST_FILE, room):
            found[path] = Seen(gap="repository" if entry.startswith(_SUBMODULE) else "large")
        else:
            wanted[path], room = entry, room - size
    if not wanted:
        return found
    with tempfile.TemporaryDirectory(dir=git.temporary) as folder:
        indexed = git.given(GIT_INDEX_FILE=f"{folder}/index").configured(f"core.hooksPath={os.devnull}")
        indexed.run("update-index", "-z", "--index-info", feed=index_info(wanted))
        indexed.attempt("checkout-index", "--all", f"--prefix={folder}/files/")
        for path in wanted:
            try:
                copy = os.lstat(full := os.fsencode(folder) + b"/files/" + path)
                fits = copy.st_size <= LARGEST_FILE  # A filter may have made it larger.
                version = Version(copy.st_mode, store.add(content_of(full, copy.st_mode))) if fits else None
                found[path] = Seen(version, None if fits else "large")
            except OSError:
                found[path] = Seen(gap="lost")
    return found


def index_info(entries: dict[bytes, str]) -> bytes:
    """The input of `update-index --index-info`."""
    return b"".join(entry.encode() + b"\t" + path + b"\0" for path, entry in entries.items())
