"""A private tmux server: a real terminal in which to attach, and an outside judge of what it then shows."""

import itertools
import shlex
import subprocess

from byre.system import processes
from rig.byre import eventually
from rig.world import World


class Tmux:
    def __init__(self, world: World):
        self._world = world
        self._names = (f"pane{number}" for number in itertools.count())
        self._socket = str(world.home / "tmp/judge.sock")
        self._settings = world.write(
            "tmux.conf", "set -g status off\nset -g history-limit 50000\nset -g set-clipboard on\n"
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        server = self("display", "-p", "#{pid}", check=False).strip()
        if server and (process := processes.identify(int(server))):
            for found in [*processes.descendants(process), process]:
                processes.send_signal(found, 9)

    def command(self, *words):
        return ["tmux", "-u", "-S", self._socket, "-f", str(self._settings), *words]

    def __call__(self, *words, check=True, input=None):
        command = self.command(*words)
        where = {"env": self._world.env, "cwd": self._world.project}
        return subprocess.run(command, capture_output=True, text=True, check=check, input=input, **where).stdout

    def open(self, *command, cols=100, rows=30):
        """A pane with a shell, in which `command` is then entered."""
        pane = Pane(self, next(self._names))
        shell = ["env", "PS1=outer$ ", f"PATH={self._world.env['PATH']}", "bash", "--norc", "--noprofile"]
        self("new-session", "-d", "-s", pane.name, "-x", str(cols), "-y", str(rows), *shell)
        pane.sees("outer$")
        if command:
            pane.enter(shlex.join(command))
        return pane


class Pane:
    def __init__(self, tmux, name):
        self._tmux = tmux
        self.name = name

    def __call__(self, command, *words, **options):
        return self._tmux(command, "-t", f"={self.name}:", *words, **options)

    def keys(self, *keys):
        self("send-keys", *keys)

    def raw(self, data: bytes):
        self("send-keys", "-H", *data.hex(" ").split())

    def enter(self, line):
        self.raw(line.encode())
        self.keys("Enter")

    def paste(self, text):
        self._tmux("load-buffer", "-", input=text)
        self("paste-buffer", "-p")

    def resize(self, cols, rows):
        self("resize-window", "-x", str(cols), "-y", str(rows))

    def screen(self, *options):
        return "\n".join(line.rstrip(" ") for line in self("capture-pane", "-p", *options).splitlines()).rstrip("\n")

    def history(self):
        return self.screen("-S", "-")

    def sees(self, text):
        return eventually(lambda: text in (screen := self.screen()) and screen, lambda: f"{text!r} in\n{self.screen()}")

    def get(self, variable):
        return self("display", "-p", f"#{{{variable}}}").rstrip("\n")

    def client_pid(self):
        """That of the command which the shell runs."""
        (pid,) = eventually(lambda: processes.children(int(self.get("pane_pid"))))
        return pid

    def detach(self):
        self.keys("C-\\", "d")
        self.sees("[detached")
