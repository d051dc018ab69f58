"""WezTerm, through `wezterm cli`. From WSL that is the Windows program, whose tabs come back in through wsl.exe."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from byre.model.errors import ByreError
from byre.panes.program import Program, Surroundings
from byre.panes.tab import Tab
from byre.system import commands, wsl

_BUNDLED = "/Applications/WezTerm.app/Contents/MacOS/wezterm"
_FOR_ONE_USER = ("AppData/Local/Programs/WezTerm", "scoop/shims")
_SETTING = 'give its path as wezterm = "…" in config.toml'


class WezTerm(Program):
    name = "wezterm"
    term_program = "WezTerm"
    markers = ("WEZTERM_PANE",)

    @classmethod
    def reach(cls, around: Surroundings) -> Self:
        path = _configured(around.wezterm, around) if around.wezterm else next(filter(None, _discover(around)), None)
        if path is None:
            raise ByreError("missing", f"WezTerm was not found; install it, or {_SETTING}")
        if _is_for_windows(path) and (problem := wsl.interop_problem(around.root)):
            raise ByreError("missing", problem)
        wezterm = cls([path, "cli", "--no-auto-start"], around.env)
        if complaint := wezterm._ask("list", "--format", "json").complaint:
            raise ByreError("missing", f"WezTerm does not answer ({complaint}); open a WezTerm window and try again")
        return wezterm

    def _open(self, tab: Tab) -> None:
        if _is_for_windows(self._command[0]):
            # In a WSL domain, WezTerm would put its own wsl.exe in front, perhaps for another distribution.
            pane = self._order("spawn", "--domain-name", "local", "--", *self._through_wsl(tab))
        else:
            pane = self._order("spawn", "--cwd", tab.cwd, "--", *tab.words())
        # Old versions lack this command, and the tab is as useful without its title.
        self._ask("set-tab-title", "--pane-id", pane, "--", tab.title)

    def _through_wsl(self, tab: Tab) -> list[str]:
        cwd, words = tab.inert()
        choices = {"--distribution": self._env.get("WSL_DISTRO_NAME"), "--user": self._env.get("USER"), "--cd": cwd}
        options = [word for option, value in choices.items() if value for word in (option, value)]
        return ["wsl.exe", *options, "--exec", *words]


def _is_for_windows(path: str) -> bool:
    return path.lower().endswith(".exe")


def _configured(setting: str, around: Surroundings) -> str:
    path = around.env.get("HOME", "~") + setting[1:] if setting.startswith("~/") else setting
    if found := commands.locate(_from_windows(path, around) if path[1:2] == ":" else path, around.env):
        return found
    raise ByreError("missing", f"there is no program {setting}; correct or remove `wezterm` in config.toml")


def _discover(around: Surroundings) -> Iterator[str | None]:
    env = around.env
    # WEZTERM_UNIX_SOCKET does not cross from Windows: with it, the user is in a Linux WezTerm under WSLg.
    if wsl.is_wsl(env, around.root) and not env.get("WEZTERM_UNIX_SOCKET", "").startswith("/"):
        yield commands.locate("wezterm.exe", env)
        for folder in _windows_folders(around.root):
            yield commands.locate(str(folder / "wezterm.exe"), env)
        for line in commands.ask(["where.exe", "wezterm.exe"], env).output.splitlines():
            yield commands.locate(_from_windows(line, around), env)
    yield commands.locate("wezterm", env)
    yield commands.locate(_BUNDLED, env)


def _windows_folders(root: Path) -> Iterator[Path]:
    for drive in wsl.drives(root):
        yield drive / "Program Files/WezTerm"
        with suppress(OSError):
            for user in sorted(os.listdir(drive / "Users")):
                yield from (drive / "Users" / user / folder for folder in _FOR_ONE_USER)


def _from_windows(path: str, around: Surroundings) -> str:
    return commands.ask(["wslpath", "-u", path], around.env).output or path
