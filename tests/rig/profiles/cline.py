"""Cline."""

import json
import shutil
import signal
import socket
import subprocess

from byre.system import processes
from rig.model import KEY

SETTINGS = (".cline/data/settings/providers.json", ".clinerules/hooks/TaskStart")
CLEAR = "/clear"
RESUME = [("/history", "Enter"), "aardvark", ("Down", "Enter")]
LACKS = {"trust dialog": "terminal", "fork": "terminal headless", "questions": "headless"}


def furnish(world):
    with socket.create_server(("127.0.0.1", 0)) as free:  # Its hub must not meet another's on the usual port.
        port = free.getsockname()[1]
    env = {
        "CLINE_NO_AUTO_UPDATE": "1",
        "CLINE_TELEMETRY_DISABLED": "1",
        "CLINE_DISABLE_CLINE_PASS_NOTICE": "1",
        "CLINE_SESSION_BACKEND_MODE": "local",
        "CLINE_HUB_PORT": str(port),
        "CLINE_API_KEY": KEY,
        "CLINE_PROVIDER": "openai-native",
        "CLINE_MODEL": "scripted-1",
    }
    log_in = ["cline", "auth", "-p", "openai-native", "-k", KEY, "-m", "scripted-1", "-b", f"{world.model.url}/v1"]
    subprocess.run(
        log_in, env=world.env | env, cwd=world.project, stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    return env


def log_out(world):
    shutil.rmtree(world.home / ".cline")


def tidy(world):
    """Its hub outlives it."""
    for lock in world.home.glob(".cline/data/locks/hub/*.json"):
        hub = processes.identify(json.loads(lock.read_text())["pid"])
        if hub and processes.environment(hub.pid).get("HOME") == str(world.home):
            processes.send_signal(hub, signal.SIGKILL)


def ask_first(world, mode):
    return ["--auto-approve", "false"]
