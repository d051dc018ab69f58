"""What the index has yet to take in. Its methods block, and are called by one thread at a time.

Invariant: every transcript of the sources that is not among the suspects is indexed as it was at the last `look`.
"""

import fcntl
import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from byre.agents.builtin import ADAPTERS
from byre.history import index, indexing
from byre.history.indexing import Progress, Source
from byre.history.survey import Survey


class Backlog:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._surveys: dict[Source, Survey] = {}
        self._suspects: dict[str, Source] = {}
        self._unchecked = True  # The index may hold files that no survey has seen, and so none will miss.
        # Left open: the last one to close waits for the disk, which would double the time of a search.
        self._writer: sqlite3.Connection | None = None

    def look(self, sources: Sequence[Source]) -> bool:
        """Whether the index may be behind."""
        for source in [known for known in self._surveys if known not in sources]:
            self._surveys.pop(source).close()
            self._suspects = {path: owner for path, owner in self._suspects.items() if owner != source}
        for source in sources:
            if source not in self._surveys:
                folder, depth = ADAPTERS[source.like].shelf
                self._surveys[source], self._unchecked = Survey(os.path.join(source.store, folder), depth), True
            self._suspects |= dict.fromkeys(self._surveys[source].changes(), source)
        return bool(self._suspects) or self._unchecked or not index.is_there(self._database)

    def take_in_little(self) -> list[Progress] | None:
        """Index the suspects here and now, and return what was skipped. None if that is a job for the indexer."""
        earlier, self._writer, skipped = self._writer, None, None
        # If this fails, the indexer cures it, or says what it is.
        with suppress(OSError, sqlite3.Error), index.lock(self._database) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if index.is_there(self._database) and (writer := index.open_to_read(self._database)):
                self._writer = writer
                index.prepare_to_write(writer)
                skipped = indexing.update_little(writer, self._suspects, thorough=self._unchecked)
        if earlier:
            earlier.close()
        if skipped is None:
            self.make_way()
        else:
            self.settle()
        return skipped

    def make_way(self) -> None:
        """For the indexer, which may replace the index."""
        if writer := self._writer:
            self._writer = None
            writer.close()

    def settle(self) -> None:
        """All that the last `look` saw is indexed."""
        self._suspects, self._unchecked = {}, False

    def forget(self) -> None:
        """Nothing is known about the index any more."""
        self.look([])
        self._unchecked = True

    @property
    def descriptors(self) -> list[int]:
        """Each becomes readable when there is news, and stays open until the next call of any method."""
        watches = (survey.watch for survey in self._surveys.values())
        return [watch.descriptor for watch in watches if watch and watch.descriptor >= 0]
