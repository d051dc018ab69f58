"""Real agents on a scripted model, in a throwaway home. Only `require` needs pytest."""

import os
import shutil
import sys

_UNDER_XVFB = ("kitty", "firefox-esr", "geckodriver", "WebKitWebDriver")
_OF_LINUX = ("Xvfb", "systemd-analyze", "dunst", "notify-send", "dbus-daemon", *_UNDER_XVFB)


def require(program: str) -> str:
    """The path of a system program. Without it the test is skipped, or fails under CI, where a skip would go unseen."""
    import pytest

    if path := shutil.which(program):
        return path
    expected = sys.platform == "linux" or program not in _OF_LINUX
    stop = pytest.fail if os.environ.get("CI") and expected else pytest.skip
    raise stop(f"{program} is not installed")
