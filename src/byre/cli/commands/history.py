"""Search every agent's past conversations, newest first.

Those from outside byre and on hosts count too. `byre read CONVERSATION --transcript` shows one, and
`byre resume CONVERSATION` takes it up.
"""

import sys
import time
from argparse import ArgumentParser, Namespace
from typing import Any

from byre.cli.parser import count, duration, folder
from byre.cli.talk import hear, note, print_json
from byre.client.channel import call, origin

_PROGRESS_AFTER = 0.5
_LARGE_BACKLOG = 100e6
_MOST = 10_000  # That the daemon gives.


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORDS",
        help="what was said, or a session's name or branch; with none, the latest are listed",
    )
    parser.add_argument("--since", type=duration, metavar="24h", help="only those with a message this recent")
    parser.add_argument("--agent", action="append", default=[], metavar="AGENT", help="only this agent's")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--here",
        dest="under",
        action="store_const",
        const=".",
        help="only those in this folder, under it or in its worktrees",
    )
    where.add_argument("-C", dest="under", metavar="DIR", help="the same for DIR")
    parser.add_argument("--limit", type=count, default=20, metavar="N", help="at most so many (default 20)")


def run(args: Namespace) -> None:
    matches = _search(
        words=" ".join(args.words),
        agents=[agent for names in args.agent for agent in names.split(",")],
        under=args.under and folder(args.under),
        since=None if args.since is None else time.time() - args.since,
        limit=min(args.limit + 1, max(args.limit, _MOST)),
        origin=origin(),
    )
    matches, more = matches[: args.limit], matches[args.limit :]
    if args.json:
        print_json(matches)
    else:
        from byre.cli.passages import print_matches

        print_matches(matches)
        if more:
            note(f"these are the newest {args.limit}; more words or a higher --limit find the others")


def _search(**params: Any) -> Any:
    """Shows a progress bar if much must be indexed first."""
    began, bar = time.monotonic(), None

    def on_notification(method: str, update: Any) -> None:
        nonlocal bar
        if method != "progress":
            hear(method, update)
        elif not sys.stderr.isatty():
            if update["total"] > _LARGE_BACKLOG and not update["done"]:
                note(f"indexing {update['total'] / 1e6:.0f} MB of conversations first; later searches are quick")
        elif time.monotonic() - began >= _PROGRESS_AFTER:
            if bar is None:
                from rich.progress import DownloadColumn

                from byre.cli.look import progress

                bar = progress("Indexing conversations", None, DownloadColumn())
                bar.start()
            bar.update(bar.task_ids[0], completed=update["done"], total=update["total"])

    try:
        return call("history.search", params, hear=on_notification)
    finally:
        if bar:
            bar.stop()
