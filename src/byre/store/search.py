"""Searches the index that `indexer` keeps. It blocks, and never waits for the indexer."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from byre.model.errors import ByreError
from byre.model.history import Match, Query
from byre.store import index, wording

__all__ = ["Match", "Query", "problems", "search"]

_Found = TypeVar("_Found")
_Passages = dict[int, list[int]]  # By transcript, in order.


def search(database: str | Path, query: Query, stores: Sequence[str] | None = None) -> list[Match]:
    """The conversations that hold all the words, anywhere in them, newest first.

    Raises ByreError("unavailable") for a damaged index, which the next indexer then rebuilds.
    """
    return _consult(Path(database), lambda connection: _search(connection, query, stores))


def problems(database: str | Path) -> list[tuple[str, str]]:
    """Each transcript that was skipped, in whole or in part, and why."""
    sql = "SELECT path, problem FROM transcripts WHERE problem IS NOT NULL ORDER BY path"
    return _consult(Path(database), lambda connection: connection.execute(sql).fetchall())


def _consult(database: Path, ask: Callable[[sqlite3.Connection], list[_Found]]) -> list[_Found]:
    try:
        if (connection := index.open_to_read(database)) is None:
            return []
        with closing(connection):
            return ask(connection)
    except sqlite3.Error as error:
        if not index.is_damage(error):
            raise ByreError("failed", f"cannot read the search index {database}: {error}") from None
        index.condemn(database)
        raise ByreError("unavailable", "the search index is damaged and will be rebuilt; try again") from None


def _search(connection: sqlite3.Connection, query: Query, stores: Sequence[str] | None) -> list[Match]:
    terms = wording.terms(query.words)
    if query.words.strip() and not terms:
        return []
    holders: list[_Passages] = []
    for term in terms:
        found = _holding(connection, term)
        holders.append({key: found[key] for key in holders[-1] if key in found} if holders else found)
        if not holders[-1]:
            return []
    matches: dict[tuple[str, str], Match] = {}
    for key, agent, conversation, cwd, title, updated, path, store in _newest(connection, query, stores, holders):
        if len(matches) >= query.limit:
            break
        if (agent, conversation) not in matches:
            shown = wording.snippet(_best_passage(connection, key, holders), terms) if terms else ("", [])
            matches[agent, conversation] = Match(agent, conversation, cwd, title, updated, *shown, path, store)
    return list(matches.values())


def _holding(connection: sqlite3.Connection, term: wording.Term) -> _Passages:
    found: _Passages = {}
    # As one value: a row for each passage would cost more than finding it.
    sql = "SELECT json_group_array(rowid) FROM words WHERE words MATCH ?"
    for passage in json.loads(connection.execute(sql, [term.expression]).fetchone()[0]):
        found.setdefault(passage >> index.PASSAGE_BITS, []).append(passage)
    return found


def _newest(
    connection: sqlite3.Connection, query: Query, stores: Sequence[str] | None, holders: list[_Passages]
) -> sqlite3.Cursor:
    filters = {
        "id IN (SELECT value FROM json_each(?))": json.dumps(list(holders[-1])) if holders else None,
        "agent IN (SELECT value FROM json_each(?))": json.dumps(query.agents) if query.agents else None,
        "store IN (SELECT value FROM json_each(?))": None if stores is None else json.dumps(stores),
        "instr(cwd || '/', ?) = 1": query.under and _storable(query.under.rstrip("/") + "/"),
        "updated >= ?": query.since,
        "conversation = ?": query.conversation and _storable(query.conversation),
    }
    given = {condition: value for condition, value in filters.items() if value is not None}
    return connection.execute(
        "SELECT id, agent, conversation, cwd, title, updated, path, store FROM transcripts"
        f" WHERE {' AND '.join(['updated IS NOT NULL', *given])} ORDER BY updated DESC, id DESC",
        list(given.values()),
    )


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _best_passage(connection: sqlite3.Connection, transcript: int, holders: list[_Passages]) -> str:
    """The newest of those that hold most terms."""
    each = [set(holder[transcript]) for holder in holders]
    best = max(set().union(*each), key=lambda passage: (sum(passage in held for held in each), passage))
    row = connection.execute("SELECT text FROM passages WHERE id = ?", [best]).fetchone()
    return str(row[0]) if row else ""
