"""byre, tmux and zellij behind one face, each in a throwaway home and with its default settings but for its bars."""

import itertools
import json
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Protocol

from echo import COLS, ROWS, Terminal, terminal

from byre.system import processes
from rig.byre import COMMAND, Byre, eventually
from rig.tmux import Tmux
from rig.world import World

_numbers = itertools.count()


class Peer(Protocol):
    name: str
    world: World

    def start(self, program: Sequence[str]) -> str:
        """A session that runs in the background."""

    def attaching(self, session: str) -> list[str]: ...

    def close(self, session: str) -> None: ...


class ByrePeer:
    name = "byre"

    def __init__(self, byre: Byre) -> None:
        self.byre, self.world = byre, byre.world

    def start(self, program: Sequence[str]) -> str:
        origin = {"env": self.world.env, "size": (COLS, ROWS)}
        return self.byre.call("sessions.new", args=list(program), cwd="/", origin=origin)["id"]

    def attaching(self, session: str) -> list[str]:
        return [COMMAND, "attach", session]

    def close(self, session: str) -> None:
        self.byre.call("sessions.close", session=session)


class TmuxPeer:
    name = "tmux"

    def __init__(self, tmux: Tmux, world: World) -> None:
        self.tmux, self.world = tmux, world
        tmux("new-session", "-d", "cat")
        tmux("set", "-g", "history-limit", "10000")

    def start(self, program: Sequence[str]) -> str:
        self.tmux("new-session", "-d", "-s", name := f"s{next(_numbers)}", "-x", str(COLS), "-y", str(ROWS), *program)
        return name

    def attaching(self, session: str) -> list[str]:
        return self.tmux.command("attach", "-t", f"={session}")

    def close(self, session: str) -> None:
        self.tmux("kill-session", "-t", f"={session}")


class ZellijPeer:
    """Each session has a server of its own, and is started attached: without a client it would have no size."""

    name = "zellij"
    _SETTINGS = "pane_frames false", 'default_mode "locked"', "show_startup_tips false", "show_release_notes false"

    def __init__(self, program: str, world: World) -> None:
        self.world = world
        settings = world.write("zellij.kdl", "\n".join([*self._SETTINGS, "session_serialization false"]))
        self._command = ["env", f"ZELLIJ_SOCKET_DIR={world.home}/zellij", program, "--config", str(settings)]
        self._servers = {}

    def start(self, program: Sequence[str]) -> str:
        name = f"s{next(_numbers)}"
        mark = self.world.home / f"{name}.pid"
        words = " ".join(map(json.dumps, ["-c", f'echo $PPID >{mark}; exec "$@"', "sh", *program]))
        layout = self.world.write(f"{name}.kdl", f'layout {{\npane command="sh" {{\nargs {words}\n}}\n}}\n')
        with terminal(
            [*self._command, "--session", name, "--new-session-with-layout", str(layout)], self.world.env
        ) as user:
            eventually(lambda: user.drain(0) or (mark.exists() and mark.read_text()))
        self._servers[name] = processes.identify(int(mark.read_text()))
        return name

    def attaching(self, session: str) -> list[str]:
        return [*self._command, "attach", session]

    def close(self, session: str) -> None:
        server = self._servers.pop(session)
        for process in [*processes.descendants(server), server]:
            processes.send_signal(process, 9)

    def close_all(self) -> None:
        for session in list(self._servers):
            self.close(session)


@contextmanager
def peers() -> Iterator[list[Peer]]:
    """byre first, then tmux, then zellij if it is on PATH."""
    with World() as world, Byre(world) as byre, Tmux(world) as tmux, ExitStack() as stack:
        found: list[Peer] = [ByrePeer(byre), TmuxPeer(tmux, world)]
        if program := shutil.which("zellij"):
            found.append(zellij := ZellijPeer(program, world))
            stack.callback(zellij.close_all)
        yield found


@contextmanager
def attached(peer: Peer, program: Sequence[str]) -> Iterator[Terminal]:
    """A terminal that shows the program, once that has printed READY."""
    session = peer.start(program)
    with terminal(peer.attaching(session), peer.world.env) as user:
        user.read_until(b"READY")
        user.drain(0.5)
        yield user
    peer.close(session)


def versions() -> str:
    asked = ([program, "-V"] for name in ("tmux", "zellij") if (program := shutil.which(name)))
    return ", ".join(subprocess.check_output(command, text=True).strip() for command in asked)
