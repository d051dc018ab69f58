"""Worktrees of a repository with 50,000 files, beside git alone: `python bench/worktrees.py`."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from echo import report

from byre.git.program import Git
from byre.system.paths import size_of
from byre.undo import recording
from byre.undo.records import Effect, OpenTurn, PastTurn
from byre.undo.store import Store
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


def checkpoints(byre: Byre, project: Checkout) -> None:
    """As the daemon takes them, with the writes to the disk. The store is on one, even if the repository is not."""
    session = byre.show(byre.new("pi", "--headless", "-w"))
    work, before, after, status = project.at(session["cwd"]), [], [], []
    work("sleep 1; git status")
    with TemporaryDirectory() as folder:
        git, store = Git.find(session["cwd"], byre.env, temporary=folder), Store(f"{folder}/checkpoints.db")
        alone = partial(subprocess.run, ["git", "status"], cwd=work.path, env=git.env, capture_output=True)
        for number in range(1, 21):
            opened = OpenTurn(None, "", git.folder, time.time())
            before.append(
                timed(recording.take_before, git, store, opened, has_begun=False) + timed(store.save, ("s", opened))
            )
            work(edit(1000 + number))
            past = PastTurn(number, None, "", git.folder, None, opened.began, time.time(), Effect())
            began = time.perf_counter()
            store.save((git.folder, recording.take_after(git, store, opened.before, past, None)), ("s", past))
            after.append(time.perf_counter() - began)
            status.append(timed(alone))
    for name, times in (("before", before), ("after", after)):
        ours, theirs = (1000 * statistics.median(each) for each in (times, status))
        report(f"checkpoint {name} a turn", ours, theirs, "ms", "git status", "≤ 1.5")
    size = size_of(os.path.dirname(byre.home.checkpoints))
    for number in range(100):
        byre.ask(session["id"], f"@@run:{edit(number)}")
    grown = size_of(os.path.dirname(byre.home.checkpoints)) - size
    print(f"{len(byre.client.turns(session['id']))} turns add {grown / 1e6:.1f} MB (target under 5)")
    byre.client.close(session["id"], discard=True)


def edit(number: int) -> str:
    """Three lines, in files that no earlier turn has changed."""
    files = (f"p{n // 2500}/m{n // 50}/f{n}.py" for n in range(number * 30, number * 30 + 30, 10))
    return f"echo 'more = {number}' | tee -a {' '.join(files)}"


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
        checkpoints(byre, project)
        listing(project)


if __name__ == "__main__":
    main()
