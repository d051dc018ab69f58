"""What other tests take on trust from the rig."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

import rig.world
from rig.agents import with_agents
from rig.model import WRITTEN
from rig.world import KEY, World

ONE_SHOT = {
    "claude": ["--permission-mode", "acceptEdits", "-p"],
    "codex": ["exec", "--sandbox", "workspace-write"],
    "pi": ["-p"],
    "gemini": ["--approval-mode", "auto_edit", "-p"],
    "opencode": ["run"],
}


def post(model, text, stream=False):
    body = {"model": "m", "stream": stream, "tools": [{"name": "t"}], "messages": [{"role": "user", "content": text}]}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(f"{model.url}/v1/messages", json.dumps(body).encode())


@with_agents("claude", also=["codex", "pi", "gemini", "opencode"])
def test_each_agent_writes_a_file_on_the_models_word(world, agent):
    argv = [agent, *ONE_SHOT[agent], "please @@write:note.txt\n"]  # opencode puts a quote after the last line.
    subprocess.run(argv, cwd=world.project, env=world.env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    assert (world.project / "note.txt").read_text() == WRITTEN
    request = world.model.wait_request("@@write")
    assert request.key == KEY
    assert request.system


def test_a_held_reply_ends_when_released(model):
    with post(model, "@@hold:a", stream=True) as response:
        assert any(b"holding" in line for line in response)
        model.wait_held("a")
        model.release("a")
        assert b"released" in response.read()


@pytest.mark.parametrize("size", [0, 1, 80, 200_000])
def test_a_sized_reply_has_that_many_bytes(model, size):
    with post(model, f"@@size:{size}") as response:
        assert len(json.load(response)["content"][0]["text"].strip().encode()) == size


def test_a_usage_limit_lifts_at_the_time_that_it_names(model, monkeypatch):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        post(model, "@@limit:3600")
    reset = int(refusal.value.headers["anthropic-ratelimit-unified-reset"])
    assert (refusal.value.code, reset) == (429, pytest.approx(time.time() + 3600, abs=30))
    monkeypatch.setattr(time, "time", lambda: reset)
    with post(model, "@@limit:3600") as response:
        assert response.status == 200


def test_the_machines_own_agents_are_not_on_the_path(model, tmp_path, monkeypatch):
    system = tmp_path / "bin"
    system.mkdir()
    for name in ("claude", "other"):
        (system / name).touch(0o755)
    monkeypatch.setattr(rig.world, "_SYSTEM_FOLDERS", (system,))
    with World(model, npm_packages=tmp_path / "none") as world:
        assert shutil.which("claude", path=world.env["PATH"]) is None
        assert shutil.which("other", path=world.env["PATH"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can adopt orphans")
def test_a_process_that_is_left_behind_fails_the_run_and_is_ended():
    guard = [sys.executable, "-P", str(Path(__file__).parent / "rig/leftovers.py"), "sh", "-c"]
    options = {"env": {"PATH": os.defpath, "LEFTOVERS_WAIT": "0.5"}, "capture_output": True, "text": True}
    assert subprocess.run([*guard, "exit 3"], **options).returncode == 3
    done = subprocess.run([*guard, "setsid sleep 300 &"], **options)  # It returns only once `sleep` has gone.
    assert (done.returncode, done.stderr.endswith(": sleep 300\n")) == (1, True)
