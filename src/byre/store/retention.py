"""How much of the past the database keeps, and giving the space of the rest back to the file system."""

import sqlite3
from typing import NamedTuple


class Limit(NamedTuple):
    """The newest rows are kept, up to and including the one that reaches `size` bytes.

    Of turns, as many bytes again are shared out among the sessions, so that a busy one cannot push out a quiet one's.
    """

    rows: int
    size: int


LIMITS = {
    "events": Limit(20_000, 16 << 20),
    "ended_turns": Limit(20_000, 16 << 20),
    "turn_logs": Limit(2_000, 8 << 20),
    "closed_requests": Limit(2_000, 4 << 20),
}
REPLY_DROPPED = "its reply is no longer kept; look for it in the conversation"
_SHORT_TURN = 1000
_WORTH_FREEING = 1 << 20
_INCREMENTAL = 2

# The next daemon puts together an open turn's reply from these.
_IS_TEXT_OF_OPEN_TURN = """EXISTS (
    SELECT 1 FROM open_turns WHERE open_turns.id = json_extract(CAST(events.body AS TEXT), '$.turn')
    AND json_extract(CAST(events.body AS TEXT), '$.type') = 'turn.text')"""
# For an agent with no transcript, `read --last` has nothing else.
_LAST_TURNS = """SELECT coalesce(json_extract(CAST(body AS TEXT), '$.last_turn'), '') FROM sessions
    WHERE json_valid(CAST(body AS TEXT)) AND json_extract(CAST(body AS TEXT), '$.state') IS NOT 'ended'"""
# Sessions keep equally many bytes of their newest rows, and what one does not need goes to the others.
_BEYOND_SHARE = """SELECT number FROM (
    SELECT number, sum(size) OVER (ORDER BY depth, number DESC) - size AS ahead FROM (
        SELECT rowid AS number, length(body) AS size,
        sum(length(body)) OVER (PARTITION BY session ORDER BY rowid DESC) AS depth FROM {0})
    ) WHERE ahead >= :size"""
# Which of the rows beyond a table's limit may go.
_EXPENDABLE = {
    "events": f"NOT (json_valid(CAST(body AS TEXT)) AND {_IS_TEXT_OF_OPEN_TURN})",
    "ended_turns": f"rowid IN ({_BEYOND_SHARE.format('ended_turns')}) AND id NOT IN ({_LAST_TURNS})",
    "turn_logs": f"rowid IN ({_BEYOND_SHARE.format('turn_logs')})",
    "closed_requests": "1",
}
# The turn itself stays, since its id is what keeps a repeated `send` from being sent again.
_DROP_REPLIES = f"""UPDATE ended_turns SET body = CAST(json_set(CAST(body AS TEXT), '$.reply', NULL, '$.error',
    substr(coalesce(nullif(json_extract(CAST(body AS TEXT), '$.error'), ''), '{REPLY_DROPPED}'), 1, 300)) AS BLOB)
    WHERE length(body) > {_SHORT_TURN} AND json_valid(CAST(body AS TEXT))"""
_DROP_PARTS = f"""DELETE FROM reply_parts WHERE turn NOT IN ({_LAST_TURNS})
    AND turn != (SELECT turn FROM reply_parts ORDER BY rowid DESC LIMIT 1)"""


def oldest_within(connection: sqlite3.Connection, table: str, size: int) -> int:
    """The rowid at which the newest rows reach `size` bytes, or 0 if all together are smaller."""
    for rowid, length in connection.execute(f"SELECT rowid, length(body) FROM {table} ORDER BY rowid DESC").fetchall():
        if (size := size - length) <= 0:
            return int(rowid)
    return 0


def prune(connection: sqlite3.Connection) -> None:
    for table, limit in LIMITS.items():
        (newest,) = connection.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
        by_rows, by_size = newest - limit.rows + 1, oldest_within(connection, table, limit.size)
        surplus = f"rowid < :oldest AND {_EXPENDABLE[table]}"
        oldest = by_rows if table == "ended_turns" else max(by_rows, by_size)
        connection.execute(f"DELETE FROM {table} WHERE {surplus}", {"oldest": oldest, "size": limit.size})
        if table == "ended_turns":
            connection.execute(f"{_DROP_REPLIES} AND {surplus}", {"oldest": by_size, "size": limit.size})
    connection.execute(_DROP_PARTS)
    _free_space(connection)


def _free_space(connection: sqlite3.Connection) -> None:
    def pragma(name: str) -> int:
        return int(connection.execute(f"PRAGMA {name}").fetchone()[0])

    if pragma("freelist_count") * pragma("page_size") < _WORTH_FREEING:
        return
    if pragma("auto_vacuum") == _INCREMENTAL:
        connection.executescript("PRAGMA incremental_vacuum")  # `execute` would free only one page.
    else:  # The first release did not set this, and only rewriting the file does.
        connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    # The file shrinks only when its log is written back. Commits must not wait for a reader that holds that up.
    busy_timeout = pragma("busy_timeout")
    try:
        connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.execute(f"PRAGMA busy_timeout = {busy_timeout}")
