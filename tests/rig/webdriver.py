"""Debian's Firefox and WebKit, which Playwright cannot drive, by the few WebDriver commands that the tests need.

WebGL is off, so that the page draws its terminals as elements, whose text can be read.
"""

import base64
import http.client
import json
import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rig import conda, require
from rig.byre import PATIENCE, eventually
from rig.world import World

ENTER, SHIFT, CONTROL, ALT, ESCAPE = "\ue007", "\ue008", "\ue009", "\ue00a", "\ue00c"
_READY = """const [selector, words] = arguments;
    return [...document.querySelectorAll(selector)].find(each =>
        each.getClientRects().length && !each.matches(":disabled, [aria-disabled=true]") &&
        `${each.textContent} ${each.ariaLabel}`.replaceAll("\\xa0", " ").includes(words)) ?? null"""
_NOTE_FAULTS = """window.faults = [];
    addEventListener("error", event => faults.push(event.error?.stack ?? event.message));
    addEventListener("unhandledrejection", event => faults.push(String(event.reason)));
    addEventListener("securitypolicyviolation", event => faults.push(event.violatedDirective));"""


class Window:
    """An element is named by a selector, and words of its text or label. Each method waits for it."""

    def __init__(self, port: int, capabilities: dict) -> None:
        self._port, self._path = port, "/session"
        self._path += "/" + self.command("", capabilities={"alwaysMatch": capabilities})["sessionId"]

    def command(self, path: str, method: str = "POST", /, **params: Any) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE * 2)
        try:
            connection.request(method, self._path + path, json.dumps(params) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        assert response.status == 200, (path, value)
        return value

    def script(self, source: str, *arguments: Any) -> Any:
        return self.command("/execute/sync", script=source, args=arguments)

    def open(self, url: str) -> None:
        self.command("/url", url=url)
        self.script(_NOTE_FAULTS)

    def reload(self) -> None:
        assert self.faults() == []
        self.command("/refresh")
        self.script(_NOTE_FAULTS)

    def faults(self) -> list[str]:
        return self.script("return window.faults ?? []")

    def find(self, selector: str, words: str = "") -> dict[str, str]:
        return eventually(
            lambda: self.script(_READY, selector, words),
            lambda: f"{selector} with {words!r} in:\n{self.script('return document.body.innerText')}",
        )

    def lacks(self, selector: str) -> None:
        eventually(
            lambda: not self.script("return Boolean(document.querySelector(arguments[0]))", selector),
            lambda: f"no {selector}",
        )

    def click(self, selector: str, words: str = "") -> None:
        (element,) = self.find(selector, words).values()
        self.command(f"/element/{element}/click")

    def type(self, text: str) -> None:
        self._keys([(way, key) for key in text for way in ("keyDown", "keyUp")])

    def chord(self, *keys: str) -> None:
        self._keys([("keyDown", key) for key in keys] + [("keyUp", key) for key in reversed(keys)])

    def _keys(self, steps: list[tuple[str, str]]) -> None:
        actions = [{"type": way, "value": key} for way, key in steps]
        self.command("/actions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def screenshot(self) -> bytes:
        return base64.b64decode(self.command("/screenshot", "GET"))


@contextmanager
def _running(command: list, env: dict[str, str], **options: Any) -> Iterator[subprocess.Popen]:
    """In a process group of its own, which ends with it."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, start_new_session=True, **quiet | options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _firefox(world: World) -> tuple[list, dict]:
    proxy = urlsplit(world.model.url)
    prefs: dict[str, object] = {"network.proxy.type": 1, "network.proxy.failover_direct": False, "network.trr.mode": 5}
    for scheme in ("http", "ssl"):
        prefs |= {f"network.proxy.{scheme}": proxy.hostname, f"network.proxy.{scheme}_port": proxy.port}
    off = ("app.update.auto", "toolkit.telemetry.enabled", "datareporting.policy.dataSubmissionEnabled")
    prefs |= dict.fromkeys(off, False) | {"webgl.disabled": True}
    options = {"binary": os.path.realpath(require("firefox-esr")), "prefs": prefs}
    return [conda.program("geckodriver"), "--websocket-port=0"], {"moz:firefoxOptions": options}


def _webkit() -> tuple[list, dict]:
    driver, browser = require("WebKitWebDriver"), max(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"))
    options = {"binary": str(browser), "args": ["--automation", "--enable-webgl=false"]}
    return [driver], {"webkitgtk:browserOptions": options}


@contextmanager
def window_of(browser: str, world: World) -> Iterator[Window]:
    """On a display of its own. Whatever the browser fetches from elsewhere goes to the model, which refuses it."""
    driver, capabilities = _firefox(world) if browser == "firefox" else _webkit()
    env = world.env | dict.fromkeys(("http_proxy", "https_proxy"), world.model.url)
    env |= {"no_proxy": env["NO_PROXY"], "NO_AT_BRIDGE": "1", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
    with ExitStack() as stack:
        server = [require("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"]
        display = stack.enter_context(_running(server, env, stdout=subprocess.PIPE, text=True))
        env["DISPLAY"] = f":{display.stdout.readline().strip()}"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        stack.enter_context(_running([*driver, "--host=127.0.0.1", f"--port={port}"], env))
        eventually(lambda: _is_listening(port))
        window = Window(port, capabilities)
        try:
            window.command("/window/rect", width=1360, height=900)
            yield window
        finally:
            with suppress(AssertionError, OSError):
                window.command("", "DELETE")
