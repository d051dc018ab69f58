"""A real git checkout, driven by shell lines."""

import os
import shlex
import subprocess
from pathlib import Path

FIRST = "seq 20 > a.txt; echo b > b.txt; printf '.env\\n*.local\\nnode_modules\\nout/\\n' > .gitignore"


def hook(name, script, folder='"$(git rev-parse --git-path hooks)"'):
    """The shell line that installs it."""
    text = shlex.quote(f"#!/bin/sh\n{script}\n")
    return f"mkdir -p {folder}; printf %s {text} > {folder}/{name}; chmod +x {folder}/{name}"


class Checkout:
    def __init__(self, path, env):
        self.path, self.env = Path(path), env

    def __call__(self, script):
        done = subprocess.run(["sh", "-ec", script], cwd=self.path, env=self.env, capture_output=True)
        assert done.returncode == 0, f"{script}: {done.stderr.decode()}"
        return done.stdout.decode(errors="replace").strip()

    def at(self, path):
        return Checkout(path, self.env)

    def commit(self, script, message="work"):
        self(f"{script}; git add -A; git commit -qm '{message}'")
        return self

    def everything(self):
        """Every file under it with its content, git's own included."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file() and not path.is_symlink()}

    def files(self):
        """What is on the disk, without git's own: each file's content and whether it runs, and each link's target."""
        found = (path for path in self.path.rglob("*") if ".git" not in path.relative_to(self.path).parts)
        return {
            str(path.relative_to(self.path)): os.readlink(path)
            if path.is_symlink()
            else (path.read_bytes(), path.stat().st_mode & 0o100)
            for path in found
            if path.is_symlink() or path.is_file()
        }

    def state(self):
        """What a user can see of the repository."""
        return self("git for-each-ref; git worktree list --porcelain; git status --porcelain --ignored; git diff HEAD")
