"""Keeps the search index up to date: before each search, and from then on a while after any transcript changes.

A few new lines are indexed in a thread. Anything more goes to a process of its own, which cannot slow a key's echo
by holding the interpreter. While no transcript changes, nothing runs.
"""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from byre.core.callers import Tell
from byre.history.backlog import Backlog
from byre.history.indexing import Progress, Source
from byre.system.tasks import TaskGroup

_MOST_NAMED = 5


class IndexSync:
    def __init__(self, database: Path, tasks: TaskGroup, delay: float = 60) -> None:
        self._tasks = tasks
        self._database = database
        self._delay = delay
        self._backlog = Backlog(database)
        self._lock = asyncio.Lock()
        self._sources: Sequence[Source] = ()
        self._waiting: list[Tell] = []
        self._watched: list[int] = []
        self._timer: asyncio.TimerHandle | None = None
        self._skipped: dict[str, str | None] = {}  # Those that nobody has been told of.

    async def now(self, sources: Sequence[Source], tell: Tell) -> None:
        """Returns once all that was written before the call is indexed. That goes on if the caller gives up."""
        self._waiting.append(tell)
        try:
            trouble = await self._tasks.finish(self._catch_up(sources))
        finally:
            self._waiting.remove(tell)
        if trouble:
            tell("warning", f"{trouble}; results may be missing")
        skipped, self._skipped = list(self._skipped.items()), {}
        for path, reason in skipped[:_MOST_NAMED]:
            tell("warning", f"not all of {path} can be searched: {reason}")
        if len(skipped) > _MOST_NAMED:
            tell("warning", f"nor can all of {len(skipped) - _MOST_NAMED} more transcripts")

    async def _catch_up(self, sources: Sequence[Source] | None) -> str | None:
        """Without `sources`, nobody waits for it."""
        async with self._lock:
            self._stop_watching()
            self._sources = self._sources if sources is None else sources
            try:
                if await asyncio.to_thread(self._is_enough, in_thread=sources is not None):
                    return None
                if trouble := await self._run_indexer():
                    self._backlog.forget()
                else:
                    self._backlog.settle()
                return trouble
            finally:
                self._watch()

    def _is_enough(self, *, in_thread: bool) -> bool:
        if not self._backlog.look(self._sources):
            return True
        if not in_thread:
            self._backlog.make_way()
            return False
        skipped = self._backlog.take_in_little()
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
        complaint = self._tasks.spawn(indexer.stderr.read())
        async for line in indexer.stdout:
            progress = msgspec.json.decode(line, type=Progress)
            if progress.skipped:
                self._skipped[progress.skipped] = progress.reason
            for tell in self._waiting:
                tell("progress", {"done": progress.done, "total": progress.total})
        last_words = (await complaint).decode(errors="replace").strip().rpartition("\n")[2]
        return (last_words or "the indexer was killed") if await indexer.wait() else None

    def _watch(self) -> None:
        self._watched = self._backlog.descriptors
        for descriptor in self._watched:
            asyncio.get_running_loop().add_reader(descriptor, self._later)

    def _later(self) -> None:
        self._stop_watching()
        self._timer = self._tasks.later(self._delay, lambda: self._tasks.spawn(self._catch_up(None)))

    def _stop_watching(self) -> None:
        while self._watched:
            asyncio.get_running_loop().remove_reader(self._watched.pop())
        if self._timer:
            self._timer.cancel()
