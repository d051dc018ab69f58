"""End sessions, and everything that they started.

A worktree is removed only if nothing would be lost. Otherwise close says what it kept, and where, and the session
stays listed until that work is merged or discarded. For 14 days, `byre resume` brings discarded work back.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_sessions
from byre.cli.talk import ask, chosen, for_each


def declare(parser: ArgumentParser) -> None:
    add_sessions(parser)
    parser.add_argument("--discard", action="store_true", help="throw its worktree and its branch away")


def run(args: Namespace) -> int:
    return for_each(
        args, chosen(args), lambda session: ask("sessions.close", session=session, discard=args.discard), "closed"
    )
