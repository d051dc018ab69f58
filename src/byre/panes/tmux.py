"""tmux: windows in the user's session, or from outside tmux in a session named byre."""

import re
from typing import Self

from byre.model.errors import ByreError
from byre.panes.program import Program, Surroundings
from byre.panes.tab import Tab
from byre.system import commands

_SESSION = "byre"


class Tmux(Program):
    name = "tmux"
    term_program = "tmux"
    markers = ("TMUX",)

    _inside: str | None = None  # The id of the user's session.

    @classmethod
    def reach(cls, around: Surroundings) -> Self:
        path = commands.locate("tmux", around.env)
        if path is None:
            raise ByreError("missing", "tmux is not on PATH; install it, or name another program with --into")
        tmux = cls([path, "-u"], around.env)
        if not around.env.get("TMUX"):
            tmux.hint = f"tmux attach -t {_SESSION}"
            return tmux
        tmux._inside, complaint = tmux._ask("display-message", "-p", "#{session_id}")
        if complaint or not tmux._inside:
            cause = complaint or "it has no session"
            raise ByreError("missing", f"the tmux that $TMUX names cannot be reached ({cause}); unset TMUX")
        return tmux

    def _open(self, tab: Tab) -> None:
        cwd, words = tab.inert()
        window = ["-d", "-n", _as_text(tab.title), "-c", cwd, "--", *words]
        # Making the session comes first, so that of two racing restores the loser still adds its window.
        if self._inside or self._ask("new-session", "-s", _SESSION, *window).complaint:
            self._order("new-window", "-t", f"{self._inside or '=' + _SESSION}:", *window)


def _as_text(name: str) -> str:
    """A name is expanded as a format, and a ";" at the end of any argument ends the command."""
    return re.sub(r";$", r"\\;", name.replace("#", "##"))
