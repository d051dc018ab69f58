"""Calls to the daemon, which is started if need be. Every command passes through here, so it imports little."""

from __future__ import annotations

import _socket
import _thread
import json
import os
import sys
import time

from byre import __version__
from byre.model.errors import ByreError
from byre.system import own, sockets
from byre.system.paths import Home
from byre.system.platform import PLATFORM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any

# If the daemon dies during one of these, nobody can know whether it took effect. Every other call is made again.
_NOT_REPEATABLE = {
    "sessions.keys",
    "sessions.rename",
    "sessions.exec",
    "sessions.interrupt",
    "requests.approve",
    "requests.deny",
    "requests.answer",
}
_MOST_ATTEMPTS = 100
_STARTUP_POLLS = 100  # How often a client looks for a daemon that another client is starting.
# The daemon gets nothing else of its starter's environment: no secret, nothing that could leak into a run, and no
# TMPDIR, which may be removed long before the daemon ends.
_DAEMON_NEEDS = ("HOME", "PATH", "LANG", "SHELL", "USER", "LOGNAME", "PYTHONPATH", "BYRE_HOME", "BYRE_PLATFORM")
_READING_UMASK = _thread.allocate_lock()  # It can be read only by setting it, for all threads.


class Severed(Exception):
    """The daemon went away before it had answered."""


class Outdated(Severed):
    """The daemon did nothing with the call, and exits to make way for a newer one."""


def origin(env: Mapping[str, str] | None = None) -> dict[str, Any]:
    """What a run that this process causes should inherit from it."""
    with _READING_UMASK:
        umask = os.umask(0o077)
        os.umask(umask)
    return {"env": dict(os.environ if env is None else env), "umask": umask, "size": terminal_size()}


def terminal_size() -> tuple[int, int] | None:
    for descriptor in (0, 1, 2):
        if os.isatty(descriptor) and all(size := os.get_terminal_size(descriptor)):
            return size.columns, size.lines
    return None


def new_key() -> str:
    return os.urandom(16).hex()


def try_connect(home: Home) -> _socket.socket | None:
    sock = _socket.socket(_socket.AF_UNIX)
    try:
        sockets.connect(sock, home.socket)
    except (FileNotFoundError, ConnectionError, NotADirectoryError):
        sock.close()
        return None
    except OSError as error:
        sock.close()
        raise ByreError("unavailable", f"cannot reach the daemon at {home.socket}: {error.strerror}") from None
    return sock


def connect(env: Mapping[str, str] | None = None) -> _socket.socket:
    env = os.environ if env is None else env
    home = Home.locate(env)
    for _ in range(10):
        if sock := try_connect(home) or _start_unless_another_does(home, env):
            return sock
    raise ByreError("unavailable", f"the daemon keeps stopping as it starts; see {home.log}")


def _start_unless_another_does(home: Home, env: Mapping[str, str]) -> _socket.socket | None:
    """When a daemon dies, all of its clients come here at once. One starts the next; the others wait a while."""
    import fcntl

    try:
        folder = os.open(home.state, os.O_RDONLY)
    except OSError:
        _start_daemon(home, env)
        return None
    try:
        for _ in range(_STARTUP_POLLS):
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
            except OSError:  # Some network file systems lock no folders.
                break
            if sock := try_connect(home):
                return sock
        _start_daemon(home, env)
    finally:
        os.close(folder)
    return None


