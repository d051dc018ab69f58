"""Drop sessions that do not run, so that `restore` leaves them be.

No conversation is deleted: `history` still finds it, and `resume` still takes it up.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, called, report
from byre.model.errors import ByreError


def declare(parser: ArgumentParser) -> None:
    add_session(parser, "sessions", nargs="*")
    parser.add_argument("--lost", action="store_true", help="all that `restore` would try")


def run(args: Namespace) -> None:
    if args.lost == bool(args.sessions):
        raise ByreError("invalid", "name one or more sessions, or give --lost")
    sessions = ask("sessions.forget", sessions=args.sessions, lost=args.lost)
    report(args, sessions, "\n".join(f"forgot {called(session)}" for session in sessions) or "Nothing was lost.")
