"""Time for timeouts and orderings, which neither a suspend nor a correction of the machine's clock affects.

Steady time counts seconds as the wall clock does, and begins equal to it, but never jumps. What people are shown stays
in wall time. A stamp from a keeper or a transcript is converted before it is compared.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable

from msgspec import Struct

TICK = 0.5
_LONGEST_STEP = 0.75  # Between two ticks. For the rest of a longer gap, the process was frozen.
_TOLERANCE = 0.05
_MOST_JUMPS = 256


class Setting(Struct, frozen=True):
    """What the next daemon needs in order to go on with the same steady time."""

    boot: str
    ahead_of_monotonic: float
    ahead_of_wall: float


class Clock:
    def __init__(self, wall: Callable[[], float] = time.time, monotonic: Callable[[], float] = time.monotonic) -> None:
        self.wall, self._monotonic = wall, monotonic
        self._lock = threading.Lock()
        self._tick = (monotonic(), 0.0, math.inf)  # The last tick's time, `elapsed` then, and the step limit.
        self._start = self._latest = wall()
        self._offsets = deque([(-math.inf, 0.0)], _MOST_JUMPS)  # Pairs: a steady time, and its lead on wall time.
        self.on_jump: Callable[[], object] = lambda: None

    def elapsed(self) -> float:
        """Seconds for which this process has been able to run."""
        ticked, elapsed, longest = self._tick
        return elapsed + min(self._monotonic() - ticked, longest)

    def tick(self) -> None:
        """Once called, it must be called every TICK seconds: time stands still while it is overdue."""
        self._tick = (self._monotonic(), self.elapsed(), _LONGEST_STEP)
        self.now()

    def now(self) -> float:
        with self._lock:
            wall, steady, (began, offset) = self.wall(), self._start + self.elapsed(), self._offsets[-1]
            if jumped := abs(wall + offset - steady) > _TOLERANCE:
                if began == self._latest:
                    self._offsets.pop()
                self._offsets.append((self._latest, offset := steady - wall))
            self._latest = now = max(self._latest, wall + offset)
        if jumped:
            self.on_jump()
        return now

    def from_wall(self, stamp: float) -> float:
        """When the wall clock last showed this. A stamp from inside a gap gives the time at which the gap began."""
        now = limit = self.now()
        with self._lock:
            for began, offset in reversed(self._offsets):
                if stamp + offset < began:
                    limit = began
                elif stamp + offset <= now + _TOLERANCE:
                    break
        return min(stamp + offset, limit)

    def to_wall(self, at: float) -> float:
        return at - self._offsets[-1][1]

    def setting(self, boot: str) -> Setting:
        return Setting(boot, self.now() - self._monotonic(), self._offsets[-1][1])

    def resume(self, setting: Setting, boot: str) -> None:
        """Call before any time is taken. The time for which there was no daemon counts."""
        by_wall = self.wall() + setting.ahead_of_wall
        now = self._monotonic() + setting.ahead_of_monotonic if boot == setting.boot else by_wall
        with self._lock:
            self._start, self._latest = now - self.elapsed(), now
            self._offsets = deque([(-math.inf, setting.ahead_of_wall)], _MOST_JUMPS)


clock = Clock()
