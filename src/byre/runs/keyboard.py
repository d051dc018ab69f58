"""The driver's keys, written straight to the terminal: going through the keeper would slow every echo."""

import os
import signal
import termios
import time
from contextlib import suppress

from byre.system.write_buffer import WriteBuffer

_BACKLOG = 1 << 16
_MOST_WAITING = 16 << 20  # For a program that is stuck. What is typed beyond this is dropped.
STUCK_AFTER = 2.0


class Keyboard:
    def __init__(self) -> None:
        self.waiting = WriteBuffer(None)
        self._terminal: int | None = None
        self._paused = False

    @property
    def is_congested(self) -> bool:
        """Not if the program is stuck: keys must then still be read, or the user could not detach."""
        return self.waiting.size > _BACKLOG and time.monotonic() - self.waiting.moved_at < STUCK_AFTER

    @property
    def foreground(self) -> int:
        """The process group that has the terminal, or 0."""
        with suppress(OSError):
            if self._terminal is not None:
                return os.tcgetpgrp(self._terminal)
        return 0

    @property
    def in_line_mode(self) -> bool:
        with suppress(termios.error):
            if self._terminal is not None:
                return bool(termios.tcgetattr(self._terminal)[3] & termios.ICANON)
        return True

    def continue_foreground(self) -> None:
        """What a shell's `fg` does."""
        with suppress(OSError):
            if (group := self.foreground) > 1:
                os.killpg(group, signal.SIGCONT)

    def set_terminal(self, terminal: int | None) -> None:
        old, self._terminal = self._terminal, terminal
        self.pause(self._paused)
        if old is not None:
            os.close(old)

    def pause(self, paused: bool) -> None:
        """Keys wait while the keeper writes a message, so that none lands inside it."""
        self._paused = paused
        self.waiting.redirect(None if paused else self._terminal)

    def type(self, data: bytes) -> None:
        if self.waiting.size < _MOST_WAITING:
            self.waiting.write(data)
