"""kitty, by remote control: through the socket that KITTY_LISTEN_ON names, or else through the terminal itself."""

from typing import Self

from byre.model.errors import ByreError
from byre.panes.program import Program, Surroundings
from byre.panes.tab import Tab
from byre.system import commands

_BUNDLED = "/Applications/kitty.app/Contents/MacOS/kitty"
_SETUP = "put `allow_remote_control socket-only` and `listen_on unix:~/.kitty-socket` in kitty.conf and restart kitty"


class Kitty(Program):
    name = "kitty"
    term_program = "kitty"
    markers = ("KITTY_WINDOW_ID", "KITTY_LISTEN_ON")

    @classmethod
    def reach(cls, around: Surroundings) -> Self:
        env = around.env
        path = commands.locate("kitty", env) or commands.locate(_BUNDLED, env)
        if path is None:
            raise ByreError("missing", "kitty is not on PATH; install it, or name another program with --into")
        if not any(map(env.get, cls.markers)):
            raise ByreError("missing", "this is not a kitty window; run this in one, or set KITTY_LISTEN_ON")
        kitty = cls([path, "@"], env)
        # The listing holds every window's environment: it must reach no message or log.
        if complaint := kitty._ask("ls").complaint:
            raise ByreError("missing", f"kitty takes no remote control ({complaint}); {_SETUP}")
        return kitty

    def _open(self, tab: Tab) -> None:
        cwd, words = tab.inert()
        title = "current " if tab.title == "current" else tab.title  # That word would copy the active tab's title.
        self._order("launch", "--type=tab", "--keep-focus", f"--tab-title={title}", f"--cwd={cwd}", "--", *words)
