"""One session's echo while others do something huge: `python bench/stalls.py [screen] [reply] [checkpoints]`."""

import math
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from echo import ECHOER, percentile, terminal
from peers import ByrePeer, attached

from rig import puppet
from rig.byre import COMMAND, Byre
from rig.world import World

PAUSE = 0.003
HUGE = (1000, 1000)
REPLY = 50_000_000
CHECKPOINTS, FILES = 10, 5000


def beside(byre: Byre, what: str, work: Callable[[], object]) -> None:
    """The typist has this process to itself, so `work` must leave anything heavy to another."""
    with attached(ByrePeer(byre), ECHOER) as user, ThreadPoolExecutor(1) as pool:
        quiet, times, done = user.echo_times(500), [], pool.submit(work)
        while not done.done():
            times += user.echo_times(10, PAUSE)
        done.result()
    # A stall delays every key that would have been typed during it, and not only the one that was.
    felt = [taken - missed * PAUSE for taken in times for missed in range(math.ceil(taken / PAUSE))]
    slow, usual = percentile(felt, 0.99) * 1e3, percentile(quiet, 0.99) * 1e3
    print(
        f"echo {what}: 99th percentile {slow:.1f} ms, {usual:.1f} ms without; the slowest of {len(times)} keys "
        f"{max(times) * 1e3:.0f} ms   target < 20",
        flush=True,
    )


def screen(byre: Byre) -> None:
    """A new colour every ten cells, twice a second. A driver and a watcher join, and a snapshot follows."""
    cols, rows = HUGE
    for number in (0, 1):
        words = "".join(f"\x1b[3{(n + number) % 7 + 1}mword {n:04} " for n in range(cols // 10))
        byre.world.write(f"frame{number}", "".join(f"\x1b[{y + 1}H{words}" for y in range(rows)))
    program = 'read go; for n in 0 1 0 1 0 1 0 1 0 1 0 1; do cat "$HOME/frame$n"; sleep 0.5; done; exec cat'
    session = byre.call("sessions.new", args=["sh", "-c", program], origin={"env": byre.env, "size": HUGE})["id"]

    def work() -> None:
        byre.keys(session, "Enter")
        with ExitStack() as stack:
            for role in ("--take", "--watch"):
                time.sleep(1)
                viewer = stack.enter_context(terminal([COMMAND, "attach", role, session], byre.env, HUGE))
                reader = subprocess.Popen(["cat"], stdin=viewer.master, stdout=subprocess.DEVNULL)
                stack.callback(reader.wait)
                stack.callback(reader.kill)
            time.sleep(12)
        time.sleep(8)

    beside(byre, "while a screen of 1000 × 1000 repaints", work)


def reply(byre: Byre) -> None:
    session = byre.new("pi", "--headless")
    path = byre.world.home / "reply"

    def work() -> None:
        with path.open("wb") as file:
            command = [COMMAND, "send", "--wait", session, f"go @@size:{REPLY}"]
            subprocess.run(command, env=byre.env, stdout=file, check=True)
        time.sleep(3)  # The database is pruned and backed up.

    beside(byre, "while a reply of 50 MB arrives", work)
    assert path.stat().st_size >= REPLY - 1
    with open(f"/proc/{byre.daemon_pid()}/status") as status:
        peak = int(status.read().partition("VmHWM:")[2].split()[0])
    print(f"  the daemon's peak memory: {peak * 1024 / 1e6:.0f} MB   target < 200", flush=True)


def checkpoints(byre: Byre) -> None:
    """Ten sessions each take three turns at once, in a checkout with 5,000 uncommitted files."""
    for number in range(FILES):
        byre.world.write(f"project/{number % 50}/{number}.txt", f"file {number}\n" * 100)
    sessions = [puppet.start(byre) for _ in range(CHECKPOINTS)]

    def work() -> None:
        threads = [threading.Thread(target=lambda s=s: [byre.ask(s, "line 10") for _ in range(3)]) for s in sessions]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    beside(byre, "while ten checkpoints are taken", work)
    assert all(len(byre.json("turns", session)) == 3 for session in sessions)


def main() -> None:
    for part in (screen, reply, checkpoints):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with World() as world, Byre(world) as byre:
                part(byre)


if __name__ == "__main__":
    main()
