"""The daemon's event loop, which calls a lone reader straight from the wait.

A key wakes a daemon whose code has gone cold, and a whole turn of asyncio's loop then costs about 40 µs: more than
byre's own work on the key. uvloop saves only two thirds of that. A key on its way to a host wakes two daemons, and
with asyncio's own loop its echo misses the target in `docs/performance.md`.
"""

import asyncio
import logging
import os
import select
import selectors
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from byre.system.clock import clock
from byre.system.platform import PLATFORM

log = logging.getLogger(__name__)

_LONGEST_WAIT = 3600.0


class _SteadyLoop(asyncio.SelectorEventLoop):
    """Its timers do not count the time for which the daemon was frozen."""

    def time(self) -> float:
        return clock.elapsed()


if sys.platform == "linux" and PLATFORM.has_epoll:

    class _Selector(selectors.EpollSelector):
        def __init__(self) -> None:
            super().__init__()
            self.readers: dict[int, Callable[[], object]] = {}
            self.is_wanted = False  # The loop has been given something to do.
            # The same set of descriptors. What one sees and leaves unread, the other sees too.
            self._epoll = select.epoll.fromfd(os.dup(self.fileno()))

        def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
            left = _LONGEST_WAIT if timeout is None else timeout
            deadline, self.is_wanted = time.monotonic() + left, False
            while left > 0:
                ready = self._epoll.poll(left, 2)
                if len(ready) != 1 or ready[0][1] != select.EPOLLIN or not (read := self.readers.get(ready[0][0])):
                    break
                try:
                    read()
                except Exception:
                    log.exception("cannot read")
                if self.is_wanted:
                    return []
                left = deadline - time.monotonic()
            return super().select(0)

        def close(self) -> None:
            self._epoll.close()
            super().close()

    class Loop(_SteadyLoop):
        def __init__(self) -> None:
            self._waiter = _Selector()
            super().__init__(self._waiter)

        def add_reader(self, fd: Any, callback: Callable[..., object], *args: Any) -> None:  # type: ignore[override]
            super().add_reader(fd, callback, *args)
            self._waiter.readers[self._waiter.get_key(fd).fd] = partial(callback, *args) if args else callback

        def remove_reader(self, fd: Any) -> bool:
            if key := self._waiter.get_map().get(fd):
                self._waiter.readers.pop(key.fd, None)
            return super().remove_reader(fd)

        def call_soon(self, *args: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
            self._waiter.is_wanted = True
            return super().call_soon(*args, **options)

        def call_at(self, *args: Any, **options: Any) -> asyncio.TimerHandle:  # type: ignore[override]
            self._waiter.is_wanted = True
            return super().call_at(*args, **options)

else:
    Loop = _SteadyLoop  # type: ignore[misc, assignment]
