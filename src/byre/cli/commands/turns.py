"""List a session's turns, numbered, with what each changed.

`byre diff SESSION --turn N` shows one, and `byre undo SESSION --to N` goes back to its end.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, note, print_json


def declare(parser: ArgumentParser) -> None:
    add_session(parser)


def run(args: Namespace) -> None:
    turns = ask("sessions.turns", session=args.session)
    if args.json:
        print_json(turns)
    elif not turns:
        print("It has not finished a turn yet.")
    else:
        from byre.cli.look import print_table
        from byre.local import wording

        print_table(
            ["TURN", "AT", "CHANGES", "FILES", "", "PROMPT"], map(wording.turn_cells, turns), spare=["AT", "FILES"]
        )
        for text in (text for turn in turns for text in turn["notes"]):
            note(text)
