"""What a sandbox can read: the system, byre itself, and the toolchains that its PATH leads to."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

import byre
from byre.sandbox.warden.policy import Mount, is_within
from byre.system.sandboxes import marked_around

_SYSTEM = """/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /gnu/store /run/current-system
    /System /Library/Developer /Library/Frameworks /Library/Apple /Applications/Xcode.app /var/db/timezone /var/select
"""
# What a toolchain keeps beside its programs. The rest may be its user's, as with ~/.cargo/credentials.toml.
_BESIDE = """bin lib lib64 libexec include share ssl pyvenv.cfg versions version installs plugins tools
    Cellar opt"""
_BESIDE_A_MARK = {"VERSION": "VERSION pkg src misc go.env", "release": "release conf jmods"}  # Go and Java.
_ELSEWHERE = """.rustup/toolchains .rustup/settings.toml .local/share/uv/python .local/share/mise/installs
    .pyenv/versions .cache/ms-playwright .tool-versions"""
_WINDOWS = re.compile(r"/mnt/[a-z](/.*)?")
_MOST_LINKS = 40


class Mounts:
    def __init__(self, home: str, secret: Sequence[str], sandboxes: str | None = None) -> None:
        """Nothing that holds a `secret` folder is shown for the sake of a toolchain."""
        self._home = os.path.realpath(home)
        self._secret = [self._home, *map(os.path.realpath, secret)]
        self._mounts: dict[str, Mount] = {}
        self._is_marked = cache(partial(marked_around, sandboxes))
        self._scanned: set[str] = set()
        for folder in _SYSTEM.split():
            self.show(folder, is_wanted=True)
        for folder in self._secret:
            if os.path.isdir(folder) and (folder == self._home or self._is_shown(folder)):
                self._mounts[folder] = ("empty", "", folder)
        self._resolve(home)

    def all(self) -> list[Mount]:
        return list(self._mounts.values())

    def add(self, kind: str, source: str, target: str) -> None:
        """`source` may be reached through links. It must not be where a sandbox could change them."""
        self._mounts[target] = (kind, os.path.realpath(source), target)

    def _around(self, path: str) -> Mount | None:
        while path not in self._mounts:
            if path == (path := os.path.dirname(path)):
                return None
        return self._mounts[path]

    def _is_shown(self, path: str) -> bool:
        return (around := self._around(path)) is not None and around[0] != "empty" and around[1] == around[2]

    def is_writable(self, path: str) -> bool:
        return (around := self._around(path)) is not None and around[0] == "write" and around[1] == around[2]

    def _resolve(self, path: str) -> str | None:
        """The real path, with the links on the way made inside too. None if a sandbox could have made one of them."""
        real, rest, links = "/", path.split("/"), 0
        while rest:
            step = os.path.normpath(os.path.join(real, rest.pop(0)))
            if not os.path.islink(step):
                real = step
                continue
            if self.is_writable(step) or self._is_marked(os.path.dirname(step)) or (links := links + 1) > _MOST_LINKS:
                return None
            target, around = os.readlink(step), self._around(step)
            if around is None or around[0] == "empty":
                self._mounts[step] = ("link", target, step)
            real, rest = "/" if target.startswith("/") else real, [*target.split("/"), *rest]
        return real

    def place_for(self, path: str) -> str:
        """Where to mount something so that it is found under this path."""
        return self._resolve(path) or path

    def show(self, path: str, kind: str = "read", *, is_wanted: bool = False) -> str | None:
        """Returns its real path. What `is_wanted` is shown even if it holds secrets."""
        if not (os.path.isabs(path) and os.path.exists(path) and (real := self._resolve(path))):
            return None
        if not is_wanted and any(is_within(secret, real) for secret in self._secret):
            return None
        if kind == "write" or not self._is_shown(real):
            self._mounts[real] = (kind, real, real)
        return real

    def show_toolchains(self, env: Mapping[str, str]) -> None:
        for folder in (sys.prefix, sys.base_prefix, os.path.dirname(os.path.dirname(byre.__file__))):
            self._show_folder_of_programs(f"{folder}/bin")
            self.show(folder if folder.endswith(("src", "-packages")) else f"{folder}/lib")
        self.show(sys.executable)
        for folder in env.get("PATH", os.defpath).split(":"):
            if not _WINDOWS.fullmatch(folder):
                self._show_folder_of_programs(folder)
        for name in _ELSEWHERE.split():
            self.show(f"{self._home}/{name}")

    def _show_folder_of_programs(self, folder: str) -> None:
        was_shown = self._is_shown(os.path.realpath(folder))
        if not (real := self.show(folder)) or real in self._scanned or self.is_writable(real):
            return
        self._scanned.add(real)
        parent, name = os.path.split(real)
        if name in ("bin", "sbin", "shims") and parent != self._home and not was_shown:
            for sibling in ["lib"] if parent == f"{self._home}/.local" else _siblings(parent):
                self.show(f"{parent}/{sibling}")
        if real.startswith("/usr/local/") or not was_shown:  # The system's own links lead nowhere else.
            with suppress(OSError), os.scandir(real) as entries:
                for link in sorted(entry.path for entry in entries if entry.is_symlink()):
                    self.show_program(link)

    def show_program(self, path: str) -> None:
        """With the package or the toolchain that it is part of."""
        if not (os.path.isfile(path) and (real := self._resolve(path))) or self._is_shown(real):
            return
        if package := re.match(r".*?/(node_modules|site-packages)(?=/)", real):
            self.show(package[0])
        elif os.path.basename(folder := os.path.dirname(real)) == "bin":
            self._show_folder_of_programs(folder)
        self.show(real)


def _siblings(parent: str) -> list[str]:
    more = (names for mark, names in _BESIDE_A_MARK.items() if os.path.isfile(f"{parent}/{mark}"))
    return " ".join([_BESIDE, *more]).split()
