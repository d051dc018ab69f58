"""Stop a session's agent and start it again in the same conversation."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_env, add_sessions, given_env
from byre.cli.talk import ask, chosen, for_each
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    add_sessions(parser)
    add_env(parser)


def run(args: Namespace) -> int:
    sessions = chosen(args, ["starting", "working", "blocked", "idle", "background", "error"])
    params = {"env": given_env(args), "origin": origin()}
    return for_each(args, sessions, lambda session: ask("sessions.restart", session=session, **params), "restarted")
