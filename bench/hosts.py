"""Hosts over a real sshd on loopback, beside their peers: `python bench/hosts.py [echo] [listing] [crowd]`."""

import shlex
import statistics
import subprocess
import sys
import time

import psutil
from crowd import share_of_a_core
from echo import COLS, ECHOER, ROWS, percentile, report, terminal

from rig.byre import COMMAND, Byre, eventually
from rig.sshd import Machine
from rig.tmux import Tmux
from rig.world import World

HOSTS, FROZEN, SESSIONS = 10, 3, 3
CROWD_SESSIONS = 100


def echo(byre: Byre, machine: Machine) -> None:
    machine.sshd.admit(byre.world, "box")
    byre.client.add_host("box")
    session = byre.call("sessions.new", args=ECHOER, host="box")["id"]
    with Tmux(machine.world) as tmux:
        tmux("new-session", "-d", "-s", "peer", "-x", str(COLS), "-y", str(ROWS), *ECHOER)
        with (
            terminal([COMMAND, "attach", session], byre.env) as ours,
            terminal(
                ["ssh", "-t", "-enone", "box", shlex.join(tmux.command("attach", "-t", "peer"))], byre.env
            ) as theirs,
        ):
            times: tuple[list[float], list[float]] = ([], [])
            for side in (ours, theirs):
                side.read_until(b"READY")
                side.drain(0.5)
            for _ in range(20):
                for side, found in zip((ours, theirs), times, strict=True):
                    found += side.echo_times(100)
    for what, share, target in (("median", 0.5, "≤ 1.3"), ("99th percentile", 0.99, "none")):
        mine, peer = (percentile(side, share) * 1e3 for side in times)
        report(f"key echo on a host, {what}", mine, peer, "ms", "ssh -t tmux attach", target)


def seconds(byre: Byre, *words: str) -> float:
    began = time.perf_counter()
    subprocess.run([COMMAND, *words], env=byre.env, capture_output=True, check=True)
    return time.perf_counter() - began


def listing(byre: Byre, machine: Machine) -> None:
    """The hosts are ten links to one machine. The peer has no host, and as many sessions of its own."""
    for _ in range(SESSIONS):
        machine.byre.command("exec cat")
    for number in range(HOSTS):
        machine.sshd.admit(byre.world, f"box{number}")
        byre.client.add_host(f"box{number}")
        if number + 1 == FROZEN:
            frozen = machine.sshd.logins()
    with World(byre.world.model) as world, Byre(world) as alone:
        for _ in range(HOSTS * SESSIONS):
            alone.call("sessions.new", args=["cat"], origin={"env": world.env})
        machine.sshd.freeze(frozen)
        eventually(lambda: sum(host.state == "slow" for host in byre.client.hosts()) == FROZEN)
        for words, count in ((["ls", "--json"], 40), (["ls"], 20)):
            pairs = [(seconds(byre, *words), seconds(alone, *words)) for _ in range(count)]
            mine, peer = (statistics.median(side) * 1e3 for side in zip(*pairs, strict=True))
            report(f"{' '.join(words)}, {HOSTS} hosts, {FROZEN} frozen", mine, peer, "ms", "no hosts", "about 1")
        assert len(byre.client.sessions()) == HOSTS * SESSIONS


def crowd(byre: Byre, machine: Machine) -> None:
    """Every link leads to one machine, whose sessions are left by commands that have failed and so stay listed."""
    for _ in range(CROWD_SESSIONS):
        machine.byre.call("sessions.new", args=["false"], origin={"env": machine.world.env})
    figures = []
    for count in (5, 50):
        for number in range(len(byre.client.hosts()), count):
            machine.sshd.admit(byre.world, f"box{number}")
            byre.client.add_host(f"box{number}")
        eventually(lambda count=count: len(byre.call("sessions.list")) == count * CROWD_SESSIONS)
        figures.append([statistics.median(seconds(byre, "ls", *more) for _ in range(9)) for more in ([], ["--json"])])
    for what, few, lots in zip(("ls", "ls --json"), *figures, strict=True):
        report(f"{what}, 50 hosts of {CROWD_SESSIONS} sessions", lots * 1e3, few * 1e3, "ms", "5 hosts", "≤ 10")
    time.sleep(5)
    print(f"the idle daemon: {share_of_a_core([psutil.Process(byre.daemon_pid())]):.2f} % of a core   target < 1")


def main() -> None:
    for part in (echo, listing, crowd):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with World() as world, Byre(world) as byre, Machine(world) as machine:
                part(byre, machine)


if __name__ == "__main__":
    main()
