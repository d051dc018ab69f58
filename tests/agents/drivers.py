"""Run a real agent through its adapter alone, with no daemon. All state makes a JSON round trip between messages."""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import msgspec
import psutil

from byre.agents import hook
from byre.agents.adapter import Launch
from byre.agents.builtin import ADAPTERS
from byre.model.facts import Conversation, LaunchFailed, Ready, Settings, Text, TurnEnded, Used
from byre.model.reports import StatusReport
from byre.model.usage import Usage
from byre.terminal.emulator import Emulator
from byre.terminal.sequences import SequenceFilter

PATIENCE = 60


def stored(state):
    return msgspec.json.decode(msgspec.json.encode(state), type=type(state))


def launch_of(world, agent, mode, args=(), **choices):
    folder = Path(tempfile.mkdtemp(dir=world.home))
    command = [sys.executable, "-I", "-S", hook.__file__, str(folder / "hooks")]
    return Launch(mode, [str(world.bin / agent)], args, world.project, world.env, folder, command, **choices)


class Driver:
    """Collects facts. `next` consumes them in order; `all` looks at every one so far."""

    def __init__(self, world, adapter):
        self.adapter, self.store = adapter, adapter.store(world.env)
        self.facts, self._consumed = [], 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*self.process.children(recursive=True), self.process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        with self.process:
            pass

    def all(self, kind):
        return [fact for fact in self.facts if isinstance(fact, kind)]

    def next(self, kind):
        def position():
            return next((n for n in range(self._consumed, len(self.facts)) if isinstance(self.facts[n], kind)), -1) + 1

        self._consumed = self.until(position)
        return self.facts[self._consumed - 1]

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline, f"still waiting after {str(self.facts[-12:])[-3000:]}\n{self.shown()}"
            self.gather()
        return found

    def forget(self):
        self.facts, self._consumed = self.all(Conversation), 0

    def ask(self, text):
        self.prompt(text)
        return self.next(TurnEnded)

    @property
    def conversation(self):
        return self.all(Conversation)[-1].id

    @property
    def said(self):
        """The newest message, from its pieces."""
        said = ""
        for piece in self.all(Text):
            said = piece.text if piece.fresh else said + piece.text
        return said

    @property
    def settings(self):
        known = (msgspec.to_builtins(settings) for settings in self.all(Settings))
        return {name: value for settings in known for name, value in settings.items()}

    @property
    def usage(self):
        total = Usage()
        for used in self.all(Used):
            counts = ("input_tokens", "output_tokens") if used.adds else ()
            sums = {name: (getattr(total, name) or 0) + (getattr(used.usage, name) or 0) for name in counts}
            total = msgspec.structs.replace(total.updated(used.usage), **sums)
        return total


class Headless(Driver):
    def __init__(self, world, agent, args=(), adapter=None, **choices):
        super().__init__(world, adapter or ADAPTERS[agent])
        launch = launch_of(world, agent, "headless", args, **choices)
        command = self.adapter.command_for(launch)
        self.protocol, self._partial, self._errors = command.protocol, b"", launch.folder / "stderr"
        with self._errors.open("wb") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self.process = psutil.Popen(command.argv, cwd=world.project, env=world.env | command.env, **pipes)
        self._apply(self.protocol.open())

    def started(self):
        assert self.next((Ready, LaunchFailed)) == Ready()
        return self

    def prompt(self, text):
        self._apply(self.protocol.prompt(text))

    def interrupt(self):
        self._apply(self.protocol.interrupt())

    def settle(self, request, settlement):
        self._apply(self.protocol.settle(stored(request), settlement))

    def gather(self):
        if select.select([self.process.stdout], [], [], 0.1)[0]:
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, f"the agent left: {self.shown()}"
            *lines, self._partial = (self._partial + data).split(b"\n")
            for line in lines:
                if line.startswith(b"{"):
                    self.receive(json.loads(line))

    def receive(self, message):
        self._apply(self.protocol.receive(message))

    def shown(self):
        return self._errors.read_text()[-2000:]

    def quit(self):
        self.process.communicate(timeout=PATIENCE)

    def _apply(self, step):
        self.protocol = stored(self.protocol)
        self.facts += step.facts
        for message in step.send:
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()


