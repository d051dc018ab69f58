"""Starts one program in a sandbox, serves it while it runs, and exits as it did."""

import fcntl
import marshal
import os
import resource
import signal
import socket
import sys
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from byre.sandbox.warden import company, copies, doors, relay
from byre.sandbox.warden.policy import PORTS, REFUSED, VARIABLE, Policy
from byre.sandbox.warden.proxy import Proxy
from byre.system import own, sockets

if sys.platform == "darwin":
    from byre.sandbox.warden.seatbelt import Seatbelt as Confinement
else:
    from byre.sandbox.warden.bubblewrap import Bubblewrap as Confinement

_LOGINS_EVERY = 2.0
_PASSED_ON = (signal.SIGTERM, signal.SIGHUP)
_FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGQUIT)  # The program gets these itself.


def main(argv: list[str]) -> None:
    warden = Warden(Policy.decode(os.environ[VARIABLE]), argv)
    try:
        code = warden.run()
    except OSError as error:
        print(f"byre: no sandbox could be made, so nothing was started: {error}", file=sys.stderr, flush=True)
        code = REFUSED
    with suppress(OSError):
        warden.leave()
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)


class Warden:
    def __init__(self, policy: Policy, argv: list[str]) -> None:
        self._policy = policy
        self._argv = argv
        self._own: str | None = None
        session = os.environ.get("BYRE_SESSION")
        self._daemon = doors.Daemon(policy.daemon, session) if policy.daemon and session else None
        self._is_in_front = _is_in_front()

    def run(self) -> int:
        """The exit status, or the signal as a negative number."""
        policy, (control, theirs), (status, their_status) = self._policy, socket.socketpair(), os.pipe()
        # bwrap inherits what is ignored and what is blocked, and so outlives the program.
        for number in (*_FROM_THE_TERMINAL, signal.SIGTTOU, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        if policy.keeper and self._is_in_front:
            fcntl.ioctl(0, termios.TIOCNOTTY)  # The program takes the terminal. Giving that up sends a hang-up.
        signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
        for number in _PASSED_ON:
            signal.signal(number, partial(_pass_on, control))
        with company.turn(policy.place), socket.create_server(("127.0.0.1", 0)) as outside:
            folder = self._own = company.enrol(policy.place)
            confinement = Confinement(policy, folder, _ports())
            orders = {"argv": self._argv, "env": confinement.adapt(self._environment(folder)), "cwd": os.getcwd()}
            checks = {"hidden": list(policy.hidden), "outside": outside.getsockname()[1], "leads": bool(policy.keeper)}
            command = confinement.command([*own.SANDBOX_INIT, str(theirs.fileno()), str(their_status)])
            passed = [theirs.detach(), their_status, *confinement.descriptors]
            child = _start(command, passed, confinement.prepare_child)
            self._open_doors(folder)
            message, received, is_ready = marshal.dumps(orders | checks | confinement.orders), list[int](), b""
            with suppress(ConnectionError):
                control.sendall(len(message).to_bytes(4, "big") + message)
                is_ready, received, _, _ = socket.recv_fds(control, 1, 64)
            if is_ready:
                self._serve(confinement.connect(control, received))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _PASSED_ON)
        signal.alarm(policy.time_limit)
        ended = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if len(told := os.read(status, 4)) == 4:
            with suppress(ValueError, OverflowError):
                return os.waitstatus_to_exitcode(int.from_bytes(told, "big"))
        return (ended or -signal.SIGKILL) if is_ready else REFUSED

    def _environment(self, folder: str) -> dict[str, str]:
        passed = {name: os.environ[name] for name in self._policy.passed if name in os.environ}
        return passed | dict(self._policy.variables) | {"BYRE_HOME": folder, "BYRE_SANDBOX": "1"}

    def _open_doors(self, folder: str) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_240), most))
        if self._daemon:
            relay.serve(sockets.listen(f"{folder}/daemon.sock"), self._daemon.pass_calls)
        if run := self._policy.keeper:
            relay.serve(sockets.listen(f"{run}/inside/keeper.sock"), partial(doors.pass_hook, f"{run}/keeper.sock"))

    def _serve(self, listener: socket.socket) -> None:
        ask = self._daemon.allows if self._daemon else lambda address, client: False
        relay.serve(listener, Proxy(self._policy, os.environ, ask).attend)
        if any(os.path.exists(original) for original, _ in self._policy.logins):
            relay.spawn(self._follow_logins)

    def _follow_logins(self) -> None:
        while True:
            time.sleep(_LOGINS_EVERY)
            self._exchange_logins()

    def _exchange_logins(self) -> None:
        with suppress(OSError), company.turn(self._policy.place):
            for original, copy in self._policy.logins:
                copies.exchange(original, self._policy.place, copy)

    def leave(self) -> None:
        if self._is_in_front and not self._policy.keeper:  # A shell inside cannot name the group to give it back to.
            with suppress(OSError):
                os.tcsetpgrp(0, os.getpgrp())
        self._exchange_logins()
        company.leave(self._policy.place, self._policy.folder, self._own)
        if self._daemon and not self._policy.keeper:
            self._daemon.tell_finished()


def _is_in_front() -> bool:
    with suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp()
    return False


def _ports() -> range:
    first = os.environ.get("BYRE_PORT", "")
    return range(int(first), int(first) + PORTS) if first.isdecimal() else range(0)


def _pass_on(control: socket.socket, number: int, frame: object) -> None:
    with suppress(OSError):
        control.send(bytes([number]))


def _start(command: list[str], passed: list[int], prepare: Callable[[], None]) -> int:
    if not (child := os.fork()):
        try:
            for descriptor in passed:
                os.set_inheritable(descriptor, True)
            prepare()
            os.execve(command[0], command, {})
        except OSError as error:
            os.write(2, f"byre: cannot run {command[0]}: {error.strerror}\n".encode(errors="replace"))
        finally:
            os._exit(REFUSED)
    for descriptor in passed:
        os.close(descriptor)
    return child
