"""Show each session's model, tokens, context, cost and quota.

What an agent does not tell is left out.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, print_json


def declare(parser: ArgumentParser) -> None:
    add_session(parser, "sessions", nargs="*", help="only these")
    parser.add_argument("--all", action="store_true", help="include sessions that have ended")


def run(args: Namespace) -> None:
    named = [ask("sessions.show", session=session) for session in args.sessions]
    sessions = named or [session for session in ask("sessions.list", all=args.all) if session["usage"]]
    if args.json:
        print_json([{key: session[key] for key in ("id", "name", "host", "agent", "usage")} for session in sessions])
    else:
        from byre.cli.session_table import print_usage

        print_usage(sessions)
