"""A session's checkpoints, on their way to another machine. All of this blocks."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from byre.git.carrying import is_secret
from byre.git.program import Git
from byre.git.status import among_ignored
from byre.model.errors import ByreError
from byre.undo.records import Effect, PastTurn
from byre.undo.store import Store


def turns_of(store: Store, git: Git, session: str, commit: str) -> list[PastTurn]:
    """Without the files that are ignored or secret by now. `commit` has those that travel anyway."""
    turns = [turn for turn in store.load(PastTurn, session) if turn.top == git.folder] if store.exists else []
    paths = {os.fsdecode(change.path) for turn in turns for effect in _effects(turn) for change in effect.changes}
    secret = {path for path in paths if is_secret(path) and git.maybe("cat-file", "-e", f"{commit}:{path}") is None}
    staying = set(map(os.fsencode, among_ignored(git, paths) | secret))
    for turn in turns:
        for effect in _effects(turn):
            turn.gaps |= {change.path: "ignored" for change in effect.changes if change.path in staying}
            effect.changes = [change for change in effect.changes if change.path not in staying]
        turn.pack = None  # The commits that are still on the branch travel with it.
    return turns


def _effects(turn: PastTurn) -> list[Effect]:
    return [turn.work, *filter(None, [turn.last])]


def contents(store: Store, git: Git, turns: Sequence[PastTurn], commits: Sequence[str]) -> Iterator[str | bytes]:
    """Each version of a file: the name of its blob if one of these commits has that, or else its bytes."""
    digests = {digest for turn in turns for digest in turn.digests()}
    trees = (git.fields("ls-tree", "-r", "-z", commit) for commit in set(commits) if digests)
    blobs = {entry.partition("\t")[0].rpartition(" ")[2] for tree in trees for entry in tree}
    algorithm = "sha1" if len(commits[0]) == 40 else "sha256"
    for content in map(store.content, digests):
        name = hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest()
        yield name if name in blobs else content


def require_plain(turns: Sequence[PastTurn]) -> None:
    """An undo writes where a checkpoint says, and gives git the names in it."""
    effects = [effect for turn in turns for effect in _effects(turn)]
    paths = [path for effect in effects for path in (*effect.index, *(change.path for change in effect.changes))]
    commits = [*(turn.first_commit or "0" for turn in turns), *(head for each in effects for head in each.heads or ())]
    if not all(map(str.isalnum, commits)) or any(
        {b"", b".", b"..", b".git"} & set(path.lower().split(b"/")) or b"\0" in path for path in paths
    ):
        raise ByreError("invalid", "its checkpoints name files outside its checkout")


def adopt(
    store: Store,
    session: str,
    turns: Sequence[PastTurn],
    contents: Iterator[bytes],
    place: Mapping[str, str],
    branches: tuple[str | None, str],
) -> None:
    """`place` has their new `top` and `workspace`, and `branches` the old and the new name of the branch."""
    for content in contents:
        store.add(content)
    for effect in (effect for turn in turns for effect in _effects(turn)):
        effect.branch = branches[1] if effect.branch == branches[0] else effect.branch
    store.save(*((session, structs.replace(turn, pack=None, **place)) for turn in turns))
