"""End sessions, and everything that they started.

A worktree is removed only if nothing would be lost. Otherwise close says what it kept, and where.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_sessions
from byre.cli.talk import ask, chosen, for_each
from byre.model.printable import printable


def declare(parser: ArgumentParser) -> None:
    add_sessions(parser)


def run(args: Namespace) -> int:
    notes: list[str] = []

    def close(session: str) -> object:
        closed = ask("sessions.close", session=session)
        notes.extend(closed.get("notes", ()))
        return closed

    status = for_each(args, chosen(args), close, "closed")
    for text in () if args.json else notes:
        print(printable(text))
    return status
