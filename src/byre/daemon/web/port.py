"""The web server's listening sockets, which `port_holder.py` keeps from one daemon to the next."""

import asyncio
import errno
import json
import os
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct

from byre.daemon.web import port_holder
from byre.model.errors import ByreError
from byre.system import linger, own, sockets
from byre.system.detached import start_detached
from byre.system.paths import replace_file

_ANSWERS_WITHIN = 10.0
_NO_IPV6 = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
# A browser takes `localhost` for either loopback address, so neither may be left to somebody else.
_OTHER_LOOPBACK = {"127.0.0.1": "::1", "0.0.0.0": "::1", "::1": "127.0.0.1", "::": "127.0.0.1"}


class Port(Struct):
    listeners: list[socket.socket]
    holder: socket.socket | None = None  # While this is connected, the holder leaves callers to the daemon.

    @property
    def place(self) -> tuple[str, int]:
        address, port, *_ = self.listeners[0].getsockname()
        return address, port

    @classmethod
    def bind(cls, address: str, port: int) -> "Port":
        try:
            with ExitStack() as undo:
                family = socket.AF_INET6 if ":" in address else socket.AF_INET
                listeners = [undo.enter_context(socket.create_server((address, port), family=family))]
                if address in _OTHER_LOOPBACK:
                    listeners += _bind_if_available(_OTHER_LOOPBACK[address], listeners[0].getsockname()[1])
                undo.pop_all()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else str(error)
            raise ByreError(
                "conflict" if error.errno == errno.EADDRINUSE else "missing",
                f"cannot listen on {address}, port {port}: {cause}. Choose another --port or --bind",
            ) from None
        return cls(listeners)

    @classmethod
    async def inherit(cls, folder: str) -> "Port | None":
        """The port that has been held since an earlier daemon bound it, if there is one."""
        holder, descriptors = socket.socket(socket.AF_UNIX), list[int]()
        holder.settimeout(_ANSWERS_WITHIN)
        with suppress(OSError):
            sockets.connect(holder, f"{folder}/{port_holder.SOCKET}")
            descriptors = (await asyncio.to_thread(socket.recv_fds, holder, 1, 2))[1]
        if not descriptors:
            holder.close()
            return None
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return cls([socket.socket(fileno=descriptor) for descriptor in descriptors], holder)

    def start_holder(self, folder: str) -> None:
        """It blocks. Raises OSError if there can be no holder."""
        path = f"{folder}/{port_holder.SOCKET}"
        with sockets.listen(path) as control:
            self.holder = socket.socket(socket.AF_UNIX)
            self.holder.settimeout(_ANSWERS_WITHIN)
            sockets.connect(self.holder, path)
            descriptors = [sock.fileno() for sock in (control, *self.listeners)]
            command = [*own.BARE_PYTHON, port_holder.__file__, *map(str, descriptors)]
            if error := start_detached(command, folder, descriptors, {}):
                raise OSError(error)
        self.holder.recv(1)  # The sockets that it sends are open here already.

    async def release(self) -> None:
        """Returns once the port is free."""
        for listener in self.listeners:
            listener.close()
        if self.holder:
            with self.holder, suppress(OSError):
                self.holder.sendall(port_holder.QUIT)
                await asyncio.to_thread(self.holder.recv, 1)


def ask_for_successor(folder: str) -> None:
    """Have the holder start another daemon if this one dies. Under systemd that is the service's job."""
    if linger.own_unit() == f"{own.DAEMON_UNIT}.service":
        want_no_successor(folder)
        return
    order = [[sys.executable, "-P", "-m", "byre", "daemon", "start"], dict(os.environ)]
    with suppress(OSError):  # A full disk.
        replace_file(f"{folder}/{port_holder.SUCCESSOR}", json.dumps(order).encode())


def want_no_successor(folder: str) -> None:
    Path(folder, port_holder.SUCCESSOR).unlink(missing_ok=True)


def _bind_if_available(address: str, port: int) -> list[socket.socket]:
    try:
        return [socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)]
    except OSError as error:
        if error.errno not in _NO_IPV6:
            raise
        return []
