"""Start, stop or ask about the daemon.

Any command starts it when needed, an attached terminal too. Stopping it leaves agents running.
`status` exits 1 when it is not running.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, report
from byre.client.channel import Channel, Severed, request, result_of, try_connect
from byre.system.paths import Home


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["start", "stop", "restart", "status"], help="what to do")


def run(args: Namespace) -> int:
    if args.action in ("stop", "restart"):
        stopped = _if_running("daemon.stop")
        if args.action == "stop":
            report(args, {"pid": None}, "stopped; agents go on running" if stopped else "not running")
            return 0
    status = _if_running("daemon.status") if args.action == "status" else ask("daemon.status")
    if status is None:
        report(args, {"pid": None}, "not running")
        return 1
    line = f"pid {status['pid']}, byre {status['version']}, {status['running']} sessions running, in {status['home']}"
    report(args, status, "\n".join([line, *status["problems"]]))  # type: ignore[misc]
    return 0


def _if_running(method: str) -> dict[str, object] | None:
    """Starts no daemon. After a stop, it returns only once the daemon's end of the connection has closed."""
    result = None
    if sock := try_connect(Home.locate()):
        channel = Channel(sock)
        channel.send(request(method, {}, versioned=False))
        try:
            for message in channel.messages():
                result = result_of(message) if "id" in message else result
                if result and method != "daemon.stop":
                    break
        except Severed:
            pass
    return result
