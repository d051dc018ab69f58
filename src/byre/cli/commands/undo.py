"""Take back the last turn that changed files.

Edits that somebody else made between turns stay. If they overlap, the files are named and you are asked.
In one of byre's worktrees the turn's commits go too. `byre redo` reverses an undo.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from byre.cli import undoing


def declare(parser: ArgumentParser) -> None:
    undoing.declare(parser)
    parser.add_argument("--to", type=_turn, metavar="N", help="take back every turn after this one; 0 for all")


def _turn(text: str) -> int:
    if not (text.isdecimal() and len(text) < 8):
        raise ArgumentTypeError(f"{text!r} is no turn; give a number from `byre turns`, or 0")
    return int(text)


def run(args: Namespace) -> int:
    return undoing.perform(args, "sessions.undo", to=args.to)
