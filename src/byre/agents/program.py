"""Finding an agent's program, and the folder that it is to work in."""

import os
import shutil
from collections.abc import Mapping, Sequence

from byre.agents.catalog import Agent
from byre.model.errors import ByreError


def require_folder(cwd: str, remedy: str = "create it, or name another") -> None:
    if not os.path.isabs(cwd):
        raise ByreError("invalid", f"the folder {cwd!r} must be given by its full path")
    if not os.path.isdir(cwd):
        raise ByreError("missing", f"there is no folder {cwd}; {remedy}")
    if not os.access(cwd, os.X_OK):
        raise ByreError("missing", f"the folder {cwd} may not be entered; check its permissions")


def find_program(agent: Agent, words: Sequence[str], cwd: str, env: Mapping[str, str]) -> list[str]:
    if not words or not words[0]:
        raise ByreError("invalid", "name an agent or a command", "a command goes after --: byre new -- COMMAND")
    if any("\0" in word for word in words):
        raise ByreError("invalid", "an argument cannot hold a NUL character")
    name = env.get("HOME", "~") + words[0][1:] if words[0].startswith("~/") else words[0]
    folders = os.pathsep.join(os.path.join(cwd, folder) for folder in os.get_exec_path(env))
    if found := shutil.which(os.path.join(cwd, name) if "/" in name else name, path=folders):
        return [found, *words[1:]]
    if "/" in name:
        problem = "is not executable" if os.path.exists(os.path.join(cwd, name)) else "does not exist"
        raise ByreError("missing", f"the program {name} {problem}")
    hint = f"install it with `{agent.adapter.install}`" if agent.adapter.install else "install it or give its path"
    raise ByreError("missing", f"the program {name!r} is not on PATH; {hint}")
