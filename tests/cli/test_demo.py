import os
import re
import sys
from pathlib import Path

import pytest

from byre.system import processes
from rig.byre import eventually

TESTS = Path(__file__).parents[1]


@pytest.mark.long
def test_the_demo_shows_real_agents_in_several_states_and_ends_with_its_terminal(tmux):
    given = [f"{name}={os.environ[name]}" for name in ("HOME", "XDG_CACHE_HOME", "PATH") if name in os.environ]
    pane = tmux.open(
        "env", "-i", *given, f"PYTHONPATH={TESTS}", "TERM=xterm", sys.executable, "-m", "rig.demo", rows=60
    )
    assert "2 ready, 1 queued." in pane.sees("demo$")
    pane.enter("byre status; byre daemon status; byre ls --json | grep -o '.pid.: [0-9][0-9]*' | xargs; echo END$?")
    screen = pane.sees("END0")
    assert "1 needs you · 1 error · 1 unread · 1 working · 4 asleep" in screen
    home = Path(re.search(r"running, in (\S+)", screen)[1])
    family = [processes.identify(int(pid)) for pid in re.findall(r"pid:? (\d+)", screen)]
    assert len(family) == 5
    pane("kill-pane")
    eventually(lambda: not (home.parent.exists() or any(map(processes.is_alive, family))))
