"""Print a session's screen, its last reply or its conversation."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session, count
from byre.cli.talk import Json, ask, print_json, report
from byre.client.channel import origin
from byre.model.errors import ByreError

_ALL_TURNS = 1_000_000


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--lines", type=count, metavar="N", help="the last N lines, with scrollback")
    what.add_argument("--last", action="store_true", help="the last reply")
    what.add_argument("--transcript", action="store_true", help="the whole conversation, or any from `history`")


def run(args: Namespace) -> None:
    if not args.transcript:
        found = (
            ask("sessions.last", session=args.session)
            if args.last
            else ask("sessions.read", session=args.session, lines=args.lines)
        )
        report(args, found, found["text"])
    elif args.json:
        print_json(_passages(args.session))
    else:
        from byre.cli.passages import print_passages

        print_passages(_passages(args.session))


def _passages(reference: str) -> list[Json]:
    try:
        return list(ask("sessions.transcript", session=reference))
    except ByreError as error:
        if error.code != "not_found":
            raise
    page = ask("history.read", session=reference, turns=_ALL_TURNS, origin=origin())
    return [*page["passages"], *page["live"]]
