import asyncio
import shutil
import sys

import pytest

from byre.history.index_sync import IndexSync
from byre.history.indexing import Source
from byre.system.platform import inotify
from byre.system.tasks import TaskGroup
from rig.byre import eventually


class Searcher:
    def __init__(self, archive, **options):
        self.archive = archive
        self.sync = IndexSync(archive.database, TaskGroup(), **options)
        self.ran_indexer = False

    async def find(self, words=""):
        told = []
        await self.sync.sync([Source(**store) for store in self.archive.stores], lambda *news: told.append(news))
        self.ran_indexer = any(method == "progress" for method, _ in told)
        return sorted(self.archive.find(words))


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


@pytest.mark.parametrize("watched", [True, False])
def test_every_change_is_seen_at_once_and_only_a_large_one_starts_the_indexer(archive, monkeypatch, watched):
    if not watched:
        monkeypatch.setattr(inotify, "_LOCAL", set())

    async def scenario():
        searcher = Searcher(archive)
        assert await searcher.find() == []
        path = archive.write("a", "apple")
        assert (await searcher.find("apple"), searcher.ran_indexer) == (["a"], False)
        append(path, archive.line("pear"))
        archive.write("b", "pear", agent="omp")
        assert (await searcher.find("pear"), searcher.ran_indexer) == (["a", "b"], False)
        append(path, archive.line("plum " * 200_000))
        assert (await searcher.find("plum"), searcher.ran_indexer) == (["a"], True)

        moved = path.parent.rename(path.parent.with_name("moved")) / path.name
        assert await searcher.find("plum") == ["a"]
        append(moved, archive.line("fig"))
        assert await searcher.find("fig") == ["a"]

        target = moved.rename(archive.folder / "kept elsewhere")
        moved.symlink_to(target)
        await searcher.find()
        append(target, archive.line("lime"))
        assert await searcher.find("lime") == ["a"]

        searcher = Searcher(archive)
        assert (await searcher.find(), searcher.ran_indexer) == (["a", "b"], False)
        shutil.rmtree(archive.folder / "omp")
        assert await searcher.find() == ["a"]

    asyncio.run(scenario())


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_after_one_search_new_words_are_indexed_unasked(archive):
    async def scenario():
        path, searcher = archive.write("a", "apple"), Searcher(archive, delay=0)
        await searcher.find()
        append(path, archive.line("pear"))
        assert await asyncio.to_thread(eventually, lambda: archive.find("pear")) == ["a"]
        await searcher.find()  # The pass is over before the loop is.

    asyncio.run(scenario())
