"""Writing to a descriptor without blocking the loop."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable

from byre.system.tasks import happens

_LONGEST_COPIED = 1 << 20


class WriteBuffer:
    """Writes at once what fits, and the rest when there is room. After an error it discards what it holds.

    With `merge=False` each piece gets a write of its own, so that a pipe takes a short one whole or not at all.
    """

    def __init__(self, descriptor: int | None, *, merge: bool = True) -> None:
        self.size = 0  # The bytes that wait.
        self.moved_at = 0.0  # When they began to wait, or some of them were last taken.
        self.on_drained: Callable[[], object] = lambda: None  # Never called from inside `write`.
        self.on_error: Callable[[], object] = lambda: None
        self._descriptor = descriptor
        self._merge = merge
        self._pieces: deque[bytearray | memoryview] = deque()
        self._loop = asyncio.get_running_loop()
        self._drained = asyncio.Event()

    def write(self, data: bytes) -> None:
        was_empty = not self.size
        taken = self._try(data) if was_empty else 0
        if taken == len(data):
            return
        rest = memoryview(data)[taken:]
        self.size += len(rest)
        if len(rest) > _LONGEST_COPIED:
            self._pieces.append(rest)
        elif self._merge and not was_empty and isinstance(last := self._pieces[-1], bytearray):
            last += rest
        else:
            self._pieces.append(bytearray(rest))
        if self._merge and not was_empty:
            self._flush()  # A terminal takes a few KiB at a time: once in each turn of the loop would not keep up.
        if was_empty:
            self.moved_at = time.monotonic()
            self._drained.clear()
            self.redirect(self._descriptor)

    def redirect(self, descriptor: int | None) -> None:
        """With None, it only holds what it is given. That must precede the closing of its descriptor."""
        if self._descriptor is not None:
            self._loop.remove_writer(self._descriptor)
        self._descriptor = descriptor
        if descriptor is not None and self.size:
            self._loop.add_writer(descriptor, self._on_writable)
        elif not self.size:
            self._drained.set()

    async def drain(self, within: float | None = None) -> None:
        if self.size:
            await happens(self._drained, within)

    def _try(self, data: bytes | bytearray | memoryview) -> int:
        """How many bytes were written, or discarded after an error."""
        try:
            return 0 if self._descriptor is None else os.write(self._descriptor, data)
        except BlockingIOError:
            return 0
        except OSError:
            self._loop.call_soon(self.on_error)
            return len(data)

    def _flush(self) -> None:
        while self._pieces:
            if count := self._try(piece := self._pieces[0]):
                self.moved_at = time.monotonic()
            self.size -= count
            if isinstance(piece, bytearray):
                del piece[:count]
            else:
                piece = self._pieces[0] = piece[count:]
            if piece:
                return
            self._pieces.popleft()

    def _on_writable(self) -> None:
        self._flush()
        if not self.size:
            self.redirect(self._descriptor)
            self.on_drained()
