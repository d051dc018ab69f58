"""Move a conversation between terminal and headless.

It waits for the running turn and any open request, and keeps the model and the permission mode.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, called, report
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--to", required=True, choices=["terminal", "headless"], help="the mode to move to")
    parser.add_argument("--force", action="store_true", help="do not wait: cut the running turn short")


def run(args: Namespace) -> None:
    session = ask("sessions.switch", session=args.session, to=args.to, force=args.force, origin=origin())
    report(args, session, f"{called(session)} runs {'headless' if args.to == 'headless' else 'in a terminal'}")
