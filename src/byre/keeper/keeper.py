"""The keeper's loop: it holds one program, records what it prints, and serves whichever daemon is there.

While a daemon follows, a program that outruns it is slowed down, as by any terminal. While none does, a
terminal program is not slowed and its oldest output is dropped; a headless one is paused instead.
"""

import _socket
import os
import select
import struct
import sys
import time

from byre.keeper import wire
from byre.keeper.backlog import Backlog
from byre.keeper.direct_echo import DirectEcho, let_echo_pass
from byre.keeper.folder import RunFolder
from byre.keeper.inputs import Inputs
from byre.keeper.lean import as_json, signal
from byre.keeper.program import Program, set_size
from byre.system.paths import replace_file
from byre.system.platform import PLATFORM

UNATTENDED_LIMIT = 16 << 20  # How much may pile up while no daemon follows.
_TERMINAL_LIMIT = 64 << 20  # With a daemon that cannot save snapshots, as on a full disk.
_HEADLESS_LIMIT = 2 * wire.LONGEST_LINE
_UNSENT_LIMIT = 256 << 10
_AWAY_AFTER = 5.0  # A daemon that takes nothing for this long counts as away.
_REPAIR_EVERY = 1.0  # While no daemon is there to notice that something has been deleted.
_READ = 65536
_MOST_PEERS = 128
_ROOM = _socket.CMSG_LEN(4)  # For one descriptor, and no more.


class _Peer:
    """A connection: the daemon's, or a hook's."""

    def __init__(self, sock: _socket.socket) -> None:
        self.sock = sock
        self.frames = wire.Frames()
        self.unsent = bytearray()
        self.stuck_since = 0.0
        self.hook = 0  # The offset of its message, for a hook that waits.
        self.echo = DirectEcho()
        self.leaving = False  # Close it once all is sent.

    def receive(self) -> bytes:
        data, extras, _, _ = self.sock.recvmsg(_READ, _ROOM)
        if extras:
            self.echo.hold(int.from_bytes(extras[0][2][:4], sys.byteorder))
        return data

    def close(self) -> None:
        self.echo.close()
        self.sock.close()


