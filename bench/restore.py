"""Restoring 16 real agents, beside starting their own resume commands all at once: `python bench/restore.py`."""

import os
import select
import shlex
import statistics
import time
from contextlib import ExitStack

from echo import COLS, ROWS, report, terminal

from byre.model.reports import StatusReport
from byre.system import processes
from byre.terminal.emulator import Emulator
from byre.terminal.sequences import SequenceFilter
from rig.byre import Byre, eventually
from rig.world import World

AGENTS = ("claude", "codex", "pi") * 5 + ("claude",)
PAIRS = 9  # The speed of a shared machine drifts by more than the difference that is measured.


def directly(byre: Byre, commands: list[str]) -> float:
    """Until each has reported that it is idle, on a terminal that answers its queries."""
    me = processes.identify(os.getpid())
    before = processes.descendants(me)
    with ExitStack() as stack:
        began, waiting = time.perf_counter(), {}
        for command in commands:
            script = (
                f"cd {shlex.quote(str(byre.world.project))}; exec {command.replace('codex ', 'codex --no-daemon ')}"
            )
            waiting[stack.enter_context(terminal(["sh", "-c", script], byre.env)).master] = (
                SequenceFilter(),
                Emulator(COLS, ROWS, 0),
            )
        screens = dict(waiting)
        while waiting:
            for master in select.select(list(screens), [], [])[0]:
                sifted = screens[master][0].feed(os.read(master, 1 << 16))
                os.write(master, screens[master][1].feed(sifted.parsed))
                if any(isinstance(mark, StatusReport) and mark.state == "idle" for mark in sifted.marks):
                    waiting.pop(master, None)
        took = time.perf_counter() - began
        started = [process for process in processes.descendants(me) if process not in before]
        for process in started:
            processes.send_signal(process, 9)
    eventually(lambda: not any(map(processes.is_alive, started)))
    return took


def through_byre(byre: Byre) -> float:
    """From a machine on which nothing runs, the daemon included."""
    began = time.perf_counter()
    results = byre.json("restore")
    took = time.perf_counter() - began
    assert [(result["action"], result["session"]["state"]) for result in results] == [("resumed", "idle")] * len(AGENTS)
    byre.power_off()
    return took


def main() -> None:
    with World() as world, Byre(world) as byre:
        commands = []
        for agent in AGENTS:
            session = byre.new(agent)
            byre.ask(session, "hello")
            commands.append(byre.show(session)["resume_command"])
        byre.power_off()
        pairs = [(through_byre(byre), directly(byre, commands)) for _ in range(PAIRS)]
    print("each pair:", *(f"{ours / theirs:.2f}" for ours, theirs in pairs))
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    report(f"restoring {len(AGENTS)} agents", ours, theirs, "s", "direct", "≤ 1.25")


if __name__ == "__main__":
    main()
