"""The conversations that sandboxes keep apart from the user's, for an agent whose store can make it run things.

Each has a side store, which lies in the real one and is laid out like it. Outside, the agent never looks there.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

FOLDER = "byre-sandboxes"


def store_for(store: Path, cwd: str) -> Path:
    return store / FOLDER / hashlib.sha256(os.fsencode(cwd)).hexdigest()[:16]


def stores_in(store: Path) -> list[Path]:
    with suppress(OSError):
        return sorted((store / FOLDER).iterdir())
    return []


def store_of(store: Path, path: Path) -> Path:
    """The side store that holds this path, or else the real one."""
    parts = path.relative_to(store).parts if path.is_relative_to(store / FOLDER) else ()
    return store.joinpath(*parts[:2])
