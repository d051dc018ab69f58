"""Pages and colours a diff according to the user's git settings."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

# A file's content must not control the terminal. Colours, tabs and line ends are allowed.
_CONTROLS = re.compile(
    rb"\x1b(?!\[[0-9;]*m)|\r(?!(?:\x1b\[m)?\n)|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]|\xc2[\x80-\x9f]"
)


def _ask_git(folder: str, *words: str) -> str | None:
    try:
        done = subprocess.run(["git", *words], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).strip()


def wants_colour(folder: str) -> bool:
    is_tty = os.isatty(1) and not os.environ.get("NO_COLOR")
    answer = _ask_git(folder, "config", "--get-colorbool", "color.diff", str(is_tty).lower())
    return is_tty if answer is None else answer == "true"


def _pager(folder: str) -> str | None:
    setting = _ask_git(folder, "config", "pager.diff")
    if setting is not None and setting.lower() in ("false", "no", "off", "0"):
        return None
    if setting and setting.lower() not in ("true", "yes", "on", "1") and "GIT_PAGER" not in os.environ:
        return setting
    return _ask_git(folder, "var", "GIT_PAGER")


def show(text: bytes, folder: str | None) -> None:
    """Through the pager that git would use in `folder`, if that is given and this is a terminal."""
    if text and os.isatty(1):
        text = _CONTROLS.sub(lambda found: b"\\x%02x" % found[0][-1], text)
        if folder and (command := _pager(folder)) and _page(command, text):
            return
    sys.stdout.buffer.write(text)
    sys.stdout.buffer.flush()


def _page(command: str, text: bytes) -> bool:
    child = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env={"LESS": "FRX", "LV": "-c", **os.environ})
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The pager handles Ctrl-C.
    with suppress(BrokenPipeError):
        child.communicate(text)
    signal.signal(signal.SIGINT, before)
    return child.wait() != 127  # The shell's status for "command not found".
