"""List sessions, those that need you first."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import folder, states
from byre.cli.talk import ask, print_json
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("-a", "--all", action="store_true", help="include those that have ended")
    parser.add_argument("--state", type=states, default=[], metavar="S,…", help="only those in these states")
    parser.add_argument("--here", action="store_true", help="only those in this folder or under it")


def run(args: Namespace) -> None:
    sessions = ask(
        "sessions.list", all=args.all, states=args.state, under=folder(".") if args.here else None, origin=origin()
    )
    if args.json:
        print_json(sessions)
    else:
        from byre.cli.session_table import print_sessions

        print_sessions(sessions, filtered=bool(args.state or args.here))
