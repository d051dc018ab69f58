"""When to save a screen: once it has gone quiet, and now and then while it does not."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from byre.system.tasks import TaskGroup

_QUIET = 3.0
_LONGEST_BETWEEN = 30.0  # How old the last screen may be after a power cut.
_MOST_BYTES = 24 << 20  # Well inside what a keeper holds.


class SnapshotSchedule:
    def __init__(
        self, save: Callable[[], Awaitable[bool]], compress: Callable[[], None], offset: int, tasks: TaskGroup
    ) -> None:
        self._tasks = tasks
        self._save = save
        self._compress = compress
        self._offset = self._saved = self._noticed = offset
        self._since = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._saving = self._stopped = False

    def advanced(self, offset: int) -> None:
        self._offset = offset
        if offset - self._saved > _MOST_BYTES:
            self._start(quiet=False)
        if self._timer is None:
            self.touch()

    def touch(self) -> None:
        """Have a snapshot taken before long, even with no new output."""
        if self._timer is None and not self._stopped:
            self._since, self._noticed = self._since or time.monotonic(), self._offset
            self._timer = self._tasks.later(_QUIET, self._check)

    def stop(self) -> None:
        self._stopped = True
        if self._timer:
            self._timer.cancel()

    def _check(self) -> None:
        self._timer = None
        quiet = self._offset == self._noticed and not self._saving
        if quiet or time.monotonic() - self._since > _LONGEST_BETWEEN:
            self._start(quiet=quiet)
        if not quiet:
            self.touch()

    def _start(self, *, quiet: bool) -> None:
        if not (self._saving or self._stopped):
            self._saving, self._saved, self._since = True, self._offset, 0.0
            self._tasks.spawn(self._run(quiet))

    async def _run(self, quiet: bool) -> None:
        try:
            if not (self._stopped or await self._save()):
                self.touch()
            elif quiet and not self._stopped:
                self._compress()
        finally:
            self._saving = False
