"""Searches the index. It blocks, but never waits for the indexer."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from byre.history import index, words
from byre.model.errors import ByreError
from byre.model.history import Match, Query

_MOST_MISSES = 20


def search(database: str | Path, query: Query, stores: Sequence[str] | None = None) -> list[Match]:
    """The conversations that hold all the words, anywhere in them, newest first.

    Raises ByreError("unavailable") for a damaged index, which the next indexer then rebuilds.
    """
    database = Path(database)
    try:
        if (connection := index.open_to_read(database)) is None:
            return []
        with closing(connection):
            return _search(connection, query, stores)
    except sqlite3.Error as error:
        if not index.is_damage(error):
            raise ByreError("failed", f"cannot read the search index {database}: {error}") from None
        index.mark_damaged(database)
        raise ByreError("unavailable", "the search index is damaged and will be rebuilt; try again") from None


def _search(connection: sqlite3.Connection, query: Query, stores: Sequence[str] | None) -> list[Match]:
    terms = words.terms(query.words)
    if query.words.strip() and not terms:
        return []
    lookups = [_TermLookup(connection, term) for term in terms]
    matches: dict[tuple[str, str], Match] = {}
    for key, conversation in _newest(connection, query, stores):
        if len(matches) >= query.limit:
            break
        label = query.labels.get(conversation)
        if not all(lookup.passages(key) or (label and lookup.term.is_in(label)) for lookup in lookups):
            continue
        sql = "SELECT agent, cwd, title, updated, path, store FROM transcripts WHERE id = ?"
        agent, cwd, title, updated, path, store = connection.execute(sql, [key]).fetchone()
        if (agent, conversation) not in matches:
            said = [lookup for lookup in lookups if lookup.passages(key)]
            shown = words.snippet(_best_passage(connection, key, said), terms) if said else ("", [])
            matches[agent, conversation] = Match(agent, conversation, cwd, title, updated, *shown, path, store)
    return list(matches.values())


class _TermLookup(Struct):
    """The passages that contain a term. A common term is looked up per transcript, and a rare one once for all."""

    connection: sqlite3.Connection
    term: words.Term
    _found: dict[int, list[int]] = {}
    _misses: int = 0
    _complete: bool = False

    def passages(self, transcript: int) -> Sequence[int]:
        if not self._complete and transcript not in self._found:
            # Try the whole word first: a prefix query costs as much for one transcript as for all.
            self._query(self.term.phrase, transcript << index.PASSAGE_BITS, (transcript + 1) << index.PASSAGE_BITS)
            self._misses += transcript not in self._found
            if self._misses > (0 if self.term.prefix else _MOST_MISSES):
                self._found, self._complete = {}, True
                self._query(self.term.phrase + " *" * self.term.prefix, 0, 2**62)
        return self._found.get(transcript, ())

    def _query(self, expression: str, first: int, end: int) -> None:
        # Fetched as one JSON array, since a row for each passage would cost more than the search.
        sql = "SELECT json_group_array(rowid) FROM words WHERE words MATCH ? AND rowid >= ? AND rowid < ?"
        for passage in json.loads(self.connection.execute(sql, [expression, first, end]).fetchone()[0]):
            self._found.setdefault(passage >> index.PASSAGE_BITS, []).append(passage)


def _newest(connection: sqlite3.Connection, query: Query, stores: Sequence[str] | None) -> sqlite3.Cursor:
    folders = [_storable(path.rstrip("/") + "/") for path in (query.under, *query.worktrees)] if query.under else None
    filters = {
        "agent IN (SELECT value FROM json_each(?))": json.dumps(query.agents) if query.agents else None,
        "store IN (SELECT value FROM json_each(?))": None if stores is None else json.dumps(stores),
        "EXISTS (SELECT 1 FROM json_each(?) WHERE instr(cwd || '/', value) = 1)": folders and json.dumps(folders),
        "updated >= ?": query.since,
        "conversation = ?": query.conversation and _storable(query.conversation),
    }
    given = {condition: value for condition, value in filters.items() if value is not None}
    conditions = " AND ".join(["updated IS NOT NULL", *given])
    return connection.execute(
        f"SELECT id, conversation FROM transcripts WHERE {conditions} ORDER BY updated DESC, id DESC",
        list(given.values()),
    )


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _best_passage(connection: sqlite3.Connection, transcript: int, lookups: list[_TermLookup]) -> str:
    """The newest of the passages that contain the most terms."""
    hits = [set(lookup.passages(transcript)) for lookup in lookups]
    best = max(set().union(*hits), key=lambda passage: (sum(passage in passages for passages in hits), passage))
    row = connection.execute("SELECT text FROM passages WHERE id = ?", [best]).fetchone()
    return str(row[0]) if row else ""
