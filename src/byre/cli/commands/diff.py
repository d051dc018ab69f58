"""Show a session's work: committed, uncommitted and untracked, against its base.

The pager and the colours are git's. In the main checkout, the work is whatever is uncommitted.
"""

import binascii
import os
import sys
from argparse import ArgumentParser, Namespace

from byre.cli import pager
from byre.cli.parser import add_session, count
from byre.cli.talk import ask, note, print_json
from byre.client.channel import origin, terminal_size

_LONGEST = 32 << 20
_UNSHOWN = {"large": "too large to show", "repository": "a repository of its own"}
_MOST_NAMED = 10


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only these, from the top of the repository")
    parser.add_argument("--turn", type=_turn, metavar="N|last", help="only what that turn did; see `byre turns`")
    parser.add_argument("--stat", action="store_true", help="count each file's changed lines instead")
    parser.add_argument("--color", nargs="?", const="always", choices=["always", "never", "auto"], help="as git's")
    parser.add_argument("--no-pager", action="store_true", help="print straight to the terminal")


def _turn(text: str) -> int | str:
    return text if text == "last" else count(text)


def run(args: Namespace) -> int:
    params = {"session": args.session, "paths": args.paths, "limit": _LONGEST, "turn": args.turn, "origin": origin()}
    if args.json:
        diff = ask("sessions.diff", **params, format="none" if args.stat else "patch")
        print_json({key: value for key, value in diff.items() if key != "data"})
        return 0
    session = ask("sessions.show", session=args.session)
    folders = () if session["host"] else (session["cwd"], session["root"])
    folder = next((folder for folder in folders if folder and os.path.isdir(folder)), "/")
    colour = args.color == "always" or (args.color != "never" and pager.wants_colour(folder))
    width = (terminal_size() or (80,))[0] if os.isatty(1) else 80
    diff = ask("sessions.diff", **params, format="stat" if args.stat else "patch", raw=True, colour=colour, width=width)
    pager.show(binascii.a2b_base64(diff["data"]), None if args.no_pager else folder)
    unshown = [file for file in diff["files"] if file["opaque"] in _UNSHOWN]
    for file in unshown[:_MOST_NAMED]:
        note(f"{file['path']} is {file['status']} too, but is {_UNSHOWN[file['opaque']]}")
    if len(unshown) > _MOST_NAMED:
        note(f"{len(unshown) - _MOST_NAMED} more files are not shown; --json lists them")
    for text in diff["notes"]:
        note(text)
    if diff["conflicts"]:
        note(f"it would conflict with {diff['base']} in {', '.join(diff['conflicts'][:10])}")
    if not diff["files"] and sys.stdout.isatty():
        note(f"no changes against {diff['base']}")
    if diff["truncated"]:
        note("the diff was cut off at 32 MiB; see --stat, and name the paths that you want")
    return int(diff["truncated"])
