"""Print a session's screen, its last reply or its conversation."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session, count
from byre.cli.talk import ask, print_json, report


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--lines", type=count, metavar="N", help="the last N lines, with scrollback")
    what.add_argument("--last", action="store_true", help="the last reply")
    what.add_argument("--transcript", action="store_true", help="the whole conversation")


def run(args: Namespace) -> None:
    if not args.transcript:
        found = (
            ask("sessions.last", session=args.session)
            if args.last
            else ask("sessions.read", session=args.session, lines=args.lines)
        )
        report(args, found, found["text"])
    elif args.json:
        print_json(ask("sessions.transcript", session=args.session))
    else:
        from byre.cli.passages import print_passages

        print_passages(ask("sessions.transcript", session=args.session))
