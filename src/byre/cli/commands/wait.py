"""Wait for sessions, or for one turn.

By default it waits until nothing is starting, queued or working.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.messages import print_turn
from byre.cli.parser import add_sessions, add_timeout, states
from byre.cli.talk import ask, called, chosen, report
from byre.model.errors import ByreError


def declare(parser: ArgumentParser) -> None:
    add_sessions(parser)
    parser.add_argument("--until", type=states, default=[], metavar="STATE,…", help="until it is in one of these")
    parser.add_argument("--any", action="store_true", help="until the first session gets there")
    parser.add_argument(
        "--turn", metavar="TURN", help="until this turn ends, and print its reply; exits 3 if it is blocked"
    )
    add_timeout(parser, "stop waiting")


def run(args: Namespace) -> int:
    if args.turn:
        if args.sessions or args.all or args.until or args.any:
            raise ByreError("invalid", "--turn takes no sessions, --until or --any")
        return print_turn(args, ask("turns.wait", turn=args.turn, timeout=args.timeout))
    sessions = ask(
        "sessions.wait", sessions=chosen(args, hosts=True), until=args.until, any=args.any, timeout=args.timeout
    )
    lines = (f"{called(s)}: {s['state']}" + f" ({s['reason']})" * bool(s["reason"]) for s in sessions)
    report(args, sessions, "\n".join(lines))
    return 0
