"""Passes an agent's hook message to the run's keeper: `python -I -S hook.py SOCKET [--wait] [--then COMMAND]`.

It runs outside the package, on the agent's time, so it imports next to nothing and never fails or complains.
With --wait it prints the answer, however long that takes. With --then it also feeds the message to a shell command.
"""

import _signal  # type: ignore[import-not-found]
import _socket  # `socket` would double the start-up time.
import os
import sys
import time

TIMEOUT = 5.0
REPAIRED_WITHIN = 3.0


def deliver(address: str, message: bytes, wait: bool) -> bytes:
    folder, name = os.path.split(address)
    deadline = time.monotonic() + REPAIRED_WITHIN
    while not os.path.exists(address) and time.monotonic() < deadline:
        time.sleep(0.05)  # A keeper makes its socket again if that is deleted.
    os.chdir(folder or ".")  # A socket's address may have only about 100 bytes.
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(TIMEOUT)
        connection.connect(name)
        connection.sendall((b"W" if wait else b"H") + len(message).to_bytes(4, "big") + message)
        if wait:
            connection.settimeout(None)
        return b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()


def hand_on(address: str, message: bytes, command: str) -> None:
    """Become `command`, so that its output, exit status and cancellation are the agent's to see as if it ran alone."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            for descriptor in (reader, 1, 2):
                os.close(descriptor)
            with open(writer, "wb") as pipe:
                pipe.write(message)
        finally:
            deliver(address, message, wait=False)
        return
    os.dup2(reader, 0)
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    os.execv("/bin/sh", ["/bin/sh", "-c", command])


def main(address: str, *options: str) -> None:
    message = sys.stdin.buffer.read()
    if options[:1] == ("--then",):
        hand_on(address, message, options[1])
    else:
        sys.stdout.buffer.write(deliver(address, message, wait="--wait" in options))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        os._exit(0)
