import json
import os
import select
import sys
import tempfile
from pathlib import Path

import pytest

_REPORT = """import json, os, sys, time
with open(sys.argv[1], "w") as pipe:
    print(json.dumps([os.getcwd(), os.environ.get("BYRE_HOME"), sys.argv[2:]]), file=pipe)
if os.isatty(0):
    sys.stdin.read()
"""


class ScreenClassifier:
    """A command for a tab, which reports its folder, its BYRE_HOME and its arguments, and then keeps the tab open."""

    def __init__(self, home):
        (home / "report.py").write_text(_REPORT)
        os.mkfifo(home / "reports")
        self.pipe = os.open(home / "reports", os.O_RDWR)
        self.argv = [sys.executable, str(home / "report.py"), str(home / "reports")]

    def report(self):
        assert select.select([self.pipe], [], [], 60)[0], "the tab's command did not run"
        return json.loads(os.read(self.pipe, 1 << 16))


@pytest.fixture
def home():
    # Short enough for a socket's path.
    with tempfile.TemporaryDirectory(prefix="byre-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@pytest.fixture
def witness(home):
    witness = ScreenClassifier(home)
    yield witness
    os.close(witness.pipe)


@pytest.fixture
def awkward():
    """Text that is syntax to a shell, tmux, kitty, iTerm2 or Windows, and a legal name for a folder."""
    return "-a b'c\"d $HOME ${HOME} $(echo x) `echo y` #(echo z) #{pid} ## \\(1) \\n %PATH% * ~ 数据;"
