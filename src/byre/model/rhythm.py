"""Infers activity from the timing of output. It is the weakest evidence, but every program gives it."""

from msgspec import Struct

QUIET = 1.5  # This much silence ends a burst.
SETTLED = 4.0  # After this much silence, the end of the work is announced.
SHORTEST_WORK = 1.2
_LONGEST_STARTUP = 2.5  # A first burst is work only once it outlasts this.
_STARTUP_WINDOW = 10.0  # Output that begins later than this is not start-up output.
_ECHO = 0.5  # Output this soon after a key or a resize is an echo or a repaint.


class Rhythm(Struct, omit_defaults=True):
    started: float
    prodded: float = 0.0  # The time of the last key or resize.
    last_output: float = 0.0
    work_from: float = 0.0  # The current burst counts as work if it lasts until this time.

    def output(self, at: float) -> None:
        if self.prodded <= at < self.prodded + _ECHO:
            return
        if not self.last_output and not self.prodded and at < self.started + _STARTUP_WINDOW:
            self.work_from = at + _LONGEST_STARTUP
        elif at >= self.last_output + QUIET:
            self.work_from = at + SHORTEST_WORK
        self.last_output = at

    @property
    def quiet_from(self) -> float:
        return (self.last_output or self.started) + QUIET

    def is_working(self, now: float) -> bool:
        return 0 < self.work_from <= self.last_output and now < self.quiet_from
