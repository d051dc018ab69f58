"""Changes as two git trees, so that git can show and count them."""

import tempfile
from collections import defaultdict
from pathlib import Path

from byre.git.program import Git
from byre.model.workspace import Changes
from byre.undo.comparing import index_info
from byre.undo.records import Change, PastTurn
from byre.undo.store import Store


def trees_of(scratch: Git, store: Store, changes: list[Change]) -> tuple[str, str]:
    """Each has only the files that changed. `scratch` comes from `in_scratch`."""
    sides = [{c.path: c.old for c in changes if c.old}, {c.path: c.new for c in changes if c.new}]
    digests = list({version.digest for side in sides for version in side.values()})
    with tempfile.TemporaryDirectory(dir=scratch.temporary) as folder:
        for digest in digests:
            Path(folder, digest.hex()).write_bytes(store.content(digest))
        names = "".join(f"{folder}/{digest.hex()}\n" for digest in digests).encode()
        written = scratch.line("hash-object", "-w", "--no-filters", "--stdin-paths", feed=names).split()
        objects, trees = dict(zip(digests, written, strict=True)), []
        for number, side in enumerate(sides):
            indexed = scratch.given(GIT_INDEX_FILE=f"{folder}/index-{number}")
            entries = {path: f"{version.git_mode:o} {objects[version.digest]}" for path, version in side.items()}
            indexed.run("update-index", "-z", "--index-info", feed=index_info(entries))
            trees.append(indexed.line("write-tree"))
    return trees[0], trees[1]


def count_lines(scratch: Git, store: Store, turns: list[PastTurn]) -> None:
    """Sets each turn's totals, with one diff for them all."""
    changes = [Change(b"%d/%s" % (turn.number, c.path), c.old, c.new) for turn in turns for c in turn.work.changes]
    added, removed = defaultdict[int, int](int), defaultdict[int, int](int)
    for line in scratch.fields("diff-tree", "-r", "-z", "--numstat", *trees_of(scratch, store, changes)):
        more, fewer, path = line.split("\t", 2)
        if more != "-":
            added[number := int(path.partition("/")[0])] += int(more)
            removed[number] += int(fewer)
    for turn in turns:
        turn.totals = Changes(len(turn.work.changes), added[turn.number], removed[turn.number])
