"""Every stated limit under caps on memory and time: `python bench/limits.py [NAME…]`. See docs/testing.md."""

import contextlib
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from byre.client import channel
from byre.system import processes, sockets
from rig import limits
from rig.byre import Byre
from rig.world import World

MOST_MEMORY = 768 << 20  # Of the daemon, which is killed past it.
MOST_TIME = 300  # For one limit.
SLOWEST_REFUSAL = SLOWEST_ANSWER = 5.0


class Bystander(threading.Thread):
    """Reads another session all the while, and watches the daemon's memory. It never starts a daemon."""

    def __init__(self, byre: Byre) -> None:
        super().__init__(daemon=True)
        self._byre = byre
        self._session = byre.command("echo untouched; read")
        self._process = processes.identify(byre.show(self._session)["pid"])
        self._stopping = threading.Event()
        self._served_by = None
        self.peak, self.slowest = 0, 0.0

    def run(self) -> None:
        while not self._stopping.wait(0.05):
            with contextlib.suppress(channel.Severed, OSError, IndexError):
                self._look()

    def _look(self) -> None:
        if not (sock := channel.try_connect(self._byre.home)):
            return
        with contextlib.closing(sock):
            daemon, line, began = processes.identify(sockets.peer_pid(sock)), channel.Channel(sock), time.monotonic()
            line.send(channel.request("sessions.read", {"session": self._session}))
            while not line.receive():
                pass
        if daemon == self._served_by:  # The first answer of a daemon includes its start.
            self.slowest = max(self.slowest, time.monotonic() - began)
        if daemon:
            self._served_by, status = daemon, Path(f"/proc/{daemon.pid}/status").read_text()
            self.peak = max(self.peak, int(status.partition("VmHWM:")[2].split()[0]) << 10)
            if self.peak > MOST_MEMORY:
                processes.send_signal(daemon, signal.SIGKILL)

    def finish(self) -> None:
        self._stopping.set()
        self.join()
        self._look()
        assert processes.is_alive(self._process), "another session died"
        assert self._byre.read(self._session) == "untouched"
        assert "Traceback" not in self._byre.log(), self._byre.log()
        assert self.peak <= MOST_MEMORY, f"the daemon grew to {self.peak >> 20} MiB"
        assert self.slowest <= SLOWEST_ANSWER, f"another session waited {self.slowest:.1f} s"


def _time_is_up(*_: object) -> None:
    raise TimeoutError(f"it took over {MOST_TIME} s")


def holds(limit: Callable[[Byre], None]) -> bool:
    limits.refusal_times.clear()
    with World() as world, Byre(world) as byre:
        bystander, began, held = Bystander(byre), time.monotonic(), True
        bystander.start()
        signal.alarm(MOST_TIME)
        try:
            try:
                limit(byre)
            finally:
                signal.alarm(0)
                bystander.finish()
            assert max(limits.refusal_times, default=0) <= SLOWEST_REFUSAL, "a refusal was slow"
        except Exception:
            print(traceback.format_exc()[-2000:])
            held = False
        refusal = f"{max(limits.refusal_times) * 1e3:.0f} ms" if limits.refusal_times else ""
        figures = f"{time.monotonic() - began:6.1f} s{bystander.peak >> 20:6} MiB{bystander.slowest * 1e3:8.0f} ms"
        print(f"{limit.__name__:20}{'holds' if held else 'FAILS':6}{figures}{refusal:>10}", flush=True)
    return held


def main() -> int:
    known = {limit.__name__: limit for limit in limits.ALL}
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"there is no {unknown.pop()}; choose from {', '.join(known)}")
    signal.signal(signal.SIGALRM, _time_is_up)
    print(f"{'':26}{'time':>8}{'daemon':>10}{'bystander':>11}{'refusal':>10}")
    held = [holds(known[name]) for name in sys.argv[1:] or known]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
