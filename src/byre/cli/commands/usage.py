"""Show each session's model, tokens, context, cost and quota, and each account's quota.

What an agent does not tell is left out.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, print_json


def declare(parser: ArgumentParser) -> None:
    add_session(parser, "sessions", nargs="*", help="only these")
    parser.add_argument("--accounts", action="store_true", help="only the accounts; --json has them only with this")
    parser.add_argument("--all", action="store_true", help="include sessions that have ended")


def run(args: Namespace) -> None:
    if args.accounts and args.json:
        print_json(ask("accounts.list"))
        return
    named = [ask("sessions.show", session=session) for session in args.sessions]
    sessions = named or [session for session in ask("sessions.list", all=args.all) if session["usage"]]
    if args.json:
        print_json([{key: session[key] for key in ("id", "name", "host", "agent", "usage")} for session in sessions])
    else:
        from byre.cli.usage_table import print_accounts, print_usage

        if not args.accounts:
            print_usage(sessions)
        if not named and ((accounts := ask("accounts.list")) or args.accounts):
            print(end="" if args.accounts else "\n")
            print_accounts(accounts)
