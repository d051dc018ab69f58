"""config.toml and the user's screen rules, as they are right now."""

import os
from contextlib import suppress
from pathlib import Path

from byre.agents.catalog import Catalog
from byre.config.settings import Settings, load_settings
from byre.model.errors import ByreError
from byre.system.paths import Home


class Configuration:
    """While the files are broken, `problem` says how, and the last sound ones stay in force."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._stamps: list[object] | None = None
        self.problem: ByreError | None = None
        self.settings = Settings()
        self._catalog: Catalog | None = None
        self.refresh()

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            self._catalog = Catalog(self._home, self.settings, overrides=False)
        return self._catalog

    def refresh(self) -> None:
        stamps = self._stamp()
        if stamps == self._stamps:
            return
        self._stamps = stamps
        try:
            settings = load_settings(Path(self._home.config_file))
            self.settings, self._catalog, self.problem = settings, Catalog(self._home, settings), None
        except ByreError as error:
            self.problem = error

    def require_sound(self) -> None:
        if self.problem:
            raise self.problem.reworded(self.problem.cause)

    def _stamp(self) -> list[object]:
        paths = [self._home.config_file]
        with suppress(OSError):
            paths += [entry.path for entry in os.scandir(self._home.screen_rules)]
        stamps: list[object] = []
        for path in sorted(paths):
            with suppress(OSError):
                status = os.stat(path)
                stamps.append((path, status.st_ctime_ns, status.st_size))
        return stamps
