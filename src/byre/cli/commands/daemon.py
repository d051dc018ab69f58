"""Start, stop or ask about the daemon.

Any command starts it when needed, an attached terminal too. Stopping it leaves agents running.
`status` exits 1 when it is not running. `install` has systemd or launchd start it at log-in.
"""

import os
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from byre.cli.talk import Json, ask, report
from byre.client.channel import Channel, Severed, request, result_of, try_connect
from byre.model.errors import ByreError
from byre.system.outer_lock import OuterLock
from byre.system.paths import Home

_REPAIR_TIMEOUT = 30.0


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action", choices=["start", "stop", "restart", "status", "install", "uninstall"], help="what to do"
    )
    parser.add_argument("--restore", action="store_true", help="with install: also restore lost sessions at log-in")


def run(args: Namespace) -> int:
    if args.restore and args.action != "install":
        raise ByreError("invalid", "--restore goes with `byre daemon install`")
    if args.action in ("install", "uninstall"):
        from byre.local import service

        if args.action == "install":
            done = service.install(Home.locate(), os.environ, restore=args.restore)
        else:
            done = service.uninstall(Home.locate(), os.environ)
        report(args, done, "\n".join(done))
        return 0
    if args.action in ("stop", "restart"):
        with suppress(FileNotFoundError):  # One that has just died would be started again.
            os.unlink(Home.locate().successor)
        stopped = call_if_running("daemon.stop")
        if args.action == "stop":
            report(args, {"pid": None}, "stopped; agents go on running" if stopped else "not running")
            return 0
    status = call_if_running("daemon.status") if args.action == "status" else ask("daemon.status")
    if status is None:
        report(args, {"pid": None}, "not running")
        return 1
    running = f"{status['running']} session{'s' * (status['running'] != 1)} running"
    line = f"pid {status['pid']}, byre {status['version']}, {running}, in {status['home']}"
    report(args, status, "\n".join([line, *status["problems"]]))
    return 0


def call_if_running(method: str) -> Json | None:
    """Starts no daemon. After a stop, it returns only once the daemon's end of the connection has closed."""
    result = None
    home = Home.locate()
    lock, deadline = OuterLock(home.state), time.monotonic() + _REPAIR_TIMEOUT
    while not (sock := try_connect(home)) and lock.is_held_by_another(ask_to_repair=True):  # Its socket was deleted.
        if time.monotonic() > deadline:
            raise ByreError("unavailable", f"a daemon holds {home.lock} but does not answer; end that process")
        time.sleep(0.02)
    if sock:
        channel = Channel(sock)
        channel.send(request(method, {}, versioned=False))
        with suppress(Severed):
            for message in channel.messages():
                result = result_of(message) if "id" in message else result
                if result and method != "daemon.stop":
                    break
    return result
