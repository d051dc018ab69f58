"""Rename a session. An empty name restores the default."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, called, report


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("name", metavar="NAME", help="any text of up to 200 characters")


def run(args: Namespace) -> None:
    session = ask("sessions.rename", session=args.session, name=args.name)
    report(args, session, called(session))
