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
    commands: dict[str, str]  # By their keys, such as `check` and `services.dev`.
    foreign: set[str]  # The keys whose commands are the repository's, not the user's.

    @property
    def services(self) -> list[str]:
        return [key.removeprefix("services.") for key in self.commands if key.startswith("services.")]


def own_settings(root: str, settings: Settings) -> RepositorySettings:
    """What the user's config.toml says of a repository."""
    known = settings.repositories.items()
    return next((v for k, v in known if os.path.realpath(os.path.expanduser(k)) == root), RepositorySettings())


def preparation_for(root: str, settings: Settings) -> Preparation:
    path = Path(root, FILE)
    theirs = repository_settings(path, [], read_toml(path)) if path.is_file() else RepositorySettings()
    mine = own_settings(root, settings)
    commands = {key: command.strip() for key, command in (theirs.commands | mine.commands).items() if command.strip()}
    foreign = commands.keys() - mine.commands.keys()
    return Preparation([*theirs.copy, *mine.copy], [*theirs.disposable, *mine.disposable], commands, foreign)
