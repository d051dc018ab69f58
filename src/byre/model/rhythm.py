"""The weakest evidence, but any program gives it: output is work, and quiet ends it."""

from msgspec import Struct

QUIET = 1.5  # This much silence ends a burst.
SETTLED = 4.0  # This much, and its ending is announced.
SHORTEST_WORK = 1.2
_LONGEST_START_UP = 2.5  # A first burst is work only once it outlasts this.
_START_UP_WINDOW = 10.0  # Output that begins later is no start-up.
_ECHO = 0.5  # Output this soon after a key or a resize only answers it.


class Rhythm(Struct, omit_defaults=True):
    started: float
    prodded: float = 0.0  # The last key or resize.
    last_output: float = 0.0
    work_from: float = 0.0  # The current burst is work if it lasts until then.

    def output(self, at: float) -> None:
        if self.prodded <= at < self.prodded + _ECHO:
            return
        if not self.last_output and not self.prodded and at < self.started + _START_UP_WINDOW:
            self.work_from = at + _LONGEST_START_UP
        elif at >= self.last_output + QUIET:
            self.work_from = at + SHORTEST_WORK
        self.last_output = at

    @property
    def quiet_from(self) -> float:
        return (self.last_output or self.started) + QUIET

    def is_working(self, now: float) -> bool:
        return 0 < self.work_from <= self.last_output and now < self.quiet_from
