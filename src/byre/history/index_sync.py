"""Keeps the search index up to date: before each search and, after the first, shortly after a transcript changes.

A few new lines are indexed in a thread. More go to a separate process, so that indexing never holds the interpreter
while a key waits for its echo. Nothing runs while no transcript changes.
"""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from byre.core.callers import Tell
from byre.history.indexing import Progress, Source
from byre.history.pending import PendingFiles
from byre.system.tasks import TaskGroup

_MOST_WARNINGS = 5


class IndexSync:
    def __init__(self, database: Path, tasks: TaskGroup, delay: float = 60) -> None:
        self._tasks = tasks
        self._database = database
        self._delay = delay
        self._pending = PendingFiles(database)
        self._lock = asyncio.Lock()
        self._sources: Sequence[Source] = ()
        self._waiting: list[Tell] = []
        self._watched: list[int] = []
        self._timer: asyncio.TimerHandle | None = None
        self._skipped: dict[str, str | None] = {}  # Skipped files that are not yet reported, with the reasons.

    async def sync(self, sources: Sequence[Source], tell: Tell) -> None:
        """Returns once everything written before the call is indexed. Cancelling the call does not stop indexing."""
        self._waiting.append(tell)
        try:
            failure = await self._tasks.finish(self._catch_up(sources))
        finally:
            self._waiting.remove(tell)
        if failure:
            tell("warning", f"{failure}; results may be missing")
        skipped, self._skipped = list(self._skipped.items()), {}
        for path, reason in skipped[:_MOST_WARNINGS]:
            tell("warning", f"not all of {path} can be searched: {reason}")
        if len(skipped) > _MOST_WARNINGS:
            tell("warning", f"nor can all of {len(skipped) - _MOST_WARNINGS} more transcripts")

    async def _catch_up(self, sources: Sequence[Source] | None) -> str | None:
        """Returns the indexer's error, if any. `sources` is None for a background pass."""
        async with self._lock:
            self._stop_watching()
            self._sources = self._sources if sources is None else sources
            try:
                if await asyncio.to_thread(self._try_inline, has_caller=sources is not None):
                    return None
                if failure := await self._run_indexer():
                    self._pending.reset()
                else:
                    self._pending.mark_indexed()
                return failure
            finally:
                self._watch()

    def _try_inline(self, *, has_caller: bool) -> bool:
        """Whether the index is now up to date without running the indexer."""
        if not self._pending.scan(self._sources):
            return True
        if not has_caller:
            self._pending.close_index()
            return False
        skipped = self._pending.index_inline()
        self._skipped |= {each.skipped: each.reason for each in skipped or () if each.skipped}
        return skipped is not None

    async def _run_indexer(self) -> str | None:
        command, pipe = (sys.executable, "-P", "-m", "byre.history.indexer", self._database), asyncio.subprocess.PIPE
        try:
            indexer = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            return f"cannot start the indexer: {error.strerror}"
        assert indexer.stdin and indexer.stdout and indexer.stderr
        indexer.stdin.write(msgspec.json.encode(self._sources))
        indexer.stdin.close()
        stderr = self._tasks.spawn(indexer.stderr.read())
        async for line in indexer.stdout:
            progress = msgspec.json.decode(line, type=Progress)
            if progress.skipped:
                self._skipped[progress.skipped] = progress.reason
            for tell in self._waiting:
                tell("progress", {"done": progress.done, "total": progress.total})
        last_line = (await stderr).decode(errors="replace").strip().rpartition("\n")[2]
        return (last_line or "the indexer was killed") if await indexer.wait() else None

    def _watch(self) -> None:
        self._watched = self._pending.descriptors
        for descriptor in self._watched:
            asyncio.get_running_loop().add_reader(descriptor, self._schedule_sync)

    def _schedule_sync(self) -> None:
        self._stop_watching()
        self._timer = self._tasks.later(self._delay, lambda: self._tasks.spawn(self._catch_up(None)))

    def _stop_watching(self) -> None:
        while self._watched:
            asyncio.get_running_loop().remove_reader(self._watched.pop())
        if self._timer:
            self._timer.cancel()
