"""Lending the terminal to another of byre's commands."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping

from textual.app import App

SAVE_TITLE, RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"


def lend(app: App[None], *words: str, env: Mapping[str, str] = {}) -> str:
    """Returns what the command said on standard error, which the dashboard would otherwise cover up.

    It blocks the loop on purpose: nothing may be drawn meanwhile, and nothing need be computed.
    """
    command = [sys.executable, "-P", "-m", "byre", *words]
    # Ctrl-C is the command's. A handler, unlike ignoring the signal, is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    with app.suspend():
        try:
            said = subprocess.run(command, env={**os.environ, **env}, stderr=subprocess.PIPE).stderr.decode(
                errors="replace"
            )
        except OSError as error:
            said = f"cannot run byre {words[0]}: {error.strerror}"
    signal.signal(signal.SIGINT, before)
    return said.strip().removeprefix("byre: ").removeprefix("[").removesuffix("]")
