"""A throwaway home in which the real agents start at their prompt, wired to the scripted model."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

from byre.agents.builtin import ADAPTERS
from rig import packages, profiles
from rig.model import KEY, Model

__all__ = ["AGENTS", "KEY", "World"]

AGENTS = profiles.NAMES
_PROGRAMS = {program for adapter in ADAPTERS.values() for program in adapter.programs}

_SYSTEM_FOLDERS = (Path("/usr/bin"), Path("/bin"))
_SYSTEM_PROGRAMS = ("git", "tmux", "zsh", "less", "vim")  # Homebrew and Nix keep these elsewhere.
_DROP_FROM_BOUNDING_SET, _TRACE_ANY_PROCESS = 24, 19

if sys.platform == "linux" and os.geteuid() == 0:
    # What root starts from here on sees no more of other processes than a user would.
    ctypes.CDLL(None).prctl(_DROP_FROM_BOUNDING_SET, _TRACE_ANY_PROCESS, 0, 0, 0)


class World:
    """`with World() as world: subprocess.run(["claude"], cwd=world.project, env=world.env)`

    `npm_packages` is a folder from `packages.install`. Without a `model` or a `home`, the world makes its own, and
    `close` disposes of those. Whoever starts a process in the world ends it.
    """

    def __init__(self, model: Model | None = None, npm_packages: Path | None = None, home: Path | None = None) -> None:
        npm_packages = npm_packages or packages.install()
        self._owns_model, self._owns_home = model is None, home is None
        self.model = model or Model()
        # Under /tmp whatever TMPDIR says, because a socket's path may have only about 100 bytes.
        self.home = (home or Path(tempfile.mkdtemp(prefix="byre-", dir="/tmp"))).resolve()
        self.project = self.home / "project"
        self.bin = self.home / "bin"  # First on PATH.
        for folder in (self.project, self.bin, self.home / "tmp"):
            folder.mkdir(parents=True)
        # Built from nothing: the caller's keys and agent settings must not leak in.
        self.env = {
            "HOME": str(self.home),
            "BYRE_HOME": str(self.home / "byre"),
            "TMPDIR": str(self.home / "tmp"),
            "TMUX_TMPDIR": str(self.home / "tmp"),
            "PATH": self._path(npm_packages),
            "SHELL": shutil.which("bash") or "/bin/sh",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            # Whatever an agent still tries to fetch goes to the scripted model, which refuses it.
            "HTTPS_PROXY": self.model.url,
            "NO_PROXY": "127.0.0.1,localhost",
        }
        self.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
        subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.env, check=True)
        for agent in AGENTS:
            if agent not in packages.APART:
                self.env |= profiles.of(agent).furnish(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for agent in AGENTS:
            getattr(profiles.of(agent), "tidy", lambda world: None)(self)
        if self._owns_model:
            self.model.close()
        if self._owns_home:
            shutil.rmtree(self.home, ignore_errors=True)

    def write(self, name: str | Path, content: object) -> Path:
        """Write text, or anything else as JSON, to a path under the home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def add(self, agent: str) -> None:
        """Make an agent ready that is not in every world. Its first use on the machine installs it."""
        if agent in packages.APART and not (self.bin / agent).exists():
            programs = packages.install(packages.APART[agent]) / "node_modules/.bin"
            for name in {agent, "bun"}:
                if (programs / name).exists():
                    (self.bin / name).symlink_to(programs / name)
            self.env |= profiles.of(agent).furnish(self)

    def _path(self, npm_packages: Path) -> str:
        (self.bin / "node").symlink_to(packages.NODE)
        for agent in AGENTS:
            if (program := npm_packages / "node_modules/.bin" / agent).exists():
                (self.bin / agent).symlink_to(program)
        for name in _SYSTEM_PROGRAMS:
            if (found := shutil.which(name)) and Path(found).parent not in _SYSTEM_FOLDERS:
                (self.bin / name).symlink_to(found)
        folders = dict.fromkeys(folder.resolve() for folder in (Path(sys.executable).parent, *_SYSTEM_FOLDERS))
        return ":".join(map(str, [self.bin, *map(self._without_agents, folders)]))

    def _without_agents(self, folder: Path) -> Path:
        """The folder itself, or a mirror of it that leaves out the machine's own agents."""
        if not any((folder / program).exists() for program in _PROGRAMS):
            return folder
        mirror = Path(tempfile.mkdtemp(prefix=".bin-", dir=self.home))
        for program in folder.iterdir():
            if program.name not in _PROGRAMS:
                (mirror / program.name).symlink_to(program)
        return mirror
