"""The driver's keys, written straight to the terminal: going through the keeper would slow every echo."""

import asyncio
import os
import signal
import termios
import time
from collections.abc import Callable, Collection
from contextlib import suppress

_BACKLOG = 1 << 16
_MOST_WAITING = 16 << 20  # For a program that is stuck. What is typed beyond this is dropped.
STUCK_AFTER = 2.0


class Keyboard:
    def __init__(self, messages: Collection[int]) -> None:
        """`messages` are those that the keeper is writing, into the middle of which no key may fall."""
        self._messages = messages
        self._terminal: int | None = None
        self._waiting = bytearray()
        self._watching = False
        self._moved_at = 0.0
        self.on_drained: Callable[[], None] = lambda: None

    @property
    def is_full(self) -> bool:
        return len(self._waiting) > _BACKLOG

    @property
    def is_stuck(self) -> bool:
        return self.is_full and time.monotonic() - self._moved_at > STUCK_AFTER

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

    def plug(self, terminal: int | None) -> None:
        if self._terminal is not None:
            self._watch(False)
            os.close(self._terminal)
        self._terminal = terminal
        self.flush()

    def type(self, data: bytes) -> None:
        if not self._waiting and self._terminal is not None and not self._messages:
            try:  # noqa: SIM105  # `suppress` would show in the echo.
                data = data[os.write(self._terminal, data) :]
            except OSError:
                pass
            if not data:
                return
            self._moved_at = time.monotonic()
        if len(self._waiting) < _MOST_WAITING:
            self._waiting += data
        self.flush()

    def flush(self) -> None:
        if self._terminal is None or not self._waiting or self._messages:
            self._watch(False)
            return
        was_full = self.is_full
        try:
            del self._waiting[: os.write(self._terminal, self._waiting)]
            self._moved_at = time.monotonic()
        except BlockingIOError:
            pass
        except OSError:
            self._waiting.clear()
        self._watch(bool(self._waiting))
        if was_full and not self.is_full:
            self.on_drained()

    def _watch(self, wanted: bool) -> None:
        if wanted != self._watching and self._terminal is not None:
            self._watching = wanted
            if wanted:
                asyncio.get_running_loop().add_writer(self._terminal, self.flush)
            else:
                asyncio.get_running_loop().remove_writer(self._terminal)
