"""Brings the index up to date with the transcripts.

Text and the bookmark after it are committed together, so the process may be killed at any instant.
"""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct, structs

from byre.agents.adapter import Adapter
from byre.agents.builtin import ADAPTERS
from byre.agents.recorded import RECORDED
from byre.agents.sources import JSON_LINES, Stamp
from byre.history import words
from byre.history.extraction import Bookmark, fingerprint, read_chunk, read_whole
from byre.history.index import PASSAGE_BITS

_COMMIT_EVERY = 8 << 20
# About as much work as a search, and a tenth of what starting the indexer takes.
_FEW_FILES, _FEW_BYTES = 32, 512 << 10


class Source(Struct, frozen=True):
    agent: str  # As configured.
    like: str  # The built-in adapter. Empty for transcripts that byre has recorded.
    store: str
    files: str = ""  # Its `transcript_files`, which config.toml may have changed.

    @property
    def adapter(self) -> Adapter:
        adapter = ADAPTERS.get(self.like, RECORDED)
        return structs.replace(adapter, transcript_files=self.files or adapter.transcript_files)

    @property
    def is_of_lines(self) -> bool:
        reader = ADAPTERS.get(self.like, RECORDED).reader
        return reader is not None and reader.source is JSON_LINES


class Progress(Struct, omit_defaults=True):
    done: int  # Bytes read so far in this pass.
    total: int
    skipped: str | None = None  # A transcript that could not be read in full. Each is reported once.
    reason: str | None = None


class _Transcript(Struct, frozen=True):
    path: str
    source: Source
    conversation: str
    adapter: Adapter
    status: Stamp


_Work = list[tuple[_Transcript, int]]  # Each with its number of unread bytes.


def update(connection: sqlite3.Connection, sources: Sequence[Source]) -> Iterator[Progress]:
    found = _find_transcripts(sources)
    connection.execute("BEGIN IMMEDIATE")
    stamps = _drop_deleted(connection, found, {source.store for source in sources})
    changed = [each for each in found.values() if stamps.get(each.path) != _stamp(each.status)]
    yield from _index(connection, _pending_work(connection, changed))


def update_if_small(
    connection: sqlite3.Connection, candidates: Mapping[str, Source], *, full_check: bool
) -> list[Progress] | None:
    """Index what was appended to these files, and return those skipped. None, with no change, if it is too much.

    With `full_check`, `candidates` are all the files of their stores, and any other indexed file may have been deleted.
    """
    connection.execute("BEGIN IMMEDIATE")
    sql = "SELECT path, agent, store, stamp FROM transcripts"
    if full_check:
        rows = connection.execute(sql)
    else:
        rows = connection.execute(f"{sql} WHERE path IN (SELECT value FROM json_each(?))", [json.dumps([*candidates])])
    known = {path: ((agent, store), stamp) for path, agent, store, stamp in rows}
    if not all(path in candidates or _may_exist(path) for path in known):
        return None
    changed, adapters = [], {source: source.adapter for source in set(candidates.values())}
    for path, source in candidates.items():
        owner, stamp = known.get(path, (None, None))
        status = _status(adapter := adapters[source], path)
        if owner and not (status and owner == (source.agent, source.store)):
            return None
        if status and _stamp(status) != stamp:
            if conversation := adapter.conversation_at(Path(source.store), Path(path)):
                changed.append(_Transcript(path, source, conversation, adapter, status))
            if len(changed) > _FEW_FILES:
                return None
    work = _pending_work(connection, changed)
    if sum(size for _, size in work) > _FEW_BYTES or any(_was_rewritten(connection, each) for each in changed):
        return None
    return [progress for progress in _index(connection, work) if progress.skipped]


def _was_rewritten(connection: sqlite3.Connection, transcript: _Transcript) -> bool:
    if not (bookmark := _load_bookmark(connection, transcript.path)).offset:
        return False
    with open(transcript.path, "rb") as file:
        return not _has_only_grown(connection, _row_id(connection, transcript), file, bookmark)


def _pending_work(connection: sqlite3.Connection, changed: Sequence[_Transcript]) -> _Work:
    """Newest first, since those are searched for most."""
    ordered = sorted(changed, key=lambda each: -each.status.modified_ns)
    return [(each, max(0, each.status.size - _load_bookmark(connection, each.path).offset)) for each in ordered]


def _index(connection: sqlite3.Connection, work: _Work) -> Iterator[Progress]:
    done, committed, total = 0, 0, sum(size for _, size in work)
    yield Progress(0, total)
    for transcript, size in work:
        key = _row_id(connection, transcript)
        try:
            for unread in _read(connection, key, transcript):
                if (reached := done + max(0, size - unread)) - committed >= _COMMIT_EVERY:
                    connection.commit()
                    connection.execute("BEGIN IMMEDIATE")
                    committed = reached
                    yield Progress(reached, total)
            bad = _load_bookmark(connection, transcript.path).bad_lines
            problem, stamp = f"{bad} damaged line{'s' * (bad > 1)}" if bad else None, _stamp(transcript.status)
        except sqlite3.Error:
            raise
        except Exception as error:  # One unreadable transcript must not keep the others from being indexed.
            problem, stamp = error.strerror or str(error) if isinstance(error, OSError) else repr(error)[:200], None
        [reported] = connection.execute("SELECT problem FROM transcripts WHERE id = ?", [key]).fetchone()
        connection.execute("UPDATE transcripts SET problem = ?, stamp = ? WHERE id = ?", [problem, stamp, key])
        done += size
        if problem and problem != reported:
            yield Progress(done, total, transcript.path, problem)
    connection.commit()
    yield Progress(total, total)


