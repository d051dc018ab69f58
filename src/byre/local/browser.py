"""Opens a secret link in the user's browser. It goes through a private file, as other users can read command lines."""

import html
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from byre.system import commands, wsl
from byre.system.platform import PLATFORM

_FILE = "byre-pairing.html"


def open_in_browser(link: str, folder: str | Path, env: Mapping[str, str]) -> bool:
    """False if there is no desktop. `webbrowser` is not used, since it would then start a text browser here."""
    programs = [env["BROWSER"]] if env.get("BROWSER") else []
    if PLATFORM.opener:
        programs.append(PLATFORM.opener)
    elif wsl.is_wsl(env):
        programs += ["wslview", "explorer.exe"]
    elif env.get("DISPLAY") or env.get("WAYLAND_DISPLAY"):
        programs.append("xdg-open")
    for program in programs:
        if path := commands.locate(program, env):
            with suppress(OSError):
                page = _write_redirect(Path(_snap_folder(program, env) or folder, _FILE), link)
                for_windows = program == "wslview" or program.endswith(".exe")
                name = commands.ask(["wslpath", "-w", str(page)], env, 10).output if for_windows else page.as_uri()
                if not name:
                    continue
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
    """The browser's own folder if it is a snap, as on Ubuntu. A snap cannot read hidden folders."""
    name = os.path.basename(program)
    if name == "xdg-open":
        name = commands.ask(["xdg-mime", "query", "default", "text/html"], env, 10).output.partition("_")[0] or name
    folder = Path(env.get("HOME", "/"), "snap", name, "common")
    return folder if folder.is_dir() else None
