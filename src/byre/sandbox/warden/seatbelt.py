"""The sandbox on macOS: a Seatbelt profile.

There are no mounts. What should appear in another place is linked there: under a home of the sandbox's own, or inside
its private folders. A small script gives git the sandbox's own repository.
"""

import json
import os
import shlex
import socket
from collections.abc import Sequence
from contextlib import suppress

from byre.sandbox.warden import beneath
from byre.sandbox.warden.policy import Policy, is_within

_BASE = r"""(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow process-info* signal (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center" "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/" "/dev" "/dev/random" "/dev/urandom" "/dev/autofs_nowait"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx")
  (subpath "/dev/fd") (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"""
_TIOCSTI = "(deny file-ioctl (ioctl-command #x80017472))"
_GIT = """#!/bin/sh
at=$(if [ "$1" = -C ]; then cd "$2" 2>/dev/null; fi; pwd -P)
case "$at/" in {folder}/*) export GIT_DIR={git} GIT_WORK_TREE={folder};; esac
PATH=${{PATH#*:}} exec git "$@"
"""


class Seatbelt:
    def __init__(self, policy: Policy, own: str, ports: range) -> None:
        self._policy = policy
        self._own = own
        self._ports = ports
        self._proxy = socket.create_server(("127.0.0.1", 0))
        self.descriptors: list[int] = []
        self.orders = {"listen": [], "proxy": self._proxy.getsockname()[1]}

    def adapt(self, env: dict[str, str]) -> dict[str, str]:
        own, home, variables = self._own, os.path.realpath(env["HOME"]), dict(self._policy.variables)
        os.mkdir(f"{own}/tmp")
        moved = {home: f"{own}/home"}
        for kind, source, target in sorted(self._policy.mounts, key=lambda mount: mount[2].split("/")):
            around = max((known for known in moved if is_within(target, known)), key=len, default=None)
            if kind != "empty" and around and target != around:
                base, path = (own, "home/") if around == home else (moved[around], "")
                with (
                    suppress(OSError),
                    beneath.parent_of(base, path + os.path.relpath(target, around), make=True) as (at, name),
                ):
                    os.symlink(source, name, dir_fd=at)
            if kind == "write" and source != target:
                moved[target] = source
        env = {name: moved.get(value, value) for name, value in env.items()} | {"TMPDIR": f"{own}/tmp"}
        if git := variables.get("BYRE_SANDBOX_GIT"):
            script = _GIT.format(folder=shlex.quote(self._policy.folder), git=shlex.quote(git))
            beneath.write(own, "bin/git", script.encode())
            os.chmod(f"{own}/bin/git", 0o700)
            env["PATH"] = env["BYRE_PATH"] = f"{own}/bin:{env.get('PATH', os.defpath)}"
        return env | {"HOME": f"{own}/home"}

    def command(self, init: Sequence[str]) -> list[str]:
        return [self._policy.program, "-p", self.profile(), *init]

    def profile(self) -> str:
        """Of two rules for one path, the later holds."""
        policy, own = self._policy, self._own
        mounts = [*policy.mounts, ("read", own, own), ("write", f"{own}/tmp", f"{own}/tmp")]
        rules = []
        for kind, source, target in mounts:
            if kind == "empty" or (kind != "link" and source != target):
                rules.append((target, 0, "deny file-read-data file-write*"))
            if kind == "read":
                rules += [(source, 1, "allow file-read*"), (source, 1, "deny file-write*")]
            elif kind == "write":
                rules.append((source, 1, "allow file-read* file-write*"))
        rules += [(f"{policy.folder}/{path}", 2, "deny file-write*") for path in (*policy.kept, *policy.reserved)]
        rules.sort(key=lambda rule: (rule[0].split("/"), rule[1]))
        lines = [f"({verdict} (subpath {_quoted(path)}))" for path, _, verdict in rules]
        for path in (*policy.kept, *policy.reserved):
            while path := os.path.dirname(path):
                lines.append(f"(deny file-write-unlink (literal {_quoted(f'{policy.folder}/{path}')}))")
        local = [port for host, port in policy.hosts if host in ("localhost", "127.0.0.1", "::1") and port]
        for port in (self._proxy.getsockname()[1], *local, *self._ports):
            lines.append(f'(allow network-outbound (remote ip "localhost:{port}"))')
        lines += [f'(allow network-bind network-inbound (local ip "localhost:{port}"))' for port in self._ports]
        for folder in (own, *[f"{policy.keeper}/inside"] * bool(policy.keeper)):
            lines.append(f"(allow network-bind network-outbound (subpath {_quoted(folder)}))")
        if os.isatty(0):
            lines.append(f"(allow file-read* file-write-data file-ioctl (literal {_quoted(os.ttyname(0))}))")
        return _BASE + "\n".join([*lines, "(allow system-socket (socket-domain AF_UNIX))", _TIOCSTI])

    def prepare_child(self) -> None:
        pass

    def connect(self, control: socket.socket, received: list[int]) -> socket.socket:
        return self._proxy


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
