"""opencode's conversations, which are rows of one database. A transcript is named DATABASE/ID."""

import functools
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from byre.agents import foreign_json
from byre.agents.shapes import at, table
from byre.agents.sources import JSON_LINES, Listed, MessageList, Stamp

_WAIT_FOR_LOCK = 0.2
_BYTES_PER_MESSAGE = 4096  # A guess, for how much work it is to read a conversation.
# A message that was queued lies after the one that is being written.
_SESSIONS = """
SELECT id, directory, (SELECT count(*) FROM message WHERE session_id = session.id), coalesce((
    SELECT max(time_updated) FROM
    (SELECT time_updated FROM message WHERE session_id = session.id ORDER BY time_created DESC LIMIT 4)
), time_created) FROM session WHERE parent_id IS NULL"""
_MESSAGES = """SELECT id, time_created, CAST(data AS BLOB) FROM message WHERE session_id = ? AND time_created >= ?
    ORDER BY time_created {0}, id {0}"""
_PARTS = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"


class Row(NamedTuple):
    folder: str
    stamp: Stamp


@contextmanager
def _reading(database: Path) -> Iterator[sqlite3.Connection]:
    # Even a read-only connection makes a log, unless it is told that nobody writes. Whoever does has made one.
    mode = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    try:
        address = f"{database.absolute().as_uri()}?{mode}"
        with closing(sqlite3.connect(address, _WAIT_FOR_LOCK, uri=True, check_same_thread=False)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            yield connection
    except (sqlite3.Error, TypeError, ValueError) as error:
        raise OSError(str(error)) from None


def conversations(database: Path) -> dict[str, Row]:
    """Raises OSError if it is damaged or locked."""
    stamp = JSON_LINES.stamp(database)
    return _conversations(database, stamp, JSON_LINES.stamp(Path(f"{database}-wal"))) if stamp else {}


@functools.lru_cache(256)
def _conversations(database: Path, *stamps: Stamp | None) -> dict[str, Row]:
    with _reading(database) as connection:
        return {
            str(key): Row(str(folder), Stamp(messages * _BYTES_PER_MESSAGE, changed * 1_000_000, 0))
            for key, folder, messages, changed in connection.execute(_SESSIONS)
            if isinstance(changed, int)
        }


class Database(MessageList):
    def stamp(self, path: Path) -> Stamp | None:
        try:
            return row.stamp if (row := conversations(path.parent).get(path.name)) else None
        except OSError:
            return super().stamp(path.parent)  # It may well be there, and whoever reads it is told what is wrong.

    def messages(self, path: Path, since: int) -> Iterator[Listed]:
        unfinished: list[Listed] = []
        for message in self._read(path, since, "ASC"):
            # A killed agent never finishes its message. That shows once it has begun another.
            if at(message.record, "role") == "assistant":
                yield from (earlier._replace(is_final=True) for earlier in unfinished)
                unfinished.clear()
            if unfinished or not message.is_final:
                unfinished.append(message)
            else:
                yield message
        yield from unfinished

    def messages_backward(self, path: Path) -> Iterator[Listed]:
        return self._read(path, 0, "DESC")

    def _read(self, path: Path, since: int, order: str) -> Iterator[Listed]:
        with _reading(path.parent) as connection:
            for key, created, data in connection.execute(_MESSAGES.format(order), [path.name, since]):
                parts = [foreign_json.parse(part or b"") for (part,) in connection.execute(_PARTS, [key])]
                record = table(foreign_json.parse(data or b"")) | {"parts": parts}
                is_final = at(record, "time", "completed") if record.get("role") == "assistant" else parts
                yield Listed(int(created), record, bool(is_final))
