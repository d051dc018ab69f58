"""kitty, by remote control: through the socket that KITTY_LISTEN_ON names, or else through the terminal itself."""

import base64
import json
import re
import socket
from collections.abc import Mapping
from typing import Self

import msgspec
from msgspec import Struct, field

from byre.model.errors import ByreError
from byre.model.place import Endpoint
from byre.panes.host import TIMEOUT, Host, Pane, Picture, listens
from byre.panes.program import ClientContext, Program
from byre.panes.tab import Tab
from byre.system import commands, sockets

_BUNDLED = "/Applications/kitty.app/Contents/MacOS/kitty"
_START, _END = b"\x1bP@kitty-cmd", b"\x1b\\"
_CHUNK = 2048
_SETUP = "put `allow_remote_control socket-only` and `listen_on unix:~/.kitty-socket` in kitty.conf and restart kitty"


class Kitty(Program):
    name = "kitty"
    term_program = "kitty"
    markers = ("KITTY_WINDOW_ID", "KITTY_LISTEN_ON")

    @classmethod
    def connect(cls, client: ClientContext) -> Self:
        env = client.env
        path = commands.locate("kitty", env) or commands.locate(_BUNDLED, env)
        if path is None:
            raise ByreError("missing", "kitty is not on PATH; install it, or name another program with --into")
        if not any(map(env.get, cls.markers)):
            raise ByreError("missing", "this is not a kitty window; run this in one, or set KITTY_LISTEN_ON")
        kitty = cls([path, "@"], env)
        # The listing holds every window's environment: it must reach no message or log.
        if error := kitty._ask("ls").error:
            raise ByreError("missing", f"kitty takes no remote control ({error}); {_SETUP}")
        return kitty

    def _open(self, tab: Tab) -> None:
        cwd, words = tab.safe_command()
        title = "current " if tab.title == "current" else tab.title  # That word would copy the active tab's title.
        self._run("launch", "--type=tab", "--keep-focus", f"--tab-title={title}", f"--cwd={cwd}", "--", *words)


class _Window(Struct):
    """The listing also holds each window's environment, which is deliberately not decoded."""

    id: int
    pid: int | None = None
    title: str = ""
    columns: int = 80
    lines: int = 24


class _Tab(Struct):
    windows: list[_Window]


class _OSWindow(Struct):
    tabs: list[_Tab]


class _Reply(Struct):
    ok: bool
    data: str | None = None


class KittyHost(Host):
    """Uses the socket directly, since `kitty @` would cost a process for every pane, every second."""

    name = Kitty.name
    _windows: dict[str, _Window] = field(default_factory=dict)

    @property
    def _address(self) -> str:
        """kitty writes an abstract socket's name with a leading @."""
        return re.sub("^@", "\0", self.endpoint.address)

    @classmethod
    def endpoints(cls, env: Mapping[str, str]) -> list[Endpoint]:
        kind, _, address = env.get("KITTY_LISTEN_ON", "").partition(":")
        return [Endpoint(cls.name, address)] if kind == "unix" and address.startswith(("/", "@")) else []

    def instances(self) -> list[Endpoint]:
        return [self.endpoint] if listens(self._address) else []

    def _call(self, command: str, **payload: object) -> str:
        silent = command == "send-text"
        message = {"cmd": command, "version": [0, 26, 0], "no_response": silent, "payload": payload}
        received = bytearray()
        try:
            with socket.socket(socket.AF_UNIX) as link:
                link.settimeout(TIMEOUT)
                sockets.connect(link, self._address)
                link.sendall(_START + json.dumps(message).encode() + _END)
                if silent:
                    return ""
                while not received.endswith(_END) and (more := link.recv(1 << 16)):
                    received += more
            reply = msgspec.json.decode(received.removeprefix(_START).removesuffix(_END), type=_Reply)
        except (OSError, ValueError, msgspec.DecodeError):
            raise ByreError("failed", "kitty does not answer") from None
        if not reply.ok:
            raise ByreError("failed", f"kitty refused {command}; {_SETUP}")
        return reply.data or ""

    def panes(self) -> list[Pane]:
        try:
            listing = msgspec.json.decode(self._call("ls"), type=list[_OSWindow])
        except msgspec.DecodeError:
            raise ByreError("failed", "kitty's list of windows cannot be read") from None
        self._windows = {str(window.id): window for top in listing for tab in top.tabs for window in tab.windows}
        return [Pane(pane, window.pid) for pane, window in self._windows.items() if window.pid]

    def capture(self, pane: str, history: int = 0) -> Picture:
        window, extent = self._windows.get(pane, _Window(0)), "all" if history else "screen"
        text = self._call("get-text", match=f"id:{pane}", extent=extent, ansi=True, cursor=not history)
        # The cursor comes after the last row's line feed, which would scroll the screen.
        rows, mark, cursor = text.rpartition("\x1b[?25")
        text = rows.removesuffix("\n") + mark + cursor if mark else text
        return Picture(text, (window.columns, window.lines), window.title)

    def write(self, pane: str, data: bytes) -> None:
        for start in range(0, len(data), _CHUNK):
            piece = base64.b64encode(data[start : start + _CHUNK]).decode()
            self._call("send-text", match=f"id:{pane}", data=f"base64:{piece}")
            # Waiting for a reply keeps the chunks in order.
            self._call("get-text", match=f"id:{pane}", extent="selection")

    def focus(self, pane: str) -> None:
        self._call("focus-window", match=f"id:{pane}")
