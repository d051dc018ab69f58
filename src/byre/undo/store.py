"""The checkpoint store: one SQLite file of records, and of the contents that they name. Everything here blocks.

It is apart from the repositories, so their garbage collection cannot reach it, and apart from byre's database, so
that a large checkpoint delays no message.
"""

import hashlib
import io
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec

from byre.model.errors import ByreError
from byre.store.database import is_damage
from byre.system.paths import identity
from byre.undo.records import Action, Checkpoint, Effect, OpenTurn, PastTurn

LARGEST = 1 << 30
_TRIMMED_TO = 0.8
_SMALLEST_PIECE = 16 << 10
_DIGEST = 16
_EXPIRED = "its checkpoints have made room for newer ones"
_SCHEMA = """
PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 1048576;
PRAGMA wal_autocheckpoint = 250; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
CREATE TABLE IF NOT EXISTS contents (digest BLOB PRIMARY KEY, pieces BLOB, data BLOB);
CREATE TABLE IF NOT EXISTS records (kind TEXT, owner TEXT, number INTEGER, body BLOB, UNIQUE (kind, owner, number));
"""

Record = Checkpoint | OpenTurn | PastTurn | Action
_Record = TypeVar("_Record", Checkpoint, OpenTurn, PastTurn, Action)
# A checkpoint's owner is the checkout that it is the latest of. The others belong to a session.
_KINDS: dict[str, type[Record]] = {"latest": Checkpoint, "open": OpenTurn, "turn": PastTurn, "action": Action}
_NAMES = {kind: name for name, kind in _KINDS.items()}


