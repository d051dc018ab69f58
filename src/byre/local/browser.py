"""Opening a link in the user's browser."""

import subprocess
import sys
from collections.abc import Mapping

from byre.system import commands, wsl


def open_in_browser(link: str, env: Mapping[str, str]) -> bool:
    """False where there is no desktop. Not `webbrowser`, which would then start a text browser in this terminal."""
    programs = [env["BROWSER"]] if env.get("BROWSER") else []
    if sys.platform == "darwin":
        programs.append("open")
    elif wsl.is_wsl(env):
        programs += ["wslview", "explorer.exe"]
    elif env.get("DISPLAY") or env.get("WAYLAND_DISPLAY"):
        programs.append("xdg-open")
    for program in programs:
        if path := commands.locate(program, env):
            quiet = subprocess.DEVNULL
            try:
                subprocess.Popen([path, link], env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
            except OSError:
                continue
            return True
    return False
