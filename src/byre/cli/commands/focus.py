"""Jump to the pane of an agent that runs in another terminal."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, report
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    add_session(parser, help="a name, an id, a conversation id, or its pane as `ls` shows it")


def run(args: Namespace) -> None:
    report(args, ask("sessions.focus", session=args.session, origin=origin()), "")