class Store:
    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: object = None

    @property
    def exists(self) -> bool:
        return os.path.exists(self._path)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self._connection is None or identity(self._path) != self._file:
                    self._connection = self._connect()
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                if is_damage(error):
                    with suppress(OSError):
                        os.replace(self._path, f"{self._path}.damaged")
                raise ByreError("failed", f"cannot use the checkpoints in {self._path}: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        if self._connection:
            self._connection.close()
        self._connection = None
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        connection = sqlite3.connect(self._path, check_same_thread=False)
        connection.executescript(_SCHEMA)
        self._file = identity(self._path)
        return connection

    # Contents. They reach the disk with the next record.

    def add(self, content: bytes) -> bytes:
        """Returns its digest. A long one is stored in pieces, so that a small edit adds little."""
        digest = _digest(content)
        if not self._has(digest):
            pieces = list(_pieces(content))
            digests = [_digest(piece) for piece in pieces]
            rows = [(d, None, zlib.compress(p, 1)) for d, p in zip(digests, pieces, strict=True) if not self._has(d)]
            with self._open() as connection:
                whole = (digest, b"".join(digests), None)
                connection.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?, ?)", [*rows, whole])
        return digest

    def _has(self, digest: bytes) -> bool:
        with self._open() as connection:
            return bool(connection.execute("SELECT 1 FROM contents WHERE digest = ?", (digest,)).fetchone())

    def content(self, digest: bytes) -> bytes:
        with self._open() as connection:
            row = connection.execute("SELECT pieces, data FROM contents WHERE digest = ?", (digest,)).fetchone()
        with suppress(zlib.error):
            if row:
                content = zlib.decompress(row[1]) if row[1] else b"".join(map(self.content, _split(row[0])))
                if _digest(content) == digest:
                    return content
        raise ByreError("failed", f"a checkpoint in {self._path} is damaged, and cannot be used")

    # Records.

    def load(self, kind: type[_Record], owner: str) -> list[_Record]:
        query = "SELECT body FROM records WHERE kind = ? AND owner = ? ORDER BY number"
        with self._open() as connection:
            rows = connection.execute(query, (_NAMES[kind], owner)).fetchall()
        return [msgspec.msgpack.decode(body, type=kind) for (body,) in rows]

    def one(self, kind: type[_Record], owner: str) -> _Record | None:
        return next(iter(self.load(kind, owner)), None)

    def unfinished(self) -> list[str]:
        """The sessions whose latest undo or redo was interrupted."""
        with self._open() as connection:
            rows = connection.execute("SELECT owner, body FROM records WHERE kind = 'action'").fetchall()
        return [owner for owner, body in rows if msgspec.msgpack.decode(body, type=Action).unfinished]

    def next_number(self, session: str) -> int:
        query = "SELECT coalesce(max(number), 0) + 1 FROM records WHERE kind = 'turn' AND owner = ?"
        with self._open() as connection:
            return int(connection.execute(query, (session,)).fetchone()[0])

    def save(self, *owned: tuple[str, Record], closing: str | None = None) -> None:
        """All of them or none, and on the disk. `closing` is a session whose open turn they take the place of."""
        rows = [
            (_NAMES[type(record)], owner, getattr(record, "number", 0), msgspec.msgpack.encode(record))
            for owner, record in owned
        ]
        with self._open() as connection, connection:
            connection.execute("DELETE FROM records WHERE kind = 'open' AND owner = ?", (closing,))
            connection.executemany("INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET body = ?4", rows)

    def save_totals(self, session: str, counted: list[PastTurn]) -> None:
        """Only that field, since a turn may have been undone while it was being counted."""
        totals = {turn.number: turn.totals for turn in counted}
        with self._lock:
            turns = [turn for turn in self.load(PastTurn, session) if turn.number in totals]
            self.save(*((session, msgspec.structs.replace(turn, totals=totals[turn.number])) for turn in turns))

    # Trimming. Nothing else may use the store meanwhile, since contents are added before the record that names them.

    @property
    def size(self) -> int:
        with suppress(OSError):
            return os.path.getsize(self._path)
        return 0

    def owners(self) -> set[str]:
        with self._open() as connection:
            return {owner for (owner,) in connection.execute("SELECT DISTINCT owner FROM records")}

    def trim(self, gone: set[str]) -> None:
        """Drop the records of these owners, and the oldest turns until the rest fit."""
        with self._open() as connection:
            with connection:
                connection.executemany("DELETE FROM records WHERE owner = ?", [(owner,) for owner in gone])
                kept = self._expire_oldest(connection, LARGEST * (_TRIMMED_TO if self.size > LARGEST else 1))
                unused = [row for row in connection.execute("SELECT digest FROM contents") if row[0] not in kept]
                connection.executemany("DELETE FROM contents WHERE digest = ?", unused)
            connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def _expire_oldest(self, connection: sqlite3.Connection, room: float) -> set[bytes]:
        """Returns the contents that are still needed."""
        rows = connection.execute("SELECT digest, pieces, coalesce(length(data), length(pieces)) FROM contents")
        contents = {digest: (_split(pieces or b""), size) for digest, pieces, size in rows}
        kept: set[bytes] = set()
        newest_first = "SELECT rowid, kind, body FROM records ORDER BY kind = 'turn', kind = 'latest', rowid DESC"
        for rowid, kind, body in connection.execute(newest_first).fetchall():
            record: Record = msgspec.msgpack.decode(body, type=_KINDS[kind])
            named = contents.keys() & set(record.digests())
            new = {piece for digest in named for piece in (digest, *contents[digest][0])} - kept
            room -= len(body) + sum(contents[piece][1] for piece in new & contents.keys())
            if room >= 0 or kind not in ("turn", "latest"):
                kept |= new
            elif not isinstance(record, PastTurn):
                connection.execute("DELETE FROM records WHERE rowid = ?", (rowid,))
            elif named:
                record.work, record.last, record.pack, record.failure = Effect(), None, None, _EXPIRED
                update = "UPDATE records SET body = ? WHERE rowid = ?"
                connection.execute(update, (msgspec.msgpack.encode(record), rowid))
        return kept


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST]


def _split(digests: bytes) -> list[bytes]:
    return [digests[start : start + _DIGEST] for start in range(0, len(digests), _DIGEST)]


def _pieces(content: bytes) -> Iterator[bytes]:
    """Cut after lines that are chosen by what they say, so that an insertion moves none of the later cuts."""
    reader, start = io.BytesIO(content), 0
    while start < len(content) or not start:
        reader.seek(start + _SMALLEST_PIECE)
        reader.readline()
        while (line := reader.readline()) and zlib.crc32(line) % 128 and reader.tell() - start < 16 * _SMALLEST_PIECE:
            pass
        yield content[start : (start := reader.tell())]
