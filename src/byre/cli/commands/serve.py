"""Run a session's services, such as a development server.

They are under [services] in .byre.toml or config.toml. Each becomes a session called SESSION:NAME, so `attach` and
`read` show its output. It comes back with `restore`, and stops when its session is closed.
"""

import time
from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import Json, ask, called, note, report
from byre.cli.trusting import ask_trusting

_LISTENS_WITHIN = 3.0


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("name", nargs="?", metavar="NAME", help="only this one")
    parser.add_argument("--stop", action="store_true", help="stop them instead")


def run(args: Namespace) -> int:
    from byre.local.wording import addresses

    name = args.name or ask("sessions.show", session=args.session)["service"]  # SESSION:NAME means only that one.
    services = ask_trusting(args, "sessions.serve", name=name, stop=args.stop)
    if args.stop:
        report(args, services, "\n".join(f"stopped {called(service)}" for service in services))
        return 0
    deadline = time.monotonic() + _LISTENS_WITHIN
    services = [_once_listening(service, deadline) for service in services]
    lines = [
        f"{called(service)} " + (" ".join(addresses(service)) or f"runs, with BYRE_PORT={service['port']}")
        for service in services
        if service["pid"]
    ]
    report(args, services, "\n".join(lines))
    stopped = [service for service in services if not service["pid"]]
    for service in stopped:
        output = ask("sessions.read", session=service["id"], lines=15)["text"].strip()
        note(f"{called(service)} has stopped ({service['reason']})" + f":\n{output}" * bool(output))
    return int(any(service["exit_code"] != 0 for service in stopped))


def _once_listening(service: Json, deadline: float) -> Json:
    while service["pid"] and not service["ports"] and time.monotonic() < deadline:
        time.sleep(0.1)
        service = ask("sessions.show", session=service["id"])
    return service
