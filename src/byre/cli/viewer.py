"""The client's side of `attach`: it passes its terminal to the daemon, and resets the terminal afterwards."""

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
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from byre.cli.talk import Json, ask, called, hear
from byre.client import channel
from byre.client.channel import Channel, Severed
from byre.model.errors import ByreError
from byre.model.printable import printable
from byre.terminal.questions import ASK_COLOURS
from byre.terminal.reset import RESET, RESET_MODES

_SAVE_TITLE, _RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
_EXIT_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
_REPLY_TIMEOUT = 0.3
_DETACH_TIMEOUT = 3.0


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
    """Query the terminal's colours, which agents ask for as they start. Also returns whatever was typed meanwhile."""
    answers, deadline = b"", time.monotonic() + _REPLY_TIMEOUT
    os.write(1, ASK_COLOURS)
    while not re.search(rb"\x1b\[\?[\d;]*c", answers):
        if not (select.select([0], [], [], max(0, deadline - time.monotonic()))[0] and (more := os.read(0, 4096))):
            break
        answers += more
    return answers.decode(errors="ignore")


class _Attachment:
    def __init__(self, session: str, wish: str, typed: str) -> None:
        self._params = {"session": session, "wish": wish, "typed": typed}
        self.was_attached = False
        self.signalled: int | None = None
        self.warnings: list[str] = []

    def run(self, terminal: int, signals: int) -> Json | None:
        """The daemon's result, or None if this process was signalled while no daemon was answering."""
        while not self.signalled:
            daemon = Channel(channel.connect())
            try:
                if self.was_attached:
                    channel.call("daemon.status", {})  # Keep the old screen until the new daemon answers.
                    os.write(1, RESET_MODES)
                params = self._params | {"again": self.was_attached, "size": _size(), "origin": channel.origin()}
                daemon.send(channel.request("sessions.attach", params), terminal)
                return self._wait(daemon, signals)
            except Severed:
                time.sleep(0.02)
            finally:
                daemon.sock.close()
        return None

    def _wait(self, daemon: Channel, signals: int) -> Json:
        waiting = select.poll()
        for descriptor in (daemon.sock.fileno(), signals):
            waiting.register(descriptor, select.POLLIN)
        while True:
            ready = [descriptor for descriptor, _ in waiting.poll(_DETACH_TIMEOUT * 1000 if self.signalled else None)]
            if not ready:
                raise Severed
            for number in os.read(signals, 64) if signals in ready else b"":
                if number == signal.SIGWINCH:
                    daemon.send(json.dumps({"jsonrpc": "2.0", "method": "resized", "params": _size()}).encode() + b"\n")
                else:
                    self.signalled = number
                    with suppress(OSError):
                        daemon.sock.shutdown(_socket.SHUT_WR)
            for message in daemon.receive() if daemon.sock.fileno() in ready else ():
                if "id" in message:
                    self.was_attached &= "error" in message  # With a result, the daemon has reset the terminal.
                    return dict(channel.result_of(message))
                if message["method"] == "seated":
                    wish = "any" if message["params"]["role"] == "driver" else "watch"
                    self._params = {"session": message["params"]["session"], "wish": wish}
                    self.was_attached = True
                elif message["method"] == "warning":
                    self.warnings.append(message["params"])


def _size() -> tuple[int, int]:
    return channel.terminal_size() or (80, 24)


@contextmanager
def _terminal() -> Iterator[int]:
    """Reopened, because the daemon makes it non-blocking, and descriptor 0 is shared with the shell."""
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
    before = {number: signal.signal(number, lambda *_: None) for number in (*_EXIT_SIGNALS, signal.SIGWINCH)}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)
        os.close(signals)
        os.close(wake)


def _run_in_raw_mode(attachment: _Attachment) -> Json | None:
    with _signals() as signals, raw_mode():
        os.write(1, _SAVE_TITLE)
        try:
            with _terminal() as terminal:
                return attachment.run(terminal, signals)
        finally:
            with suppress(OSError):
                os.write(1, RESET * attachment.was_attached + _RESTORE_TITLE)


def _ask_watch_or_take(session: str, busy: ByreError) -> str:
    name = called(ask("sessions.show", session=session))
    print(
        printable(f"{name!r} is busy: another terminal drives it. [w]atch, [t]ake over or [q]uit? "), end="", flush=True
    )
    with raw_mode():
        key = os.read(0, 16)[:1].lower()
    print()
    if wish := {b"w": "watch", b"t": "take"}.get(key):
        return wish
    raise busy


def attach(session: str, wish: str = "drive", typed: str = "") -> int:
    """Returns the exit status: the program's own, if it has ended."""
    while True:
        attachment = _Attachment(session, wish, typed)
        try:
            departure = _run_in_raw_mode(attachment)
        except ByreError as error:
            if error.code != "busy":
                raise
            wish = _ask_watch_or_take(session, error)
            continue
        for warning in attachment.warnings:
            hear("warning", warning)
        if departure is None or (attachment.signalled and attachment.signalled != signal.SIGTSTP):
            return 128 + (attachment.signalled or 0)
        session, typed = departure["session"]["id"], ""
        if attachment.signalled:
            os.kill(os.getpid(), signal.SIGTSTP)
        elif departure["why"] == "headless":
            from byre.cli.conversation import converse

            if not converse(session, watching=wish == "watch"):
                return 0
        else:
            return _report_exit(departure["why"], departure["session"])


def _report_exit(why: str, session: Json) -> int:
    import shlex

    name, state = shlex.quote(called(session)), session["state"]
    if why == "detached":
        print(printable(f"[detached; `byre attach {name}` returns]"))
    elif state == "asleep":
        print(printable(f"[asleep; `byre attach {name}` wakes it]"))
    elif state != "ended":
        print(printable(f"[{state}: {session['reason']}; `byre resume {name}` starts it again]"), file=sys.stderr)
        return 1
    elif session["closed"]:
        print(printable(f"[{name} was closed]"))
    else:
        return int(session["exit_code"] or 0)
    return 0