class Keeper:
    def __init__(
        self, listener: _socket.socket, folder: RunFolder, program: Program, spec: dict[str, object], signals: int
    ) -> None:
        self._listener = listener
        self._folder = folder
        self._repaired_at = time.monotonic()
        self._program = program
        self._spec = spec
        self._signals = signals
        self._headless = program.errors >= 0
        self._backlog = Backlog()
        self._inputs = Inputs()
        self._peers: dict[int, _Peer] = {}
        self._daemon: _Peer | None = None
        self._held_when_left = 0  # What was held when the last daemon left.
        self._line = bytearray()
        self._overlong = False
        self._signalled: int | None = None
        self._exited = self._saved = self._released = False
        self._has_children = True

    def serve(self) -> None:
        while not self._is_done():
            self._turn()

    def _is_done(self) -> bool:
        if self._released:
            return True
        return self._saved and (self._signalled is not None or not (self._peers or self._has_children))

    def _turn(self) -> None:
        program, alone = self._program, not (self._daemon or self._saved)
        if alone and time.monotonic() - self._repaired_at >= _REPAIR_EVERY:
            self._repair()
        reading = [self._signals, self._listener.fileno(), *self._peers]
        if not self._is_paused():
            reading += [end for end in (program.output, program.errors) if end >= 0]
        writing = [number for number, peer in self._peers.items() if peer.unsent]
        timeout = _REPAIR_EVERY if writing or alone else None
        delay = self._inputs.delay() if program.input >= 0 else None
        if delay == 0:
            writing.append(program.input)
        elif delay:
            timeout = delay
        # Not poll: on macOS it does not work with terminals.
        readable, writable, _ = select.select(reading, writing, (), timeout)
        if program.output in readable:
            self._read_output()
        if program.errors in readable:
            self._read_errors()
        for number in readable:
            if number in self._peers:
                self._receive(self._peers[number])
        for number in writable:
            if number in self._peers:
                self._send(self._peers[number], b"")
        if program.input >= 0 and self._inputs.delay() == 0:
            for number in self._inputs.flush(program.input):
                self._record(wire.WRITTEN, wire.NUMBER.pack(number))
        if self._listener.fileno() in readable:
            self._accept()
        if self._signals in readable:
            self._handle_signals()
        if self._daemon and self._daemon.unsent and time.monotonic() - self._daemon.stuck_since > _AWAY_AFTER:
            self._drop(self._daemon)

    def _repair(self, path: str | None = None) -> None:
        self._repaired_at = time.monotonic()
        if listener := self._folder.repair(path):
            self._listener.close()
            self._listener = listener

    def _limit(self) -> int:
        most = _HEADLESS_LIMIT if self._headless else _TERMINAL_LIMIT
        return most if self._daemon else min(most, self._held_when_left + UNATTENDED_LIMIT)

    def _is_paused(self) -> bool:
        if self._daemon and len(self._daemon.unsent) > _UNSENT_LIMIT:
            return True
        return self._headless and self._backlog.held > self._limit()

    def _record(self, kind: bytes, payload: bytes, preface: bytes = b"") -> None:
        frame = self._backlog.append(kind, time.time(), payload)
        if self._daemon:
            self._send(self._daemon, preface + frame)
        if not self._headless and self._backlog.held > UNATTENDED_LIMIT:
            self._backlog.shrink(self._limit())

    def _read(self, end: str) -> bytes:
        descriptor, data = getattr(self._program, end), b""
        try:
            data = piece = os.read(descriptor, _READ)
            # A terminal gives 4 KiB at a time: gather a flood into fewer records.
            while len(piece) >= 512 and len(data) < _READ:
                piece = os.read(descriptor, _READ)
                data += piece
        except BlockingIOError:
            return data
        except OSError:
            pass
        if not data:
            self._program.close(end)
        return data

    def _read_output(self) -> bool:
        data = self._read("output")
        if self._headless:
            self._record_lines(data)
        elif data:
            if shown := self._daemon.echo.show(self._backlog.end, data) if self._daemon else b"":
                let_echo_pass(self._program.output)
            self._record(wire.OUTPUT, data, shown)
        return bool(data)

    def _record_lines(self, data: bytes) -> None:
        if self._overlong:
            _, newline, data = data.partition(b"\n")
            self._overlong = not newline
        elif len(self._line) + len(data.partition(b"\n")[0]) > wire.LONGEST_LINE:
            self._line.clear()
            self._overlong = True
            self._record(wire.STDERR, b"byre: skipped a line longer than 64 MiB\n")
            self._record_lines(data)
            return
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            self._record(wire.OUTPUT, bytes(self._line) + lines + newline)
            self._line.clear()
        self._line += rest

    def _read_errors(self) -> bool:
        if data := self._read("errors"):
            self._record(wire.STDERR, data)
        return bool(data)

    def _accept(self) -> None:
        try:
            number, _ = self._listener._accept()  # type: ignore[attr-defined]
        except OSError:
            return
        sock = _socket.socket(fileno=number)
        sock.setblocking(False)
        if len(self._peers) >= _MOST_PEERS:
            self._drop(next(peer for peer in self._peers.values() if peer is not self._daemon))
        self._peers[number] = _Peer(sock)

    def _drop(self, peer: _Peer) -> None:
        if self._peers.pop(peer.sock.fileno(), None) is None:
            return
        peer.close()
        if peer is self._daemon:
            self._daemon, self._held_when_left = None, self._backlog.held
        if peer.hook and not self._exited:
            self._record(wire.HOOK_LEFT, wire.NUMBER.pack(peer.hook))

    def _send(self, peer: _Peer, data: bytes) -> None:
        if peer.unsent and data:
            peer.unsent += data
            return
        try:
            count = peer.sock.send(data or peer.unsent)
        except BlockingIOError:
            count = 0
        except OSError:
            self._drop(peer)
            return
        if data:
            peer.unsent += data[count:]
        else:
            del peer.unsent[:count]
        if peer.unsent:
            peer.stuck_since = time.monotonic()
        elif peer.leaving:
            self._drop(peer)

    def _receive(self, peer: _Peer) -> None:
        try:
            data = peer.receive()
            for kind, body in peer.frames.feed(data):
                self._handle(peer, kind, body)
        except BlockingIOError:
            return
        except (OSError, ValueError, struct.error):
            data = b""
        if not data:
            self._drop(peer)

    def _handle(self, peer: _Peer, kind: bytes, body: bytes) -> None:
        if kind in (wire.HOOK, wire.WAITING_HOOK):
            if body and not self._exited:
                self._record(kind, body)
                peer.hook = self._backlog.end if kind == wire.WAITING_HOOK else 0
            if not peer.hook:
                self._drop(peer)
        elif kind == wire.HELLO:
            self._welcome(peer)
        elif kind == wire.FOLLOW:
            if self._daemon and self._daemon is not peer:
                self._drop(self._daemon)
            self._daemon = peer
            self._send(peer, self._backlog.since(wire.NUMBER.unpack(body)[0]) + wire.frame(wire.CURRENT))
        elif peer is self._daemon:
            self._handle_daemon(peer, kind, body)

    def _handle_daemon(self, daemon: _Peer, kind: bytes, body: bytes) -> None:
        if kind in (wire.OUTLET, wire.PERMITS, wire.CLOSE_OUTLET):
            daemon.echo.handle(kind, body)
        elif kind == wire.REPAIR:
            self._repair(os.fsdecode(body))
        elif kind == wire.RELEASE:
            self._released = self._exited
        elif kind == wire.END_INPUT and self._headless:
            self._program.close("input")
        elif kind == wire.RESIZE and self._program.output >= 0 and not self._headless:
            set_size(self._program.output, *wire.SIZE.unpack(body))
            self._record(wire.RESIZED, body)
        elif kind in (wire.ACK, wire.WRITE, wire.REPLY, wire.ANSWER):
            (number,), rest = wire.NUMBER.unpack_from(body), body[wire.NUMBER.size :]
            if kind == wire.ACK:
                held = self._backlog.held
                self._backlog.acknowledge(number)
                if held - self._backlog.held > _READ:
                    PLATFORM.return_memory()
            elif kind == wire.WRITE:
                self._inputs.write(number, wire.unpack_parts(rest))
            elif kind == wire.REPLY:
                self._inputs.reply(number, rest)
            else:
                for hook in [peer for peer in self._peers.values() if peer.hook and peer.hook == number]:
                    hook.hook, hook.leaving = 0, True
                    self._send(hook, rest)

    def _welcome(self, peer: _Peer) -> None:
        facts = {"version": wire.VERSION, "keeper": os.getpid(), "taken": self._inputs.taken, "spec": self._spec}
        facts |= {"pid": None if self._exited else self._program.pid, "failed": bool(self._program.failure)}
        facts |= {"mends": True}
        frame = wire.frame(wire.WELCOME, as_json(facts).encode())
        rights = []
        if not self._headless and self._program.input >= 0:
            rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, self._program.input.to_bytes(4, sys.byteorder))]
        peer.sock.sendmsg([frame[:1]], rights)
        self._send(peer, frame[1:])

    def _handle_signals(self) -> None:
        for number in os.read(self._signals, 256):
            if number != signal.SIGCHLD:
                # The machine or the log-in is going down. Whatever its exit status, nobody quit the program.
                self._signalled = number
                if not self._exited:
                    os.kill(self._program.pid, signal.SIGHUP)
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                self._has_children = False
                return
            if pid == 0:
                return
            if pid == self._program.pid:
                self._finish(os.waitstatus_to_exitcode(status))
            elif self._daemon:
                self._send(self._daemon, wire.frame(wire.REAPED))

    def _finish(self, code: int) -> None:
        for _ in range(64):  # Bounded: an orphan may go on printing.
            output = self._program.output >= 0 and self._read_output()
            if not ((self._program.errors >= 0 and self._read_errors()) or output):
                break
        if self._line:
            self._record_lines(b"\n")
        self._program.close()
        self._exited = True
        status = {"code": code} if code >= 0 else {"signal": -code}
        facts = status | {"interrupted": self._signalled is not None, "failure": self._program.failure}
        self._record(wire.EXIT, as_json(facts).encode())
        self._repair()
        try:
            replace_file(wire.TAIL, self._backlog.since(0))
            self._saved = True
        except FileNotFoundError:
            self._saved = True  # The home is gone, so no daemon will come.
        except OSError:
            # The disk is full: stay, so that the daemon can read it from here.
            self._saved = self._signalled is not None
