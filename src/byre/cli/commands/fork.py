"""Start a new session from a copy of a session's conversation."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.starting import add_detach, present
from byre.cli.talk import ask
from byre.client.channel import new_key, origin


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("-n", "--name", help="name the new session")
    add_detach(parser)


def run(args: Namespace) -> int:
    return present(args, ask("sessions.fork", session=args.session, name=args.name, key=new_key(), origin=origin()))