class Terminal(Driver):
    """`facts` are the transcript's, `heard` are the hooks', and `state` is the agent's last report to its terminal."""

    def __init__(self, world, agent, args=(), **choices):
        super().__init__(world, ADAPTERS[agent])
        launch = launch_of(world, agent, "terminal", args, **choices)
        command = self.adapter.command_for(launch)
        self.heard, self.waiting, self.state = [], [], None
        self.reader, self._path, self._offset = self.adapter.reader(), None, 0
        self._hooks = socket.create_server(launch.hook[-1], family=socket.AF_UNIX)
        self._filter, self._emulator, self._typed = SequenceFilter(), Emulator(100, 30, 0), b""
        self._pty, self._far_end = os.openpty()
        termios.tcsetwinsize(self._pty, (30, 100))
        os.set_blocking(self._pty, False)
        env = world.env | command.env
        self.process = psutil.Popen(
            command.argv, cwd=world.project, env=env, preexec_fn=lambda: os.login_tty(self._far_end)
        )

    def started(self):
        self.until(lambda: self.state == "idle" and self.current)
        return self

    def hears(self, kind, count=1):
        return self.until(lambda: [fact for fact in self.heard if isinstance(fact, kind)][count - 1 :])[0]

    def inspect(self):
        return self.adapter.inspect(self.process.pid, self.store)

    @property
    def current(self):
        return next((fact for fact in self.inspect() or reversed(self.heard) if isinstance(fact, Conversation)), None)

    def press(self, keys):
        self._typed += keys.encode()

    def prompt(self, text):
        self.until(lambda: self.state in ("idle", "done", "error"))
        self.press(f"\x1b[200~{self.adapter.pasteable(text)}\x1b[201~\r")

    def answer_dialog(self, key):
        """Agents ignore keys for a moment after a dialog opens, so press until it closes."""
        self.until(lambda: self.state == "blocked")
        for _ in range(PATIENCE):
            self.press(key)
            again = time.monotonic() + 1
            self.until(lambda again=again: self.state != "blocked" or time.monotonic() > again)
            if self.state != "blocked":
                return

    def settle(self, request, settlement):
        with self.waiting.pop(0) as connection:
            connection.sendall(self.adapter.hook_answer(stored(request), settlement))

    def shown(self):
        return self._emulator.text()

    def gather(self):
        readable, writable, _ = select.select([self._pty, self._hooks], [self._pty] if self._typed else [], [], 0.05)
        if self._pty in readable:
            filtered = self._filter.feed(os.read(self._pty, 1 << 16))
            self._typed += self._emulator.feed(filtered.parsed)
            reports = [mark for mark in filtered.marks if isinstance(mark, StatusReport) and not mark.id]
            self.state = reports[-1].state if reports else self.state
        if self._hooks in readable:
            self._hear(self._hooks.accept()[0])
        if writable:
            with contextlib.suppress(BlockingIOError):
                self._typed = self._typed[os.write(self._pty, self._typed[: 1 << 16]) :]
        elif (current := self.current) and current.transcript and os.path.exists(current.transcript):
            self._follow(current.transcript)

    def close(self):
        super().close()
        for descriptor in (self._pty, self._far_end):
            os.close(descriptor)
        for resource in (self._hooks, *self.waiting, self._emulator):
            resource.close()

    def _hear(self, connection):
        with connection.makefile("rb") as stream:
            header = stream.read(5)
            self.heard += self.adapter.hear(json.loads(stream.read(int.from_bytes(header[1:], "big"))))
        if header.startswith(b"W"):
            self.waiting.append(connection)
        else:
            connection.close()

    def _follow(self, path):
        if path != self._path:
            self.reader, self._path, self._offset = self.adapter.reader(), path, 0
        with open(path, "rb") as file:
            file.seek(self._offset)
            for line in file.read().split(b"\n")[:-1]:
                self._offset += len(line) + 1
                self.facts += self.reader.read(json.loads(line))
                self.reader = stored(self.reader)
