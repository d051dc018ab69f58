"""The client's half of `attach`: it lends its terminal to the daemon, and sees to it that it gets it back in order."""

from __future__ import annotations

import _socket
import json
import os
import re
import select
import signal
import sys
import termios
import time
import tty
from contextlib import contextmanager, suppress

from byre.cli.talk import called, hear
from byre.client import channel
from byre.client.channel import Channel, Severed
from byre.model.errors import ByreError
from byre.model.printable import printable
from byre.terminal.questions import ASK_COLOURS
from byre.terminal.reset import RESET, RESET_MODES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SAVE_TITLE, _RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
_LEAVING = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
_ANSWERS_WITHIN = 0.3
_PARTING = 3.0


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


@contextmanager
def raw_mode() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, saved)


def ask_colours() -> str:
    """What the terminal answers, and whatever was typed meanwhile. Agents ask for colours as soon as they start."""
    answers, deadline = b"", time.monotonic() + _ANSWERS_WITHIN
    os.write(1, ASK_COLOURS)
    while not re.search(rb"\x1b\[\?[\d;]*c", answers):
        if not (select.select([0], [], [], max(0, deadline - time.monotonic()))[0] and (more := os.read(0, 4096))):
            break
        answers += more
    return answers.decode(errors="ignore")


class _Loan:
    def __init__(self, session: str, wish: str, typed: str) -> None:
        self._params = {"session": session, "wish": wish, "typed": typed, "again": False}
        self.signalled: int | None = None
        self.warnings: list[str] = []

    def lend(self, terminal: int, signals: int) -> dict[str, Any] | None:
        """The departure, or None if this process was signalled while no daemon could tidy up."""
        while not self.signalled:
            line = Channel(channel.connect())
            try:
                if self._params["again"]:
                    channel.call("daemon.status", {})  # The old picture stays up until there is a new one.
                    os.write(1, RESET_MODES)
                params = self._params | {"size": _size(), "origin": channel.origin()}
                line.send(channel.request("sessions.attach", params), terminal)
                return self._wait(line, signals)
            except Severed:
                time.sleep(0.02)
            finally:
                line.sock.close()
        return None

    @property
    def was_seated(self) -> bool:
        return bool(self._params["again"])

    def _wait(self, line: Channel, signals: int) -> dict[str, Any]:
        waiting = select.poll()
        for descriptor in (line.sock.fileno(), signals):
            waiting.register(descriptor, select.POLLIN)
        while True:
            ready = [descriptor for descriptor, _ in waiting.poll(_PARTING * 1000 if self.signalled else None)]
            if not ready:
                raise Severed
            for number in os.read(signals, 64) if signals in ready else b"":
                if number == signal.SIGWINCH:
                    line.send(json.dumps({"jsonrpc": "2.0", "method": "resized", "params": _size()}).encode() + b"\n")
                else:
                    self.signalled = number
                    with suppress(OSError):
                        line.sock.shutdown(_socket.SHUT_WR)
            for message in line.receive() if line.sock.fileno() in ready else ():
                if "id" in message:
                    self._params["again"] = self.was_seated and "error" in message
                    return dict(channel.result_of(message))
                if message["method"] == "seated":
                    wish = "any" if message["params"]["role"] == "driver" else "watch"
                    self._params = {"session": message["params"]["session"], "wish": wish, "again": True}
                elif message["method"] == "warning":
                    self.warnings.append(message["params"])


def _size() -> tuple[int, int]:
    return channel.terminal_size() or (80, 24)


@contextmanager
def _terminal() -> Iterator[int]:
    """Opened anew, because the daemon makes it non-blocking, and the shell shares descriptor 0 with us."""
    try:
        terminal = os.open(os.ttyname(0), os.O_RDWR | os.O_NOCTTY)
    except OSError:  # After `su`, it belongs to somebody else.
        terminal = os.dup(0)
    try:
        yield terminal
    finally:
        os.set_blocking(terminal, True)
        os.close(terminal)


@contextmanager
def _signals() -> Iterator[int]:
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    before = {number: signal.signal(number, lambda *_: None) for number in (*_LEAVING, signal.SIGWINCH)}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)
        os.close(signals)
        os.close(wake)


def _visit(loan: _Loan) -> dict[str, Any] | None:
    with _signals() as signals, raw_mode():
        os.write(1, _SAVE_TITLE)
        try:
            with _terminal() as terminal:
                return loan.lend(terminal, signals)
        finally:
            with suppress(OSError):
                os.write(1, RESET * loan.was_seated + _RESTORE_TITLE)


def _choose(busy: ByreError) -> str:
    print(printable(str(busy).partition(". Use")[0]) + ". [w]atch, [t]ake over or [q]uit? ", end="", flush=True)
    with raw_mode():
        key = os.read(0, 16)[:1].lower()
    print()
    if wish := {b"w": "watch", b"t": "take"}.get(key):
        return wish
    raise busy


def attach(session: str, wish: str = "drive", typed: str = "") -> int:
    """Returns the exit status: the program's own, if it has ended."""
    while True:
        loan = _Loan(session, wish, typed)
        try:
            departure = _visit(loan)
        except ByreError as error:
            if error.code != "busy":
                raise
            wish = _choose(error)
            continue
        for warning in loan.warnings:
            hear("warning", warning)
        if departure is None or (loan.signalled and loan.signalled != signal.SIGTSTP):
            return 128 + (loan.signalled or 0)
        session, typed = departure["session"]["id"], ""
        if loan.signalled:
            os.kill(os.getpid(), signal.SIGTSTP)
        elif departure["why"] == "headless":
            from byre.cli.conversation import converse

            if not converse(session, watching=wish == "watch"):
                return 0
        else:
            return _farewell(departure["why"], departure["session"])


def _farewell(why: str, session: dict[str, Any]) -> int:
    import shlex

    name, state = shlex.quote(called(session)), session["state"]
    if why == "detached":
        print(printable(f"[detached; `byre attach {name}` returns]"))
        return 0
    if state == "asleep":
        print(printable(f"[asleep; `byre attach {name}` wakes it]"))
        return 0
    if state != "ended":
        print(printable(f"[{state}: {session['reason']}; `byre resume {name}` starts it again]"), file=sys.stderr)
        return 1
    if session["closed"]:
        print(printable(f"[{name} was closed]"))
        return 0
    return int(session["exit_code"] or 0)
