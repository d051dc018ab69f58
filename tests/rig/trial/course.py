"""One trial from start to end. It adopts every orphan, so that whatever leaks is among its own descendants."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import psutil

import byre as package
from byre.system import processes
from byre.system.platform import PLATFORM
from rig.byre import Byre, eventually
from rig.trial.faults import Faults, install
from rig.trial.ledger import Ledger
from rig.trial.work import AGENTS, CLOCK, Work
from rig.world import World

_PRIVATE_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]
_MOUNT = ["mount", "-t", "tmpfs", "-o", "size=96m,mode=700", "none"]
_INSIDE = "BYRE_TRIAL_HAS_PRIVATE_MOUNTS"
_SETTLES_WITHIN = 20


def enter_private_mounts() -> bool:
    """Start this program again in a mount namespace of its own. False where the system allows none."""
    if _INSIDE in os.environ:
        return True
    with contextlib.suppress(FileNotFoundError):
        if subprocess.run([*_PRIVATE_MOUNTS, *_MOUNT, "/tmp"], capture_output=True).returncode == 0:
            os.execvpe("unshare", [*_PRIVATE_MOUNTS, sys.executable, *sys.argv], os.environ | {_INSIDE: "1"})
    return False


def run(seed: int, kills: int, until: float, *, own_disk: bool) -> Ledger:
    PLATFORM.adopt_orphans()
    with World() as world, contextlib.ExitStack() as stack:
        byre, ledger = Byre(world), Ledger(world.model)
        if own_disk:
            os.mkdir(byre.home.state)
            subprocess.run([*_MOUNT, byre.home.state], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", byre.home.state])
        stack.callback(_kill_descendants)
        install(world.home / "site", package.__version__)
        byre.env["PYTHONPATH"] = str(world.home / "site")
        work = Work(byre, ledger, seed)
        try:
            _course(
                byre, work, ledger, Faults(byre, work, ledger, own_disk=own_disk), random.Random(seed), kills, until
            )
        except Exception:
            ledger.require(False, traceback.format_exc())
        ledger.require("Traceback" not in byre.log(), "the daemon logged a traceback")
        if ledger.violations:
            print(byre.log()[-6000:], flush=True)
    return ledger


def _course(
    byre: Byre, work: Work, ledger: Ledger, faults: Faults, dice: random.Random, kills: int, until: float
) -> None:
    empty_daemon = _descriptors(byre.call("daemon.status")["pid"])
    if empty_daemon.count("byre.db") == 1:
        empty_daemon.append("byre.db")  # SQLite keeps that of a backup's connection for the next.
    empty_daemon += ["checkpoints.db", "checkpoints.db-shm", "checkpoints.db-wal"]  # Opened with the first turn.
    work.start()
    fresh_keepers = _keepers_descriptors(work)
    work.begin()
    rare = [faults.kill_keeper, faults.freeze_viewer, faults.fill_disk, faults.damage_database, faults.replace_package]
    common = [faults.kill_at_work] * 3 + [faults.kill_in_start] * 4 + [faults.kill_in_commit] * 3
    # Each rare fault comes once in a round, so that the shortest trial has them all.
    while ledger.counts["daemon kills"] < kills and not ledger.violations and time.monotonic() < until:
        round = (
            rare + common[::4] + dice.choices(common, k=min(190, max(0, kills - ledger.counts["daemon kills"] - 10)))
        )
        for fault in dice.sample(round, len(round)):
            fault(random.Random(dice.getrandbits(64)))
            work.check_alive(fault.__name__)
            ledger.read_model_log()
            _reap()
            if ledger.violations or time.monotonic() > until:
                break
        print(f"{time.strftime('%T')} {ledger.counts['daemon kills']} kills", flush=True)
    faults.nursery.close()
    work.finish()
    for name in AGENTS:
        work.ask(name)
    work.check_alive("the last turns")
    work.check_clock()
    ledger.judge_turns()

    def grown() -> dict[str, list[str]]:
        return {name: held for name, held in _keepers_descriptors(work).items() if len(held) > len(fresh_keepers[name])}

    for viewer in work.viewers:  # A keeper holds its driver's terminal.
        viewer.close()
    _none_left(ledger, "descriptors in keepers", grown)
    for session in byre.call("sessions.list"):
        byre.client.close(session["id"])
    daemon = byre.call("daemon.status")["pid"]
    _none_left(
        ledger, "descriptors in the daemon", lambda: len(held := _descriptors(daemon)) > len(empty_daemon) and held
    )
    _none_left(ledger, "run folders", lambda: os.listdir(byre.home.runs))
    byre.run("daemon", "stop")
    _none_left(ledger, "processes", lambda: [processes.argv(process.pid) for process in _descendants()])
    state = Path(byre.home.state)
    _none_left(ledger, "sockets", lambda: [p for p in state.rglob("*") if p.is_socket() and str(p) != byre.home.socket])
    _none_left(ledger, "half-written files", lambda: list(state.rglob("*.new*")))


def _none_left(ledger: Ledger, what: str, find) -> None:
    with contextlib.suppress(AssertionError):
        eventually(lambda: not find(), timeout=_SETTLES_WITHIN)
    ledger.require(not (left := find()), f"leaked {what}: {left}")


def _descriptors(pid: int) -> list[str]:
    held = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It was closed meanwhile.
            held.append(os.readlink(link).rpartition("/")[2])
    return sorted(held)


def _keepers_descriptors(work: Work) -> dict[str, list[str]]:
    return {name: _descriptors(psutil.Process(work.programs[name].pid).ppid()) for name in (*AGENTS, CLOCK)}


def _descendants() -> list:
    return processes.descendants(processes.identify(os.getpid()))


def _reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _kill_descendants() -> None:
    while family := _descendants():
        for process in family:
            processes.send_signal(process, signal.SIGKILL)
    _reap()
