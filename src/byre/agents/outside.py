"""Agents that run outside byre, and that `byre integrate` has taught to register themselves. No daemon takes part.

Each keeps one JSON file in the home's `outside` folder, and removes it when its user quits. So a file
whose process is gone stands for a conversation that was lost.
"""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from byre.agents import environment, secrets
from byre.agents.adapter import Adapter, Message
from byre.agents.catalog import Agent, Catalog, markers
from byre.agents.shapes import text
from byre.model.process import Process
from byre.model.records import LaunchSpec
from byre.system import processes
from byre.system.paths import Home


class Registration(Struct, rename={"spec": "recipe"}):
    process: Process
    spec: LaunchSpec
    conversation: str
    transcript: str | None = None


def spec_of(agent: Agent, args: Sequence[str], cwd: str, env: Mapping[str, str]) -> LaunchSpec:
    """How to start again an agent that byre did not start."""
    spec = LaunchSpec(agent.name, "terminal", _storable(cwd), agent.adapter.like)
    spec.args, hidden = secrets.conceal([_storable(word) for word in agent.adapter.lasting_args(args)])
    spec.store = _storable(str(store)) if (store := agent.adapter.store(env)) else None
    environment.remember(spec, agent, {**env, **hidden}, hidden)
    return spec


def spec_of_process(agent: Agent, pid: int, args: Sequence[str]) -> LaunchSpec | None:
    """None if the process is gone, or another user's."""
    shown = processes.nearest_open(pid)
    env, cwd = processes.environment(shown), processes.folder(shown)
    if not (env and cwd):
        return None
    spec = spec_of(agent, args, cwd, env)
    if shown != pid:
        # A shell shows only what it was started with. Its user's PATH and keys must come from whoever restores.
        folder = agent.adapter.folder_variable
        spec.needs, spec.checks = [], {}
        spec.variables = {folder: spec.variables.get(folder)} if folder else {}
    return spec


def _storable(text: str) -> str:
    """A process may have bytes that are not UTF-8. A restore then reports the folder as missing."""
    return os.fsencode(text).decode(errors="replace")


def is_enclosed(catalog: Catalog, env: Mapping[str, str]) -> bool:
    """Whether a program with this environment was started by an agent, or inside a session."""
    enclosing = markers() - {marker for known in catalog for marker in known.adapter.variables.ambiguous_markers}
    return any(map(env.get, [*enclosing, "BYRE_SESSION"]))


def describe(catalog: Catalog, agent: Agent, pid: int, message: Message) -> Registration | None:
    """The registration of the agent that called this process, unless it is not one that a person started."""
    process = processes.identify(pid)
    # What it was started with: its children also get its markers, and the variables in its settings.
    first = processes.environment(pid)
    if process is None or is_enclosed(catalog, first):
        return None
    env = first or os.environ
    args = catalog.arguments_in(agent, processes.argv(pid))
    store = agent.adapter.store(env)
    started = agent.adapter.started(pid, args, store, message) if store else None
    if not (started and (cwd := started.cwd or processes.folder(pid))):
        return None
    spec = spec_of(agent, started.args, cwd, env)
    return Registration(process, spec, text(message, "session_id"), text(message, "transcript_path") or None)


def encode(registration: Registration) -> bytes:
    return msgspec.json.encode(registration)


def drop_superseded(home: Home, new: Registration) -> None:
    """An agent has one conversation, and a lost conversation that the user took up by hand is lost no more."""
    for path, old in registrations(home):
        same_conversation = (old.conversation, old.spec.store) == (new.conversation, new.spec.store)
        if old.process == new.process and old.conversation == new.conversation:
            return  # The rest are newer.
        if old.process == new.process or (same_conversation and not processes.is_alive(old.process)):
            path.unlink(missing_ok=True)


def registrations(home: Home) -> Iterator[tuple[Path, Registration]]:
    """Oldest first. One that cannot be read is passed over."""
    found = []
    for path in Path(home.outside).glob("*.json"):
        try:
            found.append((path.stat().st_mtime, path, msgspec.json.decode(path.read_bytes(), type=Registration)))
        except (OSError, ValueError, msgspec.DecodeError):
            continue
    return ((path, registration) for _, path, registration in sorted(found, key=lambda item: item[:2]))


def open_conversations(
    home: Home, adapters: Mapping[str, Adapter], among: Container[str]
) -> set[tuple[str | None, str]]:
    """`writers` for many conversations at once, given each store's adapter: the store and id of the open ones."""
    named = {
        (store, found.conversation)
        for store, adapter in adapters.items()
        for found in adapter.running(Path(store), among)
    }
    alive = (found for _, found in registrations(home) if processes.is_alive(found.process))
    return {*named, *((found.spec.store, found.conversation) for found in alive)}


def writers(home: Home, adapter: Adapter, store: str | None, conversation: str | None) -> list[int]:
    """The pids of the agents that are known to have this conversation open, byre's own included."""
    if not (store and conversation):
        return []
    return adapter.writers(Path(store), conversation) + [
        found.process.pid
        for _, found in registrations(home)
        if (found.conversation, found.spec.store) == (conversation, store) and processes.is_alive(found.process)
    ]
