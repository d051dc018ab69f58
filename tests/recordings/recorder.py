"""Runs one program in a terminal and records what passes."""

import codecs
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from collections.abc import Callable

import psutil

from byre.terminal.emulator import Emulator
from byre.terminal.sequences import SequenceFilter
from recordings.cast import Event, Truth
from rig.world import World

_TIMEOUT = 45
_SAME_WRITE = 0.004  # A PTY hands one write over in pieces; those that come within this many seconds are one event.


class Recorder:
    def __init__(self, world: World, argv: list[str], cols: int, rows: int) -> None:
        self.events: list[Event] = []
        self._sequences, self._emulator = SequenceFilter(), Emulator(cols, rows, 0)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._terminal, far_end = os.openpty()
        fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))
        self._began = time.monotonic()
        self._process = subprocess.Popen(
            argv, cwd=world.project, env=world.env, preexec_fn=lambda: os.login_tty(far_end)
        )
        self.pid = self._process.pid
        os.close(far_end)

    def close(self) -> None:
        program = psutil.Process(self._process.pid)
        for process in [*program.children(recursive=True), program]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        os.close(self._terminal)
        self._emulator.close()

    @property
    def lines(self) -> list[str]:
        return self._emulator.view().lines

    def count(self, text: str) -> int:
        """How often the text is on the screen. Blanks are ignored, since a narrow screen wraps anywhere."""
        return "".join("".join(self.lines).split()).count("".join(text.split()))

    def press(self, keys: str) -> None:
        self._note("i", keys)
        os.write(self._terminal, keys.encode())
        self.watch(0.3)

    def type(self, text: str) -> None:
        """Returns once the text shows. The first character goes alone, or Gemini takes a later ? for its help key."""
        before = self.count(text)
        self.press(text[0])
        self.press(text[1:])
        self.wait(lambda: self.count(text) > before, f"echo of {text!r}")

    def mark(self, activity: str, draft: str | None = None, block: str | None = None) -> None:
        self._note("m", Truth(activity, draft, block).label)

    def wait(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {what} within {_TIMEOUT} s; the screen is:\n" + "\n".join(self.lines))
            self._read(0.05)

    def wait_for(self, text: str) -> None:
        self.wait(lambda: self.count(text), repr(text))

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def settle(self, quiet: float = 1, longest: float = 6) -> None:
        """Read until the text stands still. A blinking dot never does, hence `longest`."""
        lines = self.lines
        began = changed = time.monotonic()
        while (now := time.monotonic()) < min(changed + quiet, began + longest):
            if self._read(0.05) and lines != (lines := self.lines):
                changed = now

    def _read(self, timeout: float) -> bool:
        data = b""
        while len(data) < 65536 and select.select([self._terminal], [], [], _SAME_WRITE if data else timeout)[0]:
            piece = b""
            with contextlib.suppress(OSError):  # Linux gives EIO at the end, macOS an empty read.
                piece = os.read(self._terminal, 65536)
            if not piece:
                raise EOFError("the program ended; the screen is:\n" + "\n".join(self.lines))
            os.write(self._terminal, self._emulator.feed(self._sequences.feed(piece).parsed))
            data += piece
        if data:
            self._note("o", self._decode(data))
        return bool(data)

    def _note(self, kind: str, data: str) -> None:
        self.events.append(Event(round(time.monotonic() - self._began, 3), kind, data))
