"""Observing 50 tmux panes: `python bench/observe.py`.

The agents are shell scripts with screen rules of their own, since 50 real ones would need 7 GB.
"""

import signal
import statistics
import subprocess
import time
from contextlib import ExitStack

import echo  # noqa: F401 (it puts the rig on the path)
import psutil

from byre.system import processes
from rig.byre import Byre, eventually
from rig.tmux import Tmux
from rig.world import World

PANES = 50
IDLE_FOR = 20.0
RULES = """version = 1
[[rules]]
id = "working"
activity = "working"
match = ["busy"]
[[rules]]
id = "idle"
activity = "idle"
match = ["ready"]
"""
TOY = "#!/bin/bash\necho ready\nwhile read -r word; do printf '\\e[H\\e[2J%s\\n' \"$word\"; done\n"


def idle_share(pids: list[int]) -> float:
    """In percent of a core, with the programs that these have run."""

    def spent() -> float:
        return sum(sum(psutil.Process(pid).cpu_times()[:4]) for pid in pids)

    before = spent()
    time.sleep(IDLE_FOR)
    return (spent() - before) / IDLE_FOR * 100


def crowd(stack: ExitStack, count: int) -> None:
    """Unrelated processes."""
    for _ in range(count):
        child = stack.enter_context(subprocess.Popen(["sleep", "150"]))
        stack.callback(child.kill)


def timed_ls(byre: Byre) -> float:
    time.sleep(0.3)
    began = time.perf_counter()
    byre.json("ls")
    return time.perf_counter() - began


def main() -> None:
    with World() as world, Byre(world) as byre, Tmux(world) as tmux, ExitStack() as stack:
        byre.configure('[agents.toy]\ncommand = "toy"\n')
        world.write("byre/screens/toy.toml", RULES)
        world.write("bin/toy", TOY).chmod(0o755)
        panes = [tmux("new-session", "-d", "-P", "-F", "#{pane_id}", "toy").strip() for _ in range(PANES)]
        byre.env["TMUX"] = tmux("display", "-p", "#{socket_path},#{pid},0").strip()
        server = int(byre.env["TMUX"].split(",")[1])
        eventually(lambda: [session["state"] for session in byre.json("ls")] == ["idle"] * PANES, byre.summary)
        delays = []
        for number, pane in enumerate(panes[:6]):
            for word, state in (("busy", "working"), ("ready", "idle")):
                time.sleep(number / 6)  # So that changes fall all over the polling period.
                began = time.perf_counter()
                tmux("send-keys", "-t", pane, word, "Enter")
                byre.wait(f"tmux:{pane}", state)
                delays.append(time.perf_counter() - began)
        print(f"a change shows after {statistics.median(delays):.2f} s (median), {max(delays):.2f} s (worst)")
        for more, total in ((300, 300), (2700, 3000)):
            crowd(stack, more)
            time.sleep(4)
            share = idle_share([byre.daemon_pid(), server])
            print(f"{PANES} idle panes, {total} unrelated processes: {share:.2f} % of a core, with tmux's own share")
        stack.close()
        print(f"ls: {statistics.median(timed_ls(byre) for _ in range(9)):.2f} s")
        stopped = processes.identify(server)
        processes.send_signal(stopped, signal.SIGSTOP)
        try:
            print(f"ls while tmux hangs: {max(timed_ls(byre) for _ in range(12)):.2f} s (worst)")
        finally:
            processes.send_signal(stopped, signal.SIGCONT)


if __name__ == "__main__":
    main()
