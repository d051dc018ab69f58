"""Lending the terminal to another of byre's commands."""

import os
import shutil
import signal
import subprocess
import sys
import termios
import tty

from textual.app import App

SAVE_TITLE, RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"


def lend(app: App[None], *words: str, paged: bool = False) -> tuple[int, str]:
    """Returns the command's status, and what it said on standard error, which the dashboard would cover up.

    It blocks the loop on purpose: nothing may be drawn meanwhile, and nothing need be computed.
    """
    command, env = [sys.executable, "-P", "-m", "byre", *words], dict(os.environ)
    if paged:  # By git's default, less would leave at once after a short text.
        env["LESS"] = env.get("LESS", "-R") + " -+F -+X"
    # Ctrl-C is the command's. A handler, unlike ignoring the signal, is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    with app.suspend():
        try:
            done = subprocess.run(command, env=env, stderr=subprocess.PIPE)
            status, said = done.returncode, done.stderr.decode(errors="replace")
            if paged and not status and not _has_pager():
                _wait_for_key()
        except (OSError, termios.error) as error:
            status, said = 1, f"cannot run byre {words[0]}: {error}"
    signal.signal(signal.SIGINT, before)
    return status, "\n".join(line.removeprefix("byre: ").strip("[]") for line in said.splitlines())


def _has_pager() -> bool:
    pager = subprocess.run(["git", "var", "GIT_PAGER"], capture_output=True, text=True).stdout.split()
    return bool(pager and pager[0] != "cat" and shutil.which(pager[0]))


def _wait_for_key() -> None:
    saved = termios.tcgetattr(0)
    tty.setraw(0)
    os.write(1, b"\r\nPress any key to return.")
    os.read(0, 64)
    termios.tcsetattr(0, termios.TCSANOW, saved)
    os.write(1, b"\r\n")
