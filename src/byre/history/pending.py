"""The transcripts that have changed since they were indexed. Methods block, and are not thread-safe.

Invariant: a transcript of the sources that is not in `_changed` is indexed as it was at the last `scan`.
"""

import fcntl
import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from byre.agents import apart
from byre.history import index, indexing
from byre.history.file_watch import FileWatch
from byre.history.indexing import Progress, Source


class PendingFiles(Struct):
    database: Path
    _watches: dict[Source, list[FileWatch]] = {}
    _changed: dict[str, Source] = {}
    _listed: dict[Source, set[str]] = {}
    _needs_full_check: bool = True  # The index may hold files that were deleted before any watch began.
    # Kept open: closing the last connection syncs the disk, which would double the time of a search.
    _writer: sqlite3.Connection | None = None

    def scan(self, sources: Sequence[Source]) -> bool:
        """Whether the index may be behind."""
        for source in [known for known in self._watches if known not in sources]:
            for files in self._watches.pop(source):
                files.close()
            self._changed = {path: owner for path, owner in self._changed.items() if owner != source}
        for source in sources:
            if source not in self._watches:
                self._watches[source] = _watches_of(source)
                self._needs_full_check = True
            changes = {path for files in self._watches[source] for path in files.changes()}
            if changes and not source.is_of_lines:  # One file may hold many, so any may have changed, or gone.
                changes = {str(path) for _, path in source.adapter.transcripts(Path(source.store))}
                changes, self._listed[source] = changes | self._listed.get(source, set()), changes
            self._changed |= dict.fromkeys(changes, source)
        return bool(self._changed) or self._needs_full_check or not index.is_usable(self.database)

    def index_inline(self) -> list[Progress] | None:
        """Index the changed files in this thread, and return those skipped. None if the indexer must do it."""
        previous, self._writer, skipped = self._writer, None, None
        # After a failure here, the indexer repairs the index or reports the error.
        with suppress(OSError, sqlite3.Error), index.lock(self.database) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if index.is_usable(self.database) and (writer := index.open_to_read(self.database)):
                self._writer = writer
                index.prepare_to_write(writer)
                skipped = indexing.update_if_small(writer, self._changed, full_check=self._needs_full_check)
        if previous:
            previous.close()
        if skipped is None:
            self.close_index()
        else:
            self.mark_indexed()
        return skipped

    def close_index(self) -> None:
        """Called before the indexer runs, since it may replace the index file."""
        if writer := self._writer:
            self._writer = None
            writer.close()

    def mark_indexed(self) -> None:
        self._changed, self._needs_full_check = {}, False

    def reset(self) -> None:
        """Treat every transcript as changed at the next `scan`."""
        self.scan([])
        self._needs_full_check = True

    @property
    def descriptors(self) -> list[int]:
        """Each becomes readable when a file changes, and stays open until the next call of any method."""
        watches = (files.watch for each in self._watches.values() for files in each)
        return [watch.descriptor for watch in watches if watch and watch.descriptor >= 0]


def _watches_of(source: Source) -> list[FileWatch]:
    adapter = source.adapter
    depths = {adapter.transcript_dir: adapter.transcript_depth}
    if adapter.confined.apart:
        depths[apart.FOLDER] = 1 + bool(adapter.transcript_dir) + adapter.transcript_depth
    return [
        FileWatch(os.path.normpath(os.path.join(source.store, folder)), depth, adapter.transcript_suffixes)
        for folder, depth in depths.items()
    ]
