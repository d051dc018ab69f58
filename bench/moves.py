"""A move to another account beside a restart, and the bytes of a move to a host: `python bench/moves.py`."""

import shlex
import statistics
import time
from pathlib import Path

from echo import report

from rig.accounts import second_account
from rig.byre import Byre
from rig.checkout import FIRST, Checkout
from rig.sshd import Machine, bridge_to
from rig.world import World

PAIRS = 7
# Random bytes cannot be compressed, and a small edit of a large file must not cost the whole file.
BASE = "head -c 3000000 /dev/urandom | base64 > large.txt"
WORK = "head -c {size} /dev/urandom > new.bin; echo more >> large.txt; echo 21 >> a.txt; git commit -qm work a.txt"


def account(agent: str) -> None:
    def until_idle(*words: str) -> float:
        began = time.perf_counter()
        byre.run(*words)
        byre.wait("it", "idle")
        return (time.perf_counter() - began) * 1000

    with World() as world, Byre(world) as byre:
        byre.configure(second_account(world, agent))
        byre.new(agent, "-n", "it")
        byre.ask("it", "go @@size:100000")
        names = [("work", agent)[number % 2] for number in range(PAIRS)]
        pairs = [(until_idle("switch", "it", "--agent", name), until_idle("restart", "it")) for name in names]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        report(f"{agent} to another account", ours, theirs, "ms", "restart", "≤ 1.3")


def host(size: int) -> None:
    with World() as world, Byre(world) as byre, Machine(world) as machine:
        far = machine.world
        project = Checkout(world.project, world.env).commit(f"{FIRST}; {BASE}")
        Checkout(far.project, far.env)(f"git pull -q {project.path} main")
        sent = world.home / "sent"
        byre.client.add_host("box", ["sh", "-c", f"tee {sent} | {shlex.join(bridge_to(far))}"])
        byre.new("claude", "-w", "-n", "it", "--headless", "--", "--allowedTools", "Bash")
        byre.ask("it", f"go @@run:{WORK.format(size=size)}")
        byre.run("sleep", "it")
        (transcript,) = Path(world.home, ".claude/projects").glob("*/*.jsonl")
        before = sent.stat().st_size
        byre.client.switch("it", host="box", cwd="project")
        ours, theirs = sent.stat().st_size - before, size + transcript.stat().st_size
        report(f"to a host, with {size:,} new bytes", ours / 1000, theirs / 1000, "KB", "changes and transcript", "≤ 2")


if __name__ == "__main__":
    for name in ("claude", "codex", "pi"):
        account(name)
    for count in (100, 5_000_000):
        host(count)
