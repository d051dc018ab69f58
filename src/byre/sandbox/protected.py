"""The paths in a workspace from which something outside would run code by itself."""

import os
from collections.abc import Iterator
from contextlib import suppress

from byre.agents.adapter import Adapter
from byre.agents.builtin import ADAPTERS
from byre.config.repository import FILE
from byre.git.hooks import hooks_setting
from byre.git.program import Git

_EDITORS = (".vscode", ".idea")
_DEPTH = 3  # To which other repositories are looked for.
_MOST_FOLDERS = 500
_NOT_SEARCHED = ("node_modules", ".venv", ".git")


def reserved(folder: str, cwd: str, adapter: Adapter | None, git: Git | None) -> list[str]:
    """They can be neither changed nor made."""
    paths = list(_on_the_way(folder, cwd, adapter.project_files if adapter else ()))
    if git is None:
        return [*paths, ".git"]
    hooks = hooks_setting(git)
    if hooks and not (inner := os.path.relpath(os.path.join(folder, hooks), folder)).startswith(("..", ".git/")):
        paths.append(inner.removesuffix("/_"))  # Husky's scripts there run those one folder up.
    if os.path.isfile(f"{folder}/.git"):
        paths.append(".git")
    return [*paths, *_submodules(git)]


def kept(folder: str, cwd: str) -> list[str]:
    """They cannot be changed where they exist."""
    names = {name for adapter in ADAPTERS.values() for name in adapter.project_files if name.startswith(".")}
    return [*_on_the_way(folder, cwd, (*sorted(names), *_EDITORS, FILE)), *_other_repositories(folder)]


def _on_the_way(folder: str, cwd: str, names: tuple[str, ...]) -> Iterator[str]:
    parts = [part for part in os.path.relpath(cwd, folder).split("/") if part not in (".", "..")]
    for length in range(len(parts) + 1):
        yield from ("/".join([*parts[:length], name]) for name in names)


def _submodules(git: Git) -> list[str]:
    if not os.path.exists(f"{git.folder}/.gitmodules"):
        return []
    entries = (line.partition("\t") for line in git.fields("ls-files", "--stage", "-z"))
    return [f"{path}/.git" for stage, _, path in entries if stage.startswith("160000")]


def _other_repositories(folder: str) -> Iterator[str]:
    folders = [""]
    for inner in folders:
        with suppress(OSError), os.scandir(f"{folder}/{inner}") as entries:
            for entry in entries:
                if entry.name == ".git" and inner:
                    yield f"{inner}.git"
                is_open = inner.count("/") < _DEPTH and len(folders) < _MOST_FOLDERS
                if is_open and entry.name not in _NOT_SEARCHED and entry.is_dir(follow_symlinks=False):
                    folders.append(f"{inner}{entry.name}/")
