"""Start a new session from a copy of a session's conversation."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.starting import add_detach, present
from byre.cli.talk import ask, note
from byre.client.channel import new_key, origin


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("-n", "--name", help="name the new session")
    parser.add_argument("--agent", metavar="NAME", help="give the copy to another account or agent")
    add_detach(parser)


def run(args: Namespace) -> int:
    fork = ask("sessions.fork", session=args.session, name=args.name, agent=args.agent, key=new_key(), origin=origin())
    for text in fork["notes"]:
        note(text)
    return present(args, fork)
