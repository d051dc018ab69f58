"""`python -m byre.history.indexer DATABASE`: one pass over the stores that standard input lists, as JSON.

It prints one `indexing.Progress` a line. On failure it exits 1, with one line on standard error.
"""

import fcntl
import os
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from byre.history import index, indexing
from byre.system.platform import PLATFORM


def _update(database: Path, sources: Sequence[indexing.Source]) -> None:
    with closing(index.open_to_write(database)) as connection:
        for progress in indexing.update(connection, sources):
            with suppress(BrokenPipeError):  # Indexing continues even if the daemon has gone.
                os.write(sys.stdout.fileno(), msgspec.json.encode(progress) + b"\n")


def _run(database: Path, sources: Sequence[indexing.Source]) -> None:
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with index.lock(database) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            _update(database, sources)
        except sqlite3.Error as error:
            if not index.is_damage(error):
                raise
            index.mark_damaged(database)
            _update(database, sources)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.umask(0o077)
    with suppress(OSError):
        os.nice(10)  # Not the lowest priority, at which a search would never finish on a busy machine.
        PLATFORM.run_as_batch_job()
    try:
        _run(Path(sys.argv[1]), msgspec.json.decode(sys.stdin.buffer.read(), type=list[indexing.Source]))
    except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
        sys.exit(f"cannot update the search index {sys.argv[1]}: {error}")


if __name__ == "__main__":
    main()