def _start_daemon(home: Home, env: Mapping[str, str]) -> None:
    import subprocess

    if home.state.encode(errors="replace").decode() != home.state:  # No answer that names it could be sent.
        raise ByreError("invalid", f"{home.state!r} is not valid UTF-8; set BYRE_HOME to a folder whose path is")
    needed = {name: value for name, value in env.items() if name in _DAEMON_NEEDS or name.startswith(("LC_", "XDG_"))}
    if needed.get("BYRE_HOME"):
        needed["BYRE_HOME"] = home.state
    if PLATFORM.start_in_desktop(own.DAEMON, needed, home.state) and _comes_up(home):
        return
    starter = subprocess.run(
        [*own.DAEMON, "--detach"],
        env=needed,
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    output = starter.stdout.decode(errors="replace").strip()
    if refusal := output.partition(own.REFUSAL)[2]:
        raise ByreError(*refusal.split(": ", 1))
    if starter.returncode > 0 and output:  # It failed to import, before it could detach.
        raise ByreError("unavailable", f"the daemon cannot start ({output.splitlines()[-1]}); reinstall byre")


def _comes_up(home: Home) -> bool:
    """Whether a daemon that a service manager was told to start begins to listen."""
    for _ in range(_STARTUP_POLLS * 2):
        if sock := try_connect(home):
            sock.close()
            return True
        time.sleep(0.02)
    return False


def request(
    method: str, params: Mapping[str, Any], *, versioned: bool = True, first_tried: float | None = None
) -> bytes:
    """A `versioned` request makes an older daemon exit, so that a new one is started."""
    message: dict[str, Any] = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    if first_tried:
        message["first_tried"] = first_tried
    return json.dumps(message | {"byre": __version__} if versioned else message).encode() + b"\n"


def result_of(response: dict[str, Any]) -> Any:
    if error := response.get("error"):
        if error["data"]["code"] == "outdated":
            raise Outdated
        data = error["data"]
        raise ByreError(data["code"], data.get("cause", error["message"]), data.get("way_out", ""))
    return response["result"]


def attempts(method: str, params: Mapping[str, Any]) -> Iterator[bytes]:
    """The request, again each time that the daemon has gone away, with what is left of its timeout."""
    began, first_tried, timeout = time.monotonic(), time.time(), params.get("timeout")
    for attempt in range(_MOST_ATTEMPTS):
        left = {} if timeout is None or not attempt else {"timeout": max(0, timeout - (time.monotonic() - began))}
        yield request(method, {**params, **left}, first_tried=first_tried if attempt else None)
    raise ByreError("unavailable", f"the daemon went away {_MOST_ATTEMPTS} times during {method}; see its log")


def raise_unless_retryable(method: str, severed: Exception) -> None:
    if method in _NOT_REPEATABLE and not isinstance(severed, Outdated):
        raise ByreError("unavailable", "the daemon went away, so this may or may not have happened; look, then retry")


class Channel:
    def __init__(self, sock: _socket.socket) -> None:
        self.sock = sock
        self._received = bytearray()

    def send(self, line: bytes, *descriptors: int) -> None:
        try:
            if descriptors:
                packed = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors)
                rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)
                line = line[self.sock.sendmsg([line[:1]], [rights]) :]
            self.sock.sendall(line)
        except ConnectionError:
            pass  # It may have said why before it hung up.

    def receive(self) -> list[dict[str, Any]]:
        """The messages that one read completes."""
        try:
            data = self.sock.recv(1 << 16)
        except ConnectionError:
            data = b""
        if not data:
            raise Severed
        self._received += data
        if b"\n" not in data:
            return []
        *lines, self._received = self._received.split(b"\n")
        return [json.loads(line) for line in lines]

    def messages(self) -> Iterator[dict[str, Any]]:
        try:
            while True:
                yield from self.receive()
        finally:
            self.sock.close()


def exchange(line: bytes, env: Mapping[str, str] | None, *descriptors: int) -> Iterator[dict[str, Any]]:
    """Sends a request on a new connection. The messages that come back end with `Severed`."""
    channel = Channel(connect(env))
    channel.send(line, *descriptors)
    return channel.messages()


def call(
    method: str,
    params: Mapping[str, Any],
    env: Mapping[str, str] | None = None,
    hear: Callable[[str, Any], None] = lambda method, params: None,
) -> Any:
    """`hear` gets the notifications that come before the answer."""
    for line in attempts(method, params):
        try:
            for message in exchange(line, env):
                if "id" in message:
                    return result_of(message)
                hear(message["method"], message["params"])
        except Severed as severed:
            raise_unless_retryable(method, severed)
            time.sleep(0.02)
    raise AssertionError("`attempts` raises when it runs out")


def follow(params: dict[str, Any], env: Mapping[str, str] | None = None) -> Iterator[dict[str, Any]]:
    """Events, without gap or repeat, across restarts of the daemon."""
    while True:
        try:
            for message in exchange(request("events.follow", params), env):
                if event := event_in(message, params):
                    yield event
        except Severed:
            time.sleep(0.02)


def event_in(message: dict[str, Any], params: dict[str, Any]) -> dict[str, Any] | None:
    """Updates `params`, so that following again with them resumes after this message."""
    if "id" in message:
        result_of(message)
    elif message["method"] == "following":
        params.update(message["params"])
    elif message["method"] == "event":
        params["since"] = message["params"]["seq"]
        return dict(message["params"])
    return None
