"""The agents that byre knows without being told: each folder here that has an agent.toml."""

import tomllib
from importlib import import_module
from pathlib import Path

import msgspec

from byre.agents.adapter import Adapter
from byre.agents.defined import DefinedAgent


def _load(folder: Path) -> Adapter:
    """An adapter.py has a subclass of `Adapter` that is called as the folder is."""
    kind: type[Adapter] = DefinedAgent
    if (folder / "adapter.py").exists():
        kind = getattr(import_module(f"byre.agents.{folder.name}.adapter"), folder.name.title())
    return msgspec.convert(tomllib.loads((folder / "agent.toml").read_text("utf-8")) | {"name": folder.name}, kind)


_found = [_load(path.parent) for path in Path(__file__).parent.glob("*/agent.toml")]
ADAPTERS = {adapter.name: adapter for adapter in sorted(_found, key=lambda adapter: (adapter.rank, adapter.name))}
