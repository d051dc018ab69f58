"""Bring back one session or conversation, however it stopped and whoever started it."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_env, add_session, given_env
from byre.cli.starting import add_detach, present
from byre.cli.talk import ask
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    add_session(parser, help="a session, or a conversation id from `history`, bare or as AGENT:ID")
    add_detach(parser)
    add_env(parser)


def run(args: Namespace) -> int:
    return present(args, ask("sessions.resume", session=args.session, env=given_env(args), origin=origin()))
