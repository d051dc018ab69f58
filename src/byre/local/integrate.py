"""The one place where byre edits an agent's own configuration."""

import os
import stat
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from byre.agents import environment
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.integration import Callback
from byre.model.errors import ByreError
from byre.system.paths import Home, replace_file


@dataclass(frozen=True)
class Change:
    agent: str
    path: str
    action: Literal["create", "edit", "delete", "none"]
    details: Sequence[str]
    note: str = ""


def integrate(name: str, env: Mapping[str, str], *, remove: bool, dry_run: bool) -> Change:
    home = Home.locate(env)
    configuration = Configuration(home)
    configuration.require_sound()
    agent = configuration.catalog.get(name)
    store = agent.adapter.store(environment.first_environment(agent, env, {}))
    if not ((integration := agent.adapter.integration) and store):
        supported = ", ".join(other.name for other in configuration.catalog if other.adapter.integration)
        raise ByreError(
            "unsupported",
            f"there is no integration for {name}, only for {supported}. "
            f"Start it with `byre {name}` to have it restored",
        )
    path = (store / integration.file).absolute()
    try:
        before = _read(path)
        edit = integration.remove(before) if remove else integration.add(before, _callback(agent, home, env))
        if edit.content == before:
            return Change(name, str(path), "none", [])
        if not dry_run:
            _write(path, edit.content, store.absolute())
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ByreError("failed", f"{path} was left as it is: {cause}. Mend or move it, and try again") from None
    if edit.content is None:
        return Change(name, str(path), "delete", edit.details)
    note = "" if remove else integration.takes_effect
    return Change(name, str(path), "create" if before is None else "edit", edit.details, note)


def _callback(agent: Agent, home: Home, env: Mapping[str, str]) -> Callback:
    python, custom_home = [sys.executable, "-P", "-m"], home.state if env.get("BYRE_HOME") else ""
    register = [*python, "byre.local.register", agent.name, agent.adapter.name, custom_home]
    return Callback([*python, "byre"], register, {"BYRE_HOME": custom_home} if custom_home else {})


def _read(path: Path) -> bytes | None:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("it is not a file")
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _write(path: Path, content: bytes | None, store: Path) -> None:
    """Writes through a symbolic link and keeps it, since dotfiles are often links."""
    target = Path(os.path.realpath(path))
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    if mode is not None and not (mode & stat.S_IWUSR and os.access(target, os.W_OK)):
        raise ValueError("it is read-only")
    if content is None:
        target.unlink()
        if path.parent != store:
            with suppress(OSError):  # The folder is not empty.
                path.parent.rmdir()
        return
    for folder in (store, target.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(str(target), content)
    if mode is not None:
        target.chmod(mode)
