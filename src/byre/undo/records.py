"""What the checkpoint store holds. Paths are bytes, from the top of a checkout, since a name need not be UTF-8."""

import stat
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from byre.api.undo import Undone
from byre.model.workspace import Changes

Gap = Literal["ignored", "large", "repository", "unreadable", "lost"]
GAPS: dict[Gap, str] = {
    "ignored": "git ignores",
    "large": "a checkpoint has no room for",
    "repository": "another repository holds",
    "unreadable": "byre cannot read",
    "lost": "git no longer has the earlier version of",
}


# There are thousands of these and of `Seen`. Walking them in a garbage collection would stall every session.
class Version(Struct, frozen=True, array_like=True, gc=False):
    """A file or a symbolic link. Wherever one is optional, None means that there is no such file."""

    mode: int
    digest: bytes

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def git_mode(self) -> int:
        return 0o120000 if self.is_link else 0o100755 if self.mode & stat.S_IXUSR else 0o100644


def alike(one: Version | None, other: Version | None) -> bool:
    """Of a committed file's permissions, git knows only whether it is executable."""
    return (one and (one.git_mode, one.digest)) == (other and (other.git_mode, other.digest))


class Seen(Struct, frozen=True, array_like=True, gc=False):
    version: Version | None = None
    gap: Gap | None = None  # Why it was not read.
    size: int = 0
    changed_at: float = 0.0  # For a file that is gone, when its folder last changed.


class Checkpoint(Struct):
    """A checkout at one moment: its commit, and all that differs from that."""

    at: float
    head: str | None = None
    branch: str | None = None
    files: dict[bytes, Seen] = {}  # A folder that is not covered ends with a slash.
    staged: dict[bytes, str] = {}  # Index entries that differ from the commit, as "MODE OBJECT", or empty.

    def digests(self) -> Iterator[bytes]:
        return (seen.version.digest for seen in self.files.values() if seen.version)


class Change(Struct, frozen=True, array_like=True):
    path: bytes
    old: Version | None
    new: Version | None


class Effect(Struct):
    """What a turn, an undo or a redo did. It holds both sides of each file, and so needs nothing from git."""

    changes: list[Change] = []
    branch: str | None = None
    heads: tuple[str, str] | None = None  # The branch's commit before and after. None: git's state is left alone.
    index: dict[bytes, tuple[str, str]] = {}

    @property
    def moves_branch(self) -> bool:
        return self.heads is not None and self.heads[0] != self.heads[1]

    def digests(self) -> Iterator[bytes]:
        return (version.digest for change in self.changes for version in (change.old, change.new) if version)


class OpenTurn(Struct):
    turn: str | None
    prompt: str
    top: str
    began: float
    before: Checkpoint | None = None
    unsure: list[bytes] = []
    failure: str = ""

    def digests(self) -> Iterator[bytes]:
        return self.before.digests() if self.before else iter(())


class PastTurn(Struct):
    number: int
    turn: str | None
    prompt: str
    top: str
    workspace: str | None
    began: float
    ended: float
    work: Effect
    gaps: dict[bytes, Gap] = {}  # What changed, and is not covered.
    ignored_folders: list[bytes] = []  # What changes inside these is not even noticed.
    unsure: list[bytes] = []  # Changed as a checkpoint was being taken, so perhaps by a person.
    shared_with: list[str] = []  # The names of the other sessions that worked in the checkout meanwhile.
    failure: str = ""  # Why it has no checkpoint.
    keeps_commits: bool = False  # It moved HEAD in a way that byre does not take back.
    first_commit: str | None = None  # The oldest that it made.
    pack: bytes | None = None  # The digest of a pack of the commits that only one of its two heads has.
    totals: Changes | None = None  # Counted when first asked for.
    undone: int = 0  # The number of the undo that took it back.
    last: Effect | None = None  # What its latest undo or redo did. The next one reverses exactly that.

    @property
    def in_force(self) -> Effect:
        return self.last or self.work

    @property
    def did_something(self) -> bool:
        return bool(self.work.changes or self.work.moves_branch or self.failure)

    def digests(self) -> Iterator[bytes]:
        yield from self.work.digests()
        yield from self.in_force.digests()
        yield from filter(None, [self.pack])


class Action(Struct):
    """A session's latest undo or redo. It is stored before a file is touched, so that the next daemon can finish it."""

    key: str | None
    top: str
    result: Undone
    unfinished: Effect | None

    def digests(self) -> Iterator[bytes]:
        return self.unfinished.digests() if self.unfinished else iter(())
