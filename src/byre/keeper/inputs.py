"""What waits to be written to the program: in order, each piece once, and never blocking."""

import os
import time

from byre.keeper.lean import deque

_MOST_REPLIES = 1024  # A program that keeps asking without reading gets no more answers.


class Inputs:
    def __init__(self) -> None:
        self.taken = 0  # The number of the newest write.
        self._answered = 0  # The offset of the newest query answered.
        self._parts: deque[tuple[int, memoryview, int]] = deque()  # Pause, bytes, and the write that it completes.
        self._not_before: float | None = None

    def write(self, number: int, parts: list[tuple[int, bytes]]) -> None:
        if number > self.taken:
            self.taken = number
            self._parts += [(pause, memoryview(data), 0) for pause, data in parts]
            self._parts.append((0, memoryview(b""), number))

    def reply(self, offset: int, data: bytes) -> None:
        if offset > self._answered and len(self._parts) < _MOST_REPLIES:
            self._answered = offset
            self._parts.append((0, memoryview(data), 0))

    def delay(self) -> float | None:
        """Seconds until there is something to write, or None if nothing waits."""
        if not self._parts:
            return None
        return max(0.0, self._not_before - time.monotonic()) if self._not_before else 0.0

    def flush(self, descriptor: int) -> list[int]:
        """Write as much as fits, and return the numbers of the writes that this completed."""
        completed = []
        while self._parts and not self.delay():
            pause, data, number = self._parts.popleft()
            self._not_before = None
            if pause:
                self._not_before = time.monotonic() + pause / 1000
                self._parts.appendleft((0, data, number))
                continue
            try:
                count = os.write(descriptor, data[:65536]) if data else 0
            except BlockingIOError:
                count = 0
            except OSError:  # The program has closed its input.
                self._parts.clear()
                break
            if count < len(data):
                self._parts.appendleft((0, data[count:], number))
                break
            if number:
                completed.append(number)
        return completed
