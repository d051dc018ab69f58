"""byre beside tmux, in one run: `python bench/terminal.py [echo] [flood] [many]`."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psutil
from echo import COLS, ECHOER, ROWS, Terminal, percentile, report, terminal

from rig.byre import COMMAND, Byre, eventually
from rig.tmux import Tmux
from rig.world import World

SESSIONS, BYSTANDERS, REST = 100, 3000, 20


@contextmanager
def pair(byre: Byre, tmux: Tmux, program: Sequence[str]) -> Iterator[tuple[Terminal, Terminal]]:
    """The program under each, attached."""
    session = byre.json("new", "-d", "--", *program)["id"]
    tmux("new-session", "-d", "-s", session, "-x", str(COLS), "-y", str(ROWS), *program)
    with (
        terminal([COMMAND, "attach", session], byre.env) as ours,
        terminal(tmux.command("attach", "-t", session), byre.env) as theirs,
    ):
        for side in (ours, theirs):
            side.read_until(b"READY")
            side.drain(0.5)
        yield ours, theirs
    byre.run("close", session)


def echo(byre: Byre, tmux: Tmux) -> None:
    with pair(byre, tmux, ECHOER) as sides:
        times: tuple[list[float], list[float]] = ([], [])
        ours, theirs = times
        for _ in range(20):
            for side, found in zip(sides, times, strict=True):
                found += side.echo_times(100)
    report("key echo, median", statistics.median(ours) * 1e3, statistics.median(theirs) * 1e3, "ms", "tmux", "≤ 2")
    report(
        "key echo, 99th percentile", percentile(ours, 0.99) * 1e3, percentile(theirs, 0.99) * 1e3, "ms", "tmux", "none"
    )


def coloured_lines(count: int) -> str:
    return "".join(f"\x1b[3{n % 8}m{n:8}\x1b[0m compiling \x1b[1m{'module ' * 10}\x1b[0m ok\n" for n in range(count))


def flood(byre: Byre, tmux: Tmux) -> None:
    path = byre.world.write("flood", coloured_lines(400_000))
    size = path.stat().st_size
    with pair(byre, tmux, ["sh", "-c", f"echo READY; while read n; do cat {path}; echo DONE$n; done"]) as sides:
        rates: tuple[list[float], list[float]] = ([], [])
        ours, theirs = rates
        shown = []
        for number in range(3):
            for side, found in zip(sides, rates, strict=True):
                began = time.perf_counter()
                os.write(side.master, b"%d\r" % number)
                shown.append(side.read_until(b"DONE%d" % number) / size)
                found.append(size / 1e6 / (time.perf_counter() - began))
                side.drain(0.5)
    report("flood of coloured lines", statistics.median(ours), statistics.median(theirs), "MB/s", "tmux", "≥ 1")
    print(
        f"  bytes that reached the terminal, per byte printed: byre {min(shown[::2]):.2f}, tmux {min(shown[1::2]):.2f}"
    )


def seconds(command: Sequence[str], byre: Byre) -> float:
    began = time.perf_counter()
    subprocess.run(command, env=byre.env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def load(processes: Sequence[psutil.Process]) -> float:
    """Per cent of a core, over a rest."""
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(REST)
    return (sum(sum(process.cpu_times()[:2]) for process in processes) - before) / REST * 100


def many(byre: Byre, tmux: Tmux) -> None:
    program = ["sh", "-c", f"cat {byre.world.write('scrollback', coloured_lines(10_500))}; echo FULL; exec cat"]
    tmux("new-session", "-d", "cat")
    tmux("set", "-g", "history-limit", "10000")
    for _ in range(SESSIONS):
        byre.sees(byre.call("sessions.new", args=program, cwd="/", origin={"env": byre.env})["id"], "FULL")
        tmux("new-session", "-d", "-x", str(COLS), "-y", str(ROWS), *program)
    eventually(lambda: len(os.listdir(byre.home.checkpoints)) >= SESSIONS)
    time.sleep(10)  # Until the last screens are packed away.
    ours = [psutil.Process(pid) for pid in (byre.daemon_pid(), *byre.keepers())]
    server = psutil.Process(int(tmux("display", "-p", "#{pid}")))
    private = sum(process.memory_full_info().uss for process in ours) / SESSIONS / 1e6
    report("private memory a session", private, server.memory_full_info().uss / SESSIONS / 1e6, "MB", "tmux", "≤ 7 MB")
    pairs = [
        (seconds([COMMAND, "ls", "--json"], byre), seconds([sys.executable, "-c", "pass"], byre)) for _ in range(40)
    ]
    listing, bare = (statistics.median(side) * 1e3 for side in zip(*pairs, strict=True))
    report(f"ls --json, {SESSIONS} sessions", listing, bare, "ms", "python -c pass", "≤ 4")
    print(f"{SESSIONS} idle sessions: {load(ours):.2f} % of a core   target < 0.5")
    bystanders = [subprocess.Popen(["sleep", "300"]) for _ in range(BYSTANDERS)]
    try:
        print(f"  with {BYSTANDERS} other processes: {load(ours):.2f} % of a core   target < 0.5")
    finally:
        for bystander in bystanders:
            bystander.kill()
            bystander.wait()


def main() -> None:
    for part in (echo, flood, many):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with World() as world, Byre(world) as byre, Tmux(world) as tmux:
                part(byre, tmux)


if __name__ == "__main__":
    main()
