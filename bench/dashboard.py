"""The dashboard with 200 sessions, beside an empty Textual app: `python bench/dashboard.py`."""

import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
from echo import Terminal, report, terminal

from byre.client.channel import origin
from rig.byre import COMMAND, Byre
from rig.world import World

SESSIONS = 200
STARTS = 7
REST = 15.0  # One round of every timer.
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static("painted")

Empty().run()
"""


@contextmanager
def painted(command: Sequence[str], marker: bytes, env: dict[str, str]) -> Iterator[tuple[Terminal, float]]:
    """With the seconds until the marker was drawn."""
    began = time.perf_counter()
    with terminal(command, env) as screen:
        if command[0] == COMMAND:
            screen.read_until(b"\x1b[c")  # It asks for the colours, and every terminal answers at once.
            os.write(screen.master, b"\x1b]10;rgb:ee/ee/ee\x07\x1b]11;rgb:11/11/11\x07\x1b[?62c")
        screen.read_until(marker)
        yield screen, time.perf_counter() - began


def share(screen: Terminal, processes: Sequence[psutil.Process], seconds: float) -> list[float]:
    """Of a core, in percent."""
    before, end = [sum(process.cpu_times()[:2]) for process in processes], time.monotonic() + seconds
    while time.monotonic() < end:
        screen.drain(0)
        time.sleep(0.02)
    return [(sum(one.cpu_times()[:2]) - old) / seconds * 100 for one, old in zip(processes, before, strict=True)]


def newest_child() -> psutil.Process:
    return max(psutil.Process().children(), key=psutil.Process.create_time)


def main() -> None:
    with World() as world, Byre(world) as byre:

        def start(number: int) -> None:
            folder = world.home / f"project-{number % 10}"
            folder.mkdir(exist_ok=True)
            command = ["sh", "-c", "seq 30; exec sh"]
            byre.call("sessions.new", args=command, name=f"task-{number}", cwd=str(folder), origin=origin(world.env))

        start(0)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(start, range(1, SESSIONS)))
        byre.call("sessions.wait", sessions=[session["id"] for session in byre.call("sessions.list")])
        # The dashboard's paint counts once it has the sessions in it.
        ours, theirs = ([COMMAND], b"task-0", world.env), ([sys.executable, "-c", EMPTY_APP], b"painted", world.env)
        times: tuple[list[float], list[float]] = ([], [])
        for _ in range(STARTS):
            for app, taken in zip((ours, theirs), times, strict=True):
                with painted(*app) as (_, seconds):
                    taken.append(seconds * 1000)
        report(f"first paint, {SESSIONS} sessions", *map(statistics.median, times), "ms", "empty Textual app", "≤ 1.5")

        with painted(*theirs) as (empty, _):
            peer = newest_child()
            with painted(*ours) as (screen, _):
                watched = [newest_child(), psutil.Process(byre.daemon_pid()), peer]
                screen.drain(1.5)
                empty.drain(0)
                dashboard, daemon, idle = share(screen, watched, REST)
                print(f"at rest: {dashboard:.2f} % of a core (target < 2); daemon {daemon:.2f}, empty app {idle:.2f}")
                byre.keys("task-0", "while sleep 0.02; do date +%N; done", "Enter")
                dashboard, daemon, _ = share(screen, watched, 5)
                print(f"previewing 50 lines a second: {dashboard:.1f} % of a core; daemon {daemon:.1f}")


if __name__ == "__main__":
    main()
