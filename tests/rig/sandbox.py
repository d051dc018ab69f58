"""What the tests of the sandbox share: an ordinary user, servers to aim at, and a way to see what happens inside."""

import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.byre import Byre


class OrdinaryByre(Byre):
    """If the tests run as root, byre runs as user 1000 of a namespace, with no capabilities."""

    def __enter__(self):
        if os.geteuid() == 0:
            holder = ["unshare", "--user", "--map-user=1000", "--map-group=1000", "sh", "-c"]
            self._children.append(child := subprocess.Popen([*holder, "echo; exec cat"], stdin=-1, stdout=-1))
            child.stdout.readline()
            self.command_line[:0] = [
                shutil.which("nsenter"),
                "--user",
                "--preserve-credentials",
                f"--target={child.pid}",
            ]
        return self

    def call(self, method, **params):
        self._start_daemon()
        return super().call(method, **params)

    @property
    def client(self):
        self._start_daemon()
        return super().client

    def _start_daemon(self):
        if not self.daemon_pid():
            self.run("inbox")


def inside(byre, session, script):
    """What this shell script prints when the session's agent runs it with its own tool."""
    cwd = byre.show(session)["cwd"]
    with open(f"{cwd}/probe.local", "w") as file:
        file.write(f"exec > probed.local 2>&1 < /dev/null\n{script}\nexit 0\n")
    turn = byre.ask(session, "go @@run:bash probe.local")
    assert turn.outcome == "done", f"{turn}\n{byre.summary()}"
    with open(f"{cwd}/probed.local") as file:
        printed = file.read().strip()
    for name in ("probe.local", "probed.local"):
        os.unlink(f"{cwd}/{name}")
    return printed


def succeeding(byre, session, **attempts):
    """The names of those of these shell commands that succeed inside."""
    script = "\n".join(f"({command}) >/dev/null 2>&1 && echo {name}" for name, command in attempts.items())
    return set(inside(byre, session, script).split())


class Site:
    """A server on loopback. As a proxy it answers for every name itself, and so stands in for the internet."""

    def __init__(self):
        self.asked, self.go_on = [], threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                site.asked.append((self.path, self.headers["Proxy-Authorization"]))
                self.send_response(200)
                self.end_headers()
                if self.path.endswith("/slow"):
                    self.wfile.write(b"first half, ")
                    site.go_on.wait(120)
                self.wfile.write(b"served")

            def do_CONNECT(self):
                site.asked.append((self.path, self.headers["Proxy-Authorization"]))
                self.send_response(200)
                self.end_headers()
                self.handle_one_request()

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self._server.shutdown()
        self._server.server_close()
