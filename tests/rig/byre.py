"""The real byre in a world: its command, its daemon, and the means to leave no process behind."""

import contextlib
import json
import os
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from byre.client import Client, channel
from byre.daemon.web import port_holder
from byre.system import platform, processes, sockets
from byre.system.paths import Home
from rig.world import World

COMMAND = str(Path(sys.executable).with_name("byre"))
PATIENCE = float(os.environ.get("PATIENCE", 90))  # Only a failing test waits this long.


def eventually(probe, what="", timeout=PATIENCE):
    """The first true result of `probe`. For what announces no event, such as a screen or the process table."""
    began = time.monotonic()
    while not (result := probe()):
        if (waited := time.monotonic() - began) > timeout:
            raise AssertionError(f"never happened: {what() if callable(what) else what or probe}")
        time.sleep(min(0.02 + waited / 10, 0.3))  # Asking takes the processor from what is awaited.
    return result


def kill(pid, number=signal.SIGKILL):
    """Signal a process that a test started, and wait until it is gone."""
    process = processes.identify(pid)
    assert process, f"{pid} is not running"
    processes.send_signal(process, number)
    eventually(lambda: not processes.is_alive(process), f"the death of {pid}")


class Byre:
    def __init__(self, world: World):
        self.world = world
        self.env = world.env
        if forced := os.environ.get(platform.VARIABLE):
            self.env[platform.VARIABLE] = forced
        self.command_line = [COMMAND]
        self._children = []
        self._has_run_codex = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.power_off()
        for child in self._children:
            child.kill()
            child.communicate()

    @property
    def home(self):
        return Home.locate(self.env)

    @property
    def client(self):
        return Client(self.env)

    def configure(self, text):
        Path(self.home.config).mkdir(parents=True, exist_ok=True)
        Path(self.home.config_file).write_bytes(text if isinstance(text, bytes) else text.encode())

    # The command.

    def run(self, *words, status=0, input="", env=None, cwd=None):
        """With `status=None` any exit status will do."""
        done = subprocess.run(
            [*self.command_line, *map(str, words)],
            input=input.encode() if isinstance(input, str) else input,
            env=self.env | (env or {}),
            cwd=cwd or self.world.project,
            capture_output=True,
            timeout=PATIENCE * 1.5,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), f"{words} exited {done.returncode}: {done.stderr}\n{self.summary()}"
        return done

    def json(self, command, *words, **options):
        return json.loads(self.run(command, "--json", *words, **options).stdout)

    def refusal(self, *words, status=2, **options):
        return self.run(*words, status=status, **options).stderr

    def start(self, *words):
        """In the background."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        child = subprocess.Popen([*self.command_line, *words], env=self.env, cwd=self.world.project, text=True, **pipes)
        self._children.append(child)
        return child

    # Shortcuts, straight to the daemon.

    def call(self, method, **params):
        return channel.call(method, params, self.env)

    def new(self, agent, *words, ready=True, **options):
        """The new session's id, once it is at its prompt."""
        session = self.json("new", agent, "-d", *words, **options)["id"]
        if ready:
            self.wait(session, "idle")
        elif agent == "codex" and not self._has_run_codex:
            # While one fills a new CODEX_HOME, a second prints a warning across its own prompt.
            self.until(session, state=lambda state: state != "starting")
        self._has_run_codex |= agent == "codex"
        return session

    def command(self, script, *words):
        """The id of a new session that runs this shell script."""
        return self.json("new", "-d", *words, "--", "bash", "-c", script)["id"]

    def python(self, source, *words):
        return self.json("new", "-d", *words, "--", sys.executable, "-u", "-c", source)["id"]

    def show(self, session):
        return self.call("sessions.show", session=session)

    def wait(self, session, *states):
        try:
            return self.call("sessions.wait", sessions=[session], until=states, timeout=PATIENCE)[0]
        except Exception as error:
            raise AssertionError(f"{error}\n{self.summary()}") from None

    def until(self, session, **fields):
        """The session, once these fields have these values or satisfy these tests."""

        def matching():
            shown = self.show(session)
            fits = all(want(shown[key]) if callable(want) else shown[key] == want for key, want in fields.items())
            return shown if fits else None

        return eventually(matching, lambda: f"{fields}\n{self.summary()}")

    def keys(self, session, *keys):
        self.call("sessions.keys", session=session, keys=keys)

    def read(self, session, lines=None):
        return self.call("sessions.read", session=session, lines=lines)["text"]

    def sees(self, session, text, lines=None):
        """The screen, once it shows the text."""
        return eventually(
            lambda: text in (screen := self.read(session, lines)) and screen, lambda: f"{text!r}\n{self.summary()}"
        )

    def ask(self, session, text, **options):
        """The turn, once it has ended or is blocked."""
        turn = self.client.send(session, text, timeout=PATIENCE, **options)
        assert turn.outcome or turn.request, f"{turn}\n{self.summary()}"
        return turn

    def outcome(self, turn, **options):
        """The turn with this id, once it has ended or is blocked."""
        found = self.client.wait_turn(turn, timeout=PATIENCE, **options)
        assert found.outcome or found.request, f"{found}\n{self.summary()}"
        return found

    def events(self, since=0):
        """All that have been published so far."""
        last, found = self.call("daemon.status")["last_event"], []
        for event in self.client.events(since=since) if last > since else ():
            found.append(event)
            if event.seq >= last:
                break
        return found

    def states(self, session):
        """Every state that the session has been announced in."""
        kinds = ("session.created", "session.state")
        self.call("sessions.rename", session=session, name=self.show(session)["name"])  # Waits for a commit.
        return [event.data["state"] for event in self.events() if event.session == session and event.type in kinds]

    def summary(self):
        """For the message of a failure."""
        lines = []
        with contextlib.suppress(Exception):
            for session in self.call("sessions.list", all=True)[-4:] if self.daemon_pid() else ():
                lines.append(f"--- {session['name']}: {session['state']} ({session['reason']})")
                if session["mode"] == "terminal":
                    lines += [line for line in self.read(session["id"]).splitlines() if line.strip()][-25:]
        return "\n".join([*lines, self.log()[-3000:]])

    def log(self):
        return Path(self.home.log).read_text() if os.path.exists(self.home.log) else ""

    # Faults.

    def patch_daemon(self, source):
        """Every daemon that starts from now on runs this Python first."""
        site = f"import sys\nif 'byre.daemon' in sys.orig_argv: exec({source!r})"
        self.env["PYTHONPATH"] = str(self.world.write("patch/sitecustomize.py", site).parent)

    def daemon_pid(self):
        if sock := channel.try_connect(self.home):
            with contextlib.closing(sock):
                return sockets.peer_pid(sock)
        return None

    def kill_daemon(self, number=signal.SIGKILL):
        """It stays away until the next command, even with the web server on."""
        Path(self.home.state, port_holder.SUCCESSOR).unlink(missing_ok=True)
        if (pid := self.daemon_pid()) and processes.identify(pid):
            kill(pid, number)
        # Its descriptors close a moment after its first thread has gone.
        eventually(lambda: self.daemon_pid() != pid or pid is None)

    def keepers(self):
        """Each keeper of this home, with its program's pid. They are asked on their own sockets."""
        found = {}
        for address in Path(self.home.runs).glob("*/keeper.sock"):
            stand_in = Home("", "")
            stand_in.socket = str(address)
            if sock := channel.try_connect(stand_in):
                with (
                    contextlib.closing(sock),
                    contextlib.suppress(OSError, ValueError),
                    open(sock.fileno(), "rb", closefd=False) as file,
                ):
                    sock.sendall(b"h\0\0\0\0")
                    if select.select([sock.fileno()], [], [], 10)[0]:
                        welcome = json.loads(file.read(int.from_bytes(file.read(5)[1:], "big")))
                        found[welcome["keeper"]] = welcome["pid"]
        return found

    def keeper_of(self, session):
        agent = self.show(session)["pid"]
        return next(keeper for keeper, program in self.keepers().items() if program == agent)

    def family(self):
        """The keepers and everything under them."""
        keepers = [keeper for pid in self.keepers() if (keeper := processes.identify(pid))]
        return keepers + [found for keeper in keepers for found in processes.descendants(keeper)]

    def reboot(self):
        """A power cut, after which the stored sessions are of another boot."""
        self.power_off()
        with contextlib.closing(sqlite3.connect(self.home.database)) as database, database:
            for key, body in database.execute("SELECT id, body FROM sessions").fetchall():
                earlier = body.replace(processes.boot_id().encode(), b"earlier")
                database.execute("UPDATE sessions SET body = ? WHERE id = ?", (earlier, key))

    def power_off(self):
        """Kill byre and all that it runs, so that none of them can record anything."""
        self.kill_daemon()
        family = self.family()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in family:
                processes.send_signal(process, number)
        eventually(lambda: not any(map(processes.is_alive, family)))
        self.kill_daemon()  # One of them may have started another.
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as holder:
            sockets.connect(holder, f"{self.home.state}/{port_holder.SOCKET}")
            holder.sendall(port_holder.QUIT)
            while holder.recv(4096):
                pass
