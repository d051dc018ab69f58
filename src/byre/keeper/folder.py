"""The run's folder, which is the keeper's working folder. What somebody deletes there is recreated."""

import _socket
import os

from byre.keeper import wire
from byre.system.paths import identity, replace_file


class RunFolder:
    def __init__(self) -> None:
        self._path = os.getcwd()
        self._socket = identity(wire.SOCKET)
        self._files: dict[str, bytes] = {}  # The agent's hook and settings.
        for name in filter(os.path.isfile, os.listdir()):
            with open(name, "rb") as file:
                self._files[name] = file.read()

    def repair(self, path: str | None = None) -> _socket.socket | None:
        """Returns a new listener if the old one can no longer be reached.

        Without a `path`, a folder that has only been moved stays in use: the user may have moved the whole home.
        """
        try:
            if path or not _has_working_folder():
                self._enter(path or self._path)
            for name, content in self._files.items():
                if not os.path.exists(name):
                    replace_file(name, content)
            return None if identity(wire.SOCKET) == self._socket else self._listen()
        except OSError:
            return None  # The disk is full, or the folder above the home is gone too. It is tried again.

    def _enter(self, path: str) -> None:
        runs = os.path.dirname(path)
        for folder in (os.path.dirname(runs), runs, path):
            if not os.path.isdir(folder):
                os.mkdir(folder, 0o700)
        os.chdir(path)
        self._path = path

    def _listen(self) -> _socket.socket:
        # Under another name first, since a socket that refuses means that its keeper is gone.
        draft, listener = f"{wire.SOCKET}.{os.urandom(4).hex()}", _socket.socket(_socket.AF_UNIX)
        try:
            listener.bind(draft)
            listener.listen(128)
            listener.setblocking(False)
            os.rename(draft, wire.SOCKET)
        except OSError:
            listener.close()
            raise
        self._socket = identity(wire.SOCKET)
        return listener


def _has_working_folder() -> bool:
    try:
        return bool(os.getcwd())
    except FileNotFoundError:
        return False
