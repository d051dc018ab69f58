"""WezTerm, through `wezterm cli`. From WSL that is the Windows program, whose tabs come back in through wsl.exe."""

import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct, field

from byre.model.errors import ByreError
from byre.model.place import Endpoint
from byre.panes.host import PASTE_END, PASTE_START, TIMEOUT, Host, Pane, Picture
from byre.panes.program import ClientContext, Program
from byre.panes.tab import Tab
from byre.system import commands, processes, sockets, wsl

_BUNDLED = "/Applications/WezTerm.app/Contents/MacOS/wezterm"
_PER_USER_FOLDERS = ("AppData/Local/Programs/WezTerm", "scoop/shims")
_SETTING = 'give its path as wezterm = "…" in config.toml'


class WezTerm(Program):
    name = "wezterm"
    term_program = "WezTerm"
    markers = ("WEZTERM_PANE",)

    @classmethod
    def connect(cls, client: ClientContext) -> Self:
        path = _configured(client.wezterm, client) if client.wezterm else next(filter(None, _discover(client)), None)
        if path is None:
            raise ByreError("missing", f"WezTerm was not found; install it, or {_SETTING}")
        if _is_for_windows(path) and (problem := wsl.interop_problem(client.root)):
            raise ByreError("missing", problem)
        wezterm = cls([path, "cli", "--no-auto-start"], client.env)
        if error := wezterm._ask("list", "--format", "json").error:
            raise ByreError("missing", f"WezTerm does not answer ({error}); open a WezTerm window and try again")
        return wezterm

    def _open(self, tab: Tab) -> None:
        if _is_for_windows(self.command[0]):
            # In a WSL domain, WezTerm would put its own wsl.exe in front, perhaps for another distribution.
            pane = self._run("spawn", "--domain-name", "local", "--", *self._through_wsl(tab))
        else:
            pane = self._run("spawn", "--cwd", tab.cwd, "--", *tab.words())
        # Old versions lack this command, so its failure is ignored.
        self._ask("set-tab-title", "--pane-id", pane, "--", tab.title)

    def _through_wsl(self, tab: Tab) -> list[str]:
        cwd, words = tab.safe_command()
        choices = {"--distribution": self.env.get("WSL_DISTRO_NAME"), "--user": self.env.get("USER"), "--cd": cwd}
        options = [word for option, value in choices.items() if value for word in (option, value)]
        return ["wsl.exe", *options, "--exec", *words]


def _is_for_windows(path: str) -> bool:
    return path.lower().endswith(".exe")


def _configured(setting: str, client: ClientContext) -> str:
    path = client.env.get("HOME", "~") + setting[1:] if setting.startswith("~/") else setting
    if found := commands.locate(_from_windows(path, client) if path[1:2] == ":" else path, client.env):
        return found
    raise ByreError("missing", f"there is no program {setting}; correct or remove `wezterm` in config.toml")


def _discover(client: ClientContext) -> Iterator[str | None]:
    env = client.env
    # WEZTERM_UNIX_SOCKET does not cross from Windows: with it, the user is in a Linux WezTerm under WSLg.
    if wsl.is_wsl(env, client.root) and not env.get("WEZTERM_UNIX_SOCKET", "").startswith("/"):
        yield commands.locate("wezterm.exe", env)
        for folder in _windows_folders(client.root):
            yield commands.locate(str(folder / "wezterm.exe"), env)
        for line in commands.ask(["where.exe", "wezterm.exe"], env).output.splitlines():
            yield commands.locate(_from_windows(line, client), env)
    yield commands.locate("wezterm", env)
    yield commands.locate(_BUNDLED, env)


def _windows_folders(root: Path) -> Iterator[Path]:
    for drive in wsl.drives(root):
        yield drive / "Program Files/WezTerm"
        with suppress(OSError):
            for user in sorted(os.listdir(drive / "Users")):
                yield from (drive / "Users" / user / folder for folder in _PER_USER_FOLDERS)


def _from_windows(path: str, client: ClientContext) -> str:
    return commands.ask(["wslpath", "-u", path], client.env).output or path


class _Size(Struct):
    cols: int
    rows: int


class _Row(Struct):
    pane_id: int
    size: _Size
    title: str = ""
    tty_name: str | None = None
    cursor_x: int = 0
    cursor_y: int = 0
    cursor_visibility: str = "Visible"


class WezTermHost(Host):
    """Its list has no pids. A pane's first process is the child of WezTerm that is on the pane's terminal."""

    name = WezTerm.name
    _rows: dict[str, _Row] = field(default_factory=dict)

    @classmethod
    def endpoints(cls, env: Mapping[str, str]) -> list[Endpoint]:
        address = env.get("WEZTERM_UNIX_SOCKET", "")
        path = os.path.isabs(address) and (commands.locate("wezterm", env) or commands.locate(_BUNDLED, env))
        return [Endpoint(cls.name, address, path)] if path else []

    def _cli(self, *words: str, given: bytes = b"") -> str:
        command = [self.endpoint.executable, "cli", "--no-auto-start", *words]
        return self._run(command, {"WEZTERM_UNIX_SOCKET": self.endpoint.address}, given)

    def panes(self) -> list[Pane]:
        try:
            listed = msgspec.json.decode(self._cli("list", "--format", "json"), type=list[msgspec.Raw])
            with socket.socket(socket.AF_UNIX) as link:
                link.settimeout(TIMEOUT)
                sockets.connect(link, self.endpoint.address)
                children = {processes.terminal(pid): pid for pid in processes.children(sockets.peer_pid(link))}
        except (OSError, msgspec.DecodeError):
            raise ByreError("failed", "WezTerm's list of panes cannot be read") from None
        rows, panes = {}, []
        for raw in listed:
            with suppress(OSError, KeyError, ValueError, msgspec.DecodeError):
                row = msgspec.json.decode(raw, type=_Row)
                panes.append(Pane(str(row.pane_id), children[os.stat(row.tty_name or "").st_rdev]))
                rows[str(row.pane_id)] = row
        self._rows = rows
        return panes

    def capture(self, pane: str, history: int = 0) -> Picture:
        row = self._rows.get(pane, _Row(0, _Size(80, 24)))
        text = self._cli("get-text", "--pane-id", pane, "--escapes", f"--start-line={-history}")
        size, cursor = (row.size.cols, row.size.rows), (row.cursor_x, row.cursor_y)
        return Picture(text, size, row.title, cursor, row.cursor_visibility == "Visible")

    def write(self, pane: str, data: bytes) -> None:
        options = [] if data.startswith(PASTE_START) else ["--no-paste"]
        self._cli(
            "send-text", "--pane-id", pane, *options, given=data.removeprefix(PASTE_START).removesuffix(PASTE_END)
        )

    def focus(self, pane: str) -> None:
        self._cli("activate-pane", "--pane-id", pane)
