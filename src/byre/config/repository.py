"""A repository's settings: its own .byre.toml, which the user's config.toml extends and overrides."""

import os
from pathlib import Path

from msgspec import Struct

from byre.config.settings import RepositorySettings, Settings, repository_settings
from byre.config.toml_file import read_toml

FILE = ".byre.toml"


class Preparation(Struct, frozen=True):
    copy: list[str]
    disposable: list[str]
    setup: str | None
    foreign: bool  # The command is the repository's, not the user's.


def preparation_for(root: str, settings: Settings) -> Preparation:
    path = Path(root, FILE)
    theirs = repository_settings(path, [], read_toml(path)) if path.is_file() else RepositorySettings()
    known = settings.repositories.items()
    mine = next((v for k, v in known if os.path.realpath(os.path.expanduser(k)) == root), RepositorySettings())
    setup = (theirs.setup if mine.setup is None else mine.setup) or ""
    return Preparation(
        [*theirs.copy, *mine.copy], [*theirs.disposable, *mine.disposable], setup.strip() or None, mine.setup is None
    )
