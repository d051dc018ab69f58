"""Search every agent's past conversations, newest first.

Those from outside byre count too. `byre resume CONVERSATION` takes one up.
"""

import time
from argparse import ArgumentParser, Namespace

from byre.cli.parser import count, duration, folder
from byre.cli.talk import print_json
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORDS", help="what was said; with none, the latest are listed")
    parser.add_argument("--since", type=duration, metavar="24h", help="only those with a message this recent")
    parser.add_argument("--agent", action="append", default=[], metavar="AGENT", help="only this agent's")
    place = parser.add_mutually_exclusive_group()
    place.add_argument(
        "--here",
        dest="under",
        action="store_const",
        const=".",
        help="only those in this folder, under it or in its worktrees",
    )
    place.add_argument("-C", dest="under", metavar="DIR", help="the same for DIR")
    parser.add_argument("--limit", type=count, default=20, metavar="N", help="at most so many (default 20)")


def run(args: Namespace) -> None:
    from byre.cli.searching import search

    matches = search(
        words=" ".join(args.words),
        agents=[agent for names in args.agent for agent in names.split(",")],
        under=args.under and folder(args.under),
        since=None if args.since is None else time.time() - args.since,
        limit=args.limit,
        origin=origin(),
    )
    if args.json:
        print_json(matches)
    else:
        from byre.cli.passages import print_matches

        print_matches(matches)
