"""What config.toml may say."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, structs

from byre.config.addresses import parse_address
from byre.config.toml_file import read_text, read_toml
from byre.model.durations import seconds_in
from byre.model.errors import ByreError

_Table = TypeVar("_Table", bound=Struct)
_AGENT_NAME = re.compile(r"\w[\w.-]*")
# Ctrl with H, I, J, M or [ is sent as another key: Backspace, Tab, Enter, Escape.
_PREFIX = re.compile(r"(?:C-|ctrl[-+]|\^)([a-gkln-z\\\]^_]|space)", re.IGNORECASE)


class RepositorySettings(Struct, frozen=True):
    """`[repositories."PATH"]`, or a repository's own .byre.toml: how its worktrees are prepared, run and checked."""

    copy: list[str] = []
    setup: str | None = None
    disposable: list[str] = []
    check: str | None = None
    teardown: str | None = None
    services: dict[str, str] = {}
    sandbox: bool = False  # This and `hosts` are only for the user's own config.toml.
    hosts: list[str] = []

    @property
    def commands(self) -> dict[str, str]:
        """By their keys, such as `check` and `services.dev`."""
        single = {"setup": self.setup, "check": self.check, "teardown": self.teardown}
        services = {f"services.{name}": command for name, command in self.services.items()}
        return {key: command for key, command in single.items() if command is not None} | services


class SandboxSettings(Struct, frozen=True):
    """`[sandbox]`: what every sandbox gets beyond the defaults."""

    hosts: list[str] = []
    read: list[str] = []
    write: list[str] = []
    may_start: list[str] = []  # Agents other than its own.


class Settings(Struct, frozen=True):
    prefix: str = "C-\\"
    scrollback: Annotated[int, Meta(ge=0, le=1_000_000)] = 10_000
    max_sessions: Annotated[int, Meta(ge=1)] = 500
    max_awake: Annotated[int, Meta(ge=1)] = 16
    max_tasks: Annotated[int, Meta(ge=0)] = 3
    task_timeout: Annotated[float, Meta(ge=0, le=1e9)] | str = "1h"
    sleep_after: Annotated[float, Meta(ge=0, le=1e9)] | str = "off"
    observe: bool = True
    wezterm: str | None = None
    continue_after_limit: bool = False
    agents_may_approve: bool = False
    sandbox: SandboxSettings = SandboxSettings()
    agents: dict[str, dict[str, Any]] = {}  # The catalog checks each against the format of a definition.
    repositories: dict[str, RepositorySettings] = {}

    @property
    def sleep_after_seconds(self) -> float:
        """0 for never, and below 0 for a value that is no length of time."""
        return 0 if self.sleep_after == "off" else seconds_in(str(self.sleep_after))

    @property
    def task_timeout_seconds(self) -> float:
        return seconds_in(str(self.task_timeout))

    @property
    def prefix_key(self) -> str:
        """The key that is pressed together with Ctrl."""
        match = _PREFIX.fullmatch(self.prefix)
        assert match, "checked on loading"
        return match[1].lower().replace("space", " ")


