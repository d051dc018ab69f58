"""Stop a session's running turn. Queued turns go on."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, report


def declare(parser: ArgumentParser) -> None:
    add_session(parser)


def run(args: Namespace) -> None:
    turn = ask("sessions.interrupt", session=args.session)
    report(args, turn, f"interrupting turn {turn['id']}" if turn else "")
