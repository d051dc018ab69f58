"""The parts of `terminal.py` in which nobody types: many sessions, and how soon a report is heard."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

import psutil
from echo import coloured_lines, percentile, report
from peers import ByrePeer, TmuxPeer

from byre.client import channel
from rig.byre import COMMAND, Byre, eventually

SESSIONS, BYSTANDERS, REST = 100, 3000, 20


def _seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _run(byre: Byre, *command: str) -> float:
    return _seconds(lambda: subprocess.run(command, env=byre.env, stdout=subprocess.DEVNULL, check=True))


def _start(byre: Byre) -> float:
    """From a killed daemon to a list of sessions whose states are current."""

    def once() -> float:
        byre.kill_daemon()
        return _run(byre, COMMAND, "ls", "--json")

    byre.run("ls")
    return statistics.median(once() for _ in range(5))


def _processes(byre: Byre) -> list[psutil.Process]:
    return [psutil.Process(pid) for pid in (byre.daemon_pid(), *byre.keepers())]


def _megabytes(processes: Sequence[psutil.Process]) -> float:
    return sum(process.memory_full_info().uss for process in processes) / 1e6


def share_of_a_core(processes: Sequence[psutil.Process]) -> float:
    """Per cent of a core, over a rest."""
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(REST)
    return (sum(sum(process.cpu_times()[:2]) for process in processes) - before) / REST * 100


def _fill(ours: ByrePeer, count: int) -> list[str]:
    """So many more sessions with a full scrollback, checkpointed and packed away."""
    byre, path = ours.byre, ours.world.write("scrollback", coloured_lines(10_500))
    program = ["sh", "-c", f"cat {path}; echo FULL; exec cat"]
    for _ in range(count):
        byre.sees(ours.start(program), "FULL")
    total = len(byre.call("sessions.list"))
    eventually(lambda: len(os.listdir(byre.home.screen_snapshots)) >= total)
    time.sleep(5)
    return program


def reports(sides: Sequence[ByrePeer]) -> None:
    """From a program's write of OSC 7501 to the answer of a `wait` that was already open."""
    byre, pipe = sides[0].byre, sides[0].world.home / "reports"
    os.mkfifo(pipe)
    session, times = sides[0].start(["cat", str(pipe)]), []
    with open(pipe, "wb", buffering=0) as program:
        for state in ("working", "blocked", "working", "idle") * 250:
            waiting = channel.Channel(channel.connect(byre.env))
            waiting.send(channel.request("sessions.wait", {"sessions": [session], "until": [state]}))
            time.sleep(0.01)
            began = time.perf_counter()
            program.write(f"\x1b]7501;state={state}\x1b\\".encode())
            assert channel.result_of(next(waiting.messages()))[0]["state"] == state
            times.append((time.perf_counter() - began) * 1e3)
    median, worst = statistics.median(times), percentile(times, 0.99)
    print(f"a report to a waiting client: {median:.1f} ms; 99th percentile {worst:.1f} ms   target < 20", flush=True)


def many(sides: tuple[ByrePeer, TmuxPeer]) -> None:
    byre, tmux = sides[0].byre, sides[1]
    empty = _start(byre)
    program = _fill(sides[0], SESSIONS)
    for _ in range(SESSIONS):
        tmux.start(program)
    time.sleep(5)
    ours, server = _processes(byre), psutil.Process(int(tmux.tmux("display", "-p", "#{pid}")))
    private, theirs = _megabytes(ours) / SESSIONS, _megabytes([server]) / SESSIONS
    report("private memory a session", private, theirs, "MB", "tmux", "≤ 7 MB")
    pairs = [(_run(byre, COMMAND, "ls", "--json"), _run(byre, sys.executable, "-c", "pass")) for _ in range(40)]
    listing, bare = (statistics.median(side) * 1e3 for side in zip(*pairs, strict=True))
    report(f"ls --json, {SESSIONS} sessions", listing, bare, "ms", "python -c pass", "≤ 2.2")
    print(f"{SESSIONS} idle sessions: {share_of_a_core(ours):.2f} % of a core   target < 0.5")
    bystanders = [subprocess.Popen(["sleep", "300"]) for _ in range(BYSTANDERS)]
    try:
        print(f"  with {BYSTANDERS} other processes: {share_of_a_core(ours):.2f} % of a core   target < 0.5")
    finally:
        for bystander in bystanders:
            bystander.kill()
            bystander.wait()
    report(f"daemon restart, {SESSIONS} full screens", _start(byre), empty, "s", "empty", "≤ 3")


def scale(sides: Sequence[ByrePeer]) -> None:
    ours, byre = sides[0], sides[0].byre
    figures, starting = [], 0.0
    for more in (50, 450):
        starting += _seconds(lambda more=more: _fill(ours, more)) - 5
        listing = statistics.median(_seconds(lambda: byre.call("sessions.list")) for _ in range(40))
        figures.append((starting, _megabytes(_processes(byre)), listing * 1e3, _start(byre)))
    measures = ("starting and filling", "s"), ("private memory", "MB"), ("listing", "ms"), ("daemon restart", "s")
    for (what, unit), few, lots in zip(measures, *figures, strict=True):
        report(f"500 sessions: {what}", lots, few, unit, "50", "≤ 10")