def _find_transcripts(sources: Sequence[Source]) -> dict[str, _Transcript]:
    """A transcript in a store that two agents share belongs to the first."""
    found: dict[str, _Transcript] = {}
    for source in sources:
        adapter = source.adapter
        for conversation, file in adapter.transcripts(Path(source.store)):
            if (path := str(file)) not in found and (status := _status(adapter, path)):
                found[path] = _Transcript(path, source, conversation, adapter, status)
    return found


def _status(adapter: Adapter, path: str) -> Stamp | None:
    """A name that is not UTF-8 could be neither stored nor shown."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return None
    return adapter.reader.source.stamp(Path(path)) if adapter.reader else None


def _may_exist(path: str) -> bool:
    """A conversation in a database is named as if that were a folder."""
    return os.path.isfile(path) or os.path.isfile(os.path.dirname(path))


def _stamp(status: Stamp) -> str:
    return f"{status.size}:{status.modified_ns}:{status.inode}"


def _drop_deleted(
    connection: sqlite3.Connection, found: dict[str, _Transcript], stores: Collection[str]
) -> dict[str, str | None]:
    """Returns the stamps of the rest. Rows of other stores stay, since a search from another shell may use them."""
    stamps = {}
    rows = connection.execute("SELECT id, path, agent, store, stamp FROM transcripts ORDER BY id").fetchall()
    for key, path, agent, store, stamp in rows:
        if path not in found:
            if store in stores or not _may_exist(path):
                _clear(connection, key)
                connection.execute("DELETE FROM transcripts WHERE id = ?", [key])
            continue
        stamps[path], source = stamp, found[path].source
        if (agent, store) != (source.agent, source.store):
            sql = "UPDATE transcripts SET agent = ?, store = ? WHERE id = ?"
            connection.execute(sql, [source.agent, source.store, key])
    return stamps


def _row_id(connection: sqlite3.Connection, transcript: _Transcript) -> int:
    connection.execute(
        "INSERT OR IGNORE INTO transcripts (path, agent, store, conversation) VALUES (?, ?, ?, ?)",
        [transcript.path, transcript.source.agent, transcript.source.store, transcript.conversation],
    )
    return int(connection.execute("SELECT id FROM transcripts WHERE path = ?", [transcript.path]).fetchone()[0])


def _load_bookmark(connection: sqlite3.Connection, path: str) -> Bookmark:
    sql = "SELECT bookmark FROM transcripts JOIN bookmarks USING (id) WHERE path = ?"
    row = connection.execute(sql, [path]).fetchone()
    try:
        return msgspec.json.decode(row[0], type=Bookmark) if row else Bookmark()
    except (ValueError, TypeError, msgspec.DecodeError):
        raise sqlite3.DatabaseError("a bookmark is damaged") from None


def _read(connection: sqlite3.Connection, key: int, transcript: _Transcript) -> Iterator[int]:
    """Yields the number of bytes left, at each point where the index may be committed."""
    adapter, path = transcript.adapter, Path(transcript.path)
    assert adapter.reader
    if not transcript.source.is_of_lines:
        bookmark = Bookmark(cwd=adapter.folder_beside(path))
        text = read_whole(path, adapter.reader, bookmark, transcript.status.modified_ns / 1e9)
        _clear(connection, key)
        _add(connection, key, text, bookmark)
        yield 0
        return
    with open(transcript.path, "rb", buffering=1 << 16) as file:
        bookmark = _load_bookmark(connection, transcript.path)
        if bookmark.offset and not _has_only_grown(connection, key, file, bookmark):
            _clear(connection, key)
            bookmark = Bookmark()
        more, bookmark.cwd = True, bookmark.cwd or adapter.folder_beside(path)
        while more:
            text, more = read_chunk(file, adapter.reader, bookmark)
            _add(connection, key, text, bookmark)
            yield max(0, transcript.status.size - bookmark.offset)


def _has_only_grown(connection: sqlite3.Connection, key: int, file: BinaryIO, bookmark: Bookmark) -> bool:
    [stamp] = connection.execute("SELECT stamp FROM transcripts WHERE id = ?", [key]).fetchone()
    same_size = stamp is not None and stamp.startswith(f"{os.fstat(file.fileno()).st_size}:")
    return not same_size and fingerprint(file, bookmark.offset) == bookmark.fingerprint


def _add(connection: sqlite3.Connection, key: int, text: str, bookmark: Bookmark) -> None:
    rows = list(enumerate(words.passages(text), (key << PASSAGE_BITS) + bookmark.passages))
    bookmark.passages += len(rows)
    connection.executemany("INSERT INTO passages VALUES (?, ?)", rows)
    tokens = ((passage, words.indexed(text)) for passage, text in rows)
    connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", tokens)
    connection.execute("INSERT OR REPLACE INTO bookmarks VALUES (?, ?)", [key, msgspec.json.encode(bookmark)])
    sql = "UPDATE transcripts SET cwd = ?, title = ?, updated = ?, stamp = NULL WHERE id = ?"
    connection.execute(sql, [bookmark.cwd, bookmark.title, bookmark.updated, key])


def _clear(connection: sqlite3.Connection, key: int) -> None:
    span = [key << PASSAGE_BITS, ((key + 1) << PASSAGE_BITS) - 1]
    # The full-text index is contentless, so deleting a row needs its original text.
    for passage, text in connection.execute("SELECT id, text FROM passages WHERE id BETWEEN ? AND ?", span):
        sql = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"
        connection.execute(sql, [passage, words.indexed(text)])
    connection.execute("DELETE FROM passages WHERE id BETWEEN ? AND ?", span)
    connection.execute("DELETE FROM bookmarks WHERE id = ?", [key])
