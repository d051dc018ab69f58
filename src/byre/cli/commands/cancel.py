"""Drop a turn that is still queued."""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, report


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("turn", metavar="TURN", help="the id that `send` printed")


def run(args: Namespace) -> None:
    report(args, ask("turns.cancel", turn=args.turn), f"cancelled turn {args.turn}")
