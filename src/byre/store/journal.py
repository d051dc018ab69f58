"""Writes to the database, batched and committed off the loop.

A batch is cut only between two callbacks of the loop. So whatever one callback changes, such as a run's offset
and the events that it led to, is committed together or not at all.
"""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from byre.model.errors import ByreError
from byre.store import retention
from byre.store.database import back_up, back_up_essentials, is_damage, mark_recovered, open_database, replace_database
from byre.system.paths import identity

log = logging.getLogger(__name__)

_Row = TypeVar("_Row")
_Key = tuple[str, str | int]  # Table and id.

_LIVE_TABLES = ("meta", "sessions", "workspaces", "tasks", "writes", "messages", "open_turns", "open_requests")
_UPKEEP_EVERY = 60.0
_PRUNE_AFTER = 4 << 20  # Bytes committed.
_RETRY_AFTER = 2.0


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection, self.damage = open_database(path)
        self._files = self._files_now()
        self.replaced = self.damage is not None  # It was loaded from a backup, so it may be out of date.
        self.failure: str | None = None  # Why commits fail, while they do.
        self.pending_warning: str | None = None  # For the next client.
        self.on_replaced: Callable[[], None] = lambda: None
        self._thread = ThreadPoolExecutor(1, "journal")
        self._changes: dict[_Key, Any] = {}  # None deletes. Values are encoded when their batch is cut.
        self._committing: dict[_Key, Any] = {}  # They come back to `_changes` if the disk refuses them.
        self._callbacks: list[Callable[[], None]] = []
        self._deferred: list[Callable[[], None]] = []
        self._durable = self._committing_durably = False
        self._busy = False
        self._retry: asyncio.TimerHandle | None = None
        self._upkeep: asyncio.TimerHandle | None = None
        self._pruning: asyncio.TimerHandle | None = None
        self._unpruned = 0
        self._backing_up = threading.Lock()
        self._last_upkeep = -_UPKEEP_EVERY
        self._live_rows: dict[_Key, Any] = {}  # The rows of `_LIVE_TABLES`, to fill a new database with.
        self._unusable = False  # The database is damaged, and could not be replaced yet.
        self.meta: Mapping[str, Any] = self.load("meta", object)  # As it was at the start.
        replaced_at = self.meta.get("replaced at")
        self.replaced_at = replaced_at if isinstance(replaced_at, float) else 0.0  # Older calls may be forgotten.

    def load(self, table: str, kind: type[_Row]) -> dict[Any, _Row]:
        """A whole table, at start-up. A row that cannot be read stays in the database and is reported."""
        rows = {}
        for key, body in self._connection.execute(f"SELECT id, body FROM {table} ORDER BY rowid"):
            try:
                rows[key] = body if kind is bytes else msgspec.json.decode(body, type=kind)
            except (msgspec.DecodeError, TypeError, UnicodeDecodeError) as error:
                log.error("cannot read %s %s: %s", table, key, error)
                self.damage = self.damage or f"the record {key} in {self._path} is damaged and was left out"
        if table in _LIVE_TABLES:
            self._live_rows = {(table, key): row for key, row in rows.items()} | self._live_rows
        return rows

    def recovered(self) -> None:
        """Call once every change that a replaced database calls for has been put."""
        self.replaced_at = time.time()
        self.put("meta", "replaced at", self.replaced_at, durable=True)
        self.once_stored(lambda: mark_recovered(self._path))

    def last_id(self, table: str) -> int:
        return int(self._connection.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0])

    def put(self, table: str, key: str | int, value: object, *, durable: bool = False) -> None:
        """Every commit survives the daemon's death. A durable one also survives a power cut, and waits for the disk."""
        self._changes[table, key] = value
        if value is None:
            self._live_rows.pop((table, key), None)
        elif table in _LIVE_TABLES:
            self._live_rows[table, key] = value
        self._durable |= durable
        self._schedule()

    def delete(self, table: str, key: str | int) -> None:
        self.put(table, key, None)

    def after(self, callback: Callable[[], None]) -> None:
        """Call back, in order, once all that was put so far is committed. It is also called if the commit fails."""
        self._callbacks.append(callback)
        self._schedule()

    def once_stored(self, callback: Callable[[], None]) -> None:
        """Like `after`, for what must not happen unless it is on record: it waits until the disk has room."""
        self.after(lambda: self._deferred.append(callback) if self.failure else callback())

    async def committed(self, *, durable: bool = False) -> bool:
        if durable:  # Syncing one more commit syncs all before it.
            self.put("meta", "synced at", time.time(), durable=True)
        done = asyncio.Event()
        self.after(done.set)
        await done.wait()
        return self.failure is None

    async def get(self, table: str, key: str, kind: type[_Row]) -> _Row | None:
        for changes in (self._changes, self._committing):
            if (table, key) in changes:
                return changes[table, key]  # type: ignore[no-any-return]
        rows = await self.query(f"SELECT body FROM {table} WHERE id = ?", key)
        return msgspec.json.decode(rows[0][0], type=kind) if rows else None

    async def query(self, statement: str, *values: object) -> list[Any]:
        """Runs after the batch that is being committed."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, lambda: self._connection.execute(statement, values).fetchall())

    async def flush(self) -> None:
        """Commit and back up, before the daemon exits."""
        await self.committed()
        self.rewrite_if_deleted()
        await self.committed()
        if not await asyncio.to_thread(self._back_up):
            self._recover()
        await self.committed()

    def rewrite_if_deleted(self) -> None:
        """Commits to a deleted database, or to its deleted log, succeed and are lost."""
        if not self._unusable and self._files_now() != self._files:
            self._recover()

    def _files_now(self) -> object:
        return identity(str(self._path)), identity(f"{self._path}-wal")

    def schedule_upkeep(self) -> None:
        """Prune and back up before long."""
        if not self._upkeep:
            delay = max(1.0, self._last_upkeep + _UPKEEP_EVERY - time.monotonic())
            self._upkeep = asyncio.get_running_loop().call_later(delay, self._start_upkeep)

    def _schedule(self) -> None:
        if not self._busy:
            self._busy = True
            asyncio.get_running_loop().call_soon(self._cut)

    def _cut(self) -> None:
        changes, callbacks, durable = self._changes, self._callbacks, self._durable
        self._changes, self._callbacks, self._durable = {}, [], False
        if not changes:
            self._finish(changes, callbacks, None)
            return
        rows, self._committing, self._committing_durably = {}, changes, durable
        for key, value in changes.items():
            try:
                rows[key] = _encode(value)
            except (ValueError, TypeError, OverflowError):  # The rest of the batch is still committed.
                log.exception("cannot store %s", key)
        self._unpruned += sum(len(body) for body in rows.values() if body)
        commit = asyncio.get_running_loop().run_in_executor(self._thread, self._commit, rows, durable)
        commit.add_done_callback(lambda done: self._finish(changes, callbacks, done.exception()))

    def _commit(self, rows: dict[_Key, bytes | None], durable: bool) -> None:
        execute = self._connection.execute
        execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        execute("BEGIN IMMEDIATE")
        try:
            # Deletions come last, since deleting a session deletes its turns, those of this batch too.
            for (table, key), body in sorted(rows.items(), key=lambda row: row[1] is None):
                if body is None:
                    execute(f"DELETE FROM {table} WHERE id = ?", (key,))
                else:
                    execute(f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO UPDATE SET body = ?2", (key, body))
            execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                execute("ROLLBACK")

    def _finish(
        self, changes: dict[_Key, Any], callbacks: list[Callable[[], None]], error: BaseException | None
    ) -> None:
        loop = asyncio.get_running_loop()
        self._busy, self._committing = False, {}
        if self._changes or self._callbacks:
            self._schedule()
        if error:
            self._keep_for_later(changes, error)
        elif changes:
            self.failure = None
            callbacks, self._deferred = self._deferred + callbacks, []
            self.schedule_upkeep()
            if self._unpruned > _PRUNE_AFTER and not self._pruning:
                self._pruning = loop.call_later(1.0, self._start_pruning)  # Lets readers of events catch up first.
        for callback in callbacks:
            try:
                callback()
            except Exception:
                log.exception("after a commit")

    def _keep_for_later(self, changes: dict[_Key, Any], error: BaseException) -> None:
        if not self.failure:
            log.error("cannot commit: %s", error)
        self.failure = f"cannot write to {self._path}: {error}"
        self._changes = changes | self._changes
        self._durable |= self._committing_durably
        events = [key for key in self._changes if key[0] == "events"]
        for key in events[: -retention.LIMITS["events"].rows]:
            del self._changes[key]
        if self._unusable or is_damage(error):
            self._recover()
        # Only one: a retry that fails sets the next, so a timer for each failure would end in a busy loop.
        self._retry = self._retry or asyncio.get_running_loop().call_later(_RETRY_AFTER, self._try_again)

    def _try_again(self) -> None:
        self._retry = None
        self._schedule()

    def _recover(self) -> None:
        """Replace the database with its backup, and write the live rows from memory over it."""
        try:
            self._connection, self.damage = self._thread.submit(self._replace).result()
        except (OSError, sqlite3.Error, ByreError) as error:
            log.error("cannot replace the damaged database: %s", error)
            self._unusable = True
            return
        self._unusable, self._changes = False, self._live_rows | self._changes
        self.on_replaced()
        self.recovered()

    def _replace(self) -> tuple[sqlite3.Connection, str]:
        with self._backing_up:
            if self._files_now() != self._files:
                with suppress(sqlite3.Error, OSError):
                    back_up(self._connection, self._path)  # It can still read the deleted files.
            self._connection.close()
            connection, notice = replace_database(self._path)
        self._files = self._files_now()
        for table in _LIVE_TABLES:  # Only what has gone since the backup, since deleting a session deletes its turns.
            stored = connection.execute(f"SELECT id FROM {table}").fetchall()
            gone = [(key,) for (key,) in stored if (table, key) not in self._live_rows]
            connection.executemany(f"DELETE FROM {table} WHERE id = ?", gone)
        return connection, notice

    def _start_upkeep(self) -> None:
        self._upkeep, self._last_upkeep = None, time.monotonic()
        self._start_pruning()
        connection = self._connection

        def conclude(sound: asyncio.Future[bool]) -> None:
            if not sound.result() and connection is self._connection:
                self._recover()

        asyncio.get_running_loop().run_in_executor(None, self._back_up).add_done_callback(conclude)

    def _start_pruning(self) -> None:
        self._pruning, self._unpruned = None, 0
        self._thread.submit(self._prune)

    def _prune(self) -> None:
        try:
            retention.prune(self._connection)
        except sqlite3.Error as error:
            log.error("cannot prune: %s", error)

    def _back_up(self) -> bool:
        """False if the database is damaged. Commits go to its log, and may not notice for a long time."""
        # On a connection of its own, so that commits need not wait for it.
        try:
            with self._backing_up:
                if self._files_now() == self._files:
                    back_up_essentials(self._path)
        except (sqlite3.Error, OSError) as error:
            log.error("cannot back up: %s", error)
            return not is_damage(error)
        return True


def _encode(value: object) -> bytes | None:
    return value if value is None or isinstance(value, bytes) else msgspec.json.encode(value)
