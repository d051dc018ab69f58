"""The search index. It holds nothing that the transcripts do not, so it is rebuilt and never migrated.

A conversation's text is cut into passages. A passage's id is its transcript's id followed by its own number, so the
full-text index alone tells which conversations contain a word.
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

# Raise it with any change to the schema, to `words.indexed`, or to what is taken from a transcript.
FORMAT = 2
PASSAGE_BITS = 24

_SCHEMA = f"""
BEGIN;
CREATE TABLE transcripts (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    store TEXT NOT NULL,
    conversation TEXT NOT NULL,
    cwd TEXT,
    title TEXT NOT NULL DEFAULT '',
    updated REAL,  -- Null until it has a message.
    problem TEXT,
    stamp TEXT  -- The file's identity when it was last read to its end.
);
CREATE INDEX newest ON transcripts (updated);
CREATE TABLE bookmarks (id INTEGER PRIMARY KEY, bookmark BLOB NOT NULL);
CREATE TABLE passages (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5 (text, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2');
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def open_to_read(database: Path) -> sqlite3.Connection | None:
    """None if there is no index of this format yet."""
    if not database.exists():
        return None
    address = f"{database.absolute().as_uri()}?mode=rw"
    connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("BEGIN")  # One snapshot for the whole search.
        if connection.execute("PRAGMA user_version").fetchone()[0] == FORMAT:
            return connection
    except sqlite3.Error:
        connection.close()
        raise
    connection.close()
    return None


def open_to_write(database: Path) -> sqlite3.Connection:
    """Recreates an index that has another format or is marked as damaged. The caller holds `lock`."""
    connection = None if _damage_marker(database).exists() else open_to_read(database)
    if connection is None:
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{database}{suffix}").unlink(missing_ok=True)
        _damage_marker(database).unlink(missing_ok=True)
        os.close(os.open(database, os.O_WRONLY | os.O_CREAT, 0o600))
        connection = sqlite3.connect(database, isolation_level=None)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(_SCHEMA)
    prepare_to_write(connection)
    return connection


def prepare_to_write(connection: sqlite3.Connection) -> None:
    connection.commit()
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA journal_size_limit = 16000000")


def lock(database: Path) -> BinaryIO:
    """The lock file for writers of the index."""
    return open(os.open(f"{database}.lock", os.O_WRONLY | os.O_CREAT, 0o600), "wb")


def is_usable(database: Path) -> bool:
    return database.exists() and database.stat().st_size > 0 and not _damage_marker(database).exists()


def is_damage(error: sqlite3.Error) -> bool:
    """False for a full disk or a held lock, which a rebuild would not fix."""
    # An error without a code is Python's own: stored text that is not UTF-8.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)


def mark_damaged(database: Path) -> None:
    """Make the next indexer rebuild it. A search can find damage in pages that an indexer never reads."""
    with suppress(OSError):
        _damage_marker(database).touch(0o600)


def _damage_marker(database: Path) -> Path:
    return Path(f"{database}.damaged")
