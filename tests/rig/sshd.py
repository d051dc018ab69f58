"""Another machine: a second world behind a real sshd on loopback, over a wire that can be cut or frozen."""

import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from byre.model.process import Process
from byre.system import processes
from rig.byre import Byre, eventually
from rig.world import World

SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
SSH = shutil.which("ssh")
_PRIVILEGE_SEPARATION = Path("/run/sshd")  # Run by root, sshd insists on it. Debian's service would make it.


class Sshd:
    """`with Sshd(there) as sshd: sshd.admit(here, "box")`, and then `ssh box` in `here` logs in to `there`.

    ssh and sshd take ~ from the password file, so every file of theirs is named, and sshd is told the HOME to set.
    """

    def __init__(self, there: World) -> None:
        self.there = there
        self._folder = there.home / "sshd"
        self._folder.mkdir()
        self.key = self._folder / "user"
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._folder / key], check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        bare = {name: there.env[name] for name in ("HOME", "BYRE_HOME", "TMPDIR", "TMUX_TMPDIR", "SHELL", "PATH")}
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self._folder / "host",
            "AuthorizedKeysFile": self._folder / "user.pub",
            "SetEnv": " ".join(f"{name}={value}" for name, value in (bare | {"ZDOTDIR": there.home}).items()),
            "PidFile": "none",
            "MaxStartups": 50,
            **dict.fromkeys(("UsePAM", "StrictModes", "PermitUserRC", "PrintMotd", "PrintLastLog"), "no"),
            "PermitRootLogin": "prohibit-password",
        }
        there.write("sshd/config", "".join(f"{name} {value}\n" for name, value in settings.items()))
        # As on a real machine, the agents' variables are only in the log-in shell's files.
        exports = (f"export {name}={shlex.quote(value)}\n" for name, value in there.env.items())
        there.write(".profile", "".join(exports) + "export MACHINE=there\n")
        if os.geteuid() == 0 and sys.platform == "linux":
            _PRIVILEGE_SEPARATION.mkdir(mode=0o755, exist_ok=True)
        self._server: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        log = self._folder / "log"
        log.write_text("")
        self._server = subprocess.Popen([SSHD, "-D", "-f", self._folder / "config", "-E", log], env={})
        eventually(lambda: "Server listening" in log.read_text(), log.read_text)

    def stop(self) -> None:
        if server := self._server:
            logins, self._server = processes.descendants(processes.identify(server.pid)), None
            server.kill()
            server.wait()
            self._signal(logins, 9)

    def logins(self) -> list[Process]:
        """sshd's own processes, and not what they run."""
        server = processes.identify(self._server.pid)
        return processes.descendants(server, spare=lambda argv: not (argv and "sshd" in argv[0]))

    def _signal(self, logins: list[Process], number: int) -> None:
        for login in logins:
            processes.send_signal(login, number)

    def cut(self) -> None:
        self._signal(self.logins(), 9)

    def freeze(self, logins: list[Process] | None = None) -> None:
        """The connections stay open, and nothing passes."""
        self._signal(logins or self.logins(), signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(self.logins(), signal.SIGCONT)

    def admit(self, here: World, name: str, **options: object) -> None:
        """Give `here` an ssh that knows this machine by `name`."""
        (known := self._folder / "known").write_text(
            f"[127.0.0.1]:{self.port} {(self._folder / 'host.pub').read_text()}"
        )
        options = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "User": getpass.getuser(),
            "IdentityFile": self.key,
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "UserKnownHostsFile": known,
            "GlobalKnownHostsFile": "/dev/null",
            "UpdateHostKeys": "no",
        } | options
        with (config := here.home / "ssh_config").open("a") as file:
            file.write(f"Host {name}\n" + "".join(f"  {key} {value}\n" for key, value in options.items()))
        here.write("bin/ssh", f'#!/bin/sh\nexec {SSH} -F {config} "$@"\n').chmod(0o755)


class Machine(ExitStack):
    """A world with a byre of its own and an sshd."""

    def __init__(self, like: World) -> None:
        super().__init__()
        self.world = self.enter_context(World(like.model))
        self.byre = self.enter_context(Byre(self.world))
        self.sshd = self.enter_context(Sshd(self.world))


def bridge_to(there: World) -> list[str]:
    """A host's command with no ssh in it, as `docker exec -i` is."""
    return ["env", "-i", *(f"{name}={value}" for name, value in there.env.items()), "byre", "bridge"]
