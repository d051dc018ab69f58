"""The paths in a workspace from which something outside would run code by itself."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from byre.agents.adapter import Adapter
from byre.agents.builtin import ADAPTERS
from byre.config.repository import FILE
from byre.git.hooks import hooks_setting
from byre.git.program import Git
from byre.system.repository import repository_of

_EDITORS = (".vscode", ".idea")
_DEPTH = 3  # To which other repositories are looked for.
_MOST_FOLDERS = 500
_NOT_SEARCHED = ("node_modules", ".venv", ".git")


def paths(folder: str, cwds: Sequence[str], adapter: Adapter | None, git: Git | None) -> tuple[list[str], list[str]]:
    """Those that can be neither changed nor made, and those that cannot be changed where they exist."""
    others = {name for each in ADAPTERS.values() for name in each.project_files if name.startswith(".")}
    reserved = [
        *_on_the_way(folder, cwds, (*adapter.project_files, *adapter.confined.protected) if adapter else ()),
        *(_of_git(git) if git else [".git"]),
    ]
    kept = [*_on_the_way(folder, cwds, (*sorted(others), *_EDITORS, FILE)), *_other_repositories(folder)]
    hooks = [f"{repository_of(folder)}/hooks"] if git else []
    linked = _linked(folder, [*hooks, *(f"{folder}/{path}" for path in (*reserved, *kept))])
    return list(dict.fromkeys(reserved)), list(dict.fromkeys((*kept, *linked)))


def _linked(folder: str, protected: list[str]) -> Iterator[str]:
    """What these, or the links directly in them, lead to within the workspace."""
    for path in protected:
        with suppress(OSError):
            for each in (path, *(entry.path for entry in (os.scandir(path) if os.path.isdir(path) else ()))):
                if os.path.islink(each) and (real := os.path.realpath(each)).startswith(f"{folder}/"):
                    yield real[len(folder) + 1 :]


def _of_git(git: Git) -> list[str]:
    folder, paths = git.folder, []
    for origin in set(git.fields("config", "--list", "--show-origin", "--name-only", "-z")[::2]):
        file = os.path.relpath(os.path.join(folder, origin.removeprefix("file:")), folder)
        paths += [file] if origin.startswith("file:") and not file.startswith(("..", ".git/")) else []
    hooks = hooks_setting(git)
    if hooks and not (inner := os.path.relpath(os.path.join(folder, hooks), folder)).startswith(("..", ".git/")):
        paths.append(inner.removesuffix("/_"))  # Husky's scripts there run those one folder up.
    if os.path.isfile(f"{folder}/.git"):
        paths.append(".git")
    return [*paths, *_submodules(git)]


def _on_the_way(folder: str, cwds: Sequence[str], names: tuple[str, ...]) -> Iterator[str]:
    for cwd in (folder, *(each for each in cwds if each.startswith(f"{folder}/"))):
        parts = cwd[len(folder) :].split("/")[1:]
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
