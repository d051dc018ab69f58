"""A user's terminal, as a PTY that is read as fast as it fills, and the time that a key takes to come back."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

COLS, ROWS = 120, 40
# Prints READY and then hands every byte back.
ECHOER = ["sh", "-c", "stty raw -echo; echo READY; exec cat"]


class Terminal:
    def __init__(self, master: int) -> None:
        self.master = master

    def read_until(self, marker: bytes) -> int:
        """How many bytes came."""
        seen, count = b"", 0
        while marker not in seen:
            if not select.select([self.master], [], [], 120)[0]:
                raise TimeoutError(f"{marker!r} never came")
            data = os.read(self.master, 1 << 16)
            seen, count = seen[-len(marker) :] + data, count + len(data)
        return count

    def drain(self, quiet: float) -> None:
        while select.select([self.master], [], [], quiet)[0]:
            os.read(self.master, 1 << 16)

    def echo_times(self, count: int, pause: float = 0.003) -> list[float]:
        """Seconds for each of `count` keys, typed `pause` apart, with ECHOER running."""
        times = []
        for _ in range(count):
            self.drain(pause)
            began = time.perf_counter()
            os.write(self.master, b"~")
            self.read_until(b"~")
            times.append(time.perf_counter() - began)
        return times


@contextmanager
def terminal(
    command: Sequence[str], env: Mapping[str, str], size: tuple[int, int] = (COLS, ROWS)
) -> Iterator[Terminal]:
    master, slave = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
    child = subprocess.Popen(
        command, env=env, cwd=env["HOME"], preexec_fn=lambda: os.login_tty(slave), pass_fds=[slave]
    )
    os.close(slave)
    try:
        yield Terminal(master)
    finally:
        os.close(master)
        child.terminate()
        child.wait()


def coloured_lines(count: int) -> str:
    return "".join(f"\x1b[3{n % 8}m{n:8}\x1b[0m compiling \x1b[1m{'module ' * 10}\x1b[0m ok\n" for n in range(count))


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def report(what: str, ours: float, theirs: float, unit: str, peer: str, target: str) -> None:
    print(
        f"{what:44} {ours:9.3f} {unit:5} {peer} {theirs:9.3f}   ratio {ours / theirs:5.2f}   target {target}",
        flush=True,
    )
