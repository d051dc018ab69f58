"""Press keys in a session.

Keys go by tmux's names: Enter, Escape, Tab, Up, C-c, M-b, S-Enter. Any other word is typed as text.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, report


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("keys", nargs="+", metavar="KEY", help="a key's name, or text")


def run(args: Namespace) -> None:
    report(args, ask("sessions.keys", session=args.session, keys=args.keys), "")
