"""Agents that run outside byre, and that `byre integrate` has taught to register themselves. No daemon takes part.

Each keeps one file, `PID.json`, in the home's `outside` folder, and removes it when its user quits. So a file
whose process is gone stands for a conversation that was lost.
"""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from byre.agents.adapter import Adapter
from byre.model.process import Process
from byre.model.records import Recipe
from byre.system import processes
from byre.system.paths import Home


class Registration(Struct):
    process: Process
    recipe: Recipe
    conversation: str
    transcript: str | None = None


def registrations(home: Home) -> Iterator[tuple[Path, Registration]]:
    """Oldest first. One that cannot be read is passed over."""
    found = []
    for path in Path(home.outside).glob("*.json"):
        try:
            found.append((path.stat().st_mtime, path, msgspec.json.decode(path.read_bytes(), type=Registration)))
        except (OSError, ValueError, msgspec.DecodeError):
            continue
    return ((path, registration) for _, path, registration in sorted(found, key=lambda item: item[:2]))


def writers(home: Home, adapter: Adapter, store: str | None, conversation: str | None) -> list[int]:
    """The pids of the agents that are known to have this conversation open, byre's own included."""
    if not (store and conversation):
        return []
    return adapter.writers(Path(store), conversation) + [
        found.process.pid
        for _, found in registrations(home)
        if (found.conversation, found.recipe.store) == (conversation, store) and processes.is_alive(found.process)
    ]
