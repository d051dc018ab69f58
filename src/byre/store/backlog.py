"""What the index has yet to take in. Its methods block, and are called by one thread at a time.

Invariant: every transcript of the sources that is not among the suspects is indexed as it was at the last `look`.
"""

import fcntl
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from byre.agents.builtin import ADAPTERS
from byre.store import index, indexing
from byre.store.indexing import Progress, Source
from byre.store.survey import Survey


class Backlog:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._surveys: dict[Source, Survey] = {}
        self._suspects: dict[str, Source] = {}
        self._unchecked = True  # The index may hold files that no survey has seen, and so none will miss.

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
        try:
            with index.lock(self._database) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not index.is_there(self._database) or not (connection := index.open_to_read(self._database)):
                    return None
                with closing(connection):
                    index.prepare_to_write(connection)
                    skipped = indexing.update_little(connection, self._suspects, thorough=self._unchecked)
        except (OSError, sqlite3.Error):
            return None  # The indexer cures it, or says what it is.
        if skipped is not None:
            self.settle()
        return skipped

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
