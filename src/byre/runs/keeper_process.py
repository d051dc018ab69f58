"""Preparing a run's folder and starting its keeper. What blocks here is called off the loop."""

import marshal
import os
import resource
import socket
from collections.abc import Mapping
from pathlib import Path

import msgspec

from byre.agents import hook, secrets
from byre.agents.adapter import Command
from byre.keeper import wire
from byre.model.errors import ByreError
from byre.model.records import SessionRecord
from byre.system import own, platform
from byre.system.detached import start_detached
from byre.system.paths import Home

# The limit that the daemon was started with, before it raised its own.
OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
_HOOK = Path(hook.__file__).read_bytes()
_HOOK_NAME = "hook.py"


def make_run_folder(folder: str) -> list[str]:
    """Returns the hook command. It is a copy, so that replacing byre cannot break a running agent's hooks."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if not os.path.exists(script := f"{folder}/{_HOOK_NAME}"):
        Path(script).write_bytes(_HOOK)
    return [*own.BARE_PYTHON, script, f"{folder}/{wire.SOCKET}"]


def is_whole(folder: str) -> bool:
    """Whether the daemon and the agent's hooks can still reach the keeper."""
    return all(os.access(f"{folder}/{name}", os.F_OK) for name in (wire.SOCKET, _HOOK_NAME))


def orders_for(record: SessionRecord, command: Command, env: Mapping[str, str], home: Home) -> dict[str, object]:
    """What a keeper is told to run."""
    spec, hidden = record.spec, secrets.among(env)
    added = {"BYRE_SESSION": record.id, "PWD": spec.cwd, "TERM": "xterm-256color"}
    if "BYRE_HOME" in os.environ:
        added["BYRE_HOME"] = home.state
    if spec.mode == "terminal":
        added |= {"TERM_PROGRAM": "byre", "OSC7577_TOKEN": record.run.token}
    return {
        "argv": command.argv,
        "cwd": spec.cwd,
        "env": {name: value for name, value in env.items() if name not in hidden},
        "secrets": hidden,  # Held for the next run, and not shown to the program.
        "added": command.env | added,
        "size": spec.size if spec.mode == "terminal" else None,
        "umask": spec.umask,
        "open_files": OPEN_FILES,
        "record": msgspec.json.encode(record).decode(),  # To find the session again without the database.
    }


def start_keeper(folder: str, listener: socket.socket, orders: Mapping[str, object]) -> None:
    command = [*own.KEEPER, str(listener.fileno())]
    forced = {name: value for name, value in os.environ.items() if name == platform.VARIABLE}
    given = marshal.dumps(dict(orders))  # Not on the command line: it holds the environment.
    if error := start_detached(command, folder, [listener.fileno()], forced, given):
        raise ByreError(
            "failed", f"cannot start a keeper: {error}. If byre was just upgraded, run `byre daemon restart`"
        )
