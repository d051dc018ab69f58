"""Show one session in full, with the agent's own command to resume it."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, names, print_json


def declare(parser: ArgumentParser) -> None:
    add_session(parser)


def run(args: Namespace) -> None:
    session = ask("sessions.show", session=args.session)
    if args.json:
        print_json(session)
    else:
        from byre.cli.session_table import print_details

        print_details(session, names())
