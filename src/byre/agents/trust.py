"""Keeps a stranger's repository from running anything. A headless agent shows no dialog that asks for trust."""

import os
import shlex
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from byre.agents.adapter import Adapter
from byre.agents.catalog import Agent
from byre.model.errors import ByreError
from byre.system.repository import is_foreign, repository_of, top_of


class Judgement(Struct, frozen=True):
    granted: bool = False
    withheld: Sequence[Path] = ()
    note: str = ""


def judge(agent: Agent, cwd: str, env: Mapping[str, str], trusted: Container[str]) -> Judgement:
    """What a headless run may load. `trusted` are the roots that the user has trusted through byre."""
    root, files = root_of(cwd), project_files(agent.adapter, cwd, env)
    if root in trusted or (files and _agent_trusts(agent.adapter, cwd, env)):
        return Judgement(granted=True)
    if not files:
        return Judgement()
    way_out = f"`byre workspace trust {shlex.quote(root)}` allows them"
    if unavoidable := next(agent.adapter.unavoidable(files), None):
        raise ByreError(
            "missing",
            f"{agent.name} was not started: it would run code from {unavoidable}, and this folder is not trusted. "
            "Read its hooks, servers and extensions before you trust it",
            way_out,
        )
    names = ", ".join(os.path.relpath(path, cwd) for path in files[:5])
    note = f"this folder is not trusted, so it runs without the settings, hooks, servers and extensions in {names}"
    return Judgement(withheld=files, note=f"{note}; {way_out}")


def root_of(folder: str) -> str:
    """What trust is given to: the main checkout of the folder's repository, or else the folder."""
    if (top := top_of(folder := os.path.realpath(folder))) is None:
        return folder
    try:
        repository = repository_of(top)
        if os.path.basename(repository) != ".git" or not _is_checkout_of(top, repository) or is_foreign(top):
            return top
    except OSError:
        return top
    return os.path.dirname(repository)


def _is_checkout_of(top: str, repository: str) -> bool:
    """Anybody can write a `.git` file that points at a trusted repository, but not the link back."""
    links = (link.read_text(errors="replace").strip() for link in Path(repository).glob("worktrees/*/gitdir"))
    return repository == os.path.realpath(f"{top}/.git") or any(
        os.path.realpath(os.path.join(repository, "worktrees/any", link)) == os.path.realpath(f"{top}/.git")
        for link in links
    )


def _agent_trusts(adapter: Adapter, cwd: str, env: Mapping[str, str]) -> bool:
    """By the agent's own records, of which the nearest decides. A worktree is trusted as its repository is."""
    folder = os.path.realpath(cwd)
    decisions = adapter.trust_decisions(env)
    top = top_of(folder)
    near = [str(path) for path in _upwards(Path(folder)) if top is None or path.is_relative_to(top)]
    root = Path(root_of(folder))
    places = [*near, *map(str, _upwards(root) if adapter.inherits_trust else [root])]
    return next((decisions[place] for place in places if place in decisions), False)


def project_files(adapter: Adapter, cwd: str, env: Mapping[str, str]) -> list[Path]:
    """What the agent would load from the folder or from those above it, and could run. The home's is the user's own."""
    home = Path(os.path.realpath(env.get("HOME", "/")))
    folders = [folder for folder in _upwards(Path(os.path.realpath(cwd))) if folder != home]
    found = (folder / name for folder in folders for name in adapter.project_files)
    return [path for path in found if os.path.lexists(path) and not _is_placeholder(path)]


def _is_placeholder(path: Path) -> bool:
    """A sandbox holds the place of a missing file with these."""
    if path.is_dir() and os.access(path, os.R_OK):
        return all(not inner.is_symlink() and _is_placeholder(inner) for inner in path.iterdir())
    return path.is_socket()


def _upwards(folder: Path) -> Iterator[Path]:
    yield folder
    yield from folder.parents
