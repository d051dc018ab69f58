"""Works out in memory what taking effects back would do to a checkout as it is now. Nothing is changed here."""

import os
import stat
import tempfile
from pathlib import Path

from byre.git import packs
from byre.git.program import Git, some
from byre.git.repository import HEADS, current_branch
from byre.model.errors import ByreError
from byre.model.workspace import Worktree
from byre.undo.reading import Disk
from byre.undo.records import GAPS, Change, Effect, PastTurn, Version, alike
from byre.undo.store import Store

_MOST_CONFLICTS = 127  # A higher status of `merge-file` is an error, such as a binary file.


class Reversal:
    """Each effect is reversed on top of those before it. `total` is all of them together."""

    def __init__(self, git: Git, store: Store, own: Worktree | None) -> None:
        self._git = git
        self._store = store
        self._own = own
        self._disk = Disk(git.folder, store)
        self._branch, self._head = current_branch(git), git.commit_of("HEAD")
        self._index: dict[bytes, str] | None = None
        self._files: dict[bytes, Change] = {}
        self._staged: dict[bytes, tuple[str, str]] = {}
        self._first_head = self._head
        self.overlaps: set[bytes] = set()  # Where a later edit would be overwritten.
        self.notes: list[str] = []

    @property
    def total(self) -> Effect:
        changes = [change for _, change in sorted(self._files.items()) if not alike(change.old, change.new)]
        heads = (self._first_head, self._head) if self._first_head and self._head else None
        return Effect(changes, self._branch, heads, self._staged)

    def reverse(self, turn: PastTurn) -> Effect:
        effect, done = turn.in_force, Effect(branch=self._branch)
        current = self._current([change.path for change in effect.changes])
        for change in effect.changes:
            if not alike(now := current[change.path], wanted := self._without(change, now)):
                done.changes.append(Change(change.path, now, wanted))
                first = self._files.get(change.path)
                self._files[change.path] = Change(change.path, first.old if first else now, wanted)
        if effect.heads and self._may_reverse_git(turn):
            done.heads, self._head = (effect.heads[1], effect.heads[0]), effect.heads[0]
            done.index = self._reverse_index(effect.index)
        return done

    # Files.

    def _current(self, paths: list[bytes]) -> dict[bytes, Version | None]:
        found = self._disk.read(path for path in paths if path not in self._files)
        for gap, why in GAPS.items():
            if unsaved := [os.fsdecode(path) for path, seen in found.items() if seen.gap == gap]:
                raise _refusal(f"{why} {some(unsaved)}, so what is there now could not be brought back; move it away")
        return {path: found[path].version if path in found else self._files[path].new for path in paths}

    def _without(self, change: Change, now: Version | None) -> Version | None:
        """The file without this change, and with whatever else has been done to it."""
        old, new = change.old, change.new
        if alike(now, new) or alike(now, old):
            return old
        if not (old and new and now) or old.is_link or new.is_link or now.is_link:
            self.overlaps.add(change.path)
            return old
        mode = now.mode if old.git_mode == new.git_mode else old.mode
        if new.digest in (old.digest, now.digest) or old.digest == now.digest:
            return Version(mode, now.digest if old.digest == new.digest else old.digest)
        with tempfile.TemporaryDirectory(dir=self._git.temporary) as folder:
            sides = [f"{folder}/{name}" for name in ("now", "new", "old")]
            for side, version in zip(sides, (now, new, old), strict=True):
                Path(side).write_bytes(self._store.content(version.digest))
            status, merged, _ = self._git.attempt("merge-file", "--stdout", *sides)
            if status:
                self.overlaps.add(change.path)
                if not 0 < status <= _MOST_CONFLICTS:
                    return old
                merged = self._git.run("merge-file", "--stdout", "--theirs", *sides)
        return Version(mode, self._store.add(merged))

    def require_room(self) -> None:
        """Refuse if a folder is where a file must go, or a file or a link is where a folder must."""
        disk, changes = self._disk, self.total.changes
        removed = {change.path for change in changes if change.new is None}
        obstacles: set[bytes] = set()
        for path in (change.path for change in changes if change.new and not change.old):
            if disk.is_folder(path):
                inside = (os.fsencode(file) for file in Path(os.fsdecode(disk.full(path))).rglob("*"))
                files = (file for file in inside if not stat.S_ISDIR(os.lstat(file).st_mode))
                obstacles |= {os.path.relpath(file, disk.top) for file in files} - removed
            while (path := os.path.dirname(path)) and not disk.is_folder(path):
                if path not in removed and disk.is_folder(os.path.dirname(path)) and os.path.lexists(disk.full(path)):
                    obstacles.add(path)
        if obstacles:
            raise _refusal(f"files must come back where {some(map(os.fsdecode, obstacles))} is now; move that away")

    # The branch and the index.

    def _may_reverse_git(self, turn: PastTurn) -> bool:
        effect, git = turn.in_force, self._git
        assert effect.heads
        is_unmoved = (self._branch, self._head) == (effect.branch, effect.heads[1])
        if not effect.moves_branch:
            return is_unmoved
        if not (is_unmoved and self._own):
            why = "the branch has moved on since"
        elif not turn.undone and turn.first_commit and self._is_shared(turn.first_commit):
            why = "they have been merged, pushed or tagged"
        else:
            if turn.pack and not packs.is_whole(git, effect.heads):
                packs.unpack(git, self._store.content(turn.pack))
            if packs.is_whole(git, effect.heads):
                return True
            why = "git no longer has the history that they build on"
        self.notes.append(f"only the files of turn {turn.number} have changed, and not its commits: {why}")
        return False

    def _is_shared(self, commit: str) -> bool:
        assert self._own
        kinds = ("refs/heads", "refs/remotes", "refs/tags")
        holders = (self._git.maybe("for-each-ref", "--format=%(refname)", "--contains", commit, *kinds) or "").split()
        is_squashed = self._own.squash and self._git.contains(self._own.squash.tip, commit)
        return bool(is_squashed or set(holders) - {f"{HEADS}{self._branch}"})

    def _reverse_index(self, entries: dict[bytes, tuple[str, str]]) -> dict[bytes, tuple[str, str]]:
        """Only entries that are still as the effect left them, and whose earlier object git still has."""
        if not entries:
            return {}
        if self._index is None:
            lines = (line.partition(b"\t") for line in self._git.run("ls-files", "-z", "--stage").split(b"\0")[:-1])
            self._index = {path: entry.decode().removesuffix(" 0") for entry, _, path in lines}
        objects = "".join(f"{old.split()[1]}\n" for old, _ in entries.values() if old).encode()
        answers = self._git.line("cat-file", "--batch-check", feed=objects).split("\n")
        missing = {line.split()[0] for line in answers if line.endswith(" missing")}
        done = {}
        for path, (old, new) in entries.items():
            if self._index.get(path, "") == new and old.rpartition(" ")[2] not in missing:
                done[path], self._index[path] = (new, old), old
                self._staged[path] = (self._staged.get(path, done[path])[0], old)
        return done


def _refusal(why: str) -> ByreError:
    return ByreError("conflict", f"nothing was changed: {why}")
