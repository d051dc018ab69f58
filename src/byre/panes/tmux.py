"""tmux: windows in the user's session, or from outside tmux in a session named byre; and every server's panes."""

import os
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from byre.model.errors import ByreError
from byre.model.place import Endpoint
from byre.panes.host import PASTE_END, PASTE_START, TIMEOUT, Host, Pane, Picture, listens
from byre.panes.program import ClientContext, Program
from byre.panes.tab import Tab
from byre.system import commands

_SESSION = "byre"
_LISTING = "#{pane_id} #{pane_pid} #{pane_dead} #{window_activity}"
_ROW = re.compile(r"^(%\d+) (\d+) 0 (\d+)$", re.MULTILINE)
_HEADING = "#{pane_id} #{pane_width} #{pane_height} #{cursor_x} #{cursor_y} #{cursor_flag} #{pane_title}"
_CAPTURED = re.compile(r"(%\d+) (\d+) (\d+) (\d+) (\d+) ([01]) ([^\n]*)\n(.+)", re.DOTALL)
_BATCH = 40  # A command line may have about 16 KiB.


class Tmux(Program):
    name = "tmux"
    term_program = "tmux"
    markers = ("TMUX",)

    _session_id: str | None = None  # The user's session, when run inside tmux.

    @classmethod
    def connect(cls, client: ClientContext) -> Self:
        path = commands.locate("tmux", client.env)
        if path is None:
            raise ByreError("missing", "tmux is not on PATH; install it, or name another program with --into")
        tmux = cls([path, "-u"], client.env)
        if not client.env.get("TMUX"):
            tmux.hint = f"tmux attach -t {_SESSION}"
            return tmux
        tmux._session_id, error = tmux._ask("display-message", "-p", "#{session_id}")
        if error or not tmux._session_id:
            cause = error or "it has no session"
            raise ByreError("missing", f"the tmux that $TMUX names cannot be reached ({cause}); unset TMUX")
        return tmux

    def _open(self, tab: Tab) -> None:
        cwd, words = tab.safe_command()
        window = ["-d", "-n", _escape_name(tab.title), "-c", cwd, "--", *words]
        # Try to create the session first, so that the loser of two racing restores still adds its window.
        if self._session_id or self._ask("new-session", "-s", _SESSION, *window).error:
            self._run("new-window", "-t", f"{self._session_id or '=' + _SESSION}:", *window)


def _escape_name(name: str) -> str:
    """A name is expanded as a format, and a ";" at the end of any argument ends the command."""
    return re.sub(r";$", r"\\;", name.replace("#", "##"))


class TmuxHost(Host):
    name = Tmux.name

    @classmethod
    def endpoints(cls, env: Mapping[str, str]) -> list[Endpoint]:
        if (path := commands.locate("tmux", env)) is None:
            return []
        folder = os.path.join(env.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}", "")
        addresses = (folder, env.get("TMUX", "").rsplit(",", 2)[0])
        return [Endpoint(cls.name, address, path) for address in addresses if os.path.isabs(address)]

    def instances(self) -> list[Endpoint]:
        addresses = [self.endpoint.address]
        if self.endpoint.address.endswith("/"):
            try:
                addresses = [entry.path for entry in os.scandir(self.endpoint.address) if entry.path.isprintable()]
            except OSError:
                return []
        return [
            Endpoint(self.name, os.path.realpath(path), self.endpoint.executable) for path in addresses if listens(path)
        ]

    def _command(self, *words: str) -> list[str]:
        return [self.endpoint.executable, "-u", "-S", self.endpoint.address, *words]

    def panes(self) -> list[Pane]:
        listed = self._run(self._command("list-panes", "-a", "-F", _LISTING))
        # A window is listed once for each session that it is in. Its activity is rounded down to the second.
        return list({pane: Pane(pane, int(pid), int(at) + 1) for pane, pid, at in _ROW.findall(listed)}.values())

    def capture(self, pane: str, history: int = 0) -> Picture:
        if picture := self._capture([pane], history).get(pane):
            return picture
        raise ByreError("failed", f"tmux does not show pane {pane}")

    def capture_all(self, panes: Sequence[str]) -> dict[str, Picture]:
        batches = (panes[start : start + _BATCH] for start in range(0, len(panes), _BATCH))
        return {pane: picture for batch in batches for pane, picture in self._capture(batch, 0).items()}

    def _capture(self, panes: Sequence[str], history: int) -> dict[str, Picture]:
        separator, words = secrets.token_hex(8), []
        for pane in panes:
            words += ["display-message", "-p", "-t", pane, separator + _HEADING, ";"]
            words += ["capture-pane", "-p", "-e", "-N", "-S", str(-history), "-t", pane, ";"]
        # A closed pane fails the command, but the output before it is valid.
        output = commands.ask(self._command(*words[:-1]), os.environ, TIMEOUT, verbatim=True).output
        pictures = {}
        for found in filter(None, map(_CAPTURED.fullmatch, output.split(separator))):
            pane, cols, rows, x, y, visible, title, text = found.groups()
            pictures[pane] = Picture(text, (int(cols), int(rows)), title, (int(x), int(y)), visible == "1")
        return pictures

    def write(self, pane: str, data: bytes) -> None:
        is_paste = data.startswith(PASTE_START)
        if not is_paste and re.search(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", data):
            self._run(self._command("send-keys", "-t", pane, "-H", *data.hex(" ").split()))
        elif text := data.removeprefix(PASTE_START).removesuffix(PASTE_END):
            # Unlike keys, a buffer reaches this pane alone, and does so in copy mode too.
            name = f"byre-{secrets.token_hex(4)}"
            paste = ["paste-buffer", "-d", "-r", *["-p"] * is_paste, "-b", name, "-t", pane]
            self._run(self._command("load-buffer", "-b", name, "-", ";", *paste), given=text)

    def focus(self, pane: str) -> None:
        self._run(self._command("select-window", "-t", pane, ";", "select-pane", "-t", pane))
        with suppress(ByreError):  # No client may be attached.
            self._run(self._command("switch-client", "-t", pane))
