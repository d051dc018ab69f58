import subprocess

import pytest

from byre.agents.builtin import ADAPTERS
from rig.byre import eventually, kill


@pytest.mark.parametrize(("agent", "terminal", "one_off"), [("claude", [], "-p"), ("codex", ["--no-daemon"], "exec")])
def test_an_agent_is_running_until_it_is_killed_though_its_files_remain(world, model, tmux, agent, terminal, one_off):
    adapter = ADAPTERS[agent]
    store = adapter.store(world.env)
    assert adapter.running(store) == []
    tmux.open(agent, *terminal)
    [first] = eventually(lambda: adapter.running(store))
    assert first.interactive
    assert adapter.writers(store, first.conversation) == [first.pid]
    assert adapter.writers(store, "another") == []

    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([agent, one_off, "wait @@hold:turn"], cwd=world.project, env=world.env, **quiet):
        try:
            [second] = eventually(lambda: [found for found in adapter.running(store) if found != first])
        finally:
            model.release("turn")
    assert not second.interactive

    kill(first.pid)
    eventually(lambda: adapter.running(store) == [])
