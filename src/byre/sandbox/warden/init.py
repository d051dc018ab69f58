"""The first process inside a sandbox: `python -I -S init.py CONTROL STATUS`.

It proves the boundary, makes the warden's sockets and starts the program. Once that runs, the warden no longer trusts
it. When it exits, Linux ends all that is left inside.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket  # `socket` and `signal` would double the start-up time.
import fcntl
import marshal
import os
import select
import sys
import termios

REFUSED = 125
_ON_LINUX = sys.platform == "linux"


def breach(hidden: list[str], outside: int) -> str | None:
    """`outside` is a port on which the warden listens."""
    for path in hidden:
        try:
            os.close(os.open(path, os.O_RDONLY))
        except OSError:
            continue
        return f"{path} can be read"
    for folder in ("/", "/usr", "/etc"):
        if os.access(folder, os.W_OK):
            return f"{folder} can be written"
    if _socket.socket().connect_ex(("127.0.0.1", outside)) == 0:
        return "the machine's ports can be reached"
    if _ON_LINUX:
        if os.getpid() != 1 or os.readlink("/proc/self") != "1":
            return "other processes can be seen"
        with open("/proc/self/status", "rb") as file:
            if not {b"CapEff:\t0000000000000000", b"NoNewPrivs:\t1", b"Seccomp:\t2"} <= set(file.read().splitlines()):
                return "it keeps privileges"
    return None


def listen(port: int) -> _socket.socket:
    listener = _socket.socket()
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEPORT, port > 0)  # The workspace's others listen there too.
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, port > 0)  # A dead one's connections may linger.
    listener.bind(("127.0.0.1", port))
    listener.listen(128)
    return listener


def hand_over(control: _socket.socket, descriptors: list[int]) -> None:
    rights = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
    control.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] * bool(rights))
    for number in descriptors:
        os.close(number)


def become(argv: list[str], env: dict[str, str], cwd: str, *, leads: bool) -> None:
    if leads:  # As it would without a sandbox.
        os.setsid()
        if os.isatty(0):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        os.chdir(cwd)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, f"byre: cannot run {argv[0]} in the sandbox: {error.strerror}\n".encode(errors="replace"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def attend(control: _socket.socket, program: int) -> int:
    """Until the program exits. Each byte from the warden is a signal for it, or else asks for a socket."""
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == program:
                return reaped[1]
        if signals in select.select([signals, control.fileno()], [], [])[0]:
            os.read(signals, 256)
        elif not (order := control.recv(1)):
            os.kill(program, signal.SIGKILL)
        elif order in b"46":
            try:
                made = [_socket.socket(_socket.AF_INET if order == b"4" else _socket.AF_INET6).detach()]
            except OSError:
                made = []
            hand_over(control, made)
        else:
            os.kill(program, order[0])


def main(control: _socket.socket, status: int) -> int:
    size = int.from_bytes(control.recv(4, _socket.MSG_WAITALL), "big")
    orders = marshal.loads(control.recv(size, _socket.MSG_WAITALL))
    if found := breach(orders["hidden"], orders["outside"]):
        os.write(2, f"byre: the sandbox does not hold, so nothing was started: {found}\n".encode(errors="replace"))
        return REFUSED
    listeners = [listen(port) for port in orders["listen"][::-1]][::-1]  # Any port last, lest it take a named one.
    port = listeners[0].getsockname()[1] if listeners else orders["proxy"]
    proxies = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    env = orders["env"] | dict.fromkeys(proxies, f"http://127.0.0.1:{port}")
    network = [os.open("/proc/self/ns/net", os.O_RDONLY)] if _ON_LINUX else []
    hand_over(control, [*network, *(listener.detach() for listener in listeners)])
    low, high = sorted((control.fileno(), status))
    for first, beyond in ((3, low), (low + 1, high), (high + 1, 1 << 16)):
        os.closerange(first, beyond)  # One that its caller left open could lead outside.
    for number in (low, high):
        os.set_inheritable(number, False)
    if not (program := os.fork()):
        try:
            become(orders["argv"], env, orders["cwd"], leads=orders["leads"])
        finally:
            os._exit(126)
    os.write(status, attend(control, program).to_bytes(4, "big"))
    return 0


if __name__ == "__main__":
    os._exit(main(_socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])))
