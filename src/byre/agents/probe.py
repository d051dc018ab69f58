"""Asks an installed program about itself, once for each build of it."""

import os
import re
import subprocess
import threading
from pathlib import Path

from byre.agents import foreign_json
from byre.agents.adapter import Launch
from byre.agents.shapes import text

_answers: dict[tuple[object, ...], str] = {}
_asking: dict[tuple[object, ...], threading.Lock] = {}


def ask(launch: Launch, option: str) -> str:
    """What the program prints for `option`, or nothing if it fails. A failure is not remembered."""
    try:
        build = os.stat(launch.program[0])
        # npm gives every file the same modification time, so the inode's change time is what shows an upgrade.
        key = (*launch.program, option, build.st_ino, build.st_mtime_ns, build.st_ctime_ns)
        # A restore asks for many sessions at once.
        with _asking.setdefault(key, threading.Lock()):
            if key not in _answers:
                _answers[key] = subprocess.run(
                    [*launch.program, option],
                    env=launch.env,
                    cwd=launch.folder,  # Elsewhere it might load what the folder holds.
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=20,
                    check=True,
                ).stdout.decode(errors="replace")
        return _answers[key]
    except (OSError, subprocess.SubprocessError):
        return ""


def version(launch: Launch) -> tuple[int, ...]:
    """Empty, and so older than any, if the program does not say."""
    return version_in(ask(launch, "--version"))


def package_version(launch: Launch) -> tuple[int, ...]:
    """That of the npm package which the program is part of, told without running it."""
    folders = Path(os.path.realpath(launch.program[-1])).parents
    found = (text(foreign_json.read(folder / "package.json"), "version") for folder in list(folders)[:3])
    return version_in(next(filter(None, found), ""))


def version_in(words: str) -> tuple[int, ...]:
    found = re.search(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", words)
    return tuple(map(int, found.groups())) if found else ()
