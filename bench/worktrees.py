"""Worktrees of a repository with 50,000 files, beside git alone: `python bench/worktrees.py`."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from echo import report

from rig.byre import Byre, eventually
from rig.checkout import Checkout
from rig.world import World

FILES, WORKTREES, ROUNDS, IDLE = 50_000, 30, 5, 5.0
WAITING = ("--", "sleep", "600")


def generate(project: Checkout) -> None:
    stream = ["commit refs/heads/main\ncommitter T <t@example.com> 1700000000 +0000\ndata 5\nfirst\n"]
    for number in range(FILES):
        text = f"value = {number}\n"
        stream.append(f"M 644 inline p{number // 2500}/m{number // 50}/f{number}.py\ndata {len(text)}\n{text}")
    given = "".join(stream).encode()
    subprocess.run(["git", "fast-import", "--quiet"], input=given, cwd=project.path, env=project.env, check=True)
    project("git reset -q --hard")


def timed(action: Callable[..., object], *words: object, **options: object) -> float:
    began = time.perf_counter()
    action(*words, **options)
    return time.perf_counter() - began


def starting(byre: Byre, project: Checkout) -> None:
    def by_hand(name: str) -> None:
        project(f"git worktree add -q -b {name} ../{name}")
        byre.run("new", "-d", "-C", f"../{name}", *WAITING)

    ours, theirs = [], []
    project("git status")  # As in a checkout that is in use, the index is newer than the files.
    for number in range(ROUNDS):
        pair = [(ours, byre.run, "new", "-d", "-w", *WAITING), (theirs, by_hand, f"own-{number}")]
        for times, action, *words in pair[:: (-1) ** number]:
            times.append(timed(action, *words))
    report("new -w", statistics.median(ours), statistics.median(theirs), "s", "git worktree add, new", "≤ 1.2")


def listing(project: Checkout) -> None:
    """Two daemons with as many sessions. These worktrees are sparse, since 30 whole ones would take minutes."""
    project("git sparse-checkout set p0/m0")
    with World() as one, Byre(one) as byre, World(one.model) as other, Byre(other) as without:
        log = one.write("git.log", "")
        one.write("bin/git", f'#!/bin/sh\necho "$@" >> {log}\nexec {shutil.which("git")} "$@"\n').chmod(0o700)
        new = {"args": WAITING[1:], "cwd": str(project.path), "origin": {"env": byre.env}}
        for number in range(WORKTREES):
            without.call("sessions.new", **new)
            session = byre.call("sessions.new", **new, worktree=True)
            project.at(session["cwd"])(f"echo {number} > p0/m0/own-{number}")
        byre.call("sessions.diff", session=session["id"])
        eventually(lambda: all(session["changes"] for session in byre.call("sessions.list")))
        byre.call("sessions.diff", session=session["id"])  # It waits for the comparison that the first one began.
        log.write_text("")
        pairs = [(timed(byre.run, "ls"), timed(without.run, "ls")) for _ in range(20)]
        ours, theirs = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
        report(f"ls, {WORKTREES} worktrees", ours, theirs, "ms", "none", "≈ 1")
        time.sleep(IDLE)
        print(f"runs of git in those lists and {IDLE:g} idle seconds: {len(log.read_text().splitlines())} (target 0)")


def main() -> None:
    # In memory where that can be had: a disk's moods swamp the difference, and a faster git makes the ratio harder.
    memory = "/dev/shm" if os.path.isdir("/dev/shm") else None
    with TemporaryDirectory(dir=memory) as home, World(home=Path(home)) as world, Byre(world) as byre:
        project = Checkout(world.project, world.env)
        generate(project)
        byre.run("ls")
        starting(byre, project)
        listing(project)


if __name__ == "__main__":
    main()
