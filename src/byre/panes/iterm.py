"""iTerm2, through AppleScript. Values are the script's arguments, never part of its text."""

import shlex
from typing import Self

from byre.model.errors import ByreError
from byre.panes.program import Program, Surroundings
from byre.panes.tab import Tab
from byre.system import commands

# Asking a program that is not running would start it. Counting windows makes macOS ask for permission now.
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
_WAY_OUT = "start it, and let this terminal control it in System Settings > Privacy & Security > Automation"


class ITerm(Program):
    name = "iterm"
    term_program = "iTerm.app"
    markers = ("ITERM_SESSION_ID",)

    @classmethod
    def reach(cls, around: Surroundings) -> Self:
        path = commands.locate("osascript", around.env)
        if path is None:
            raise ByreError("missing", "iTerm2 needs macOS and its osascript; name another program with --into")
        iterm = cls([path, "-e"], around.env)
        if complaint := iterm._ask(_PROBE).complaint:
            raise ByreError("missing", f"iTerm2 does not answer ({complaint}); {_WAY_OUT}")
        return iterm

    def _open(self, tab: Tab) -> None:
        # In iTerm2's strings, a backslash and a parenthesis begin an expression.
        self._order(_OPEN, "--", shlex.join(tab.packed()), tab.title.replace("\\(", "\\ ("))