def load_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    table = read_toml(path)
    agents = table.pop("agents", {})
    if not isinstance(agents, dict):
        raise complaint(path, ["agents"], "must hold tables, such as [agents.work]")
    repositories = table.pop("repositories", {})
    if not (isinstance(repositories, dict) and all(isinstance(entry, dict) for entry in repositories.values())):
        raise complaint(path, ["repositories"], 'must hold tables, such as [repositories."~/code/app"]')
    if not isinstance(table.get("sandbox", {}), dict):
        raise complaint(path, ["sandbox"], 'belongs under [agents.NAME] or [repositories."PATH"]')
    settings = overlay(path, [], table, Settings(agents={}, repositories={}))
    _require_addresses(path, ["sandbox"], settings.sandbox.hosts)
    for key, paths in (("read", settings.sandbox.read), ("write", settings.sandbox.write)):
        if not all(each.startswith(("/", "~/")) and "\0" not in each for each in paths):
            raise complaint(path, ["sandbox", key], "must hold full paths, or ones that start with ~/")
    if not _PREFIX.fullmatch(settings.prefix):
        raise complaint(path, ["prefix"], "must be Ctrl and a key, such as 'C-a', 'C-]' or 'C-Space'")
    if settings.sleep_after_seconds < 0:
        raise complaint(path, ["sleep_after"], 'must be seconds, a length of time such as "30m" or "2h", or "off"')
    if settings.task_timeout_seconds <= 0:
        raise complaint(path, ["task_timeout"], 'must be seconds, or a length of time such as "30m" or "2h"')
    for name, entry in agents.items():
        if not _AGENT_NAME.fullmatch(name):
            raise complaint(path, ["agents", name], "is no name for an agent: use letters, digits, '-', '_' and '.'")
        if not isinstance(entry, dict):
            raise complaint(path, ["agents", name], f"must be a table: [agents.{name}]")
        settings.agents[name] = entry
    for folder, entry in repositories.items():
        if not folder.startswith(("/", "~")) or "\0" in folder:
            raise complaint(path, ["repositories", folder], "must be a full path, or one that starts with ~")
        settings.repositories[folder] = repository_settings(path, ["repositories", folder], entry)
    return settings


def _require_addresses(path: Path, place: list[str], hosts: list[str]) -> None:
    if wrong := [host for host in hosts if not parse_address(host)]:
        examples = '"example.org", "*.example.org" or "localhost:5432"'
        raise complaint(path, [*place, "hosts"], f"has {wrong[0]!r}, which is no host such as {examples}")


def repository_settings(path: Path, place: list[str], table: dict[str, Any]) -> RepositorySettings:
    if not place and (widening := sorted({"sandbox", "hosts"} & set(table))):
        raise complaint(path, widening[:1], "is for the user to say, in config.toml; take it out")
    settings = overlay(path, place, table, RepositorySettings())
    _require_addresses(path, place, settings.hosts)
    for pattern in settings.copy:
        if not pattern or pattern.startswith(("/", "~")) or ".." in pattern.split("/") or "\0" in pattern:
            raise complaint(path, [*place, "copy"], f"has {pattern!r}, which is no path inside the repository")
    for key, command in settings.commands.items():
        if "\0" in command:
            raise complaint(path, [*place, *key.split(".", 1)], "cannot hold a NUL character")
    for name in settings.services:
        if not _AGENT_NAME.fullmatch(name) or len(name) > 30:
            raise complaint(
                path, [*place, "services", name], "is no name: use up to 30 letters, digits, '-', '_' and '.'"
            )
    return settings


def overlay(path: Path, place: list[str], table: dict[str, Any], base: _Table, *fixed: str) -> _Table:
    """`base` with the table's values. A table within it changes only the keys that it has."""
    types = {field.name: field.type for field in structs.fields(base) if field.name not in fixed} if table else {}
    values = {}
    for key, value in table.items():
        if key not in types:
            close = difflib.get_close_matches(key, types, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(types)}"
            raise complaint(path, [*place, key], f"is not a setting; {hint}")
        if isinstance(value, dict) and isinstance(inner := getattr(base, key), Struct):
            values[key] = overlay(path, [*place, key], value, inner)
            continue
        try:
            values[key] = msgspec.convert(value, types[key])
        except msgspec.ValidationError as error:
            raise complaint(path, [*place, key], f"has a wrong value: {str(error).partition(' - at')[0]}") from None
    return structs.replace(base, **values)


def complaint(path: Path, keys: list[str], problem: str) -> ByreError:
    """An error that points at the line of `keys`. tomllib keeps no positions, so each key is sought after the last."""
    text, position = read_text(path), 0
    for key in keys:
        pattern = re.compile(rf"""^[^#\n]*?(?<![\w-])({re.escape(key)})["']?\s*[=.\]]""", re.MULTILINE)
        if match := pattern.search(text, text.rfind("\n", 0, position) + 1):
            position = match.start(1)
    line = text.count("\n", 0, position) + 1
    return ByreError("invalid", f"{path}, line {line}: {'.'.join(keys)} {problem}")
