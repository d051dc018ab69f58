import os

import pytest

from byre.git.choosing import Task, choose
from byre.git.program import Git
from byre.git.snapshot import in_scratch
from byre.git.work import read_work
from byre.git.worktrees import check_out, register
from rig.byre import eventually
from rig.checkout import FIRST, Checkout


class Bench:
    """A repository and the git layer, with no daemon."""

    def __init__(self, home):
        (home / "my répo: one").mkdir()
        (home / ".gitconfig").write_text('[user]\nname = T\nemail = t@example.com\n[protocol "file"]\nallow = always\n')
        self.home, self.known = home, {}
        self.main = Checkout(home / "my répo: one", {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"})
        self.main.commit(f"git init -qb main; {FIRST}", "first")
        self.git = Git.find(str(self.main.path), self.main.env)

    def choose(self, name="", prompt="", branch=None, base=None, agent="pi", occupied=()):
        task = Task(agent, name, prompt, branch, base, None)
        choice = choose(self.git, task, str(self.home / "worktrees"), self.known, occupied)
        choice.worktree.tasks += task.digests
        return choice

    def add(self, name="task", **options):
        """A worktree's checkout, with its record as `tree`."""
        choice = self.choose(name, **options)
        git = self.git.inside(choice.worktree.repository)
        register(git, choice.path, choice.worktree)
        check_out(git, choice.path, choice.worktree)
        choice.worktree.checked_out, self.known[choice.path] = True, choice.worktree
        checkout = self.main.at(choice.path)
        checkout.tree = choice.worktree
        return checkout

    def scratch(self, checkout):
        return in_scratch(self.git.at(str(checkout.path)), f"{self.main.path}/.git", str(self.home / "scratch"))

    def work(self, checkout):
        return read_work(self.scratch(checkout), getattr(checkout, "tree", None))


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path.resolve())


class Gate:
    """Where a hook waits until the test lets it go on. It gives up once the test's home is gone."""

    script = "echo >> ~/reached; while [ -e ~/reached ] && [ ! -e ~/open ]; do sleep 0.3; done"

    def __init__(self, home):
        self._home = home

    def reached(self, times=1):
        eventually(lambda: (path := self._home / "reached").exists() and len(path.read_text()) >= times)

    def open(self):
        (self._home / "open").touch()


@pytest.fixture
def gate(world):
    return Gate(world.home)
