"""`byre attach` on a terminal that only keeps what it is sent, and that can stop reading."""

import contextlib
import os
import select
import signal
import subprocess
import termios
import threading

from byre.system import processes
from rig.byre import COMMAND, Byre


class Viewer:
    def __init__(self, byre: Byre, *words: str, size: tuple[int, int] = (100, 30)) -> None:
        self.words = words
        self.shown = b""  # The end of it.
        self.received = 0
        self._terminal, theirs = os.openpty()
        termios.tcsetwinsize(theirs, size[::-1])
        ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        self._child = subprocess.Popen([COMMAND, "attach", *words], env=byre.env, start_new_session=True, **ends)
        os.close(theirs)
        self._process = processes.identify(self._child.pid)
        self._reading, self._closed = threading.Event(), False
        self._reading.set()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while self._reading.wait() and not self._closed:
                if select.select([self._terminal], [], [], 0.2)[0] and (data := os.read(self._terminal, 1 << 16)):
                    self.shown, self.received = (self.shown + data)[-(1 << 16) :], self.received + len(data)

    @property
    def is_attached(self) -> bool:
        return processes.is_alive(self._process)

    def freeze(self) -> None:
        self._reading.clear()
        processes.send_signal(self._process, signal.SIGSTOP)

    def thaw(self) -> None:
        processes.send_signal(self._process, signal.SIGCONT)
        self._reading.set()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            processes.send_signal(self._process, signal.SIGKILL)
            self._child.wait()
            self._reading.set()
            self._reader.join()
            os.close(self._terminal)
