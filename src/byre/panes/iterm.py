"""iTerm2, through AppleScript. Values are the script's arguments, never part of its text."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from msgspec import field

from byre.model.errors import ByreError
from byre.model.place import Endpoint
from byre.panes.host import Host, Pane, Picture
from byre.panes.program import ClientContext, Program
from byre.panes.tab import Tab
from byre.system import commands, processes

# Addressing iTerm2 would start it if it is not running. Counting windows makes macOS ask for permission now.
_PROBE = """
if application id "com.googlecode.iterm2" is not running then error "it is not running"
tell application id "com.googlecode.iterm2" to count windows
"""
_OPEN = """
on run {tabCommand, tabTitle}
    tell application id "com.googlecode.iterm2"
        if (count windows) is 0 then
            set opened to (create window with default profile command tabCommand)
        else
            tell current window to set opened to (create tab with default profile command tabCommand)
        end if
        tell current session of opened to set name to tabTitle
    end tell
end run
"""
_EACH_PANE = """
on run {wanted, action, typed}
    if application id "com.googlecode.iterm2" is not running then error "it is not running"
    set found to ""
    tell application id "com.googlecode.iterm2"
        repeat with w in windows
            repeat with t in tabs of w
                repeat with s in sessions of t
                    if action is "list" then
                        set found to found & (unique id of s) & " " & (tty of s) & " "
                        set found to found & (columns of s) & " " & (rows of s) & linefeed
                    else if unique id of s is wanted then
                        if action is "read" then return text of s
                        if action is "write" then tell s to write text typed newline no
                        if action is "focus" then
                            select w
                            select t
                            select s
                            activate
                        end if
                        return ""
                    end if
                end repeat
            end repeat
        end repeat
    end tell
    if action is not "list" then error "there is no such pane"
    return found
end run
"""
_ROW = re.compile(r"^(\S+) /dev/(\S+) (\d+) (\d+)$", re.MULTILINE)
_HINT = "start it, and let this terminal control it in System Settings > Privacy & Security > Automation"


class ITerm(Program):
    name = "iterm"
    term_program = "iTerm.app"
    markers = ("ITERM_SESSION_ID",)

    @classmethod
    def connect(cls, client: ClientContext) -> Self:
        path = commands.locate("osascript", client.env)
        if path is None:
            raise ByreError("missing", "iTerm2 needs macOS and its osascript; name another program with --into")
        iterm = cls([path, "-e"], client.env)
        if error := iterm._ask(_PROBE).error:
            raise ByreError("missing", f"iTerm2 does not answer ({error}); {_HINT}")
        return iterm

    def _open(self, tab: Tab) -> None:
        # In iTerm2's strings, a backslash and a parenthesis begin an expression.
        self._run(_OPEN, "--", shlex.join(tab.packed()), tab.title.replace("\\(", "\\ ("))


class ITermHost(Host):
    """Captures have no styles and no cursor. iTerm2 has no socket, so the endpoint's address is the path of `ps`."""

    name = ITerm.name
    _sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    _pids: dict[str, int] = field(default_factory=dict)

    @classmethod
    def endpoints(cls, env: Mapping[str, str]) -> list[Endpoint]:
        if not env.get("ITERM_SESSION_ID"):
            return []
        osascript, ps = commands.locate("osascript", env), commands.locate("ps", env)
        return [Endpoint(cls.name, ps, osascript)] if osascript and ps else []

    def instances(self) -> list[Endpoint]:
        return [self.endpoint] if os.path.exists(self.endpoint.executable) else []

    def _script(self, pane: str, action: str, typed: str = "") -> str:
        return self._run([self.endpoint.executable, "-e", _EACH_PANE, "--", pane, action, typed])

    def panes(self) -> list[Pane]:
        rows, pids = _ROW.findall(self._script("", "list")), {}
        for pane, terminal, _, _ in rows:
            with suppress(ByreError, ValueError, IndexError):
                pids[pane] = self._pids.get(pane) or self._leader_on(terminal)
        self._pids, self._sizes = pids, {pane: (int(cols), int(lines)) for pane, _, cols, lines in rows}
        return [Pane(pane, pid) for pane, pid in pids.items()]

    def _leader_on(self, terminal: str) -> int:
        return processes.leader(int(self._run([self.endpoint.address, "-o", "pid=", "-t", terminal]).split()[0]))

    def capture(self, pane: str, history: int = 0) -> Picture:
        size = self._sizes.get(pane, (80, 24))
        rows = self._script(pane, "read").splitlines()[-size[1] - history :]
        return Picture("\n".join(row.rstrip() for row in rows), size)

    def write(self, pane: str, data: bytes) -> None:
        self._script(pane, "write", data.replace(b"\0", b"").decode(errors="replace"))

    def focus(self, pane: str) -> None:
        self._script(pane, "focus")
