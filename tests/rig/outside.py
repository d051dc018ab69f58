"""Agents that a user has started by hand."""

import shlex

from byre.system import processes
from rig.byre import eventually


class Outside:
    """Agents in a tmux that byre finds by the client's $TMUX."""

    def __init__(self, byre, tmux):
        self._byre, self._tmux = byre, tmux
        self._strays = []

    def open(self, *command, cwd=None):
        pane = self._tmux.open()
        pane.enter(f"cd {shlex.quote(str(cwd or '.'))}; {shlex.join(map(str, command))}")
        self._byre.env["TMUX"] = f"{pane.get('socket_path')},{pane.get('pid')},0"
        return pane

    def session(self, pane):
        """The id of the session in this pane, once it is listed."""
        label = f"tmux:{pane.get('pane_id')}"
        found = eventually(lambda: [s for s in self._byre.json("ls") if s["pane"] == label], pane.screen)
        return found[0]["id"]

    def sweep_later(self, pid):
        """What is under this process now is killed after the test, even if it has left its pane by then."""
        top = processes.identify(pid)
        self._strays += [top, *processes.descendants(top)]

    def close(self):
        for process in self._strays:
            processes.send_signal(process, 9)
