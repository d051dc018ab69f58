"""Show a session in this terminal.

Press Ctrl-\\ and then: d to detach, n or p for the next or previous session, a for the next that needs you,
e for a shell in its folder and back, t to take over from another terminal, or Ctrl-\\ again to send that key itself.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, has_terminal
from byre.model.errors import ByreError

HAS_JSON = False


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    role = parser.add_mutually_exclusive_group()
    role.add_argument("--take", action="store_true", help="drive it, and let whoever does now watch")
    role.add_argument("--watch", action="store_true", help="only watch")


def run(args: Namespace) -> int:
    from byre.cli import viewer

    session = ask("sessions.show", session=args.session)
    if not has_terminal():
        raise ByreError("missing", "attaching needs a terminal; scripts can use `byre read` and `byre keys`")
    return viewer.attach(session["id"], "take" if args.take else "watch" if args.watch else "drive")
