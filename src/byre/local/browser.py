"""Opening a secret link in the user's browser. Other users can read command lines, so it goes by a private file."""

import html
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from byre.system import commands, wsl
from byre.system.platform import PLATFORM

_FILE = "byre-pairing.html"


def open_in_browser(link: str, folder: Path, env: Mapping[str, str]) -> bool:
    """False where there is no desktop. Not `webbrowser`, which would then start a text browser in this terminal."""
    programs = [env["BROWSER"]] if env.get("BROWSER") else []
    if PLATFORM.opener:
        programs.append(PLATFORM.opener)
    elif wsl.is_wsl(env):
        programs += ["wslview", "explorer.exe"]
    elif env.get("DISPLAY") or env.get("WAYLAND_DISPLAY"):
        programs.append("xdg-open")
    for program in programs:
        if path := commands.locate(program, env):
            with suppress(OSError, subprocess.SubprocessError):
                page = _write_redirect((_snap_folder(program, env) or folder) / _FILE, link)
                for_windows = program == "wslview" or program.endswith(".exe")
                name = _output_of(["wslpath", "-w", str(page)], env) if for_windows else page.as_uri()
                quiet = subprocess.DEVNULL
                subprocess.Popen([path, name], env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
                return True
    return False


def _write_redirect(page: Path, link: str) -> Path:
    page.unlink(missing_ok=True)
    with open(os.open(page, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(f'<!doctype html><title>byre</title><meta http-equiv="refresh" content="0;url={html.escape(link)}">')
    return page


def _snap_folder(program: str, env: Mapping[str, str]) -> Path | None:
    """A browser that is a snap, as on Ubuntu, can read no hidden folder, but can read one of its own."""
    name = os.path.basename(program)
    if name == "xdg-open":
        with suppress(OSError, subprocess.SubprocessError):
            name = _output_of(["xdg-mime", "query", "default", "text/html"], env).partition("_")[0]
    folder = Path(env.get("HOME", "/"), "snap", name, "common")
    return folder if folder.is_dir() else None


def _output_of(command: list[str], env: Mapping[str, str]) -> str:
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
