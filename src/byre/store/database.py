"""Opening the SQLite database: its format, its backup, and what happens when it is damaged."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from byre.model.errors import ByreError
from byre.store.retention import LIMITS, oldest_within
from byre.system.platform import PLATFORM

# Each entry takes the database to the next format. One that was released is never edited.
MIGRATIONS = [
    """
    CREATE TABLE meta (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE sessions (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE workspaces (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE events (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE writes (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE messages (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE open_turns (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE ended_turns (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE open_requests (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE closed_requests (id TEXT PRIMARY KEY, body BLOB NOT NULL);
    """,
    """
    ALTER TABLE ended_turns ADD COLUMN session TEXT
        AS (CASE WHEN json_valid(CAST(body AS TEXT)) THEN json_extract(CAST(body AS TEXT), '$.session') END);
    CREATE INDEX ended_turns_by_session ON ended_turns (session);
    CREATE TABLE turn_logs (id TEXT PRIMARY KEY, body BLOB NOT NULL, session TEXT
        AS (CASE WHEN json_valid(CAST(body AS TEXT)) THEN json_extract(CAST(body AS TEXT), '$.session') END));
    CREATE INDEX turn_logs_by_session ON turn_logs (session);
    CREATE TRIGGER forget_turns AFTER DELETE ON sessions BEGIN
        DELETE FROM ended_turns WHERE session = old.id;
        DELETE FROM turn_logs WHERE session = old.id;
    END;
    """,
    "CREATE TABLE tasks (id TEXT PRIMARY KEY, body BLOB NOT NULL)",
    """
    CREATE TABLE reply_parts (id TEXT PRIMARY KEY, body BLOB NOT NULL, turn TEXT
        AS (substr(id, 1, instr(id, ' ') - 1)));
    CREATE INDEX reply_parts_by_turn ON reply_parts (turn);
    CREATE TRIGGER forget_replies AFTER DELETE ON ended_turns BEGIN
        DELETE FROM reply_parts WHERE turn = old.id;
    END;
    """,
]

_RECENT_PAST = 1 << 20  # Bytes that are backed up of each table that is pruned.
# A recovery fails the turns that messages and writes belong to, and conversations can be shown without logs.
_NOT_BACKED_UP = ("messages", "writes", "turn_logs", "reply_parts")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def open_database(path: Path) -> tuple[sqlite3.Connection, str | None]:
    """The connection, and what the user must be told if the database had to be replaced."""
    gone = _backup_of(path).exists() and not path.exists()
    if not gone and (connection := _open_sound(path)):
        notice = f"the database was damaged and has been replaced; what was left of it is kept as {path}.damaged-*"
        return connection, notice if _mark_of(path).exists() else None
    return replace_database(path)


def replace_database(path: Path) -> tuple[sqlite3.Connection, str]:
    """Set the database aside, never deleting it, and go on from the backup.

    Every daemon is told until `mark_recovered`: one that took the backup as current would send its turns again.
    """
    _mark_of(path).touch(mode=0o600)
    notice = (
        f"the database was damaged and is kept as {aside}" if (aside := _set_aside(path)) else "the database was gone"
    )
    if _backup_of(path).exists():
        shutil.copy(_backup_of(path), path)
        if connection := _open_sound(path):
            return connection, f"{notice}; its backup was loaded and running agents were found again"
        _set_aside(path)
    connection = _open_sound(path)
    if connection is None:
        raise ByreError("failed", f"cannot make a sound database at {path}; check that disk")
    return connection, f"{notice}; there was no usable backup, so sessions were rebuilt from their last screens"


def mark_recovered(path: Path) -> None:
    _mark_of(path).unlink(missing_ok=True)


def _mark_of(path: Path) -> Path:
    return path.with_name(path.name + ".recovering")


def back_up(connection: sqlite3.Connection, path: Path) -> None:
    """Replace the backup with all that the connection holds."""
    with _draft_of_backup(path) as draft:
        connection.execute("VACUUM INTO ?", (str(draft),))


def back_up_essentials(path: Path) -> None:
    """Replace the backup with what a recovery needs, so that its cost does not grow with messages and replies."""
    with _draft_of_backup(path) as draft, closing(sqlite3.connect(draft.as_uri(), uri=True)) as copy:
        copy.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        copy.execute("ATTACH ? AS live", (f"{path.as_uri()}?mode=ro",))
        copy.execute("BEGIN")
        schema = "SELECT type, name, sql FROM live.sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY rowid"
        for kind, name, definition in copy.execute(schema).fetchall():
            copy.execute(definition)
            if kind == "table" and name not in _NOT_BACKED_UP:
                oldest = oldest_within(copy, f"live.{name}", _RECENT_PAST) if name in LIMITS else 0
                copy.execute(f"INSERT INTO main.{name} SELECT id, body FROM live.{name} WHERE rowid >= ?", (oldest,))
        copy.execute(f"PRAGMA main.user_version = {copy.execute('PRAGMA live.user_version').fetchone()[0]}")
        copy.commit()


@contextmanager
def _draft_of_backup(path: Path) -> Iterator[Path]:
    """The backup stays as it is if the database turns out damaged, or the disk is full."""
    draft = Path(f"{_backup_of(path)}.new")
    draft.unlink(missing_ok=True)
    try:
        yield draft
        draft.chmod(0o600)
        with draft.open("rb") as file:
            PLATFORM.sync(file.fileno())
        draft.replace(_backup_of(path))
    finally:
        draft.unlink(missing_ok=True)


def _backup_of(path: Path) -> Path:
    return path.with_name(path.name + ".backup")


def _open_sound(path: Path) -> sqlite3.Connection | None:
    """None if it is damaged."""
    try:
        if path.exists() and not _is_sound(path):
            return None
        path.touch(mode=0o600)
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync does not reach the disk.
        if path.stat().st_size == 0:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA journal_size_limit = 4194304")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if 0 < version < len(MIGRATIONS):
            back_up(connection, path)
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
    except (sqlite3.Error, OSError) as error:
        if is_damage(error):
            return None
        raise ByreError("failed", f"cannot open {path}: {error}. Is the disk full?") from None
    return connection


def _is_sound(path: Path) -> bool:
    # Read-only, so that a newer or damaged database stays exactly as it is. But a kill before the switch to WAL leaves
    # a journal, and SQLite reads nothing until it has rolled that back.
    mode = "rw" if os.path.exists(f"{path}-journal") else "ro"
    with closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True)) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise ByreError(
                "missing",
                f"{path} was written by a newer byre (format {version}; this one knows {len(MIGRATIONS)}). "
                "Upgrade byre, or set BYRE_HOME to another folder",
            )
        if version == 0 and _backup_of(path).exists():
            return False  # It was emptied, or has lost the log that held all of it.
        return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))


def _set_aside(path: Path) -> Path | None:
    aside = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    for suffix in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{aside}{suffix}")
    return aside if aside.exists() else None
