"""Daemons forked from a process that has done their imports, which are nine tenths of a start."""

import contextlib
import fcntl
import os
import subprocess
import sys
import time

from rig.byre import PATIENCE, Byre

_SOURCE = """
import os, signal, byre.daemon.service
from byre.daemon.__main__ import main
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(flush=True)
while os.read(0, 1):
    if not os.fork():
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(nowhere := os.open(os.devnull, os.O_RDONLY), 0)
        os.close(nowhere)
        main()
"""


class Nursery:
    def __init__(self, byre: Byre) -> None:
        self._byre = byre
        self._parent: subprocess.Popen | None = None

    @contextlib.contextmanager
    def succession(self):
        """Around the killing of a daemon. Clients take the folder's lock to mean that somebody starts the next."""
        if self._parent is None:
            env = {name: self._byre.env[name] for name in ("HOME", "BYRE_HOME", "PATH", "LANG", "SHELL", "PYTHONPATH")}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            self._parent = subprocess.Popen([sys.executable, "-Pc", _SOURCE], env=env, cwd="/", **pipes)
            self._parent.stdout.readline()
        folder = os.open(self._byre.home.state, os.O_RDONLY)
        try:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
            self._parent.stdin.write(b"x")
            soon(self._byre.daemon_pid)
        finally:
            os.close(folder)

    def close(self) -> None:
        """The next is forked from the package as it is then."""
        if parent := self._parent:
            self._parent = None
            parent.stdin.close()
            parent.wait()
            parent.stdout.close()


def soon(probe):
    """Like `eventually`, but quick enough to catch a daemon in its start."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, f"never happened: {probe}"
        time.sleep(0.003)
    return result
