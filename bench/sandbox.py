"""What a sandbox costs: a start, a key's echo and a download, each beside the same without one."""

import socket
import statistics
import sys
import threading
import time
from contextlib import ExitStack

from echo import ECHOER, terminal

from rig.byre import COMMAND, Byre
from rig.checkout import FIRST, Checkout
from rig.world import World

PAIRS = 15
PIECE, PIECES = bytes(1 << 20), 2048


def report(what: str, figures: dict[bool, list[float]], unit: str, target: str) -> None:
    bare, confined = (statistics.median(figures[side]) for side in (False, True))
    print(f"{what}: {confined:.2f} {unit} against {bare:.2f}, {confined / bare:.2f} times ({target})")


def start(byre: Byre, what: str, ready: str, **params: object) -> None:
    times: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(PAIRS):
        for sandbox in times:
            began = time.perf_counter()
            place = {"cwd": str(byre.world.project), "origin": {"env": byre.env}}
            session = byre.call("sessions.new", sandbox=sandbox, **place, **params)["id"]
            byre.wait(session, ready)
            times[sandbox].append((time.perf_counter() - began) * 1000)
            byre.call("sessions.close", session=session)
    report(what, times, "ms", "at most 150 ms more")


def echo(byre: Byre) -> None:
    with ExitStack() as stack:
        users = {}
        for sandbox in (False, True):
            session = byre.json("new", "-d", *["--sandbox"] * sandbox, "--", *ECHOER)["id"]
            users[sandbox] = stack.enter_context(terminal([COMMAND, "attach", session], byre.env))
            users[sandbox].read_until(b"READY")
        times: dict[bool, list[float]] = {False: [], True: []}
        for _ in range(20):
            for sandbox, user in users.items():
                times[sandbox] += [seconds * 1000 for seconds in user.echo_times(100)]
    report("key echo", times, "ms", "unchanged")


def download(byre: Byre) -> None:
    def serve() -> None:
        while True:
            with server.accept()[0] as client:
                client.recv(1 << 16)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
                for _ in range(PIECES):
                    client.sendall(PIECE)

    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    address = f"127.0.0.1:{server.getsockname()[1]}"
    byre.configure(f'[sandbox]\nhosts = ["{address}"]')
    elsewhere = byre.world.write("elsewhere/file", "").parent
    sessions = {False: byre.new("shell", "-C", elsewhere), True: byre.new("shell", "--sandbox")}
    rates: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(7):
        for sandbox, session in sessions.items():
            curl = ["curl", "-sfo", "/dev/null", "-w", "%{speed_download}", "--noproxy", "" if sandbox else "*"]
            rates[sandbox].append(float(byre.run("exec", session, "--", *curl, f"http://{address}").stdout) / 1e6)
    report("a download through the proxy", rates, "MB/s", "at least 0.5 times")


def main() -> None:
    with World() as world, Byre(world) as byre:
        Checkout(world.project, world.env).commit(FIRST)
        start(byre, "a command, until it has ended", "ended", args=["true"])
        for agent in sys.argv[1:] or ("claude", "codex", "pi"):
            start(byre, f"{agent}, until it is idle", "idle", agent=agent)
        echo(byre)
        download(byre)


if __name__ == "__main__":
    main()
