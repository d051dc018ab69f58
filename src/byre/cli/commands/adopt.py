"""Bring agents that run in other terminals inside byre.

Each is stopped once it is idle, and its conversation is resumed here.
One whose conversation byre does not know is left alone.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_sessions, add_timeout
from byre.cli.talk import ask, chosen, for_each
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    add_sessions(parser)
    add_timeout(parser, "stop waiting for it to be idle")


def run(args: Namespace) -> int:
    params = {"timeout": args.timeout, "origin": origin()}
    sessions = chosen(args, observed=True)
    return for_each(args, sessions, lambda session: ask("sessions.adopt", session=session, **params), "adopted")
