"""What a sandbox gets of its agent's own folder: a private one, with the real conversations and copies of the rest."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from byre.agents import places
from byre.agents.adapter import Adapter
from byre.git.repository import fingerprint
from byre.sandbox.mounts import Mounts
from byre.sandbox.warden import beneath, copies


class AgentState:
    def __init__(self, adapter: Adapter, env: Mapping[str, str], place: str, mounts: Mounts) -> None:
        self._adapter = adapter
        self._env = env
        self._place = place
        self._mounts = mounts
        self._store = None if adapter.is_recorded else adapter.store(env)
        self._private: dict[str, str] = {}  # For a folder inside, its path under the place.
        self.logins: list[tuple[str, str]] = []
        self.settings: list[bytes] = []  # The user's own files, which may name providers.

    def _path(self, name: str) -> Path:
        return (self._store or Path("/")) / places.folder(self._env, name)

    def furnish(self, cwds: Sequence[str], run_folder: str = "") -> None:
        confined, store = self._adapter.confined, self._store
        shared = self._adapter.sandbox_folders(store, cwds) if store else {}
        if store and store not in shared.values():
            self._make_private(store)
        for folder, inside in shared.items():
            self._share(folder, inside)
        for number, name in enumerate(confined.per_run if run_folder else ()):
            self._share(Path(run_folder, f"own-{number}"), self._path(name))
        for name in confined.private:
            self._make_private(self._path(name))
        for name in (*confined.settings, *confined.logins):
            for path in _matches(self._store, self._env, name):
                with suppress(OSError):
                    self._copy(path, is_login=name in confined.logins)
        for path in (each for cwd in cwds for each in self._adapter.folder_settings(store, cwd)) if store else ():
            self._copy(path, is_login=False)

    def remove_rebuilt(self) -> None:
        if own := self._store and self._private.get(self._inside(self._store)):
            for name in os.listdir(f"{self._place}/{own}"):
                if any(fnmatch(name, pattern) for pattern in self._adapter.confined.rebuilt):
                    beneath.remove(self._place, f"{own}/{name}")

    def _make_private(self, folder: Path) -> None:
        target, path = self._inside(folder), f"agents/{fingerprint(str(folder))}"
        if self._mounts.is_writable(target):  # It lies in a shared folder.
            os.makedirs(target, mode=0o700, exist_ok=True)
        beneath.make_folder(self._place, path)
        self._mounts.add("write", f"{self._place}/{path}", target)
        self._private[target] = path

    def _inside(self, path: Path) -> str:
        """Within its store, the user's links are not there."""
        if self._store and path.is_relative_to(self._store):
            return os.path.normpath(f"{self._mounts.place_for(str(self._store))}/{path.relative_to(self._store)}")
        return self._mounts.place_for(str(path))

    def _share(self, folder: Path, inside: Path) -> None:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        self._mounts.add("write", str(folder), self._inside(inside))

    def _copy(self, original: Path, *, is_login: bool) -> None:
        target = self._inside(self._adapter.confined_path(original, self._store))
        if original.is_dir():
            self._mounts.add("read", str(original), target)
            for link in filter(Path.is_symlink, original.iterdir()):
                self._mounts.show(str(link.resolve()))
            return
        around = next((folder for folder in self._private if target.startswith(f"{folder}/")), None)
        copy = self._private[around] + target[len(around) :] if around else f"agents/{fingerprint(target)}"
        content = copies.follow(str(original), self._place, copy, partial(self._adapter.confined_copy, original.name))
        if around is None and (content is not None or self._mounts.is_writable(target)):
            self._cover(original, copy, target)
        self.settings += [content] if content else []
        self.logins += [(str(original), copy)] * is_login

    def _cover(self, original: Path, copy: str, target: str) -> None:
        """A missing file in a shared folder is made first, or the sandbox could make it."""
        if not original.exists():
            original.touch(0o600)
            original.write_text("{}" if original.suffix.startswith(".json") else "")
            copies.follow(str(original), self._place, copy)
        self._mounts.add("write", f"{self._place}/{copy}", target)


def _matches(store: Path | None, env: Mapping[str, str], name: str) -> list[Path]:
    """None for a variable that is not set and has no default."""
    if (given := places.folder(env, name)) == Path():
        return []
    path = (store or Path("/")) / given
    return sorted(path.parent.glob(path.name)) if "*" in path.name else [path]


def settings_of(adapter: Adapter, env: Mapping[str, str]) -> list[bytes]:
    """The user's own files for this agent."""
    paths = (path for name in adapter.confined.settings for path in _matches(adapter.store(env), env, name))
    return [path.read_bytes() for path in paths if path.is_file() and os.access(path, os.R_OK)]
