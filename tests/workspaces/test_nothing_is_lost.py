"""Random work and random tidying: every line that was written stays on disk, or reachable from a branch.

`SEEDS=100 STEPS=200` makes it a long run, and `FIRST_SEED` repeats a failure.
"""

import contextlib
import os
import random
import shlex
import threading
from pathlib import Path

import pytest

from byre.model.errors import ByreError

FIRST_SEED, SEEDS, STEPS = (int(os.environ.get(*pair)) for pair in [("FIRST_SEED", 1), ("SEEDS", 1), ("STEPS", 35)])


class Run:
    def __init__(self, byre, project, seed):
        self.byre, self.project, self.random = byre, project, random.Random(seed)
        self.folders, self.open, self.lines = {}, [], set()
        self.history, self.removed, self.merged = [], 0, 0

    def call(self, method, **params):
        """A refusal is an answer too. A fault inside byre is not."""
        if method not in ("sessions.close", "sessions.undo", "sessions.redo"):
            params["origin"] = {"env": self.byre.env}
        try:
            answer = self.byre.call(method, **params)
        except ByreError as error:
            assert error.code != "failed", error
            answer = {"refused": str(error)}
        self.history.append(f"{method} {params | {'origin': ''}}: {answer}")
        self.removed += "removed the worktree" in str(answer)
        return answer

    def shell(self, name, script):
        self.history.append(f"in {name}: {script}")
        self.project.at(self.folders[name])(script)

    def create(self):
        name = f"s{len(self.history)}"
        branch = self.random.choice([None, None, "shared", "other"])
        params = {"args": ["sleep", "600"], "cwd": str(self.project.path), "worktree": True, "branch": branch}
        if folder := self.call("sessions.new", name=name, key=name, **params).get("cwd"):
            self.folders[name] = folder
            self.open.append(name)

    def edit(self, name):
        self.lines.add(line := f"line-{len(self.lines)}-")
        path = self.random.choices(["a.txt", f"new {line}", ".env", "notes.local"], [6, 12, 1, 1])[0]
        self.shell(name, f"echo {line} >> {shlex.quote(path)}")

    def commit(self, name):
        detach = "git switch -qd; " * (self.random.random() < 0.15)
        self.shell(name, f"{detach}git add -A; git commit -q --allow-empty -m work")

    def close(self, name):
        self.call("sessions.close", session=name)
        self.open.remove(name)

    def merge(self):
        name = self.random.choice(list(self.folders))
        options = {option: self.random.random() < 0.6 for option in ("commit", "squash", "close")}
        answer = self.call("sessions.merge", session=name, **options)
        self.merged += bool(answer.get("commit"))
        if options["close"] and "refused" not in answer and name in self.open:
            self.open.remove(name)

    def prune(self):
        self.call("workspaces.prune")

    def step(self):
        weights = {self.create: 3, self.prune: 1, self.merge: 3 * bool(self.folders)}
        in_one = {self.edit: 5, self.commit: 3, self.close: 2} if self.open else {}
        (action,) = self.random.choices([*weights, *in_one], [*weights.values(), *in_one.values()])
        arguments = [self.random.choice(self.open)] if action in in_one else []
        with self.killing() if self.random.random() < 0.04 else contextlib.nullcontext():
            action(*arguments)

    @contextlib.contextmanager
    def killing(self):
        """At some instant of the step."""
        self.history.append("the daemon is killed")
        pid = self.byre.call("daemon.status")["pid"]
        killer = threading.Timer(self.random.uniform(0, 0.1), os.kill, (pid, 9))
        killer.start()
        yield
        killer.join()
        self.byre.kill_daemon()

    def lost(self):
        folders = shlex.join([str(self.project.path), self.byre.home.worktrees])
        on_disk = f"grep -rhos --exclude-dir=.git 'line-[0-9]*-' {folders} || true"
        on_branches = "git grep -ho 'line-[0-9]*-' $(git rev-list --branches) || true"
        return self.lines - set(self.project(f"{on_disk}; {on_branches}").split())


@pytest.mark.timeout(180 + STEPS * 2)
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_no_sequence_of_commands_and_crashes_loses_a_line(byre, project, seed):
    project("echo KEY > .env")
    byre.configure('[repositories."~/project"]\ncopy = [".env"]')
    run = Run(byre, project, seed)
    for _ in range(STEPS):
        run.step()
        assert not run.lost(), "\n".join(run.history)
    for name in list(run.open):
        run.close(name)
    run.prune()
    assert not run.lost(), "\n".join(run.history)
    assert run.lines and run.removed and run.merged and "the daemon is killed" in run.history
    # Every worktree that is left is one that byre knows, and the main checkout was never left in mid-merge.
    known = {workspace["path"] for workspace in byre.call("workspaces.list") if workspace["worktree"]}
    assert set(map(str, Path(byre.home.worktrees).glob("*/*"))) == known
    assert project("git status --porcelain; git fsck --no-dangling") == ""
